/* With a key, each row is followed from the key that it is stored under to its last image. Without one, rows
 * are only counted: how many equal ones come or go. Values stay in their blocks until the end. */
#include "remote-loader/fold.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { ARENA_BYTES = 64 << 10 };

/* A row in a block: a column for each field. */
typedef struct Image {
    const Column *columns;
    size_t row;
    const struct Image *earlier; /* has the cells that are absent here */
} Image;

typedef struct {
    Image stored;   /* where the target has it; no columns if the row is new */
    Image latest;   /* no columns if it is deleted */
    int64_t copies; /* without a key: how many to add, or to remove */
    bool rekeyed;
} Row;

typedef struct {
    Row *row; /* NULL if no row has this key now */
    uint32_t hash;
    uint32_t size;
    uint8_t bytes[];
} Slot;

struct Fold {
    const Table *table;
    Holdings holdings;
    GPtrArray *blocks;
    GPtrArray *arenas;
    size_t arena_left;
    uint8_t *arena_next;
    GHashTable *slots;
    GPtrArray *rows;
    Buffer probe;
    bool truncate;
};

static void *allocate(Fold *fold, size_t size)
{
    size = (size + sizeof(void *) - 1) & ~(sizeof(void *) - 1);
    if (size > fold->arena_left) {
        fold->arena_left = MAX(size, MIN(ARENA_BYTES, (size_t)512 * (fold->arenas->len + 1)));
        fold->arena_next = g_malloc(fold->arena_left);
        g_ptr_array_add(fold->arenas, fold->arena_next);
    }
    fold->arena_left -= size;
    fold->arena_next += size;
    return fold->arena_next - size;
}

static guint slot_hash(const void *slot)
{
    return ((const Slot *)slot)->hash;
}

static gboolean slot_equal(const void *a, const void *b)
{
    const Slot *first = a;
    const Slot *second = b;

    return first->size == second->size && memcmp(first->bytes, second->bytes, first->size) == 0;
}

Fold *fold_new(const Table *table, Holdings holdings)
{
    Fold *fold = g_new0(Fold, 1);

    fold->table = table;
    fold->holdings = holdings;
    fold->blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    fold->arenas = g_ptr_array_new_with_free_func(g_free);
    fold->slots = g_hash_table_new(slot_hash, slot_equal);
    fold->rows = g_ptr_array_new();
    return fold;
}

void fold_free(Fold *fold)
{
    if (!fold)
        return;
    g_ptr_array_unref(fold->blocks);
    g_ptr_array_unref(fold->arenas);
    g_hash_table_unref(fold->slots);
    g_ptr_array_unref(fold->rows);
    buffer_clear(&fold->probe);
    g_free(fold);
}

/* NULL if no image has the cell. */
static const Image *holder_of(const Image *image, size_t field)
{
    while (image && image->columns[field].states[image->row] == CELL_ABSENT)
        image = image->earlier;
    return image;
}

/* NULL if the image lacks part of what identifies a row. */
static Slot *slot_of(Fold *fold, const Image *image)
{
    const Table *table = fold->table;

    fold->probe.size = 0;
    buffer_extend(&fold->probe, sizeof(Slot));
    for (size_t i = 0; i < (table->key->len ? table->key->len : table->fields->len); i++) {
        size_t field = table->key->len ? table_key_field(table, i) : i;
        const Image *holder = holder_of(image, field);
        if (!holder)
            return NULL;
        column_put_canonical(&holder->columns[field], holder->row, &fold->probe);
    }

    Slot *probe = (Slot *)fold->probe.data;
    probe->row = NULL;
    probe->size = (uint32_t)(fold->probe.size - sizeof(Slot));
    probe->hash = (uint32_t)XXH3_64bits(probe->bytes, probe->size);

    Slot *slot = g_hash_table_lookup(fold->slots, probe);
    if (!slot) {
        slot = memcpy(allocate(fold, fold->probe.size), probe, fold->probe.size);
        g_hash_table_add(fold->slots, slot);
    }
    return slot;
}

static Row *new_row(Fold *fold, Slot *slot)
{
    slot->row = allocate(fold, sizeof(Row));
    *slot->row = (Row){0};
    g_ptr_array_add(fold->rows, slot->row);
    return slot->row;
}

