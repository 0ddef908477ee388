/* Blocks, chunks, sealing, keys, manifests, the catalog and values as text. */
#include "format/age.h"
#include "format/chunk.h"
#include "format/manifest.h"
#include "format/value_text.h"
#include "tests/unit/scratch.h"

#include <math.h>

enum { NUMBER_SHAPES = 9, STRING_SHAPES = 6 };

static uint64_t random_bits(void)
{
    return (uint64_t)(uint32_t)g_test_rand_int() << 32 | (uint32_t)g_test_rand_int();
}

/* `base` and `bits` are the column's own. */
static int64_t random_number(ValueType type, unsigned shape, uint64_t base, unsigned bits, size_t row)
{
    static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1, -1, 0, 1, INT64_MAX - 1, INT64_MAX};
    static const double odd_reals[] = {0.0, -0.0, NAN, INFINITY, -INFINITY, 5e-324, 0x1p52, 1e300, 0.1};
    uint64_t narrow = random_bits() >> (63 - bits);

    if ((type == TYPE_FLOAT32 || type == TYPE_FLOAT64) && shape < 4) {
        double real =
            shape == 0 ? odd_reals[pick(G_N_ELEMENTS(odd_reals))]
                       : (double)(int32_t)narrow / (double)powers_of_ten[shape == 1 ? pick(11) : bits % 10];
        return type == TYPE_FLOAT32 ? value_from_float((float)real) : value_from_double(real);
    }

    const uint64_t shapes[NUMBER_SHAPES] = {
        base,
        base + row,
        base - row * 1000,
        base + narrow,
        narrow * 86400,
        base + row * 1000000 + pick(50),
        (uint64_t)extremes[pick(G_N_ELEMENTS(extremes))],
        pick(100) ? 7 : base,
        random_bits(),
    };
    return (int64_t)shapes[shape];
}

static void put_random_string(Buffer *out, unsigned shape, unsigned bits, size_t row)
{
    static const char *const words[] = {"", "a", "paid", "shipped", "returned to sender"};
    size_t noise = shape == 0 ? pick(40) : shape == 1 ? bits % 19 : 0;

    for (size_t i = 0; i < noise; i++)
        buffer_put_u8(out, (uint8_t)g_test_rand_int());
    if (shape == 2)
        buffer_put_string(out, words[pick(G_N_ELEMENTS(words))]);
    if (shape == 3)
        buffer_put_be64(out, row * 3 + 0x1122334400);
    if (shape == 4)
        buffer_put_be32(out, pick((size_t)1 << bits % 16));
}

static void fill_column(Column *column, size_t rows)
{
    unsigned shape = pick(type_is_number(column->type) ? NUMBER_SHAPES : STRING_SHAPES);
    unsigned states = type_is_number(column->type) ? CELL_ABSENT + 1 : CELL_PATCH + 1;
    unsigned odd_percent = (unsigned[]){0, 0, 1, 50, 99, 100}[pick(6)];
    CellState only_state = pick(2) ? pick(states) : CELL_VALUE;
    uint64_t base = random_bits() >> pick(64);
    unsigned bits = pick(64);

    for (size_t row = 0; row < rows; row++) {
        CellState state = pick(100) >= odd_percent ? CELL_VALUE : only_state ? only_state : pick(states);
        bool filled = state == CELL_VALUE || state == CELL_PATCH;
        if (type_is_number(column->type)) {
            column_push(column, state, filled ? random_number(column->type, shape, base, bits, row) : 0);
            continue;
        }
        if (filled)
            put_random_string(&column->bytes, shape, bits, row);
        column_end_cell(column, state);
    }
}

static Block *random_block(size_t rows)
{
    Block *block = block_new(pick(7));

    block->rows = rows;
    for (size_t i = 0; i < block->width; i++) {
        while (!type_name(block->columns[i].type))
            block->columns[i].type = pick(TYPE_NATIVE + 1);
        fill_column(&block->columns[i], rows);
    }
    return block;
}

