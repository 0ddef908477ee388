#include "stream/verify.h"

#include "base/report.h"
#include "base/words.h"
#include "stream/walk.h"

typedef struct {
    const VerifyOptions *options;
    json_t *result;
    Stream *stream;
    GMutex lock;
    GHashTable *told; /* a manifest is read again when parity is looked for */
    uint64_t files;   /* of the volume in hand */
    uint64_t bytes;
} Verifying;

static void record(Verifying *verifying, const GError *why, bool repaired)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&verifying->lock);
    char *cause = error_cause(why);

    if (!g_hash_table_add(verifying->told, cause))
        return;
    json_array_append_new(json_object_get(verifying->result, repaired ? "repaired" : "damaged"),
                          json_readable(cause));
    if (repaired)
        report_note("%s; it is repaired", cause);
    else
        report_warning("%s", cause);
}

static void count(Verifying *verifying, unsigned files, uint64_t bytes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&verifying->lock);

    verifying->files += files;
    verifying->bytes += bytes;
    progress_add(bytes);
}

static void on_lost(void *context, const GError *why)
{
    record(context, why, false);
}

static void on_bad_twin(void *context, const Volume *volume, const char *path, const GError *why,
                        GBytes *good)
{
    Verifying *verifying = context;
    g_autoptr(GError) failure = NULL;

    record(verifying, why, verifying->options->mend && device_put(volume->device, path, good, &failure));
    if (failure) {
        g_autofree char *cause = error_cause(failure);
        report_warning("%s", cause);
    }
}

static bool check_file(void *context, const Volume *volume, const FileEntry *file, GError **error)
{
    Verifying *verifying = context;
    g_autoptr(GError) why = NULL;
    g_autoptr(GBytes) bytes = file_entry_read(volume->device, volume->folder, file, &why);

    count(verifying, 1, file->size);
    if (bytes)
        return true;
    if (!error_is_loss(why)) {
        g_propagate_error(error, g_steal_pointer(&why));
        return false;
    }
    if (verifying->options->mend) {
        g_autofree char *path = g_strconcat(volume->folder, "/", file->name, NULL);
        bytes = stream_rebuild(verifying->stream, volume, file, why, error);
        if (bytes ? !device_put(volume->device, path, bytes, error)
                  : !error_absorb(error, ERROR_DAMAGED) && !error_absorb(error, ERROR_NEEDS_MEDIA))
            return false;
    }
    record(verifying, why, bytes != NULL);
    return true;
}

/* The walk has checked both twins by now. */
static bool count_manifest(void *context, const Volume *volume G_GNUC_UNUSED, const char *stem G_GNUC_UNUSED,
                           GBytes *file, GError **error G_GNUC_UNUSED)
{
    count(context, TWINS, TWINS * g_bytes_get_size(file));
    return true;
}

static bool verify_stream(Verifying *verifying, Stream *stream, GError **error)
{
    static const WalkOps ops = {.file = check_file, .manifest = count_manifest, .lost = on_lost};
    g_autofree char *signer = signer_to_text(&stream->signer);
    WalkPosition chain = {0}; /* where the volume before has left it */

    if (verifying->options->keys && !stream_check_signer(stream, verifying->options->keys, error))
        return false;
    verifying->stream = stream;
    FOR_EACH (Volume, volume, stream->volumes) {
        g_auto(WalkPosition) position = {.link = volume_tally(volume, "first_link") - 1};
        if (position.link == chain.link)
            position = chain;
        verifying->files = verifying->bytes = 0;
        if (!volume_walk(stream, volume, &position, verifying->options->jobs, &ops, verifying, error))
            return false;
        if (position.link >= chain.link) {
            chain.link = position.link;
            g_strlcpy(chain.link_hash, position.link_hash, HASH_TEXT_SIZE);
        }
        json_array_append_new(json_object_get(verifying->result, "volumes"),
                              json_pack("{ss sI so ss sb sI sI}", "migration", stream->migration, "number",
                                        (json_int_t)volume->number, "location",
                                        json_readable(volume->device->location), "signer", signer, "sealed",
                                        json_get_bool(volume->label->body, "sealed"), "files",
                                        (json_int_t)verifying->files, "bytes", (json_int_t)verifying->bytes));
    }
    return true;
}

