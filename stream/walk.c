#include "stream/walk.h"

#include "base/workers.h"

#include <xxhash.h>

/* Files are visited a batch at a time, and the batch's manifests after them. */
enum { BATCH_MANIFESTS = 200, BATCH_BYTES_PER_JOB = 256 << 20 };

typedef struct {
    Stream *stream;
    const Volume *volume;
    WalkPosition *position;
    unsigned jobs;
    const WalkOps *ops;
    void *context;
    GPtrArray *files;
    uint64_t file_bytes;
    GPtrArray *stems;
    GPtrArray *manifests; /* GBytes, one for each stem */
} Walk;

void walk_position_clear(WalkPosition *position)
{
    if (position->listed_once)
        g_hash_table_unref(position->listed_once);
    *position = (WalkPosition){0};
}

static bool visit_file(Workers *workers G_GNUC_UNUSED, void *context, void **local G_GNUC_UNUSED, void *task,
                       GError **error)
{
    const Walk *walk = context;
    const FileEntry *file = task;
    const Volume *volume =
        file->volume == walk->volume->number ? walk->volume : stream_volume(walk->stream, file->volume);

    return !volume || walk->ops->file(walk->context, volume, file, error);
}

static bool end_batch(Walk *walk, GError **error)
{
    static const WorkerOps ops = {.run = visit_file};
    Workers *workers = workers_new(walk->jobs, &ops, walk, NULL);

    FOR_EACH (FileEntry, file, walk->files)
        workers_add(workers, file);
    if (!workers_finish(workers, error))
        return false;
    FOR_EACH (char, stem, walk->stems)
        if (!cancel_check(NULL, error) || !walk->ops->manifest(walk->context, walk->volume, stem,
                                                               walk->manifests->pdata[stem_index], error))
            return false;
    g_ptr_array_set_size(walk->files, 0);
    g_ptr_array_set_size(walk->stems, 0);
    g_ptr_array_set_size(walk->manifests, 0);
    walk->file_bytes = 0;
    return true;
}

static bool was_pruned(const Walk *walk, const char *name)
{
    uint64_t link = name ? link_of_file(name) : 0;

    return link && link <= volume_pruned_through(walk->volume);
}

/* Takes the file. */
static void add_file(Walk *walk, FileEntry *file)
{
    /* Otherwise the reader would take it that the file's parity group has been read. */
    g_clear_pointer(&file->copies, g_array_unref);
    walk->file_bytes += file->size;
    g_ptr_array_add(walk->files, file);
}

static bool add_chunks(Walk *walk, const json_t *object, const char *key, bool from_link, GError **error)
{
    g_autoptr(GPtrArray) files = file_entries_from_json(object, key, error);

    if (!files)
        return false;
    FOR_EACH (FileEntry, file, files) {
        void *mark = GSIZE_TO_POINTER(XXH3_64bits(file->hash, strlen(file->hash)));
        if ((!from_link && was_pruned(walk, file->name)) ||
            g_hash_table_remove(walk->position->listed_once, mark))
            continue;
        g_hash_table_add(walk->position->listed_once, mark);
        add_file(walk, g_steal_pointer(&files->pdata[file_index]));
    }
    return true;
}

static bool add_parity(Walk *walk, const json_t *inventory, GError **error)
{
    g_autoptr(GPtrArray) parities = file_entries_from_json(inventory, "parity", error);

    for (guint i = 0; parities && i < parities->len; i++) {
        const json_t *group = json_array_get(json_object_get(inventory, "parity"), i);
        const json_t *members = json_object_get(group, "members");
        if (!add_chunks(walk, group, "members", false, error))
            return false;
        if (!was_pruned(walk, json_get_string(json_array_get(members, json_array_size(members) - 1), "name")))
            add_file(walk, g_steal_pointer(&parities->pdata[i]));
    }
    return parities != NULL;
}

