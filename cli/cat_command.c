/* cat: a stream's tables, schema, rows or changes, with no database. */
#include "base/report.h"
#include "base/words.h"
#include "cli/command.h"
#include "cli/console.h"
#include "device/file.h"
#include "format/row_text.h"
#include "format/value_text.h"
#include "stream/browse.h"

#include <errno.h>
#include <unistd.h>

enum { FLUSH_BYTES = 64 << 10 };

typedef struct {
    Stream *stream;
    Browser *browser;
    RowFormat format;
    RowText *text;
    Buffer out;
    const char *table_name; /* optional */
    TableCopy copy;
    Buffer image;
    GHashTable *labels; /* by Table */
    bool in_transaction;
    bool reader_left; /* such as head, which has seen enough */
} Cat;

static bool flush(Cat *cat, GError **error)
{
    Span bytes = buffer_span(&cat->out);
    g_autofree char *safe = NULL;

    if (bytes.size && isatty(STDOUT_FILENO)) {
        g_autofree char *valid = g_utf8_make_valid((const char *)bytes.data, (gssize)bytes.size);
        safe = console_safe_text(valid);
        bytes = span_of_string(safe);
    }
    cat->out.size = 0;
    if (file_write(STDOUT_FILENO, bytes))
        return true;
    cat->reader_left = errno == EPIPE;
    return fail(error, ERROR_FAILED, "could not write the output: %s", g_strerror(errno));
}

static bool end_line(Cat *cat, GError **error)
{
    buffer_put_u8(&cat->out, '\n');
    return cat->out.size < FLUSH_BYTES || flush(cat, error);
}

static const char *label_of(Cat *cat, const Catalog *catalog, const Table *table)
{
    if (!g_hash_table_contains(cat->labels, table)) {
        g_autofree char *raw = g_strconcat(table->schema, ".", table->name, NULL);
        g_hash_table_insert(cat->labels, (void *)table,
                            table->kind == TABLE_ROWS ? catalog_text_to_utf8(catalog, raw)
                                                      : table_label(table));
    }
    return g_hash_table_lookup(cat->labels, table);
}

static const Table *find_table(Cat *cat, GError **error)
{
    const Catalog *catalog = browser_catalog(cat->browser);
    const Table *found = NULL;
    unsigned matches = 0;

    FOR_EACH (Table, table, catalog->tables) {
        g_autofree char *name = catalog_text_to_utf8(catalog, table->name);
        if (strcmp(label_of(cat, catalog, table), cat->table_name) == 0)
            return table;
        if (strcmp(name, cat->table_name) == 0 && !matches++)
            found = table;
    }
    if (matches == 1)
        return found;
    error_set(error, ERROR_USAGE, "the stream has %s \"%s\"", matches ? "several tables named" : "no table",
              cat->table_name);
    error_add_hint(error, "Give it as SCHEMA.NAME. Without --table, cat lists the tables.");
    return NULL;
}

static void list_tables(Cat *cat, Outcome *outcome)
{
    const Catalog *catalog = browser_catalog(cat->browser);
    json_t *tables = json_array();

    FOR_EACH (Table, table, catalog->tables) {
        const char *label = label_of(cat, catalog, table);
        TableCopy copy;
        bool found = browser_find_copy(cat->browser, table->id, &copy);
        json_t *rows = found && !copy.is_resumed ? json_object_get(copy.listing->declaration, "rows") : NULL;
        json_array_append_new(
            tables, json_pack("{ss si sO?}", "name", label, "columns", table->fields->len, "rows", rows));
        g_string_append_printf(outcome->text, "%-40s %s\n", label,
                               rows    ? words_count((uint64_t)json_integer_value(rows), "row").text
                               : found ? "copied in several goes"
                                       : "no complete copy here");
    }
    json_object_update_new(outcome->json, json_pack("{ss ss so so}", "migration", cat->stream->migration,
                                                    "engine", catalog->engine, "database",
                                                    json_readable(catalog->database), "tables", tables));
}

static bool print_schema(Cat *cat, GError **error)
{
    const Catalog *catalog = browser_catalog(cat->browser);

    for (Phase phase = PHASE_SCHEMA; phase <= PHASE_ACCESS; phase++) {
        FOR_EACH (Object, object, catalog->objects) {
            const char *steps[] = {object->ddl, object->validate};
            for (size_t i = 0; object->phase == phase && i < G_N_ELEMENTS(steps) && steps[i]; i++) {
                g_autofree char *sql = g_strstrip(catalog_text_to_utf8(catalog, steps[i]));
                buffer_put_string(&cat->out, sql);
                buffer_put_string(&cat->out, g_str_has_suffix(sql, ";") ? "\n" : ";\n");
                if (!end_line(cat, error))
                    return false;
            }
        }
    }
    return true;
}

