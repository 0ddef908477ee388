# shellcheck shell=bash
# repair, sync, pack, unpack and prune.

# new_stream [EXPORT_OPTION...]: rows, and two later runs with changes.
new_stream() {
    new_small_migration
    agent export "$@"
    export_notes 4 "$@"
    export_notes 5 "$@"
}

export_notes() {
    add_notes "$1"
    agent export "${@:2}"
}

applied() {
    loader status target --json | jq -r .applied
}

test_repair_mends_any_one_file() {
    local file harms=(flip remove cut) turn=0
    new_stream
    cp -a "$STORE" intact
    while read -r file; do
        "harm_${harms[turn++ % 3]}" "$file"
        refuses 4 dbferry verify "$STORE" --json
        assert_json ".damaged | length == 1 and (.[0] | contains(\"$file\"))"
        exits 0 dbferry repair "$STORE" --json
        assert_json '.repaired | length == 1'
        assert_same_store intact "$STORE"
    done < <(find "$STORE" -type f ! -name '*.txt')
    ((turn > 15)) || fail "the stream has only $turn files"
}

test_verify_does_not_pass_what_is_not_there() {
    new_stream
    mkdir empty
    refuses 3 dbferry verify "$STORE" empty
    assert_mentions empty
    refuses 3 dbferry verify nowhere
    cp -a "$STORE" unlabelled
    rm unlabelled/*/volume.*
    refuses 4 dbferry verify unlabelled
    assert_mentions volume.json
    rm -r "$STORE"/*/changes
    refuses 4 dbferry verify "$STORE"
    assert_mentions 000001.json 000003.json
}

test_sync_through_a_bucket() {
    local remote
    new_stream
    new_bucket
    start_proxy
    remote=s3://$BUCKET/stream
    inject_error 503 SlowDown
    dbferry sync "$STORE" "$remote"
    grep ' PUT ' "$(proxy_file requests)" | tail -n 1 | grep -q volume.bak || fail "the label did not go last"
    exits 0 dbferry sync "$STORE" "$remote" --json
    assert_json '.files == 0'

    export_notes 6
    : >"$(proxy_file requests)"
    dbferry sync "$STORE" "$remote"
    assert_equal 0 "$(count_requests 'rows/.*age')" "requests for old chunks"
    dbferry sync "$remote" copy
    assert_same_store "$STORE" copy
    STORE=$remote loader load
    assert_notes 1 2 3 4 5 6
}

test_sync_resumes_checks_and_never_goes_back() {
    local chunk
    new_noise_tables noise
    add_noise noise 300
    agent export
    cp -a "$STORE" older
    add_noise noise 10
    agent export
    chunk=$(chunks rows | sed -n 1p)

    # At this rate it would take a minute.
    spawn dbferry sync "$STORE" copy --max-rate 10KB
    wait_until test -s "copy/${chunk#"$STORE"/}"
    kill -KILL "$SPAWNED"
    await "$SPAWNED" 137
    refuses 3 dbferry load --from copy --target "$TARGET" --key keys/loader.key
    cp -a "$STORE" intact
    harm_flip "$chunk"
    exits 0 dbferry sync "$STORE" copy
    assert_mentions 'rebuilt from parity'
    assert_same_store intact copy

    dbferry sync older copy
    assert_same_file intact/*/volume.json copy/*/volume.json
    rm "$STORE"/*/rows/000/*.par
    refuses 4 dbferry sync "$STORE" another
    assert_mentions "${chunk##*/}"
}

test_sync_follows() {
    new_small_migration
    spawn dbferry sync "$STORE" copy --follow 2>sync.log
    wait_until said sync.log waiting
    agent export
    export_notes 4
    wait_until diff -r "$STORE" copy >/dev/null
    stop_follower "$SPAWNED"
}

