#include "local-agent/mysql/statement.h"

#include "database/mysql/values.h"
#include "local-agent/mysql/wire.h"

#include <mysql.h>

enum { MODE_ANSI_QUOTES = 1 << 2, MODE_NO_BACKSLASH_ESCAPES = 1 << 20 };

typedef enum { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED_NAME, TOKEN_STRING, TOKEN_SIGN } TokenKind;

typedef struct {
    const Query *query;
    char *converted;
    const char *at, *end; /* what follows the current token */
    bool in_versioned_comment;
    TokenKind kind;
    const char *token;
    size_t size;
} Lexer;

void query_read_settings(Query *query, Span settings)
{
    enum { FLAGS = 0, SQL_MODE = 1, AUTO_INCREMENT = 3, CHARSETS = 4, CATALOG = 6 };
    Cursor cursor = cursor_over(settings);
    uint8_t code = 0;

    /* These are all that can come before the character sets. */
    while (cursor.left && (code = cursor_u8(&cursor)) != CHARSETS) {
        if (code == SQL_MODE)
            query->sql_mode = cursor_little(&cursor, 8);
        else if (code == FLAGS || code == AUTO_INCREMENT || code == CATALOG)
            cursor_take(&cursor, code == CATALOG ? cursor_u8(&cursor) : 4);
        else
            return;
    }

    const MARIADB_CHARSET_INFO *client = mariadb_get_charset_by_nr((unsigned)cursor_little(&cursor, 2));
    if (code == CHARSETS && client && !g_str_has_prefix(client->csname, "utf8"))
        query->charset = mysql_iconv_name(client->csname);
}

static bool skip_prefix(Lexer *lexer, const char *prefix)
{
    size_t size = strlen(prefix);
    bool found = (size_t)(lexer->end - lexer->at) >= size && memcmp(lexer->at, prefix, size) == 0;

    lexer->at += found ? size : 0;
    return found;
}

static void skip_past(Lexer *lexer, const char *closing)
{
    const char *found = memmem(lexer->at, (size_t)(lexer->end - lexer->at), closing, strlen(closing));

    lexer->at = found ? found + strlen(closing) : lexer->end;
}

static bool at_dash_comment(const Lexer *lexer)
{
    return lexer->end - lexer->at >= 3 && memcmp(lexer->at, "--", 2) == 0 && (uint8_t)lexer->at[2] <= ' ';
}

/* The server logs a versioned comment that it did not run as a plain one, so those that remain are code. */
static void skip_blanks(Lexer *lexer)
{
    while (lexer->at < lexer->end) {
        if ((uint8_t)*lexer->at <= ' ') {
            lexer->at++;
        } else if (skip_prefix(lexer, "/*!") || skip_prefix(lexer, "/*M!")) {
            lexer->in_versioned_comment = true;
            while (lexer->at < lexer->end && g_ascii_isdigit(*lexer->at))
                lexer->at++;
        } else if (skip_prefix(lexer, "/*")) {
            skip_past(lexer, "*/");
        } else if (*lexer->at == '#' || at_dash_comment(lexer)) {
            skip_past(lexer, "\n");
        } else if (lexer->in_versioned_comment && skip_prefix(lexer, "*/")) {
            lexer->in_versioned_comment = false;
        } else {
            return;
        }
    }
}

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || (uint8_t)byte >= 0x80;
}

static void skip_quoted(Lexer *lexer, char quote, bool escapes)
{
    while (lexer->at < lexer->end) {
        char byte = *lexer->at++;
        bool more = lexer->at < lexer->end;

        if (more && ((byte == '\\' && escapes) || (byte == quote && *lexer->at == quote)))
            lexer->at++;
        else if (byte == quote)
            return;
    }
}

