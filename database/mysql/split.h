/* Parts a table into ranges of its key that hold about as many rows each. */
#pragma once

#include "database/mysql/connection.h"
#include "format/catalog.h"

/* As SnapshotOps.split(). `name` is the table's, quoted. */
bool mysql_split(MysqlConnection *connection, const Table *table, const char *name, unsigned wanted,
                 GPtrArray *ranges, GError **error);
