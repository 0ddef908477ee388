#include "database/mysql/json.h"

#include "database/mysql/connection.h"
#include "database/mysql/json_walk.h"

#include <float.h>
#include <math.h>

enum { MAX_PLAIN_EXPONENT = 15, MAX_EXACT_POWER = 22, MAX_NUMBER_BYTES = 128 };

/* The fewest digits that read back as `value`, and the place of the point among them. */
static int shortest_digits(double value, char *digits)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    size_t count = 0;

    for (int precision = value < DBL_MIN ? 1 : DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        g_snprintf(text, sizeof text, "%.*e", precision - 1, value);
        double read_back = strtod(text, NULL);
        /* Above a power of two the doubles are twice as far apart, so the next number up may still do. */
        char *last = strchr(text, 'e') - 1;
        if (read_back < value && *last != '9') {
            ++*last;
            read_back = strtod(text, NULL);
        }
        if (read_back == value)
            break;
    }

    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at != '.')
            digits[count++] = *at;
    while (count > 1 && digits[count - 1] == '0')
        count--;
    digits[count] = '\0';
    return (int)strtol(at + 1, NULL, 10) + 1;
}

static void put_zeros(Buffer *out, int count)
{
    memset(buffer_extend(out, (size_t)count), '0', (size_t)count);
}

void mysql_json_put_double(Buffer *out, double value, bool point_zero)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    int point = shortest_digits(fabs(value), digits);
    int count = (int)strlen(digits);

    if (signbit(value))
        buffer_put_u8(out, '-');
    if (point <= -MAX_PLAIN_EXPONENT || (point > MAX_PLAIN_EXPONENT && count <= point)) {
        char text[2 * G_ASCII_DTOSTR_BUF_SIZE];
        g_snprintf(text, sizeof text, "%c%s%se%d", digits[0], count > 1 ? "." : "", digits + 1, point - 1);
        buffer_put_string(out, text);
    } else if (point <= 0) {
        buffer_put_string(out, "0.");
        put_zeros(out, -point);
        buffer_put_string(out, digits);
    } else if (point < count) {
        buffer_put(out, digits, (size_t)point);
        buffer_put_u8(out, '.');
        buffer_put_string(out, digits + point);
    } else {
        buffer_put_string(out, digits);
        put_zeros(out, point - count);
        buffer_put_string(out, point_zero ? ".0" : "");
    }
}

typedef struct {
    Buffer *out;
    const uint8_t *copied;
    GHashTable *strings;
} Marking;

/* In `shape`, an underscore stands for any byte. */
static bool has_shape(const uint8_t *text, const char *shape)
{
    for (; *shape; shape++, text++)
        if (*shape != '_' && *shape != (char)*text)
            return false;
    return true;
}

#define DATE_SHAPE "____-__-__"
#define TIME_END_SHAPE ":__:__.______"
#define OPAQUE_START "base64:type"

void mysql_json_put_search(Buffer *sql, const char *column)
{
    mysql_put(sql,
              "JSON_ARRAY(JSON_SEARCH(%I, 'all', '" DATE_SHAPE "'), JSON_SEARCH(%I, 'all', '%%" TIME_END_SHAPE
              "'), JSON_SEARCH(%I, 'all', '" OPAQUE_START "%%'))",
              column, column, column);
}

/* Where a byte is not a character, the server's patterns would count otherwise. */
static bool is_plain_ascii(const uint8_t *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] >= 0x80 || text[i] == '\\')
            return false;
    return true;
}

/* Whether it is a string that the search would find, if it is a true one. */
static bool looks_typed(Span leaf)
{
    if (leaf.size < strlen(DATE_SHAPE) + 2 || leaf.data[0] != '"')
        return false;

    Span text = {leaf.data + 1, leaf.size - 2};
    const char *end = text.size == strlen(DATE_SHAPE)      ? DATE_SHAPE
                      : text.size > strlen(TIME_END_SHAPE) ? TIME_END_SHAPE
                                                           : NULL;
    const uint8_t *tail = end ? text.data + text.size - strlen(end) : NULL;
    return (end && has_shape(tail, end) && is_plain_ascii(tail, strlen(end))) ||
           (text.size > strlen(OPAQUE_START) && has_shape(text.data, OPAQUE_START));
}

static bool any_looks_typed(Span json)
{
    Cursor in = cursor_over(json);

    for (const uint8_t *quote; in.left && (quote = memchr(in.at, '"', in.left));) {
        cursor_take(&in, (size_t)(quote - in.at));
        if (looks_typed(json_take_value(&in)))
            return true;
    }
    return false;
}

