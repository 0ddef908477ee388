/* Between PostgreSQL's binary and text forms and the format's values.
 *
 * A field's native JSON has "type", as SQL writes it, and "wire": the built-in type whose binary form its
 * values have. Without a wire they are the type's own text. */
#pragma once

#include "format/catalog.h"

enum { PG_TEXT_OID = 25 };

typedef struct {
    const Field *field;
    uint32_t wire;  /* PG_TEXT_OID where there is none */
    uint32_t array; /* the type of an array of the wire type */
    unsigned size;  /* of the binary form, if that is fixed */
    bool binary;    /* the column's own type reads and writes that form */
} PgCodec;

/* Sets the field's type, scale and wire. `base` is the type beneath any domains. */
void pg_field_classify(Field *field, uint32_t base, int32_t modifier, bool is_enum, bool is_array);

/* One for each field; release with g_free(). */
PgCodec *pg_codecs(const Table *table);
bool pg_table_is_binary(const Table *table);

/* These add a cell. False if the input is not such a value. */
bool pg_decode_binary(const PgCodec *codec, Span bytes, Column *column);
bool pg_decode_text(const PgCodec *codec, Span text, Column *column);
void column_add_empty(Column *column, CellState state);

/* With its length in front, as COPY and arrays have it. */
void pg_encode_binary(const PgCodec *codec, const Column *column, size_t row, Buffer *out);
/* Escaped for COPY. */
void pg_encode_text(const PgCodec *codec, const Column *column, size_t row, Buffer *out);
