#include "remote-loader/mysql/cascades.h"

#include "database/mysql/values.h"

enum { PAGE_ROWS = 20000 };

/* A foreign key that acts, from its parent's side. */
typedef struct {
    const Table *child;
    const json_t *columns; /* the child's names */
    GArray *fields;        /* the parent's */
    bool sets_null;
} Cascade;

static void cascade_clear(void *cascade)
{
    g_array_unref(((Cascade *)cascade)->fields);
}

/* For a delete if `values` is NULL. A child that is not streamed is copied again anyway. */
static GArray *list_cascades(Session *session, const Table *table, const GArray *values)
{
    const json_t *keys = json_object_get(table->native, "cascades");
    const char *event = values ? "on_update" : "on_delete";
    GArray *cascades = g_array_new(false, false, sizeof(Cascade));

    g_array_set_clear_func(cascades, cascade_clear);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        const json_t *fields = json_object_get(key, "fields");
        Cascade cascade = {catalog_table(session->target->catalog, (uint32_t)json_get_int(key, "child")),
                           json_object_get(key, "columns"), g_array_new(false, false, sizeof(unsigned)),
                           json_string_is(key, event, "SET NULL")};
        bool touched = !values;
        for (size_t part = 0; part < json_array_size(fields); part++) {
            unsigned field = (unsigned)json_integer_value(json_array_get(fields, part));
            g_array_append_val(cascade.fields, field);
            touched = touched || binding_named(values, table_field(table, field)->name);
        }
        if (touched && !json_string_is(key, event, "RESTRICT") && !cascade.child->why_not_streamed)
            g_array_append_val(cascades, cascade);
        else
            cascade_clear(&cascade);
    }
    return cascades;
}

/* Reads the key, and what the cascades refer to. */
static bool read_parents(StoredRows *stored, Session *session, const Table *table, const GArray *cascades,
                         const char *condition, GError **error)
{
    g_autoptr(GArray) fields = g_array_copy(table->key);

    for (size_t i = 0; i < cascades->len; i++) {
        const GArray *referenced = g_array_index(cascades, Cascade, i).fields;
        g_array_append_vals(fields, referenced->data, referenced->len);
    }
    return stored_rows_read(stored, session, table, fields, condition, error);
}

/* The parent's cells under the child's names. */
static GArray *bind_child(const Cascade *cascade, const Table *parent, const Column *image)
{
    GArray *bindings = bind_image(parent, cascade->fields, image);

    for (size_t i = 0; i < bindings->len; i++)
        g_array_index(bindings, Binding, i).name = json_string_value(json_array_get(cascade->columns, i));
    return bindings;
}

static bool set_null(Session *session, const Cascade *cascade, const GArray *references,
                     const char *condition, GError **error)
{
    const Column null = {
        .type = TYPE_INT, .count = 1, .states = &(uint8_t){CELL_NULL}, .numbers = &(int64_t){0}};
    g_autoptr(GArray) nulls = g_array_copy((GArray *)references);

    for (size_t i = 0; i < nulls->len; i++)
        g_array_index(nulls, Binding, i).column = &null;
    return cascade_update(session, cascade->child, condition, nulls, 0, true, &(uint64_t){0}, error);
}

static bool follow_deletes(Session *session, const Table *table, const Cascade *cascade,
                           const StoredRows *parents, GError **error)
{
    g_autoptr(GArray) references = bind_child(cascade, table, parents->image);
    size_t rows = parents->block->rows;

    for (size_t row = 0; row < rows; row += MAX_LISTED_ROWS) {
        g_autofree char *condition = condition_of_keys(references, row, MIN(rows, row + MAX_LISTED_ROWS));
        if (cascade->sets_null ? !set_null(session, cascade, references, condition, error)
                               : !cascade_delete(session, cascade->child, condition, &(uint64_t){0}, error))
            return false;
    }
    return true;
}

