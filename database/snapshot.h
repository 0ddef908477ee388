/* A database as it stood at one instant, read by several threads. Both sides scan tables through this. */
#pragma once

#include "base/cancel.h"
#include "format/catalog.h"

/* Where a scan puts its rows. */
typedef struct RowSink RowSink;
struct RowSink {
    Block *block;
    size_t block_bytes; /* the memory at which the block is full */
    size_t held_bytes;
    bool (*take)(RowSink *sink, GError **error); /* leaves the block empty */
};

/* After adding one cell to each column of sink->block. `value_bytes` is roughly what the values took. */
static inline bool row_sink_end_row(RowSink *sink, size_t value_bytes, GError **error)
{
    sink->held_bytes += value_bytes + sink->block->width * CELL_MEMORY;
    if (++sink->block->rows < BLOCK_FULL_ROWS && sink->held_bytes < sink->block_bytes)
        return true;
    sink->held_bytes = 0;
    return sink->take(sink, error);
}

#define OUTLINE_OPTIONAL "present"
/* Starts the name of an entry that says that a constraint is known to hold for all rows. */
#define OUTLINE_VALIDATED "validated constraint "

typedef struct Snapshot Snapshot;

typedef struct {
    /* Adds to `ranges` (strings, which it frees) `wanted` or fewer conditions that between them select each
     * row once. Adding none means that the table is read whole. Not called while scans run. */
    bool (*split)(Snapshot *snapshot, const Table *table, unsigned wanted, GPtrArray *ranges, GError **error);
    /* Gives the sink every row in `range`, which is NULL for all. `reader` is the thread's own slot, NULL at
     * first; no more are in use at once than the snapshot was opened for.
     * ERROR_SNAPSHOT_LOST if the table was emptied or rewritten since the snapshot. */
    bool (*scan)(Snapshot *snapshot, void **reader, const Table *table, const char *range, RowSink *sink,
                 const Cancel *cancel, GError **error);
    void (*release)(Snapshot *snapshot, void *reader);
    /* The schema in outline, worded alike on every server version: an object of definitions by name, such as
     * {"column shop.item.price": "numeric(8,2) not null"}. What the loader creates only when it finishes
     * the target is left out unless `finished`; what it may leave behind is left out, or defined as
     * OUTLINE_OPTIONAL and named by one word and the start of its Object's name. */
    json_t *(*outline)(Snapshot *snapshot, bool finished, GError **error);
    void (*free)(Snapshot *snapshot);
    /* Optional. What it takes to finish a copy of a keyed table under a later snapshot; an empty object if
     * that cannot be done. {"basis": the same under both, if the same ranges still apply. "newer": if an
     * update can move a row into another range, a condition that selects at least the rows written after this
     * snapshot. "omits": whether the log may have left values out of such updates.} */
    json_t *(*bookmark)(Snapshot *snapshot, const Table *table, GError **error);
} SnapshotOps;

struct Snapshot {
    const SnapshotOps *ops;
    char *position; /* in the source's log; NULL if it is tied to none. snapshot_free() releases it. */
};

void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* What becomes of the rows. `local` is a thread's own state. */
typedef struct {
    /* Optional, in place of SnapshotOps.split(). Before any table's rows. */
    bool (*split)(void *context, const Table *table, unsigned wanted, GPtrArray *ranges, GError **error);
    /* May lower *block_bytes. */
    void *(*enter)(void *context, size_t *block_bytes);
    /* May spend the block. */
    bool (*take)(void *context, void *local, const Table *table, Block *block, GError **error);
    /* `range` counts those of the table from 0. */
    void (*end_part)(void *context, void *local, const Table *table, unsigned range);
    bool (*leave)(void *context, void *local, GError **error);
} ScanConsumer;

typedef struct {
    const char *activity; /* for the progress bar */
    unsigned jobs;
    Cancel *cancel;          /* requested if the scan fails */
    uint64_t max_part_bytes; /* optional */
} ScanOptions;

typedef struct Scan Scan;

/* Reads the tables in the background, largest parts first. Borrows everything. */
Scan *scan_start(Snapshot *snapshot, const GPtrArray *tables, const ScanConsumer *consumer, void *context,
                 const ScanOptions *options, GError **error);
bool scan_is_done(Scan *scan);
/* Waits for the end and frees the scan. A table that the snapshot has lost stops no other: its part does not
 * end, and this fails with ERROR_SNAPSHOT_LOST. */
bool scan_finish(Scan *scan, GError **error);
