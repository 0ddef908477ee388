/* Keeping the changes of a device that has to make way for the next one. */
#include "stream/copier.h"

#include <errno.h>

static bool set_volume_aside(Copier *copier, Stream *stream, const Volume *volume, GError **error)
{
    uint64_t first = MAX(copier->only_changes_from, volume_tally(volume, "first_link"));
    g_autofree char *stem = manifest_stem(LANE_CHANGES, first);
    g_auto(WalkPosition) position = {0};
    bool on_volume = false;
    bool set_aside = false; /* an earlier call may have started at a later link */

    return twins_exist(volume->device, volume->folder, stem, &on_volume, error) &&
           twins_exist(copier->to, volume->folder, stem, &set_aside, error) &&
           copier_find_position(copier, stream, volume, on_volume && !set_aside, &position, error) &&
           copier_copy(copier, stream, volume, &position, error);
}

bool stream_set_aside(Stream *stream, const char *folder, uint64_t first_link, GError **error)
{
    g_autoptr(Device) device = device_open(folder, NULL, error);
    Copier copier = {.to = device, .jobs = 2, .only_changes_from = MAX(first_link, 1)};

    if (!device)
        return false;
    FOR_EACH (Volume, volume, stream->volumes) {
        if (!volume->device->ops->medium)
            continue;
        if (g_mkdir_with_parents(folder, 0700) != 0)
            return fail(error, ERROR_FAILED, "could not create \"%s\": %s", folder, g_strerror(errno));
        if (!set_volume_aside(&copier, stream, volume, error))
            return fail_within(error, "could not set the changes of volume %u aside: ", volume->number);
    }
    return stream_add_aside(stream, folder, error);
}
