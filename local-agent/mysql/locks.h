/* Holds the application's writes still for a moment. An attempt that does not succeed at once is given up,
 * since writers queue behind it. */
#pragma once

#include "local-agent/mysql/source.h"

typedef struct {
    GPtrArray *transactional; /* quoted names, the most recently written first */
    GPtrArray *others;
} TableNames;

bool table_names_read(MysqlConnection *connection, TableNames *names, GError **error);
void table_names_clear(TableNames *names);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableNames, table_names_clear)

/* Locks are sessions, and end with them. These return NULL, with no error, if somebody is in the way. */

/* Once it has the tables, no transaction has uncommitted writes to them, prepared ones included.
 * `others` is optional; it is locked by a session of its own, which comes last. */
GPtrArray *lock_tables(MysqlSource *source, const GPtrArray *tables, const GPtrArray *others,
                       const Cancel *cancel, GError **error);
/* Stops all commits on the server without waiting for open transactions. Also NULL if the user may not. */
GPtrArray *lock_server(MysqlSource *source, const Cancel *cancel, GError **error);

/* Fails if one of them had been lost. */
bool locks_release(GPtrArray *locks, GError **error);
