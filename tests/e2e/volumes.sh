# shellcheck shell=bash
# Devices that fill up, travel, get damaged and are mounted in turn, with the changes in a bucket.

# 2.1 MB of rows fill three volumes of 1 MB.
new_three_volume_source() {
    new_noise_tables noise
    add_noise noise 2000
}

export_to_three_devices() {
    mkdir -p one two three
    dbferry export --source "$SOURCE" --key keys/agent.key --to one --to two --to three --volume-size 1MB "$@"
}

# swap_device AWAY [NEXT]: the device at $STORE becomes AWAY, and NEXT or an empty one takes its place.
swap_device() {
    mv "$STORE" "$1"
    if (($# > 1)); then mv "$2" "$STORE"; else mkdir "$STORE"; fi
}

count_is_at_least() {
    (($(sql "$1" "SELECT count(*) FROM $2") >= $3))
}

test_the_whole_story() {
    local changes exporting loading
    new_noise_tables noise
    add_noise noise 400
    open_bank
    new_bucket
    start_proxy
    changes=s3://$BUCKET/changes
    mkdir one two three arrived
    spawn dbferry export --source "$SOURCE" --key keys/agent.key --to one --to two --to three \
        --volume-size 1MB --changes-to "$changes" --follow 2>agent.log
    exporting=$SPAWNED
    spawn dbferry load --from arrived/three --from arrived/two --from arrived/one --from "$changes" \
        --target "$TARGET" --key keys/loader.key --follow 2>loader.log
    loading=$SPAWNED
    wait_until said agent.log following
    wait_until said loader.log 'waiting.*(volume|rows)'

    # The devices leave while the agent goes on.
    dbferry verify one two three --key keys/loader.key
    assert_equal "" "$(find one two three -path '*/changes/*')" "changes on the devices"
    harm_flip "$(STORE=three chunks rows | sed -n 1p)"
    harm_remove "$(STORE=one chunks rows | sed -n 2p)"
    mv three arrived
    begin_outage
    wait_until said agent.log 'warning'
    mv two arrived
    end_outage
    mv one arrived

    wait_until count_is_at_least "$TARGET" transfer "$(sql "$SOURCE" "SELECT count(*) FROM transfer")"
    start_session "$TARGET" bank_audit
    wait_until count_is_at_least "$TARGET" transfer $(($(sql "$SOURCE" "SELECT count(*) FROM transfer") + 10))
    stop_sessions
    assert_audits_passed
    stop_follower "$exporting"
    stop_follower "$loading"
    said loader.log 'damaged.*rebuilt from parity' || fail "the loader did not tell of the corrupt file"
    said loader.log 'missing.*rebuilt from parity' || fail "the loader did not tell of the deleted file"

    STORE=$changes
    dbferry cutover source --source "$SOURCE" --changes-to "$changes" --key keys/agent.key
    loader cutover target
    clean_up
    assert_databases_equal
}

test_slips_and_sizes() {
    local device
    new_three_volume_source
    export_to_three_devices
    for device in one two three; do
        (($(find $device -type f -exec cat {} + | wc -c) <= 1000000)) || fail "$device holds too much"
    done
    exits 0 dbferry verify two --json
    jq -r '.volumes[] | .migration, .signer, "Files +\(.files),", "Bytes +\(.bytes)$"' stdout >expected
    while read -r pattern; do
        said two/*/packing-slip.txt "$pattern" || fail "the slip lacks \"$pattern\""
    done <expected
    said two/*/packing-slip.txt 'Volume +2 \(full' || fail "the slip does not call the volume full"
}

test_more_damage_than_parity_covers() {
    local first second
    new_three_volume_source
    export_to_three_devices
    cp -a two intact
    first=$(STORE=two chunks rows | sed -n 1p) second=$(STORE=two chunks rows | sed -n 2p)
    harm_flip "$first"
    harm_remove "$second"
    refuses 4 dbferry verify one two three
    assert_mentions "${first##*/}" "${second##*/}"
    refuses 4 dbferry repair two
    assert_mentions "${first##*/}" "${second##*/}"
    STORE=two refuses 4 loader load --from one --from three
    assert_mentions "${first##*/}" "${second##*/}"

    dbferry sync intact two --recheck
    assert_same_store intact two
    STORE=two loader load --from one --from three
    STORE=three agent cutover source
    STORE=three loader cutover target
    clean_up
    assert_databases_equal
}

# Each is mounted once, the last one first. The changes lie on the first and the last.
test_loading_devices_in_turn() {
    new_three_volume_source
    export_to_three_devices
    sql "$SOURCE" "DELETE FROM noise WHERE id % 2 = 0"
    STORE=three agent cutover source
    swap_device none one
    refuses 3 loader load
    assert_mentions volume
    swap_device one three
    refuses 3 loader load
    assert_mentions 'volume.* 2'
    swap_device three two
    loader cutover target
    clean_up
    assert_databases_equal
}

test_export_goes_on_with_a_fresh_device() {
    local number=0 from=()
    new_noise_tables a b c
    add_noise a 600
    add_noise b 600
    add_noise c 600
    refuses 3 agent export --volume-size 1MB --jobs 1
    assert_mentions 'volume 1.*sealed' 'fresh device'
    refuses 3 agent export --volume-size 1MB --jobs 1
    until agent export --volume-size 1MB --jobs 1; do
        ((++number < 5)) || fail "the export makes no headway"
        swap_device "full-$number"
        from+=(--from "full-$number")
    done
    agent cutover source
    loader cutover target "${from[@]}"
    clean_up
    assert_databases_equal
}

test_both_sides_wait_for_the_next_device() {
    local exporting loading
    new_three_volume_source
    spawn agent export --volume-size 1MB --follow 2>agent.log
    exporting=$SPAWNED
    wait_until said agent.log 'waiting for the next device'
    sql "$SOURCE" "DELETE FROM noise WHERE id > 10"
    swap_device one
    wait_until said agent.log 'volume 2.*sealed'
    swap_device two
    wait_until said agent.log following
    stop_follower "$exporting"
    agent cutover source
    # One snapshot lasted through both waits.
    exits 0 dbferry cat one two "$STORE" --key keys/loader.key --json
    assert_json '.tables[0].rows == 2000'

    swap_device three
    spawn loader load --follow 2>loader.log
    loading=$SPAWNED
    wait_until said loader.log waiting
    swap_device none one
    wait_until said loader.log 'waiting.*volume'
    : >loader.log
    swap_device one two
    wait_until said loader.log 'waiting.*volume'
    swap_device two three
    wait_for_sql "$TARGET" 10 "SELECT count(*) FROM noise"
    await "$loading" 0
    loader cutover target
    clean_up
    assert_databases_equal
}

test_unmounted_path_is_not_filled() {
    unshare -rm true 2>/dev/null || skip "user namespaces are not allowed here"
    new_small_migration
    # shellcheck disable=SC2034
    LAUNCHER=(unshare -rm "$FIXTURES/on-small-device" "$STORE" 4096)
    agent export
    # shellcheck disable=SC2034
    LAUNCHER=()
    swap_device shipped
    add_notes 4
    refuses 3 agent export
    assert_mentions 'no device is mounted'
    assert_equal "" "$(ls -A "$STORE")" "files beneath the mount point"
}

test_devices_imported_into_a_bucket() {
    local device
    new_three_volume_source
    new_bucket
    export_to_three_devices --mode full-load
    for device in three one two; do
        dbferry sync $device "s3://$BUCKET/import"
    done
    STORE=s3://$BUCKET/import
    exits 0 dbferry verify "$STORE" --json
    assert_json '[.volumes[].number] == [1, 2, 3]'
    loader load
    loader cleanup target
    assert_databases_equal
}

test_idle_followers_ask_little() {
    local followers=() follower before
    new_small_migration
    new_bucket
    start_proxy
    STORE=s3://$BUCKET/stream
    catch_up
    spawn agent export --follow
    followers+=("$SPAWNED")
    spawn loader load --follow
    followers+=("$SPAWNED")
    spawn dbferry sync "$STORE" mirror --follow
    followers+=("$SPAWNED")
    add_notes 4
    wait_for_sql "$TARGET" 4 "SELECT count(*) FROM note"
    sleep 3
    before=$(count_requests)
    : >"$(proxy_file requests)"
    sleep 3
    assert_equal 0 "$(count_requests ' PUT ')" "uploads while idle"
    (($(count_requests) <= 12 && before > 0)) || fail "$(count_requests) requests in 3 idle seconds"
    for follower in "${followers[@]}"; do
        stop_follower "$follower"
    done
    exits 0 dbferry cat mirror --key keys/loader.key --changes
    assert_mentions 'note number 4'
}

# The rows are on their way meanwhile, so the loader can only look through the changes.
test_backlog_is_not_read_again_at_each_start() {
    local id
    new_small_migration
    new_bucket
    start_proxy
    agent export --changes-to "s3://$BUCKET/changes"
    swap_device shipped
    STORE=s3://$BUCKET/changes
    for ((id = 4; id < 110; id++)); do
        add_notes "$id"
        dbferry export --source "$SOURCE" --changes-to "$STORE" --key keys/agent.key --quiet
    done
    refuses 3 loader load
    : >"$(proxy_file requests)"
    refuses 3 loader load
    (($(count_requests) < 30)) || fail "the second start took $(count_requests) requests"
    exits 0 loader load --from shipped --json
    assert_json '.transactions == 106'
    assert_notes $(seq 109)
}
