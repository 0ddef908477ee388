/* The net effect of a stretch of changes on one table. */
#pragma once

#include "format/change.h"

/* Rows that give values for the same fields. */
typedef struct {
    GArray *fields; /* unsigned, ascending */
    Block *block;
} RowSet;

/* To be applied in this order. No stored row is named twice. A table without a key has no updates. */
typedef struct {
    const Table *table;
    bool truncate;
    bool partial; /* the table has only some of its rows: those that are not found are passed over */
    /* NULL, or a column for each key field. Without a key: a column for each field, and each row removes
     * one stored row that equals it. */
    Block *deletes;
    /* RowSets whose blocks start with the key fields as they are stored now; `fields` are the columns after
     * those, and include the key fields only if the key changes. Each step on the source was valid, but
     * these may collide on a unique value until all of them are applied. */
    GPtrArray *updates;
    /* RowSets. Fields that a set lacks take their defaults. */
    GPtrArray *inserts;
} Delta;

Delta *delta_new(const Table *table);
/* An empty block with the key fields if `keyed`, then these fields (optional). */
Block *delta_new_block(const Table *table, bool keyed, const GArray *fields);
/* Adds a set that shares the fields and the block. */
RowSet *row_sets_add(GPtrArray *sets, GArray *fields, Block *block);
GArray *all_fields(const Table *table);
void delta_free(Delta *delta);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Delta, delta_free)

/* For a driver that has found fewer rows than it was given. `verb` is "update" or "delete". */
bool fail_rows_missing(const Table *table, const char *verb, uint64_t wanted, uint64_t found, GError **error);
