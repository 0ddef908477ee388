/* Frees the changes that a loader has applied, and leaves a marker that carries the chain over the gap. */
#pragma once

#include "stream/reader.h"

typedef struct {
    uint64_t through; /* may be short of what was asked for: a parity group goes whole or not at all */
    uint64_t files;
    uint64_t bytes;
} Pruned;

/* `position` is a link's number, a dash and the start of its hash. Links of events stay.
 * If it is interrupted the stream still verifies, and the next call finishes the work. */
bool stream_prune(Stream *stream, const char *position, unsigned jobs, Pruned *pruned, GError **error);
