# shellcheck shell=bash
# Full load, changes only, and targets that already hold the tables.

test_full_load_finishes_the_target() {
    new_migration "$1"
    postgres_fixture_with_roles rich-schema
    agent export --mode full-load
    assert_equal "" "$(postgres_slots)" "slots left on the source"
    loader load
    assert_equal finished "$(target_state)" state
    exits 0 loader cutover target --json
    assert_json '.verdict == "GO" and .tables_validated > 10'
    loader cleanup target
    assert_databases_equal
}
variant test_full_load_finishes_the_target postgres
variant test_full_load_finishes_the_target postgres-12

test_full_load_under_writes_is_one_snapshot() {
    new_migration "$1"
    open_bank
    agent export --mode full-load --jobs 3
    stop_sessions
    loader load
    bank_audit | sql "$TARGET" >session-output
    assert_audits_passed
}

fill_target_another_way() {
    on_engine create_database "$TARGET"
    pg_dump --no-publications -d "$SOURCE" | sql "$TARGET" >/dev/null
}

test_cdc_from_now() {
    new_migration
    sql "$SOURCE" <"$ROOT/tests/cases/postgres/triggers-cascade/setup.sql"
    fill_target_another_way
    exits 0 agent export --mode cdc --json
    assert_json '.rows == 0'
    sql "$SOURCE" <"$ROOT/tests/cases/postgres/triggers-cascade/changes.sql"
    catch_up --mode cdc
    finish_and_compare
}

test_cdc_from_a_position() {
    local position slot_query="SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'own_$NAME'"
    new_small_migration
    sql "$SOURCE" "CREATE PUBLICATION own FOR TABLE note"
    postgres_create_slot "own_$NAME" >slot-start
    add_notes 4
    fill_target_another_way
    position=$(sql "$SOURCE" "SELECT pg_current_wal_lsn()")
    add_notes 5
    catch_up --mode cdc --start-position "$position" --slot "own_$NAME" --publication own
    assert_notes 1 2 3 4 5
    add_notes 6
    cut_over
    clean_up
    assert_sql "$SOURCE" "$(<slot-start)" "$slot_query"
    sql "$SOURCE" "DROP PUBLICATION own"
    assert_databases_equal
}

# new_occupied_target FLAVOR [MORE_COLUMNS]
new_occupied_target() {
    new_small_migration "$1"
    agent export
    on_engine create_database "$TARGET"
    sql "$TARGET" "CREATE TABLE note (id int PRIMARY KEY, body text ${2:-}); INSERT INTO note (id, body) VALUES (9, 'old')"
}

test_existing_table_is_refused() {
    new_occupied_target "$1"
    refuses 1 loader load
    assert_mentions note --if-exists
    assert_notes 9
    sql "$TARGET" "DROP TABLE note"
    loader load
    finish_and_compare
}

test_if_exists_drop() {
    new_occupied_target "$1" ", stray int"
    loader load --if-exists drop
    add_notes 4
    finish_and_compare
}

test_if_exists_truncate() {
    new_occupied_target postgres
    sql "$TARGET" "CREATE INDEX own_index ON note (body)"
    loader load --if-exists truncate
    add_notes 4
    agent export
    # The same command again must not empty the table a second time.
    loader load --if-exists truncate
    cut_over
    assert_notes 1 2 3 4
    assert_sql "$TARGET" own_index "SELECT to_regclass('own_index')"
}

test_if_exists_keep() {
    new_occupied_target "$1"
    loader load --if-exists keep
    add_notes 4
    agent export
    loader load --if-exists keep
    assert_notes 1 2 3 4 9
}

for engine in $(engines); do
    variant test_full_load_under_writes_is_one_snapshot "$(main_flavor "$engine")"
    variant test_existing_table_is_refused "$(main_flavor "$engine")"
    variant test_if_exists_drop "$(main_flavor "$engine")"
    variant test_if_exists_keep "$(main_flavor "$engine")"
done
