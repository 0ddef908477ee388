# shellcheck shell=bash
# Cutover, status and cleanup.

test_status_follows_the_migration() {
    new_small_migration
    sql "$SOURCE" "CREATE TABLE visit (page text); CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY)"
    exits 0 agent export
    assert_mentions visit scratch cutover
    exits 0 agent status source
    assert_mentions "dbferry_$NAME"

    on_engine create_database "$TARGET"
    assert_equal "not started" "$(target_state)" state
    loader load
    exits 0 loader status target --json
    assert_json '.state == "replaying"'
    assert_json '[.tables[] | select(.current | not) | .name | sub(".*\\."; "")] | sort == ["scratch", "visit"]'

    cut_over
    exits 0 loader status target --json
    assert_json '.state == "finished" and (.tables | length == 3 and all(.current))'
}

test_target_waits_for_the_end_record() {
    new_small_migration "$1"
    agent export
    refuses 3 loader cutover target
    assert_mentions 'cutover source'
    finish_and_compare
}

write_note() {
    echo "INSERT INTO note VALUES ($((100 + $1)), 'late');"
}

test_source_refuses_while_it_is_written_to() {
    new_small_migration "$1"
    catch_up
    start_session "$SOURCE" write_note
    refuses 1 agent cutover source
    assert_mentions writ
    refuses 3 loader cutover target
    stop_sessions
    finish_and_compare
}

test_differing_row_counts() {
    new_small_migration "$1"
    catch_up
    sql "$TARGET" "DELETE FROM note WHERE id = 2"
    agent cutover source
    refuses 5 loader cutover target
    assert_mentions note
    sql "$TARGET" "INSERT INTO note VALUES (2, 'note number 2')"
    loader cutover target
    clean_up
    assert_databases_equal
}

test_change_that_finds_no_row_stops_the_load() {
    new_small_migration "$1"
    catch_up
    sql "$TARGET" "DELETE FROM note WHERE id = 2"
    sql "$SOURCE" "BEGIN; INSERT INTO note VALUES (4, ''); UPDATE note SET body = 'read' WHERE id = 2; COMMIT"
    agent export
    if loader load 2>stderr; then
        fail "an update of a missing row was accepted"
    fi
    grep -q 'error: .*note' stderr || fail "the table is not named"
    assert_notes 1 3
    sql "$TARGET" "INSERT INTO note VALUES (2, 'note number 2')"
    finish_and_compare
}

test_cleanup_leaves_the_source_as_found() {
    new_small_migration
    sql "$SOURCE" "CREATE TABLE visit (page text); CREATE TABLE badge (code text NOT NULL UNIQUE);
        CREATE TABLE silent (id int PRIMARY KEY); ALTER TABLE silent REPLICA IDENTITY NOTHING;
        CREATE TABLE whole (id int); ALTER TABLE whole REPLICA IDENTITY FULL"
    postgres_dump pg_dump "$SOURCE" >before.dump
    catch_up --keyless full
    if [[ $1 == abandoned ]]; then
        refuses 1 agent cleanup source
        assert_mentions --abandon
        refuses 1 loader cleanup target
        assert_mentions --abandon
        agent cleanup source --abandon
        loader cleanup target --abandon
    else
        finish_and_compare
    fi
    postgres_dump pg_dump "$SOURCE" >after.dump
    assert_same_file before.dump after.dump
    assert_equal "" "$(postgres_slots)" "slots left on the source"
    assert_sql "$TARGET" "" "SELECT to_regnamespace('dbferry')"
}
variant test_cleanup_leaves_the_source_as_found finished
variant test_cleanup_leaves_the_source_as_found abandoned

# hold_open STATEMENT: a session runs it in a transaction that it never ends.
hold_open() {
    (echo "SET application_name = 'till'; BEGIN; $1;" && sleep 60) | sql "$SOURCE" &>/dev/null &
    wait_for_sql "$SOURCE" 1 "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'till' AND backend_xid IS NOT NULL"
}

test_fence() {
    SERVERS=private new_small_migration
    catch_up
    hold_open "INSERT INTO note VALUES (4, 'never committed')"
    refuses 1 agent cutover source
    assert_mentions 'pid [0-9]+.*till' --fence
    agent cutover source --fence
    ! add_notes 5 || fail "the fenced source took a write"
    loader cutover target
    exits 0 agent cleanup source --json
    loader cleanup target
    sql "$SOURCE" "$(jq -r .lift_fence stdout)"
    assert_databases_equal
    add_notes 5
}

# It would hold up the snapshots of every other test on its server.
test_prepared_transaction_is_named() {
    SERVERS=private new_small_migration
    catch_up
    sql "$SOURCE" "BEGIN; INSERT INTO note VALUES (4, ''); PREPARE TRANSACTION 'undecided'"
    refuses 1 agent cutover source --fence
    assert_mentions undecided
    sql "$SOURCE" "COMMIT PREPARED 'undecided'"
    cut_over
    assert_notes 1 2 3 4
}

test_late_writes_that_the_log_lacks() {
    new_small_migration
    sql "$SOURCE" "CREATE UNLOGGED TABLE scratch (id int); CREATE SEQUENCE ticket"
    agent export
    cut_over
    sql "$SOURCE" "INSERT INTO scratch VALUES (nextval('ticket'))"
    refuses 5 agent cleanup source
    assert_mentions scratch sequences
    sql "$SOURCE" "CREATE TABLE newer (); SELECT lo_create(0)"
    refuses 5 agent cleanup source
    assert_mentions newer 'large objects'
}

test_finished_target_is_ready_for_use() {
    local constraint="SELECT convalidated FROM pg_constraint WHERE contype = 'f'"
    new_small_migration
    sql "$SOURCE" "CREATE TABLE tag (id serial PRIMARY KEY, note int REFERENCES note); INSERT INTO tag (note) VALUES (1)"
    catch_up
    agent cutover source "${@:2}"
    loader cutover target "${@:2}"
    assert_sql "$TARGET" 2 "SELECT count(DISTINCT tablename) FROM pg_stats WHERE schemaname = 'public'"
    assert_sql "$TARGET" "$1" "$constraint"
    assert_sql "$TARGET" 2 "INSERT INTO tag (note) VALUES (2) RETURNING id"
    loader cleanup target
    assert_sql "$TARGET" t "$constraint"
}
variant test_finished_target_is_ready_for_use t
variant test_finished_target_is_ready_for_use f --skip-validation

for engine in $(engines); do
    variant test_target_waits_for_the_end_record "$(main_flavor "$engine")"
    variant test_source_refuses_while_it_is_written_to "$(main_flavor "$engine")"
    variant test_differing_row_counts "$(main_flavor "$engine")"
    variant test_change_that_finds_no_row_stops_the_load "$(main_flavor "$engine")"
done

test_rerun_claims_no_comparison_that_was_skipped() {
    new_small_migration
    catch_up
    sql "$TARGET" "DELETE FROM note WHERE id = 2"
    agent cutover source
    loader cutover target --skip-validation
    exits 0 loader cutover target --json
    assert_json '.not_validated == ["public.note"]'
}