/* Parents go before their children, so a cycle comes to an end. */
bool cascade_delete(Session *session, const Table *table, const char *condition, uint64_t *count,
                    GError **error)
{
    g_autoptr(GArray) cascades = list_cascades(session, table, NULL);
    g_autofree char *page =
        mysql_format(table->key->len ? "%s LIMIT %u" : "%s", condition, (uint64_t)PAGE_ROWS);

    if (!cascades->len)
        return delete_where(session, table, condition, count, error);
    for (bool more = true; more;) {
        g_auto(StoredRows) parents = {0};
        if (!read_parents(&parents, session, table, cascades, page, error))
            return false;
        more = table->key->len && parents.block->rows == PAGE_ROWS;
        if (more ? !mysql_delete_rows(session, table, parents.block, count, error)
                 : parents.block->rows && !delete_where(session, table, condition, count, error))
            return false;
        for (size_t i = 0; i < cascades->len; i++)
            if (!follow_deletes(session, table, &g_array_index(cascades, Cascade, i), &parents, error))
                return false;
    }
    return true;
}

/* Adds the cell as InnoDB stores it in that field, and says whether it differs from the one that was there.
 * A char is padded to its length in bytes, and a varchar that refers to it gets the padding too. */
static bool add_as_stored(Column *to, const Binding *old, size_t old_row, const Column *value, size_t row)
{
    const char *charset = json_get_string(old->field->native, "charset");

    to->type = value->type;
    if (!mysql_field_is(old->field, "char") || value->states[row] != CELL_VALUE ||
        (charset && (g_str_has_suffix(charset, "BE") || g_str_has_suffix(charset, "LE")))) {
        column_add_cell(to, value, row);
        return !cells_are_same(old->column, old_row, value, row);
    }

    Span text = column_bytes(value, row);
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    buffer_put(&to->bytes, text.data, text.size);
    while (to->bytes.size < (size_t)json_get_int(old->field->native, "length"))
        buffer_put_u8(&to->bytes, ' ');
    column_end_cell(to, CELL_VALUE);
    return !span_equal(text, column_bytes(old->column, old_row));
}

/* Children are found by collation, but a column counts as changed, and is passed on, by its bytes. */
static bool follow_update(Session *session, const Table *table, const Cascade *cascade,
                          const StoredRows *parents, size_t parent, const GArray *values, size_t row,
                          GError **error)
{
    g_autoptr(GArray) references = bind_child(cascade, table, parents->image);
    g_autoptr(GArray) changed = g_array_new(false, false, sizeof(Binding));
    g_autoptr(Block) passed = block_new(references->len);

    for (size_t i = 0; i < references->len; i++) {
        const Binding *reference = binding_at(references, i);
        const Binding *value = binding_named(values, reference->field->name);
        if (value && add_as_stored(&passed->columns[i], reference, parent, value->column, row))
            g_array_append_vals(changed, &(Binding){reference->name, reference->field, &passed->columns[i]},
                                1);
    }
    if (!changed->len)
        return true;

    g_autofree char *condition = condition_of_keys(references, parent, parent + 1);
    return cascade->sets_null
               ? set_null(session, cascade, references, condition, error)
               : cascade_update(session, cascade->child, condition, changed, 0, true, &(uint64_t){0}, error);
}

bool cascade_update(Session *session, const Table *table, const char *condition, const GArray *values,
                    size_t row, bool cascading, uint64_t *count, GError **error)
{
    g_autoptr(GArray) cascades = list_cascades(session, table, values);
    g_auto(StoredRows) parents = {0};
    g_auto(Dml) dml = {.session = session};

    if ((cascading && cascades->len && !read_parents(&parents, session, table, cascades, condition, error)) ||
        !dml_put_update(&dml, table, values, row, error))
        return false;
    mysql_put(&dml.sql, " WHERE %s", condition);
    if (!dml_run(&dml, error))
        return false;
    *count += dml.affected;
    for (size_t parent = 0; parents.block && parent < parents.block->rows; parent++)
        for (size_t i = 0; i < cascades->len; i++)
            if (!follow_update(session, table, &g_array_index(cascades, Cascade, i), &parents, parent, values,
                               row, error))
                return false;
    return true;
}
