# shellcheck shell=bash
# Help, options, reports and signals.

test_help_ends_in_an_example() {
    local command
    for command in "" keygen export verify load cutover status cleanup; do
        exits 0 dbferry ${command:+"$command"} --help
        sed -n '/^Example/,$p' stdout >example
        grep -q "dbferry $command" example || fail "the help for \"$command\" has no example"
        assert_equal "" "$(sed 1d example | grep '^[^ ]')" "text after the example"
    done
}

test_usage_errors() {
    exits 2 dbferry
    refuses 2 dbferry teleport
    assert_mentions teleport
    refuses 2 dbferry export --no-such-option
    assert_mentions no-such-option
    refuses 2 dbferry export --to "$STORE" --key agent.key
    assert_mentions --source
    refuses 2 dbferry cutover sideways

    new_small_migration
    refuses 2 agent export --mode sideways
    assert_mentions mode
    refuses 2 agent export --jobs -1
    assert_mentions jobs
    refuses 2 loader load --if-exists sideways
    assert_mentions if-exists
}

test_config_file_from_windows() {
    new_small_migration
    printf '\xef\xbb\xbf' >agent.ini
    printf '%s\r\n' "[dbferry]" "# saved by Notepad" "source = $SOURCE" "to = $STORE" "key = keys/agent.key" \
        "json = true" >>agent.ini
    exits 0 dbferry export --config agent.ini
    assert_json '.rows == 3'
    loader load
    assert_notes 1 2 3
}

test_config_file_with_an_unknown_key() {
    printf '[dbferry]\nsorce = x\n' >agent.ini
    refuses 2 dbferry export --config agent.ini
    assert_mentions sorce
}

test_json_from_every_command() {
    new_small_migration
    exits 0 dbferry keygen spare --json
    assert_json 'type == "object"'
    exits 0 agent export --json
    assert_json '.tables_copied == 1 and .rows == 3 and .bytes > 0'
    exits 0 loader load --json
    assert_json '.rows == 3 and .left_behind == []'

    add_notes 4
    sql "$SOURCE" "UPDATE note SET body = 'read'"
    exits 0 agent export --json
    assert_json '.tables_copied == 0 and .transactions == 2 and .changes == 5'
    exits 0 loader load --json
    assert_json '.rows == 0 and .transactions == 2 and .changes == 5'
    exits 0 loader load --json
    assert_json '.transactions == 0 and .changes == 0'

    exits 0 dbferry verify "$STORE" --json
    assert_json 'type == "object"'
    local verb
    for verb in status cutover cleanup; do
        exits 0 agent "$verb" source --json
        assert_json 'type == "object"'
        exits 0 loader "$verb" target --json
        assert_json 'type == "object"'
    done
}

test_plain_lines_in_a_pipe_and_none_when_quiet() {
    new_small_migration
    exits 0 agent export
    assert_mentions '3 rows' "dbferry_$NAME"
    assert_equal "" "$(grep -laP '[\r\e]' stdout stderr)" "files with terminal controls"
    exits 0 loader load --quiet
    assert_equal "" "$(cat stderr)" "progress under --quiet"
}

test_progress_on_a_terminal() {
    new_slow_migration
    TERM=xterm script -qfec "echo \$\$ >pid; exec '$DBFERRY' export --source '$SOURCE' --to '$STORE' \
        --key keys/agent.key" screen >/dev/null &
    local terminal=$!
    wait_until grep -qaP '\r[^\n]*/s[^\n]*left' screen
    kill -INT "$(<pid)"
    await "$terminal" 1
}

test_signal_stops_followers_cleanly() {
    local exporter
    new_small_migration
    catch_up
    spawn agent export --follow
    exporter=$SPAWNED
    spawn loader load --follow
    add_notes 4
    wait_for_sql "$TARGET" 4 "SELECT count(*) FROM note"
    add_notes 5
    wait_for_sql "$TARGET" 5 "SELECT count(*) FROM note"
    stop_follower "$exporter" "$1"
    stop_follower "$SPAWNED" "$1"
    finish_and_compare
}
variant test_signal_stops_followers_cleanly INT
variant test_signal_stops_followers_cleanly TERM

test_signal_stops_a_copy_that_then_resumes() {
    new_slow_migration
    spawn agent export
    wait_for_slow_copy
    kill -TERM "$SPAWNED"
    await "$SPAWNED" 1
    shrink_slow_table
    catch_up
    finish_and_compare
}

test_second_agent_and_second_loader_are_refused() {
    local exporter
    new_small_migration
    catch_up
    spawn agent export --follow
    exporter=$SPAWNED
    spawn loader load --follow
    add_notes 4
    wait_for_sql "$TARGET" 4 "SELECT count(*) FROM note"
    refuses 1 agent export
    assert_mentions 'another|already'
    refuses 1 loader load
    assert_mentions 'another|already'
    stop_follower "$exporter"
    stop_follower "$SPAWNED"
    finish_and_compare
}
