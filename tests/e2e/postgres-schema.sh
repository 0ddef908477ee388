# shellcheck shell=bash
# The whole database: every kind of object, owners and grants, with and without a superuser.

# pg_dump shows neither of these.
assert_rich_schema_extras() {
    assert_sql "$TARGET" "$(sql "$SOURCE" "TABLE shop.takings")" "TABLE shop.takings"
    local query="SELECT datdba::regrole, array(SELECT unnest(datacl)::text ORDER BY 1)
        FROM pg_database WHERE datname = current_database()"
    assert_sql "$TARGET" "$(sql "$SOURCE" "$query")" "$query"
}

migrate_rich_schema() {
    catch_up "$@"
    postgres_fixture rich-schema-changes
    catch_up "$@"
    finish_and_compare
    assert_rich_schema_extras
}

test_every_kind_of_object() {
    new_migration "$1" "$2"
    postgres_fixture_with_roles rich-schema
    postgres_fixture superuser-objects -v "reader=${NAME}_reader"
    migrate_rich_schema "${@:3}"
    assert_sql "$TARGET" f "SELECT rolcanlogin FROM pg_roles WHERE rolname = '${NAME}_reader'"
}
variant test_every_kind_of_object postgres postgres
variant test_every_kind_of_object postgres postgres --keyless full
variant test_every_kind_of_object postgres-12 postgres-18
variant test_every_kind_of_object postgres-18 postgres-18 --keyless full

# As on a managed service: the role owns its database and nothing more.
become_target_owner() {
    postgres_create_roles "$TARGET" LOGIN "${NAME}_owner"
    postgres_create_database "$TARGET" "OWNER ${NAME}_owner"
    TARGET=$(postgres_as "${NAME}_owner" "$TARGET")
}

test_plain_database_owners_on_both_sides() {
    new_migration
    postgres_create_roles "$SOURCE" "LOGIN REPLICATION" "${NAME}_owner"
    sql "$SOURCE" "ALTER DATABASE $NAME OWNER TO ${NAME}_owner"
    SOURCE=$(postgres_as "${NAME}_owner" "$SOURCE")
    postgres_fixture_with_roles rich-schema
    postgres_create_roles "$TARGET" NOLOGIN "${NAME}_reader"
    become_target_owner
    migrate_rich_schema
}

test_what_an_owner_cannot_create_is_listed() {
    new_small_migration
    sql "$SOURCE" "CREATE FOREIGN DATA WRAPPER far_away"
    become_target_owner
    agent export --mode full-load
    exits 0 loader load --no-owner --json
    assert_json '.left_behind | tostring | contains("far_away")'
    assert_notes 1 2 3
}

# test_without --no-owner|--no-privileges OWNER_IS_KEPT GRANT_IS_KEPT
test_without() {
    new_small_migration
    postgres_create_roles "$SOURCE" NOLOGIN "${NAME}_owner" "${NAME}_reader"
    sql "$SOURCE" "ALTER TABLE note OWNER TO ${NAME}_owner; GRANT SELECT ON note TO ${NAME}_reader"
    agent export
    loader load "$1"
    agent cutover source
    loader cutover target "$1"
    clean_up
    assert_sql "$TARGET" "$2"$'\t'"$3" "
        SELECT relowner::regrole::text = '${NAME}_owner', coalesce(relacl::text LIKE '%${NAME}_reader%', false)
        FROM pg_class WHERE oid = 'note'::regclass"
    # shellcheck disable=SC2034
    POSTGRES_DUMP_OPTIONS=(--no-owner --no-privileges)
    assert_databases_equal
}
variant test_without --no-owner f t
variant test_without --no-privileges t f

