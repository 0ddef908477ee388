#include "local-agent/mysql/scope.h"

#include "local-agent/mysql/wire.h"

typedef struct {
    const Table *table;
    RowDecoder *decoder; /* made when first needed */
} Entry;

struct Scope {
    const Catalog *catalog;
    ChangesLane *lane;
    bool fold_case;
    GHashTable *entries; /* by key_of(); a database has one too, without a table */
    GString *key;
    DetourFinder find_detours;
    void *context;
    Detours detours;
};

static void entry_free(void *data)
{
    Entry *entry = data;

    if (entry->decoder)
        row_decoder_free(entry->decoder);
    g_free(entry);
}

/* Valid until the next call. No name holds the byte that separates the two, as it is not UTF-8. */
static const char *key_of(Scope *scope, Span schema, Span name)
{
    const Span parts[] = {schema, name};

    g_string_truncate(scope->key, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *text = parts[i].size ? (const char *)parts[i].data : "";
        gssize size = (gssize)parts[i].size;
        g_autofree char *lower =
            scope->fold_case && g_utf8_validate(text, size, NULL) ? g_utf8_strdown(text, size) : NULL;

        g_string_append_len(scope->key, lower ? lower : text, lower ? -1 : size);
        g_string_append_c(scope->key, '\xff');
    }
    return scope->key->str;
}

static void add_entry(Scope *scope, const char *schema, const Table *table)
{
    Entry *entry = g_new0(Entry, 1);
    const char *key = key_of(scope, span_of_string(schema), span_of_string(table ? table->name : ""));

    entry->table = table;
    g_hash_table_insert(scope->entries, g_strdup(key), entry);
}

Scope *scope_new(const Catalog *catalog, ChangesLane *lane, DetourFinder find_detours, void *context)
{
    Scope *scope = g_new(Scope, 1);

    *scope = (Scope){
        .catalog = catalog,
        .lane = lane,
        .fold_case = json_get_bool(catalog->native, "lower_case_names"),
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free),
        .key = g_string_new(""),
        .find_detours = find_detours,
        .context = context,
    };
    FOR_EACH (Table, table, catalog->tables) {
        add_entry(scope, table->schema, table);
        add_entry(scope, table->schema, NULL);
    }
    return scope;
}

void scope_free(Scope *scope)
{
    g_hash_table_unref(scope->entries);
    g_string_free(scope->key, TRUE);
    if (scope->detours.names)
        g_hash_table_unref(scope->detours.names);
    g_free(scope->detours.outsider);
    g_free(scope);
}

RowDecoder *scope_find(Scope *scope, Span schema, Span name)
{
    Entry *entry = g_hash_table_lookup(scope->entries, key_of(scope, schema, name));

    if (!entry || !entry->table || entry->table->why_not_streamed)
        return NULL;
    if (!entry->decoder)
        entry->decoder = row_decoder_new(scope->catalog, entry->table, scope->lane);
    return entry->decoder;
}

static const Entry *find_entry(Scope *scope, const char *schema, const char *name)
{
    return g_hash_table_lookup(scope->entries,
                               key_of(scope, span_of_string(schema), span_of_string(name ? name : "")));
}

static bool judge_ddl(Scope *scope, const Statement *statement, GError **error)
{
    FOR_EACH (SqlName, target, statement->targets) {
        const Entry *entry = find_entry(scope, target->schema, target->name);

        if (!entry || (entry->table && entry->table->why_not_streamed))
            continue;

        g_autofree char *label = entry->table ? table_label(entry->table) : g_strdup(target->schema);
        error_set(error, ERROR_FAILED, "the source's schema has changed: the binary log has %s of %s %s",
                  statement->verb, entry->table ? "table" : "database", label);
        return fail_hint(error,
                         "dbferry does not follow schema changes. Once they are over, " HINT_START_AGAIN);
    }
    return true;
}

static bool fail_statement_format(GError **error, const char *what, const char *name)
{
    g_autofree char *readable = g_utf8_make_valid(name, -1);

    error_set(error, ERROR_FAILED, "the binary log has a statement instead of its rows, and it %s %s", what,
              readable);
    return fail_hint(error, "Keep binlog_format at ROW in every session, then " HINT_START_AGAIN);
}

static bool judge_targets(Scope *scope, const GPtrArray *targets, GError **error)
{
    FOR_EACH (SqlName, target, targets) {
        const Entry *entry = find_entry(scope, target->schema, target->name);
        const Table *table = entry ? entry->table : NULL;
        g_autofree char *label = table ? table_label(table) : NULL;

        if (table && !table->why_not_streamed)
            return fail_statement_format(error, "writes to table", label);
        /* It may be a view. The name stays out of the message, as it could be a value. */
        if (!table && find_entry(scope, target->schema, NULL))
            return fail_statement_format(error, "may write to database", target->schema);
    }
    return true;
}

static bool judge_dml(Scope *scope, const Query *query, const Statement *statement, GError **error)
{
    Detours *detours = &scope->detours;

    if (statement->targets && !judge_targets(scope, statement->targets, error))
        return false;
    if (!detours->names) {
        detours->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        if (!scope->find_detours(scope->context, scope->catalog, detours, error))
            return false;
    }
    if (detours->outsider)
        return fail_statement_format(error, "may write to a migrated table through", detours->outsider);
    return !query_mentions(query, detours->names) ||
           fail_statement_format(error, "may write to a migrated table through", "a function or a trigger");
}

bool scope_judge(Scope *scope, const Query *query, const Statement *statement, RowDecoder **truncated,
                 GError **error)
{
    if (statement->kind == STATEMENT_DML)
        return judge_dml(scope, query, statement, error);
    if (!statement->targets || statement->kind == STATEMENT_HARMLESS)
        return true;

    const SqlName *first = statement->targets->pdata[0];
    if (statement->kind != STATEMENT_TRUNCATE || !first->name)
        return judge_ddl(scope, statement, error);
    /* A temporary table hides the one of the same name. */
    if (!query->uses_temporary_table)
        *truncated = scope_find(scope, span_of_string(first->schema), span_of_string(first->name));
    else if (!judge_targets(scope, statement->targets, error))
        return false;
    return true;
}
