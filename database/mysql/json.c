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

void mysql_json_put_double(Buffer *out, double value)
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
        buffer_put_string(out, ".0");
    }
}

#define OPAQUE_START "base64:type"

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

static NumberKind kind_of_number(Span leaf)
{
    char text[MAX_NUMBER_BYTES] = "";
    g_auto(Buffer) as_double = {0};

    memcpy(text, leaf.data, MIN(leaf.size, sizeof text - 1));
    if (!strpbrk(text, ".e")) {
        bool fits = *text == '-' ? g_ascii_string_to_signed(text, 10, G_MININT64, -1, NULL, NULL)
                                 : g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, NULL, NULL);
        return fits ? NUMBER_PLAIN : NUMBER_DECIMAL;
    }
    /* The usual case, without printing it again. */
    if (leaf.size <= DBL_DIG && !strchr(text, 'e') && text[leaf.size - 1] != '0')
        return NUMBER_PLAIN;
    mysql_json_put_double(&as_double, strtod(text, NULL));
    if (!strchr(text, 'e') && !span_equal(leaf, buffer_span(&as_double)))
        return NUMBER_DECIMAL;
    return parses_exactly(text) ? NUMBER_PLAIN : NUMBER_DOUBLE;
}

static bool is_number_start(uint8_t byte)
{
    return byte == '-' || g_ascii_isdigit(byte);
}

static bool looks_whole(Span number)
{
    return !memchr(number.data, '.', number.size) && !memchr(number.data, 'e', number.size);
}

void mysql_json_put_decimal(Buffer *out, Span digits)
{
    if (kind_of_number(digits) != NUMBER_DECIMAL)
        buffer_put_u8(out, JSON_TYPED_MARK);
    buffer_put(out, digits.data, digits.size);
}

/* The second letter of what JSON_TYPE() says. The types that print as strings give A, I, L or P. */
enum { STRING = 'T', INTEGER = 'N', DOUBLE = 'O', DECIMAL = 'E', DATE_OR_SUCH = 'A' };

static bool put_scalar(Buffer *out, Span leaf, uint8_t type)
{
    bool quoted = leaf.data[0] == '"';

    if (type == DECIMAL) {
        mysql_json_put_decimal(out, leaf);
        return !quoted;
    }
    if (quoted && type != STRING)
        buffer_put_u8(out, JSON_TYPED_MARK);
    buffer_put(out, leaf.data, leaf.size);
    if (type == DOUBLE && looks_whole(leaf))
        buffer_put_string(out, ".0");
    return quoted != (type == INTEGER || type == DOUBLE);
}

bool mysql_json_put_marked(Buffer *out, Span printed, Span types)
{
    g_auto(Buffer) room = {0};
    Cursor letters = cursor_over(types);

    for (Cursor in = cursor_over(escape_controls(printed, &room)); in.left;) {
        if (*in.at != '"' && !is_number_start(*in.at)) {
            buffer_put_u8(out, cursor_u8(&in));
            continue;
        }

        Span token = json_take_value(&in);
        if (in.left && *in.at == ':')
            buffer_put(out, token.data, token.size);
        else if (!put_scalar(out, token, cursor_u8(&letters)))
            return false;
    }
    return !letters.failed && !letters.left;
}

static uint8_t type_of_scalar(Span leaf, bool marked)
{
    if (leaf.data[0] == '"')
        return marked ? DATE_OR_SUCH : STRING;
    if (marked || kind_of_number(leaf) == NUMBER_DECIMAL)
        return DECIMAL;
    return looks_whole(leaf) ? INTEGER : DOUBLE;
}

/* The reverse of mysql_json_put_marked(), but for the escapes. */
static void unmark(Span json, bool from_8_0, Buffer *printed, Buffer *types)
{
    for (Cursor in = cursor_over(json); in.left;) {
        bool marked = *in.at == JSON_TYPED_MARK && in.left > 1;
        cursor_take(&in, marked);
        if (*in.at != '"' && !is_number_start(*in.at)) {
            buffer_put_u8(printed, cursor_u8(&in));
            continue;
        }

        Span token = json_take_value(&in);
        uint8_t type = type_of_scalar(token, marked);
        if (!in.left || *in.at != ':')
            buffer_put_u8(types, type);
        if (!from_8_0 && type == DOUBLE && token.size > 2 && memcmp(in.at - 2, ".0", 2) == 0)
            token.size -= 2;
        buffer_put(printed, token.data, token.size);
    }
}

void mysql_json_put_match(Buffer *sql, const char *column, Span json, bool from_8_0)
{
    g_auto(Buffer) printed = {0};
    g_auto(Buffer) types = {0};

    unmark(json, from_8_0, &printed, &types);

    g_autofree char *text_hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, printed.data, printed.size);
    g_autofree char *types_hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, types.data, types.size);
    mysql_put(sql,
              "IF(SHA2(REPLACE(REPLACE(CAST(%I AS BINARY), '\\n', '\\\\n'), x'1f', '\\\\u001f'), 256) = %L,"
              " SHA2(REPLACE(REPLACE(REPLACE(",
              column, text_hash);
    mysql_json_put_types(sql, column, from_8_0);
    mysql_put(sql, ", 'I', 'A'), 'L', 'A'), 'P', 'A'), 256) = %L, 0)", types_hash);
}

bool mysql_json_is_plain(Span json)
{
    for (Cursor in = cursor_over(json); in.left;) {
        if (*in.at == JSON_TYPED_MARK)
            return false;
        if (*in.at != '"' && !is_number_start(*in.at)) {
            cursor_take(&in, 1);
            continue;
        }

        Span leaf = json_take_value(&in);
        if (leaf.data[0] != '"' && kind_of_number(leaf) != NUMBER_PLAIN)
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

static void put_decimal(Buffer *sql, Span digits)
{
    bool whole = looks_whole(digits);

    buffer_put_string(sql, whole ? "CAST(" : "");
    buffer_put(sql, digits.data, digits.size);
    buffer_put_string(sql, whole ? " AS DECIMAL(20))" : "");
}

typedef struct {
    Buffer *sql;
    bool from_8_0;
} Mending;

static void mend_leaf(void *context, Span leaf, const char *path)
{
    const Mending *mending = context;
    NumberKind kind = is_number_start(leaf.data[0]) ? kind_of_number(leaf) : NUMBER_PLAIN;

    if (kind == NUMBER_PLAIN && leaf.data[0] != JSON_TYPED_MARK)
        return;
    mysql_put(mending->sql, ", %L, ", path);
    if (kind != NUMBER_PLAIN) {
        buffer_put(mending->sql, leaf.data, leaf.size);
        if (kind == NUMBER_DOUBLE && !memchr(leaf.data, 'e', leaf.size))
            buffer_put_string(mending->sql, "e0");
    } else if (leaf.size > 1 && is_number_start(leaf.data[1])) {
        put_decimal(mending->sql, (Span){leaf.data + 1, leaf.size - 1});
    } else {
        put_typed(mending->sql, leaf, mending->from_8_0);
    }
}

void mysql_json_put_expression(Buffer *sql, Span json, bool from_8_0)
{
    bool plain = mysql_json_is_plain(json);

    buffer_put_string(sql, plain ? "'" : "JSON_REPLACE('");
    mysql_put_escaped(sql, json);
    buffer_put_u8(sql, '\'');
    if (plain)
        return;
    json_visit_leaves(json, mend_leaf, &(Mending){sql, from_8_0});
    buffer_put_u8(sql, ')');
}
