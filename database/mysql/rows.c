#include "database/mysql/rows.h"

#include "database/mysql/json.h"
#include "database/mysql/values.h"
#include "format/value_text.h"

#include <arpa/inet.h>
#include <sys/socket.h>

enum { END_OF_ROWS = 0xfe, NULL_BITS_OFFSET = 2, UUID_DIGITS = 32, MYSQL_VECTOR_TYPE = 242 };

typedef enum {
    WIRE_UNFIT,
    WIRE_SIGNED,
    WIRE_UNSIGNED, /* also the bits of a float */
    WIRE_REAL_WITH_ONE_ZERO,
    WIRE_DECIMAL64,
    WIRE_DECIMAL,
    WIRE_DATE,
    WIRE_MOMENT,
    WIRE_TIME,
    WIRE_BYTES,
    WIRE_JSON, /* followed by the result of mysql_json_put_types() */
    WIRE_UUID,
    WIRE_INET,
} Wire;

typedef struct {
    Wire wire;
    unsigned size; /* of a number */
    unsigned scale;
} Decoder;

/* These stop at the end of the packet, and the caller checks once for each row. */
static inline uint64_t take_little_endian(Cursor *in, unsigned size)
{
    uint64_t number = 0;

    if (G_LIKELY(in->left >= sizeof number)) {
        memcpy(&number, in->at, sizeof number);
        in->at += size;
        in->left -= size;
        return le64toh(number) & (UINT64_MAX >> (64 - 8 * size));
    }

    Span bytes = cursor_take(in, size);
    for (size_t i = bytes.size; i-- > 0;)
        number = number << 8 | bytes.data[i];
    return number;
}

static inline Span take_counted(Cursor *in)
{
    uint64_t size = cursor_u8(in);

    if (G_UNLIKELY(size >= 0xfc))
        size = take_little_endian(in, size == 0xfc ? 2 : size == 0xfd ? 3 : 8);
    return cursor_take(in, size);
}

static inline int64_t decode_decimal64(Span text, unsigned scale, bool *failed)
{
    uint64_t magnitude = 0;
    size_t fraction_digits = 0;

    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '.')
            fraction_digits = text.size - i - 1;
        else if (text.data[i] != '-')
            magnitude = magnitude * 10 + (text.data[i] - '0');
    }
    *failed |= fraction_digits != scale;
    return (int64_t)(text.size && text.data[0] == '-' ? 0 - magnitude : magnitude);
}

static void add_decimal(Column *column, Span text)
{
    bool negative = text.size && text.data[0] == '-';
    bool zero = true;
    size_t start = negative;

    for (size_t i = start; i < text.size; i++)
        zero &= text.data[i] == '0' || text.data[i] == '.';
    while (start + 1 < text.size && text.data[start] == '0' && text.data[start + 1] != '.')
        start++;
    if (negative && !zero)
        buffer_put_u8(&column->bytes, '-');
    column_add_bytes(column, (Span){text.data + start, text.size - start});
}

/* Trailing parts that are zero are not sent. */
static inline int64_t take_time_of_day(Cursor *parts)
{
    int64_t seconds = 0;

    for (int i = 0; i < 3 && parts->left; i++)
        seconds = seconds * 60 + cursor_u8(parts);
    return seconds * G_USEC_PER_SEC + (parts->left ? (int64_t)take_little_endian(parts, 4) : 0);
}

static inline int64_t decode_moment(Span bytes, bool with_time)
{
    Cursor parts = cursor_over(bytes);
    int64_t year = (int64_t)take_little_endian(&parts, 2);
    int month = cursor_u8(&parts);
    int day = cursor_u8(&parts);
    int64_t days = days_from_any_date(MIN(year, 9999), MIN(month, 12), day);

    return with_time ? days * MICROSECONDS_PER_DAY + take_time_of_day(&parts) : days;
}

static int64_t decode_time(Span bytes)
{
    Cursor parts = cursor_over(bytes);
    bool negative = cursor_u8(&parts);
    int64_t days = (uint16_t)take_little_endian(&parts, 4);
    int64_t time = days * MICROSECONDS_PER_DAY + take_time_of_day(&parts);

    return negative ? -time : time;
}

static bool add_uuid(Column *column, Span text)
{
    uint8_t digits[UUID_DIGITS] = {0};
    size_t count = 0;

    for (size_t i = 0; i < text.size && count < sizeof digits; i++)
        if (text.data[i] != '-')
            digits[count++] = text.data[i];

    bool valid = hex_decode((Span){digits, sizeof digits}, buffer_extend(&column->bytes, sizeof digits / 2));
    column_end_cell(column, CELL_VALUE);
    return valid;
}

static bool add_inet(Column *column, Span bytes)
{
    g_autofree char *text = g_strndup((const char *)bytes.data, bytes.size);
    bool long_form = text && strchr(text, ':');
    size_t size = long_form ? sizeof(struct in6_addr) : sizeof(struct in_addr);

    buffer_put_u8(&column->bytes, (uint8_t)(size * 8));

    bool valid =
        text && inet_pton(long_form ? AF_INET6 : AF_INET, text, buffer_extend(&column->bytes, size)) == 1;
    column_end_cell(column, CELL_VALUE);
    return valid;
}

