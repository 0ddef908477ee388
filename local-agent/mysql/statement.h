/* Tells what a statement in the binary log does, and to which tables. It reads no more SQL than that takes.
 */
#pragma once

#include "base/bytes.h"

typedef enum {
    STATEMENT_HARMLESS, /* changes neither rows nor tables */
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK,
    STATEMENT_SAVEPOINT,
    STATEMENT_ROLLBACK_TO,
    STATEMENT_XA_END,
    STATEMENT_XA_COMMIT,
    STATEMENT_XA_ROLLBACK,
    STATEMENT_TRUNCATE,
    STATEMENT_DDL,
    STATEMENT_DML, /* and whatever is not recognized */
} StatementKind;

typedef struct {
    Span text;
    const char *schema;  /* the default one, or "" */
    const char *charset; /* of the text, as iconv knows it; NULL for UTF-8 */
    uint64_t sql_mode;
    bool uses_temporary_table; /* or might */
} Query;

/* Sets the character set and the SQL mode from an event's status variables. */
void query_read_settings(Query *query, Span settings);

typedef struct {
    char *schema;
    char *name; /* NULL for the schema itself */
} SqlName;

typedef struct {
    StatementKind kind;
    const char *verb;   /* of DDL, for messages */
    char *argument;     /* the savepoint or the XA transaction, in one spelling */
    GPtrArray *targets; /* NULL, or the SqlNames that it may write to */
} Statement;

void statement_parse(const Query *query, Statement *statement);
void statement_clear(Statement *statement);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Statement, statement_clear)

/* Whether a name in the statement is among `words`, which are case-folded. */
bool query_mentions(const Query *query, GHashTable *words);