static bool print_block(void *context, const Block *rows, GError **error)
{
    Cat *cat = context;

    for (size_t row = 0; row < rows->rows; row++) {
        row_text_put(cat->text, &cat->out, cat->copy.catalog, cat->copy.table, rows->columns, row);
        if (!end_line(cat, error))
            return false;
    }
    return true;
}

static bool print_rows(Cat *cat, GError **error)
{
    const Table *table = find_table(cat, error);

    if (!table)
        return false;
    if (!browser_find_copy(cat->browser, table->id, &cat->copy)) {
        error_set(error, ERROR_NEEDS_MEDIA, "no complete copy of \"%s\" is here", cat->table_name);
        return fail_hint(error, "Name a store for every volume, once the export has copied the table.");
    }
    if (cat->copy.is_resumed) {
        error_set(error, ERROR_FAILED,
                  "\"%s\" was copied in several goes, which only a load can put together", cat->table_name);
        return fail_hint(
            error,
            "Load the stream into a database, or ship the table in one go with `dbferry export --recopy`.");
    }
    if (cat->copy.is_superseded)
        report_warning("a newer copy of \"%s\" is not complete here, so this is an earlier one",
                       cat->table_name);
    if (cat->format != ROWS_AS_JSON) {
        row_text_put_header(cat->text, &cat->out, cat->copy.catalog, cat->copy.table);
        buffer_put_u8(&cat->out, '\n');
    }
    return browser_read_copy(cat->browser, &cat->copy, print_block, cat, error);
}

/* A change or a commit has a link, then those of these members that it needs. */
typedef enum { MEMBER_OPERATION, MEMBER_TIME, MEMBER_TABLE, MEMBER_OLD, MEMBER_NEW, MEMBER_COUNT } Member;
static const char *const member_names[] = {"operation", "time", "table", "old", "new"};

static bool print_entry(Cat *cat, uint64_t link, const Span *members, GError **error)
{
    bool json = cat->format == ROWS_AS_JSON;

    buffer_put_string(&cat->out, json ? "{\"link\":" : "");
    number_put_text(&cat->out, TYPE_UINT, 0, (int64_t)link);
    for (Member member = 0; member < MEMBER_COUNT; member++) {
        buffer_put_string(&cat->out, members[member].size || !json ? "," : "");
        if (!members[member].size)
            continue;
        if (!json) {
            csv_put_field(&cat->out, cat->format, members[member]);
            continue;
        }
        json_put_string(&cat->out, span_of_string(member_names[member]));
        buffer_put_u8(&cat->out, ':');
        if (member >= MEMBER_OLD)
            buffer_put(&cat->out, members[member].data, members[member].size);
        else
            json_put_string(&cat->out, members[member]);
    }
    buffer_put_string(&cat->out, json ? "}" : "");
    return end_line(cat, error);
}

static bool print_change(void *context, uint64_t link, const Catalog *catalog, const Table *table,
                         Block *changes, size_t row, GError **error)
{
    static const char *const operations[CHANGE_KIND_MASK + 1] = {[CHANGE_INSERT] = "insert",
                                                                 [CHANGE_UPDATE] = "update",
                                                                 [CHANGE_DELETE] = "delete",
                                                                 [CHANGE_TRUNCATE] = "truncate"};
    Cat *cat = context;
    ChangeOperation kind = change_kind(changes, row);

    if (cat->table_name && table->id != cat->copy.table->id)
        return true;
    if (!operations[kind])
        return fail(error, ERROR_DAMAGED, "a change has the unknown operation %d", kind);
    cat->in_transaction = true;
    cat->image.size = 0;
    if (kind == CHANGE_UPDATE || kind == CHANGE_DELETE)
        row_text_put(cat->text, &cat->image, catalog, table, changes_old_image(changes), row);

    size_t old_size = cat->image.size;
    if (kind == CHANGE_UPDATE || kind == CHANGE_INSERT)
        row_text_put(cat->text, &cat->image, catalog, table, changes_new_image(changes), row);

    Cursor images = cursor_over(buffer_span(&cat->image));
    Span members[MEMBER_COUNT] = {[MEMBER_OPERATION] = span_of_string(operations[kind]),
                                  [MEMBER_TABLE] = span_of_string(label_of(cat, catalog, table)),
                                  [MEMBER_OLD] = cursor_take(&images, old_size)};
    members[MEMBER_NEW] = cursor_take(&images, images.left);
    return print_entry(cat, link, members, error);
}

