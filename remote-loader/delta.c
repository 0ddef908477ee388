#include "remote-loader/delta.h"

#include "base/words.h"

static void row_set_free(void *data)
{
    RowSet *set = data;

    g_array_unref(set->fields);
    block_unref(set->block);
    g_free(set);
}

Delta *delta_new(const Table *table)
{
    Delta delta = {.table = table,
                   .updates = g_ptr_array_new_with_free_func(row_set_free),
                   .inserts = g_ptr_array_new_with_free_func(row_set_free)};

    return g_memdup2(&delta, sizeof delta);
}

Block *delta_new_block(const Table *table, bool keyed, const GArray *fields)
{
    size_t keys = keyed ? table->key->len : 0;
    Block *block = block_new(keys + (fields ? fields->len : 0));

    for (size_t i = 0; i < keys; i++)
        block->columns[i].type = table_field(table, table_key_field(table, i))->type;
    for (guint i = 0; fields && i < fields->len; i++)
        block->columns[keys + i].type = table_field(table, g_array_index(fields, unsigned, i))->type;
    return block;
}

RowSet *row_sets_add(GPtrArray *sets, GArray *fields, Block *block)
{
    RowSet *set = g_memdup2(&(RowSet){g_array_ref(fields), block_ref(block)}, sizeof(RowSet));

    g_ptr_array_add(sets, set);
    return set;
}

GArray *all_fields(const Table *table)
{
    GArray *fields = g_array_new(false, false, sizeof(unsigned));

    for (unsigned i = 0; i < table->fields->len; i++)
        g_array_append_val(fields, i);
    return fields;
}

void delta_free(Delta *delta)
{
    if (!delta)
        return;
    block_unref(delta->deletes);
    g_ptr_array_unref(delta->updates);
    g_ptr_array_unref(delta->inserts);
    g_free(delta);
}

bool fail_rows_missing(const Table *table G_GNUC_UNUSED, const char *verb, uint64_t wanted, uint64_t found,
                       GError **error)
{
    return fail(error, ERROR_DIFFERENT, "the target has %s to %s, and the source had %" G_GUINT64_FORMAT,
                words_count(found, "row").text, verb, wanted);
}
