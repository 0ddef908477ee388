#include "stream/sync.h"

#include "base/cancel.h"
#include "base/report.h"

/* While following, only the next link is asked for often. Volumes and inventories are looked for rarely. */
enum { FIRST_POLL_MS = 100, LONGEST_POLL_MS = 2000, FOLDER_SURVEY_MS = 1000, BUCKET_SURVEY_MS = 30000 };

typedef struct {
    GPtrArray *sources;
    Copier *copier;
    const SyncOptions *options;
    GPtrArray *streams;
    GHashTable *positions; /* WalkPosition by the volume's folder */
    char *mount_point;     /* of the store that is written, as first seen */
} Syncing;

static void position_free(void *position)
{
    walk_position_clear(position);
    g_free(position);
}

static bool check_mounted(Syncing *syncing, GError **error)
{
    Device *to = syncing->copier->to;
    g_autofree char *mount_point = NULL;

    if (!to->ops->medium)
        return true;
    if (!to->ops->medium(to, &(uint64_t){0}, &mount_point, error))
        return false;
    if (!syncing->mount_point)
        syncing->mount_point = g_strdup(mount_point);
    if (strlen(mount_point) >= strlen(syncing->mount_point))
        return true;
    error_set(error, ERROR_NEEDS_MEDIA, "no device is mounted at \"%s\"", syncing->mount_point);
    return fail_hint(error, "Mount it again, then rerun the same command.");
}

static bool sync_volume(Syncing *syncing, Stream *stream, const Volume *volume, GError **error)
{
    WalkPosition *position = g_hash_table_lookup(syncing->positions, volume->folder);
    bool labelled = false; /* if not, another device has been mounted there */

    if (!check_mounted(syncing, error) ||
        (position && !twins_exist(syncing->copier->to, volume->folder, LABEL_STEM, &labelled, error)))
        return false;
    if (!labelled) {
        position = g_new0(WalkPosition, 1);
        g_hash_table_insert(syncing->positions, g_strdup(volume->folder), position);
    }
    if ((labelled || (device_create(syncing->copier->to, error) &&
                      copier_find_position(syncing->copier, stream, volume, syncing->options->recheck,
                                           position, error))) &&
        copier_copy(syncing->copier, stream, volume, position, error))
        return true;
    g_hash_table_remove(syncing->positions, volume->folder);
    return false;
}

static bool sync_once(Syncing *syncing, GError **error)
{
    g_clear_pointer(&syncing->streams, g_ptr_array_unref);
    syncing->streams = streams_find(syncing->sources, &(StreamChoice){.name = syncing->options->name}, error);
    if (!syncing->streams)
        return false;
    FOR_EACH (Stream, stream, syncing->streams) {
        stream->patient = syncing->options->follow;
        if (stream->unlabelled && !syncing->options->follow)
            report_warning("a volume of migration %s has no label, and is left out", stream->migration);
        FOR_EACH (Volume, volume, stream->volumes)
            if (!sync_volume(syncing, stream, volume, error))
                return false;
    }
    return true;
}

static bool has_new_link(const Syncing *syncing, bool *there, GError **error)
{
    FOR_EACH (Stream, stream, syncing->streams) {
        uint64_t newest = 0;
        FOR_EACH (Volume, volume, stream->volumes)
            newest =
                MAX(newest, ((WalkPosition *)g_hash_table_lookup(syncing->positions, volume->folder))->link);
        if (!*there && !stream_link_is_there(stream, newest + 1, there, error))
            return false;
    }
    return true;
}

/* `pause_ms` grows while nothing comes. */
static bool await_news(const Syncing *syncing, unsigned *pause_ms, GError **error)
{
    const Device *from = syncing->sources->pdata[0];
    gint64 survey_ms = clock_ms() + (from->ops->medium ? FOLDER_SURVEY_MS : BUCKET_SURVEY_MS);

    for (bool there = false; !there && clock_ms() < survey_ms;
         *pause_ms = MIN(*pause_ms * 3 / 2, LONGEST_POLL_MS))
        if (!cancel_sleep(NULL, *pause_ms, error) || !has_new_link(syncing, &there, error))
            return false;
    return true;
}

static bool follow(Syncing *syncing, GError **error)
{
    g_autofree char *waiting_for = NULL;

    for (unsigned pause_ms = FIRST_POLL_MS;;) {
        uint64_t files_before = syncing->copier->files;
        if (sync_once(syncing, error)) {
            g_clear_pointer(&waiting_for, g_free);
            pause_ms = syncing->copier->files > files_before ? FIRST_POLL_MS : pause_ms;
            await_news(syncing, &pause_ms, error);
        } else if (error_is(*error, ERROR_NEEDS_MEDIA) || error_is(*error, ERROR_NOT_FOUND) ||
                   error_is(*error, ERROR_STORE_FULL)) {
            g_autofree char *said = g_steal_pointer(&waiting_for);
            waiting_for = error_cause(*error);
            if (g_strcmp0(said, waiting_for) != 0)
                report_note("waiting: %s", waiting_for);
            g_clear_error(error);
            cancel_sleep(NULL, LONGEST_POLL_MS, error);
        }
        if (*error)
            return error_absorb(error, ERROR_CANCELLED);
    }
}

bool store_sync(Device *from, Copier *copier, const SyncOptions *options, GError **error)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    g_autoptr(GHashTable) positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, position_free);
    Syncing syncing = {sources, copier, options, .positions = positions};

    g_ptr_array_add(sources, from);

    bool synced = options->follow ? follow(&syncing, error) : sync_once(&syncing, error);
    g_clear_pointer(&syncing.streams, g_ptr_array_unref);
    g_free(syncing.mount_point);
    return synced;
}
