/* Copies a volume into another store: files, then their manifests, and the label last. So a reader of that
 * store never learns of a file before it is there. Every byte is checked on the way. */
#pragma once

#include "stream/walk.h"

#include <stdatomic.h>

typedef struct {
    Device *to;
    unsigned jobs;
    uint64_t only_changes_from;  /* if set, only the links from this one on, and their chunks */
    atomic_uint_least64_t files; /* what has been written */
    atomic_uint_least64_t bytes;
} Copier;

/* Sets an empty position to where an earlier copy has ended; with `recheck`, only past what was pruned. */
bool copier_find_position(Copier *copier, Stream *stream, const Volume *volume, bool recheck,
                          WalkPosition *position, GError **error);
/* Files that are there already and good are left alone. Damaged ones are rebuilt from parity on the way. */
bool copier_copy(Copier *copier, Stream *stream, const Volume *volume, WalkPosition *position,
                 GError **error);

bool copier_put(Copier *copier, const char *path, GBytes *file, GError **error);
/* What the store has at `path`: NULL if it is missing or unreadable. */
bool copier_get(Copier *copier, const char *path, size_t max_size, GBytes **file, GError **error);
/* Stores a twin of a manifest, a label or a marker, unless the store has the same or a later version.
 * ERROR_DAMAGED if it has another manifest in that place. */
bool copier_put_twin(Copier *copier, const char *path, GBytes *file, GError **error);