static bool print_commit(void *context, uint64_t link, int64_t time, GError **error)
{
    Cat *cat = context;

    if (!cat->in_transaction)
        return true;
    cat->in_transaction = false;
    cat->image.size = 0;
    number_put_text(&cat->image, TYPE_INSTANT, 0, time);
    return print_entry(cat, link, (Span[MEMBER_COUNT]){span_of_string("commit"), buffer_span(&cat->image)},
                       error);
}

static bool print_changes(Cat *cat, GError **error)
{
    g_autoptr(Browser) browser = browser_new(cat->stream);

    if (cat->table_name &&
        (!browser_read_chain(cat->browser, NULL, NULL, error) || !(cat->copy.table = find_table(cat, error))))
        return false;
    if (cat->format != ROWS_AS_JSON) {
        buffer_put_string(&cat->out, "link");
        for (Member member = 0; member < MEMBER_COUNT; member++) {
            buffer_put_u8(&cat->out, ',');
            buffer_put_string(&cat->out, member_names[member]);
        }
        buffer_put_u8(&cat->out, '\n');
    }
    return browser_read_chain(browser, &(ChangeOps){print_change, print_commit}, cat, error);
}

static bool print_wanted(Cat *cat, const Options *options, Outcome *outcome, GError **error)
{
    if (option_flag(options, "changes"))
        return print_changes(cat, error);
    if (!browser_read_chain(cat->browser, NULL, NULL, error))
        return false;
    if (option_flag(options, "schema") && !outcome->is_data)
        return json_object_update_new(outcome->json, catalog_to_json(browser_catalog(cat->browser))) == 0;
    if (option_flag(options, "schema"))
        return print_schema(cat, error);
    if (!stream_read_inventories(cat->stream, error))
        return false;
    if (cat->table_name)
        return print_rows(cat, error);
    list_tables(cat, outcome);
    return true;
}

static bool run_cat(const Options *options, Outcome *outcome, GError **error)
{
    bool changes = option_flag(options, "changes");
    bool schema = option_flag(options, "schema");
    Cat cat = {.format = (RowFormat)option_number(options, "format", ROWS_AS_JSON),
               .table_name = option_text(options, "table")};

    if (schema && (changes || cat.table_name)) {
        error_set(error, ERROR_USAGE, "--schema does not go with --table or --changes");
        return fail_hint(error, "Ask for one thing at a time.");
    }
    outcome->is_data = schema ? !option_flag(options, "json") : changes || cat.table_name;

    g_autoptr(Keys) keys = keys_from_file(option_text(options, "key"), KEY_LOADER, error);
    g_autoptr(GPtrArray) devices = keys ? devices_open(options->arguments, NULL, error) : NULL;
    g_autoptr(Stream) stream =
        devices
            ? stream_open(devices, &(StreamChoice){.keys = keys, .name = option_text(options, "name")}, error)
            : NULL;
    if (!stream)
        return false;

    g_autoptr(Browser) browser = cat.browser = browser_new(stream);
    /* A change's images are JSON in every format. */
    g_autoptr(RowText) text = cat.text = row_text_new(changes ? ROWS_AS_JSON : cat.format);
    g_autoptr(GHashTable) labels = cat.labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    cat.stream = stream;

    bool printed = print_wanted(&cat, options, outcome, error) && flush(&cat, error);
    if (row_text_unconverted(text))
        report_warning("%s could not be read as text, and went out in hexadecimal",
                       words_count(row_text_unconverted(text), "value").text);
    buffer_clear(&cat.out);
    buffer_clear(&cat.image);
    return printed || (cat.reader_left && error_absorb(error, ERROR_FAILED));
}

static const OptionSpec cat_options[] = {
    {"key", OPTION_TEXT, .value = "FILE", .help = "The loader's key", .required = true},
    {"schema", OPTION_FLAG, .help = "Print the schema as SQL; with --json, the catalog"},
    {"table", OPTION_TEXT, .value = "NAME",
     .help = "Print the rows of its newest complete copy, without later changes"},
    {"changes", OPTION_FLAG, .help = "Print the changes in order; with --table, only that table's"},
    {"format", OPTION_CHOICE, .value = "jsonl|csv|spreadsheet",
     .help = "JSON Lines (the default), exact CSV, or CSV whose text cannot run as a formula"},
    {0},
};

const Command cat_commands[] = {
    {
        .name = "cat",
        .arguments = "STORE...",
        .min_arguments = 1,
        .max_arguments = UINT_MAX,
        .summary = "Print a stream's tables, schema, rows or changes",
        .details =
            "It needs no database. Without further options it lists the tables. All text comes out as UTF-8.",
        .example = "dbferry cat /mnt/device --key keys/loader.key --table public.customer --format csv",
        .options = {cat_options, stream_name_option},
        .run = run_cat,
    },
    {0},
};
