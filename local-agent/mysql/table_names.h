/* The tables that a snapshot has to lock, and how much they are being written. */
#pragma once

#include "database/mysql/connection.h"

/* A row for each open write transaction, with its session's id: 0 if it has none, and "?" if that is unknown.
 */
MYSQL_RES *mysql_read_write_transactions(MysqlConnection *connection, GError **error);

typedef struct {
    GPtrArray *transactional; /* quoted */
    GPtrArray *others;
    GHashTable *recent; /* those of the transactional that were written in the last minute */
    bool just_written;  /* one was, in the last seconds */
    bool has_writers;   /* the server has an open write transaction */
} TableNames;

bool table_names_read(MysqlConnection *connection, TableNames *names, GError **error);
void table_names_clear(TableNames *names);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableNames, table_names_clear)
