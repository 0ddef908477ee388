/* What a stream holds, for reading without a database: its catalogs, copies and changes. */
#pragma once

#include "format/change.h"
#include "stream/reader.h"

typedef struct Browser Browser;

/* Borrows the stream. */
Browser *browser_new(Stream *stream);
void browser_free(Browser *browser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Browser, browser_free)

typedef struct {
    bool (*change)(void *context, uint64_t link, const Catalog *catalog, const Table *table, Block *changes,
                   size_t row, GError **error);
    /* Ends the transaction of the changes since the last one. `time` is a TYPE_INSTANT. */
    bool (*commit)(void *context, uint64_t link, int64_t time, GError **error);
} ChangeOps;

/* Reads the chain, past what was pruned, and gives out its changes in order. Without `ops` it reads only the
 * events, and stops with a warning at a link that has not arrived. Fails unless it finds a catalog. */
bool browser_read_chain(Browser *browser, const ChangeOps *ops, void *context, GError **error);
/* The newest one so far. */
const Catalog *browser_catalog(const Browser *browser);

typedef struct {
    uint32_t id;
    const Catalog *catalog; /* as of the copy */
    const Table *table;
    const CopyListing *listing;
    bool is_superseded; /* by a copy that is not complete here */
    bool is_resumed;    /* it holds only the rows that an earlier one left */
} TableCopy;

/* After the inventories are read: the table's newest copy that is known to be complete, if there is one. */
bool browser_find_copy(const Browser *browser, uint32_t table, TableCopy *copy);

typedef bool (*RowsFunc)(void *context, const Block *rows, GError **error);
/* ERROR_NEEDS_MEDIA, before any row, if some of its volumes are not here. */
bool browser_read_copy(Browser *browser, const TableCopy *copy, RowsFunc take, void *context, GError **error);
