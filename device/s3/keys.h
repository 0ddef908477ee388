/* One set of AWS credentials. Immutable and counted, so that a request keeps its own across a refresh. */
#pragma once

#include "base/error.h"

typedef struct {
    char *id;
    char *secret;
    char *session_token; /* may be NULL */
    gint64 expires_s;    /* Unix time; G_MAXINT64 for never */
} AwsKeys;

/* `session_token` and `expiry`, an ISO 8601 time, may be NULL. Fails if the rest is missing or malformed. */
AwsKeys *aws_keys_new(const char *id, const char *secret, const char *session_token, const char *expiry,
                      GError **error);
AwsKeys *aws_keys_ref(AwsKeys *keys);
void aws_keys_unref(AwsKeys *keys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AwsKeys, aws_keys_unref)
