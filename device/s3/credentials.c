#include "device/s3/credentials.h"

#include "base/cancel.h"
#include "device/s3/profile.h"
#include "device/s3/roles.h"

enum {
    REFRESH_AHEAD_S = 5 * 60,
    /* A service may go on handing out the old keys, or be down, while they still work. */
    REFRESH_PAUSE_MS = 10 * 1000,
    MAX_ROLE_CHAIN = 8,
};

#define NO_CREDENTIALS_HINT                                                                                  \
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a profile with AWS_PROFILE or ?profile=NAME, or " \
    "give this host a role."

struct Credentials {
    const S3Settings *settings;
    Http *http;
    GMutex lock;
    AwsKeys *keys;
    gint64 fetched_at_ms;
};

/* Passes the keys through; if there are none, says where they were to come from. */
static AwsKeys *from_source(const char *source, AwsKeys *keys, GError **error)
{
    if (!keys)
        g_prefix_error(error, "could not get credentials from %s: ", source);
    return keys;
}

static AwsKeys *keys_from_environment(GError **error)
{
    return aws_keys_new(environment_get("AWS_ACCESS_KEY_ID"), environment_get("AWS_SECRET_ACCESS_KEY"),
                        environment_get("AWS_SESSION_TOKEN"), NULL, error);
}

static bool uses_single_sign_on(Profile *profile)
{
    return profile_get(profile, "sso_session") || profile_get(profile, "sso_start_url");
}

static bool has_credentials(Profile *profile)
{
    return profile_get(profile, "role_arn") || profile_get(profile, "aws_access_key_id") ||
           profile_get(profile, "credential_process") || uses_single_sign_on(profile);
}

static AwsKeys *refuse_interactive(const char *method, GError **error)
{
    error_set(error, ERROR_FAILED, "it needs %s, which only the AWS CLI can do", method);
    error_add_hint(error, "Use another profile with \"credential_process = aws configure export-credentials "
                          "--profile NAME\".");
    return NULL;
}

/* What the profile holds itself, leaving its role aside. */
static AwsKeys *keys_in_profile(Profile *profile, GError **error)
{
    const char *id = profile_get(profile, "aws_access_key_id");
    const char *command = profile_get(profile, "credential_process");

    if (!id && command)
        return from_source("credential_process", role_from_process(command, error), error);
    if (!id && uses_single_sign_on(profile))
        return refuse_interactive("single sign-on", error);
    return aws_keys_new(id, profile_get(profile, "aws_secret_access_key"),
                        profile_get(profile, "aws_session_token"), NULL, error);
}

static AwsKeys *keys_from_named_source(const Credentials *credentials, const char *source, GError **error)
{
    if (g_strcmp0(source, "Environment") == 0)
        return keys_from_environment(error);
    if (g_strcmp0(source, "EcsContainer") == 0)
        return role_from_container(credentials->http, error);
    if (g_strcmp0(source, "Ec2InstanceMetadata") == 0)
        return role_from_instance(credentials->http, error);
    error_set(error, ERROR_FAILED,
              "role_arn needs source_profile, web_identity_token_file or a known credential_source");
    return NULL;
}

/* The profile and those that its role is assumed from, the first to sign in last. */
static GPtrArray *load_role_chain(Profile *profile, GError **error)
{
    g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);

    g_ptr_array_add(chain, g_hash_table_ref(profile));
    while (profile_get(profile, "role_arn") && profile_get(profile, "source_profile")) {
        if (chain->len > MAX_ROLE_CHAIN) {
            error_set(error, ERROR_FAILED, "source_profile leads in a circle");
            return NULL;
        }
        profile = profile_load(profile_get(profile, "source_profile"), error);
        if (!profile)
            return NULL;
        g_ptr_array_add(chain, profile);
        /* A source with keys of its own ends the chain, which lets a profile be its own source. */
        if (profile_get(profile, "aws_access_key_id"))
            g_hash_table_remove(profile, "role_arn");
    }
    return g_steal_pointer(&chain);
}

