# shellcheck shell=bash
# A device that fills up: a small tmpfs, in a mount namespace that only the agent sees.

# with_room_for KIB COMMAND...: afterwards $STORE holds what the device held, and has room again.
with_room_for() {
    unshare -rm true 2>/dev/null || skip "user namespaces are not allowed here"
    local size_kib=$(($(du -sk "$STORE" | cut -f 1) + $1))
    # shellcheck disable=SC2034
    local LAUNCHER=(unshare -rm "$FIXTURES/on-small-device" "$STORE" "$size_kib")
    "${@:2}"
}

test_during_changes() {
    new_noise_tables a
    catch_up
    add_noise a 2048
    with_room_for 512 refuses 3 agent export
    assert_mentions 'full|space'
    catch_up
    finish_and_compare
}

test_during_rows_and_the_rerun_keeps_finished_tables() {
    local table
    new_noise_tables a b c
    for table in a b c; do
        add_noise "$table" $((18 * 1024))
    done
    with_room_for $((45 * 1024)) refuses 3 agent export --jobs 1 --parity 0
    assert_mentions 'full|space'

    # Finished or not, each table must get these exactly once.
    for table in a b c; do
        sql "$SOURCE" "DELETE FROM $table WHERE id > 100; INSERT INTO $table VALUES (0, 'new')"
    done
    exits 0 agent export --parity 0 --json
    assert_json '.tables_copied == 1 or .tables_copied == 2'
    finish_and_compare
}
