#include "device/s3/keys.h"

#include "device/s3/profile.h"

#include <string.h>

AwsKeys *aws_keys_new(const char *id, const char *secret, const char *session_token, const char *expiry,
                      GError **error)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) expires = expiry ? g_date_time_new_from_iso8601(expiry, utc) : NULL;
    const char *problem = NULL;

    if (!id || !*id)
        problem = "the access key id is missing";
    else if (!secret || !*secret)
        problem = "the secret access key is missing";
    else if (strpbrk(id, "\r\n") || (session_token && strpbrk(session_token, "\r\n")))
        problem = "the access key id or the session token holds a line break";
    else if (expiry && !expires)
        problem = "the expiry is not an ISO 8601 time";
    if (problem) {
        error_set(error, ERROR_FAILED, "%s", problem);
        return NULL;
    }

    AwsKeys *keys = g_atomic_rc_box_new0(AwsKeys);
    keys->id = g_strdup(id);
    keys->secret = g_strdup(secret);
    keys->session_token = session_token && *session_token ? g_strdup(session_token) : NULL;
    keys->expires_s = expires ? g_date_time_to_unix(expires) : G_MAXINT64;
    return keys;
}

AwsKeys *aws_keys_ref(AwsKeys *keys)
{
    return g_atomic_rc_box_acquire(keys);
}

static void clear_keys(void *data)
{
    AwsKeys *keys = data;

    g_free(keys->id);
    secret_free(keys->secret);
    secret_free(keys->session_token);
}

void aws_keys_unref(AwsKeys *keys)
{
    g_atomic_rc_box_release_full(keys, clear_keys);
}
