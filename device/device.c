#include "device/device.h"

#include "device/folder.h"
#include "device/s3/store.h"
#include "device/throttle.h"

#include <string.h>

static Device *open_driver(const char *location, const DeviceOptions *options, GError **error)
{
    const char *scheme = g_uri_peek_scheme(location);

    if (g_ascii_strncasecmp(location, "s3://", strlen("s3://")) == 0)
        return s3_open(location, error);
    if (*location && !(scheme && g_str_has_prefix(location + strlen(scheme), "://")))
        return folder_open(location, options->uncached);

    /* Only the scheme is shown: the rest may be a database URL with its password. */
    if (scheme)
        error_set(error, ERROR_USAGE, "a store cannot be a %s:// URL", scheme);
    else
        error_set(error, ERROR_USAGE, "the name of the store is empty");
    error_add_hint(error, "Give a folder or s3://bucket/prefix.");
    return NULL;
}

Device *device_open(const char *location, const DeviceOptions *options, GError **error)
{
    DeviceOptions chosen = options ? *options : (DeviceOptions){0};
    Device *device = open_driver(location, &chosen, error);

    if (device && chosen.max_bytes_per_s)
        device->throttle = throttle_new(chosen.max_bytes_per_s);
    return device;
}

void device_free(Device *device)
{
    if (!device)
        return;
    throttle_free(device->throttle);
    g_free(device->location);
    device->ops->free(device);
}

bool device_check_name(const char *name, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    bool safe = *name != '\0';

    for (char **part = parts; safe && *part; part++)
        safe = **part && strcmp(*part, ".") != 0 && strcmp(*part, "..") != 0;
    /* SMB shares take a backslash for a separator, and control characters would reach the terminal. */
    for (const char *at = name; safe && *at; at++)
        safe = *at != '\\' && !g_ascii_iscntrl(*at);
    if (safe)
        return true;

    g_autofree char *shown = g_strescape(name, NULL);
    return fail(error, ERROR_DAMAGED, "\"%s\" is not a plain path inside a store", shown);
}
