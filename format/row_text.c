#include "format/row_text.h"

#include "format/value_text.h"

#include <math.h>

/* What is worked out once for a field. */
typedef struct {
    char *name;
    const char *charset; /* NULL if its values are in UTF-8 already */
    GIConv converter;
    const json_t *labels; /* of a MySQL enum or set */
    bool is_set;
} FieldText;

struct RowText {
    RowFormat format;
    GHashTable *fields; /* FieldText by Field */
    Buffer value;
    uint64_t unconverted;
};

#define NO_CONVERTER ((GIConv)-1)

static void field_text_free(void *data)
{
    FieldText *field = data;

    if (field->converter != NO_CONVERTER)
        g_iconv_close(field->converter);
    g_free(field->name);
    g_free(field);
}

RowText *row_text_new(RowFormat format)
{
    RowText *text = g_new0(RowText, 1);

    text->format = format;
    text->fields = g_hash_table_new_full(NULL, NULL, NULL, field_text_free);
    return text;
}

void row_text_free(RowText *text)
{
    if (!text)
        return;
    g_hash_table_unref(text->fields);
    buffer_clear(&text->value);
    g_free(text);
}

uint64_t row_text_unconverted(const RowText *text)
{
    return text->unconverted;
}

char *catalog_text_to_utf8(const Catalog *catalog, const char *raw)
{
    char *converted = g_convert(raw, -1, "UTF-8", catalog->charset, NULL, NULL, NULL);

    return converted ? converted : g_utf8_make_valid(raw, -1);
}

static const FieldText *field_text(RowText *text, const Catalog *catalog, const Field *field)
{
    FieldText *known = g_hash_table_lookup(text->fields, field);

    if (known)
        return known;

    const char *own_charset = json_get_string(field->native, "charset");
    const char *charset = own_charset ? own_charset : catalog->charset;
    known = g_new0(FieldText, 1);
    known->name = catalog_text_to_utf8(catalog, field->name);
    known->charset = type_is_number(field->type) || !g_ascii_strcasecmp(charset, "UTF-8") ? NULL : charset;
    known->converter = known->charset ? g_iconv_open("UTF-8", charset) : NO_CONVERTER;
    known->labels = field->type == TYPE_UINT ? json_object_get(field->native, "labels") : NULL;
    known->is_set = g_strcmp0(json_get_string(field->native, "type"), "set") == 0;
    g_hash_table_insert(text->fields, (void *)field, known);
    return known;
}

void json_put_string(Buffer *out, Span text)
{
    static const char plain[] = "\"\\\n\r\t";
    static const char escaped[] = "\"\\nrt";

    buffer_put_u8(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        const char *special = byte <= '\\' ? memchr(plain, byte, sizeof plain - 1) : NULL;
        if (special) {
            buffer_put(out, (char[]){'\\', escaped[special - plain]}, 2);
        } else if (byte < ' ') {
            buffer_put_string(out, "\\u00");
            buffer_put_hex(out, (Span){&byte, 1});
        } else {
            buffer_put_u8(out, byte);
        }
    }
    buffer_put_u8(out, '"');
}

void csv_put_field(Buffer *out, RowFormat format, Span text)
{
    bool guarded =
        format == ROWS_AS_SPREADSHEET && text.size && text.data[0] && strchr("=+-@\t\r'", text.data[0]);
    /* Alone on a line, \. would end PostgreSQL's COPY. */
    bool quoted = !text.size || guarded || span_equal(text, span_of_string("\\."));

    for (size_t i = 0; i < text.size && !quoted; i++)
        quoted = text.data[i] == '"' || text.data[i] == ',' || text.data[i] == '\n' || text.data[i] == '\r';
    if (!quoted) {
        buffer_put(out, text.data, text.size);
        return;
    }
    buffer_put_string(out, guarded ? "\"'" : "\"");
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"')
            buffer_put_u8(out, '"');
        buffer_put_u8(out, text.data[i]);
    }
    buffer_put_u8(out, '"');
}

static void put_labels(Buffer *out, const FieldText *field, uint64_t number)
{
    const char *separator = "";

    for (size_t i = 0; i < json_array_size(field->labels); i++) {
        const json_t *label = json_array_get(field->labels, i);
        if (field->is_set ? i >= 64 || !(number >> i & 1) : number != i + 1)
            continue;
        buffer_put_string(out, separator);
        buffer_put(out, json_string_value(label), json_string_length(label));
        separator = ",";
    }
}

