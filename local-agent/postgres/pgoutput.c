#include "local-agent/postgres/pgoutput.h"

#include "database/postgres/codec.h"

enum { CELL_NOT_SENT = 0, IDENTITY_FULL = 'f', COLUMN_IN_IDENTITY = 1, GENERATED_COLUMN = -1 };

typedef struct {
    char form; /* 'n' NULL, 'u' unchanged and left out, 't' text, 'b' binary */
    Span bytes;
} WireCell;

typedef struct {
    const Table *table;
    PgCodec *codecs;
    GArray *fields; /* int: for each column in the messages, its field */
    bool *identifies;
    WireCell *old_cells;
    WireCell *new_cells;
} Relation;

struct Decoder {
    const Catalog *catalog;
    ChangesLane *lane;
    GHashTable *relations;
    size_t unended_bytes; /* of the message of a change that the lane has begun */
};

static void relation_free(void *data)
{
    Relation *relation = data;

    g_free(relation->codecs);
    g_array_unref(relation->fields);
    g_free(relation->identifies);
    g_free(relation->old_cells);
    g_free(relation->new_cells);
    g_free(relation);
}

Decoder *decoder_new(const Catalog *catalog, ChangesLane *lane)
{
    Decoder decoder = {catalog, lane, g_hash_table_new_full(NULL, NULL, NULL, relation_free), 0};

    return g_memdup2(&decoder, sizeof decoder);
}

void decoder_free(Decoder *decoder)
{
    g_hash_table_unref(decoder->relations);
    g_free(decoder);
}

static bool is_generated(const Table *table, const char *column)
{
    g_autoptr(json_t) name = json_from_raw(column);
    const json_t *generated = json_object_get(table->native, "generated");

    for (size_t i = 0; i < json_array_size(generated); i++)
        if (json_equal(json_array_get(generated, i), name))
            return true;
    return false;
}

/* Whether the columns are the table's fields, and the log will identify rows as the table does. */
static bool read_columns(Relation *relation, Cursor *in)
{
    const Table *table = relation->table;
    bool whole_rows = cursor_u8(in) == IDENTITY_FULL;
    bool fits = whole_rows || table->key->len;
    int next = 0;

    for (unsigned count = cursor_be16(in); count && !in->failed; count--) {
        bool in_identity = cursor_u8(in) & COLUMN_IN_IDENTITY;
        const char *name = cursor_string(in);
        uint32_t type = cursor_be32(in);
        int32_t modifier = (int32_t)cursor_be32(in);
        int index = is_generated(table, name) ? GENERATED_COLUMN : next++;
        g_array_append_val(relation->fields, index);
        if (index == GENERATED_COLUMN)
            continue;
        if ((guint)index >= table->fields->len)
            return false;

        const Field *field = table_field(table, (size_t)index);
        fits &= strcmp(field->name, name) == 0 && json_get_int(field->native, "oid") == type &&
                json_get_int(field->native, "modifier") == modifier &&
                (in_identity || !relation->identifies[index]);
    }
    return fits && (guint)next == table->fields->len;
}

static bool take_relation(Decoder *decoder, Cursor *in, GError **error)
{
    uint32_t id = cursor_be32(in);
    const char *schema = cursor_string(in);
    const char *name = cursor_string(in);
    const Table *table = catalog_table(decoder->catalog, id);

    if (table && table->why_not_streamed)
        return true;
    if (table) {
        Relation *relation = g_new(Relation, 1);
        size_t width = table->fields->len + 1;
        *relation = (Relation){table,
                               pg_codecs(table),
                               g_array_new(false, false, sizeof(int)),
                               g_new0(bool, width),
                               g_new0(WireCell, width),
                               g_new0(WireCell, width)};
        g_hash_table_insert(decoder->relations, GUINT_TO_POINTER(id), relation);
        for (size_t i = 0; i < (table->key->len ? table->key->len : table->fields->len); i++)
            relation->identifies[table->key->len ? table_key_field(table, i) : i] = true;
        if (read_columns(relation, in))
            return true;
    }
    error_set(error, ERROR_FAILED, "the source's schema has changed: the log has rows of %s.%s with %s",
              schema, name, table ? "other columns or another key" : "no such table in the migration");
    return fail_hint(error, HINT_SCHEMA_CHANGED);
}

static void read_tuple(const Relation *relation, Cursor *in, WireCell *cells)
{
    in->failed |= cursor_be16(in) != relation->fields->len;
    for (guint i = 0; i < relation->fields->len; i++) {
        WireCell cell = {.form = (char)cursor_u8(in)};
        int field = g_array_index(relation->fields, int, i);
        if (cell.form == 't' || cell.form == 'b')
            cell.bytes = cursor_take(in, cursor_be32(in));
        if (field != GENERATED_COLUMN)
            cells[field] = cell;
    }
}

