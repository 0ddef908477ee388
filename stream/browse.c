#include "stream/browse.h"

#include "base/cancel.h"
#include "base/report.h"

#include <inttypes.h>

typedef struct {
    uint32_t copy;
    const Catalog *catalog;
    bool resumes;
} Mark;

struct Browser {
    Stream *stream;
    Packer *packer;
    GPtrArray *catalogs; /* oldest first */
    GHashTable *marks;   /* by table, an array of Marks, oldest first */
};

typedef struct {
    int64_t order;
    const Catalog *catalog;
    const Table *table;
    Block *block;
    size_t row;
} Change;

/* The records up to a commits record. */
typedef struct {
    const ChangeOps *ops;
    void *context;
    uint64_t link;
    GPtrArray *blocks;
    GArray *changes;
} Batch;

Browser *browser_new(Stream *stream)
{
    Browser *browser = g_new(Browser, 1);

    *browser = (Browser){stream, packer_new(), g_ptr_array_new_with_free_func((GDestroyNotify)catalog_free),
                         g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return browser;
}

void browser_free(Browser *browser)
{
    if (!browser)
        return;
    packer_free(browser->packer);
    g_ptr_array_unref(browser->catalogs);
    g_hash_table_unref(browser->marks);
    g_free(browser);
}

const Catalog *browser_catalog(const Browser *browser)
{
    return browser->catalogs->len ? browser->catalogs->pdata[browser->catalogs->len - 1] : NULL;
}

static bool take_event(Browser *browser, const Manifest *link, GError **error)
{
    g_autoptr(json_t) event = stream_read_event(browser->stream, link, error);
    const json_t *marks = json_object_get(event, "marks");

    if (json_object_get(event, "catalog")) {
        Catalog *catalog = catalog_from_json(json_object_get(event, "catalog"), error);
        if (!catalog)
            return false;
        g_ptr_array_add(browser->catalogs, catalog);
    }
    for (size_t i = 0; i < json_array_size(marks) && browser_catalog(browser); i++) {
        void *table = GUINT_TO_POINTER(json_get_int(json_array_get(marks, i), "table"));
        Mark mark = {(uint32_t)json_get_int(json_array_get(marks, i), "copy"), browser_catalog(browser),
                     json_object_get(json_array_get(marks, i), "resumes") != NULL};
        if (!g_hash_table_contains(browser->marks, table))
            g_hash_table_insert(browser->marks, table, g_array_new(false, false, sizeof(Mark)));
        g_array_append_val(g_hash_table_lookup(browser->marks, table), mark);
    }
    return event != NULL;
}

static bool fail_misfit(GError **error)
{
    return fail(error, ERROR_DAMAGED, "a block does not fit its catalog");
}

static bool add_changes(const Browser *browser, Batch *batch, const Record *record, Block *block,
                        GError **error)
{
    Change change = {.block = block};

    FOR_EACH (Catalog, catalog, browser->catalogs)
        if (catalog->version == record->catalog)
            change.catalog = catalog;
    change.table = change.catalog ? catalog_table(change.catalog, record->table) : NULL;
    if (!change.table || !changes_fit_table(block, change.table))
        return fail_misfit(error);
    g_ptr_array_add(batch->blocks, block_ref(block));
    for (; change.row < block->rows; change.row++) {
        change.order = block->columns[CHANGE_ORDER].numbers[change.row];
        g_array_append_val(batch->changes, change);
    }
    return true;
}

static int compare_changes(const void *a, const void *b)
{
    const Change *one = a;
    const Change *other = b;

    return (one->order > other->order) - (one->order < other->order);
}

static bool end_batch(Batch *batch, const Block *commits, GError **error)
{
    size_t commit = 0;

    if (!commits_fit(commits))
        return fail_misfit(error);
    g_array_sort(batch->changes, compare_changes);
    for (guint i = 0; i <= batch->changes->len; i++) {
        const Change *change = i < batch->changes->len ? &g_array_index(batch->changes, Change, i) : NULL;
        for (; commit < commits->rows &&
               (!change || commits->columns[COMMIT_END_ORDER].numbers[commit] <= change->order);
             commit++)
            if (!batch->ops->commit(batch->context, batch->link,
                                    commits->columns[COMMIT_TIME].numbers[commit], error))
                return false;
        if (change && !batch->ops->change(batch->context, batch->link, change->catalog, change->table,
                                          change->block, change->row, error))
            return false;
    }
    g_array_set_size(batch->changes, 0);
    g_ptr_array_set_size(batch->blocks, 0);
    return true;
}

static bool give_changes(Browser *browser, const Manifest *link, const ChangeOps *ops, void *context,
                         GError **error)
{
    g_autoptr(GPtrArray) files = file_entries_from_json(link->body, "files", error);
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Change));
    Batch batch = {ops, context, (uint64_t)json_get_int(link->body, "number"), blocks, changes};

    if (!files)
        return false;
    FOR_EACH (FileEntry, file, files) {
        g_autoptr(OpenChunk) chunk = stream_open_chunk(browser->stream, file, error);
        if (!chunk)
            return false;
        for (guint i = 0; i < chunk->records->len; i++) {
            const Record *record = &g_array_index(chunk->records, Record, i);
            g_autoptr(Block) block = block_decode(browser->packer, record->body, error);
            if (!block || !cancel_check(NULL, error) ||
                !(record->kind == RECORD_COMMITS ? end_batch(&batch, block, error)
                                                 : add_changes(browser, &batch, record, block, error)))
                return false;
        }
    }
    return true;
}

