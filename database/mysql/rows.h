/* Reads rows over the binary protocol, which alone gives a float's every bit. */
#pragma once

#include "database/mysql/connection.h"
#include "database/snapshot.h"

/* Selects these Fields. `from` is the rest of the statement, from FROM on. If the sink fails, the connection
 * is lost. */
bool mysql_read_rows(MysqlConnection *connection, const GPtrArray *fields, const char *from, RowSink *sink,
                     GError **error);
/* The same into one block, for a few rows. */
Block *mysql_read_block(MysqlConnection *connection, const GPtrArray *fields, const char *from,
                        GError **error);
/* The table's Fields at these indexes, borrowed. */
GPtrArray *table_pick_fields(const Table *table, const GArray *indexes);
