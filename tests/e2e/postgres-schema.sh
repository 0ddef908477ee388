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
