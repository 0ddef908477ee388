#include "stream/copier.h"

#include "base/report.h"

typedef struct {
    Copier *copier;
    Stream *stream;
} Copying;

bool copier_put(Copier *copier, const char *path, GBytes *file, GError **error)
{
    if (!device_put(copier->to, path, file, error))
        return false;
    copier->files++;
    copier->bytes += g_bytes_get_size(file);
    progress_add(g_bytes_get_size(file));
    return true;
}

bool copier_get(Copier *copier, const char *path, size_t max_size, GBytes **file, GError **error)
{
    g_autoptr(GError) failure = NULL;

    *file = device_get(copier->to, path, max_size, &failure);
    if (*file || error_is_loss(failure))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool label_is_ahead(const json_t *label, const json_t *other)
{
    return json_get_int(label, "inventories") > json_get_int(other, "inventories") ||
           json_get_int(label, "last_link") > json_get_int(other, "last_link") ||
           json_get_bool(label, "sealed") > json_get_bool(other, "sealed");
}

static int64_t marker_reach(GBytes *file)
{
    g_autoptr(json_t) marker = json_from_span(span_of_bytes(file), NULL);

    return json_get_int(marker, "through");
}

bool copier_put_twin(Copier *copier, const char *path, GBytes *file, GError **error)
{
    g_autoptr(GBytes) present = NULL;

    if (!copier_get(copier, path, MAX_MANIFEST_BYTES, &present, error))
        return false;
    if (present && (g_bytes_equal(present, file) || marker_reach(present) > marker_reach(file)))
        return true;

    g_autoptr(Manifest) old = present ? manifest_open(present, NULL) : NULL;
    g_autoptr(Manifest) new = old ? manifest_open(file, NULL) : NULL;
    if (!new ||
        !json_equal(json_object_get(old->body, "migration"), json_object_get(new->body, "migration")) ||
        !json_equal(json_object_get(old->body, "lane"), json_object_get(new->body, "lane")) ||
        json_get_int(old->body, "number") != json_get_int(new->body, "number"))
        return copier_put(copier, path, file, error);
    if (g_strcmp0(json_get_string(old->body, "lane"), LABEL_STEM) == 0 &&
        memcmp(&old->signer, &new->signer, sizeof(Key)) == 0)
        return label_is_ahead(old->body, new->body) || copier_put(copier, path, file, error);
    error_set(error, ERROR_DAMAGED, "\"%s/%s\" is another version of that manifest", copier->to->location,
              path);
    return fail_hint(error, "Two agents have written this migration. Keep their files in separate stores.");
}

static bool copy_file(void *context, const Volume *volume, const FileEntry *file, GError **error)
{
    const Copying *copying = context;
    Copier *copier = copying->copier;

    if (copier->only_changes_from &&
        (link_of_file(file->name) < copier->only_changes_from || !g_str_has_suffix(file->name, ".age")))
        return true;

    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) present = file_entry_read(copier->to, volume->folder, file, &failure);
    if (present)
        return true;
    if (!error_is_loss(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }

    g_autofree char *path = g_strconcat(volume->folder, "/", file->name, NULL);
    g_autoptr(GBytes) bytes = stream_fetch(copying->stream, file, error);
    return bytes && copier_put(copier, path, bytes, error);
}

static bool copy_manifest(void *context, const Volume *volume, const char *stem, GBytes *file, GError **error)
{
    Copier *copier = ((Copying *)context)->copier;

    if (copier->only_changes_from && g_str_has_prefix(stem, lane_name(LANE_ROWS)))
        return true;
    for (unsigned twin = 0; twin < TWINS; twin++) {
        g_autofree char *path = twin_path(volume->folder, stem, twin);
        if (!copier_put_twin(copier, path, file, error))
            return false;
    }
    return true;
}

static bool copy_slip(Copier *copier, const Volume *volume, GError **error)
{
    g_autofree char *path = g_strconcat(volume->folder, "/" SLIP_NAME, NULL);
    g_autoptr(GBytes) slip = device_get(volume->device, path, MAX_NOTE_BYTES, NULL);
    g_autoptr(GBytes) present = NULL;

    return !slip || (copier_get(copier, path, MAX_NOTE_BYTES, &present, error) &&
                     ((present && g_bytes_equal(present, slip)) || copier_put(copier, path, slip, error)));
}

bool copier_copy(Copier *copier, Stream *stream, const Volume *volume, WalkPosition *position, GError **error)
{
    static const WalkOps ops = {.file = copy_file, .manifest = copy_manifest};
    Copying copying = {copier, stream};

    return volume_walk(stream, volume, position, copier->jobs, &ops, &copying, error) &&
           (copier->only_changes_from || copy_slip(copier, volume, error)) &&
           copy_manifest(&copying, volume, LABEL_STEM, volume->label->file, error);
}

/* The second twin is written last, so a whole one shows that all before it is there. */
static bool read_copied(Copier *copier, const Volume *volume, const char *stem, Manifest **manifest,
                        GError **error)
{
    g_autofree char *path = twin_path(volume->folder, stem, TWINS - 1);
    g_autoptr(GBytes) file = NULL;
    bool asked = copier_get(copier, path, MAX_MANIFEST_BYTES, &file, error);

    *manifest = file ? manifest_open(file, NULL) : NULL;
    return asked;
}

/* Moves *newest to the last of the manifests that follow it without a gap. `hash` is optional. */
static bool skip_copied(Copier *copier, const Volume *volume, Lane lane, uint64_t *newest, char *hash,
                        GError **error)
{
    for (;; ++*newest) {
        g_autofree char *stem = manifest_stem(lane, *newest + 1);
        g_autoptr(Manifest) manifest = NULL;
        if (!read_copied(copier, volume, stem, &manifest, error))
            return false;
        if (!manifest)
            return true;
        if (hash)
            g_strlcpy(hash, manifest->hash, HASH_TEXT_SIZE);
    }
}

bool copier_find_position(Copier *copier, Stream *stream, const Volume *volume, bool recheck,
                          WalkPosition *position, GError **error)
{
    const Volume copy = {.device = copier->to, .folder = volume->folder, .number = volume->number};
    g_autoptr(json_t) marker = NULL;
    g_autoptr(Manifest) label = NULL;

    if (!volume_read_marker(stream, &copy, &marker, error))
        return false;
    position->link = MAX((uint64_t)json_get_int(marker, "through") + 1, volume_tally(volume, "first_link"));
    position->link = MAX(position->link, copier->only_changes_from) - 1;
    if (recheck)
        return true;
    if (!read_copied(copier, volume, LABEL_STEM, &label, error))
        return false;
    if (label) {
        /* One short, so that the last link is read, for its hash. */
        position->link = MAX(position->link + 1, (uint64_t)json_get_int(label->body, "last_link")) - 1;
        position->inventory = (uint64_t)json_get_int(label->body, "inventories");
    }
    return skip_copied(copier, volume, LANE_ROWS, &position->inventory, NULL, error) &&
           skip_copied(copier, volume, LANE_CHANGES, &position->link, position->link_hash, error);
}
