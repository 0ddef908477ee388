/* Takes DDL apart just far enough to find its clauses and names. */
#pragma once

#include "base/bytes.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD, /* also numbers */
    TOKEN_NAME, /* quoted */
    TOKEN_STRING,
    TOKEN_SYMBOL,
    TOKEN_VERSIONED, /* opens a comment that servers of some version on read as SQL */
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *start;
    const char *end;
} Token;

/* The tokens point into `sql`, and leave out white space and comments. A few of TOKEN_END follow the last
 * one, so that looking ahead is safe. `sql_mode` may be NULL. Release with g_free(). */
Token *mysql_tokenize(const char *sql, const char *sql_mode);

/* Whether it is that keyword or symbol. */
bool token_is(const Token *token, const char *text);
/* A word or name, or a string as the server prints one, without quotes. */
char *token_text(const Token *token);
/* The next token at this depth of parentheses. */
const Token *token_skip(const Token *token);
/* The first `text` at this depth from `token` on and before `end`, which may be NULL; else NULL. */
const Token *token_find(const Token *token, const Token *end, const char *text);
/* The comma or parenthesis that ends the list item which starts here. */
const Token *token_end_of_item(const Token *token);

static inline void buffer_put_between(Buffer *out, const char *start, const char *end)
{
    buffer_put(out, start, (size_t)(end - start));
}