test_functions_that_rely_on_the_search_path() {
    new_small_migration
    sql "$SOURCE" "CREATE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper(\$1)';
        CREATE FUNCTION relay(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN shout(\$1); END';
        CREATE INDEX ON note (relay(body)); ALTER TABLE note ADD CHECK (relay(body) <> '');
        CREATE MATERIALIZED VIEW loud AS SELECT relay('a')"
    catch_up
    add_notes 4
    finish_and_compare
    assert_sql "$TARGET" A "TABLE loud"
}

test_objects_that_the_target_keeps_are_listed() {
    new_small_migration
    sql "$SOURCE" "CREATE FUNCTION rate() RETURNS int LANGUAGE sql AS 'SELECT 2'"
    postgres_create_database "$TARGET"
    sql "$TARGET" "CREATE FUNCTION rate() RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE TABLE other (n int DEFAULT rate())"
    agent export
    loader load --if-exists drop
    agent cutover source
    exits 0 loader cutover target
    assert_mentions "own function public.rate" '^GO.*but for'
}

test_generated_column_that_comes_out_otherwise() {
    new_migration
    sql "$SOURCE" "CREATE FUNCTION rate() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 19';
        CREATE TABLE sale (id int PRIMARY KEY, tax int GENERATED ALWAYS AS (id * public.rate()) STORED);
        INSERT INTO sale VALUES (1);
        CREATE OR REPLACE FUNCTION rate() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 21';
        INSERT INTO sale VALUES (2)"
    agent export --mode "$1"
    agent cutover source
    refuses 5 loader cutover target
    assert_mentions 'sale differs: changed \(id=1\)$'
}
variant test_generated_column_that_comes_out_otherwise full-load-and-cdc
variant test_generated_column_that_comes_out_otherwise full-load

test_orphan_on_the_source() {
    new_small_migration
    sql "$SOURCE" "CREATE TABLE tag (note int PRIMARY KEY CONSTRAINT tagged REFERENCES note);
        SET session_replication_role = replica; INSERT INTO tag VALUES (99)"
    agent export
    agent cutover source
    refuses 5 loader cutover target
    assert_mentions tagged --accept
    exits 0 loader cutover target --accept tagged
    assert_mentions 'could not validate.*tagged' '^GO'
    loader cleanup target
    assert_sql "$TARGET" f "SELECT convalidated FROM pg_constraint WHERE conname = 'tagged'"
}

# As on a managed service, where the admin is no superuser and the application has a role of its own.
test_admin_hands_everything_over() {
    new_small_migration
    postgres_create_roles "$SOURCE" NOLOGIN "${NAME}_app"
    sql "$SOURCE" "CREATE TABLE tag (note int PRIMARY KEY REFERENCES note); INSERT INTO tag VALUES (1), (2);
        ALTER TABLE tag ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO ${NAME}_app;
        CREATE POLICY first ON tag USING (note = 1);
        CREATE MATERIALIZED VIEW visible AS TABLE tag WITH NO DATA; ALTER MATERIALIZED VIEW visible OWNER TO ${NAME}_app;
        REFRESH MATERIALIZED VIEW visible;
        ALTER TABLE note OWNER TO ${NAME}_app; ALTER DATABASE $NAME OWNER TO ${NAME}_app"
    postgres_create_roles "$TARGET" "LOGIN CREATEDB CREATEROLE" "${NAME}_admin"
    TARGET=$(postgres_as "${NAME}_admin" "$TARGET")
    agent export
    agent cutover source --skip-validation
    exits 0 loader cutover target --skip-validation --json
    assert_json '.left_behind == []'
    clean_up
    assert_databases_equal
    assert_sql "$(postgres_as postgres "$TARGET")" 1 "TABLE visible"
}

test_foreign_partition_and_ddl_audit() {
    new_migration
    sql "$SOURCE" "CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE TABLE log (year int) PARTITION BY LIST (year); CREATE TABLE recent PARTITION OF log FOR VALUES IN (2);
        CREATE FOREIGN TABLE old PARTITION OF log FOR VALUES IN (1) SERVER files OPTIONS (filename '/nonexistent');
        INSERT INTO log VALUES (2);
        CREATE TABLE audit (id serial PRIMARY KEY);
        CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit DEFAULT VALUES; END';
        CREATE EVENT TRIGGER audit ON ddl_command_end EXECUTE FUNCTION audit()"
    catch_up
    agent cutover source
    exits 0 loader cutover target --json
    assert_json '.left_behind == []'
    loader cleanup target
    assert_sql "$TARGET" "$(sql "$SOURCE" "TABLE audit")" "TABLE audit"
    assert_sql "$TARGET" 1 "SELECT count(*) FROM pg_stats WHERE tablename = 'recent'"
    agent cleanup source
}
