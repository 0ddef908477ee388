#include "database/mysql/connection.h"

#include <inttypes.h>

static const uint8_t escapes[256] = {
    [0] = '0', ['\t'] = 't', ['\n'] = 'n', ['\\'] = '\\', ['\''] = '\'',
};

void mysql_put_escaped(Buffer *out, Span bytes)
{
    enum { STRETCH_BYTES = 1 << 16 };

    for (size_t done = 0; done < bytes.size;) {
        size_t end = MIN(bytes.size, done + STRETCH_BYTES);
        uint8_t *to = buffer_room(out, 2 * (end - done));
        for (; done < end; done++) {
            uint8_t byte = bytes.data[done];
            if (G_UNLIKELY(escapes[byte])) {
                *to++ = '\\';
                byte = escapes[byte];
            }
            *to++ = byte;
        }
        out->size = (size_t)(to - out->data);
    }
}

static void put_name(Buffer *sql, const char *name)
{
    buffer_put_u8(sql, '`');
    for (; *name; name++) {
        if (*name == '`')
            buffer_put_u8(sql, '`');
        buffer_put_u8(sql, (uint8_t)*name);
    }
    buffer_put_u8(sql, '`');
}

static void put_all(Buffer *sql, const char *format, va_list arguments)
{
    for (; *format; format++) {
        if (*format != '%' || *++format == '%') {
            buffer_put_u8(sql, (uint8_t)*format);
        } else if (*format == 'I') {
            put_name(sql, va_arg(arguments, const char *));
        } else if (*format == 'L') {
            buffer_put_u8(sql, '\'');
            mysql_put_escaped(sql, span_of_string(va_arg(arguments, const char *)));
            buffer_put_u8(sql, '\'');
        } else if (*format == 'u') {
            char digits[24];
            g_snprintf(digits, sizeof digits, "%" PRIu64, va_arg(arguments, uint64_t));
            buffer_put_string(sql, digits);
        } else {
            buffer_put_string(sql, va_arg(arguments, const char *));
        }
    }
    *buffer_room(sql, 1) = '\0';
}

#define PUT_ARGUMENTS(sql, format)                                                                           \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        put_all(sql, format, arguments);                                                                     \
        va_end(arguments);                                                                                   \
    } while (0)

void mysql_put(Buffer *sql, const char *format, ...)
{
    PUT_ARGUMENTS(sql, format);
}

char *mysql_format(const char *format, ...)
{
    Buffer sql = {0};

    PUT_ARGUMENTS(&sql, format);
    return (char *)sql.data;
}

static bool send_statement(MysqlConnection *connection, Span sql, GError **error)
{
    /* The server would hang up without a word. */
    if (connection->max_packet_bytes && sql.size + 2 > connection->max_packet_bytes) {
        error_set(error, ERROR_FAILED,
                  "a statement of %zu bytes is larger than the server's max_allowed_packet", sql.size);
        return fail_hint(error, "Raise max_allowed_packet on that server, then rerun the same command.");
    }
    return mysql_real_query(connection->handle, (const char *)sql.data, sql.size) == 0 ||
           mysql_fail(connection, error);
}

static MYSQL_RES *take_result(MysqlConnection *connection, GError **error)
{
    MYSQL_RES *result = mysql_store_result(connection->handle);

    if (!result)
        mysql_fail(connection, error);
    return result;
}

bool mysql_run_span(MysqlConnection *connection, Span sql, GError **error)
{
    if (!send_statement(connection, sql, error))
        return false;
    if (!mysql_field_count(connection->handle))
        return true;

    g_autoptr(MYSQL_RES) dropped = take_result(connection, error);
    return dropped != NULL;
}

bool mysql_run(MysqlConnection *connection, GError **error, const char *format, ...)
{
    g_auto(Buffer) sql = {0};

    PUT_ARGUMENTS(&sql, format);
    return mysql_run_span(connection, buffer_span(&sql), error);
}

MYSQL_RES *mysql_select(MysqlConnection *connection, GError **error, const char *format, ...)
{
    g_auto(Buffer) sql = {0};

    PUT_ARGUMENTS(&sql, format);
    return send_statement(connection, buffer_span(&sql), error) ? take_result(connection, error) : NULL;
}

char *mysql_select_text(MysqlConnection *connection, GError **error, const char *format, ...)
{
    g_auto(Buffer) sql = {0};

    PUT_ARGUMENTS(&sql, format);

    g_autoptr(MYSQL_RES) result = mysql_select(connection, error, "%s", sql.data);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    return result ? g_strdup(row && row[0] ? row[0] : "") : NULL;
}