static bool has_volume(const GPtrArray *streams, const Device *device, const char *folder)
{
    if (streams)
        FOR_EACH (Stream, stream, streams)
            FOR_EACH (Volume, volume, stream->volumes)
                if (volume->device == device && strcmp(volume->folder, folder) == 0)
                    return true;
    return false;
}

static bool is_wanted(const Verifying *verifying, const GPtrArray *streams, const char *migration)
{
    if (streams)
        FOR_EACH (Stream, stream, streams)
            if (strcmp(stream->migration, migration) == 0)
                return true;
    return !verifying->options->name;
}

/* A reader passes over an empty store and over a volume without a label. A check must not. */
static bool check_store(Verifying *verifying, Device *device, const GPtrArray *streams, GError **error)
{
    g_autoptr(GPtrArray) folders = device_list(device, error);
    bool has_any = false;

    if (!folders && !error_absorb(error, ERROR_NOT_FOUND))
        return false;
    for (guint i = 0; folders && i < folders->len; i++) {
        g_autoptr(GError) why = NULL;
        char migration[MIGRATION_ID_DIGITS + 1];
        if (!volume_folder_parse(folders->pdata[i], migration, &(uint32_t){0}))
            continue;
        has_any = true;
        if (has_volume(streams, device, folders->pdata[i]) || !is_wanted(verifying, streams, migration))
            continue;
        error_set(&why, ERROR_DAMAGED,
                  "the label \"%s/%s/" LABEL_STEM ".json\" and its twin are missing or damaged",
                  device->location, (char *)folders->pdata[i]);
        record(verifying, why, false);
    }
    if (has_any)
        return true;
    error_set(error, ERROR_NEEDS_MEDIA, "there is no stream in \"%s\"", device->location);
    return fail_hint(error, "Check that the device is mounted, and name the folder that export had as --to.");
}

static bool verify_all(Verifying *verifying, GPtrArray *devices, GError **error)
{
    /* Without the keys, so that a stream by another signer is refused instead of passed over. */
    const StreamChoice choice = {
        .name = verifying->options->name, .on_bad_twin = on_bad_twin, .context = verifying};
    g_autoptr(GPtrArray) streams = streams_find(devices, &choice, error);

    if (!streams && (choice.name || !error_absorb(error, ERROR_NEEDS_MEDIA)))
        return false;
    FOR_EACH (Device, device, devices)
        if (!check_store(verifying, device, streams, error))
            return false;
    for (guint i = 0; streams && i < streams->len; i++)
        if (!verify_stream(verifying, streams->pdata[i], error))
            return false;
    return true;
}

bool stores_verify(GPtrArray *devices, const VerifyOptions *options, json_t *result, GError **error)
{
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Verifying verifying = {.options = options, .result = result, .told = told};

    json_object_update_new(result, json_pack("{s[] s[] s[]}", "volumes", "damaged", "repaired"));
    g_mutex_init(&verifying.lock);
    progress_begin("reading", "bytes", 0);

    bool finished = verify_all(&verifying, devices, error);
    size_t damaged = json_array_size(json_object_get(result, "damaged"));
    progress_end();
    g_mutex_clear(&verifying.lock);
    if (!finished || !damaged)
        return finished;
    error_set(error, ERROR_DAMAGED, "%s %s damaged or missing%s", words_count(damaged, "file").text,
              damaged == 1 ? "is" : "are", options->mend ? " and could not be repaired" : "");
    return fail_hint(
        error,
        options->mend
            ? "Restore from another copy: `dbferry sync OTHER STORE --recheck`."
            : "Run `dbferry repair STORE`, or restore from another copy: `dbferry sync OTHER STORE --recheck`.");
}
