#include "device/s3/http.h"

#include "base/cancel.h"
#include "device/s3/profile.h"

#include <curl/curl.h>

enum {
    CONNECT_TIMEOUT_S = 10,
    TRANSFER_BUFFER = 256 * 1024,
    MAX_ERROR_BODY = 64 * 1024,
    /* After a signal a quick request still ends, so that a command can write its last manifest. */
    CANCEL_GRACE_MS = 1000,
};

struct Http {
    char *ca_bundle;
    GAsyncQueue *idle; /* handles, each with its open connections */
};

typedef struct {
    CURL *curl;
    const HttpRequest *request;
    HttpResponse *response;
    size_t sent;
    curl_off_t moved;
    gint64 started_ms;
    gint64 moved_at_ms;
    bool stalled;
    bool too_large;
    char detail[CURL_ERROR_SIZE];
} Transfer;

static void *start_libcurl(G_GNUC_UNUSED void *unused)
{
    static CURLcode result;

    result = curl_global_init(CURL_GLOBAL_DEFAULT);
    return &result;
}

Http *http_new(const char *ca_bundle, GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const CURLcode *started = g_once(&once, start_libcurl, NULL);

    if (*started != CURLE_OK) {
        error_set(error, ERROR_FAILED, "could not start libcurl: %s", curl_easy_strerror(*started));
        return NULL;
    }

    Http *http = g_new0(Http, 1);
    http->ca_bundle = g_strdup(ca_bundle);
    http->idle = g_async_queue_new_full(curl_easy_cleanup);
    return http;
}

void http_free(Http *http)
{
    g_async_queue_unref(http->idle);
    g_free(http->ca_bundle);
    g_free(http);
}

void http_response_clear(HttpResponse *response)
{
    buffer_clear(&response->body);
    g_free(response->bucket_region);
    *response = (HttpResponse){0};
}

bool http_is_busy(const HttpResponse *response)
{
    long status = response->status;

    return status == 408 || status == 429 ||
           (status >= 500 && status != 501 && status != 505 && status != 507);
}

static size_t on_send(char *to, size_t unit, size_t count, void *data)
{
    Transfer *transfer = data;
    Span body = transfer->request->body;
    size_t size = MIN(unit * count, body.size - transfer->sent);

    if (size == 0)
        return 0;
    if (!throttle_take(transfer->request->throttle, &size, NULL))
        return CURL_READFUNC_ABORT;
    memcpy(to, body.data + transfer->sent, size);
    transfer->sent += size;
    transfer->moved_at_ms = clock_ms(); /* waiting for the throttle is not a stall */
    return size;
}

/* libcurl starts over by itself when it finds that the server has closed an idle connection. */
static int on_rewind(void *data, curl_off_t offset, int origin)
{
    if (offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    ((Transfer *)data)->sent = 0;
    return CURL_SEEKFUNC_OK;
}

static size_t on_receive(const char *from, size_t unit, size_t count, void *data)
{
    Transfer *transfer = data;
    Buffer *body = &transfer->response->body;
    size_t size = unit * count;
    curl_off_t announced = -1;

    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->response->status);
    if (!http_succeeded(transfer->response)) {
        buffer_put(body, from, MIN(size, MAX_ERROR_BODY - body->size));
        return size;
    }

    curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    size_t expected = MAX(body->size + size, (size_t)MAX(announced, 0));
    transfer->too_large = expected > transfer->request->max_size;
    if (transfer->too_large)
        return 0;
    buffer_room(body, expected - body->size);
    buffer_put(body, from, size);
    return size;
}

static int on_progress(void *data, G_GNUC_UNUSED curl_off_t to_receive, curl_off_t received,
                       G_GNUC_UNUSED curl_off_t to_send, curl_off_t sent)
{
    Transfer *transfer = data;
    gint64 now_ms = clock_ms();

    if (received + sent != transfer->moved) {
        transfer->moved = received + sent;
        transfer->moved_at_ms = now_ms;
    }
    transfer->stalled = now_ms - transfer->moved_at_ms > (gint64)transfer->request->stall_timeout_s * 1000;
    return transfer->stalled || (cancel_requested(NULL) && now_ms - transfer->started_ms >= CANCEL_GRACE_MS);
}

