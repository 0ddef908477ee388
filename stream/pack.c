#include "stream/pack.h"

#include "base/report.h"
#include "device/tar.h"

/* An archive as a store that is always empty. */
typedef struct {
    Device device;
    TarWriter *tar;
    GMutex lock;
} Archive;

static bool archive_put(Device *device, const char *name, GBytes *data, GError **error)
{
    Archive *archive = (Archive *)device;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&archive->lock);

    return tar_writer_add(archive->tar, name, data, error);
}

static GBytes *archive_get(Device *device G_GNUC_UNUSED, const char *name, size_t max_size G_GNUC_UNUSED,
                           GError **error)
{
    error_set(error, ERROR_NOT_FOUND, "\"%s\" has not been packed", name);
    return NULL;
}

/* {"bookmark": {FOLDER: {"inventory", "link", "link_hash", "listed_once"}}} */
static json_t *read_bookmark(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size = 0;

    if (!path || !g_file_test(path, G_FILE_TEST_EXISTS))
        return json_pack("{s{}}", "bookmark");
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;

    g_autoptr(json_t) bookmark = json_from_span((Span){(const uint8_t *)text, size}, NULL);
    if (json_is_object(json_object_get(bookmark, "bookmark")))
        return g_steal_pointer(&bookmark);
    error_set(error, ERROR_USAGE, "\"%s\" is not a bookmark", path);
    error_add_hint(error,
                   "Name the file that the last pack had as --bookmark, or a new one to pack everything.");
    return NULL;
}

static bool write_bookmark(const char *path, const json_t *bookmark, GError **error)
{
    g_autofree char *text = json_to_text(bookmark);

    return g_file_set_contents_full(
        path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0666, error);
}

static void position_from_json(const json_t *json, WalkPosition *position)
{
    const json_t *marks = json_object_get(json, "listed_once");
    const char *hash = json_get_string(json, "link_hash");

    position->inventory = (uint64_t)json_get_int(json, "inventory");
    position->link = (uint64_t)json_get_int(json, "link");
    g_strlcpy(position->link_hash, hash ? hash : "", HASH_TEXT_SIZE);
    position->listed_once = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < json_array_size(marks); i++)
        g_hash_table_add(position->listed_once,
                         GSIZE_TO_POINTER(json_integer_value(json_array_get(marks, i))));
}

static json_t *position_to_json(const WalkPosition *position, const Volume *volume)
{
    json_t *marks = json_array();
    GHashTableIter each;
    void *mark = NULL;

    /* Without parity, no chunk will be listed again. */
    g_hash_table_iter_init(&each, position->listed_once);
    while (volume_tally(volume, "parity") && g_hash_table_iter_next(&each, &mark, NULL))
        json_array_append_new(marks, json_integer((json_int_t)GPOINTER_TO_SIZE(mark)));
    return json_pack("{sI sI ss so}", "inventory", (json_int_t)position->inventory, "link",
                     (json_int_t)position->link, "link_hash", position->link_hash, "listed_once", marks);
}

static bool pack_streams(const GPtrArray *streams, Copier *copier, json_t *positions, GError **error)
{
    FOR_EACH (Stream, stream, streams) {
        if (stream->unlabelled)
            report_warning("a volume of migration %s has no label, and is left out", stream->migration);
        FOR_EACH (Volume, volume, stream->volumes) {
            g_auto(WalkPosition) position = {0};
            position_from_json(json_object_get(positions, volume->folder), &position);
            if (!copier_copy(copier, stream, volume, &position, error))
                return false;
            json_object_set_new(positions, volume->folder, position_to_json(&position, volume));
        }
    }
    return true;
}

bool store_pack(Device *from, Copier *copier, const PackOptions *options, GError **error)
{
    static const DeviceOps ops = {.put = archive_put, .get = archive_get};
    g_autoptr(GPtrArray) sources = g_ptr_array_new();

    g_ptr_array_add(sources, from);

    g_autoptr(json_t) bookmark = read_bookmark(options->bookmark, error);
    g_autoptr(GPtrArray) streams =
        bookmark ? streams_find(sources, &(StreamChoice){.name = options->name}, error) : NULL;
    g_autoptr(TarWriter) tar = streams ? tar_writer_open(options->output, error) : NULL;
    if (!tar)
        return false;

    Archive archive = {.device = {.ops = &ops, .location = (char *)options->output}, .tar = tar};
    g_mutex_init(&archive.lock);
    copier->to = &archive.device;

    bool packed = pack_streams(streams, copier, json_object_get(bookmark, "bookmark"), error);
    copier->to = NULL;
    g_mutex_clear(&archive.lock);
    return packed && tar_writer_close(tar, error) &&
           (!options->bookmark || write_bookmark(options->bookmark, bookmark, error));
}
