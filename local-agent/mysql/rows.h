/* Turns one table's row events into changes. */
#pragma once

#include "stream/changes_lane.h"

typedef struct RowDecoder RowDecoder;

/* Borrows everything. */
RowDecoder *row_decoder_new(const Catalog *catalog, const Table *table, ChangesLane *lane);
void row_decoder_free(RowDecoder *decoder);

/* Takes a table map from its count of columns on. Fails unless it fits the catalog. */
bool row_decoder_map(RowDecoder *decoder, Span map, GError **error);

typedef struct {
    RowDecoder *decoder;
    ChangeOperation kind;
    uint16_t flags;
    bool compressed;
    bool partial; /* JSON values may come as edits */
} RowsHeader;

/* `body` starts at the event's count of columns. A CHANGE_TRUNCATE has none. */
bool rows_decode(const RowsHeader *header, Span body, GError **error);
