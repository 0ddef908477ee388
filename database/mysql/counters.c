/* What changes on a source beside its rows: counters, and the schema. */
#include "database/mysql/catalog.h"
#include "database/mysql/describe.h"

#include <xxhash.h>

static bool read_sequence(MysqlConnection *connection, const char *schema, const char *name, json_t *counters,
                          GError **error)
{
    g_autoptr(MYSQL_RES) result =
        mysql_select(connection, error, "SELECT next_not_cached_value, cycle_count FROM %I.%I", schema, name);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;

    if (row)
        json_array_append_new(counters, json_pack("{ss ss ss ss}", "schema", schema, "name", name, "next",
                                                  row[0], "round", row[1]));
    return result != NULL;
}

json_t *mysql_read_counters(MysqlConnection *connection, const Catalog *catalog, GError **error)
{
    const json_t *databases = json_object_get(catalog->native, "databases");
    g_autoptr(json_t) counters = json_array();

    for (size_t i = 0; i < json_array_size(databases); i++) {
        const char *schema = json_string_value(json_array_get(databases, i));
        g_autoptr(MYSQL_RES) result = mysql_select(
            connection, error,
            "SELECT table_name, table_type, engine, auto_increment FROM information_schema.tables WHERE table_schema = %L ORDER BY 1",
            schema);
        if (!result)
            return NULL;
        for (MYSQL_ROW row; (row = mysql_fetch_row(result));) {
            if (strcmp(row[1], "SEQUENCE") == 0 &&
                !read_sequence(connection, schema, row[0], counters, error))
                return NULL;
            if (row[3] && mysql_holds_rows(row[1], row[2]))
                json_array_append_new(
                    counters, json_pack("{ss ss ss}", "schema", schema, "name", row[0], "next", row[3]));
        }
    }
    return g_steal_pointer(&counters);
}

/* The rows come in no set order, so their hashes are added up. */
static bool add_hashes(MysqlConnection *connection, const char *query, const char *schema, uint64_t *sum,
                       GError **error)
{
    g_autoptr(MYSQL_RES) result = mysql_select(connection, error, query, schema);

    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        uint64_t hash = XXH3_64bits(schema, strlen(schema));
        for (unsigned i = 0; i < mysql_num_fields(result); i++)
            hash = XXH3_64bits_withSeed(row[i], mysql_fetch_lengths(result)[i], hash + !row[i]);
        *sum += hash;
    }
    return result != NULL;
}

char *mysql_schema_stamp(MysqlConnection *connection, GError **error)
{
    static const char *const queries[] = {
        "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name = %L",
        "SELECT table_name, table_type, engine, table_collation, create_options, table_comment FROM information_schema.tables WHERE table_schema = %L",
        "SELECT table_name, ordinal_position, column_name, column_type, is_nullable, collation_name, column_default, extra, generation_expression, column_comment FROM information_schema.columns WHERE table_schema = %L",
        "SELECT table_name, index_name, seq_in_index, column_name, non_unique, sub_part FROM information_schema.statistics WHERE table_schema = %L",
        "SELECT table_name, constraint_name, constraint_type FROM information_schema.table_constraints WHERE table_schema = %L",
        "SELECT table_name, constraint_name, update_rule, delete_rule FROM information_schema.referential_constraints WHERE constraint_schema = %L",
        "SELECT table_name, partition_name, subpartition_name, partition_description FROM information_schema.partitions WHERE table_schema = %L AND partition_name IS NOT NULL",
        "SELECT table_name, view_definition, definer FROM information_schema.views WHERE table_schema = %L",
        "SELECT routine_name, routine_definition, last_altered FROM information_schema.routines WHERE routine_schema = %L",
        "SELECT trigger_name, action_statement, created FROM information_schema.triggers WHERE event_object_schema = %L",
        "SELECT event_name, event_definition, last_altered FROM information_schema.events WHERE event_schema = %L",
    };
    g_autoptr(GPtrArray) databases = mysql_list_databases(connection, error);
    uint64_t sum = 0;

    if (!databases)
        return NULL;
    FOR_EACH (char, schema, databases)
        for (size_t i = 0; i < G_N_ELEMENTS(queries); i++)
            if (!add_hashes(connection, queries[i], schema, &sum, error))
                return NULL;
    return mysql_format("%u", sum);
}