static bool count_row(Fold *fold, const Image *image, int change)
{
    Slot *slot = slot_of(fold, image);

    if (slot && !slot->row)
        new_row(fold, slot)->latest = *image;
    if (slot)
        slot->row->copies += change;
    return slot != NULL;
}

static bool is_whole(const Fold *fold, const Image *image)
{
    for (size_t i = 0; i < fold->table->fields->len; i++)
        if (image->columns[i].states[image->row] == CELL_ABSENT)
            return false;
    return true;
}

static bool adds_up_to_whole(const Fold *fold, const Image *image)
{
    for (size_t i = 0; i < fold->table->fields->len; i++)
        if (!holder_of(image, i))
            return false;
    return true;
}

static bool insert_row(Fold *fold, const Image *image)
{
    Slot *slot = slot_of(fold, image);

    if (!slot || (slot->row && slot->row->latest.columns))
        return false;
    /* Taking the place of a deleted row makes one update out of two steps. */
    if (!slot->row || !is_whole(fold, image))
        new_row(fold, slot);
    slot->row->latest = *image;
    return true;
}

/* `after` is NULL for a delete. */
static bool change_row(Fold *fold, const Image *before, const Image *after)
{
    Slot *slot = slot_of(fold, before);
    bool may_rekey = slot && after;

    if (!slot && after)
        slot = slot_of(fold, before = after);
    if (!slot || (slot->row && !slot->row->latest.columns))
        return false;

    Row *row = slot->row;
    if (!row) {
        row = new_row(fold, slot);
        row->stored = *before;
    }

    Image earlier = row->latest;
    row->latest = after ? *after : (Image){0};
    if (after && earlier.columns && !is_whole(fold, after))
        row->latest.earlier = memcpy(allocate(fold, sizeof earlier), &earlier, sizeof earlier);

    Slot *new_slot = may_rekey ? slot_of(fold, &(Image){after->columns, after->row, before}) : slot;
    if (new_slot == slot)
        return true;
    if (new_slot->row && new_slot->row->latest.columns)
        return false;
    new_slot->row = g_steal_pointer(&slot->row);
    row->rekeyed = true;
    return fold->holdings != HOLDS_KEY_RANGES || !row->stored.columns || adds_up_to_whole(fold, &row->latest);
}

static bool add_change(Fold *fold, Block *changes, size_t index)
{
    const Image before = {changes_old_image(changes), index, NULL};
    const Image after = {changes_new_image(changes), index, NULL};
    ChangeOperation kind = change_kind(changes, index);

    if (kind == CHANGE_TRUNCATE) {
        g_hash_table_remove_all(fold->slots);
        g_ptr_array_set_size(fold->rows, 0);
        fold->truncate = true;
        return true;
    }
    if (!fold->table->key->len)
        return (kind == CHANGE_INSERT || count_row(fold, &before, -1)) &&
               (kind == CHANGE_DELETE || count_row(fold, &after, 1));
    return kind == CHANGE_INSERT ? insert_row(fold, &after)
                                 : change_row(fold, &before, kind == CHANGE_UPDATE ? &after : NULL);
}

bool fold_add(Fold *fold, Block *changes, size_t first, size_t end, GError **error)
{
    g_ptr_array_add(fold->blocks, block_ref(changes));
    for (size_t i = first; i < end; i++)
        if (!add_change(fold, changes, i))
            return fail(error, ERROR_DIFFERENT,
                        "a change contradicts the ones before it, or does not identify its row");
    return true;
}

static void add_key(const Table *table, const Image *image, Block *block)
{
    for (size_t i = 0; i < table->key->len; i++)
        column_add_cell(&block->columns[i], &image->columns[table_key_field(table, i)], image->row);
}

static void add_whole(const Image *image, Block *block)
{
    for (size_t i = 0; i < block->width; i++)
        column_add_cell(&block->columns[i], &image->columns[i], image->row);
    block->rows++;
}

