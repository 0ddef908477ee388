/* The tables that a snapshot has to lock, and how much they are being written. */
#pragma once

#include "database/mysql/connection.h"

#define FROM_WRITE_TRANSACTIONS                                                                              \
    "FROM information_schema.innodb_trx WHERE trx_rows_modified > 0 OR trx_rows_locked > 0"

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
