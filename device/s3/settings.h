/* Where a bucket is and how to reach it: from the store's URL, the environment and the AWS profile. */
#pragma once

#include "base/error.h"

typedef struct {
    char *location; /* the URL, without slashes at the end of its path */
    char *bucket;
    char *prefix;       /* empty, or ends in a slash */
    char *profile;      /* only if the URL names one */
    char *endpoint;     /* NULL for Amazon's */
    char *sts_endpoint; /* the same */
    char *region;
    char *ca_bundle; /* NULL for the system's */
    bool host_style;
    unsigned stall_timeout_s;
    unsigned retry_for_s;
} S3Settings;

S3Settings *s3_settings_load(const char *url, GError **error);
void s3_settings_free(S3Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(S3Settings, s3_settings_free)

/* Whether it is safe to put into a host name and a signature. */
bool s3_is_region(const char *region);
/* Without a slash at the end. The region is an argument because a server may correct it. */
char *s3_bucket_url(const S3Settings *settings, const char *region);
char *s3_sts_url(const S3Settings *settings);