static inline void decode_cell(const Decoder *decoder, Cursor *in, Column *column)
{
    unsigned unused_bits = (64 - 8 * decoder->size) % 64;

    switch (decoder->wire) {
    case WIRE_SIGNED:
        column_add_number(column,
                          (int64_t)(take_little_endian(in, decoder->size) << unused_bits) >> unused_bits);
        break;
    case WIRE_UNSIGNED:
        column_add_number(column, (int64_t)take_little_endian(in, decoder->size));
        break;
    case WIRE_REAL_WITH_ONE_ZERO: {
        uint64_t bits = take_little_endian(in, decoder->size);
        column_add_number(column, bits << unused_bits << 1 ? (int64_t)bits : 0);
        break;
    }
    case WIRE_DECIMAL64:
        column_add_number(column, decode_decimal64(take_counted(in), decoder->scale, &in->failed));
        break;
    case WIRE_DECIMAL:
        add_decimal(column, take_counted(in));
        break;
    case WIRE_DATE:
    case WIRE_MOMENT:
        column_add_number(column, decode_moment(take_counted(in), decoder->wire == WIRE_MOMENT));
        break;
    case WIRE_TIME:
        column_add_number(column, decode_time(take_counted(in)));
        break;
    case WIRE_UUID:
        in->failed |= !add_uuid(column, take_counted(in));
        break;
    case WIRE_INET:
        in->failed |= !add_inet(column, take_counted(in));
        break;
    default:
        column_add_bytes(column, take_counted(in));
    }
}

static inline bool is_null(Span bits, size_t place)
{
    return bits.data[(place + NULL_BITS_OFFSET) / 8] >> ((place + NULL_BITS_OFFSET) % 8) & 1;
}

static inline bool decode_row(const Decoder *decoders, size_t sent_count, Span packet, Block *block)
{
    Cursor in = cursor_over(packet);

    cursor_u8(&in);

    Span nulls = cursor_take(&in, (sent_count + NULL_BITS_OFFSET + 7) / 8);
    for (size_t i = 0, place = 0; i < block->width && !in.failed;
         place += 1 + (decoders[i++].wire == WIRE_JSON)) {
        Column *column = &block->columns[i];
        if (is_null(nulls, place)) {
            column_end_cell(column, CELL_NULL);
            if (decoders[i].wire == WIRE_JSON && !is_null(nulls, place + 1))
                take_counted(&in);
        } else if (decoders[i].wire == WIRE_JSON) {
            Span text = take_counted(&in);
            in.failed |=
                is_null(nulls, place + 1) || !mysql_json_put_marked(&column->bytes, text, take_counted(&in));
            column_end_cell(column, CELL_VALUE);
        } else {
            decode_cell(&decoders[i], &in, column);
        }
    }
    return !in.failed && !in.left;
}

static unsigned integer_size(enum enum_field_types type)
{
    return type == MYSQL_TYPE_TINY                               ? 1
           : type == MYSQL_TYPE_SHORT || type == MYSQL_TYPE_YEAR ? 2
           : type == MYSQL_TYPE_INT24 || type == MYSQL_TYPE_LONG ? 4
           : type == MYSQL_TYPE_LONGLONG                         ? 8
                                                                 : 0;
}

static bool has_binary_json(const MysqlConnection *connection, const Field *field)
{
    return field->type == TYPE_JSON && !connection->mariadb;
}

static Decoder choose_decoder(const MysqlConnection *connection, const Field *field, const MYSQL_FIELD *sent)
{
    enum enum_field_types type = sent->type;
    bool decimal = type == MYSQL_TYPE_NEWDECIMAL;
    bool string = !decimal && ((int)type >= MYSQL_VECTOR_TYPE || type == MYSQL_TYPE_VARCHAR);
    Wire real = connection->mariadb ? WIRE_REAL_WITH_ONE_ZERO : WIRE_UNSIGNED;
    Wire wire = WIRE_UNFIT;

    switch (field->type) {
    case TYPE_INT:
    case TYPE_UINT:
        return (Decoder){!integer_size(type)           ? WIRE_UNFIT
                         : sent->flags & UNSIGNED_FLAG ? WIRE_UNSIGNED
                                                       : WIRE_SIGNED,
                         integer_size(type), 0};
    case TYPE_FLOAT32:
        return (Decoder){type == MYSQL_TYPE_FLOAT ? real : WIRE_UNFIT, sizeof(float), 0};
    case TYPE_FLOAT64:
        return (Decoder){type == MYSQL_TYPE_DOUBLE ? real : WIRE_UNFIT, sizeof(double), 0};
    case TYPE_DECIMAL64:
    case TYPE_DECIMAL:
        wire = !decimal ? WIRE_UNFIT : field->type == TYPE_DECIMAL ? WIRE_DECIMAL : WIRE_DECIMAL64;
        break;
    case TYPE_DATE:
        wire = type == MYSQL_TYPE_DATE ? WIRE_DATE : WIRE_UNFIT;
        break;
    case TYPE_TIME:
        wire = type == MYSQL_TYPE_TIME ? WIRE_TIME : WIRE_UNFIT;
        break;
    case TYPE_TIMESTAMP:
    case TYPE_INSTANT:
        wire = type == MYSQL_TYPE_DATETIME || type == MYSQL_TYPE_TIMESTAMP ? WIRE_MOMENT : WIRE_UNFIT;
        break;
    default:
        wire = !string                              ? WIRE_UNFIT
               : field->type == TYPE_UUID           ? WIRE_UUID
               : field->type == TYPE_INET           ? WIRE_INET
               : has_binary_json(connection, field) ? WIRE_JSON
                                                    : WIRE_BYTES;
    }
    return (Decoder){wire, 0, field->scale};
}

