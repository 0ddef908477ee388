#include "stream/prune.h"

#include "base/workers.h"

#include <inttypes.h>

enum { HASH_PREFIX_DIGITS = 12, BATCH_LINKS = 500 };

/* A parity group of the changes lane, and the links that its members belong to. */
typedef struct {
    const ParityGroup *group;
    uint64_t first;
    uint64_t last;
} Stretch;

typedef struct {
    Stream *stream;
    unsigned jobs;
    GArray *stretches; /* in the lane's order */
    GHashTable *gone;  /* the hashes of the files that this batch removes */
    GHashTable *kept;  /* the hashes of the events' chunks */
    uint64_t cut;
    char cut_hash[HASH_TEXT_SIZE];
    Pruned *pruned;
} Pruning;

/* The hash of a link that is there, or was the last to be pruned. */
static bool hash_of_link(Stream *stream, uint64_t number, char hash[HASH_TEXT_SIZE], GError **error)
{
    g_autoptr(Manifest) link = NULL;

    FOR_EACH (Volume, volume, stream->volumes)
        if (volume_pruned_through(volume) == number)
            return g_strlcpy(hash, json_get_string(volume->pruned, "hash"), HASH_TEXT_SIZE) > 0;
    if (!stream_read_link(stream, number, NULL, &link, error))
        return false;
    if (!link) {
        error_set(error, ERROR_NEEDS_MEDIA, "change file %" PRIu64 " is not in this store", number);
        return fail_hint(
            error, "Name the store that holds the changes, and a position from `dbferry status target`.");
    }
    g_strlcpy(hash, link->hash, HASH_TEXT_SIZE);
    return true;
}

static bool check_position(Stream *stream, const char *position, uint64_t *number, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(position, "-", 2);
    char hash[HASH_TEXT_SIZE];

    if (!parts[1] || strlen(parts[1]) < HASH_PREFIX_DIGITS ||
        !g_ascii_string_to_unsigned(parts[0], 10, 1, INT64_MAX, number, NULL)) {
        error_set(error, ERROR_USAGE, "\"%s\" is not a position such as 1234-5f3a9c01be77", position);
        return fail_hint(error, "Give what `dbferry status target` reports as applied.");
    }
    FOR_EACH (Volume, volume, stream->volumes)
        if (volume_pruned_through(volume) > *number)
            return true; /* it was checked when it was passed */
    if (!hash_of_link(stream, *number, hash, error))
        return false;
    if (g_ascii_strncasecmp(hash, parts[1], strlen(parts[1])) == 0)
        return true;
    error_set(error, ERROR_DAMAGED, "position %s is not one of migration %s", position, stream->migration);
    return fail_hint(error,
                     "Give what `dbferry status target` reports as applied, for the target of this stream.");
}

static int compare_stretches(const void *a, const void *b)
{
    const Stretch *one = a;
    const Stretch *other = b;

    if (one->first != other->first)
        return one->first < other->first ? -1 : 1;
    return (one->last > other->last) - (one->last < other->last);
}

static void find_stretches(Pruning *pruning)
{
    GHashTableIter each;
    void *hash = NULL;
    void *value = NULL;

    g_hash_table_iter_init(&each, pruning->stream->groups);
    while (g_hash_table_iter_next(&each, &hash, &value)) {
        const ParityGroup *group = value;
        const GPtrArray *members = group->members;
        if (strcmp(hash, group->parity->hash) != 0 || !members->len || !link_of_file(group->parity->name))
            continue;

        Stretch stretch = {group, link_of_file(((FileEntry *)members->pdata[0])->name),
                           link_of_file(((FileEntry *)members->pdata[members->len - 1])->name)};
        g_array_append_val(pruning->stretches, stretch);
    }
    g_array_sort(pruning->stretches, compare_stretches);
}

/* Moves the cut back to where it divides no parity group, not even the one that the agent has open. */
static void respect_parity(Pruning *pruning)
{
    const GArray *stretches = pruning->stretches;
    const Volume *newest = NULL;

    FOR_EACH (Volume, volume, pruning->stream->volumes)
        if (volume_tally(volume, "first_link") <= pruning->cut &&
            json_get_bool(volume->label->body, "takes_links"))
            newest = volume;
    if (newest && volume_tally(newest, "parity") && !json_get_bool(newest->label->body, "sealed")) {
        uint64_t closed = stretches->len ? g_array_index(stretches, Stretch, stretches->len - 1).last : 0;
        pruning->cut = MIN(pruning->cut, MAX(closed, volume_tally(newest, "first_link") - 1));
    }
    for (guint i = stretches->len; i-- > 0;) {
        const Stretch *stretch = &g_array_index(stretches, Stretch, i);
        if (stretch->first <= pruning->cut && pruning->cut < stretch->last)
            pruning->cut = stretch->first - 1;
    }
}

static bool remove_file(Workers *workers G_GNUC_UNUSED, void *device, void **local G_GNUC_UNUSED, void *path,
                        GError **error)
{
    return device_remove(device, path, error);
}

static bool put_marker(const Volume *volume, const json_t *marker, GError **error)
{
    char *text = json_to_text(marker);
    g_autoptr(GBytes) file = g_bytes_new_take(text, strlen(text));

    return twins_put(volume->device, volume->folder, PRUNED_STEM, file, error);
}

/* Removes what the stored marker has announced. The marker is unsigned, so only changes can be named. */
static bool sweep(const Pruning *pruning, const Volume *volume, json_t *marker, GError **error)
{
    static const WorkerOps ops = {.run = remove_file};
    json_t *paths = json_object_get(marker, "removing");

    if (!paths)
        return true;

    Workers *workers = workers_new(pruning->jobs, &ops, volume->device, NULL);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        const char *slash =
            path && g_str_has_prefix(path, pruning->stream->migration) ? strchr(path, '/') : NULL;
        if (slash && link_of_file(slash + 1))
            workers_add(workers, (void *)path);
    }
    return workers_finish(workers, error) && json_object_del(marker, "removing") == 0 &&
           put_marker(volume, marker, error);
}

