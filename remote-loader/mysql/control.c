/* The control table. A value is JSON, in parts that fit a packet. Each part says how many there are, so those
 * left over from a longer value do no harm. */
#include "remote-loader/mysql/dml.h"

static const char *control_schema(Session *session)
{
    return mysql_local_schema(session, MYSQL_CONTROL_DATABASE);
}

bool mysql_control_create(Session *session, GError **error)
{
    MysqlConnection *connection = mysql_of(session);

    if ((connection->database ||
         mysql_run(connection, error, "CREATE DATABASE IF NOT EXISTS " MYSQL_CONTROL_DATABASE)) &&
        mysql_run(connection, error,
                  "CREATE TABLE IF NOT EXISTS %I." MYSQL_CONTROL_TABLE
                  " (kind varbinary(32), name varbinary(255), part int, parts int NOT NULL,"
                  " value mediumblob NOT NULL, PRIMARY KEY (kind, name, part)) ENGINE=InnoDB",
                  control_schema(session)))
        return true;
    return fail_within(error, "could not create the loader's control table: ");
}

json_t *mysql_control_read(Session *session, const char *kind, GError **error)
{
    g_autoptr(json_t) entries = json_object();
    g_auto(Buffer) text = {0};
    g_autoptr(MYSQL_RES) result = mysql_select(mysql_of(session), error,
                                               "SELECT name, part, parts, value FROM %I." MYSQL_CONTROL_TABLE
                                               " WHERE kind = %L ORDER BY name, part",
                                               control_schema(session), kind);
    uint64_t parts = 0;

    if (!result)
        return error_absorb(error, ERROR_NOT_FOUND) ? g_steal_pointer(&entries) : NULL;
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));) {
        uint64_t part = mysql_number(row[1]);
        if (part == 0) {
            parts = mysql_number(row[2]);
            text.size = 0;
        }
        buffer_put(&text, row[3], mysql_fetch_lengths(result)[3]);
        if (part + 1 == parts && json_object_set_new(entries, row[0],
                                                     json_loadb((const char *)text.data, text.size,
                                                                JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL))) {
            error_set(error, ERROR_DAMAGED, "the entry \"%s\" in " MYSQL_CONTROL_TABLE " is not JSON",
                      row[0]);
            return NULL;
        }
    }
    return g_steal_pointer(&entries);
}

static bool flush(Dml *dml, GError **error)
{
    if (!dml->sql.size)
        return true;
    buffer_put_string(&dml->sql, " ON DUPLICATE KEY UPDATE parts = VALUES(parts), value = VALUES(value)");
    return dml_run(dml, error);
}

static bool add_entry(Dml *dml, const char *kind, const char *key, Span text, GError **error)
{
    size_t part_bytes = dml_full_bytes(dml);
    uint64_t parts = (text.size + part_bytes - 1) / part_bytes;
    Cursor in = cursor_over(text);

    for (uint64_t part = 0; part < parts; part++) {
        mysql_put(&dml->sql, dml->sql.size ? ", " : "INSERT INTO %I." MYSQL_CONTROL_TABLE " VALUES ",
                  control_schema(dml->session));
        mysql_put(&dml->sql, "(%L, %L, %u, %u, _binary'", kind, key, part, parts);
        mysql_put_escaped(&dml->sql, cursor_take(&in, MIN(in.left, part_bytes)));
        buffer_put_string(&dml->sql, "')");
        if (dml_is_full(dml) && !flush(dml, error))
            return false;
    }
    return true;
}

bool mysql_control_write(Session *session, const char *kind, json_t *entries, GError **error)
{
    g_auto(Dml) dml = {.session = session};
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (entries, key, value) {
        char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        bool written = json_is_null(value)
                           ? mysql_run(mysql_of(session), error,
                                       "DELETE FROM %I." MYSQL_CONTROL_TABLE " WHERE kind = %L AND name = %L",
                                       control_schema(session), kind, key)
                           : add_entry(&dml, kind, key, span_of_string(text), error);
        free(text);
        if (!written)
            return false;
    }
    return flush(&dml, error);
}

bool mysql_control_drop(Session *session, GError **error)
{
    return mysql_run(mysql_of(session), error,
                     mysql_of(session)->database ? "DROP TABLE IF EXISTS " MYSQL_CONTROL_TABLE
                                                 : "DROP DATABASE IF EXISTS " MYSQL_CONTROL_DATABASE);
}
