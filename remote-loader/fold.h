/* Folds one table's changes into their net effect. */
#pragma once

#include "remote-loader/delta.h"

typedef struct Fold Fold;

Fold *fold_new(const Table *table);
/* Adds the changes from `first` up to `end`, and keeps a reference to the block.
 * ERROR_DIFFERENT if they cannot have followed those before. */
bool fold_add(Fold *fold, Block *changes, size_t first, size_t end, GError **error);
Delta *fold_result(Fold *fold);
void fold_free(Fold *fold);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fold, fold_free)

/* What folding takes for each change, besides its block. */
enum { FOLD_BYTES_PER_CHANGE = 128 };