static void advance(Lexer *lexer)
{
    uint64_t mode = lexer->query->sql_mode;

    skip_blanks(lexer);
    lexer->token = lexer->at;
    lexer->kind = TOKEN_END;
    if (lexer->at < lexer->end) {
        char first = *lexer->at++;

        if (first == '`' || (first == '"' && (mode & MODE_ANSI_QUOTES))) {
            lexer->kind = TOKEN_QUOTED_NAME;
            skip_quoted(lexer, first, false);
        } else if (first == '\'' || first == '"') {
            lexer->kind = TOKEN_STRING;
            skip_quoted(lexer, first, !(mode & MODE_NO_BACKSLASH_ESCAPES));
        } else {
            lexer->kind = is_word_byte(first) ? TOKEN_WORD : TOKEN_SIGN;
            while (lexer->kind == TOKEN_WORD && lexer->at < lexer->end && is_word_byte(*lexer->at))
                lexer->at++;
        }
    }
    lexer->size = (size_t)(lexer->at - lexer->token);
}

/* Converts first, since in some character sets a character may end in the byte of a quote. */
static Lexer lexer_open(const Query *query)
{
    const char *text = query->text.size ? (const char *)query->text.data : "";
    Lexer lexer = {.query = query, .at = text, .end = text + query->text.size};
    gsize size = 0;

    if (query->charset)
        lexer.converted =
            g_convert(text, (gssize)query->text.size, "UTF-8", query->charset, NULL, &size, NULL);
    if (lexer.converted) {
        lexer.at = lexer.converted;
        lexer.end = lexer.converted + size;
    }
    advance(&lexer);
    return lexer;
}

static void lexer_close(Lexer *lexer)
{
    g_free(lexer->converted);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lexer, lexer_close)

/* `choices` are keywords or signs, with a space between them. */
static bool is_one_of(const Lexer *lexer, const char *choices)
{
    if (lexer->kind != TOKEN_WORD && lexer->kind != TOKEN_SIGN)
        return false;
    for (size_t size; (size = strcspn(choices, " ")); choices += size + (choices[size] == ' '))
        if (size == lexer->size && g_ascii_strncasecmp(choices, lexer->token, size) == 0)
            return true;
    return false;
}

static bool accept_one_of(Lexer *lexer, const char *choices)
{
    bool found = is_one_of(lexer, choices);

    if (found)
        advance(lexer);
    return found;
}

static void skip_any_of(Lexer *lexer, const char *choices)
{
    while (accept_one_of(lexer, choices))
        continue;
}

static bool at_name(const Lexer *lexer)
{
    return lexer->kind == TOKEN_WORD || lexer->kind == TOKEN_QUOTED_NAME;
}

static char *take_name(Lexer *lexer)
{
    GString *name = g_string_new("");
    bool quoted = lexer->kind == TOKEN_QUOTED_NAME;

    for (size_t i = quoted; i + quoted < lexer->size; i++) {
        g_string_append_c(name, lexer->token[i]);
        i += quoted && lexer->token[i] == lexer->token[0];
    }
    advance(lexer);
    return g_string_free(name, FALSE);
}

static char *take_folded_name(Lexer *lexer)
{
    g_autofree char *name = take_name(lexer);

    return g_utf8_validate(name, -1, NULL) ? g_utf8_casefold(name, -1) : g_steal_pointer(&name);
}

static void sql_name_free(void *data)
{
    SqlName *name = data;

    g_free(name->schema);
    g_free(name->name);
    g_free(name);
}

/* Takes both strings. */
static void add_target(Statement *statement, char *schema, char *name)
{
    SqlName *target = g_new(SqlName, 1);

    target->schema = schema;
    target->name = name;
    if (!statement->targets)
        statement->targets = g_ptr_array_new_with_free_func(sql_name_free);
    g_ptr_array_add(statement->targets, target);
}