static Block *copy_block(const Block *block)
{
    Block *copy = block_new(block->width);

    copy->rows = block->rows;
    for (size_t i = 0; i < block->width; i++) {
        copy->columns[i].type = block->columns[i].type;
        for (size_t row = 0; row < block->rows; row++)
            column_add_cell(&copy->columns[i], &block->columns[i], row);
    }
    return copy;
}

static void assert_same_block(const Block *expected, const Block *actual)
{
    g_assert_cmpuint(expected->rows, ==, actual->rows);
    g_assert_cmpuint(expected->width, ==, actual->width);
    for (size_t i = 0; i < expected->width; i++) {
        const Column *want = &expected->columns[i];
        const Column *got = &actual->columns[i];
        g_assert_cmpint(want->type, ==, got->type);
        g_assert_cmpmem(want->states, want->count, got->states, got->count);
        g_assert_cmpmem(want->numbers, want->count * 8, got->numbers, got->count * 8);
        g_assert_cmpmem(want->bytes.data, want->bytes.size, got->bytes.data, got->bytes.size);
    }
}

static void test_blocks_round_trip(void)
{
    static const size_t most_rows[] = {3, 10, 70, 70, 600, 600, 3000};
    g_autoptr(Packer) packer = packer_new();

    for (unsigned round = 0; round < 2500; round++) {
        size_t rows = round % 250 ? pick(most_rows[pick(G_N_ELEMENTS(most_rows))]) : 40000;
        g_autoptr(Block) block = random_block(rows);
        g_autoptr(Block) spent = copy_block(block);
        g_auto(Buffer) encoded = {0};
        block_encode(packer, spent, &encoded);

        g_autoptr(Block) decoded = block_decode(packer, buffer_span(&encoded), &error);
        assert_works(decoded);
        assert_same_block(block, decoded);
    }
}

/* Whatever decodes must be safe to read to its end. */
static void read_whole_chunk(Packer *packer, Span chunk)
{
    g_autoptr(GArray) records = chunk_records(chunk, NULL);

    for (guint i = 0; records && i < records->len; i++) {
        const Record *record = &g_array_index(records, Record, i);
        g_autoptr(json_t) event = record_event(packer, record, NULL);
        g_autoptr(Block) block = block_decode(packer, record->body, NULL);
        g_auto(Buffer) text = {0};
        for (size_t c = 0; block && c < block->width; c++) {
            g_assert_cmpuint(block->columns[c].count, ==, block->rows);
            for (size_t row = 0; row < MIN(block->rows, 300); row++)
                column_put_canonical(&block->columns[c], block->rows - 1 - row, &text);
        }
    }
}

static void test_damaged_chunks_never_crash(void)
{
    g_autoptr(Packer) packer = packer_new();
    g_autoptr(json_t) event = json_pack("{ss}", "note", "again and again and again and again and again");

    for (unsigned round = 0; round < 150; round++) {
        g_autoptr(Block) block = random_block(pick(200));
        g_auto(Buffer) chunk = {0};
        chunk_add_block(&chunk, packer, &(Record){.kind = RECORD_ROWS, .table = 300}, block);
        chunk_add_event(&chunk, packer, event);
        for (unsigned harm = 0; harm < 30; harm++) {
            size_t size = harm % 10 ? chunk.size : 1 + pick(chunk.size);
            g_autofree uint8_t *damaged = g_memdup2(chunk.data, size);
            damaged[pick(harm % 2 ? size : MIN(size, 40))] ^= (uint8_t)(1 + pick(255));
            read_whole_chunk(packer, (Span){damaged, size});
        }
    }
}

