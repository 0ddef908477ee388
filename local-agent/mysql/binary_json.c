#include "local-agent/mysql/binary_json.h"

#include "database/mysql/json.h"
#include "local-agent/mysql/decimal.h"
#include "local-agent/mysql/temporal.h"

#include <inttypes.h>
#include <math.h>

typedef enum {
    NODE_SMALL_OBJECT,
    NODE_LARGE_OBJECT,
    NODE_SMALL_ARRAY,
    NODE_LARGE_ARRAY,
    NODE_LITERAL,
    NODE_INT16,
    NODE_UINT16,
    NODE_INT32,
    NODE_UINT32,
    NODE_INT64,
    NODE_UINT64,
    NODE_DOUBLE,
    NODE_STRING,
    NODE_OPAQUE = 15,
} NodeType;

enum { MAX_DEPTH = 128, MAX_GROWTH = 32 };

typedef struct {
    Buffer *out;
    size_t limit; /* offsets that overlap could make a small value print without end */
} Printer;

static bool put_node(const Printer *printer, NodeType type, Cursor value, unsigned depth);

G_GNUC_PRINTF(2, 3) static void put_short(Buffer *out, const char *format, ...)
{
    enum { ROOM = 96 };
    va_list arguments;

    va_start(arguments, format);
    int size = g_vsnprintf((char *)buffer_room(out, ROOM), ROOM, format, arguments);
    va_end(arguments);
    out->size += (size_t)size;
}

static void put_string(Buffer *out, Span text)
{
    static const char escapes[] = {
        ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\\'] = '\\'};

    buffer_put_u8(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];

        if (byte < sizeof escapes && escapes[byte])
            buffer_put(out, (const char[]){'\\', escapes[byte]}, 2);
        else if (byte < ' ')
            put_short(out, "\\u%04x", byte);
        else
            buffer_put_u8(out, byte);
    }
    buffer_put_u8(out, '"');
}

static void put_moment(Buffer *out, WireType type, int64_t packed)
{
    Moment moment = moment_unpack(packed, type != WIRE_OLD_TIME);

    if (type != WIRE_OLD_TIME)
        put_short(out, type == WIRE_DATE ? "%04u-%02u-%02u" : "%04u-%02u-%02u ", moment.year, moment.month,
                  moment.day);
    if (type != WIRE_DATE)
        put_short(out, "%s%02u:%02u:%02u.%06u", moment.negative ? "-" : "", moment.hour, moment.minute,
                  moment.second, moment.microsecond);
}

static void put_base64(Buffer *out, WireType type, Span data)
{
    enum { LINE_BYTES = 57 };

    put_short(out, "base64:type%u:", type);
    for (Cursor rest = cursor_over(data); rest.left;) {
        Span line = cursor_take(&rest, MIN(rest.left, LINE_BYTES));
        g_autofree char *digits = g_base64_encode(line.data, line.size);

        buffer_put_string(out, digits);
        if (rest.left)
            buffer_put_string(out, "\\n");
    }
}

static bool put_decimal(Buffer *out, Cursor *data)
{
    unsigned precision = cursor_u8(data), scale = cursor_u8(data);
    g_auto(Buffer) digits = {0};

    if (!decimal_put_text(&digits, cursor_rest(data), precision, scale))
        return false;
    mysql_json_put_decimal(out, buffer_span(&digits));
    return true;
}

/* A value of an SQL type. */
static bool put_opaque(Buffer *out, Cursor *value)
{
    WireType type = cursor_u8(value);
    Cursor data = cursor_over(cursor_take(value, cursor_varint(value)));

    if (type == WIRE_DECIMAL)
        return put_decimal(out, &data);
    buffer_put(out, (const char[]){JSON_TYPED_MARK, '"'}, 2);
    if (type == WIRE_DATE || type == WIRE_OLD_TIME || type == WIRE_OLD_DATETIME || type == WIRE_OLD_TIMESTAMP)
        put_moment(out, type, cursor_little_signed(&data, 8));
    else
        put_base64(out, type, cursor_rest(&data));
    buffer_put_u8(out, '"');
    return !data.failed;
}

static Cursor cursor_from(Span whole, size_t offset)
{
    Cursor cursor = cursor_over(whole);

    cursor_take(&cursor, offset);
    return cursor;
}

static bool is_inlined(NodeType type, size_t word)
{
    return type >= NODE_LITERAL && type <= (word == 4 ? NODE_UINT32 : NODE_UINT16);
}

