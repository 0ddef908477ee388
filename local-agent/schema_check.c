/* Whether the source still is what the stream's catalog says. */
#include "local-agent/agent_internal.h"

#include "base/words.h"

json_t *catalog_without_ddl(const Catalog *catalog)
{
    json_t *json = catalog_to_json(catalog);
    size_t index = 0;
    json_t *object = NULL;

    /* DDL can hold passwords. An object's id tells whether it has changed. */
    json_array_foreach (json_object_get(json, "objects"), index, object) {
        json_object_set_new(object, "ddl", json_string(""));
        json_object_del(object, "validate");
        json_object_del(object, "drop");
    }
    return json;
}

static json_t *table_definition(const Table *table)
{
    json_t *shallow = table_to_json(table);
    json_t *definition = json_deep_copy(shallow);

    json_decref(shallow);
    json_object_del(definition, "size_bytes");
    json_object_del(json_object_get(definition, "native"), TABLE_GENERATION);
    return definition;
}

static void add_difference(GPtrArray *differences, const char *kind, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(kind, -1);
    g_autofree char *raw = g_strconcat(lower, " ", name, NULL);
    g_autofree char *text = g_utf8_make_valid(raw, -1);

    if (!g_ptr_array_find_with_equal_func(differences, text, g_str_equal, NULL))
        g_ptr_array_add(differences, g_steal_pointer(&text));
}

static void compare_tables(const Catalog *these, const Catalog *others, GHashTable *stale,
                           GPtrArray *differences)
{
    FOR_EACH (Table, table, these->tables) {
        const Table *other = catalog_table(others, table->id);
        g_autoptr(json_t) definition = table_definition(table);
        g_autoptr(json_t) other_definition = other ? table_definition(other) : NULL;
        g_autofree char *label = table_label(table);
        if (table->kind == TABLE_ROWS && !json_equal(definition, other_definition))
            add_difference(differences, "table", label);
        else if (!other || json_get_int(table->native, TABLE_GENERATION) !=
                               json_get_int(other->native, TABLE_GENERATION))
            g_hash_table_add(stale, GUINT_TO_POINTER(table->id));
    }
}

/* The loader has not yet made the objects of the late phases, so those may change freely. */
static bool compare_objects(const Catalog *these, const Catalog *others, GPtrArray *differences)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    bool same = true;

    FOR_EACH (Object, object, others->objects)
        g_hash_table_add(ids, object->id);
    FOR_EACH (Object, object, these->objects) {
        if (g_hash_table_contains(ids, object->id))
            continue;
        same = false;
        if (object->phase < PHASE_FINISH)
            add_difference(differences, object->kind, object->name);
    }
    return same;
}

bool schema_compare(const Catalog *known, const Catalog *now, GHashTable *stale, bool *changed,
                    GError **error)
{
    g_autoptr(GPtrArray) differences = g_ptr_array_new_with_free_func(g_free);

    compare_tables(known, now, stale, differences);
    compare_tables(now, known, stale, differences);
    *changed = g_hash_table_size(stale) > 0;
    *changed |= !compare_objects(known, now, differences);
    *changed |= !compare_objects(now, known, differences);
    if (!differences->len)
        return true;

    g_autofree char *list = words_list(differences);
    error_set(error, ERROR_FAILED, "the source's schema has changed since the export began: %s", list);
    return fail_hint(error, HINT_SCHEMA_CHANGED);
}

static bool table_by_name(const Catalog *catalog, const char *name, GHashTable *ids, GError **error)
{
    unsigned matches = 0;
    uint32_t id = 0;

    FOR_EACH (Table, table, catalog->tables) {
        g_autofree char *label = table_label(table);
        if (strcmp(label, name) == 0 || strcmp(table->name, name) == 0) {
            id = table->id;
            matches++;
        }
    }
    if (matches == 1) {
        g_hash_table_add(ids, GUINT_TO_POINTER(id));
        return true;
    }
    error_set(error, ERROR_USAGE, "the migration has %s table \"%s\"", matches ? "more than one" : "no",
              name);
    return fail_hint(error,
                     "Name it as `dbferry status source --json` does. Partitions go by their own names.");
}

bool tables_by_name(const Catalog *catalog, const GPtrArray *names, GHashTable *ids, GError **error)
{
    FOR_EACH (char, name, names)
        if (!table_by_name(catalog, name, ids, error))
            return false;
    return true;
}
