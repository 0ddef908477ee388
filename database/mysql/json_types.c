/* Asks the server for the types within a JSON value, which its text does not show. In the SQL, # stands for
 * the column. */
#include "database/mysql/connection.h"
#include "database/mysql/json.h"

/* Their text tells. */
#define EVIDENT_TYPES "('ARRAY', 'OBJECT', 'NULL', 'BOOLEAN')"
/* What is no array counts as its own first element, so this path finds every scalar once, in order. */
#define EVERY_SCALAR "'$**[0]'"

// clang-format off
static const char by_table[] =
    "(SELECT IFNULL(GROUP_CONCAT(MID(JSON_TYPE(_dbferry_leaf), 2, 1) SEPARATOR ''), '')"
    " FROM JSON_TABLE(#, " EVERY_SCALAR " COLUMNS (_dbferry_leaf JSON PATH '$')) AS leaves"
    " WHERE JSON_TYPE(_dbferry_leaf) NOT IN " EVIDENT_TYPES ")";

/* MySQL 5.7 has one loop that a reader may use, BENCHMARK(), and CONCAT() runs the steps in order. Both walks go
 * backwards. */
#define NOTE_TYPE(value) \
    "IF((@type := JSON_TYPE(" value ")) NOT IN " EVIDENT_TYPES ", @types := CONCAT(MID(@type, 2, 1), @types), '')"
#define PREVIOUS_INDEX "@left := CAST(@left AS SIGNED) - 1"

/* @left members of @parent are still to come. @stack has these two for the outer levels, the path as its length. */
#define ENTER_CONTAINER \
    "IF(@type IN ('ARRAY', 'OBJECT') AND JSON_LENGTH(#, @path), CONCAT(" \
    "IF(@left > 0, @stack := CONCAT(LPAD(CHAR_LENGTH(@parent), 10, 0), LPAD(@left, 10, 0), @stack), '')," \
    " @parent := @path, @left := JSON_LENGTH(#, @path)), '')"
#define LEAVE_CONTAINER \
    "IF(@left = 0 AND @stack <> '', CONCAT(@parent := LEFT(@parent, LEFT(@stack, 10))," \
    " @left := CAST(MID(@stack, 11, 10) AS SIGNED), @stack := MID(@stack, 21)), '')"
#define STEP_TO_MEMBER \
    "@path := IF(@left = 0, '', CONCAT(@parent, IF(JSON_TYPE(JSON_EXTRACT(#, @parent)) = 'ARRAY'," \
    " CONCAT('[', " PREVIOUS_INDEX ", ']')," \
    " CONCAT('.', JSON_EXTRACT(JSON_KEYS(#, @parent), CONCAT('$[', " PREVIOUS_INDEX ", ']'))))))"
#define WALK_BY_PATH \
    "CONCAT(@path := '$', @parent := '', @left := 0, @stack := '', BENCHMARK(LENGTH(#), IF(@path = '', '', CONCAT(" \
    NOTE_TYPE("JSON_EXTRACT(#, @path)") ", " ENTER_CONTAINER ", " LEAVE_CONTAINER ", " STEP_TO_MEMBER "))))"

/* Quadratic, and so only for the keys that 5.7 takes in no path. */
#define HAS_ODD_KEY "LOCATE('{\"\": ', #) OR LOCATE(_utf8mb4 x'1f', #)"
#define WALK_BY_PLACE \
    "BENCHMARK(@left := IFNULL(JSON_LENGTH(JSON_EXTRACT(#, " EVERY_SCALAR ")), 0), " \
    NOTE_TYPE("JSON_EXTRACT(JSON_EXTRACT(#, " EVERY_SCALAR "), CONCAT('$[', " PREVIOUS_INDEX ", ']'))") ")"

static const char by_loop[] =
    "IF(# IS NULL OR CONCAT(@types := '', IF(" HAS_ODD_KEY ", " WALK_BY_PLACE ", " WALK_BY_PATH ")) IS NULL, '', @types)";
// clang-format on

void mysql_json_put_types(Buffer *sql, const char *column, bool from_8_0)
{
    for (const char *at = from_8_0 ? by_table : by_loop; *at; at++)
        if (*at == '#')
            mysql_put(sql, "%I", column);
        else
            buffer_put_u8(sql, (uint8_t)*at);
}
