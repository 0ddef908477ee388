/* New rows go in by LOAD DATA, or by INSERT where that is off, not worth it or not exact. */
#include "database/mysql/json.h"
#include "database/mysql/values.h"
#include "remote-loader/mysql/dml.h"

enum { MIN_LOADED_ROWS = 32, INFILE_BYTES = 1 << 20 };

bool mysql_clear_table(Session *session, const Table *table, GError **error)
{
    MysqlConnection *connection = mysql_of(session);
    bool versioned = json_get_bool(table->native, "versioned");
    g_autofree char *name = mysql_table_name(session, table);
    g_autofree char *filled = mysql_select_text(connection, error, "SELECT 1 FROM %s%s LIMIT 1", name,
                                                versioned ? " FOR SYSTEM_TIME ALL" : "");

    if (!filled || !*filled)
        return filled != NULL;
    return versioned ? mysql_run(connection, error, "DELETE FROM %s", name) &&
                           mysql_run(connection, error, "DELETE HISTORY FROM %s", name)
                     : mysql_run(connection, error, "TRUNCATE %s", name);
}

/* The file is binary, so that text stays in each column's character set. NULL if the column takes it so. */
static const char *conversion_of(Session *session, const Field *field)
{
    /* As text, a number might be taken for a label. */
    if (mysql_field_is(field, "enum") || mysql_field_is(field, "set") || mysql_field_is(field, "bit"))
        return "%I = CAST(@f%u AS UNSIGNED)";
    if (is_binary_json(session, field) || field->type == TYPE_UUID || field->type == TYPE_INET)
        return "%I = CONVERT(@f%u USING utf8mb4)";
    return NULL;
}

static void put_load(Dml *dml, const Table *table, const GArray *bindings)
{
    g_autofree char *name = mysql_table_name(dml->session, table);
    g_auto(Buffer) conversions = {0};

    dml->partial = bindings->len < table->fields->len;
    mysql_put(&dml->sql, "LOAD DATA LOCAL INFILE 'rows' INTO TABLE %s CHARACTER SET binary (", name);
    for (uint64_t i = 0; i < bindings->len; i++) {
        const Binding *binding = binding_at(bindings, i);
        const char *conversion = conversion_of(dml->session, binding->field);
        buffer_put_string(&dml->sql, i ? ", " : "");
        if (conversion) {
            mysql_put(&dml->sql, "@f%u", i);
            buffer_put_string(&conversions, conversions.size ? ", " : " SET ");
            mysql_put(&conversions, conversion, binding->name, i);
        } else {
            mysql_put(&dml->sql, "%I", binding->name);
        }
    }
    buffer_put_u8(&dml->sql, ')');
    buffer_put(&dml->sql, conversions.data, conversions.size);
}

static void put_line(Dml *dml, Buffer *file, const GArray *bindings, size_t row)
{
    for (size_t i = 0; i < bindings->len; i++) {
        const Binding *binding = binding_at(bindings, i);
        if (binding->column->states[row] != CELL_VALUE)
            buffer_put_string(file, "\\N");
        else if (type_is_number(binding->field->type))
            mysql_put_number(file, binding->field, binding->column->numbers[row]);
        else
            mysql_put_bytes(file, binding->field, binding->column, row);
        if (binding->field->type == TYPE_UINT)
            dml_expect_warning(dml, binding, row);
        buffer_put_u8(file, i + 1 < bindings->len ? '\t' : '\n');
    }
}

/* The first row from `row` on with JSON that its text alone would not give back. */
static size_t end_of_plain_rows(Session *session, const GArray *bindings, size_t row, size_t end)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();

    for (size_t i = 0; i < bindings->len; i++)
        if (is_binary_json(session, binding_at(bindings, i)->field))
            g_ptr_array_add(columns, (void *)binding_at(bindings, i)->column);
    for (; columns->len && row < end; row++)
        FOR_EACH (Column, column, columns)
            if (!mysql_json_is_plain(column_bytes(column, row)))
                return row;
    return end;
}

bool mysql_insert_rows(Session *session, const Table *table, const GArray *fields, const Block *rows,
                       GError **error)
{
    g_autoptr(GArray) bindings = bind_columns(table, fields, rows->columns);
    g_auto(Dml) dml = {.session = session};
    g_auto(Buffer) file = {0};
    bool may_load = ((MysqlSession *)session)->local_infile && fields->len;

    for (size_t row = 0, plain_end = 0; row < rows->rows;) {
        size_t first = row;
        if (may_load && plain_end <= row)
            plain_end = end_of_plain_rows(session, bindings, row, rows->rows);
        if (plain_end >= row + MIN_LOADED_ROWS) {
            put_load(&dml, table, bindings);
            for (file.size = 0;
                 row < plain_end && file.size < INFILE_BYTES && !dml_expects_many_warnings(&dml); row++)
                put_line(&dml, &file, bindings, row);
            mysql_of(session)->infile = buffer_span(&file);
        } else if (!dml_put_insert(&dml, table, bindings, &row, rows->rows, error)) {
            return false;
        }

        bool stored = dml_run(&dml, error);
        mysql_of(session)->infile = (Span){0};
        if (!stored)
            return false;
        if (dml.affected != row - first)
            return fail(error, ERROR_REJECTED, "the server stored %" G_GUINT64_FORMAT " of %zu rows",
                        dml.affected, row - first);
    }
    return true;
}
