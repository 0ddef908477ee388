/* One profile from ~/.aws/config and ~/.aws/credentials, and the AWS_* variables that go with them. */
#pragma once

#include "base/error.h"

/* Maps keys to values. A key nested under another reads "s3.addressing_style". */
typedef GHashTable Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, g_hash_table_unref)

/* A NULL name means $AWS_PROFILE, or else the default profile, which alone may be missing. */
Profile *profile_load(const char *name, GError **error);

/* Both give NULL for a value that is empty or not set. */
const char *profile_get(Profile *profile, const char *key);
const char *environment_get(const char *variable);

/* Wipes the text before it frees it. */
void secret_free(void *text);
typedef char Secret;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secret, secret_free)
