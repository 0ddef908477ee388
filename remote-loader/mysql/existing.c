/* What an existing schema holds. */
#include "database/mysql/outline.h"
#include "remote-loader/mysql/target.h"

json_t *mysql_describe_target(Session *session, const char *schema, const char *name, GError **error)
{
    g_autoptr(json_t) tables =
        mysql_describe(mysql_of(session), mysql_local_schema(session, schema), name, error);
    json_t *described = json_object_get(tables, name);

    /* A server that folds names has it in lower case. */
    if (!described)
        described = json_object_iter_value(json_object_iter(tables));
    if (tables && !described)
        error_set(error, ERROR_NOT_FOUND, "the target has no table %s.%s", schema, name);
    return json_incref(described);
}

bool mysql_find_existing(Session *session, GPtrArray *found, GError **error)
{
    FOR_EACH (Table, table, session->target->catalog->tables) {
        g_autofree char *name = mysql_table_name(session, table);
        if (mysql_run(mysql_of(session), error, "SELECT 1 FROM %s LIMIT 0", name))
            g_ptr_array_add(found, table);
        else if (!error_absorb(error, ERROR_NOT_FOUND))
            return false;
    }
    return true;
}

static char *type_of_column(const json_t *described, const Field *field)
{
    const json_t *columns = json_object_get(described, "columns");

    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        if (g_ascii_strcasecmp(json_get_string(column, "name"), field->name) == 0)
            return json_object_get(column, "generated") ? g_strdup("generated") : mysql_common_type(column);
    }
    /* The server shows the columns of system versioning only if they were declared. */
    return json_get_bool(field->native, "period") && json_string_is(described, "type", "SYSTEM VERSIONED")
               ? mysql_common_type(field->native)
               : g_strdup("missing");
}

/* Text is loaded as bytes and labels by their place, so another type would give them another meaning. */
bool mysql_check_table(Session *session, const Table *table, GError **error)
{
    g_autoptr(json_t) described = mysql_describe_target(session, table->schema, table->name, error);
    g_autofree char *label = table_label(table);

    if (!described)
        return false;
    if (!mysql_holds_rows(json_get_string(described, "type"), json_get_string(described, "engine")))
        return fail(error, ERROR_FAILED, "%s is not a plain table on the target", label);
    FOR_EACH (Field, field, table->fields) {
        g_autofree char *wanted = mysql_common_type(field->native);
        g_autofree char *found = type_of_column(described, field);
        if (strcmp(wanted, found) != 0)
            return fail(error, ERROR_FAILED, "column \"%s\" of %s is %s on the source, and %s on the target",
                        field->name, label, wanted, found);
    }
    return true;
}

/* The names of the catalog's tables in that database, in lower case. */
static GHashTable *list_own_tables(const Catalog *catalog, const char *schema)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH (Table, table, catalog->tables)
        if (strcmp(table->schema, schema) == 0)
            g_hash_table_add(names, g_utf8_strdown(table->name, -1));
    return names;
}

static bool is_own_table(GHashTable *own, const char *name)
{
    g_autofree char *folded = g_utf8_strdown(name, -1);

    return g_hash_table_contains(own, folded);
}

/* Rows are loaded exactly once only where they commit with their record. */
static bool add_engines(MysqlConnection *connection, Catalog *obstacles, const char *schema, GHashTable *own,
                        GError **error)
{
    g_autoptr(MYSQL_RES) result = mysql_select(
        connection, error,
        "SELECT table_name, engine FROM information_schema.tables WHERE table_schema = %L AND engine <> 'InnoDB'",
        schema);

    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        g_autofree char *ddl = mysql_format("ALTER TABLE %I ENGINE=%I", row[0], row[1]);
        if (is_own_table(own, row[0]))
            mysql_add_object(obstacles, "engine of", schema, row[0], ddl, PHASE_FINISH)->drop =
                mysql_format("ALTER TABLE %I ENGINE=InnoDB", row[0]);
    }
    return result != NULL;
}

static bool add_obstacles(Session *session, Catalog *obstacles, const char *source_schema, GError **error)
{
    MysqlConnection *connection = mysql_of(session);
    const char *schema = mysql_local_schema(session, source_schema);
    g_autoptr(GHashTable) own = list_own_tables(session->target->catalog, source_schema);
    guint first = obstacles->objects->len;

    if (!add_engines(connection, obstacles, schema, own, error) ||
        !mysql_add_triggers(connection, obstacles, schema, error) ||
        !mysql_add_events(connection, obstacles, schema, error))
        return false;
    for (guint i = obstacles->objects->len; i-- > first;) {
        Object *object = obstacles->objects->pdata[i];
        const char *table = json_get_string(object->native, "on");
        json_object_set_new(object->native, "of_target", json_true());
        if (table && !is_own_table(own, table))
            g_ptr_array_remove_index(obstacles->objects, i);
    }
    return true;
}

bool mysql_find_obstacles(Session *session, Catalog *obstacles, GError **error)
{
    const json_t *databases = json_object_get(session->target->catalog->native, "databases");

    for (size_t i = 0; i < json_array_size(databases); i++)
        if (!add_obstacles(session, obstacles, json_string_value(json_array_get(databases, i)), error))
            return false;
    return true;
}