static void test_chunk_keeps_records(void)
{
    g_autoptr(Packer) packer = packer_new();
    g_autoptr(json_t) event = json_pack("{s[ii]}", "marks", 1, 2);
    g_autoptr(Block) block = random_block(100);
    g_autoptr(Block) spent = copy_block(block);
    g_auto(Buffer) chunk = {0};

    chunk_add_block(&chunk, packer,
                    &(Record){.kind = RECORD_ROWS, .table = UINT32_MAX, .catalog = 2, .copy = 300}, spent);
    chunk_add_event(&chunk, packer, event);

    g_autoptr(GArray) records = chunk_records(buffer_span(&chunk), NULL);
    const Record *first = &g_array_index(records, Record, 0);
    g_autoptr(Block) decoded = block_decode(packer, first->body, NULL);
    g_autoptr(json_t) read = record_event(packer, first + 1, NULL);
    g_assert_true(records->len == 2 && first->table == UINT32_MAX && first->catalog == 2 &&
                  first->copy == 300);
    assert_same_block(block, decoded);
    g_assert_true(json_equal(event, read));
    assert_fails(chunk_records((Span){chunk.data, chunk.size - 1}, &error), ERROR_DAMAGED);
}

static void save(const char *path, GBytes *bytes)
{
    g_assert_true(g_file_set_contents_full(path, g_bytes_get_data(bytes, NULL),
                                           (gssize)g_bytes_get_size(bytes), G_FILE_SET_CONTENTS_NONE, 0600,
                                           NULL));
}

static GBytes *load(const char *path)
{
    char *data = NULL;
    size_t size = 0;

    g_assert_true(g_file_get_contents(path, &data, &size, NULL));
    return g_bytes_new_take(data, size);
}

static void test_age_both_ways(void)
{
    static const size_t sizes[] = {0, 1, 65535, 65536, 65537, 131072, 200000};
    g_autoptr(Keys) agent = keys_new_agent();
    g_autoptr(Keys) other = keys_new_loader();
    g_autoptr(Keys) loader = keys_new_loader();

    enter_empty_folder();
    assert_works(keys_add_peer(agent, other, &error) && keys_add_peer(agent, loader, &error) &&
                 keys_add_peer(loader, agent, &error));

    g_autoptr(GBytes) identity = keys_secret_text(loader);
    save("loader.key", identity);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(GBytes) plain = bytes_of_size(sizes[i]);
        g_autoptr(GBytes) sealed = age_seal(&agent->recipients, span_of_bytes(plain), NULL);
        save("plain", plain);
        save("ours", sealed);
        run_shell(
            "age -d -i loader.key ours >opened; cmp opened plain;"
            "age -r $(age-keygen 2>/dev/null | age-keygen -y) -r $(age-keygen -y loader.key) plain >theirs");

        g_autoptr(GBytes) opened = age_unseal(loader, load("theirs"), &error);
        assert_works(opened && g_bytes_equal(opened, plain));
    }
}

static void test_age_refuses_any_change(void)
{
    g_autoptr(Keys) loader = keys_new_loader();
    g_autoptr(Keys) stranger = keys_new_loader();
    const KeySet recipients = {{loader->recipient}, 1};
    g_autoptr(GBytes) sealed = age_seal(&recipients, span_of_string("a few bytes"), NULL);
    Span file = span_of_bytes(sealed);

    assert_fails(age_unseal(stranger, g_bytes_ref(sealed), &error), ERROR_DAMAGED);
    for (size_t i = 0; i < file.size; i++) {
        uint8_t *flipped = g_memdup2(file.data, file.size);
        flipped[i] ^= (uint8_t)(1 << pick(8));
        assert_fails(age_unseal(loader, g_bytes_new_take(flipped, file.size), &error), ERROR_DAMAGED);
        assert_fails(age_unseal(loader, g_bytes_new(file.data, i), &error), ERROR_DAMAGED);
    }

    g_autoptr(GBytes) plain = bytes_of_size(65536 + 100);
    g_autoptr(GBytes) longer = age_seal(&recipients, span_of_bytes(plain), NULL);
    GBytes *first_segment = g_bytes_new_from_bytes(longer, 0, g_bytes_get_size(longer) - 116);
    assert_fails(age_unseal(loader, first_segment, &error), ERROR_DAMAGED);
}

