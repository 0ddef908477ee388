/* Folds one table's changes into their net effect. */
#pragma once

#include "remote-loader/delta.h"

typedef struct Fold Fold;

/* What the target has of the table. Unless that is all, a whole row that is updated is put in. */
typedef enum {
    HOLDS_ALL_ROWS,
    HOLDS_SOME_ROWS,  /* the next copy brings every row that it then lacks */
    HOLDS_KEY_RANGES, /* the next copy brings only the other ranges, so a new key needs its whole row */
} Holdings;

Fold *fold_new(const Table *table, Holdings holdings);
/* Adds the changes from `first` up to `end`, and keeps a reference to the block.
 * ERROR_DIFFERENT if they cannot have followed those before. */
bool fold_add(Fold *fold, Block *changes, size_t first, size_t end, GError **error);
Delta *fold_result(Fold *fold);
void fold_free(Fold *fold);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fold, fold_free)

/* What folding takes for each change, besides its block. */
enum { FOLD_BYTES_PER_CHANGE = 128 };
