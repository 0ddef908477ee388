#include "database/mysql/outline.h"

#include "database/mysql/catalog_parts.h"
#include "database/snapshot.h"

const char *mysql_stand_in_type(const char *type)
{
    static const char *const types[][2] = {{"uuid", "char(36) CHARACTER SET ascii"},
                                           {"inet4", "varchar(15) CHARACTER SET ascii"},
                                           {"inet6", "varchar(45) CHARACTER SET ascii"}};

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_strcmp0(type, types[i][0]) == 0)
            return types[i][1];
    return NULL;
}

char *mysql_common_type(const json_t *column)
{
    const char *type = json_get_string(column, "type");
    const char *charset = json_get_string(column, "mysql_charset");
    const json_t *labels = json_object_get(column, "labels");
    g_autofree char *whole = g_strdup(json_get_string(column, "column_type"));

    if (mysql_stand_in_type(type))
        return g_strdup(mysql_stand_in_type(type));
    if (strcmp(type, "json") == 0)
        return g_strdup("longtext CHARACTER SET utf8mb4");
    if (strcmp(type, "geomcollection") == 0)
        return g_strdup("geometrycollection");
    /* Display widths come and go with the version, and no two servers print binary labels alike. */
    if (strcmp(type, "year") == 0 || (g_str_has_suffix(type, "int") && !g_str_has_suffix(type, "point")) ||
        (labels && (!charset || strcmp(charset, "binary") == 0)))
        return g_strconcat(type, json_get_bool(column, "unsigned") ? " unsigned" : "", NULL);
    if (!labels && strstr(whole, " /*"))
        *strstr(whole, " /*") = '\0';
    return g_strconcat(whole, charset ? " CHARACTER SET " : NULL, charset, NULL);
}

typedef struct {
    json_t *entries;
    json_t *spellings; /* the source's names by their lower case, where this server keeps only that */
} Outline;

static const char *spelling_of(const Outline *outline, const char *name)
{
    const char *spelling = json_get_string(outline->spellings, name);

    return spelling ? spelling : name;
}

static bool read_spellings(MysqlConnection *connection, const Catalog *origin, json_t *spellings,
                           GError **error)
{
    g_autofree char *folding = mysql_select_text(connection, error, "SELECT @@lower_case_table_names = 1");

    FOR_EACH (Object, object, origin->objects) {
        const char *name = json_get_string(object->native, "name");
        if (!mysql_number(folding) ||
            !g_strv_contains((const char *const[]){"table", "view", "sequence", NULL}, object->kind))
            continue;

        g_autofree char *folded = g_utf8_strdown(name, -1);
        json_object_set_new(spellings, folded, json_string(name));
    }
    return folding != NULL;
}

static void put_names(GString *text, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        g_string_append_printf(text, "%s%s", i ? ", " : "(", name ? name : "");
    }
    g_string_append_c(text, ')');
}

static void add_entry(const Outline *outline, const char *kind, const char *owner, const char *name,
                      const char *definition)
{
    g_autofree char *key = g_strconcat(kind, " ", owner, ".", name, NULL);

    json_object_set_new(outline->entries, key, json_readable(definition));
}

static void add_columns(const Outline *outline, const char *table, const json_t *columns)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        g_autofree char *type = mysql_common_type(column);
        g_autofree char *definition =
            g_strconcat(type,
                        json_object_get(column, "generated") ? " generated"
                        : json_get_bool(column, "nullable")  ? ""
                                                             : " not null",
                        json_get_bool(column, "auto_increment") ? " auto_increment" : "", NULL);
        add_entry(outline, "column", table, json_get_string(column, "name"), definition);
    }
}

/* The indexes that table_ddl.c lets a target go without. */
static bool is_optional(const json_t *index)
{
    const json_t *columns = json_object_get(index, "columns");
    bool optional = json_string_is(index, "method", "FULLTEXT");

    for (size_t i = 0; i < json_array_size(columns); i++)
        optional |= json_is_null(json_array_get(columns, i));
    return optional;
}

