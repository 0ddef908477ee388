#include "database/mysql/split.h"

#include "database/mysql/rows.h"
#include "database/mysql/values.h"

enum { PIECES_PER_RANGE = 4, SPARE_HALVINGS = 64 };

typedef struct {
    MysqlConnection *connection;
    const char *name;
    GPtrArray *key; /* Fields */
    unsigned wanted;
    GPtrArray *starts; /* for each range but the first, a condition for its rows and all later ones */
    GPtrArray *ends;   /* the opposites */
} Split;

/* The optimizer's guess, which looks at a few pages of the index. */
static bool estimate_rows(const Split *split, const char *condition, uint64_t *rows, GError **error)
{
    g_autoptr(MYSQL_RES) result =
        mysql_select(split->connection, error, "EXPLAIN FORMAT=TRADITIONAL SELECT 1 FROM %s WHERE %s",
                     split->name, condition);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;

    *rows = 1;
    for (unsigned i = 0; row && i < mysql_num_fields(result); i++)
        if (strcmp(mysql_fetch_field_direct(result, i)->name, "rows") == 0)
            *rows = MAX(mysql_number(row[i]), 1);
    return result != NULL;
}

/* Spelled out, since the optimizer makes no range of a comparison of rows. */
static char *compare_key(const Split *split, const Block *bound, const char *before_last, const char *last)
{
    Buffer sql = {0};

    for (size_t i = 0; i < bound->width; i++) {
        const Field *field = split->key->pdata[i];
        mysql_put(&sql, "(%I %s ", field->name, i + 1 < bound->width ? before_last : last);
        mysql_put_literal(&sql, field, &bound->columns[i], 0);
        if (i + 1 == bound->width)
            break;
        mysql_put(&sql, " OR %I = ", field->name);
        mysql_put_literal(&sql, field, &bound->columns[i], 0);
        mysql_put(&sql, " AND ");
    }
    for (size_t i = 0; i < bound->width; i++)
        mysql_put(&sql, ")");
    return (char *)sql.data;
}

/* Exact for any key, but reads the whole index. */
static bool walk_index(Split *split, GError **error)
{
    g_auto(Buffer) order = {0};
    uint64_t rows = 0;

    if (!estimate_rows(split, "1", &rows, error))
        return false;
    FOR_EACH (Field, field, split->key)
        mysql_put(&order, field_index ? ", %I" : "%I", field->name);
    while (split->starts->len + 1 < split->wanted) {
        g_autofree char *from =
            mysql_format("FROM %s WHERE %s ORDER BY %s LIMIT %u, 1", split->name,
                         split->starts->len ? split->starts->pdata[split->starts->len - 1] : "1", order.data,
                         rows / split->wanted + 1);
        g_autoptr(Block) bound = mysql_read_block(split->connection, split->key, from, error);
        if (!bound || !bound->rows)
            return bound != NULL;
        g_ptr_array_add(split->starts, compare_key(split, bound, ">", ">="));
        g_ptr_array_add(split->ends, compare_key(split, bound, "<", "<"));
    }
    return true;
}

/* Values of the key's first column that are there, as numbers that sort as unsigned ones. */
typedef struct {
    uint64_t lowest;
    uint64_t highest;
    uint64_t rows;
} Piece;

static uint64_t sign_flip(const Split *split)
{
    return ((const Field *)split->key->pdata[0])->type == TYPE_INT ? UINT64_C(1) << 63 : 0;
}

static char *compare_first(const Split *split, const char *operator, uint64_t value)
{
    const Field *field = split->key->pdata[0];
    Buffer sql = {0};

    mysql_put(&sql, "%I %s ", field->name, operator);
    mysql_put_number(&sql, field, (int64_t)(value ^ sign_flip(split)));
    mysql_put(&sql, "%s", " ");
    return (char *)sql.data;
}

