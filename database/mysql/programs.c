/* Routines, views, triggers and events, each with the session that it was written in. */
#include "database/mysql/catalog_parts.h"

#include <errmsg.h>
#include <mysqld_error.h>

static const char *value_named(MYSQL_RES *result, MYSQL_ROW row, const char *prefix)
{
    for (unsigned i = 0; i < mysql_num_fields(result); i++)
        if (g_str_has_prefix(mysql_fetch_field_direct(result, i)->name, prefix))
            return row[i];
    return NULL;
}

/* `kind` is the word that SHOW CREATE takes. */
static Object *add_program(MysqlConnection *connection, Catalog *catalog, const char *kind,
                           const char *schema, const char *name, GError **error)
{
    static const char *const settings[][2] = {{"sql_mode", "sql_mode"},
                                              {"time_zone", "time_zone"},
                                              {"charset", "character_set_client"},
                                              {"collation", "collation_connection"}};
    bool is_trigger = strcmp(kind, "trigger") == 0;
    g_autoptr(MYSQL_RES) result = mysql_select(connection, error, "SHOW CREATE %s %I.%I", kind, schema, name);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    const char *ddl = row ? value_named(result, row, is_trigger ? "SQL Original" : "Create ") : NULL;

    if (!result)
        return NULL;
    if (!ddl) {
        error_set(error, ERROR_DENIED, "this user may not read the %s %s.%s", kind, schema, name);
        error_add_hint(error, "Grant it %s.",
                       connection->mariadb || connection->version < 80020 ? "SELECT ON mysql.proc"
                                                                          : "SHOW_ROUTINE ON *.*");
        return NULL;
    }

    Object *object = mysql_add_object(catalog, kind, schema, name, ddl,
                                      strcmp(kind, "event") ? PHASE_FINISH : PHASE_ACCESS);
    object->drop = mysql_format("DROP %s %I", kind, name);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        if (value_named(result, row, settings[i][1]))
            json_object_set_new(object->native, settings[i][0],
                                json_string(value_named(result, row, settings[i][1])));
    return object;
}

/* The query gives each one's kind and name, and for a trigger its table. */
static bool add_listed(MysqlConnection *connection, Catalog *catalog, const char *schema, const char *query,
                       GError **error)
{
    g_autoptr(MYSQL_RES) result = mysql_select(connection, error, query, schema);

    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        /* MariaDB knows packages only in Oracle's mode, whose quotes do no harm to these. */
        bool is_package = g_str_has_prefix(row[0], "package");
        if (is_package && !mysql_run(connection, error, "SET sql_mode = 'ORACLE'"))
            return false;

        Object *object = add_program(connection, catalog, row[0], schema, row[1], error);
        if (!object ||
            (is_package && !mysql_run(connection, error, "SET sql_mode = %L", MYSQL_PINNED_SQL_MODE)))
            return false;
        if (mysql_num_fields(result) > 2)
            json_object_set_new(object->native, "on", json_string(row[2]));
    }
    return result != NULL;
}

bool mysql_add_triggers(MysqlConnection *connection, Catalog *catalog, const char *schema, GError **error)
{
    return add_listed(
        connection, catalog, schema,
        "SELECT 'trigger', trigger_name, event_object_table FROM information_schema.triggers WHERE event_object_schema = %L"
        " ORDER BY event_object_table, action_order, trigger_name",
        error);
}

bool mysql_add_events(MysqlConnection *connection, Catalog *catalog, const char *schema, GError **error)
{
    return add_listed(
        connection, catalog, schema,
        "SELECT 'event', event_name FROM information_schema.events WHERE event_schema = %L ORDER BY event_name",
        error);
}

static bool add_routines(MysqlConnection *connection, Catalog *catalog, const char *schema, GError **error)
{
    return add_listed(
        connection, catalog, schema,
        "SELECT LOWER(routine_type), routine_name FROM information_schema.routines WHERE routine_schema = %L ORDER BY 1, 2",
        error);
}

typedef struct {
    char *schema;
    char *name;
    char *quoted;
    char *query; /* which names every table with its database */
    bool visited;
} View;

static void view_free(void *data)
{
    View *view = data;

    g_free(view->schema);
    g_free(view->name);
    g_free(view->quoted);
    g_free(view->query);
    g_free(view);
}

static bool list_views(MysqlConnection *connection, const char *schema, GPtrArray *views, GError **error)
{
    g_autoptr(MYSQL_RES) result = mysql_select(
        connection, error,
        "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = %L ORDER BY table_name",
        schema);

    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        View view = {g_strdup(schema), g_strdup(row[0]), mysql_format("%I.%I", schema, row[0]),
                     g_strdup(row[1] ? row[1] : ""), false};
        g_ptr_array_add(views, g_memdup2(&view, sizeof view));
    }
    return result != NULL;
}

bool mysql_view_works(MysqlConnection *connection, const char *schema, const char *name, bool *works,
                      GError **error)
{
    *works = mysql_run(connection, error, "SHOW COLUMNS FROM %I.%I", schema, name);
    if (*works || error_is(*error, ERROR_CANCELLED) || IS_MYSQL_ERROR(connection->last_errno))
        return *works;
    /* Such a view can be created as it is, whoever may use it. */
    *works = connection->last_errno != ER_VIEW_INVALID;
    g_clear_error(error);
    return true;
}

static bool add_view(MysqlConnection *connection, Catalog *catalog, const GPtrArray *views, View *view,
                     GError **error)
{
    bool works = false;

    if (view->visited)
        return true;
    view->visited = true;
    FOR_EACH (View, other, views)
        if (!other->visited && strstr(view->query, other->quoted) &&
            !add_view(connection, catalog, views, other, error))
            return false;
    if (!mysql_view_works(connection, view->schema, view->name, &works, error))
        return false;
    if (works)
        return add_program(connection, catalog, "view", view->schema, view->name, error) != NULL;
    g_ptr_array_add(
        catalog->left_behind,
        g_strdup_printf("The view %s.%s refers to something that is not there, so no server can create it.",
                        view->schema, view->name));
    return true;
}

bool mysql_add_programs(MysqlConnection *connection, Catalog *catalog, const GPtrArray *databases,
                        GError **error)
{
    g_autoptr(GPtrArray) views = g_ptr_array_new_with_free_func(view_free);

    FOR_EACH (char, schema, databases)
        if (!add_routines(connection, catalog, schema, error) ||
            !list_views(connection, schema, views, error))
            return false;
    FOR_EACH (View, view, views)
        if (!add_view(connection, catalog, views, view, error))
            return false;
    FOR_EACH (char, schema, databases)
        if (!mysql_add_triggers(connection, catalog, schema, error) ||
            !mysql_add_events(connection, catalog, schema, error))
            return false;
    return true;
}
