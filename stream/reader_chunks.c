/* Fetching a chunk: checked against its manifest, rebuilt from parity if need be, then unsealed. */
#include "stream/reader.h"

#include "base/report.h"
#include "format/age.h"
#include "stream/parity.h"

#include <inttypes.h>

#define COPY_AGAIN "Copy it again from the original store, then rerun the same command."

typedef struct {
    Buffer sum;
    GString *losses; /* why each file that cannot be read cannot */
    bool only_missing;
} Rebuild;

static void note_loss(Rebuild *rebuild, const GError *why)
{
    g_autofree char *cause = error_cause(why);

    g_string_append_printf(rebuild->losses, "%s%s", rebuild->losses->len ? "; " : "", cause);
    rebuild->only_missing &= error_is(why, ERROR_NOT_FOUND);
}

/* `index` is the member's, or -1 for the parity file, which comes first. */
static bool take_out(Rebuild *rebuild, const Volume *volume, const FileEntry *file, int index, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) bytes = file_entry_read(volume->device, volume->folder, file, &failure);

    if (error_is_loss(failure))
        note_loss(rebuild, failure);
    else if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (index < 0)
        buffer_put(&rebuild->sum, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    else
        parity_add(&rebuild->sum, (unsigned)index, span_of_bytes(bytes));
    return bytes || failure;
}

static GBytes *solve_group(Stream *stream, const Volume *volume, const ParityGroup *group,
                           const FileEntry *file, Rebuild *rebuild, GError **error)
{
    size_t own_loss = rebuild->losses->len;
    bool is_parity = strcmp(group->parity->hash, file->hash) == 0;
    unsigned own_index = 0;
    char hash[HASH_TEXT_SIZE];

    if (!is_parity && !take_out(rebuild, volume, group->parity, -1, error))
        return NULL;
    for (unsigned i = 0; i < MIN(group->members->len, MAX_GROUP_MEMBERS); i++) {
        const FileEntry *member = group->members->pdata[i];
        if (strcmp(member->hash, file->hash) == 0)
            own_index = i;
        else if (!take_out(rebuild, volume, member, (int)i, error))
            return NULL;
    }

    g_autoptr(GBytes) bytes =
        is_parity ? buffer_steal(&rebuild->sum) : parity_solve(&rebuild->sum, own_index, file->size);
    hash_to_text(span_of_bytes(bytes), hash);
    if (rebuild->losses->len == own_loss && strcmp(hash, file->hash) == 0)
        return g_steal_pointer(&bytes);
    error_set(error, stream->patient && rebuild->only_missing ? ERROR_NEEDS_MEDIA : ERROR_DAMAGED,
              "more files are lost than parity covers: %s", rebuild->losses->str);
    error_add_hint(error, "Copy them again from the original store, then rerun the same command.");
    return NULL;
}

GBytes *stream_rebuild(Stream *stream, const Volume *volume, const FileEntry *file, const GError *why,
                       GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&stream->lock);

    /* The loader reads inventories only for rows, so those that cover a chunk of changes may be unread. */
    if (!stream_parity_group(stream, file) && !(file->copies && stream->owned))
        stream_read_inventories(stream, NULL);

    const ParityGroup *group = stream_parity_group(stream, file);
    if (!group) {
        g_autofree char *cause = error_cause(why);
        error_set(error, error_is(why, ERROR_NOT_FOUND) ? ERROR_NEEDS_MEDIA : ERROR_DAMAGED, "%s", cause);
        error_add_hint(error, COPY_AGAIN);
        return NULL;
    }

    Rebuild rebuild = {.losses = g_string_new(NULL), .only_missing = true};
    note_loss(&rebuild, why);

    GBytes *bytes = solve_group(stream, volume, group, file, &rebuild, error);
    buffer_clear(&rebuild.sum);
    g_string_free(rebuild.losses, true);
    return bytes;
}

static GBytes *fetch_from_aside(const Stream *stream, const FileEntry *file)
{
    FOR_EACH (Volume, volume, stream->aside_volumes)
        if (volume->number == file->volume && link_of_file(file->name))
            return file_entry_read(volume->device, volume->folder, file, NULL);
    return NULL;
}

/* A device that was taken away has not lost its files. */
static bool is_still_here(const Volume *volume)
{
    bool found = true;

    return !twins_exist(volume->device, volume->folder, LABEL_STEM, &found, NULL) || found;
}

GBytes *stream_fetch(Stream *stream, const FileEntry *file, GError **error)
{
    g_autoptr(GError) failure = NULL;
    const Volume *failed_on = NULL;

    FOR_EACH (Volume, volume, stream->volumes) {
        if (volume->number != file->volume)
            continue;
        g_clear_error(&failure);
        GBytes *bytes = file_entry_read(volume->device, volume->folder, file, &failure);
        if (bytes)
            return bytes;
        failed_on = volume;
    }

    GBytes *set_aside = fetch_from_aside(stream, file);
    if (set_aside)
        return set_aside;
    if (!failed_on || (error_is(failure, ERROR_NOT_FOUND) && !is_still_here(failed_on))) {
        error_set(error, ERROR_NEEDS_MEDIA, "\"%s\" is on volume %" PRIu32 ", which is not here", file->name,
                  file->volume);
        error_add_hint(error, "Mount that volume, or add it with --from, then rerun the same command.");
        return NULL;
    }
    if (!error_is_loss(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }

    GBytes *rebuilt = stream_rebuild(stream, failed_on, file, failure, error);
    g_autofree char *cause = error_cause(failure);
    if (rebuilt)
        report_warning("%s; it was rebuilt from parity", cause);
    return rebuilt;
}

void open_chunk_free(OpenChunk *chunk)
{
    if (!chunk)
        return;
    g_bytes_unref(chunk->bytes);
    if (chunk->records)
        g_array_unref(chunk->records);
    g_free(chunk);
}

OpenChunk *stream_open_chunk(Stream *stream, const FileEntry *file, GError **error)
{
    GBytes *sealed = stream_fetch(stream, file, error);

    if (!sealed)
        return NULL;

    g_autoptr(OpenChunk) chunk = g_new0(OpenChunk, 1);
    chunk->bytes = age_unseal(stream->keys, sealed, error);
    chunk->records = chunk->bytes ? chunk_records(span_of_bytes(chunk->bytes), error) : NULL;
    if (chunk->records)
        return g_steal_pointer(&chunk);
    g_prefix_error(error, "could not open \"%s\" of volume %" PRIu32 ": ", file->name, file->volume);
    return NULL;
}

json_t *stream_read_event(Stream *stream, const Manifest *link, GError **error)
{
    g_autoptr(GPtrArray) files = file_entries_from_json(link->body, "files", error);
    g_autoptr(OpenChunk) chunk =
        files && files->len ? stream_open_chunk(stream, files->pdata[0], error) : NULL;

    if (!files || (files->len && !chunk))
        return NULL;
    if (!chunk || chunk->records->len != 1 || g_array_index(chunk->records, Record, 0).kind != RECORD_EVENT) {
        error_set(error, ERROR_DAMAGED, "change file %" PRId64 " holds no event",
                  json_get_int(link->body, "number"));
        return NULL;
    }

    g_autoptr(Packer) packer = packer_new();
    return record_event(packer, &g_array_index(chunk->records, Record, 0), error);
}