/* `source_keys` are those of its source_profile, if it has one. */
static AwsKeys *resolve_profile(const Credentials *credentials, Profile *profile, AwsKeys *source_keys,
                                GError **error)
{
    const char *token_path = profile_get(profile, "web_identity_token_file");
    const Role role = {profile_get(profile, "role_arn"), profile_get(profile, "role_session_name"),
                       profile_get(profile, "external_id"), profile_get(profile, "duration_seconds")};

    if (!role.arn)
        return keys_in_profile(profile, error);
    if (profile_get(profile, "mfa_serial"))
        return refuse_interactive("an MFA code", error);
    if (token_path)
        return role_assume_with_token(credentials->http, credentials->settings, &role, token_path, error);

    g_autoptr(AwsKeys) caller =
        source_keys ? aws_keys_ref(source_keys)
                    : keys_from_named_source(credentials, profile_get(profile, "credential_source"), error);
    return caller ? role_assume(credentials->http, credentials->settings, &role, caller, error) : NULL;
}

static AwsKeys *keys_from_profile(const Credentials *credentials, Profile *profile, GError **error)
{
    g_autoptr(GPtrArray) chain = load_role_chain(profile, error);
    AwsKeys *keys = NULL;

    for (guint i = chain ? chain->len : 0; i > 0; i--) {
        g_autoptr(AwsKeys) source_keys = keys;

        keys = resolve_profile(credentials, chain->pdata[i - 1], source_keys, error);
        if (!keys)
            break;
    }
    return keys;
}

static AwsKeys *keys_from_host(const Credentials *credentials, GError **error)
{
    const char *token_path = environment_get("AWS_WEB_IDENTITY_TOKEN_FILE");
    const Role role = {.arn = environment_get("AWS_ROLE_ARN"),
                       .session_name = environment_get("AWS_ROLE_SESSION_NAME")};

    if (token_path && role.arn)
        return from_source(
            "the web identity",
            role_assume_with_token(credentials->http, credentials->settings, &role, token_path, error),
            error);
    if (role_container_is_offered())
        return from_source("the container", role_from_container(credentials->http, error), error);

    AwsKeys *keys = role_from_instance(credentials->http, error);
    if (!keys) {
        g_prefix_error(error, "found no credentials in the environment, a profile or the instance's role: ");
        error_add_hint(error, NO_CREDENTIALS_HINT);
    }
    return keys;
}

/* The first source that is set up decides. Falling back after its failure would act as someone else.
 * The files are read each time, since other tools write fresh session keys into them. */
static AwsKeys *fetch_keys(const Credentials *credentials, GError **error)
{
    const char *named = credentials->settings->profile;

    if (!named && (environment_get("AWS_ACCESS_KEY_ID") || environment_get("AWS_SECRET_ACCESS_KEY")))
        return from_source("the environment", keys_from_environment(error), error);

    g_autoptr(Profile) profile = profile_load(named, error);
    if (!profile)
        return NULL;
    if (has_credentials(profile))
        return from_source("the profile", keys_from_profile(credentials, profile, error), error);
    return keys_from_host(credentials, error);
}

Credentials *credentials_new(const S3Settings *settings, Http *http)
{
    Credentials *credentials = g_new0(Credentials, 1);

    credentials->settings = settings;
    credentials->http = http;
    g_mutex_init(&credentials->lock);
    return credentials;
}

void credentials_free(Credentials *credentials)
{
    g_clear_pointer(&credentials->keys, aws_keys_unref);
    g_mutex_clear(&credentials->lock);
    g_free(credentials);
}

AwsKeys *credentials_get(Credentials *credentials, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&credentials->lock);
    gint64 left_s = credentials->keys ? credentials->keys->expires_s - g_get_real_time() / G_USEC_PER_SEC : 0;
    bool usable = left_s > 0;

    if (usable && (left_s > REFRESH_AHEAD_S || clock_ms() - credentials->fetched_at_ms < REFRESH_PAUSE_MS))
        return aws_keys_ref(credentials->keys);

    AwsKeys *fresh = fetch_keys(credentials, usable ? NULL : error);
    credentials->fetched_at_ms = clock_ms();
    if (!fresh)
        return usable ? aws_keys_ref(credentials->keys) : NULL;
    g_clear_pointer(&credentials->keys, aws_keys_unref);
    credentials->keys = aws_keys_ref(fresh);
    return fresh;
}

void credentials_reject(Credentials *credentials, const AwsKeys *keys)
{
    g_mutex_lock(&credentials->lock);
    if (credentials->keys == keys)
        g_clear_pointer(&credentials->keys, aws_keys_unref);
    g_mutex_unlock(&credentials->lock);
}
