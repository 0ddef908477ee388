/* Large objects, sequences and statistics. */
#include "remote-loader/postgres/target.h"

#define STAGED CONTROL_SCHEMA "." LARGE_OBJECT_TABLE
#define CONTROL_INSTALLED "large objects"

/* clang-format off */
/* Installs the objects after one id, few enough for the server's table of locks. Gives the last id, or NULL at the end. */
static const char install_function[] =
    "CREATE OR REPLACE FUNCTION " CONTROL_SCHEMA ".install(after oid, replace bool, owners bool, grants bool)"
    " RETURNS oid LANGUAGE plpgsql AS $$ DECLARE id oid; about json; granted json; BEGIN"
    " FOR id, about IN SELECT object, access::json FROM " STAGED " WHERE object > after AND start = 0 ORDER BY object LIMIT 500 LOOP"
    "  PERFORM lo_unlink(oid) FROM pg_largeobject_metadata WHERE oid = id AND replace;"
    "  PERFORM lo_create(id);"
    "  PERFORM lo_put(id, start, data) FROM " STAGED " WHERE object = id;"
    "  IF about ->> 'comment' IS NOT NULL THEN"
    "   EXECUTE format('COMMENT ON LARGE OBJECT %s IS %L', id, about ->> 'comment'); END IF;"
    "  CONTINUE WHEN (NOT owners OR about ->> 'owner' = current_user) AND (NOT grants OR about ->> 'grants' IS NULL);"
    "  BEGIN"
    "   IF owners THEN EXECUTE format('ALTER LARGE OBJECT %s OWNER TO %I', id, about ->> 'owner'); END IF;"
    "   IF grants AND about ->> 'grants' IS NOT NULL THEN"
    "    IF owners THEN EXECUTE format('REVOKE ALL ON LARGE OBJECT %s FROM %I', id, about ->> 'owner'); END IF;"
    "    FOR granted IN SELECT json_array_elements(about -> 'grants') LOOP"
    "     CONTINUE WHEN NOT owners AND granted ->> 0 = about ->> 'owner';"
    "     EXECUTE format('GRANT %s ON LARGE OBJECT %s TO %s %s', CASE granted ->> 1 WHEN 'SELECT' THEN 'SELECT' ELSE 'UPDATE' END,"
    "      id, coalesce(quote_ident(granted ->> 0), 'PUBLIC'), CASE WHEN granted ->> 2 = 'true' THEN 'WITH GRANT OPTION' END);"
    "    END LOOP;"
    "   END IF;"
    "  EXCEPTION WHEN insufficient_privilege OR undefined_object THEN"
    "   INSERT INTO " CONTROL_TABLE " VALUES ('" CONTROL_NOTES "', md5(SQLERRM), to_json(format("
    "    'could not give large object %s and others like it their owner and grants: %s', id, SQLERRM))) ON CONFLICT DO NOTHING;"
    "  END;"
    " END LOOP;"
    " INSERT INTO " CONTROL_TABLE " SELECT '" CONTROL_INSTALLED "', 'through', id WHERE id IS NOT NULL"
    "  ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value;"
    " RETURN id; END $$";
/* clang-format on */

static const char *sql_bool(bool value)
{
    return value ? "true" : "false";
}

static bool run_until_null(Pg *pg, const char *query, GError **error)
{
    for (;;) {
        g_autofree char *value = pg_value(pg, error, "%s", query);
        if (!value || !*value)
            return value != NULL;
    }
}

bool pg_settle_table(Session *session, const Table *table, GPtrArray *notes G_GNUC_UNUSED, GError **error)
{
    const Target *target = session->target;
    Pg *pg = pg_of(session);

    if (table->kind != TABLE_LARGE_OBJECTS)
        return true;

    g_autofree char *install =
        sql_format("SELECT " CONTROL_SCHEMA ".install(coalesce((SELECT value::oid FROM " CONTROL_TABLE
                   " WHERE kind = '" CONTROL_INSTALLED "'), 0), %s, %s, %s)",
                   sql_bool(target->if_exists != IF_EXISTS_REFUSE && target->if_exists != IF_EXISTS_KEEP),
                   sql_bool(!target->no_owner), sql_bool(!target->no_privileges));
    /* A target that was filled another way may have objects that the source has deleted since. */
    if ((target->if_exists != IF_EXISTS_CONTINUE ||
         run_until_null(pg,
                        "SELECT max(lo_unlink(oid)) FROM (SELECT oid FROM pg_largeobject_metadata m"
                        " WHERE NOT EXISTS (SELECT FROM " STAGED " WHERE object = m.oid) LIMIT 500) deleted",
                        error)) &&
        pg_run(pg, error, "%s", install_function) && run_until_null(pg, install, error))
        return true;
    g_prefix_error(error, "could not create the large objects: ");
    return fail_hint(
        error, "Remove the target's own large objects that have the same ids, then rerun the same command.");
}

