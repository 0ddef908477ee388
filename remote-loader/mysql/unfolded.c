/* Changes that cascade or patch JSON, and so depend on what is stored when their turn comes. */
#include "database/mysql/json.h"
#include "remote-loader/mysql/cascades.h"

static GArray *fields_in_image(const Table *table, const Column *image, size_t row, bool patches)
{
    GArray *fields = g_array_new(false, false, sizeof(unsigned));

    for (unsigned i = 0; i < table->fields->len; i++)
        if (patches ? image[i].states[row] == CELL_PATCH : image[i].states[row] != CELL_ABSENT)
            g_array_append_val(fields, i);
    return fields;
}

/* For the stored rows of these changes. Only a table with a key can have more than one. */
static char *identify(Session *session, const Table *table, Block *changes, size_t first, size_t end)
{
    const Column *image = changes_old_image(changes);

    if (table->key->len) {
        bool key_stays = image[table_key_field(table, 0)].states[first] == CELL_ABSENT;
        g_autoptr(GArray) key = bind_image(table, table->key, key_stays ? changes_new_image(changes) : image);
        return condition_of_keys(key, first, end);
    }

    g_autoptr(GArray) fields = fields_in_image(table, image, first, false);
    g_autoptr(GArray) bindings = bind_image(table, fields, image);
    g_autofree char *condition = condition_of_row(session, bindings, first);
    return mysql_format("%s LIMIT 1", condition);
}

/* Adds to `values` the one row that the update leaves, for these fields. */
static bool resolve_patches(Session *session, const Table *table, const Column *image, size_t row,
                            const char *condition, const GArray *fields, Block *values, GError **error)
{
    g_autoptr(GArray) patched = fields_in_image(table, image, row, true);
    g_auto(StoredRows) stored = {0};

    if (!stored_rows_read(&stored, session, table, patched, condition, error))
        return false;
    if (stored.block && stored.block->rows != 1)
        return fail_rows_missing(table, "update", 1, stored.block->rows, error);
    for (size_t i = 0; i < fields->len; i++) {
        unsigned field = g_array_index(fields, unsigned, i);
        Column *column = &values->columns[i];
        if (image[field].states[row] != CELL_PATCH) {
            column_add_cell(column, &image[field], row);
            continue;
        }

        Span json = column_bytes(&stored.image[field], 0);
        buffer_put(&column->bytes, json.data, json.size);
        if (!mysql_json_patch(&column->bytes, column_bytes(&image[field], row), error))
            return false;
        column_end_cell(column, CELL_VALUE);
    }
    return true;
}

static bool apply_update(Session *session, const Table *table, Block *changes, size_t row,
                         const char *condition, uint64_t *count, GError **error)
{
    const Column *image = changes_new_image(changes);
    g_autoptr(GArray) fields = fields_in_image(table, image, row, false);
    g_autoptr(Block) values = delta_new_block(table, false, fields);
    g_autoptr(GArray) bindings = bind_columns(table, fields, values->columns);

    return resolve_patches(session, table, image, row, condition, fields, values, error) &&
           cascade_update(session, table, condition, bindings, 0,
                          changes->columns[CHANGE_OPERATION].numbers[row] & CHANGE_CASCADES, count, error);
}

bool mysql_apply_unfolded(Session *session, const Table *table, Block *changes, size_t first, size_t count,
                          GError **error)
{
    for (size_t row = first, end = 0; row < first + count; row = end) {
        bool deleting = change_kind(changes, row) == CHANGE_DELETE;
        /* Deletes in a row can go together: each found its row, so none cascaded to a later one. */
        for (end = row + 1; deleting && table->key->len && end < MIN(first + count, row + MAX_LISTED_ROWS) &&
                            change_kind(changes, end) == CHANGE_DELETE;)
            end++;

        g_autofree char *condition = identify(session, table, changes, row, end);
        uint64_t found = 0;
        if (deleting ? !cascade_delete(session, table, condition, &found, error)
                     : !apply_update(session, table, changes, row, condition, &found, error))
            return false;
        if (found != end - row)
            return fail_rows_missing(table, deleting ? "delete" : "update", end - row, found, error);
    }
    return true;
}
