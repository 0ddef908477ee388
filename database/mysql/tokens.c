#include "database/mysql/tokens.h"

enum { LOOKAHEAD = 8 };

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || (uint8_t)byte >= 0x80;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (g_ascii_isspace(*at)) {
            at++;
        } else if (*at == '#' || (g_str_has_prefix(at, "--") && g_ascii_isspace(at[2]))) {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*' && at[2] != '!') {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

static const char *skip_quoted(const char *at, bool backslashes)
{
    char quote = *at++;

    for (; *at; at++) {
        if ((*at == '\\' && backslashes && at[1]) || (*at == quote && at[1] == quote))
            at++;
        else if (*at == quote)
            return at + 1;
    }
    return at;
}

Token *mysql_tokenize(const char *sql, const char *sql_mode)
{
    bool ansi_quotes = sql_mode && strstr(sql_mode, "ANSI_QUOTES");
    bool backslashes = !sql_mode || !strstr(sql_mode, "NO_BACKSLASH_ESCAPES");
    GArray *tokens = g_array_new(false, false, sizeof(Token));

    for (unsigned ends = 0; ends < LOOKAHEAD;) {
        const char *at = skip_blanks(sql);
        Token token = {TOKEN_SYMBOL, at, at + 1};
        if (!*at) {
            token = (Token){TOKEN_END, at, at};
            ends++;
        } else if (*at == '`' || (*at == '"' && ansi_quotes)) {
            token = (Token){TOKEN_NAME, at, skip_quoted(at, false)};
        } else if (*at == '\'' || *at == '"') {
            token = (Token){TOKEN_STRING, at, skip_quoted(at, backslashes)};
        } else if (at[0] == '/' && at[1] == '*') {
            token = (Token){TOKEN_VERSIONED, at, at + 3 + strspn(at + 3, "0123456789")};
        } else if (at[0] == '*' && at[1] == '/') {
            token.end++;
        } else if (is_word_byte(*at)) {
            for (token.kind = TOKEN_WORD; is_word_byte(*token.end);)
                token.end++;
        }
        g_array_append_val(tokens, token);
        sql = token.end;
    }
    return (Token *)(void *)g_array_free(tokens, false);
}

bool token_is(const Token *token, const char *text)
{
    size_t size = (size_t)(token->end - token->start);

    return size == strlen(text) && g_ascii_strncasecmp(token->start, text, size) == 0;
}

char *token_text(const Token *token)
{
    if (token->kind != TOKEN_NAME && token->kind != TOKEN_STRING)
        return g_strndup(token->start, (size_t)(token->end - token->start));

    GString *text = g_string_new(NULL);
    for (const char *at = token->start + 1; at < token->end - 1; at++) {
        bool escaped = *at == '\\' && token->kind == TOKEN_STRING;
        at += escaped || *at == *token->start;
        g_string_append_c(text, escaped && *at == 'n' ? '\n' : escaped && *at == 'r' ? '\r' : *at);
    }
    return g_string_free(text, false);
}

const Token *token_skip(const Token *token)
{
    int depth = 0;

    for (; token->kind != TOKEN_END; token++) {
        depth += token_is(token, "(") - token_is(token, ")");
        if (depth <= 0)
            return token + 1;
    }
    return token;
}

const Token *token_find(const Token *token, const Token *end, const char *text)
{
    for (; token->kind != TOKEN_END && (!end || token < end); token = token_skip(token))
        if (token_is(token, text))
            return token;
    return NULL;
}

const Token *token_end_of_item(const Token *token)
{
    while (token->kind != TOKEN_END && !token_is(token, ",") && !token_is(token, ")"))
        token = token_skip(token);
    return token;
}
