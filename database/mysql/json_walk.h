/* Finds its way through the canonical JSON of json.h, without building a tree or changing a byte. */
#pragma once

#include "base/bytes.h"

/* The value at the cursor, with its mark if it has one. Never empty unless the cursor is. */
Span json_take_value(Cursor *in);
/* A string's contents. */
char *json_leaf_text(Span leaf);

typedef struct {
    bool is_index;
    uint64_t index;
    Span key; /* escaped, without quotes */
} PathStep;

/* The cursor starts behind the $. False at the end, or with in->failed at what is no plain step. */
bool json_path_next(Cursor *in, PathStep *step);
/* With quotes around every key. */
void json_path_put(Buffer *path, const PathStep *step);

/* Moves past the bracket or separator, and any key, to the next value of an array or object. `step` starts
 * as {0}, with the cursor on the opening bracket. False at the closing one, which it takes. */
bool json_next_member(Cursor *in, PathStep *step);

/* Calls `visit` for each value that is no array or object. */
void json_visit_leaves(Span json, void (*visit)(void *context, Span leaf, const char *path), void *context);
