/* The schema in outline. Expressions are left out, since each server version prints them its own way. */
#include "database/postgres/names.h"
#include "database/postgres/snapshot.h"

/* clang-format off */
static const char outline_query[] =
    "WITH relation AS (SELECT c.oid, relkind, nspname || '.' || relname AS name"
    "  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    "  WHERE " IN_USER_SCHEMA " AND NOT " IN_EXTENSION("pg_class", "c.oid") "),"
    " owned AS (SELECT * FROM relation WHERE relkind IN ('r', 'p'))"
    "SELECT name, definition FROM ("
    " SELECT 'table ' || name AS name, 'a table' AS definition, false AS late FROM owned"
    " UNION ALL SELECT 'column ' || name || '.' || attname, concat(format_type(atttypid, atttypmod),"
    "   CASE WHEN attgenerated <> '' THEN ' generated' END), false"
    "  FROM owned JOIN pg_attribute ON attrelid = owned.oid AND attnum > 0 AND NOT attisdropped"
    " UNION ALL SELECT 'not null of ' || name || '.' || attname, 'a constraint', true"
    "  FROM owned JOIN pg_attribute ON attrelid = owned.oid AND attnum > 0 AND NOT attisdropped AND attnotnull"
    " UNION ALL SELECT CASE WHEN indisprimary THEN 'primary key of ' || owned.name ELSE 'index ' || i.name END,"
    "   concat(CASE WHEN indisunique THEN 'unique ' END, 'on ', owned.name, ' (',"
    "    (SELECT string_agg(coalesce(attname, 'an expression'), ', ' ORDER BY place)"
    "     FROM unnest(indkey) WITH ORDINALITY k (number, place)"
    "     LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number), ')',"
    "    CASE WHEN indpred IS NOT NULL THEN ' partial' END,"
    "    (SELECT ' using ' || amname FROM pg_class JOIN pg_am a ON a.oid = relam WHERE pg_class.oid = indexrelid AND amname <> 'btree')),"
    "   owned.relkind = 'p'"
    "  FROM owned JOIN pg_index ON indrelid = owned.oid AND indisvalid JOIN relation i ON i.oid = indexrelid"
    " UNION ALL SELECT state || conname || ' on ' || name,"
    "   CASE contype WHEN 'c' THEN 'a check' ELSE 'a foreign key' END, true"
    "  FROM owned JOIN pg_constraint ON conrelid = owned.oid AND contype IN ('c', 'f') AND conislocal"
    "   AND conparentid = 0, unnest(ARRAY['constraint ', CASE WHEN convalidated THEN '" OUTLINE_VALIDATED "' END]) state"
    " UNION ALL SELECT 'trigger ' || tgname || ' on ' || name, 'a trigger', true"
    "  FROM owned JOIN pg_trigger ON tgrelid = owned.oid AND NOT tgisinternal"
    " UNION ALL SELECT 'large objects', 'some', true WHERE EXISTS (TABLE pg_largeobject_metadata)"
    " UNION ALL SELECT 'sequence ' || name, 'a sequence', false FROM relation WHERE relkind = 'S'"
    " UNION ALL SELECT 'view ' || name, '" OUTLINE_OPTIONAL "', false FROM relation WHERE relkind = 'v'"
    " UNION ALL SELECT 'view ' || name, '" OUTLINE_OPTIONAL "', true FROM relation WHERE relkind = 'm'"
    " UNION ALL SELECT 'routine ' || nspname || '.' || proname, '" OUTLINE_OPTIONAL "', true"
    "  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace"
    "  WHERE " IN_USER_SCHEMA " AND NOT " IN_EXTENSION("pg_proc", "p.oid")
    ") outline WHERE name IS NOT NULL AND (%s OR NOT late)";
/* clang-format on */

json_t *pg_outline(Snapshot *snapshot, bool finished, GError **error)
{
    g_autoptr(PGresult) rows =
        pg_query(((PgSnapshot *)snapshot)->holder, error, outline_query, finished ? "true" : "false");
    json_t *outline = rows ? json_object() : NULL;

    for (int i = 0; rows && i < PQntuples(rows); i++) {
        g_autofree char *name = g_utf8_make_valid(PQgetvalue(rows, i, 0), -1);
        json_object_set_new(outline, name, json_readable(PQgetvalue(rows, i, 1)));
    }
    return outline;
}
