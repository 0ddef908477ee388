/* A store in a folder: a disk, a USB drive or an appliance's NFS or SMB share. */
#pragma once

#include "device/device.h"

Device *folder_open(const char *path, bool uncached);
