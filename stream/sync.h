/* Copies the streams of one store into another. Needs no key, and resumes from what the other store holds. */
#pragma once

#include "stream/copier.h"

typedef struct {
    const char *name; /* optional: only this migration */
    bool follow;      /* until a signal comes, which is then a success */
    bool recheck;     /* read all that is there already, and replace what is bad */
} SyncOptions;

bool store_sync(Device *from, Copier *copier, const SyncOptions *options, GError **error);
