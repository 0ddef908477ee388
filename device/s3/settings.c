#include "device/s3/settings.h"

#include "device/device.h"
#include "device/s3/profile.h"

#include <string.h>

enum {
    DEFAULT_STALL_TIMEOUT_S = 30,
    DEFAULT_RETRY_FOR_S = 150,
    MAX_SECONDS = 7 * 24 * 3600,
    MAX_REGION = 63
};

#define HOST_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS HOST_LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

typedef struct {
    GHashTable *options; /* from the URL */
    Profile *profile;
} Sources;

static bool consists_of(const char *text, const char *allowed)
{
    return *text && text[strspn(text, allowed)] == '\0';
}

bool s3_is_region(const char *region)
{
    return consists_of(region, NAME_CHARACTERS) && strlen(region) <= MAX_REGION;
}

/* Messages here never repeat a value, in case someone has put a key into the URL. */
static bool parse_path(S3Settings *settings, const char *path, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", 2);

    if (!parts[0] || !consists_of(parts[0], NAME_CHARACTERS ".") || parts[0][0] == '.') {
        error_set(error, ERROR_USAGE, "the S3 URL has no valid bucket name");
        return fail_hint(error, "Write s3://bucket/prefix. Keys belong in the environment or in a profile.");
    }
    if (parts[1] && !device_check_name(parts[1], NULL))
        return fail(
            error, ERROR_USAGE,
            "the prefix of the S3 URL holds \"//\", \".\", \"..\", a backslash or a control character");
    settings->bucket = g_strdup(parts[0]);
    settings->prefix = parts[1] ? g_strconcat(parts[1], "/", NULL) : g_strdup("");
    return true;
}

static GHashTable *parse_options(const char *query, GError **error)
{
    static const char *const known[] = {"profile",    "endpoint",      "region",    "ca-bundle",
                                        "addressing", "stall-timeout", "retry-for", NULL};
    g_autoptr(GHashTable) options = g_uri_parse_params(query, -1, "&", G_URI_PARAMS_NONE, NULL);
    if (!options) {
        error_set(error, ERROR_USAGE, "the options of the S3 URL are not of the form name=value&name=value");
        return NULL;
    }

    GHashTableIter each;
    g_hash_table_iter_init(&each, options);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);) {
        if (g_strv_contains(known, name) && *(char *)value)
            continue;

        g_autofree char *names = g_strjoinv(", ", (char **)known);
        error_set(error, ERROR_USAGE, "the option \"%s\" of the S3 URL is unknown or empty", (char *)name);
        error_add_hint(error, "The options are %s.", names);
        return NULL;
    }
    return g_steal_pointer(&options);
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

/* A profile that the URL names was chosen for this very store, so it outranks the environment. */
static const char *choose(const Sources *sources, const char *option, const char *from_environment,
                          const char *from_profile)
{
    const char *from_url = option ? g_hash_table_lookup(sources->options, option) : NULL;

    if (g_hash_table_contains(sources->options, "profile"))
        return either(from_url, either(from_profile, from_environment));
    return either(from_url, either(from_environment, from_profile));
}

static void drop_last_slashes(char *text)
{
    for (size_t size = strlen(text); size && text[size - 1] == '/'; size--)
        text[size - 1] = '\0';
}

static bool choose_endpoint(const Sources *sources, const char *option, const char *variable, const char *key,
                            char **endpoint, GError **error)
{
    const char *url =
        choose(sources, option, either(environment_get(variable), environment_get("AWS_ENDPOINT_URL")),
               either(profile_get(sources->profile, key), profile_get(sources->profile, "endpoint_url")));
    if (!url)
        return true;

    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *host = parsed ? g_uri_get_host(parsed) : NULL;
    if (!host || !*host || strpbrk(url, "@?# ") ||
        !(g_str_has_prefix(url, "https://") || g_str_has_prefix(url, "http://")))
        return fail(error, ERROR_USAGE,
                    "the endpoint is not of the form https://host:port or http://host:port");
    *endpoint = g_strdup(url);
    drop_last_slashes(*endpoint);
    return true;
}

static bool choose_region(S3Settings *settings, const Sources *sources, GError **error)
{
    const char *region = choose(sources, "region",
                                either(environment_get("AWS_REGION"), environment_get("AWS_DEFAULT_REGION")),
                                profile_get(sources->profile, "region"));

    settings->region = g_strdup(either(region, "us-east-1"));
    return s3_is_region(settings->region) ||
           fail(error, ERROR_USAGE, "\"%s\" is not a region", settings->region);
}

