/* What the server and the user must be like. */
#include "base/report.h"
#include "database/mysql/catalog.h"
#include "database/mysql/describe.h"
#include "local-agent/mysql/log.h"

static bool is_listed(const char *database, const char *list)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);

    return g_strv_contains((const char *const *)names, database);
}

static bool check_filters(MysqlConnection *connection, GError **error)
{
    g_autoptr(MYSQL_RES) status = log_read_status(connection, error);
    g_autoptr(GPtrArray) databases = status ? mysql_list_databases(connection, error) : NULL;

    if (!databases)
        return false;

    MYSQL_ROW row = mysql_fetch_row(status);
    FOR_EACH (char, database, databases) {
        if (*row[STATUS_ONLY_DATABASES] ? is_listed(database, row[STATUS_ONLY_DATABASES])
                                        : !is_listed(database, row[STATUS_IGNORED_DATABASES]))
            continue;
        error_set(error, ERROR_FAILED, "the source keeps the database \"%s\" out of its binary log",
                  database);
        return fail_hint(error, "Restart it without binlog-do-db and binlog-ignore-db, then export afresh.");
    }
    return true;
}

bool mysql_check_logging(MysqlSource *source, GError **error)
{
    if (!check_filters(source->main, error))
        return false;

    bool renamed = !source->main->mariadb && source->main->version >= 80026;
    g_autofree char *logs = mysql_select_text(source->main, error, "SELECT @@global.log_%s_updates + 0",
                                              renamed ? "replica" : "slave");
    g_autoptr(MYSQL_RES) sessions = logs ? mysql_read_sessions(source->main, error) : NULL;
    MYSQL_ROW row = NULL;

    while ((row = mysql_next_stranger(source, sessions)) && !session_applies_replication(row))
        continue;
    if (!row || mysql_number(logs))
        return sessions != NULL;
    error_set(error, ERROR_FAILED, "the source is a replica that does not log the changes that it applies");
    return fail_hint(error,
                     "Export from its primary, or restart it with log_slave_updates and export afresh.");
}

static bool check_privileges(MysqlConnection *connection, Mode mode, GError **error)
{
    g_autoptr(GPtrArray) grants = mysql_read_grants(connection, error);
    g_autoptr(GPtrArray) databases = grants ? mysql_list_databases(connection, error) : NULL;
    g_autoptr(GString) missing = g_string_new("");

    if (!databases)
        return false;
    if (!connection->database && !mysql_is_granted(grants, NULL, PRIVILEGES("SELECT", "SHOW DATABASES")))
        g_string_append(missing, ", SHOW DATABASES on *.*");
    if (!mysql_is_granted(grants, NULL, PRIVILEGES("PROCESS")))
        g_string_append(missing, ", PROCESS on *.*");
    if (mode != MODE_FULL_LOAD &&
        !mysql_is_granted(grants, NULL, PRIVILEGES("REPLICATION SLAVE", "REPLICATION REPLICA")))
        g_string_append(missing, ", REPLICATION SLAVE on *.*");
    if (mode != MODE_FULL_LOAD &&
        !mysql_is_granted(grants, NULL, PRIVILEGES("REPLICATION CLIENT", "BINLOG MONITOR", "SUPER")))
        g_string_append(missing, ", REPLICATION CLIENT on *.*");
    FOR_EACH (char, database, databases)
        if (!mysql_is_granted(grants, database, PRIVILEGES("LOCK TABLES")))
            g_string_append_printf(missing, ", LOCK TABLES on %s.*", database);
    if (!missing->len)
        return true;
    error_set(error, ERROR_FAILED, "the source's user lacks privileges");
    return fail_hint(error, "Grant it%s.", missing->str + 1);
}

static bool check_settings(MysqlConnection *connection, GError **error)
{
    enum { FORMAT, ROW_IMAGE, EXPIRY_S };
    g_autoptr(MYSQL_RES) settings = mysql_select(
        connection, error, "SELECT @@global.binlog_format, @@global.binlog_row_image, %s",
        connection->version < (connection->mariadb ? 100601 : 80000) ? "@@expire_logs_days * 86400"
                                                                     : "@@binlog_expire_logs_seconds");

    if (!settings)
        return false;

    MYSQL_ROW row = mysql_fetch_row(settings);
    if (strcmp(row[FORMAT], "ROW") != 0) {
        error_set(error, ERROR_FAILED,
                  "the source's binlog_format is %s, which logs statements instead of rows", row[FORMAT]);
        return fail_hint(error,
                         "Set binlog_format = ROW, globally and in the server's option file, and have the "
                         "application connect again.");
    }
    if (strcmp(row[ROW_IMAGE], "FULL") != 0)
        report_warning("binlog_row_image is %s, so an insert that leaves out a column whose default is an "
                       "expression will stop the capture; FULL avoids that",
                       row[ROW_IMAGE]);
    if (mysql_number(row[EXPIRY_S]))
        report_note(
            "the source drops its binary log after %.1f hours, captured or not: export more often than that",
            (double)mysql_number(row[EXPIRY_S]) / 3600);
    return true;
}

bool mysql_check_source(Source *base, Mode mode, GError **error)
{
    MysqlSource *source = (MysqlSource *)base;
    g_auto(LogPosition) start = {0};

    if (source->options->slot || source->options->publication) {
        error_set(error, ERROR_USAGE, "--slot and --publication are for PostgreSQL");
        return fail_hint(error, "Leave them out: --start-position is enough here.");
    }
    if (!check_privileges(source->main, mode, error))
        return false;
    return mode == MODE_FULL_LOAD ||
           (mysql_check_logging(source, error) && check_settings(source->main, error) &&
            (!source->options->start_position ||
             log_read_start(source, source->options->start_position, &start, error)));
}
