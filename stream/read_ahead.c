/* Only what was read well is used. Anything else is read again in its turn, which says what is wrong. */
#include "stream/read_ahead.h"

#include "base/workers.h"

enum { MAX_AHEAD = 16, MAX_CHUNK_BYTES = 256 << 10 };

typedef struct {
    uint64_t number;
    Manifest *link;
    OpenChunk *chunk;
    GAsyncQueue *done;
} Fetch;

struct ReadAhead {
    Stream *stream;
    bool with_chunks;
    Workers *workers;
    GQueue fetches;
    uint64_t links_read;
    OpenChunk *chunk; /* of the last link */
};

static bool fetch_link(Workers *workers G_GNUC_UNUSED, void *context, void **local G_GNUC_UNUSED, void *task,
                       GError **error G_GNUC_UNUSED)
{
    const ReadAhead *ahead = context;
    Fetch *fetch = task;
    g_autoptr(GError) ignored = NULL;

    if (!stream_read_link(ahead->stream, fetch->number, NULL, &fetch->link, &ignored) || !fetch->link ||
        !ahead->with_chunks)
        return true;

    g_autoptr(GPtrArray) files = file_entries_from_json(fetch->link->body, "files", &ignored);
    if (files && files->len == 1 && ((FileEntry *)files->pdata[0])->size <= MAX_CHUNK_BYTES)
        fetch->chunk = stream_open_chunk(ahead->stream, files->pdata[0], &ignored);
    return true;
}

static void end_fetch(void *task)
{
    g_autoptr(GAsyncQueue) done = g_async_queue_ref(((Fetch *)task)->done);

    g_async_queue_push(done, task);
}

static void fetch_free(Fetch *fetch)
{
    manifest_free(fetch->link);
    open_chunk_free(fetch->chunk);
    g_async_queue_unref(fetch->done);
    g_free(fetch);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetch, fetch_free)

ReadAhead *read_ahead_new(Stream *stream, bool with_chunks)
{
    static const WorkerOps ops = {.run = fetch_link, .free_task = end_fetch};
    ReadAhead *ahead = g_new0(ReadAhead, 1);

    ahead->stream = stream;
    ahead->with_chunks = with_chunks;
    ahead->workers = workers_new(MAX_AHEAD, &ops, ahead, NULL);
    return ahead;
}

void read_ahead_free(ReadAhead *ahead)
{
    g_autoptr(GError) ignored = NULL;

    if (!ahead)
        return;
    workers_finish(ahead->workers, &ignored);
    g_queue_clear_full(&ahead->fetches, (GDestroyNotify)fetch_free);
    open_chunk_free(ahead->chunk);
    g_free(ahead);
}

bool read_ahead_link(ReadAhead *ahead, uint64_t number, const char *previous, Manifest **link, GError **error)
{
    g_autoptr(Fetch) fetched = g_queue_pop_head(&ahead->fetches);
    /* It reaches further the more it has found, so a follower that is up to date asks for nothing in vain. */
    uint64_t reach = MIN(ahead->links_read / 2, MAX_AHEAD);

    ahead->links_read++;
    while (ahead->fetches.length < reach) {
        Fetch *fetch = g_memdup2(&(Fetch){number + 1 + ahead->fetches.length, .done = g_async_queue_new()},
                                 sizeof *fetch);
        g_queue_push_tail(&ahead->fetches, fetch);
        workers_add(ahead->workers, fetch);
    }
    open_chunk_free(g_steal_pointer(&ahead->chunk));
    if (fetched)
        g_async_queue_pop(fetched->done);
    if (!fetched || !fetched->link ||
        (previous && g_strcmp0(json_get_string(fetched->link->body, "previous"), previous) != 0))
        return stream_read_link(ahead->stream, number, previous, link, error);
    g_assert(fetched->number == number);
    *link = g_steal_pointer(&fetched->link);
    ahead->chunk = g_steal_pointer(&fetched->chunk);
    return true;
}

OpenChunk *read_ahead_chunk(ReadAhead *ahead, const FileEntry *file, GError **error)
{
    return ahead->chunk ? g_steal_pointer(&ahead->chunk) : stream_open_chunk(ahead->stream, file, error);
}
