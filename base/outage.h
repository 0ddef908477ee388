/* Sitting out a server's restart or a network fault, for commands that follow. */
#pragma once

#include "base/cancel.h"

/* {0} at first. */
typedef struct {
    unsigned pause_ms;
    gint64 retried_ms;
} Outage;

/* If the error is ERROR_UNREACHABLE: says so, clears it and waits, longer each time. Returns whether to try
 * again, which a signal prevents. */
bool outage_sit_out(Outage *outage, GError **error);