/* A count, a size, the places of the keys, the types and places of the values, and then those. */
static bool put_container(const Printer *printer, NodeType type, Cursor value, unsigned depth)
{
    bool object = type == NODE_SMALL_OBJECT || type == NODE_LARGE_OBJECT;
    size_t word = type == NODE_LARGE_OBJECT || type == NODE_LARGE_ARRAY ? 4 : 2;
    Cursor entries = value;
    size_t count = cursor_little(&entries, word);
    Span whole = cursor_take(&value, cursor_little(&entries, word));
    Cursor keys = cursor_over(cursor_take(&entries, object ? count * (word + 2) : 0));

    if (value.failed || entries.failed || depth > MAX_DEPTH)
        return false;
    buffer_put_u8(printer->out, object ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_put_string(printer->out, ", ");
        if (object) {
            Cursor key = cursor_from(whole, cursor_little(&keys, word));

            put_string(printer->out, cursor_take(&key, cursor_little(&keys, 2)));
            buffer_put_string(printer->out, ": ");
            entries.failed |= key.failed;
        }

        NodeType member = cursor_u8(&entries);
        Cursor place = is_inlined(member, word) ? cursor_over(cursor_take(&entries, word))
                                                : cursor_from(whole, cursor_little(&entries, word));
        if (entries.failed || printer->out->size > printer->limit ||
            !put_node(printer, member, place, depth + 1))
            return false;
    }
    buffer_put_u8(printer->out, object ? '}' : ']');
    return true;
}

static bool put_double(const Printer *printer, Cursor *value)
{
    double real = value_to_real(TYPE_FLOAT64, cursor_little_signed(value, 8));

    if (isfinite(real))
        mysql_json_put_double(printer->out, real);
    return isfinite(real);
}

static bool put_node(const Printer *printer, NodeType type, Cursor value, unsigned depth)
{
    static const char *const literals[] = {"null", "true", "false"};

    switch (type) {
    case NODE_SMALL_OBJECT:
    case NODE_LARGE_OBJECT:
    case NODE_SMALL_ARRAY:
    case NODE_LARGE_ARRAY:
        return put_container(printer, type, value, depth);
    case NODE_LITERAL:
        if (!value.left || *value.at >= G_N_ELEMENTS(literals))
            return false;
        buffer_put_string(printer->out, literals[*value.at]);
        return true;
    case NODE_INT16:
    case NODE_INT32:
    case NODE_INT64:
        put_short(printer->out, "%" PRId64, cursor_little_signed(&value, 2U << (type - NODE_INT16) / 2));
        return !value.failed;
    case NODE_UINT16:
    case NODE_UINT32:
    case NODE_UINT64:
        put_short(printer->out, "%" PRIu64, cursor_little(&value, 2U << (type - NODE_UINT16) / 2));
        return !value.failed;
    case NODE_DOUBLE:
        return put_double(printer, &value) && !value.failed;
    case NODE_STRING:
        put_string(printer->out, cursor_take(&value, cursor_varint(&value)));
        return !value.failed;
    case NODE_OPAQUE:
        return put_opaque(printer->out, &value) && !value.failed;
    default:
        return false;
    }
}

bool binary_json_put_text(Buffer *out, Span binary)
{
    Printer printer = {out, out->size + MAX_GROWTH * binary.size};
    Cursor value = cursor_over(binary);

    /* What a NOT NULL column holds when it was given nothing. */
    if (binary.size == 0) {
        buffer_put_string(out, "null");
        return true;
    }

    NodeType type = cursor_u8(&value);
    return put_node(&printer, type, value, 0);
}

static void put_counted(Buffer *out, Span bytes)
{
    buffer_put_varint(out, bytes.size);
    buffer_put(out, bytes.data, bytes.size);
}

bool binary_json_put_patch(Buffer *out, Span edits)
{
    g_auto(Buffer) text = {0};
    Cursor cursor = cursor_over(edits);

    while (cursor.left) {
        uint8_t edit = cursor_u8(&cursor);

        buffer_put_u8(out, edit);
        put_counted(out, cursor_take(&cursor, cursor_packed(&cursor)));
        if (edit == JSON_EDIT_REMOVE)
            continue;
        text.size = 0;
        if (edit > JSON_EDIT_REMOVE ||
            !binary_json_put_text(&text, cursor_take(&cursor, cursor_packed(&cursor))))
            return false;
        put_counted(out, buffer_span(&text));
    }
    return !cursor.failed;
}
