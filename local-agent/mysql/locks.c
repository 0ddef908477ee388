#include "local-agent/mysql/locks.h"

#include "database/mysql/catalog.h"
#include "database/mysql/describe.h"

#include <mysqld_error.h>
#include <poll.h>

enum { MAX_LOCKING_SESSIONS = 16, PATIENCE_MS = 200, PATIENCE_PER_TABLE_MS = 1 };

static bool add_names(MysqlConnection *connection, const char *schema, TableNames *names, GError **error)
{
    enum { NAME, TYPE, ENGINE, JUST_WRITTEN };
    g_autoptr(MYSQL_RES) tables =
        mysql_select(connection, error,
                     "SELECT table_name, table_type, engine, update_time > NOW() - INTERVAL 3 SECOND"
                     " FROM information_schema.tables WHERE table_schema = %L ORDER BY update_time DESC",
                     schema);

    for (MYSQL_ROW row; tables && (row = mysql_fetch_row(tables));) {
        names->busy |= mysql_number(row[JUST_WRITTEN]) != 0;
        if (mysql_holds_rows(row[TYPE], row[ENGINE]))
            g_ptr_array_add(g_strcmp0(row[ENGINE], "InnoDB") == 0 ? names->transactional : names->others,
                            mysql_format("%I.%I", schema, row[NAME]));
    }
    return tables != NULL;
}

bool table_names_read(MysqlConnection *connection, TableNames *names, GError **error)
{
    g_autoptr(GPtrArray) databases = mysql_list_databases(connection, error);

    table_names_clear(names);
    *names = (TableNames){g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free), false};
    if (!databases)
        return false;
    FOR_EACH (char, schema, databases)
        if (!add_names(connection, schema, names, error))
            return false;

    g_autofree char *writer = mysql_select_text(connection, error, "SELECT 1 " FROM_WRITE_TRANSACTIONS " LIMIT 1");
    names->busy |= writer && *writer;
    return writer != NULL;
}

void table_names_clear(TableNames *names)
{
    g_clear_pointer(&names->transactional, g_ptr_array_unref);
    g_clear_pointer(&names->others, g_ptr_array_unref);
}

static bool is_in_the_way(unsigned number)
{
    return number == ER_LOCK_WAIT_TIMEOUT || number == ER_LOCK_DEADLOCK || number == ER_QUERY_INTERRUPTED ||
           number == ER_NO_SUCH_TABLE;
}

/* Clears *granted, with no error, if the answer is late or says that somebody is in the way. */
static bool await_lock(MysqlSource *source, MysqlConnection *session, gint64 deadline_ms, bool *granted,
                       GError **error)
{
    struct pollfd answer = {.fd = mysql_get_socket(session->handle), .events = POLLIN};

    if (poll(&answer, 1, (int)MAX(deadline_ms - clock_ms(), 0)) <= 0) {
        *granted = false;
        return mysql_run(source->main, error, "KILL QUERY %u", session->id);
    }
    if (!mysql_read_query_result(session->handle))
        return true;
    *granted = false;
    return is_in_the_way(mysql_errno(session->handle)) || mysql_fail(session, error);
}

/* Runs the statements side by side, each in a session of its own. */
static GPtrArray *acquire(MysqlSource *source, const GPtrArray *statements, unsigned patience_ms,
                          const Cancel *cancel, GError **error)
{
    g_autoptr(GPtrArray) sessions = mysql_connections_new();
    bool granted = true;

    if (!mysql_source_connect_many(source, sessions, statements->len, cancel, error))
        return NULL;
    /* Without autocommit InnoDB takes a lock too, and only that waits for a prepared transaction whose
     * session is gone. The limits free the application if this process freezes. */
    FOR_EACH (MysqlConnection, session, sessions)
        if (!mysql_run(session, error,
                       "SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = 2,"
                       " innodb_lock_wait_timeout = 2, wait_timeout = 10"))
            return NULL;
    FOR_EACH (MysqlConnection, session, sessions) {
        const char *statement = statements->pdata[session_index];
        if (mysql_send_query(session->handle, statement, strlen(statement))) {
            mysql_fail(session, error);
            return NULL;
        }
    }

    gint64 deadline_ms = clock_ms() + patience_ms;
    FOR_EACH (MysqlConnection, session, sessions)
        if (!await_lock(source, session, granted ? deadline_ms : 0, &granted, error))
            return NULL;
    return granted ? g_steal_pointer(&sessions) : NULL;
}

static char *lock_statement(const GPtrArray *tables, guint first, guint step)
{
    Buffer sql = {0};

    for (guint i = first; i < tables->len; i += step)
        mysql_put(&sql, "%s %s READ", i == first ? "LOCK TABLES" : ",", tables->pdata[i]);
    return (char *)sql.data;
}

/* A session that holds one table and waits for another can close a cycle with a transaction, and the server
 * then fails the transaction. So while there are writers, the busiest tables are locked by different sessions. */
GPtrArray *lock_tables(MysqlSource *source, const TableNames *names, bool with_others, const Cancel *cancel, GError **error)
{
    const GPtrArray *tables = names->transactional;
    guint sessions = MIN(tables->len, names->busy ? MAX_LOCKING_SESSIONS : 1);
    g_autoptr(GPtrArray) statements = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < sessions; i++)
        g_ptr_array_add(statements, lock_statement(tables, i, sessions));
    if (with_others && names->others->len)
        g_ptr_array_add(statements, lock_statement(names->others, 0, 1));
    return acquire(source, statements, PATIENCE_MS + tables->len * PATIENCE_PER_TABLE_MS, cancel, error);
}

/* Behind a long statement, a flush stalls that table's users even after it is given up. The server counts
 * ages by the clock's seconds, so just after a tick it shows all but the youngest statements as older than 0.
 */
static char *find_slow_statement(MysqlConnection *connection, GError **error)
{
    return mysql_run(connection, error, "DO SLEEP(MOD(1.05 - MICROSECOND(NOW(6)) / 1e6, 1))")
               ? mysql_select_text(connection, error,
                                   "SELECT id FROM information_schema.processlist"
                                   " WHERE info IS NOT NULL AND time > 0 AND id <> CONNECTION_ID()")
               : NULL;
}

GPtrArray *lock_server(MysqlSource *source, const Cancel *cancel, GError **error)
{
    g_autoptr(GPtrArray) statements = g_ptr_array_new();
    g_autofree char *slow = find_slow_statement(source->main, error);

    if (!slow || *slow)
        return NULL;
    g_ptr_array_add(statements, (char *)"FLUSH LOCAL TABLES WITH READ LOCK");

    g_autoptr(GPtrArray) locks = acquire(source, statements, PATIENCE_MS, cancel, error);
    g_autoptr(MYSQL_RES) prepared = locks ? mysql_select(source->main, error, "XA RECOVER") : NULL;
    /* MySQL words a missing XA_RECOVER_ADMIN as a fault of the transaction. */
    if (error_is(*error, ERROR_DENIED) || (locks && !prepared && source->main->last_errno == ER_XAER_RMERR))
        g_clear_error(error);
    return prepared && !mysql_num_rows(prepared) ? g_steal_pointer(&locks) : NULL;
}

bool locks_release(GPtrArray *locks, GError **error)
{
    FOR_EACH (MysqlConnection, session, locks)
        if (!mysql_run(session, error, "UNLOCK TABLES"))
            return false;
    return true;
}