/* [schema.]table. Where there is none, the whole default schema has to stand for it. */
static void take_target(Lexer *lexer, Statement *statement)
{
    accept_one_of(lexer, ".");

    char *first = at_name(lexer) ? take_name(lexer) : NULL;
    if (first && accept_one_of(lexer, "."))
        add_target(statement, first, at_name(lexer) ? take_name(lexer) : NULL);
    else
        add_target(statement, g_strdup(lexer->query->schema), first);
}

/* Every name but the `keywords`, up to the word `last` outside parentheses. */
static void take_targets(Lexer *lexer, Statement *statement, const char *keywords, const char *last)
{
    for (long depth = 0; lexer->kind != TOKEN_END && (depth > 0 || !is_one_of(lexer, last));) {
        depth += is_one_of(lexer, "(") - is_one_of(lexer, ")");
        if (at_name(lexer) && !is_one_of(lexer, keywords))
            take_target(lexer, statement);
        else
            advance(lexer);
    }
}

static void skip_to(Lexer *lexer, const char *choices)
{
    while (lexer->kind != TOKEN_END && !is_one_of(lexer, choices))
        advance(lexer);
}

static void parse_alter_table(Lexer *lexer, Statement *statement)
{
    take_target(lexer, statement);
    /* Dumps wrap their rows in these, which do nothing to a transactional table. */
    if (accept_one_of(lexer, "DISABLE ENABLE") && accept_one_of(lexer, "KEYS") && lexer->kind == TOKEN_END)
        statement->kind = STATEMENT_HARMLESS;
    /* RENAME, EXCHANGE PARTITION and CONVERT name a second table. */
    for (skip_to(lexer, "RENAME TABLE"); lexer->kind != TOKEN_END; skip_to(lexer, "RENAME TABLE")) {
        advance(lexer);
        skip_any_of(lexer, "TO AS =");
        if (!is_one_of(lexer, "COLUMN INDEX KEY"))
            take_target(lexer, statement);
    }
}

/* After CREATE, ALTER, DROP or RENAME. */
static void parse_ddl(Lexer *lexer, Statement *statement, const char *verb)
{
    bool replaces = accept_one_of(lexer, "OR") && accept_one_of(lexer, "REPLACE");

    statement->verb = verb;
    statement->kind = STATEMENT_DDL;
    skip_any_of(lexer, "ONLINE OFFLINE IGNORE UNIQUE FULLTEXT SPATIAL VECTOR");
    if (accept_one_of(lexer, "TABLE TABLES")) {
        bool only_if_missing = accept_one_of(lexer, "IF") && accept_one_of(lexer, "NOT");

        accept_one_of(lexer, "EXISTS");
        if (only_if_missing)
            statement->kind = STATEMENT_HARMLESS;
        else if (g_str_equal(verb, "ALTER"))
            parse_alter_table(lexer, statement);
        else if (g_str_equal(verb, "CREATE"))
            take_target(lexer, statement);
        else
            take_targets(lexer, statement, "TO IF EXISTS RESTRICT CASCADE", "");
    } else if (accept_one_of(lexer, "INDEX")) {
        skip_to(lexer, "ON");
        advance(lexer);
        take_target(lexer, statement);
    } else if ((replaces || g_str_equal(verb, "DROP")) && accept_one_of(lexer, "DATABASE SCHEMA")) {
        skip_any_of(lexer, "IF EXISTS");
        add_target(statement, take_name(lexer), NULL);
    } else {
        statement->kind = STATEMENT_HARMLESS;
    }
}

static void parse_dml(Lexer *lexer, Statement *statement)
{
    static const char keywords[] = "LOW_PRIORITY HIGH_PRIORITY DELAYED IGNORE INTO FROM USING AS JOIN ON";

    statement->kind = STATEMENT_DML;
    if (accept_one_of(lexer, "INSERT REPLACE")) {
        skip_any_of(lexer, keywords);
        take_target(lexer, statement);
    } else if (accept_one_of(lexer, "LOAD")) {
        skip_to(lexer, "TABLE");
        advance(lexer);
        take_target(lexer, statement);
    } else if (accept_one_of(lexer, "UPDATE")) {
        take_targets(lexer, statement, keywords, "SET");
    } else if (accept_one_of(lexer, "DELETE")) {
        take_targets(lexer, statement, keywords, "WHERE ORDER LIMIT");
    } else {
        take_targets(lexer, statement, "SELECT", "");
    }
}