/* MySQL 5.7 leaves 0x1f, and the line ends in base64, as they are. The result may be in `room`. */
static Span escape_controls(Span json, Buffer *room)
{
    if (!memchr(json.data, '\n', json.size) && !memchr(json.data, 0x1f, json.size))
        return json;
    for (size_t i = 0; i < json.size; i++)
        if (json.data[i] == '\n' || json.data[i] == 0x1f)
            buffer_put_string(room, json.data[i] == '\n' ? "\\n" : "\\u001f");
        else
            buffer_put_u8(room, json.data[i]);
    return buffer_span(room);
}

static void mark_leaf(void *context, Span leaf, const char *path)
{
    Marking *marking = context;

    if (!looks_typed(leaf) || g_hash_table_contains(marking->strings, path))
        return;
    buffer_put(marking->out, marking->copied, (size_t)(leaf.data - marking->copied));
    buffer_put_u8(marking->out, JSON_TYPED_MARK);
    marking->copied = leaf.data;
}

static void note_string(void *strings, Span leaf, const char *place G_GNUC_UNUSED)
{
    g_autofree char *given = json_leaf_text(leaf);
    g_auto(Buffer) room = {0};
    Cursor in = cursor_over(escape_controls(span_of_string(given), &room));
    Buffer path = {0};

    buffer_put_u8(&path, cursor_u8(&in));
    for (PathStep step; json_path_next(&in, &step);)
        json_path_put(&path, &step);
    buffer_put_u8(&path, '\0');
    g_hash_table_add(strings, path.data);
}

void mysql_json_put_marked(Buffer *out, Span printed, Span found)
{
    g_auto(Buffer) text_room = {0};
    g_auto(Buffer) found_room = {0};
    Span text = escape_controls(printed, &text_room);
    Marking marking = {.out = out, .copied = text.data};

    if (any_looks_typed(text)) {
        g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        marking.strings = strings;
        json_visit_leaves(escape_controls(found, &found_room), note_string, strings);
        json_visit_leaves(text, mark_leaf, &marking);
    }
    buffer_put(out, marking.copied, (size_t)(text.data + text.size - marking.copied));
}

typedef enum { NUMBER_PLAIN, NUMBER_DOUBLE, NUMBER_DECIMAL } NumberKind;

/* Whether the server's parser is sure to hit it: few digits, times or over a power of ten that is exact. */
static bool parses_exactly(const char *text)
{
    const char *point = strchr(text, '.');
    const char *exponent = text + strcspn(text, "e");
    const char *first = text + strspn(text, "-0.");
    long power = (*exponent ? strtol(exponent + 1, NULL, 10) : 0) - (point ? exponent - point - 1 : 0);

    return exponent - first - (point > first) <= DBL_DIG && labs(power) <= MAX_EXACT_POWER;
}

static NumberKind kind_of_number(Span leaf, bool point_zero)
{
    char text[MAX_NUMBER_BYTES] = "";
    g_auto(Buffer) as_double = {0};

    memcpy(text, leaf.data, MIN(leaf.size, sizeof text - 1));
    if (!strpbrk(text, ".e")) {
        bool fits = *text == '-' ? g_ascii_string_to_signed(text, 10, G_MININT64, -1, NULL, NULL)
                                 : g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, NULL, NULL);
        return fits ? NUMBER_PLAIN : strcmp(text, "-0") == 0 ? NUMBER_DOUBLE : NUMBER_DECIMAL;
    }
    /* The usual case, without printing it again. */
    if (leaf.size <= DBL_DIG && !strchr(text, 'e') && text[leaf.size - 1] != '0')
        return NUMBER_PLAIN;
    mysql_json_put_double(&as_double, strtod(text, NULL), point_zero);
    if (!strchr(text, 'e') && !span_equal(leaf, buffer_span(&as_double)))
        return NUMBER_DECIMAL;
    return parses_exactly(text) ? NUMBER_PLAIN : NUMBER_DOUBLE;
}

static bool is_number_start(uint8_t byte)
{
    return byte == '-' || g_ascii_isdigit(byte);
}

bool mysql_json_is_plain(Span json, bool point_zero)
{
    for (Cursor in = cursor_over(json); in.left;) {
        if (*in.at == JSON_TYPED_MARK)
            return false;
        if (*in.at != '"' && !is_number_start(*in.at)) {
            cursor_take(&in, 1);
            continue;
        }

        Span leaf = json_take_value(&in);
        if (leaf.data[0] != '"' && kind_of_number(leaf, point_zero) != NUMBER_PLAIN)
            return false;
    }
    return true;
}