/* Takes `failure`. */
static bool go_on_despite(const Walk *walk, GError *failure, GError **error)
{
    if (!walk->ops->lost || !error_is_loss(failure)) {
        if (error_is(failure, ERROR_NOT_FOUND))
            failure->code = ERROR_NEEDS_MEDIA;
        g_propagate_error(error, failure);
        return false;
    }
    walk->ops->lost(walk->context, failure);
    g_error_free(failure);
    return true;
}

static bool follow_chain(const Walk *walk, uint64_t number, const Manifest *link, GError **error)
{
    WalkPosition *position = walk->position;
    GError *failure = NULL;

    if (number == position->link + 1 && *position->link_hash &&
        g_strcmp0(json_get_string(link->body, "previous"), position->link_hash) != 0)
        fail_forked(number, &failure);
    position->link = number;
    g_strlcpy(position->link_hash, link->hash, HASH_TEXT_SIZE);
    return !failure || go_on_despite(walk, failure, error);
}

/* *exists is cleared at the end of the lane. */
static bool add_manifest(Walk *walk, Lane lane, uint64_t number, bool *exists, GError **error)
{
    g_autoptr(Manifest) manifest = NULL;
    GError *failure = NULL;

    if (!cancel_check(NULL, error))
        return false;
    if (!volume_read_manifest(walk->stream, walk->volume, lane, number, &manifest, &failure))
        return go_on_despite(walk, failure, error);
    *exists = manifest != NULL;
    if (!manifest)
        return true;
    if (lane == LANE_ROWS)
        walk->position->inventory = number;
    if (!(lane == LANE_ROWS || follow_chain(walk, number, manifest, error)) ||
        !add_chunks(walk, manifest->body, "files", lane == LANE_CHANGES, error) ||
        !add_parity(walk, manifest->body, error))
        return false;
    g_ptr_array_add(walk->stems, manifest_stem(lane, number));
    g_ptr_array_add(walk->manifests, g_bytes_ref(manifest->file));
    return (walk->stems->len < BATCH_MANIFESTS &&
            walk->file_bytes < (uint64_t)walk->jobs * BATCH_BYTES_PER_JOB) ||
           end_batch(walk, error);
}

static bool walk_lane(Walk *walk, Lane lane, uint64_t first, GError **error)
{
    bool exists = true;

    for (uint64_t number = first; exists; number++)
        if (!add_manifest(walk, lane, number, &exists, error))
            return false;
    return true;
}

/* The links that pruning has kept, then its marker, which carries the chain over the gap. */
static bool walk_pruned(Walk *walk, GError **error)
{
    const json_t *marker = walk->volume->pruned;
    const json_t *kept = json_object_get(marker, "kept");

    if (walk->position->link >= volume_pruned_through(walk->volume))
        return true;
    for (size_t i = 0; i < json_array_size(kept); i++) {
        uint64_t number = (uint64_t)json_integer_value(json_array_get(kept, i));
        bool exists = true;
        if (number > walk->position->link && !add_manifest(walk, LANE_CHANGES, number, &exists, error))
            return false;
    }

    char *text = json_to_text(marker);
    g_ptr_array_add(walk->stems, g_strdup(PRUNED_STEM));
    g_ptr_array_add(walk->manifests, g_bytes_new_take(text, strlen(text)));
    walk->position->link = volume_pruned_through(walk->volume);
    g_strlcpy(walk->position->link_hash, json_get_string(marker, "hash"), HASH_TEXT_SIZE);
    return true;
}

bool volume_walk(Stream *stream, const Volume *volume, WalkPosition *position, unsigned jobs,
                 const WalkOps *ops, void *context, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)file_entry_free);
    g_autoptr(GPtrArray) stems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) manifests = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    Walk walk = {stream, volume, position, jobs, ops, context, files, 0, stems, manifests};

    if (!position->listed_once)
        position->listed_once = g_hash_table_new(NULL, NULL);
    return walk_lane(&walk, LANE_ROWS, position->inventory + 1, error) && walk_pruned(&walk, error) &&
           walk_lane(&walk, LANE_CHANGES, MAX(position->link + 1, volume_tally(volume, "first_link")),
                     error) &&
           end_batch(&walk, error);
}