static void set_connection(const Http *http, Transfer *transfer)
{
    CURL *curl = transfer->curl;

    curl_easy_setopt(curl, CURLOPT_URL, transfer->request->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "dbferry");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)TRANSFER_BUFFER);
    if (transfer->request->local)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (http->ca_bundle) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, http->ca_bundle);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

static void set_method(Transfer *transfer)
{
    CURL *curl = transfer->curl;
    const HttpRequest *request = transfer->request;

    if (strcmp(request->method, "PUT") == 0) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BUFFER);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_send);
        curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
        curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, on_rewind);
        curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer);
    } else if (strcmp(request->method, "POST") == 0) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data);
    } else if (strcmp(request->method, "HEAD") == 0) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    } else {
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    }
}

/* The result must outlive the transfer. */
static struct curl_slist *set_headers(CURL *curl, const HttpRequest *request)
{
    struct curl_slist *headers = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(request->headers); i++)
        if (request->headers[i])
            headers = curl_slist_append(headers, request->headers[i]);
    if (request->keys) {
        g_autofree char *scope = g_strdup_printf("aws:amz:%s:%s", request->region, request->service);

        curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope);
        curl_easy_setopt(curl, CURLOPT_USERNAME, request->keys->id);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, request->keys->secret);
    }
    if (request->keys && request->keys->session_token) {
        g_autoptr(Secret) line = g_strconcat("x-amz-security-token: ", request->keys->session_token, NULL);

        headers = curl_slist_append(headers, line);
    }
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    return headers;
}

static HttpOutcome outcome_of(const Transfer *transfer, CURLcode code)
{
    long request_size = 0;

    switch (code) {
    case CURLE_OK:
        return HTTP_ANSWERED;
    case CURLE_WRITE_ERROR:
        return transfer->too_large ? HTTP_TOO_LARGE : HTTP_FAILED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_OUT_OF_MEMORY:
        return HTTP_FAILED;
    default:
        curl_easy_getinfo(transfer->curl, CURLINFO_REQUEST_SIZE, &request_size);
        return request_size ? HTTP_BROKEN : HTTP_UNREACHABLE;
    }
}

static bool explain_failure(const Transfer *transfer, CURLcode code, GError **error)
{
    if (!cancel_check(NULL, error)) {
        transfer->response->outcome = HTTP_FAILED;
        return false;
    }
    if (transfer->stalled)
        return fail(error, ERROR_FAILED, "nothing moved for %u s", transfer->request->stall_timeout_s);

    error_set(error, ERROR_FAILED, "%s", *transfer->detail ? transfer->detail : curl_easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return fail_hint(error, "Name the PEM file of the server's authority in AWS_CA_BUNDLE or with "
                                "?ca-bundle=FILE, and use a host name that its certificate lists.");
    return false;
}

bool http_send(Http *http, const HttpRequest *request, HttpResponse *response, GError **error)
{
    CURL *curl = g_async_queue_try_pop(http->idle);

    http_response_clear(response);
    response->outcome = HTTP_FAILED;
    if (!curl)
        curl = curl_easy_init();
    if (!curl)
        return fail(error, ERROR_FAILED, "could not start a transfer");

    Transfer transfer = {.curl = curl,
                         .request = request,
                         .response = response,
                         .started_ms = clock_ms(),
                         .moved_at_ms = clock_ms()};
    set_connection(http, &transfer);
    set_method(&transfer);
    struct curl_slist *headers = set_headers(curl, request);
    CURLcode code = curl_easy_perform(curl);

    struct curl_header *region = NULL;
    if (curl_easy_header(curl, "x-amz-bucket-region", 0, CURLH_HEADER, -1, &region) == CURLHE_OK)
        response->bucket_region = g_strdup(region->value);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response->status);
    response->outcome = outcome_of(&transfer, code);

    curl_easy_reset(curl);
    curl_slist_free_all(headers);
    g_async_queue_push_front(http->idle, curl);
    return response->outcome == HTTP_ANSWERED || response->outcome == HTTP_TOO_LARGE ||
           explain_failure(&transfer, code, error);
}
