# shellcheck shell=bash
# Damaged, foreign and missing files: nothing wrong is applied, and the same command works once it is mended.
# Parity is off, since it would mend them.

save_store() {
    cp -a "$STORE" intact
}

restore_store() {
    cp -a intact/. "$STORE"
}

assert_no_notes() {
    assert_equal "" "$(sql "$TARGET" "SELECT id FROM note" 2>/dev/null)" "rows on the target"
}

# assert_chunk_refused HARM CHUNK
assert_chunk_refused() {
    local status=4
    [[ $1 != remove ]] || status=3
    save_store
    "harm_$1" "$2"
    refuses 4 dbferry verify "$STORE"
    assert_mentions "${2##*/}"
    refuses "$status" loader load
    assert_mentions "${2##*/}"
}

mend_and_finish() {
    restore_store
    dbferry verify "$STORE"
    loader load
    assert_notes "$@"
    agent cutover source --parity 0
    loader cutover target
    clean_up
    assert_databases_equal
}

test_rows_chunk() {
    new_small_migration
    agent export --parity 0
    assert_chunk_refused "$1" "$(chunks rows | tail -n 1)"
    assert_no_notes
    mend_and_finish 1 2 3
}

# The damage lies between two good stretches: the later one must wait.
test_changes_chunk() {
    local chunk
    new_small_migration
    catch_up --parity 0
    chunks changes >loaded
    add_notes 4
    agent export --parity 0
    chunk=$(chunks changes | comm -13 loaded - | sed -n 1p)
    add_notes 5
    agent export --parity 0
    assert_chunk_refused "$1" "$chunk"
    assert_notes 1 2 3
    mend_and_finish 1 2 3 4 5
}

for harm in flip cut swap remove; do
    variant test_rows_chunk "$harm"
    variant test_changes_chunk "$harm"
done

# Prints the path of the first manifest of the changes, without its ending.
first_manifest() {
    local folders=("${1:-$STORE}"/*/changes/000)
    echo "${folders[0]}/000001"
}

test_one_copy_of_a_manifest() {
    new_small_migration
    agent export --parity 0
    harm_flip "$(first_manifest).json"
    refuses 4 dbferry verify "$STORE"
    assert_mentions 000001.json
    exits 0 loader load
    assert_mentions warning 000001
    assert_notes 1 2 3
}

# new_two_exports: a stream whose first manifest is not its newest, and so cannot pass for a torn write.
new_two_exports() {
    new_small_migration
    agent export --parity 0
    add_notes 4
    agent export --parity 0
    save_store
}

test_both_copies_of_a_manifest() {
    local status=4
    [[ $1 != remove ]] || status=3
    new_two_exports
    "harm_$1" "$(first_manifest).json"
    "harm_$1" "$(first_manifest).bak"
    refuses 4 dbferry verify "$STORE"
    assert_mentions 000001
    refuses "$status" loader load
    assert_mentions 000001
    assert_no_notes
    mend_and_finish 1 2 3 4
}
variant test_both_copies_of_a_manifest flip
variant test_both_copies_of_a_manifest remove

test_newer_format() {
    new_two_exports
    find "$STORE" \( -name '*.json' -o -name '*.bak' \) -exec sed -i 's/"version":1/"version":9/' {} +
    refuses 1 loader load
    assert_mentions version 'as new as'
    refuses 1 dbferry verify "$STORE"
    assert_mentions version
    assert_no_notes
    mend_and_finish 1 2 3 4
}

test_wrong_key() {
    new_two_exports
    dbferry keygen other
    refuses 4 dbferry load --from "$STORE" --target "$TARGET" --key other/loader.key
    assert_mentions key
    refuses 4 dbferry verify "$STORE" --key other/loader.key
    assert_mentions 'key|signed'
    assert_no_notes
    dbferry verify "$STORE" --key keys/loader.key
    mend_and_finish 1 2 3 4
}

# The same source and keys, so that only the migration's id tells the two apart.
export_another_migration() {
    mkdir another
    STORE=$WORKSPACE/another agent export --name "${NAME}_another" --mode full-load --parity 0
}

test_store_of_another_migration() {
    new_small_migration
    catch_up --parity 0
    add_notes 4
    export_another_migration
    STORE=$WORKSPACE/another refuses 4 loader load
    assert_mentions migration
    assert_notes 1 2 3
    catch_up --parity 0
    assert_notes 1 2 3 4
}

test_manifest_of_another_migration() {
    new_two_exports
    export_another_migration
    cp "$(first_manifest another)".{json,bak} "$(dirname "$(first_manifest)")"
    refuses 4 dbferry verify "$STORE"
    refuses 4 loader load
    assert_mentions 000001
    assert_no_notes
    mend_and_finish 1 2 3 4
}