static void parse_xa(Lexer *lexer, Statement *statement)
{
    statement->kind = is_one_of(lexer, "START BEGIN") ? STATEMENT_BEGIN
                      : is_one_of(lexer, "END")       ? STATEMENT_XA_END
                      : is_one_of(lexer, "COMMIT")    ? STATEMENT_XA_COMMIT
                      : is_one_of(lexer, "ROLLBACK")  ? STATEMENT_XA_ROLLBACK
                                                      : STATEMENT_DML;
    /* The server writes these itself, always in the same notation. */
    advance(lexer);
    statement->argument = g_strndup(lexer->token, (gsize)(lexer->end - lexer->token));
}

static bool parse_transaction_control(Lexer *lexer, Statement *statement)
{
    if (accept_one_of(lexer, "BEGIN")) {
        statement->kind = STATEMENT_BEGIN;
    } else if (accept_one_of(lexer, "COMMIT")) {
        statement->kind = STATEMENT_COMMIT;
    } else if (accept_one_of(lexer, "ROLLBACK")) {
        statement->kind = accept_one_of(lexer, "TO") ? STATEMENT_ROLLBACK_TO : STATEMENT_ROLLBACK;
        statement->argument = take_folded_name(lexer);
    } else if (accept_one_of(lexer, "SAVEPOINT")) {
        statement->kind = STATEMENT_SAVEPOINT;
        statement->argument = take_folded_name(lexer);
    } else if (accept_one_of(lexer, "XA")) {
        parse_xa(lexer, statement);
    }
    return statement->kind != STATEMENT_HARMLESS;
}

void statement_parse(const Query *query, Statement *statement)
{
    static const char *const ddl_verbs[] = {"CREATE", "ALTER", "DROP", "RENAME"};
    g_auto(Lexer) lexer = lexer_open(query);

    *statement = (Statement){0};
    if (parse_transaction_control(&lexer, statement))
        return;
    /* MariaDB's SET STATEMENT ... FOR and ANALYZE both run the statement that follows. */
    while (accept_one_of(&lexer, "SET")) {
        if (!accept_one_of(&lexer, "STATEMENT"))
            return;
        skip_to(&lexer, "FOR");
        advance(&lexer);
    }
    if (accept_one_of(&lexer, "ANALYZE") && !is_one_of(&lexer, "FORMAT UPDATE DELETE INSERT REPLACE"))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(ddl_verbs); i++)
        if (accept_one_of(&lexer, ddl_verbs[i])) {
            parse_ddl(&lexer, statement, ddl_verbs[i]);
            return;
        }
    if (accept_one_of(&lexer, "TRUNCATE")) {
        statement->kind = STATEMENT_TRUNCATE;
        statement->verb = "TRUNCATE";
        accept_one_of(&lexer, "TABLE");
        take_target(&lexer, statement);
    } else if (!is_one_of(&lexer, "GRANT REVOKE FLUSH OPTIMIZE REPAIR RELEASE INSTALL UNINSTALL")) {
        parse_dml(&lexer, statement);
    }
}

void statement_clear(Statement *statement)
{
    g_free(statement->argument);
    if (statement->targets)
        g_ptr_array_unref(statement->targets);
}

bool query_mentions(const Query *query, GHashTable *words)
{
    g_auto(Lexer) lexer = lexer_open(query);

    while (lexer.kind != TOKEN_END) {
        g_autofree char *name = at_name(&lexer) ? take_folded_name(&lexer) : NULL;

        if (!name)
            advance(&lexer);
        else if (g_hash_table_contains(words, name))
            return true;
    }
    return false;
}
