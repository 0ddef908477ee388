/* Rewords the source's DDL for this server, and for the name that the database has here.
 * Where `notes` is not NULL, it gets a sentence on each change of meaning. */
#pragma once

#include "remote-loader/mysql/target.h"

/* Borrows the catalog. */
Dialect *dialect_new(MysqlConnection *connection, const Catalog *catalog, GError **error);
void dialect_free(Dialect *dialect);
/* Whether the target is of the other make, or older than the source. */
bool dialect_is_foreign(const Dialect *dialect);

char *dialect_ddl(const Dialect *dialect, const Object *object, bool with_definer, GPtrArray *notes);
char *dialect_table_options(const Dialect *dialect, const char *options);
/* The assignments for a session like the one that wrote the object; NULL if that does not matter. */
char *dialect_settings(const Dialect *dialect, const Object *object, GPtrArray *notes);
/* As SQL; NULL if it has none. */
char *definer_of(const Object *object);