static bool measure_piece(const Split *split, Piece *piece, GError **error)
{
    const char *first = ((const Field *)split->key->pdata[0])->name;
    g_autofree char *from = compare_first(split, ">=", piece->lowest);
    g_autofree char *to = compare_first(split, "<=", piece->highest);
    g_autofree char *condition = g_strconcat(from, "AND ", to, NULL);
    g_autoptr(MYSQL_RES) result =
        mysql_select(split->connection, error, "SELECT MIN(%I), MAX(%I) FROM %s WHERE %s", first, first,
                     split->name, condition);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;

    if (!row)
        return false;
    piece->lowest = mysql_number(row[0]) ^ sign_flip(split);
    piece->highest = mysql_number(row[1]) ^ sign_flip(split);
    return estimate_rows(split, condition, &piece->rows, error);
}

/* Halves the fullest piece until all are small, so that gaps and clusters of keys do no harm. */
static bool halve_pieces(const Split *split, GArray *pieces, uint64_t *total, GError **error)
{
    for (;;) {
        Piece *fullest = NULL;
        *total = 0;
        for (guint i = 0; i < pieces->len; i++) {
            Piece *piece = &g_array_index(pieces, Piece, i);
            *total += piece->rows;
            if (piece->lowest < piece->highest && (!fullest || piece->rows > fullest->rows))
                fullest = piece;
        }
        if (!fullest || fullest->rows <= *total / split->wanted / 2 ||
            pieces->len > split->wanted * PIECES_PER_RANGE + SPARE_HALVINGS)
            return true;

        Piece upper = {fullest->lowest + (fullest->highest - fullest->lowest) / 2 + 1, fullest->highest, 0};
        fullest->highest = upper.lowest - 1;
        if (!measure_piece(split, fullest, error) || !measure_piece(split, &upper, error))
            return false;
        g_array_insert_val(pieces, (guint)(fullest - &g_array_index(pieces, Piece, 0)) + 1, upper);
    }
}

static bool split_numbers(Split *split, GError **error)
{
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(Piece));
    Piece whole = {0, UINT64_MAX, 0};
    uint64_t total = 0;
    uint64_t passed = 0;

    if (!measure_piece(split, &whole, error) ||
        !halve_pieces(split, g_array_append_val(pieces, whole), &total, error))
        return false;
    for (guint i = 0; i < pieces->len && split->key->len > 1; i++)
        if (g_array_index(pieces, Piece, i).rows > total / split->wanted * MIN(split->wanted - 1, 2))
            return walk_index(split, error);
    for (guint i = 0; i < pieces->len && split->starts->len + 1 < split->wanted; i++) {
        const Piece *piece = &g_array_index(pieces, Piece, i);
        if (i && passed + piece->rows / 2 >= total / split->wanted * (split->starts->len + 1)) {
            g_ptr_array_add(split->starts, compare_first(split, ">=", piece->lowest));
            g_ptr_array_add(split->ends, compare_first(split, "<", piece->lowest));
        }
        passed += piece->rows;
    }
    return true;
}

/* Whether a comparison with a literal follows the order of the index. */
static bool compares_in_order(const Field *field)
{
    return !json_object_get(field->native, "labels") && !mysql_field_is(field, "bit") &&
           !mysql_field_is(field, "year") && field->type != TYPE_FLOAT32 && field->type != TYPE_FLOAT64;
}

bool mysql_split(MysqlConnection *connection, const Table *table, const char *name, unsigned wanted,
                 GPtrArray *ranges, GError **error)
{
    g_autoptr(GPtrArray) key = table_pick_fields(table, table->key);
    g_autoptr(GPtrArray) starts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) ends = g_ptr_array_new_with_free_func(g_free);
    Split split = {connection, name, key, wanted, starts, ends};

    for (guint i = 0; i < key->len; i++)
        if (!compares_in_order(key->pdata[i]))
            g_ptr_array_set_size(key, (int)i);
    if (!key->len || !json_get_bool(table->native, "key_is_ordered"))
        return true;

    ValueType type = ((const Field *)key->pdata[0])->type;
    if (!(type == TYPE_INT || type == TYPE_UINT ? split_numbers(&split, error) : walk_index(&split, error)))
        return false;
    for (guint i = 0; starts->len && i <= starts->len; i++)
        g_ptr_array_add(ranges, mysql_format("%s AND %s", i ? starts->pdata[i - 1] : "1",
                                             i < ends->len ? ends->pdata[i] : "1"));
    return true;
}