/* An opaque value keeps the type of the column that it came from, so it has to come from such a column. */
static void put_opaque(Buffer *sql, const char *text, bool has_json_table)
{
    static const struct {
        unsigned long code;
        const char *column;  /* for JSON_TABLE() */
        const char *without; /* what gives that type on 5.7 */
    } types[] = {
        {MYSQL_TYPE_TINY_BLOB, "TINYBLOB", "_binary x'%s'"},
        {MYSQL_TYPE_BLOB, "BLOB", "(SELECT x'%s' UNION ALL SELECT CAST('' AS BINARY(60000)) LIMIT 1)"},
        {MYSQL_TYPE_MEDIUM_BLOB, "MEDIUMBLOB", "IF(1, _binary x'%s', REPEAT(' ', 70000))"},
        {MYSQL_TYPE_LONG_BLOB, "LONGBLOB", "IF(1, _binary x'%s', REPEAT(' ', 20000000))"},
        {MYSQL_TYPE_STRING, "BINARY(%u)", "_binary x'%s'"},
        {MYSQL_TYPE_BIT, "BIT(%u)", "x'%s'"},
        {MYSQL_TYPE_VAR_STRING, NULL, "UNHEX('%s')"},
    };
    char *digits = NULL;
    unsigned long code = strtoul(text + strlen(OPAQUE_START), &digits, 10);
    gsize size = 0;
    g_autofree uint8_t *bytes = g_base64_decode(digits, &size);
    g_autofree char *hex = hex_encode((Span){bytes, size});
    size_t i = 0;

    while (i < G_N_ELEMENTS(types) && types[i].code != code)
        i++;
    if (i < G_N_ELEMENTS(types) && has_json_table && types[i].column) {
        mysql_put(sql, "(SELECT v FROM JSON_TABLE(JSON_ARRAY(_binary x'%s'), '$[0]' COLUMNS (v ", hex);
        mysql_put(sql, types[i].column, (uint64_t)size * (code == MYSQL_TYPE_BIT ? 8 : 1));
        mysql_put(sql, " PATH '$')) AS opaque)");
    } else {
        mysql_put(sql, i < G_N_ELEMENTS(types) ? types[i].without : "_binary x'%s'", hex);
    }
}

/* Some versions take every 32 hours of a time in JSON for a day, and store that as 24. They show it when they
 * print one, and are then given a time that shrinks to the right one. */
static void put_time(Buffer *sql, const char *text)
{
    bool negative = *text == '-';
    uint64_t hours = mysql_number(text + negative);
    uint64_t days = hours < 32 ? 0 : (hours - 8) / 24;

    mysql_put(sql, "CAST(CONCAT(%L, IF(JSON_ARRAY(TIME '32:00:00') LIKE '%%32%%', %u, %u), %L) AS TIME(6))",
              negative ? "-" : "", hours, hours + 8 * days, strchr(text, ':'));
}

static void put_typed(Buffer *sql, Span leaf, bool from_8_0)
{
    g_autofree char *text = json_leaf_text(leaf);

    if (g_str_has_prefix(text, OPAQUE_START))
        put_opaque(sql, text, from_8_0);
    else if (strchr(text, ':') && !strchr(text, ' '))
        put_time(sql, text);
    else
        mysql_put(sql, "CAST(%L AS %s)", text, strchr(text, ' ') ? "DATETIME(6)" : "DATE");
}

typedef struct {
    Buffer *sql;
    bool point_zero;
} Mending;

static void mend_leaf(void *context, Span leaf, const char *path)
{
    const Mending *mending = context;
    NumberKind kind =
        is_number_start(leaf.data[0]) ? kind_of_number(leaf, mending->point_zero) : NUMBER_PLAIN;

    if (kind == NUMBER_PLAIN && leaf.data[0] != JSON_TYPED_MARK)
        return;
    mysql_put(mending->sql, ", %L, ", path);
    if (kind == NUMBER_PLAIN) {
        put_typed(mending->sql, leaf, mending->point_zero);
        return;
    }
    buffer_put(mending->sql, leaf.data, leaf.size);
    if (kind == NUMBER_DOUBLE && !memchr(leaf.data, 'e', leaf.size))
        buffer_put_string(mending->sql, "e0");
}

void mysql_json_put_expression(Buffer *sql, Span json, bool point_zero)
{
    bool plain = mysql_json_is_plain(json, point_zero);

    buffer_put_string(sql, plain ? "'" : "JSON_REPLACE('");
    mysql_put_escaped(sql, json);
    buffer_put_u8(sql, '\'');
    if (plain)
        return;
    json_visit_leaves(json, mend_leaf, &(Mending){sql, point_zero});
    buffer_put_u8(sql, ')');
}
