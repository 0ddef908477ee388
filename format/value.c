#include "format/value.h"

#include <math.h>

const int64_t powers_of_ten[] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

static const char *const type_names[] = {
    [TYPE_BOOL] = "bool",         [TYPE_INT] = "int",           [TYPE_UINT] = "uint",
    [TYPE_FLOAT32] = "float32",   [TYPE_FLOAT64] = "float64",   [TYPE_DECIMAL64] = "decimal64",
    [TYPE_DATE] = "date",         [TYPE_TIME] = "time",         [TYPE_TIMESTAMP] = "timestamp",
    [TYPE_INSTANT] = "instant",   [TYPE_DECIMAL] = "decimal",   [TYPE_TEXT] = "text",
    [TYPE_BYTES] = "bytes",       [TYPE_JSON] = "json",         [TYPE_UUID] = "uuid",
    [TYPE_INET] = "inet",         [TYPE_INTERVAL] = "interval", [TYPE_ARRAY] = "array",
    [TYPE_GEOMETRY] = "geometry", [TYPE_NATIVE] = "native",
};

const char *type_name(ValueType type)
{
    return type < G_N_ELEMENTS(type_names) ? type_names[type] : NULL;
}

ValueType type_from_name(const char *name)
{
    for (ValueType type = 0; name && type < G_N_ELEMENTS(type_names); type++)
        if (g_strcmp0(type_names[type], name) == 0)
            return type;
    return 0;
}

int64_t value_from_double(double real)
{
    int64_t bits = 0x7ff8000000000000;

    if (!isnan(real))
        memcpy(&bits, &real, sizeof bits);
    return bits;
}

int64_t value_from_float(float real)
{
    uint32_t bits = 0x7fc00000;

    if (!isnan(real))
        memcpy(&bits, &real, sizeof bits);
    return bits;
}

double value_to_real(ValueType type, int64_t number)
{
    union {
        int64_t bits;
        double real;
    } wide = {.bits = number};
    union {
        uint32_t bits;
        float real;
    } narrow = {.bits = (uint32_t)number};

    return type == TYPE_FLOAT32 ? narrow.real : wide.real;
}

void column_reserve(Column *column, size_t count)
{
    if (count <= column->capacity)
        return;
    column->states = g_realloc(column->states, count);
    column->numbers = g_renew(int64_t, column->numbers, count);
    column->capacity = count;
}

void column_clear(Column *column)
{
    g_free(column->states);
    g_free(column->numbers);
    buffer_clear(&column->bytes);
    *column = (Column){.type = column->type};
}

Block *block_new(size_t width)
{
    Block *block = g_atomic_rc_box_alloc0(sizeof(Block) + width * sizeof(Column));

    block->width = width;
    return block;
}

Block *block_ref(Block *block)
{
    return g_atomic_rc_box_acquire(block);
}

static void clear_columns(void *data)
{
    Block *block = data;

    for (size_t i = 0; i < block->width; i++)
        column_clear(&block->columns[i]);
}

void block_unref(Block *block)
{
    if (block)
        g_atomic_rc_box_release_full(block, clear_columns);
}

void block_reset(Block *block)
{
    size_t held = 0;

    block->rows = 0;
    for (size_t i = 0; i < block->width; i++) {
        held += block->columns[i].bytes.capacity;
        block->columns[i].count = block->columns[i].bytes.size = 0;
    }
    if (held > (size_t)3 * BLOCK_FULL_BYTES)
        clear_columns(block);
}

size_t block_memory(const Block *block)
{
    size_t size = block->width * (sizeof(Column) + block->rows * CELL_MEMORY);

    for (size_t i = 0; i < block->width; i++)
        size += block->columns[i].bytes.size;
    return size;
}