/* The first link from `number` on that pruning has left. */
static uint64_t skip_pruned(const Stream *stream, uint64_t number)
{
    uint64_t next = number;

    FOR_EACH (Volume, volume, stream->volumes)
        next = MAX(next, volume_pruned_through(volume) + 1);
    FOR_EACH (Volume, volume, stream->volumes) {
        const json_t *kept = json_object_get(volume->pruned, "kept");
        for (size_t i = 0; next > number && i < json_array_size(kept); i++) {
            uint64_t link = (uint64_t)json_integer_value(json_array_get(kept, i));
            next = link >= number ? MIN(next, link) : next;
        }
    }
    return next;
}

static bool read_links(Browser *browser, const ChangeOps *ops, void *context, GError **error)
{
    char previous[HASH_TEXT_SIZE] = "";

    for (uint64_t expected = 1; cancel_check(NULL, error);) {
        uint64_t number = skip_pruned(browser->stream, expected);
        g_autoptr(Manifest) link = NULL;
        if (ops && number > expected)
            report_warning("change files %" PRIu64 " to %" PRIu64 " were pruned", expected, number - 1);
        if (!stream_read_link(browser->stream, number, number == expected && *previous ? previous : NULL,
                              &link, error))
            return false;
        if (!link)
            return true;
        if (link_is_event(link) ? !take_event(browser, link, error)
                                : ops && !give_changes(browser, link, ops, context, error))
            return false;
        g_strlcpy(previous, link->hash, sizeof previous);
        expected = number + 1;
    }
    return false;
}

bool browser_read_chain(Browser *browser, const ChangeOps *ops, void *context, GError **error)
{
    if (!read_links(browser, ops, context, error)) {
        if (ops || !browser->catalogs->len || !error_is(*error, ERROR_NEEDS_MEDIA))
            return false;

        g_autofree char *cause = error_cause(*error);
        report_warning("%s; this shows the stream up to there", cause);
        g_clear_error(error);
    }
    if (browser->catalogs->len)
        return true;
    error_set(error, ERROR_NEEDS_MEDIA, "the stream's schema is not here: it travels with the changes");
    return fail_hint(error, "Name the first volume too, or the store that export had as --changes-to.");
}

bool browser_find_copy(const Browser *browser, uint32_t table, TableCopy *copy)
{
    const GArray *marks = g_hash_table_lookup(browser->marks, GUINT_TO_POINTER(table));

    for (guint i = marks ? marks->len : 0; i-- > 0;) {
        const Mark *mark = &g_array_index(marks, Mark, i);
        *copy = (TableCopy){mark->copy,
                            mark->catalog,
                            catalog_table(mark->catalog, table),
                            stream_copy(browser->stream, mark->copy),
                            i + 1 < marks->len,
                            mark->resumes};
        if (copy->table && copy->listing && copy->listing->declaration)
            return true;
    }
    return false;
}

bool browser_read_copy(Browser *browser, const TableCopy *copy, RowsFunc take, void *context, GError **error)
{
    const json_t *declaration = copy->listing->declaration;

    if (json_get_int(declaration, "chunks") != copy->listing->chunks->len) {
        g_autofree char *volumes = json_to_text(json_object_get(declaration, "volumes"));
        error_set(error, ERROR_NEEDS_MEDIA, "the table's rows are on the volumes %s, and some are not here",
                  volumes);
        return fail_hint(error, "Name a store for each of them.");
    }
    FOR_EACH (FileEntry, file, copy->listing->chunks) {
        g_autoptr(OpenChunk) chunk = stream_open_chunk(browser->stream, file, error);
        if (!chunk)
            return false;
        for (guint i = 0; i < chunk->records->len; i++) {
            const Record *record = &g_array_index(chunk->records, Record, i);
            if (record->kind != RECORD_ROWS || record->copy != copy->id)
                continue;

            g_autoptr(Block) block = block_decode(browser->packer, record->body, error);
            if (block && !table_fits_columns(copy->table, block, 0))
                return fail_misfit(error);
            if (!block || !cancel_check(NULL, error) || !take(context, block, error))
                return false;
        }
    }
    return true;
}
