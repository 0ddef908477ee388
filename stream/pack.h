/* A store as plain tar, and back. The entries come in the order in which a store is written. */
#pragma once

#include "stream/copier.h"

typedef struct {
    const char *name;   /* optional: only this migration */
    const char *output; /* a file, or "-" */
    const char
        *bookmark; /* optional: a file that says what earlier runs packed; it moves once the tar is whole */
} PackOptions;

/* Uses the copier's `jobs`, and counts in it. */
bool store_pack(Device *from, Copier *copier, const PackOptions *options, GError **error);
/* `input` is a file or "-". A manifest is stored only if the files that came for it match it. */
bool store_unpack(const char *input, Copier *copier, GError **error);
