/* Keeps DDL off the tables until the transactions of a snapshot end. */
#pragma once

#include "database/mysql/connection.h"

/* Has one of the connections, which must all be idle, open each table. Returns what SHOW CREATE TABLE then
 * says, by the names of mysql_find_tables(). ERROR_SNAPSHOT_LOST if a table is gone or newer than the
 * snapshot. */
GHashTable *mysql_hold_tables(const GPtrArray *connections, GError **error);
