/* Which of the things in the binary log concern the migration. */
#pragma once

#include "local-agent/mysql/rows.h"
#include "local-agent/mysql/statement.h"

/* The ways in which a statement may write to a migrated table that it does not name. */
typedef struct {
    GHashTable *names; /* case-folded: the migrated databases' functions, and their tables with triggers */
    char *outsider;    /* optional: a trigger, routine or view elsewhere that refers to those databases */
} Detours;

typedef bool (*DetourFinder)(void *context, const Catalog *catalog, Detours *detours, GError **error);

typedef struct Scope Scope;

/* Borrows everything. `find_detours` is called once, and only if a statement makes it necessary. */
Scope *scope_new(const Catalog *catalog, ChangesLane *lane, DetourFinder find_detours, void *context);
void scope_free(Scope *scope);

/* NULL unless that table is streamed. One that is new since the export shows as a change of the schema. */
RowDecoder *scope_find(Scope *scope, Span schema, Span name);
/* Fails if the statement changed a streamed table in a way that cannot be followed. Sets *truncated if it
 * emptied one. */
bool scope_judge(Scope *scope, const Query *query, const Statement *statement, RowDecoder **truncated,
                 GError **error);
