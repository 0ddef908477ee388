#include "database/mysql/values.h"

#include "database/mysql/connection.h"
#include "format/value_text.h"

/* Whether `word` is among the words of `list`, which starts and ends with a space. */
static bool is_among(const char *word, const char *list)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);

    return strstr(list, spaced);
}

ValueType mysql_value_type(const char *type, bool is_unsigned, unsigned precision)
{
    static const struct {
        ValueType type;
        const char *names;
    } types[] = {
        {TYPE_INT, " year "},
        {TYPE_UINT, " bit enum set "},
        {TYPE_FLOAT32, " float "},
        {TYPE_FLOAT64, " double "},
        {TYPE_DATE, " date "},
        {TYPE_TIME, " time "},
        {TYPE_TIMESTAMP, " datetime "},
        {TYPE_INSTANT, " timestamp "},
        {TYPE_TEXT, " char varchar tinytext text mediumtext longtext "},
        {TYPE_BYTES, " binary varbinary tinyblob blob mediumblob longblob vector "},
        {TYPE_JSON, " json "},
        {TYPE_UUID, " uuid "},
        {TYPE_INET, " inet4 inet6 "},
        {TYPE_GEOMETRY, " geometry point linestring polygon multipoint multilinestring multipolygon"
                        " geometrycollection geomcollection "},
    };

    if (is_among(type, " tinyint smallint mediumint int bigint "))
        return is_unsigned ? TYPE_UINT : TYPE_INT;
    if (strcmp(type, "decimal") == 0)
        return precision <= DECIMAL64_MAX_DIGITS ? TYPE_DECIMAL64 : TYPE_DECIMAL;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (is_among(type, types[i].names))
            return types[i].type;
    return 0;
}

const char *mysql_iconv_name(const char *charset)
{
    static const char *const names[][2] = {
        {"utf8mb4", "UTF-8"},
        {"utf8mb3", "UTF-8"},
        {"latin1", "CP1252"},
        {"ascii", "ASCII"},
        {"utf16", "UTF-16BE"},
        {"utf16le", "UTF-16LE"},
        {"utf32", "UTF-32BE"},
        {"ucs2", "UCS-2BE"},
        {"latin2", "ISO-8859-2"},
        {"latin5", "ISO-8859-9"},
        {"latin7", "ISO-8859-13"},
        {"greek", "ISO-8859-7"},
        {"hebrew", "ISO-8859-8"},
        {"cp1250", "CP1250"},
        {"cp1251", "CP1251"},
        {"cp1256", "CP1256"},
        {"cp1257", "CP1257"},
        {"cp850", "CP850"},
        {"cp852", "CP852"},
        {"cp866", "CP866"},
        {"cp932", "CP932"},
        {"koi8r", "KOI8-R"},
        {"koi8u", "KOI8-U"},
        {"big5", "BIG5"},
        {"gbk", "GBK"},
        {"gb2312", "GB2312"},
        {"gb18030", "GB18030"},
        {"sjis", "SJIS"},
        {"ujis", "EUC-JP"},
        {"eucjpms", "EUC-JP-MS"},
        {"euckr", "CP949"},
        {"tis620", "TIS-620"},
        {"macroman", "MACINTOSH"},
        {"macce", "MAC-CENTRALEUROPE"},
        {"hp8", "HP-ROMAN8"},
        {"dec8", "DEC-MCS"},
        {"swe7", "SEN_850200_C"},
        {"armscii8", "ARMSCII-8"},
        {"geostd8", "GEORGIAN-PS"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (strcmp(charset, names[i][0]) == 0)
            return names[i][1];
    return NULL;
}

void mysql_put_number(Buffer *out, const Field *field, int64_t number)
{
    if (field->type == TYPE_FLOAT32)
        /* The server reads a double first, and nine digits would put the largest float out of range. */
        number_put_text(out, TYPE_FLOAT64, 0, value_from_double(value_to_real(TYPE_FLOAT32, number)));
    else if (field->type == TYPE_INT && !number && mysql_field_is(field, "year"))
        buffer_put_string(out, "0000"); /* "0" is the year 2000 */
    else
        number_put_text(out, field->type == TYPE_INSTANT ? TYPE_TIMESTAMP : field->type, field->scale,
                        number);
}

void mysql_put_bytes(Buffer *out, const Field *field, const Column *column, size_t row)
{
    if (field->type != TYPE_UUID && field->type != TYPE_INET) {
        mysql_put_escaped(out, column_bytes(column, row));
        return;
    }
    value_put_text(out, field, column, row);
    if (field->type == TYPE_INET)
        while (out->size && out->data[--out->size] != '/')
            continue;
}

static void put_number_literal(Buffer *sql, const Field *field, int64_t number)
{
    bool quoted = field->type >= TYPE_DATE;
    size_t start = sql->size;

    if (quoted)
        buffer_put_u8(sql, '\'');
    mysql_put_number(sql, field, number);
    if (quoted)
        buffer_put_u8(sql, '\'');
    /* Without an exponent it would be a decimal. */
    if ((field->type == TYPE_FLOAT32 || field->type == TYPE_FLOAT64) &&
        !memchr(sql->data + start, 'e', sql->size - start))
        buffer_put_string(sql, "e0");
}

void mysql_put_literal(Buffer *sql, const Field *field, const Column *column, size_t row)
{
    if (column->states[row] != CELL_VALUE) {
        buffer_put_string(sql, "NULL");
    } else if (type_is_number(field->type)) {
        put_number_literal(sql, field, column->numbers[row]);
    } else if (field->type == TYPE_DECIMAL) {
        mysql_put_bytes(sql, field, column, row);
    } else {
        const char *charset = json_get_string(field->native, "mysql_charset");
        if (field->type == TYPE_BYTES || field->type == TYPE_GEOMETRY)
            buffer_put_string(sql, "_binary");
        else if (field->type == TYPE_TEXT && !g_str_has_prefix(charset, "utf8"))
            mysql_put(sql, "_%s", charset);
        buffer_put_u8(sql, '\'');
        mysql_put_bytes(sql, field, column, row);
        buffer_put_u8(sql, '\'');
    }
}
