/* Where MySQL and MariaDB word a table differently. */
#include "database/mysql/outline.h"
#include "remote-loader/mysql/rewording.h"

/* MariaDB skips the versioned comments of these versions of MySQL. */
enum { FIRST_SKIPPED_VERSION = 50700, FIRST_CHECKING_VERSION = 80016 };

static bool is_any_of(const Token *token, const char *const *words)
{
    for (; *words; words++)
        if (token_is(token, *words))
            return true;
    return false;
}
#define IS_ANY_OF(token, ...) is_any_of(token, (const char *const[]){__VA_ARGS__, NULL})

static const Token *leave_out(Rewording *rewording, const Token *first, const Token *end)
{
    const Token *shown = first + (first->kind == TOKEN_VERSIONED || token_is(first, ","));
    const Token *last = end - 1 - (first->kind == TOKEN_VERSIONED);

    add_note(rewording->notes, "%s goes without %.*s, which the target does not know", rewording->label,
             (int)(last->end - shown->start), shown->start);
    return reword(rewording, first, end, "");
}

static const Token *reword_versioned(Rewording *rewording, const Token *token)
{
    const Dialect *dialect = rewording->dialect;
    uint64_t version = token->kind == TOKEN_VERSIONED ? mysql_number(token->start + strlen("/*!")) : 0;
    bool skipped = version > dialect->to_version ||
                   (dialect->to_mariadb && !dialect->from_mariadb && version >= FIRST_SKIPPED_VERSION);
    const Token *closing = skipped ? token_find(token, NULL, "*/") : NULL;

    return closing ? leave_out(rewording, token, closing + 1) : NULL;
}

/* MySQL wants parentheses around an expression, and around any default of a large type. */
static const Token *reword_default(Rewording *rewording, const Token *item, const Token *value)
{
    g_autofree char *type = token_text(item + 1);
    bool large = g_str_has_suffix(type, "text") || g_str_has_suffix(type, "blob");
    bool now = token_is(value, "current_timestamp") && IS_ANY_OF(item + 1, "timestamp", "datetime");
    const Token *end = value;

    if (IS_ANY_OF(value, "NULL", "(") || now ||
        !(large || value->kind == TOKEN_NAME || token_is(value + 1, "(")))
        return NULL;
    while (end->kind != TOKEN_END && !IS_ANY_OF(end, ",", ")", "COMMENT", "CHECK", "ON", "INVISIBLE"))
        end = token_skip(end);
    reword(rewording, value, value, "(");
    return reword(rewording, end, end, ") ");
}

static const Token *reword_for_mysql(Rewording *rewording, const Token *item, const Token *token)
{
    bool is_column = item->kind == TOKEN_NAME;

    if (is_column && token == item + 1) {
        g_autofree char *column = token_text(item);
        g_autofree char *type = token_text(token);
        if (!mysql_stand_in_type(type))
            return NULL;
        add_note(rewording->notes, "the column %s of %s becomes %s, since MySQL has no type %s", column,
                 rewording->label, mysql_stand_in_type(type), type);
        return reword(rewording, token, token + 1, mysql_stand_in_type(type));
    }
    /* MariaDB numbers them within a table, and MySQL wants each name once in a database. */
    if (token == item && token_is(token + 2, "CHECK") && g_str_has_prefix(token[1].start, "`CONSTRAINT_"))
        return reword(rewording, token, token + 2, "");
    if (token_is(token, "IGNORED"))
        return reword(rewording, token, token + 1, "/*!80000 INVISIBLE */");
    if (token_is(token, "INVISIBLE") && rewording->dialect->to_version < 80023)
        return leave_out(rewording, token, token + 1);
    return is_column && token_is(token, "DEFAULT") ? reword_default(rewording, item, token + 1) : NULL;
}

/* MariaDB hides only a column that an INSERT can do without. */
static bool may_be_invisible(const Token *item)
{
    const Token *end = token_end_of_item(item);

    return !token_find(item, end, "NOT") || token_find(item, end, "DEFAULT") ||
           token_find(item, end, "AUTO_INCREMENT") || token_find(item, end, "GENERATED");
}

static const Token *reword_for_mariadb(Rewording *rewording, const Token *item, const Token *token)
{
    bool is_column = item->kind == TOKEN_NAME;

    if (is_column && token == item + 1 && token_is(token, "json")) {
        g_autofree char *column = token_text(item);
        add_note(rewording->notes, "the column %s of %s holds its JSON as text, as MariaDB does", column,
                 rewording->label);
    }
    if (token->kind == TOKEN_VERSIONED && token_is(token + 1, "INVISIBLE") &&
        (!is_column || may_be_invisible(item)))
        return reword(rewording, token, token + 3, is_column ? "INVISIBLE" : "IGNORED");
    if (token_is(token, "NOT") && IS_ANY_OF(token - 1, "STORED", "VIRTUAL"))
        return leave_out(rewording, token, token + 2);
    /* It would be enforced. */
    if (token + 1 == item && token_is(item + 2, "CHECK") &&
        token_find(item, token_end_of_item(item), "ENFORCED"))
        return leave_out(rewording, token, token_end_of_item(item));
    return NULL;
}

const Token *reword_table_item(Rewording *rewording, const Token *item, const Token *token)
{
    const Dialect *dialect = rewording->dialect;
    const Token *next = NULL;

    if (!dialect_is_foreign(dialect))
        return NULL;
    if (token == item + 1 && token_is(token, "geomcollection"))
        return reword(rewording, token, token + 1, "geometrycollection");
    if (token_is(token, "CHECK") && !dialect->to_mariadb && dialect->to_version < FIRST_CHECKING_VERSION)
        add_note(rewording->notes, "%s goes without its CHECK constraints, which the target ignores",
                 rewording->label);
    if (dialect->to_mariadb != dialect->from_mariadb)
        next = (dialect->to_mariadb ? reword_for_mariadb : reword_for_mysql)(rewording, item, token);
    return next ? next : reword_versioned(rewording, token);
}

const Token *reword_table_option(Rewording *rewording, const Token *token)
{
    const Dialect *dialect = rewording->dialect;

    if (dialect->to_mariadb == dialect->from_mariadb || !token_is(token + 1, "="))
        return reword_versioned(rewording, token);
    if (dialect->to_mariadb)
        return token_is(token, "COMPRESSION") ? leave_out(rewording, token, token + 3) : NULL;
    if (token_is(token, "ENGINE") && token_is(token + 2, "Aria"))
        return reword(rewording, token + 2, token + 3, "MyISAM");
    /* The options that belong to an engine are quoted. */
    return token->kind == TOKEN_NAME || IS_ANY_OF(token, "PAGE_CHECKSUM", "TRANSACTIONAL") ||
                   (token_is(token, "ROW_FORMAT") && token_is(token + 2, "PAGE"))
               ? leave_out(rewording, token, token + 3)
               : NULL;
}
