/* The programs through which a statement may write to a migrated table that it does not name. */
#include "local-agent/mysql/source.h"

enum { KIND, SCHEMA, NAME, BODY };

static void note_program(MYSQL_ROW row, GHashTable *databases, Detours *detours)
{
    g_autofree char *schema = g_utf8_casefold(row[SCHEMA], -1);

    if (g_hash_table_contains(databases, schema))
        g_hash_table_add(detours->names, g_utf8_casefold(row[NAME], -1));
    else if (!detours->outsider && row[BODY] && strcmp(schema, "sys") != 0 && strcmp(schema, "mysql") != 0 &&
             query_mentions(&(Query){.text = span_of_string(row[BODY])}, databases))
        detours->outsider = g_strdup_printf("%s %s.%s", row[KIND], row[SCHEMA], row[NAME]);
}

bool mysql_find_detours(void *context, const Catalog *catalog, Detours *detours, GError **error)
{
    static const char *const queries[] = {
        "SELECT 'the routine', routine_schema, routine_name, routine_definition FROM information_schema.routines",
        "SELECT 'a trigger on', trigger_schema, event_object_table, action_statement FROM information_schema.triggers",
        "SELECT 'the view', table_schema, table_name, view_definition FROM information_schema.views",
    };
    g_autoptr(GHashTable) databases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH (Table, table, catalog->tables)
        g_hash_table_add(databases, g_utf8_casefold(table->schema, -1));
    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        g_autoptr(MYSQL_RES) programs = mysql_select(context, error, queries[i]);
        if (!programs)
            return false;
        for (MYSQL_ROW row; (row = mysql_fetch_row(programs));)
            note_program(row, databases, detours);
    }
    return true;
}
