/* What the inventories of the volumes that are here say: the chunks of each copy, and the parity groups. */
#include "stream/reader.h"

static void listing_free(void *data)
{
    CopyListing *listing = data;

    g_ptr_array_unref(listing->chunks);
    json_decref(listing->declaration);
    g_free(listing);
}

void stream_forget_inventories(Stream *stream)
{
    if (!stream->owned)
        return;
    g_hash_table_unref(g_steal_pointer(&stream->copies));
    g_hash_table_unref(g_steal_pointer(&stream->groups));
    g_ptr_array_unref(g_steal_pointer(&stream->owned));
}

const CopyListing *stream_copy(const Stream *stream, uint32_t copy)
{
    return stream->copies ? g_hash_table_lookup(stream->copies, &copy) : NULL;
}

const ParityGroup *stream_parity_group(const Stream *stream, const FileEntry *file)
{
    return stream->groups ? g_hash_table_lookup(stream->groups, file->hash) : NULL;
}

static CopyListing *listing_for(Stream *stream, uint32_t copy)
{
    CopyListing *listing = g_hash_table_lookup(stream->copies, &copy);

    if (!listing) {
        listing = g_new0(CopyListing, 1);
        listing->chunks = g_ptr_array_new();
        g_hash_table_insert(stream->copies, g_memdup2(&copy, sizeof copy), listing);
    }
    return listing;
}

static GPtrArray *keep_entries(Stream *stream, const json_t *object, const char *key, GError **error)
{
    GPtrArray *files = file_entries_from_json(object, key, error);

    if (files)
        g_ptr_array_add(stream->owned, files);
    return files;
}

static bool take_in(Stream *stream, const json_t *inventory, GError **error)
{
    GPtrArray *files = keep_entries(stream, inventory, "files", error);
    GPtrArray *parities = files ? keep_entries(stream, inventory, "parity", error) : NULL;
    size_t index = 0;
    json_t *item = NULL;

    if (!parities)
        return false;
    json_array_foreach (json_object_get(inventory, "parity"), index, item) {
        ParityGroup group = {parities->pdata[index], keep_entries(stream, item, "members", error)};
        if (!group.members)
            return false;
        g_hash_table_insert(stream->groups, group.parity->hash, g_memdup2(&group, sizeof group));
        FOR_EACH (FileEntry, member, group.members)
            g_hash_table_insert(stream->groups, member->hash, g_memdup2(&group, sizeof group));
    }
    FOR_EACH (FileEntry, file, files)
        for (guint i = 0; file->copies && i < file->copies->len; i++)
            g_ptr_array_add(listing_for(stream, g_array_index(file->copies, uint32_t, i))->chunks, file);
    json_array_foreach (json_object_get(inventory, "complete"), index, item) {
        CopyListing *listing = listing_for(stream, (uint32_t)json_get_int(item, "copy"));
        json_decref(listing->declaration);
        listing->declaration = json_incref(item);
    }
    return true;
}

/* The same volume may be in two stores, such as a device and its import. The first that has a number gives
 * it. */
static bool read_next(Stream *stream, Volume *volume, bool *found, GError **error)
{
    g_autoptr(Manifest) inventory = NULL;

    FOR_EACH (Volume, other, stream->volumes)
        if (other->number == volume->number)
            volume->inventories_read = MAX(volume->inventories_read, other->inventories_read);
    if (!volume_read_manifest(stream, volume, LANE_ROWS, volume->inventories_read + 1, &inventory, error))
        return false;
    *found = inventory != NULL;
    volume->inventories_read += *found;
    return !inventory || take_in(stream, inventory->body, error);
}

bool stream_read_inventories(Stream *stream, GError **error)
{
    g_autoptr(GError) first_failure = NULL;

    if (!stream->owned) {
        stream->copies = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, listing_free);
        stream->groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        stream->owned = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    }
    FOR_EACH (Volume, volume, stream->volumes)
        for (bool found = true;
             found && read_next(stream, volume, &found, first_failure ? NULL : &first_failure);)
            continue;
    if (!first_failure)
        return true;
    if (error_is(first_failure, ERROR_NOT_FOUND))
        first_failure->code = ERROR_NEEDS_MEDIA;
    g_propagate_error(error, g_steal_pointer(&first_failure));
    return false;
}
