/* An HTTP proxy on loopback that misbehaves on request.
 *
 *   faulty_proxy PORT UPSTREAM_PORT DIR
 *
 * Files in DIR steer it:
 *   faults     one line is used up by each request:
 *                pass           forward it
 *                answer FILE    reply with FILE: a status, maybe headers, an empty line and the body
 *                drop           hang up without forwarding
 *                lose-answer    forward it, then hang up
 *                cut            hang up halfway through the answer's body
 *                stall          fall silent there
 *                corrupt        change a byte of the request's body
 *   outage     while it exists, every request is dropped
 *   snowball   while it exists, only what Snowball Edge's S3 adapter offers works
 *
 * It makes "ready" once it listens, and adds to "requests" (connection number, method, target) and to
 * "transcript" (each request's head, and the body of a POST). */
#include "device/file.h"
#include "device/s3/client.h"
#include "device/s3/xml.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { READ_SIZE = 256 * 1024, BACKLOG = 128, MAX_PAGE_SIZE = 1 << 26 };

typedef struct {
    GString *head; /* with its empty line */
    Buffer body;
    char **words; /* method, target, version */
} Request;

static uint16_t upstream_port;
static GMutex files_lock;

static void request_clear(Request *request)
{
    g_string_free(request->head, true);
    buffer_clear(&request->body);
    g_strfreev(request->words);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static bool receive(int peer, Buffer *into, size_t most)
{
    ssize_t count = read(peer, buffer_room(into, most), most);

    into->size += (size_t)MAX(count, 0);
    return count > 0;
}

static bool remove_line(GString *head, const char *line)
{
    return g_string_replace(head, line, "", 1) == 1;
}

static bool read_request(int client, Request *request)
{
    for (char byte; !g_str_has_suffix(request->head->str, "\r\n\r\n"); g_string_append_c(request->head, byte))
        if (read(client, &byte, 1) != 1)
            return false;
    if (remove_line(request->head, "Expect: 100-continue\r\n"))
        file_write(client, span_of_string("HTTP/1.1 100 Continue\r\n\r\n"));

    const char *length = strcasestr(request->head->str, "\nContent-Length:");
    size_t size = length ? strtoull(strchr(length, ':') + 1, NULL, 10) : 0;
    while (request->body.size < size)
        if (!receive(client, &request->body, size - request->body.size))
            return false;
    request->words = g_strsplit(request->head->str, " ", 3);
    return g_strv_length(request->words) == 3;
}

static void append_to(const char *path, const char *text)
{
    FILE *file = fopen(path, "a");

    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        g_error("could not write %s", path);
}

/* Logs the request and takes its fault off the queue. */
static char *admit(unsigned connection, const Request *request)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&files_lock);
    g_autofree char *line = g_strdup_printf("%u %s %s\n", connection, request->words[0], request->words[1]);
    int shown = g_str_equal(request->words[0], "POST") ? (int)request->body.size : 0;
    g_autofree char *whole =
        g_strdup_printf("%s%.*s\n", request->head->str, shown, shown ? (char *)request->body.data : "");
    g_autofree char *faults = NULL;

    append_to("requests", line);
    append_to("transcript", whole);
    if (g_file_test("outage", G_FILE_TEST_EXISTS))
        return g_strdup("drop");
    if (!g_file_get_contents("faults", &faults, NULL, NULL) || !strchr(faults, '\n'))
        return g_strdup("pass");

    char *rest = faults;
    const char *first = strsep(&rest, "\n");
    g_file_set_contents_full("faults", rest, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644, NULL);
    return g_strdup(first);
}

/* `head` is a status and maybe header lines, with no line end after the last. */
static bool reply(int client, const Request *request, const char *head, const char *body)
{
    g_autofree char *text = g_strdup_printf("HTTP/1.1 %s\r\nContent-Length: %zu\r\n\r\n%s", head,
                                            strlen(body), g_str_equal(request->words[0], "HEAD") ? "" : body);

    return file_write(client, span_of_string(text));
}

static bool reply_from_file(int client, const Request *request, const char *path)
{
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL) || !strstr(text, "\n\n"))
        g_error("%s is not an answer", path);

    g_auto(GStrv) parts = g_strsplit(text, "\n\n", 2);
    return reply(client, request, parts[0], parts[1]);
}

/* The whole answer; empty if the server is down. */
static GString *forward(const Request *request)
{
    struct sockaddr_in address = loopback(upstream_port);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    g_autoptr(GString) head = g_string_new(request->head->str);
    g_auto(Buffer) answer = {0};

    g_string_insert(head, (gssize)head->len - 2, "Connection: close\r\n");
    if (connect(server, (struct sockaddr *)&address, sizeof address) == 0 &&
        file_write(server, span_of_string(head->str))) {
        file_write(server, buffer_span(&request->body)); /* a refusal may come before the end of it */
        while (receive(server, &answer, READ_SIZE))
            continue;
    }
    close(server);

    GString *text = g_string_new_len((char *)answer.data, (gssize)answer.size);
    remove_line(text, "Connection: close\r\n");
    return text;
}

static void collect_key(const char *path, const char *text, void *keys)
{
    if (g_str_equal(path, "ListBucketResult/Contents/Key"))
        g_ptr_array_add(keys, g_strdup(text));
}

