#include "device/s3/roles.h"

#include "base/cancel.h"
#include "base/json.h"
#include "device/s3/profile.h"
#include "device/s3/refusal.h"
#include "device/s3/xml.h"

#include <arpa/inet.h>

enum { MAX_ANSWER = 1024 * 1024, ATTEMPTS = 3, PAUSE_MS = 200, LOCAL_TIMEOUT_S = 2 };

#define ECS_HOST "169.254.170.2"
#define INSTANCE_ENDPOINT "http://169.254.169.254"

static bool worth_repeating(const HttpRequest *request, const HttpResponse *response)
{
    /* On a host outside the cloud nothing answers locally, and the user should hear of that soon. */
    if (response->outcome == HTTP_UNREACHABLE)
        return !request->local;
    return response->outcome == HTTP_BROKEN || (response->outcome == HTTP_ANSWERED && http_is_busy(response));
}

/* The body of a successful answer. */
static Secret *ask(Http *http, HttpRequest request, GError **error)
{
    g_auto(HttpResponse) response = {0};
    g_autoptr(GError) problem = NULL;

    request.max_size = MAX_ANSWER;
    if (request.local)
        request.stall_timeout_s = LOCAL_TIMEOUT_S;
    for (unsigned attempt = 1;; attempt++) {
        if (http_send(http, &request, &response, &problem) && !http_succeeded(&response))
            refusal_describe(&response, &problem);
        else if (response.outcome == HTTP_TOO_LARGE)
            error_set(&problem, ERROR_FAILED, "the answer is too large");
        if (!problem)
            break;
        if (attempt == ATTEMPTS || !worth_repeating(&request, &response)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
        g_clear_error(&problem);
        if (!cancel_sleep(NULL, attempt * PAUSE_MS, error))
            return NULL;
    }
    buffer_put_u8(&response.body, '\0');
    return g_strstrip((char *)g_steal_pointer(&response.body.data));
}

static AwsKeys *keys_from_json(const char *text, const char *token_member, GError **error)
{
    g_autoptr(json_t) answer = json_from_span(span_of_string(text), NULL);

    if (!json_is_object(answer)) {
        error_set(error, ERROR_FAILED, "the answer is not a JSON object");
        return NULL;
    }
    return aws_keys_new(json_get_string(answer, "AccessKeyId"), json_get_string(answer, "SecretAccessKey"),
                        json_get_string(answer, token_member), json_get_string(answer, "Expiration"), error);
}

static AwsKeys *ask_for_json_keys(Http *http, const char *url, const char *header, GError **error)
{
    g_autoptr(Secret) answer =
        ask(http, (HttpRequest){.method = "GET", .url = url, .headers = {header}, .local = true}, error);

    return answer ? keys_from_json(answer, "Token", error) : NULL;
}

/* Read for every request, because the platform replaces these files as their tokens expire. */
static Secret *read_token(const char *path, GError **error)
{
    g_autoptr(GError) problem = NULL;
    char *token = NULL;

    if (g_file_get_contents(path, &token, NULL, &problem))
        return g_strstrip(token);
    error_set(error, ERROR_FAILED, "%s", problem->message);
    return NULL;
}

static Secret *token_header(const char *name, const char *token, GError **error)
{
    if (!strpbrk(token, "\r\n"))
        return g_strconcat(name, ": ", token, NULL);
    error_set(error, ERROR_FAILED, "the token holds a line break");
    return NULL;
}

AwsKeys *role_from_process(const char *command, GError **error)
{
    g_auto(GStrv) arguments = NULL;
    g_autoptr(Secret) output = NULL;
    g_autoptr(GError) problem = NULL;
    int status = 0;

    if (g_shell_parse_argv(command, NULL, &arguments, &problem) &&
        g_spawn_sync(NULL, arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, &status,
                     &problem) &&
        g_spawn_check_wait_status(status, &problem))
        return keys_from_json(output, "SessionToken", error);
    /* The shell parser's messages quote the command, which may hold a secret. */
    error_set(error, ERROR_FAILED, "%s", arguments ? problem->message : "the command is badly quoted");
    return NULL;
}

bool role_container_is_offered(void)
{
    return environment_get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
           environment_get("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

/* Plain HTTP may carry keys only where it does not leave the host. */
static bool is_safe_for_keys(const char *url)
{
    static const char *const agents[] = {"localhost",      "::1",          ECS_HOST,
                                         "169.254.170.23", "fd00:ec2::23", NULL};
    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *host = parsed ? g_uri_get_host(parsed) : NULL;
    uint8_t address[4];

    if (!host || g_uri_get_userinfo(parsed))
        return false;
    return strcmp(g_uri_get_scheme(parsed), "https") == 0 || g_strv_contains(agents, host) ||
           (inet_pton(AF_INET, host, address) == 1 && address[0] == IN_LOOPBACKNET);
}

AwsKeys *role_from_container(Http *http, GError **error)
{
    const char *relative = environment_get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    g_autofree char *url = relative ? g_strconcat("http://" ECS_HOST, relative, NULL)
                                    : g_strdup(environment_get("AWS_CONTAINER_CREDENTIALS_FULL_URI"));
    if (!url || !is_safe_for_keys(url)) {
        error_set(error, ERROR_FAILED,
                  "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, loopback or the ECS or EKS agent");
        return NULL;
    }

    const char *token_path = environment_get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *given_token = environment_get("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (!token_path && !given_token)
        return ask_for_json_keys(http, url, NULL, error);

    g_autoptr(Secret) token = token_path ? read_token(token_path, error) : g_strdup(given_token);
    g_autoptr(Secret) header = token ? token_header("Authorization", token, error) : NULL;
    return header ? ask_for_json_keys(http, url, header, error) : NULL;
}

static bool instance_is_allowed(void)
{
    const char *disabled = environment_get("AWS_EC2_METADATA_DISABLED");

    return !disabled || g_ascii_strcasecmp(disabled, "true") != 0;
}

AwsKeys *role_from_instance(Http *http, GError **error)
{
    if (!instance_is_allowed()) {
        error_set(error, ERROR_FAILED, "AWS_EC2_METADATA_DISABLED is set");
        return NULL;
    }

    const char *given = environment_get("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    const char *endpoint = given ? given : INSTANCE_ENDPOINT;
    g_autofree char *token_url = g_build_path("/", endpoint, "latest/api/token", NULL);
    g_autofree char *roles_url =
        g_build_path("/", endpoint, "latest/meta-data/iam/security-credentials/", NULL);
    const char *lifetime = "X-aws-ec2-metadata-token-ttl-seconds: 60";

    g_autoptr(Secret) token = ask(
        http, (HttpRequest){.method = "PUT", .url = token_url, .headers = {lifetime}, .local = true}, error);
    g_autoptr(Secret) header = token ? token_header("X-aws-ec2-metadata-token", token, error) : NULL;
    if (!header)
        return NULL;

    g_autoptr(Secret) role = ask(
        http, (HttpRequest){.method = "GET", .url = roles_url, .headers = {header}, .local = true}, error);
    if (!role)
        return NULL;

    g_autofree char *escaped = g_uri_escape_string(role, "+=,@", false);
    g_autofree char *keys_url = g_strconcat(roles_url, escaped, NULL);
    return ask_for_json_keys(http, keys_url, header, error);
}

static void add_field(GString *form, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(form, "&%s=", name);
    g_string_append_uri_escaped(form, value, NULL, false);
}

/* The caller proves who it is with either keys or a token. */
static AwsKeys *ask_sts(Http *http, const S3Settings *settings, const Role *role, const AwsKeys *caller,
                        const char *token, GError **error)
{
    GString *fields = g_string_new("Version=2011-06-15");
    add_field(fields, "Action", token ? "AssumeRoleWithWebIdentity" : "AssumeRole");
    add_field(fields, "RoleArn", role->arn);
    add_field(fields, "RoleSessionName", role->session_name ? role->session_name : "dbferry");
    add_field(fields, "DurationSeconds", role->duration_s);
    add_field(fields, "ExternalId", token ? NULL : role->external_id);
    add_field(fields, "WebIdentityToken", token);

    g_autoptr(Secret) form = g_string_free(fields, false);
    g_autofree char *service = s3_sts_url(settings);
    g_autofree char *url = g_strconcat(service, "/", NULL);
    const HttpRequest request = {
        .method = "POST",
        .url = url,
        .headers = {"Content-Type: application/x-www-form-urlencoded"},
        .body = span_of_string(form),
        .stall_timeout_s = settings->stall_timeout_s,
        .keys = caller,
        .region = settings->region,
        .service = "sts",
    };
    g_autoptr(Secret) answer = ask(http, request, error);
    if (!answer)
        return NULL;

    Span document = span_of_string(answer);
    g_autofree char *id = xml_find(document, "Credentials/AccessKeyId");
    g_autoptr(Secret) secret = xml_find(document, "Credentials/SecretAccessKey");
    g_autoptr(Secret) session_token = xml_find(document, "Credentials/SessionToken");
    g_autofree char *expiry = xml_find(document, "Credentials/Expiration");
    return aws_keys_new(id, secret, session_token, expiry, error);
}

AwsKeys *role_assume(Http *http, const S3Settings *settings, const Role *role, const AwsKeys *caller,
                     GError **error)
{
    return ask_sts(http, settings, role, caller, NULL, error);
}

AwsKeys *role_assume_with_token(Http *http, const S3Settings *settings, const Role *role,
                                const char *token_path, GError **error)
{
    g_autoptr(Secret) token = read_token(token_path, error);

    return token ? ask_sts(http, settings, role, NULL, token, error) : NULL;
}
