/* The control table. Its values are JSON in ASCII, which fits any encoding. */
#include "remote-loader/postgres/target.h"

static bool control_exists(Pg *pg, bool *exists, GError **error)
{
    g_autofree char *found = pg_value(pg, error, "SELECT to_regclass('" CONTROL_TABLE "')");

    *exists = found && *found;
    return found != NULL;
}

bool pg_control_create(Session *session, GError **error)
{
    bool exists = false;

    if (!control_exists(pg_of(session), &exists, error) || exists ||
        pg_run(
            pg_of(session), error,
            "CREATE SCHEMA " CONTROL_SCHEMA "; REVOKE ALL ON SCHEMA " CONTROL_SCHEMA " FROM PUBLIC;"
            "CREATE TABLE " CONTROL_TABLE
            " (kind text COLLATE \"C\", key text COLLATE \"C\", value text NOT NULL, PRIMARY KEY (kind, key))"))
        return !*error;
    g_prefix_error(error, "could not create the loader's control table: ");
    return fail_hint(error,
                     "Load as the owner of the target database, and leave the schema name " CONTROL_SCHEMA
                     " to dbferry.");
}

json_t *pg_control_read(Session *session, const char *kind, GError **error)
{
    g_autoptr(json_t) entries = json_object();
    bool exists = false;

    if (!control_exists(pg_of(session), &exists, error) || !exists)
        return *error ? NULL : g_steal_pointer(&entries);

    g_autoptr(PGresult) rows = pg_query(
        pg_of(session), error, "SELECT key, value FROM " CONTROL_TABLE " WHERE kind = %L ORDER BY key", kind);
    for (int i = 0; rows && i < PQntuples(rows); i++)
        if (json_object_set_new(entries, PQgetvalue(rows, i, 0),
                                json_loads(PQgetvalue(rows, i, 1), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL))) {
            error_set(error, ERROR_DAMAGED, "the entry \"%s\" in " CONTROL_TABLE " is not JSON",
                      PQgetvalue(rows, i, 0));
            return NULL;
        }
    return rows ? g_steal_pointer(&entries) : NULL;
}

bool pg_control_write(Session *session, const char *kind, json_t *entries, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (entries, key, value) {
        if (json_is_null(value)) {
            sql_append(sql, "DELETE FROM " CONTROL_TABLE " WHERE kind = %L AND key = %L;", kind, key);
            continue;
        }

        char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
        sql_append(values, "%s(%L, %L, %L)", values->len ? ", " : "", kind, key, text);
        free(text);
    }
    if (values->len)
        sql_append(sql,
                   "INSERT INTO " CONTROL_TABLE
                   " VALUES %s ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value",
                   values->str);
    return pg_run(pg_of(session), error, "%s", sql->str);
}

/* A target that was filled from a dump of the source has the agent's publication and guard. */
static char *drop_what_a_dump_brought(const Catalog *catalog)
{
    const char *guard = catalog ? json_get_string(catalog->native, "guard") : NULL;

    return guard ? sql_format("DROP SCHEMA IF EXISTS %I CASCADE; DROP PUBLICATION IF EXISTS %I;", guard,
                              json_get_string(catalog->native, "slot"))
                 : g_strdup("");
}

bool pg_control_drop(Session *session, GError **error)
{
    Pg *pg = pg_of(session);
    bool exists = false;

    if (!control_exists(pg, &exists, error) || !exists)
        return !*error;

    g_autofree char *revocations =
        pg_value(pg, error,
                 "SELECT string_agg(format('REVOKE %%I FROM CURRENT_USER;', rolname), '') FROM " CONTROL_TABLE
                 " JOIN pg_roles ON oid::text = key WHERE kind = '" CONTROL_BORROWED "'");
    g_autofree char *use_path = pg_use_source_path(session);
    g_autofree char *copied = drop_what_a_dump_brought(session->target->catalog);

    /* The user's event triggers should not record this. */
    return revocations &&
           pg_run(
               pg, error,
               "%s SELECT set_config('session_replication_role', 'replica', true) WHERE current_setting('is_superuser')::bool;"
               "%s DROP SCHEMA " CONTROL_SCHEMA " CASCADE; %s",
               use_path, copied, revocations);
}
