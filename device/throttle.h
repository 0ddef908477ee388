/* Holds the transfers of all threads together to a number of bytes per second. */
#pragma once

#include "device/device.h"

Throttle *throttle_new(uint64_t bytes_per_s);
void throttle_free(Throttle *throttle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Throttle, throttle_free)

/* Waits for the caller's turn and may lower `size` to a small slice, so that a link sees an even flow
 * instead of bursts. Returns at once if `throttle` is NULL. Fails with ERROR_CANCELLED. */
bool throttle_take(Throttle *throttle, size_t *size, GError **error);