/* A partitioned table is analyzed with all its partitions, in the turn of the first. But a foreign one may be
 * out of reach. */
bool pg_analyze(Session *session, const Table *table, GError **error)
{
    g_autofree char *name = sql_format("%T", table);
    g_autofree char *use_path = pg_use_source_path(session);
    g_autofree char *whole = pg_value(
        pg_of(session), error,
        "SELECT CASE WHEN NOT relispartition OR has_foreign THEN oid::regclass WHEN oid = first THEN pg_partition_root(oid) END"
        " FROM pg_class c, LATERAL (SELECT min(leaf.oid) FILTER (WHERE leaf.relkind = 'r') AS first, bool_or(leaf.relkind = 'f') AS has_foreign"
        "  FROM pg_partition_tree(pg_partition_root(c.oid)) JOIN pg_class leaf ON leaf.oid = relid) tree WHERE oid = %L::regclass",
        name);

    if (whole && (!*whole || pg_run(pg_of(session), error, "%s ANALYZE %s", use_path, whole)))
        return true;
    return fail_within(error, "could not gather statistics on %s: ", name);
}

static bool set_sequence(Pg *pg, const json_t *counter, GError **error)
{
    g_autofree char *name = json_get_raw(counter, "sequence");
    const char *value = json_get_string(counter, "last_value");
    const char *called = sql_bool(json_get_bool(counter, "is_called"));
    g_autofree char *same = pg_value(pg, error,
                                     "SET LOCAL synchronous_commit = off; SELECT setval(%L, %L, %s);"
                                     "SELECT last_value = %L AND is_called = %s FROM %s",
                                     name, value, called, value, called, name);

    return same && (*same == 't' ||
                    fail(error, ERROR_FAILED, "something else on the target is drawing from %s", name));
}

/* Only where an index makes that quick. */
static bool check_sequences(Pg *pg, bool advance, GPtrArray *notes, GError **error)
{
    g_autoptr(PGresult) owned = pg_query(
        pg, error,
        "SELECT seqrelid::regclass, refobjid::regclass, quote_ident(attname), seqincrement FROM pg_sequence"
        " JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i')"
        " JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid AND atttypid IN (20, 21, 23)"
        " WHERE NOT seqcycle AND has_table_privilege(seqrelid, 'UPDATE') AND has_table_privilege(refobjid, 'SELECT')"
        " AND EXISTS (SELECT FROM pg_index WHERE indrelid = refobjid AND indkey[0] = attnum AND indisunique AND indpred IS NULL)");

    for (int i = 0; owned && i < PQntuples(owned); i++) {
        const char *sequence = PQgetvalue(owned, i, 0);
        bool rising = pg_int(owned, i, 3) > 0;
        g_autofree char *taken = pg_value(
            pg, error,
            "SELECT taken FROM %s, (SELECT %s(%s) AS taken FROM %s) t WHERE taken %s last_value::numeric + %s * is_called::int",
            sequence, rising ? "max" : "min", PQgetvalue(owned, i, 2), PQgetvalue(owned, i, 1),
            rising ? ">=" : "<=", PQgetvalue(owned, i, 3));
        if (!taken || (*taken && advance && !pg_run(pg, error, "SELECT setval(%L, %L)", sequence, taken)))
            return false;
        if (*taken && !advance)
            g_ptr_array_add(notes,
                            g_strdup_printf("as on the source, the sequence %s is behind the values in %s",
                                            sequence, PQgetvalue(owned, i, 1)));
    }
    return owned != NULL;
}

bool pg_set_counters(Session *session, const json_t *counters, bool advance, GPtrArray *notes, GError **error)
{
    for (size_t i = 0; i < json_array_size(counters); i++)
        if (!set_sequence(pg_of(session), json_array_get(counters, i), error))
            return false;
    return check_sequences(pg_of(session), advance, notes, error);
}
