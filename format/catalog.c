#include "format/catalog.h"

enum { OBJECT_ID_DIGITS = 20 };

static void field_free(void *data)
{
    Field *field = data;

    g_free(field->name);
    json_decref(field->native);
    g_free(field);
}

static void table_free(void *data)
{
    Table *table = data;

    g_free(table->schema);
    g_free(table->name);
    g_ptr_array_unref(table->fields);
    g_ptr_array_unref(table->computed);
    g_array_unref(table->key);
    g_free(table->why_not_streamed);
    json_decref(table->native);
    g_free(table);
}

static void object_free(void *data)
{
    Object *object = data;

    g_free(object->id);
    g_free(object->kind);
    g_free(object->name);
    g_free(object->ddl);
    g_free(object->validate);
    g_free(object->drop);
    g_ptr_array_unref(object->needs);
    json_decref(object->native);
    g_free(object);
}

Catalog *catalog_new(const char *engine, const char *database, const char *charset)
{
    Catalog *catalog = g_new0(Catalog, 1);

    catalog->version = 1;
    catalog->engine = g_strdup(engine);
    catalog->database = g_strdup(database);
    catalog->charset = g_strdup(charset);
    catalog->tables = g_ptr_array_new_with_free_func(table_free);
    catalog->objects = g_ptr_array_new_with_free_func(object_free);
    catalog->left_behind = g_ptr_array_new_with_free_func(g_free);
    catalog->native = json_object();
    catalog->table_index = g_hash_table_new(g_int_hash, g_int_equal);
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    if (!catalog)
        return;
    g_free(catalog->engine);
    g_free(catalog->database);
    g_free(catalog->charset);
    g_hash_table_unref(catalog->table_index);
    g_ptr_array_unref(catalog->tables);
    g_ptr_array_unref(catalog->objects);
    g_ptr_array_unref(catalog->left_behind);
    json_decref(catalog->native);
    g_free(catalog);
}

Table *catalog_add_table(Catalog *catalog, uint32_t id, const char *schema, const char *name)
{
    Table *table = g_new0(Table, 1);

    table->id = id;
    table->schema = g_strdup(schema);
    table->name = g_strdup(name);
    table->fields = g_ptr_array_new_with_free_func(field_free);
    table->computed = g_ptr_array_new_with_free_func(field_free);
    table->key = g_array_new(false, false, sizeof(unsigned));
    table->native = json_object();
    g_ptr_array_add(catalog->tables, table);
    g_hash_table_insert(catalog->table_index, &table->id, table);
    return table;
}

Field *table_add_field(Table *table, const char *name, ValueType type)
{
    Field *field = g_new0(Field, 1);

    field->name = g_strdup(name);
    field->type = type;
    field->native = json_object();
    g_ptr_array_add(table->fields, field);
    return field;
}

void table_mark_computed(Table *table)
{
    g_ptr_array_add(table->computed, g_ptr_array_steal_index(table->fields, table->fields->len - 1));
}

Object *catalog_add_object(Catalog *catalog, const char *kind, const char *name, const char *ddl, Phase phase,
                           ObjectRole role)
{
    Object *object = g_new0(Object, 1);
    g_autofree char *identity = g_strdup_printf("%s\n%s\n%d\n%s", kind, name, role, ddl);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);

    object->id = g_strndup(hash, OBJECT_ID_DIGITS);
    object->kind = g_strdup(kind);
    object->name = g_strdup(name);
    object->ddl = g_strdup(ddl);
    object->phase = phase;
    object->role = role;
    object->needs = g_ptr_array_new_with_free_func(g_free);
    object->native = json_object();
    g_ptr_array_add(catalog->objects, object);
    return object;
}

Table *catalog_table(const Catalog *catalog, uint32_t id)
{
    return g_hash_table_lookup(catalog->table_index, &id);
}

void catalog_remove_role(Catalog *catalog, ObjectRole role)
{
    for (guint i = catalog->objects->len; i-- > 0;)
        if (((Object *)catalog->objects->pdata[i])->role == role)
            g_ptr_array_remove_index(catalog->objects, i);
}

char *table_label(const Table *table)
{
    if (table->kind == TABLE_LARGE_OBJECTS)
        return g_strdup("large objects");

    g_autofree char *label = g_strconcat(table->schema, ".", table->name, NULL);
    return g_utf8_make_valid(label, -1);
}

Block *table_new_block(const Table *table)
{
    Block *block = block_new(table->fields->len);

    for (size_t i = 0; i < block->width; i++)
        block->columns[i].type = table_field(table, i)->type;
    return block;
}

bool table_fits_columns(const Table *table, const Block *block, size_t first)
{
    if (block->width < first + table->fields->len)
        return false;
    for (size_t i = 0; i < table->fields->len; i++)
        if (block->columns[first + i].type != table_field(table, i)->type)
            return false;
    return true;
}
