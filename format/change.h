/* One table's changes are a block: operation, order, then the old and the new image of each field. */
#pragma once

#include "format/catalog.h"

typedef enum {
    CHANGE_INSERT = 1, /* the old image is absent */
    CHANGE_UPDATE,     /* the old image may be absent if the key stays the same */
    CHANGE_DELETE,     /* the new image is absent */
    CHANGE_TRUNCATE,   /* both are absent */
    CHANGE_KIND_MASK = 15,
    CHANGE_CASCADES = 16, /* a flag: foreign keys acted on it, and the log does not say how */
} ChangeOperation;

enum { CHANGE_OPERATION, CHANGE_ORDER, CHANGE_IMAGES };

/* The block of a commits record. Orders count the changes of one manifest from 0. */
enum { COMMIT_END_ORDER, COMMIT_TIME, COMMIT_WIDTH };

Block *changes_new_block(const Table *table);
Block *commits_new_block(void);
bool changes_fit_table(const Block *changes, const Table *table);
bool commits_fit(const Block *commits);

static inline ChangeOperation change_kind(const Block *changes, size_t row)
{
    return (ChangeOperation)(changes->columns[CHANGE_OPERATION].numbers[row] & CHANGE_KIND_MASK);
}

static inline size_t changes_field_count(const Block *changes)
{
    return (changes->width - CHANGE_IMAGES) / 2;
}

/* An image is one column for each field. */
static inline Column *changes_old_image(Block *changes)
{
    return changes->columns + CHANGE_IMAGES;
}

static inline Column *changes_new_image(Block *changes)
{
    return changes->columns + CHANGE_IMAGES + changes_field_count(changes);
}
