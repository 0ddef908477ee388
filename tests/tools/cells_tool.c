/* Prints a stream's values exactly as it holds them, a line for each cell: table, the number in the row's
 * first column, column, state and bytes.
 *
 *   cells_tool STORE LOADER_KEY rows|changes
 *
 * "rows" are those of each table's newest copy, and "changes" the new images of inserts and updates. */
#include "stream/browse.h"

#include <inttypes.h>
#include <stdio.h>

static void print_row(const Table *table, const Column *columns, size_t row)
{
    FOR_EACH (Field, field, table->fields) {
        const Column *column = &columns[field_index];
        g_autofree char *value =
            column->states[row] == CELL_NULL || column->states[row] == CELL_ABSENT ? g_strdup("")
            : type_is_number(column->type) ? g_strdup_printf("%" PRId64, column->numbers[row])
                                           : hex_encode(column_bytes(column, row));
        printf("%s %" PRId64 " %s %u %s\n", table->name, columns[0].numbers[row], field->name,
               column->states[row], value);
    }
}

static bool print_block(void *table, const Block *rows, GError **error G_GNUC_UNUSED)
{
    for (size_t row = 0; row < rows->rows; row++)
        print_row(table, rows->columns, row);
    return true;
}

static bool print_change(void *context G_GNUC_UNUSED, uint64_t link G_GNUC_UNUSED,
                         const Catalog *catalog G_GNUC_UNUSED, const Table *table, Block *changes, size_t row,
                         GError **error G_GNUC_UNUSED)
{
    if (change_kind(changes, row) == CHANGE_INSERT || change_kind(changes, row) == CHANGE_UPDATE)
        print_row(table, changes_new_image(changes), row);
    return true;
}

static bool pass_commit(void *context G_GNUC_UNUSED, uint64_t link G_GNUC_UNUSED, int64_t time G_GNUC_UNUSED,
                        GError **error G_GNUC_UNUSED)
{
    return true;
}

static bool print_stream(Stream *stream, bool changes, GError **error)
{
    g_autoptr(Browser) browser = browser_new(stream);

    if (changes)
        return browser_read_chain(browser, &(ChangeOps){print_change, pass_commit}, NULL, error);
    if (!browser_read_chain(browser, NULL, NULL, error) || !stream_read_inventories(stream, error))
        return false;
    FOR_EACH (Table, table, browser_catalog(browser)->tables) {
        TableCopy copy;
        if (browser_find_copy(browser, table->id, &copy) &&
            !browser_read_copy(browser, &copy, print_block, table, error))
            return false;
    }
    return true;
}

int main(int count, char **arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_free);
    g_autofree char *key_text = NULL;

    if (count != 4 || !g_file_get_contents(arguments[2], &key_text, NULL, NULL))
        return ERROR_USAGE;
    g_ptr_array_add(devices, device_open(arguments[1], NULL, &error));

    g_autoptr(Keys) keys = error ? NULL : keys_parse(span_of_string(key_text), &error);
    g_autoptr(Stream) stream = keys ? stream_open(devices, &(StreamChoice){.keys = keys}, &error) : NULL;
    if (stream && print_stream(stream, strcmp(arguments[3], "changes") == 0, &error))
        return 0;
    g_printerr("%s\n", error->message);
    return ERROR_FAILED;
}