static void test_key_files(void)
{
    g_autoptr(Keys) agent = keys_new_agent();
    g_autoptr(Keys) loader = keys_new_loader();
    g_autoptr(Keys) stranger = keys_new_agent();
    g_autoptr(GBytes) public_text = keys_public_text(agent);
    g_autoptr(Keys) public = keys_parse(span_of_bytes(public_text), NULL);

    assert_works(keys_add_peer(loader, public, &error) && keys_add_peer(agent, loader, &error));
    assert_fails(keys_add_peer(stranger, public, &error), ERROR_USAGE);
    g_assert_true(keys_trust(loader, &agent->signer) && !keys_trust(loader, &stranger->signer));
    for (Keys **keys = (Keys *[]){agent, loader, NULL}; *keys; keys++) {
        g_autoptr(GBytes) text = keys_secret_text(*keys);
        g_autoptr(Keys) read = keys_parse(span_of_bytes(text), NULL);
        g_autoptr(GBytes) again = keys_secret_text(read);
        g_assert_true(g_bytes_equal(text, again));
    }

    Span line = span_of_bytes(public_text);
    for (size_t i = 0; i + 1 < line.size; i++) {
        g_autofree uint8_t *mistyped = g_memdup2(line.data, line.size);
        mistyped[i] = mistyped[i] == 'q' ? 'p' : 'q';
        assert_fails(keys_parse((Span){mistyped, line.size}, &error), ERROR_DAMAGED);
    }
}