/* Sets are few, and rows in a run mostly share one, so the last that was used is kept in front. */
static RowSet *set_with_fields(const Table *table, GPtrArray *sets, bool keyed, const GArray *fields)
{
    FOR_EACH (RowSet, set, sets)
        if (set->fields->len == fields->len &&
            (!fields->len || memcmp(set->fields->data, fields->data, fields->len * sizeof(unsigned)) == 0)) {
            sets->pdata[set_index] = sets->pdata[0];
            return sets->pdata[0] = set;
        }

    g_autoptr(GArray) own = g_array_copy((GArray *)fields);
    g_autoptr(Block) block = delta_new_block(table, keyed, own);
    return row_sets_add(sets, own, block);
}

static void add_to_set(const Table *table, const Row *row, const bool *is_key, GArray *fields, Delta *delta)
{
    bool update = row->stored.columns != NULL;
    guint count = 0;

    g_array_set_size(fields, table->fields->len);
    for (unsigned i = 0; i < table->fields->len; i++)
        if ((!update || row->rekeyed || !is_key[i]) && holder_of(&row->latest, i))
            g_array_index(fields, unsigned, count++) = i;
    g_array_set_size(fields, count);
    if (update && !count)
        return;

    Block *block = set_with_fields(table, update ? delta->updates : delta->inserts, update, fields)->block;
    Column *columns = block->columns + (update ? table->key->len : 0);
    if (update)
        add_key(table, &row->stored, block);
    for (guint i = 0; i < count; i++) {
        unsigned field = g_array_index(fields, unsigned, i);
        const Image *holder = holder_of(&row->latest, field);
        column_add_cell(&columns[i], &holder->columns[field], holder->row);
    }
    block->rows++;
}

static int64_t stored_number(const Row *row, unsigned field)
{
    return row->stored.columns ? row->stored.columns[field].numbers[row->stored.row] : INT64_MAX;
}

static int by_stored_key(const void *a, const void *b, void *field)
{
    int64_t first = stored_number(*(Row *const *)a, GPOINTER_TO_UINT(field));
    int64_t second = stored_number(*(Row *const *)b, GPOINTER_TO_UINT(field));

    return (first > second) - (first < second);
}

static void collect_keyed(Fold *fold, Delta *delta)
{
    const Table *table = fold->table;
    g_autofree bool *is_key = g_new0(bool, table->fields->len);
    g_autoptr(GArray) fields = g_array_new(false, false, sizeof(unsigned));

    for (size_t i = 0; i < table->key->len; i++)
        is_key[table_key_field(table, i)] = true;
    /* In the key's order, the target visits each page of its index once. */
    if (type_is_number(table_field(table, table_key_field(table, 0))->type))
        g_ptr_array_sort_with_data(fold->rows, by_stored_key, GUINT_TO_POINTER(table_key_field(table, 0)));
    delta->deletes = delta_new_block(table, true, NULL);
    FOR_EACH (Row, row, fold->rows) {
        if (row->stored.columns &&
            (!row->latest.columns || (delta->partial && adds_up_to_whole(fold, &row->latest)))) {
            add_key(table, &row->stored, delta->deletes);
            delta->deletes->rows++;
            row->stored = (Image){0};
        }
        if (row->latest.columns)
            add_to_set(table, row, is_key, fields, delta);
    }
}

static void collect_counted(Fold *fold, Delta *delta)
{
    g_autoptr(GArray) fields = all_fields(fold->table);
    g_autoptr(Block) inserts = table_new_block(fold->table);

    delta->deletes = table_new_block(fold->table);
    FOR_EACH (Row, row, fold->rows)
        for (int64_t i = 0; i < ABS(row->copies); i++)
            add_whole(&row->latest, row->copies > 0 ? inserts : delta->deletes);
    if (inserts->rows)
        row_sets_add(delta->inserts, fields, inserts);
}

Delta *fold_result(Fold *fold)
{
    Delta *delta = delta_new(fold->table);

    delta->truncate = fold->truncate;
    delta->partial = fold->holdings != HOLDS_ALL_ROWS;
    if (fold->table->key->len)
        collect_keyed(fold, delta);
    else
        collect_counted(fold, delta);
    if (!delta->deletes->rows)
        block_unref(g_steal_pointer(&delta->deletes));
    return delta;
}