static bool choose_addressing(S3Settings *settings, const Sources *sources, GError **error)
{
    const char *style = either(
        choose(sources, "addressing", NULL, profile_get(sources->profile, "s3.addressing_style")), "auto");

    /* A dot in the bucket's name would not match Amazon's wildcard certificate. */
    if (strcmp(style, "auto") == 0)
        settings->host_style = !settings->endpoint && consists_of(settings->bucket, HOST_LABEL);
    else if (strcmp(style, "host") == 0 || strcmp(style, "virtual") == 0)
        settings->host_style = true;
    else if (strcmp(style, "path") != 0)
        return fail(error, ERROR_USAGE, "S3 addressing is \"path\" or \"host\", not \"%s\"", style);
    return true;
}

static bool choose_seconds(const Sources *sources, const char *option, unsigned *seconds, GError **error)
{
    const char *text = g_hash_table_lookup(sources->options, option);
    guint64 value = *seconds;

    if (text && !g_ascii_string_to_unsigned(text, 10, 1, MAX_SECONDS, &value, NULL))
        return fail(error, ERROR_USAGE, "the option \"%s\" of the S3 URL takes 1 to %d seconds", option,
                    MAX_SECONDS);
    *seconds = (unsigned)value;
    return true;
}

static bool choose_all(S3Settings *settings, GHashTable *options, GError **error)
{
    settings->profile = g_strdup(g_hash_table_lookup(options, "profile"));
    g_autoptr(Profile) profile = profile_load(settings->profile, error);
    if (!profile)
        return false;

    const Sources sources = {options, profile};
    settings->ca_bundle = g_strdup(
        choose(&sources, "ca-bundle", environment_get("AWS_CA_BUNDLE"), profile_get(profile, "ca_bundle")));
    settings->stall_timeout_s = DEFAULT_STALL_TIMEOUT_S;
    settings->retry_for_s = DEFAULT_RETRY_FOR_S;
    return choose_endpoint(&sources, "endpoint", "AWS_ENDPOINT_URL_S3", "s3.endpoint_url",
                           &settings->endpoint, error) &&
           choose_endpoint(&sources, NULL, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url",
                           &settings->sts_endpoint, error) &&
           choose_region(settings, &sources, error) && choose_addressing(settings, &sources, error) &&
           choose_seconds(&sources, "stall-timeout", &settings->stall_timeout_s, error) &&
           choose_seconds(&sources, "retry-for", &settings->retry_for_s, error);
}

S3Settings *s3_settings_load(const char *url, GError **error)
{
    g_autoptr(S3Settings) settings = g_new0(S3Settings, 1);
    const char *start = url + strlen("s3://");
    const char *query = strchrnul(start, '?');
    g_autofree char *path = g_strndup(start, (size_t)(query - start));

    drop_last_slashes(path);
    if (!parse_path(settings, path, error))
        return NULL;

    g_autoptr(GHashTable) options = parse_options(*query ? query + 1 : "", error);
    if (!options || !choose_all(settings, options, error))
        return NULL;
    settings->location = g_strconcat("s3://", path, query, NULL);
    return g_steal_pointer(&settings);
}

void s3_settings_free(S3Settings *settings)
{
    g_free(settings->location);
    g_free(settings->bucket);
    g_free(settings->prefix);
    g_free(settings->profile);
    g_free(settings->endpoint);
    g_free(settings->sts_endpoint);
    g_free(settings->region);
    g_free(settings->ca_bundle);
    g_free(settings);
}

static char *service_url(const char *endpoint, const char *service, const char *region)
{
    if (endpoint)
        return g_strdup(endpoint);
    return g_strdup_printf("https://%s.%s.amazonaws.com%s", service, region,
                           g_str_has_prefix(region, "cn-") ? ".cn" : "");
}

char *s3_bucket_url(const S3Settings *settings, const char *region)
{
    g_autofree char *service = service_url(settings->endpoint, "s3", region);
    const char *host = strstr(service, "://") + strlen("://");

    if (settings->host_style)
        return g_strdup_printf("%.*s%s.%s", (int)(host - service), service, settings->bucket, host);
    return g_strdup_printf("%s/%s", service, settings->bucket);
}

char *s3_sts_url(const S3Settings *settings)
{
    return service_url(settings->sts_endpoint, "sts", settings->region);
}
