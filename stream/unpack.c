#include "stream/pack.h"

#include "base/cancel.h"
#include "device/tar.h"

#define PACK_AGAIN "Get the archive again, or pack it again without --bookmark, then rerun the same command."

typedef struct {
    Copier *copier;
    GHashTable *unchecked; /* by path, the hashes of files that no manifest has listed yet */
} Unpacking;

/* Until its manifest comes, there is no telling which of two versions is right. So one that is there stays,
 * unless it is the torn start of this one. */
static bool unpack_file(Unpacking *unpacking, const char *path, GBytes *file, GError **error)
{
    g_autoptr(GBytes) present = NULL;
    char hash[HASH_TEXT_SIZE];

    if (!copier_get(unpacking->copier, path, g_bytes_get_size(file), &present, error))
        return false;

    bool stays = present && g_bytes_get_size(present) == g_bytes_get_size(file);
    hash_to_text(span_of_bytes(stays ? present : file), hash);
    g_hash_table_insert(unpacking->unchecked, g_strdup(path), g_strdup(hash));
    return stays || copier_put(unpacking->copier, path, file, error);
}

static bool check_listed(Unpacking *unpacking, const char *migration, const json_t *object, const char *key,
                         GError **error)
{
    g_autoptr(GPtrArray) files = file_entries_from_json(object, key, error);

    if (!files)
        return false;
    FOR_EACH (FileEntry, file, files) {
        g_autofree char *folder = volume_folder(migration, file->volume);
        g_autofree char *path = g_strconcat(folder, "/", file->name, NULL);
        const char *hash = g_hash_table_lookup(unpacking->unchecked, path);
        if (hash && strcmp(hash, file->hash) != 0)
            return device_remove(unpacking->copier->to, path, error) &&
                   fail(error, ERROR_DAMAGED, "\"%s\" is damaged: its SHA-256 is not the signed one", path);
        g_hash_table_remove(unpacking->unchecked, path);
    }
    return true;
}

static bool unpack_manifest(Unpacking *unpacking, const char *migration, const char *path, GBytes *file,
                            GError **error)
{
    g_autoptr(Manifest) manifest = manifest_open(file, error);

    if (!manifest)
        return fail_within(error, "could not use manifest \"%s\": ", path);

    const json_t *groups = json_object_get(manifest->body, "parity");
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (!check_listed(unpacking, migration, json_array_get(groups, i), "members", error))
            return false;
    return check_listed(unpacking, migration, manifest->body, "files", error) &&
           check_listed(unpacking, migration, manifest->body, "parity", error) &&
           copier_put_twin(unpacking->copier, path, file, error);
}

static bool unpack_entry(Unpacking *unpacking, const char *path, GBytes *file, GError **error)
{
    const char *slash = strchrnul(path, '/');
    g_autofree char *folder = g_strndup(path, (size_t)(slash - path));
    char migration[MIGRATION_ID_DIGITS + 1];

    if (*slash && volume_folder_parse(folder, migration, &(uint32_t){0})) {
        if (g_str_has_suffix(path, ".age") || g_str_has_suffix(path, ".par"))
            return unpack_file(unpacking, path, file, error);
        if (strcmp(slash + 1, SLIP_NAME) == 0)
            return copier_put(unpacking->copier, path, file, error);
        if (g_str_has_prefix(slash + 1, PRUNED_STEM "."))
            return copier_put_twin(unpacking->copier, path, file, error);
        if (g_str_has_suffix(path, ".json") || g_str_has_suffix(path, ".bak"))
            return unpack_manifest(unpacking, migration, path, file, error);
    }
    error_set(error, ERROR_DAMAGED, "the archive holds \"%s\", which is no part of a stream", path);
    return fail_hint(error, "Name an archive that `dbferry pack` wrote.");
}

bool store_unpack(const char *input, Copier *copier, GError **error)
{
    g_autoptr(GHashTable) unchecked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(TarReader) tar = tar_reader_open(input, error);
    Unpacking unpacking = {copier, unchecked};

    if (!tar || !device_create(copier->to, error))
        return false;
    while (cancel_check(NULL, error)) {
        g_autofree char *path = NULL;
        g_autoptr(GBytes) file = NULL;
        if (!tar_reader_next(tar, MAX_FILE_BYTES, &path, &file, error) ||
            (path && !unpack_entry(&unpacking, path, file, error)))
            break;
        if (!path)
            return true;
    }
    if (error_is(*error, ERROR_DAMAGED))
        error_add_hint(error, PACK_AGAIN);
    return false;
}