/* With the proxy's own keys, since the client's signature covers the delimiter that has to go. */
static GPtrArray *list_all_keys(const char *bucket, const char *escaped_prefix)
{
    g_autofree char *url = g_strdup_printf("s3:/%s?endpoint=http://127.0.0.1:%u", bucket, upstream_port);
    g_autoptr(S3Settings) settings = s3_settings_load(url, NULL);
    S3Client *client = s3_client_new(settings, NULL);
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);

    for (guint known = G_MAXUINT; known != keys->len;) {
        known = keys->len;
        g_autofree char *marker = g_uri_escape_string(known ? keys->pdata[known - 1] : "", NULL, false);
        g_autofree char *query = g_strdup_printf("marker=%s&prefix=%s", marker, escaped_prefix);
        const S3Request request = {.method = "GET", .key = "", .query = query, .max_size = MAX_PAGE_SIZE};
        g_auto(S3Response) response = {0};

        if (s3_client_send(client, &request, &response, NULL))
            xml_visit(buffer_span(&response.http.body), collect_key, keys);
    }
    s3_client_free(client);
    return keys;
}

/* One page, out of order, with no regard for a delimiter or a marker. */
static bool list_like_snowball(int client, const Request *request)
{
    const char *target = request->words[1];
    const char *option = strstr(target, "prefix=");
    const char *value = option ? option + strlen("prefix=") : "";
    g_autofree char *bucket = g_strndup(target, strcspn(target, "?"));
    g_autofree char *prefix = g_strndup(value, strcspn(value, "&"));
    g_autoptr(GPtrArray) keys = list_all_keys(bucket, prefix);
    g_autoptr(GString) body = g_string_new("<ListBucketResult><IsTruncated>false</IsTruncated>");

    for (guint i = keys->len; i > 0; i--) {
        g_autofree char *entry =
            g_markup_printf_escaped("<Contents><Key>%s</Key></Contents>", (char *)keys->pdata[i - 1]);
        g_string_append(body, entry);
    }
    g_string_append(body, "</ListBucketResult>");
    return reply(client, request, "200 OK", body->str);
}

static bool snowball_offers(const Request *request)
{
    const char *head = request->head->str;

    return !strstr(request->words[1], "list-type=") && !g_str_equal(request->words[0], "POST") &&
           !strcasestr(head, "\nRange:") && !strcasestr(head, "\nIf-") &&
           !strcasestr(head, "\nx-amz-copy-source:");
}

static void send_half(int client, const GString *answer, bool then_stall)
{
    const char *body = strstr(answer->str, "\r\n\r\n");
    size_t head_size = body ? (size_t)(body - answer->str) : 0;

    file_write(client, (Span){(uint8_t *)answer->str, head_size + (answer->len - head_size) / 2});
    for (char byte; then_stall && read(client, &byte, 1) > 0;)
        continue;
}

/* Whether the connection stays open. */
static bool serve_request(int client, unsigned connection)
{
    g_auto(Request) request = {.head = g_string_new(NULL)};
    if (!read_request(client, &request))
        return false;

    g_autofree char *fault = admit(connection, &request);
    bool snowball = g_file_test("snowball", G_FILE_TEST_EXISTS);
    if (g_str_equal(fault, "drop"))
        return false;
    if (g_str_has_prefix(fault, "answer "))
        return reply_from_file(client, &request, fault + strlen("answer "));
    if (snowball && !snowball_offers(&request))
        return reply(client, &request, "501 Not Implemented", "<Error><Code>NotImplemented</Code></Error>");
    if (snowball && g_str_equal(request.words[0], "GET") && strchr(request.words[1], '?'))
        return list_like_snowball(client, &request);
    if (g_str_equal(fault, "corrupt") && request.body.size)
        request.body.data[request.body.size / 2] ^= 1;

    g_autoptr(GString) answer = forward(&request);
    if (g_str_equal(fault, "pass") || g_str_equal(fault, "corrupt"))
        return answer->len && file_write(client, (Span){(uint8_t *)answer->str, answer->len});
    if (g_str_equal(fault, "cut") || g_str_equal(fault, "stall"))
        send_half(client, answer, g_str_equal(fault, "stall"));
    else if (!g_str_equal(fault, "lose-answer"))
        g_error("unknown fault \"%s\"", fault);
    return false;
}

static void *serve_connection(void *data)
{
    static atomic_uint connections;
    unsigned connection = ++connections;
    int client = *(int *)data;

    g_free(data);
    while (serve_request(client, connection))
        continue;
    close(client);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4 || chdir(argv[3]) != 0) {
        g_printerr("usage: faulty_proxy PORT UPSTREAM_PORT DIR\n");
        return ERROR_USAGE;
    }

    struct sockaddr_in address = loopback((uint16_t)strtoul(argv[1], NULL, 10));
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    upstream_port = (uint16_t)strtoul(argv[2], NULL, 10);
    (void)signal(SIGPIPE, SIG_IGN);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, BACKLOG) != 0) {
        perror("faulty_proxy");
        return ERROR_FAILED;
    }
    append_to("ready", "");
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;)
        g_thread_unref(g_thread_new(NULL, serve_connection, g_memdup2(&client, sizeof client)));
    return ERROR_FAILED;
}