static bool add_cell(const PgCodec *codec, const WireCell *cell, Column *column)
{
    if (cell->form == 'b')
        return pg_decode_binary(codec, cell->bytes, column);
    if (cell->form == 't')
        return pg_decode_text(codec, cell->bytes, column);
    column_add_empty(column, cell->form == 'n' ? CELL_NULL : CELL_ABSENT);
    return cell->form == 'n' || cell->form == 'u' || cell->form == CELL_NOT_SENT;
}

/* Of the old image, only what identifies the row is kept. The new one always has that much. */
static bool add_change(Decoder *decoder, const Relation *relation, ChangeOperation operation, bool has_old,
                       size_t size, GError **error)
{
    static const WireCell not_sent = {CELL_NOT_SENT, {0}};
    const Table *table = relation->table;
    Block *changes = changes_lane_begin(decoder->lane, table, decoder->catalog->version, operation);
    bool has_new = operation == CHANGE_INSERT || operation == CHANGE_UPDATE;

    for (size_t i = 0; i < table->fields->len; i++) {
        const WireCell *old_cell = has_old && relation->identifies[i] ? &relation->old_cells[i] : &not_sent;
        const WireCell *new_cell = has_new ? &relation->new_cells[i] : &not_sent;
        if (new_cell->form == 'u' && old_cell != &not_sent)
            new_cell = old_cell;

        bool lacking = old_cell->form == 'u' ||
                       (new_cell->form == 'u' && (relation->identifies[i] || operation == CHANGE_INSERT));
        if (lacking || !add_cell(&relation->codecs[i], old_cell, &changes_old_image(changes)[i]) ||
            !add_cell(&relation->codecs[i], new_cell, &changes_new_image(changes)[i])) {
            g_autofree char *label = table_label(table);
            return fail(error, ERROR_FAILED, "the log %s column \"%s\" of %s",
                        lacking ? "lacks the value of" : "has a value that does not fit",
                        table_field(table, i)->name, label);
        }
    }
    decoder->unended_bytes = size;
    return true;
}

bool decoder_end_message(Decoder *decoder, GError **error)
{
    size_t size = decoder->unended_bytes;

    decoder->unended_bytes = 0;
    return !size || changes_lane_end(decoder->lane, size, error);
}

/* *relation is NULL for a table that is copied at cutover instead. */
static bool find_relation(Decoder *decoder, uint32_t id, const Relation **relation, GError **error)
{
    *relation = g_hash_table_lookup(decoder->relations, GUINT_TO_POINTER(id));
    if (*relation)
        return true;

    const Table *table = catalog_table(decoder->catalog, id);
    return (table && table->why_not_streamed) ||
           fail(error, ERROR_FAILED, "the server sent a change of table %u before describing it", id);
}

static bool take_row(Decoder *decoder, ChangeOperation operation, Cursor *in, GError **error)
{
    size_t size = in->left;
    const Relation *relation = NULL;

    if (!find_relation(decoder, cursor_be32(in), &relation, error) || !relation)
        return !*error;

    char image = (char)cursor_u8(in);
    bool has_old = image == 'K' || image == 'O';
    if (has_old)
        read_tuple(relation, in, relation->old_cells);
    if (operation != CHANGE_DELETE) {
        in->failed |= (has_old ? (char)cursor_u8(in) : image) != 'N';
        read_tuple(relation, in, relation->new_cells);
    }
    in->failed |= in->left || (!has_old && (operation == CHANGE_DELETE ||
                                            (operation == CHANGE_UPDATE && !relation->table->key->len)));
    return in->failed || add_change(decoder, relation, operation, has_old, size, error);
}

static bool take_truncate(Decoder *decoder, Cursor *in, GError **error)
{
    uint32_t count = cursor_be32(in);

    cursor_u8(in); /* CASCADE and RESTART IDENTITY, whose effects arrive by themselves */
    for (; count && !in->failed; count--) {
        const Relation *relation = NULL;
        if (!find_relation(decoder, cursor_be32(in), &relation, error) ||
            (relation && !add_change(decoder, relation, CHANGE_TRUNCATE, false, sizeof count, error)) ||
            !decoder_end_message(decoder, error))
            return false;
    }
    return true;
}

bool decoder_take(Decoder *decoder, char kind, Cursor *in, GError **error)
{
    switch (kind) {
    case 'I':
        return take_row(decoder, CHANGE_INSERT, in, error);
    case 'U':
        return take_row(decoder, CHANGE_UPDATE, in, error);
    case 'D':
        return take_row(decoder, CHANGE_DELETE, in, error);
    case 'T':
        return take_truncate(decoder, in, error);
    case 'R':
        return take_relation(decoder, in, error);
    case 'O': /* where a transaction came from */
    case 'Y': /* a type's name */
        return true;
    default:
        return fail(error, ERROR_FAILED, "the server sent a message of the unknown kind 0x%02x",
                    (unsigned char)kind);
    }
}