static void add_indexes(const Outline *outline, const char *table, const json_t *indexes)
{
    for (size_t i = 0; i < json_array_size(indexes); i++) {
        const json_t *index = json_array_get(indexes, i);
        g_autoptr(GString) definition = g_string_new(json_get_bool(index, "unique") ? "unique " : "");
        put_names(definition, json_object_get(index, "columns"));
        if (!json_string_is(index, "name", MYSQL_STAGING_KEY))
            add_entry(outline, "index", table, json_get_string(index, "name"),
                      is_optional(index) ? OUTLINE_OPTIONAL : definition->str);
    }
}

static void add_foreign_keys(const Outline *outline, const char *table, const json_t *keys)
{
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        g_autoptr(GString) definition = g_string_new(NULL);
        put_names(definition, json_object_get(key, "columns"));
        g_string_append_printf(definition, " references %s ",
                               spelling_of(outline, json_get_string(key, "parent_name")));
        put_names(definition, json_object_get(key, "parent_columns"));
        g_string_append_printf(definition, " on delete %s on update %s", json_get_string(key, "on_delete"),
                               json_get_string(key, "on_update"));
        add_entry(outline, "constraint", table, json_get_string(key, "name"), definition->str);
    }
}

static void add_table(const Outline *outline, const char *label, const char *name, const json_t *described,
                      bool finished)
{
    g_autofree char *table = g_strconcat(label, ".", name, NULL);
    const char *engine = json_get_string(described, "engine");

    if (!finished && !mysql_holds_rows(json_get_string(described, "type"), engine))
        return;
    /* On MySQL, the one stands in for the other. */
    if (g_strcmp0(engine, "Aria") == 0 || g_strcmp0(engine, "MyISAM") == 0)
        engine = "MyISAM or Aria";
    add_entry(outline, "table", label, name, finished && engine ? engine : "");
    add_columns(outline, table, json_object_get(described, "columns"));
    add_indexes(outline, table, json_object_get(described, "indexes"));
    if (finished)
        add_foreign_keys(outline, table, json_object_get(described, "foreign_keys"));
}

/* An event that runs once removes itself, on either side. */
static bool add_programs(MysqlConnection *connection, const char *schema, const char *label,
                         const Outline *outline, GError **error)
{
    static const char *const queries[] = {
        "SELECT LOWER(routine_type), routine_name, '', '' FROM information_schema.routines WHERE routine_schema = %L",
        "SELECT 'trigger', trigger_name, CONCAT_WS(' ', action_timing, event_manipulation, 'ON '), event_object_table FROM information_schema.triggers WHERE event_object_schema = %L",
        "SELECT 'event', event_name, '', '' FROM information_schema.events WHERE event_schema = %L AND execute_at IS NULL AND ends IS NULL",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        g_autoptr(MYSQL_RES) result = mysql_select(connection, error, queries[i], schema);
        if (!result)
            return false;
        for (MYSQL_ROW row; (row = mysql_fetch_row(result));) {
            g_autofree char *definition = g_strconcat(row[2], spelling_of(outline, row[3]), NULL);
            add_entry(outline, row[0], label, row[1], definition);
        }
    }
    return true;
}

bool mysql_outline(MysqlConnection *connection, const char *schema, json_t *tables, const char *label,
                   const Catalog *origin, bool finished, json_t *entries, GError **error)
{
    g_autoptr(json_t) spellings = json_object();
    const Outline outline = {entries, spellings};
    const char *own_name = NULL;
    json_t *described = NULL;

    if (origin && !read_spellings(connection, origin, spellings, error))
        return false;
    json_object_foreach (tables, own_name, described) {
        const char *name = spelling_of(&outline, own_name);
        bool works = false;
        if (json_string_is(described, "type", "SEQUENCE"))
            add_entry(&outline, "sequence", label, name, "");
        else if (!json_string_is(described, "type", "VIEW"))
            add_table(&outline, label, name, described, finished);
        else if (finished && !mysql_view_works(connection, schema, name, &works, error))
            return false;
        if (works)
            add_entry(&outline, "view", label, name, "");
    }
    return !finished || add_programs(connection, schema, label, &outline, error);
}
