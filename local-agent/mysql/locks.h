/* Holds the application's writes still for a moment. An attempt that does not succeed at once is given up,
 * since writers queue behind it. */
#pragma once

#include "local-agent/mysql/source.h"

#define FROM_WRITE_TRANSACTIONS "FROM information_schema.innodb_trx WHERE trx_rows_modified > 0 OR trx_rows_locked > 0"

typedef struct {
    GPtrArray *transactional; /* quoted names, the most recently written first */
    GPtrArray *others;
    bool busy; /* one was written just now, or the server has an open write transaction */
} TableNames;

bool table_names_read(MysqlConnection *connection, TableNames *names, GError **error);
void table_names_clear(TableNames *names);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableNames, table_names_clear)

/* Locks are sessions, and end with them. These return NULL, with no error, if somebody is in the way. */

/* Once it has the tables, no transaction has uncommitted writes to them, prepared ones included.
 * The others, if wanted, are locked by a session of their own, which comes last. */
GPtrArray *lock_tables(MysqlSource *source, const TableNames *names, bool with_others, const Cancel *cancel, GError **error);
/* Stops all commits on the server without waiting for open transactions. Also NULL if the user may not. */
GPtrArray *lock_server(MysqlSource *source, const Cancel *cancel, GError **error);

/* Fails if one of them had been lost. */
bool locks_release(GPtrArray *locks, GError **error);
