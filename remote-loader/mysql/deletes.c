/* Removes rows by their keys, or without a key by all their values. */
#include "remote-loader/mysql/dml.h"

static bool delete_keyed(Session *session, const Table *table, const Block *rows, uint64_t *count,
                         GError **error)
{
    g_autoptr(GArray) key = bind_columns(table, table->key, rows->columns);

    for (size_t row = 0; row < rows->rows; row += MAX_LISTED_ROWS) {
        g_autofree char *condition = condition_of_keys(key, row, MIN(rows->rows, row + MAX_LISTED_ROWS));
        if (!delete_where(session, table, condition, count, error))
            return false;
    }
    return true;
}

static bool delete_copies(Session *session, const Table *table, const char *condition, uint64_t copies,
                          uint64_t *count, GError **error)
{
    g_autofree char *limited = mysql_format("%s LIMIT %u", condition, copies);

    return delete_where(session, table, limited, count, error);
}

/* Each DELETE may read the whole table, so one takes many rows, provided that each is stored just once. */
static bool delete_singles(Session *session, const Table *table, GPtrArray *conditions, const char *sieve,
                           uint64_t *count, GError **error)
{
    g_autofree char *name = mysql_table_name(session, table);
    g_auto(Buffer) any = {0};
    g_auto(Buffer) which = {0};
    g_autofree char *once = NULL;

    FOR_EACH (char, condition, conditions) {
        mysql_put(&any, "%s%s%s", condition_index ? " OR " : sieve, condition_index ? "" : " AND (",
                  condition);
        mysql_put(&which, " WHEN %s THEN %u", condition, (uint64_t)condition_index);
    }
    mysql_put(&any, ")");
    if (conditions->len > 2 &&
        !(once = mysql_select_text(mysql_of(session), error,
                                   "SELECT COUNT(*) = COUNT(DISTINCT CASE%s END) FROM %s WHERE %s",
                                   which.data, name, any.data)))
        return false;
    if (mysql_number(once))
        return delete_where(session, table, (const char *)any.data, count, error);
    FOR_EACH (char, condition, conditions)
        if (!delete_copies(session, table, condition, 1, count, error))
            return false;
    return true;
}

static bool rows_are_same(const Block *rows, size_t a, size_t b)
{
    for (size_t i = 0; i < rows->width; i++)
        if (!cells_are_same(&rows->columns[i], a, &rows->columns[i], b))
            return false;
    return true;
}

static bool delete_keyless(Session *session, const Table *table, const Block *rows, uint64_t *count,
                           GError **error)
{
    g_autoptr(GArray) fields = all_fields(table);
    g_autoptr(GArray) bindings = bind_columns(table, fields, rows->columns);
    g_autoptr(GPtrArray) singles = g_ptr_array_new_with_free_func(g_free);
    size_t full_bytes = dml_full_bytes(&(Dml){.session = session});

    for (size_t row = 0; row < rows->rows; g_ptr_array_set_size(singles, 0)) {
        size_t first = row;
        size_t singles_end = row;
        for (size_t end = 0, bytes = 0; row < MIN(rows->rows, first + MAX_LISTED_ROWS) && bytes < full_bytes;
             row = end) {
            g_autofree char *condition = condition_of_row(session, bindings, row);
            for (end = row + 1; end < rows->rows && rows_are_same(rows, row, end);)
                end++;
            bytes += strlen(condition) * (end - row);
            if (end > row + 1 && !delete_copies(session, table, condition, end - row, count, error))
                return false;
            if (end > row + 1)
                continue;
            g_ptr_array_add(singles, g_steal_pointer(&condition));
            singles_end = end;
        }

        g_autofree char *sieve = condition_of_lists(bindings, first, singles_end);
        if (!delete_singles(session, table, singles, sieve, count, error))
            return false;
    }
    return true;
}

bool mysql_delete_rows(Session *session, const Table *table, const Block *rows, uint64_t *count,
                       GError **error)
{
    return (table->key->len ? delete_keyed : delete_keyless)(session, table, rows, count, error);
}
