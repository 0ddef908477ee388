/* What a chunk holds once it is unsealed: a run of records. */
#pragma once

#include "base/json.h"
#include "format/block.h"

typedef enum {
    RECORD_ROWS = 1, /* rows of a copy */
    RECORD_CHANGES,  /* one table's changes in a batch */
    RECORD_COMMITS,  /* ends a batch, and lists the transactions that committed in it */
    RECORD_EVENT,    /* JSON: a catalog, marks, the end */
} RecordKind;

typedef struct {
    RecordKind kind;
    uint32_t table;
    uint32_t catalog; /* the version that describes the table */
    uint32_t copy;
    Span body; /* set by reading; points into the chunk */
} Record;

/* These append to a chunk, which starts as an empty buffer. The block is spent afterwards. */
void chunk_add_block(Buffer *chunk, Packer *packer, const Record *header, Block *block);
void chunk_add_event(Buffer *chunk, Packer *packer, const json_t *event);

/* The chunk's Records. All of these fail with ERROR_DAMAGED. */
GArray *chunk_records(Span chunk, GError **error);
json_t *record_event(Packer *packer, const Record *record, GError **error);