static void test_manifests(void)
{
    g_autoptr(Keys) agent = keys_new_agent();
    g_autoptr(json_t) body = json_pack("{si ss}", "version", FORMAT_VERSION, "lane", "rows");
    g_autoptr(GBytes) file = manifest_sign(agent, body);
    g_autoptr(Manifest) manifest = manifest_open(file, NULL);
    Span text = span_of_bytes(file);
    char hash[HASH_TEXT_SIZE];

    g_assert_true(json_equal(manifest->body, body));
    g_assert_cmpmem(&manifest->signer, sizeof(Key), &agent->signer, sizeof(Key));
    for (size_t bit = 0; bit < text.size * 8; bit++) {
        uint8_t *flipped = g_memdup2(text.data, text.size);
        flipped[bit / 8] ^= (uint8_t)(1 << bit % 8);
        g_autoptr(GBytes) damaged = g_bytes_new_take(flipped, text.size);
        g_autoptr(GBytes) cut = g_bytes_new_from_bytes(file, 0, bit / 8);
        g_assert_null(manifest_open(damaged, NULL));
        assert_fails(manifest_open(cut, &error), ERROR_DAMAGED);
    }
    json_set_int(body, "version", FORMAT_VERSION + 1);

    g_autoptr(GBytes) newer = manifest_sign(agent, body);
    assert_fails(manifest_open(newer, &error), ERROR_NEWER_FORMAT);
    hash_to_text(span_of_string("abc"), hash);
    g_assert_cmpstr(hash, ==, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

static void test_catalog_round_trip(void)
{
    g_autoptr(Catalog) catalog = catalog_new("postgresql", "caf\xe9", "ISO-8859-1");
    Table *table = catalog_add_table(catalog, 7, "public", "t\xe9");

    table_add_field(table, "price", TYPE_DECIMAL64)->scale = 2;
    g_array_append_vals(table->key, &(unsigned){0}, 1);
    catalog_add_object(catalog, "TABLE", "t\xe9", "CREATE TABLE t\xe9 ()", PHASE_KEY, ROLE_OWNER)->table = 7;

    g_autoptr(json_t) json = catalog_to_json(catalog);
    g_autoptr(Catalog) read = catalog_from_json(json, &error);
    assert_works(read);
    g_assert_cmpstr(catalog_table(read, 7)->name, ==, "t\xe9");

    g_autoptr(json_t) again = catalog_to_json(read);
    g_assert_true(json_equal(json, again));
    json_array_append_new(json_object_get(json_array_get(json_object_get(json, "tables"), 0), "key"),
                          json_integer(1));
    assert_fails(catalog_from_json(json, &error), ERROR_DAMAGED);
}

static void test_known_values_as_text(void)
{
    static const struct {
        ValueType type;
        unsigned scale;
        int64_t number;
        const char *text;
    } known[] = {
        {TYPE_BOOL, 0, 1, "true"},
        {TYPE_INT, 0, INT64_MIN, "-9223372036854775808"},
        {TYPE_UINT, 0, -1, "18446744073709551615"},
        {TYPE_FLOAT64, 0, INT64_MIN, "-0"},
        {TYPE_FLOAT64, 0, 0x3ff8000000000000, "1.5"},
        {TYPE_FLOAT32, 0, 0x7fc00000, "NaN"},
        {TYPE_FLOAT32, 0, 0xff800000, "-Infinity"},
        {TYPE_DECIMAL64, 3, -5, "-0.005"},
        {TYPE_DECIMAL64, 18, 999999999999999999, "0.999999999999999999"},
        {TYPE_DECIMAL64, 2, VALUE_DECIMAL_NAN, "NaN"},
        {TYPE_DATE, 0, 59, "2000-02-29"},
        {TYPE_DATE, 0, -10957, "1970-01-01"},
        {TYPE_DATE, 0, -730120, "0001-12-31 BC"},
        {TYPE_DATE, 0, -2451545, "4714-11-24 BC"},
        {TYPE_DATE, 0, VALUE_INFINITY, "infinity"},
        {TYPE_TIME, 0, -3020399000000, "-838:59:59"},
        {TYPE_TIME, 0, MICROSECONDS_PER_DAY, "24:00:00"},
        {TYPE_TIMESTAMP, 0, -1, "1999-12-31 23:59:59.999999"},
        {TYPE_INSTANT, 0, 1200798847000000, "2038-01-19 03:14:07+00"},
        {TYPE_INSTANT, 0, VALUE_MINUS_INFINITY, "-infinity"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        g_auto(Buffer) text = {0};
        int64_t number = 0;
        number_put_text(&text, known[i].type, known[i].scale, known[i].number);
        buffer_put_u8(&text, 0);
        g_assert_cmpstr((char *)text.data, ==, known[i].text);
        g_assert_true(
            number_from_text(span_of_string(known[i].text), known[i].type, known[i].scale, &number));
        g_assert_cmpint(number, ==, known[i].number);
    }
    g_assert_false(number_from_text(span_of_string("9223372036854775808"), TYPE_INT, 0, &(int64_t){0}));
    g_assert_false(number_from_text(span_of_string("1.234"), TYPE_DECIMAL64, 2, &(int64_t){0}));
}

static void test_calendar_agrees_with_glib(void)
{
    for (int64_t days = -730119; days < 2900000; days += 1 + pick(60)) {
        GDate date = {0};
        int64_t year = 0;
        int month = 0;
        int day = 0;
        g_date_set_julian(&date, (guint32)(days + 730120));
        date_from_days(days, &year, &month, &day);
        g_assert_true(year == g_date_get_year(&date) && month == (int)g_date_get_month(&date) &&
                      day == g_date_get_day(&date));
        g_assert_cmpint(days_from_date(year, month, day), ==, days);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/block/round-trip", test_blocks_round_trip);
    g_test_add_func("/chunk/keeps-records", test_chunk_keeps_records);
    g_test_add_func("/chunk/damage-never-crashes", test_damaged_chunks_never_crash);
    g_test_add_func("/age/both-ways", test_age_both_ways);
    g_test_add_func("/age/refuses-any-change", test_age_refuses_any_change);
    g_test_add_func("/keys/files", test_key_files);
    g_test_add_func("/manifest/signing", test_manifests);
    g_test_add_func("/catalog/round-trip", test_catalog_round_trip);
    g_test_add_func("/text/known-values", test_known_values_as_text);
    g_test_add_func("/text/calendar", test_calendar_agrees_with_glib);
    return run_tests_in_scratch();
}
