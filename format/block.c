#include "format/block.h"

#include "format/strings.h"

#include <math.h>

enum {
    STATES_MIXED = 0xff, /* any other byte is the state of every cell */
    MAX_ROWS = 1 << 20,
    MAX_WIDTH = 1 << 14,
    MAX_CELLS = 1 << 24,
    REALS_AS_BITS = 0xff, /* any other byte is the number of decimals */
    MAX_DECIMALS = 9,
};

static bool has_content(uint8_t state)
{
    return state == CELL_VALUE || state == CELL_PATCH;
}

static int64_t real_from_decimal(ValueType type, int64_t digits, unsigned decimals)
{
    double real = (double)digits / (double)powers_of_ten[decimals];

    return type == TYPE_FLOAT32 ? value_from_float((float)real) : value_from_double(real);
}

static bool real_to_decimal(ValueType type, int64_t number, unsigned decimals, int64_t *digits)
{
    double scaled = value_to_real(type, number) * (double)powers_of_ten[decimals];

    if (!(fabs(scaled) < 0x1p52))
        return false;
    *digits = (int64_t)(scaled + copysign(0.5, scaled));
    return real_from_decimal(type, *digits, decimals) == number;
}

/* Most floats began as short decimals, whose digits pack far better than their bits. */
static void encode_reals(Packer *packer, ValueType type, int64_t *numbers, size_t count, Buffer *out)
{
    g_autofree int64_t *digits = g_new(int64_t, count);
    unsigned decimals = 0;

    for (size_t i = 0; i < count && decimals <= MAX_DECIMALS;) {
        if (real_to_decimal(type, numbers[i], decimals, &digits[i])) {
            i++;
        } else {
            decimals++;
            i = 0;
        }
    }
    buffer_put_u8(out, decimals <= MAX_DECIMALS ? (uint8_t)decimals : REALS_AS_BITS);
    pack_numbers(packer, decimals <= MAX_DECIMALS ? digits : numbers, count, out);
}

static void decode_reals(Packer *packer, Cursor *in, ValueType type, int64_t *numbers, size_t count)
{
    unsigned decimals = cursor_u8(in);

    unpack_numbers(packer, in, numbers, count);
    if (decimals == REALS_AS_BITS)
        return;
    in->failed |= decimals > MAX_DECIMALS;
    for (size_t i = 0; i < count && !in->failed; i++)
        numbers[i] = real_from_decimal(type, numbers[i], decimals);
}

/* Moves the cells that have content to the front and returns how many they are. */
static size_t encode_states(Packer *packer, Column *column, Buffer *out)
{
    size_t count = 0;

    if (memcmp(column->states, column->states + 1, column->count - 1) == 0) {
        buffer_put_u8(out, column->states[0]);
        return has_content(column->states[0]) ? column->count : 0;
    }
    for (size_t row = 0; row < column->count; row++) {
        column->numbers[count] = column->numbers[row];
        count += has_content(column->states[row]);
    }
    buffer_put_u8(out, STATES_MIXED);
    pack_plane(packer, column->states, column->count, 2, out);
    return count;
}

static size_t decode_states(Packer *packer, Cursor *in, Column *column)
{
    uint8_t form = cursor_u8(in);
    size_t count = 0;

    if (form != STATES_MIXED) {
        in->failed |= form > CELL_PATCH;
        memset(column->states, form, column->count);
        return has_content(form) ? column->count : 0;
    }
    unpack_plane(packer, in, column->states, column->count, 2);
    for (size_t row = 0; row < column->count; row++)
        count += has_content(column->states[row]);
    return count;
}

/* The reverse of moving them to the front. An empty cell ends where the one before it does. */
static void spread_cells(Column *column, size_t count)
{
    bool is_number = type_is_number(column->type);

    for (size_t row = column->count; row > count;) {
        bool filled = has_content(column->states[--row]);
        column->numbers[row] = count && (filled || !is_number) ? column->numbers[count - 1] : 0;
        count -= filled;
    }
}

static void encode_column(Packer *packer, Column *column, Buffer *out)
{
    size_t count = encode_states(packer, column, out);

    if (!count)
        return;
    if (!type_is_number(column->type))
        strings_encode(packer, column->bytes.data, column->numbers, count, out);
    else if (column->type == TYPE_FLOAT32 || column->type == TYPE_FLOAT64)
        encode_reals(packer, column->type, column->numbers, count, out);
    else
        pack_numbers(packer, column->numbers, count, out);
}

static void decode_column(Packer *packer, Cursor *in, size_t rows, Column *column)
{
    column_reserve(column, rows);
    column->count = rows;

    size_t count = decode_states(packer, in, column);
    if (count && !type_is_number(column->type))
        strings_decode(packer, in, &column->bytes, column->numbers, count);
    else if (count && (column->type == TYPE_FLOAT32 || column->type == TYPE_FLOAT64))
        decode_reals(packer, in, column->type, column->numbers, count);
    else
        unpack_numbers(packer, in, column->numbers, count);
    spread_cells(column, count);
}

void block_encode(Packer *packer, Block *block, Buffer *out)
{
    g_assert(block->rows <= MAX_ROWS && block->width <= MAX_WIDTH && block->rows * block->width <= MAX_CELLS);
    buffer_put_varint(out, block->rows);
    buffer_put_varint(out, block->width);
    for (size_t i = 0; i < block->width; i++) {
        g_assert(block->columns[i].count == block->rows);
        buffer_put_u8(out, (uint8_t)block->columns[i].type);
        if (block->rows)
            encode_column(packer, &block->columns[i], out);
    }
}

Block *block_decode(Packer *packer, Span encoded, GError **error)
{
    Cursor in = cursor_over(encoded);
    uint64_t rows = cursor_varint(&in);
    uint64_t width = cursor_varint(&in);

    in.failed |= rows > MAX_ROWS || width > MAX_WIDTH || rows * width > MAX_CELLS;

    g_autoptr(Block) block = block_new(in.failed ? 0 : width);
    block->rows = rows;
    for (size_t i = 0; i < block->width && !in.failed; i++) {
        block->columns[i].type = cursor_u8(&in);
        in.failed |= !type_name(block->columns[i].type);
        if (rows && !in.failed)
            decode_column(packer, &in, rows, &block->columns[i]);
    }
    if (in.failed || in.left) {
        error_set(error, ERROR_DAMAGED, "a block is malformed near its byte %zu", encoded.size - in.left);
        return NULL;
    }
    return g_steal_pointer(&block);
}