test_pack_what_is_new() {
    new_stream
    dbferry pack "$STORE" --bookmark sent --output first.tar
    mkdir by-tar
    tar -xf first.tar -C by-tar
    assert_same_store "$STORE" by-tar

    export_notes 6
    cp sent sent-before
    exits 3 dbferry pack "$STORE" --bookmark sent --output /dev/full
    assert_same_file sent-before sent
    dbferry pack "$STORE" --bookmark sent >second.tar
    assert_equal "" "$({ tar -tf first.tar && tar -tf second.tar; } | sort | uniq -d | grep -vE 'volume|slip')" \
        "files in both archives"

    # In the wrong order, and one of them twice.
    dbferry unpack - copy <second.tar
    refuses 4 dbferry verify copy
    cat first.tar first.tar | dbferry unpack - copy
    rm {copy,"$STORE"}/*/packing-slip.txt
    assert_same_store "$STORE" copy
}

test_unpack_refuses_bad_archives() {
    local chunk
    new_stream
    dbferry pack "$STORE" --output good.tar
    head -c 3000 good.tar >cut.tar
    refuses 4 dbferry unpack cut.tar copy

    echo text >stray
    tar -cf stray.tar stray
    refuses 4 dbferry unpack stray.tar copy
    tar -cPf climbing.tar --transform 's,^,../outside-,' stray
    refuses 4 dbferry unpack climbing.tar copy
    [[ ! -e outside-stray && ! -e copy/stray ]] || fail "a stray file was written"

    cp -a "$STORE" harmed
    chunk=$(STORE=harmed chunks changes | tail -n 1)
    harm_flip "$chunk"
    tar -tf good.tar | tar -cf flipped.tar -C harmed -T -
    refuses 4 dbferry unpack flipped.tar copy
    assert_mentions "${chunk##*/}"
    dbferry unpack good.tar copy
    dbferry unpack flipped.tar copy
    assert_same_store "$STORE" copy
}

test_prune() {
    local position
    new_stream --parity "$1"
    loader load
    position=$(applied)
    export_notes 6 --parity "$1"
    cp -a "$STORE" intact
    refuses 2 dbferry prune "$STORE" --through "${position%-*}"
    refuses 4 dbferry prune "$STORE" --through "${position%-*}-000000000000"
    refuses 3 dbferry prune "$STORE" --through "99-${position#*-}"
    assert_same_store intact "$STORE"

    exits 0 dbferry prune "$STORE" --through "$position" --json
    assert_json ".through == ${position%-*} and .files == $(($(find intact -type f | wc -l) + 2 - $(find "$STORE" -type f | wc -l)))"
    assert_equal 2 "$(chunks changes | wc -l)" "chunks of changes: the schema and the last note"
    exits 0 dbferry prune "$STORE" --through "$position" --json
    assert_json '.files == 0'
    dbferry verify "$STORE"
    dbferry sync "$STORE" copy
    assert_same_store "$STORE" copy
    dbferry sync intact "$STORE"
    assert_same_store "$STORE" copy
    exits 0 dbferry cat "$STORE" --key keys/loader.key --changes
    assert_mentions pruned 'note number 6'

    TARGET=${TARGET}_new refuses 3 loader load
    assert_mentions pruned
    on_engine drop_database "${TARGET}_new"
    finish_and_compare
}
variant test_prune 0
variant test_prune 4

test_prune_leaves_parity_groups_whole() {
    local exporting position
    new_small_migration
    catch_up
    spawn agent export --follow
    exporting=$SPAWNED
    add_notes 4
    wait_until loads_note 4
    position=$(applied)
    exits 0 dbferry prune "$STORE" --through "$position" --json
    assert_json ".through < ${position%-*}"
    add_notes 5
    wait_until holds_note 5
    stop_follower "$exporting"
    exits 0 dbferry prune "$STORE" --through "$position" --json
    assert_json ".through < ${position%-*}"
    harm_remove "$(chunks changes | tail -n 1)"
    loader load
    assert_notes 1 2 3 4 5
}

loads_note() {
    loader load --quiet && sql_gives "$TARGET" "$1" "SELECT max(id) FROM note"
}

holds_note() {
    [[ $(dbferry cat "$STORE" --key keys/loader.key --changes) == *"note number $1"* ]]
}