static void put_selection(Buffer *sql, const MysqlConnection *connection, const Field *field)
{
    const char *name = field->name;

    if (mysql_field_is(field, "enum") || mysql_field_is(field, "set") || mysql_field_is(field, "bit"))
        mysql_put(sql, "CAST(%I AS UNSIGNED)", name);
    else
        mysql_put(sql, "%I", name);
    if (has_binary_json(connection, field)) {
        buffer_put_string(sql, ", ");
        mysql_json_put_types(sql, name, connection->version >= 80000);
    }
}

/* Rows are taken from the packets as they are, which spares the library's copy of every value. */
static bool receive_rows(MysqlConnection *connection, MYSQL_STMT *statement, const Decoder *decoders,
                         RowSink *sink, GError **error)
{
    MYSQL *handle = connection->handle;
    size_t sent_count = mysql_stmt_field_count(statement);

    for (;;) {
        unsigned long size = mysql_net_read_packet(handle);
        if (size == packet_error || handle->net.read_pos[0] == END_OF_ROWS) {
            handle->status = MYSQL_STATUS_READY;
            statement->state = MYSQL_STMT_FETCH_DONE;
            return size != packet_error || mysql_fail(connection, error);
        }
        if (!decode_row(decoders, sent_count, (Span){handle->net.read_pos, size}, sink->block))
            return fail(error, ERROR_FAILED, "a row does not have the types that the catalog gives");
        if (!row_sink_end_row(sink, size, error))
            return false;
    }
}

static bool run_selection(MysqlConnection *connection, MYSQL_STMT *statement, const GPtrArray *fields,
                          Span sql, RowSink *sink, GError **error)
{
    g_autofree Decoder *decoders = g_new0(Decoder, fields->len);
    size_t place = 0;

    if (mysql_stmt_prepare(statement, (const char *)sql.data, sql.size) || mysql_stmt_execute(statement))
        return mysql_fail_with(connection, mysql_stmt_errno(statement), mysql_stmt_error(statement), error);
    FOR_EACH (Field, field, fields) {
        decoders[field_index] = choose_decoder(connection, field, &statement->fields[place]);
        if (decoders[field_index].wire == WIRE_UNFIT)
            return fail(error, ERROR_DIFFERENT, "the column \"%s\" is not of type %s", field->name,
                        mysql_field_type(field));
        place += 1 + (decoders[field_index].wire == WIRE_JSON);
    }
    return receive_rows(connection, statement, decoders, sink, error);
}

bool mysql_read_rows(MysqlConnection *connection, const GPtrArray *fields, const char *from, RowSink *sink,
                     GError **error)
{
    g_auto(Buffer) sql = {0};
    MYSQL_STMT *statement = mysql_stmt_init(connection->handle);

    if (!statement)
        return mysql_fail(connection, error);
    FOR_EACH (Field, field, fields) {
        buffer_put_string(&sql, field_index ? ", " : "SELECT ");
        put_selection(&sql, connection, field);
    }
    mysql_put(&sql, fields->len ? " %s" : "SELECT NULL %s", from);

    bool read = run_selection(connection, statement, fields, buffer_span(&sql), sink, error);
    /* Or else closing the statement would wait for all the other rows. */
    if (connection->handle->status != MYSQL_STATUS_READY) {
        shutdown(mysql_get_socket(connection->handle), SHUT_RDWR);
        connection->handle->status = MYSQL_STATUS_READY;
        statement->state = MYSQL_STMT_FETCH_DONE;
    }
    mysql_stmt_close(statement);
    return read;
}

static bool keep_rows(RowSink *sink G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

Block *mysql_read_block(MysqlConnection *connection, const GPtrArray *fields, const char *from,
                        GError **error)
{
    g_autoptr(Block) block = block_new(fields->len);
    RowSink sink = {.block = block, .block_bytes = SIZE_MAX, .take = keep_rows};

    FOR_EACH (Field, field, fields)
        block->columns[field_index].type = field->type;
    return mysql_read_rows(connection, fields, from, &sink, error) ? g_steal_pointer(&block) : NULL;
}

GPtrArray *table_pick_fields(const Table *table, const GArray *indexes)
{
    GPtrArray *fields = g_ptr_array_new();

    for (guint i = 0; i < indexes->len; i++)
        g_ptr_array_add(fields, table->fields->pdata[g_array_index(indexes, unsigned, i)]);
    return fields;
}