/* GLib's own check stops at a zero byte, which text may hold. */
static bool is_utf8(Span bytes)
{
    const char *at = (const char *)bytes.data;

    for (const char *end = at + bytes.size; !g_utf8_validate_len(at, (size_t)(end - at), &at); at++)
        if (*at)
            return false;
    return true;
}

/* Leaves the value as it is if that fails. */
static bool convert(const FieldText *field, Buffer *value)
{
    size_t read = 0;
    size_t size = 0;

    if (!value->size || field->converter == NO_CONVERTER)
        return !value->size || is_utf8(buffer_span(value));

    g_autofree char *converted = g_convert_with_iconv((const char *)value->data, (gssize)value->size,
                                                      field->converter, &read, &size, NULL);
    if (!converted || read != value->size)
        return false;
    value->size = 0;
    buffer_put(value, converted, size);
    return true;
}

static void put_hex(const RowText *text, Buffer *out, const char *json_key, Span bytes)
{
    if (text->format == ROWS_AS_JSON) {
        buffer_put_u8(out, '{');
        json_put_string(out, span_of_string(json_key));
    }
    buffer_put_string(out, text->format == ROWS_AS_JSON ? ":\"" : "\\x");
    buffer_put_hex(out, bytes);
    buffer_put_string(out, text->format == ROWS_AS_JSON ? "\"}" : "");
}

/* Decimals are strings in JSON, since most readers would round them. */
static bool needs_no_quotes(const RowText *text, const Column *column, size_t row)
{
    if (text->format != ROWS_AS_JSON)
        return type_is_number(column->type) || column->type == TYPE_DECIMAL;
    if (column->type == TYPE_FLOAT32 || column->type == TYPE_FLOAT64)
        return isfinite(value_to_real(column->type, column->numbers[row]));
    return column->type == TYPE_BOOL || column->type == TYPE_INT || column->type == TYPE_UINT;
}

static void put_value(RowText *text, Buffer *out, const FieldText *known, const Field *field,
                      const Column *column, size_t row)
{
    bool is_bytes = column->type == TYPE_BYTES || column->type == TYPE_GEOMETRY;

    if (!known->labels && needs_no_quotes(text, column, row)) {
        value_put_text(out, field, column, row);
        return;
    }
    text->value.size = 0;
    if (known->labels)
        put_labels(&text->value, known, (uint64_t)column->numbers[row]);
    else
        value_put_text(&text->value, field, column, row);
    if (!is_bytes && !convert(known, &text->value)) {
        text->unconverted++;
        put_hex(text, out, "hex", buffer_span(&text->value));
    } else if (text->format == ROWS_AS_JSON) {
        json_put_string(out, buffer_span(&text->value));
    } else {
        csv_put_field(out, text->format, buffer_span(&text->value));
    }
}

void row_text_put_header(RowText *text, Buffer *out, const Catalog *catalog, const Table *table)
{
    FOR_EACH (Field, field, table->fields) {
        buffer_put_string(out, field_index ? "," : "");
        csv_put_field(out, text->format, span_of_string(field_text(text, catalog, field)->name));
    }
}

void row_text_put(RowText *text, Buffer *out, const Catalog *catalog, const Table *table, const Column *image,
                  size_t row)
{
    bool json = text->format == ROWS_AS_JSON;
    const char *separator = "";

    buffer_put_string(out, json ? "{" : "");
    FOR_EACH (Field, field, table->fields) {
        const FieldText *known = field_text(text, catalog, field);
        const Column *column = &image[field_index];
        if (json && column->states[row] == CELL_ABSENT)
            continue;
        buffer_put_string(out, separator);
        separator = ",";
        if (json) {
            json_put_string(out, span_of_string(known->name));
            buffer_put_u8(out, ':');
        }
        if (column->states[row] == CELL_VALUE)
            put_value(text, out, known, field, column, row);
        else if (column->states[row] == CELL_PATCH && !type_is_number(column->type))
            put_hex(text, out, "patch", column_bytes(column, row));
        else if (json)
            buffer_put_string(out, "null");
    }
    buffer_put_string(out, json ? "}" : "");
}
