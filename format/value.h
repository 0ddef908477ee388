/* The logical types, and a column of values in memory. docs/format.md gives each type's canonical form. */
#pragma once

#include "base/bytes.h"

typedef enum {
    /* Held as one 64-bit number. */
    TYPE_BOOL = 1,
    TYPE_INT,
    TYPE_UINT,
    TYPE_FLOAT32,
    TYPE_FLOAT64,
    TYPE_DECIMAL64, /* the value times 10^scale */
    TYPE_DATE,      /* days since 2000-01-01 */
    TYPE_TIME,      /* microseconds */
    TYPE_TIMESTAMP, /* microseconds since 2000-01-01 00:00, on a wall clock */
    TYPE_INSTANT,   /* the same, in UTC */
    /* Held as bytes. */
    TYPE_DECIMAL = 32,
    TYPE_TEXT,
    TYPE_BYTES,
    TYPE_JSON,
    TYPE_UUID,
    TYPE_INET,
    TYPE_INTERVAL,
    TYPE_ARRAY,
    TYPE_GEOMETRY,
    TYPE_NATIVE, /* the engine's own text */
} ValueType;

#define VALUE_INFINITY INT64_MAX
#define VALUE_MINUS_INFINITY INT64_MIN
#define VALUE_DECIMAL_NAN INT64_MIN

enum { DECIMAL64_MAX_DIGITS = 18 };
extern const int64_t powers_of_ten[DECIMAL64_MAX_DIGITS + 1];

static inline bool type_is_number(ValueType type)
{
    return type < TYPE_DECIMAL;
}

/* NULL and 0 for what is not a type. */
const char *type_name(ValueType type);
ValueType type_from_name(const char *name);

/* Floats are held as their IEEE 754 bits, with one NaN. */
int64_t value_from_double(double real);
int64_t value_from_float(float real);
double value_to_real(ValueType type, int64_t number);

typedef enum {
    CELL_VALUE,
    CELL_NULL,
    CELL_ABSENT, /* the change does not say: the stored value stays */
    CELL_PATCH,  /* bytes that edit the stored JSON value */
} CellState;

typedef struct {
    ValueType type;
    size_t count;
    size_t capacity;
    uint8_t *states;
    int64_t *numbers; /* the values, or where each cell's bytes end */
    Buffer bytes;
} Column;

void column_reserve(Column *column, size_t count);
void column_clear(Column *column);

static inline void column_push(Column *column, CellState state, int64_t number)
{
    if (G_UNLIKELY(column->count == column->capacity))
        column_reserve(column, MAX(column->capacity * 2, 8));
    column->states[column->count] = (uint8_t)state;
    column->numbers[column->count++] = number;
}

static inline void column_add_number(Column *column, int64_t number)
{
    column_push(column, CELL_VALUE, number);
}

/* Ends a cell whose bytes, if it has any, the caller has put into column->bytes. */
static inline void column_end_cell(Column *column, CellState state)
{
    column_push(column, state, (int64_t)column->bytes.size);
}

static inline void column_add_bytes(Column *column, Span bytes)
{
    buffer_put(&column->bytes, bytes.data, bytes.size);
    column_end_cell(column, CELL_VALUE);
}

static inline Span column_bytes(const Column *column, size_t row)
{
    size_t start = row ? (size_t)column->numbers[row - 1] : 0;
    size_t size = (size_t)column->numbers[row] - start;

    return (Span){size ? column->bytes.data + start : (const uint8_t *)"", size};
}

static inline void column_add_cell(Column *to, const Column *from, size_t row)
{
    if (type_is_number(from->type)) {
        column_push(to, from->states[row], from->numbers[row]);
    } else {
        Span bytes = column_bytes(from, row);
        buffer_put(&to->bytes, bytes.data, bytes.size);
        column_end_cell(to, from->states[row]);
    }
}

enum { MAX_CANONICAL_OVERHEAD = 1 + MAX_VARINT_BYTES }; /* of a cell, apart from its bytes */

/* Writes the cell so that two rows give the same bytes exactly when their cells are the same. Returns the
 * end. */
static inline uint8_t *column_store_canonical(const Column *column, size_t row, uint8_t *to)
{
    *to++ = column->states[row];
    if (column->states[row] != CELL_VALUE)
        return to;
    if (type_is_number(column->type)) {
        store_be64(to, (uint64_t)column->numbers[row]);
        return to + sizeof(uint64_t);
    }

    Span bytes = column_bytes(column, row);
    return mempcpy(store_varint(to, bytes.size), bytes.data, bytes.size);
}

static inline void column_put_canonical(const Column *column, size_t row, Buffer *out)
{
    size_t bytes = type_is_number(column->type) ? 0 : column_bytes(column, row).size;
    uint8_t *start = buffer_room(out, MAX_CANONICAL_OVERHEAD + bytes);

    out->size += (size_t)(column_store_canonical(column, row, start) - start);
}

/* Columns of equal length. The row count is explicit because a table may have no columns. */
typedef struct {
    size_t rows;
    size_t width;
    Column columns[];
} Block;

/* The caller sets each column's type. Blocks are reference-counted. */
Block *block_new(size_t width);
Block *block_ref(Block *block);
void block_unref(Block *block);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Block, block_unref)
/* Drops the rows and keeps the memory, unless a large value has blown it up. */
void block_reset(Block *block);
size_t block_memory(const Block *block);

enum {
    CELL_MEMORY = 9, /* what a cell takes, apart from its bytes */
    BLOCK_FULL_ROWS = 1 << 17,
    BLOCK_FULL_BYTES = 8 << 20,
};