static void doom(Pruning *pruning, json_t *paths, const FileEntry *file)
{
    const Volume *volume = stream_volume(pruning->stream, file->volume);

    if (!volume || g_hash_table_contains(pruning->kept, file->hash) ||
        !g_hash_table_add(pruning->gone, g_strdup(file->hash)))
        return;
    json_array_append_new(paths, json_sprintf("%s/%s", volume->folder, file->name));
    pruning->pruned->files++;
    pruning->pruned->bytes += file->size;
}

static bool doom_link(Pruning *pruning, const Volume *volume, const Manifest *link, json_t *marker,
                      GError **error)
{
    g_autoptr(GPtrArray) files = file_entries_from_json(link->body, "files", error);
    json_t *paths = json_object_get(marker, "removing");
    int64_t number = json_get_int(link->body, "number");
    g_autofree char *stem = manifest_stem(LANE_CHANGES, (uint64_t)number);

    if (!files)
        return false;
    json_set_int(marker, "through", number);
    json_object_set_new(marker, "hash", json_string(link->hash));
    FOR_EACH (FileEntry, file, files) {
        if (link_is_event(link))
            g_hash_table_add(pruning->kept, g_strdup(file->hash));
        doom(pruning, paths, file);
    }
    if (link_is_event(link))
        return json_array_append_new(json_object_get(marker, "kept"), json_integer(number)) == 0;
    for (unsigned twin = 0; twin < TWINS; twin++) {
        g_autofree char *path = twin_path(volume->folder, stem, twin);
        json_array_append_new(paths, json_string(path));
    }
    pruning->pruned->files += TWINS;
    pruning->pruned->bytes += TWINS * g_bytes_get_size(link->file);
    return true;
}

/* A member that no link lists was left by a crash. It can be told from an event's only by its number. */
static void doom_groups(Pruning *pruning, const Volume *volume, json_t *marker, uint64_t after,
                        uint64_t last_read)
{
    json_t *paths = json_object_get(marker, "removing");

    for (guint i = 0; i < pruning->stretches->len; i++) {
        const Stretch *stretch = &g_array_index(pruning->stretches, Stretch, i);
        if (stretch->group->parity->volume != volume->number || stretch->last <= after ||
            stretch->last > (uint64_t)json_get_int(marker, "through"))
            continue;
        doom(pruning, paths, stretch->group->parity);
        FOR_EACH (FileEntry, member, stretch->group->members)
            if (link_of_file(member->name) > after && link_of_file(member->name) <= last_read)
                doom(pruning, paths, member);
    }
}

/* Announces the next few links in the marker, then removes them. */
static bool prune_batch(Pruning *pruning, const Volume *volume, json_t *marker, GError **error)
{
    uint64_t after = (uint64_t)json_get_int(marker, "through");
    uint64_t last_read = MAX(after, volume_tally(volume, "first_link") - 1);

    json_object_set_new(marker, "removing", json_array());
    g_hash_table_remove_all(pruning->gone);
    for (uint64_t end = MIN(last_read + BATCH_LINKS, pruning->cut); last_read < end; last_read++) {
        g_autoptr(Manifest) link = NULL;
        if (!cancel_check(NULL, error) ||
            !volume_read_manifest(pruning->stream, volume, LANE_CHANGES, last_read + 1, &link, error) ||
            (link && !doom_link(pruning, volume, link, marker, error)))
            return false;
        if (!link) { /* the lane goes on elsewhere */
            json_set_int(marker, "through", (int64_t)pruning->cut);
            json_object_set_new(marker, "hash", json_string(pruning->cut_hash));
            break;
        }
    }
    doom_groups(pruning, volume, marker, after, last_read);
    return put_marker(volume, marker, error) && sweep(pruning, volume, marker, error);
}

static bool prune_volume(Pruning *pruning, const Volume *volume, GError **error)
{
    g_autoptr(json_t) marker = volume->pruned ? json_deep_copy(volume->pruned) : json_object();

    if (!json_is_array(json_object_get(marker, "kept")))
        json_object_set_new(marker, "kept", json_array());
    if (!sweep(pruning, volume, marker, error))
        return false;
    while (volume_tally(volume, "first_link") <= pruning->cut &&
           (uint64_t)json_get_int(marker, "through") < pruning->cut)
        if (!prune_batch(pruning, volume, marker, error))
            return false;
    pruning->pruned->through = MAX(pruning->pruned->through, (uint64_t)json_get_int(marker, "through"));
    return true;
}

bool stream_prune(Stream *stream, const char *position, unsigned jobs, Pruned *pruned, GError **error)
{
    g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(Stretch));
    g_autoptr(GHashTable) gone = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Pruning pruning = {stream, jobs, stretches, gone, kept, .pruned = pruned};

    *pruned = (Pruned){0};
    if (!check_position(stream, position, &pruning.cut, error) || !stream_read_inventories(stream, error))
        return false;
    find_stretches(&pruning);
    respect_parity(&pruning);
    /* What lies before the cut may be pruned already, or in another store. */
    if (pruning.cut && !hash_of_link(stream, pruning.cut, pruning.cut_hash, error)) {
        if (!error_absorb(error, ERROR_NEEDS_MEDIA))
            return false;
        pruning.cut = 0;
    }
    FOR_EACH (Volume, volume, stream->volumes)
        if (!prune_volume(&pruning, volume, error))
            return false;
    return true;
}
