/* Rows as CSV or JSON, in UTF-8. */
#pragma once

#include "format/catalog.h"

typedef enum {
    ROWS_AS_JSON,
    ROWS_AS_CSV,         /* RFC 4180. NULL is an empty field, and the empty string is "". */
    ROWS_AS_SPREADSHEET, /* the same, with ' before text that would run as a formula */
} RowFormat;

typedef struct RowText RowText;

RowText *row_text_new(RowFormat format);
void row_text_free(RowText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowText, row_text_free)

/* A name or DDL from the catalog, in UTF-8. What cannot be converted is replaced. */
char *catalog_text_to_utf8(const Catalog *catalog, const char *raw);

/* UTF-8 as a quoted JSON string, and as a CSV field. */
void json_put_string(Buffer *out, Span text);
void csv_put_field(Buffer *out, RowFormat format, Span text);

/* These add no line end. The header is for CSV. `image` has a column for each field; in JSON, the fields that
 * it does not give are left out. */
void row_text_put_header(RowText *text, Buffer *out, const Catalog *catalog, const Table *table);
void row_text_put(RowText *text, Buffer *out, const Catalog *catalog, const Table *table, const Column *image,
                  size_t row);
/* How many values were not text in their character set, and so were given in hexadecimal. */
uint64_t row_text_unconverted(const RowText *text);
