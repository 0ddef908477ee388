/* Runs pg_dump for the schema, and reads the table of contents of its archive. */
#pragma once

#include "local-agent/postgres/source.h"

/* No string is NULL. */
typedef struct {
    int id;
    uint32_t oid;
    char *kind;
    char *name;
    char *schema;
    char *owner;
    char *ddl;
    char *drop;
    char *tablespace;
    char *access_method;
    char relation_kind;
    bool after_rows;
    GArray *needs; /* int: the ids of other entries */
} DumpEntry;

bool pg_dump_check(const PgSource *source, GError **error);
/* The entries in the order of a restore. What pg_dump warns of goes into `warnings`. */
GPtrArray *pg_dump_schema(const PgSource *source, const PgSnapshot *snapshot, GPtrArray *warnings,
                          GError **error);
