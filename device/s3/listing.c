#include "device/s3/listing.h"

#include "device/s3/xml.h"

/* A server without pages sends every key at once: this is room for over a million. */
enum { MAX_PAGE_SIZE = 512 * 1024 * 1024 };

typedef struct {
    const char *prefix;
    GHashTable *folders;
    bool is_listing;
    bool truncated;
    GString *last_key;
    GString *next_marker;
} Page;

static void note_key(Page *page, const char *key)
{
    if (strcmp(key, page->last_key->str) > 0)
        g_string_assign(page->last_key, key);
    if (!g_str_has_prefix(key, page->prefix))
        return;

    const char *name = key + strlen(page->prefix);
    const char *slash = strchr(name, '/');
    if (slash && slash != name)
        g_hash_table_add(page->folders, g_strndup(name, (size_t)(slash - name)));
}

static void note_element(const char *path, const char *text, void *context)
{
    Page *page = context;

    if (g_str_has_suffix(path, "/Contents/Key") || g_str_has_suffix(path, "/CommonPrefixes/Prefix"))
        note_key(page, text);
    else if (g_str_has_suffix(path, "/IsTruncated"))
        page->truncated = strcmp(text, "true") == 0;
    else if (g_str_has_suffix(path, "/NextMarker"))
        g_string_assign(page->next_marker, text);
    else if (strcmp(path, "ListBucketResult") == 0)
        page->is_listing = true;
}

static bool ask_for_page(S3Client *client, const char *prefix, const char *marker, bool with_delimiter,
                         S3Response *response, GError **error)
{
    g_autoptr(GString) query = g_string_new(with_delimiter ? "delimiter=%2F&" : "");

    if (*marker) {
        g_string_append(query, "marker=");
        g_string_append_uri_escaped(query, marker, NULL, false);
        g_string_append_c(query, '&');
    }
    g_string_append(query, "prefix=");
    g_string_append_uri_escaped(query, prefix, NULL, false);

    const S3Request request = {.method = "GET", .key = "", .query = query->str, .max_size = MAX_PAGE_SIZE};
    return s3_client_send(client, &request, response, error);
}

/* A server without delimiters may ignore one or refuse it. */
static bool fetch_page(S3Client *client, const char *prefix, const char *marker, S3Response *response,
                       GError **error)
{
    g_autoptr(GError) problem = NULL;

    if (ask_for_page(client, prefix, marker, true, response, &problem))
        return true;
    if (response->refusal == REFUSAL_FINAL && (response->http.status == 400 || response->http.status == 501))
        return ask_for_page(client, prefix, marker, false, response, error);
    if (response->refusal == REFUSAL_NO_BUCKET)
        problem->code = ERROR_NOT_FOUND;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

/* Moves `marker` on to the next page, or empties it after the last. */
static bool read_page(S3Client *client, const char *prefix, GString *marker, GHashTable *folders,
                      GError **error)
{
    g_auto(S3Response) response = {0};
    g_autoptr(GString) last_key = g_string_new(NULL);
    g_autoptr(GString) next_marker = g_string_new(NULL);
    Page page = {.prefix = prefix, .folders = folders, .last_key = last_key, .next_marker = next_marker};

    if (!fetch_page(client, prefix, marker->str, &response, error))
        return false;
    if (response.http.outcome == HTTP_TOO_LARGE)
        return fail(error, ERROR_FAILED, "the listing is larger than %d bytes", MAX_PAGE_SIZE);
    if (!xml_visit(buffer_span(&response.http.body), note_element, &page) || !page.is_listing) {
        error_set(error, ERROR_FAILED, "the answer is not a bucket listing");
        return fail_hint(error, "Check that the endpoint is an S3 service, and the addressing style.");
    }

    const GString *next = next_marker->len ? next_marker : last_key;
    if (page.truncated && (next->len == 0 || g_string_equal(next, marker))) {
        error_set(error, ERROR_FAILED, "the server cuts the listing short and gives no further page");
        return fail_hint(error, "Use a prefix with fewer files under it.");
    }
    g_string_assign(marker, page.truncated ? next->str : "");
    return true;
}

GPtrArray *s3_list_folders(S3Client *client, const char *prefix, GError **error)
{
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) marker = g_string_new(NULL);

    do {
        if (!read_page(client, prefix, marker, folders, error))
            return NULL;
    } while (marker->len);

    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, folders);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        g_ptr_array_add(names, g_strdup(name));
    return names;
}
