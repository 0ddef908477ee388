# shellcheck shell=bash
# What a device gives away, and who can open it.

test_no_plaintext_on_disk() {
    new_migration
    # Incompressible, so that compression alone would leave it readable.
    sql "$SOURCE" "CREATE TABLE qzvxk_patients (wjfyb_id int PRIMARY KEY, diagnosis text);
        INSERT INTO qzvxk_patients VALUES (1, 'hG7pLw2Rc9')"
    SOURCE=${SOURCE/@/:uK4nB8sTe3@}
    mkdir temporary
    export TMPDIR=$WORKSPACE/temporary
    exits 0 agent export
    sql "$SOURCE" "INSERT INTO qzvxk_patients VALUES (2, 'mD5aYx6Vq1')"
    catch_up
    cut_over
    assert_sql "$TARGET" $'hG7pLw2Rc9\nmD5aYx6Vq1' "SELECT diagnosis FROM qzvxk_patients ORDER BY wjfyb_id"

    local secrets='hG7pLw2Rc9|mD5aYx6Vq1|uK4nB8sTe3'
    assert_equal "" "$(grep -rlaE "qzvxk|wjfyb|$secrets" "$STORE")" "readable files on the device"
    assert_equal "" "$(find "$STORE" -name '*qzvxk*')" "telling names on the device"
    assert_equal "" "$(grep -rlaE "$secrets" "$XDG_STATE_HOME" temporary stdout stderr)" "other readable files"
}

test_stock_age_opens_every_chunk() {
    local chunk
    new_small_migration
    agent export
    add_notes 4
    agent export
    [[ -n $(chunks rows) && -n $(chunks changes) ]] || fail "a lane has no chunks"
    for chunk in $(chunks rows) $(chunks changes); do
        age -d -i keys/loader.key "$chunk" >opened
        [[ -s opened ]] || fail "$chunk is empty"
    done
}

test_agent_key_cannot_decrypt() {
    new_small_migration
    agent export
    assert_equal "" "$(grep AGE-SECRET-KEY keys/agent.key)" "decryption keys in agent.key"
    if dbferry load --from "$STORE" --target "$TARGET" --key keys/agent.key 2>stderr; then
        fail "the agent's key loaded the stream"
    fi
    grep -q 'loader' stderr || fail "the message does not ask for the loader's key"
}

test_keygen_keeps_keys_private_and_never_overwrites() {
    exits 0 dbferry keygen keys
    assert_mentions agent.key loader.key
    assert_equal $'600\n600' "$(stat -c %a keys/agent.key keys/loader.key)" "modes of the keys"
    cp keys/loader.key first.key
    refuses 1 dbferry keygen keys
    assert_same_file first.key keys/loader.key
}

test_loader_needs_neither_the_source_nor_a_writable_device() {
    new_small_migration
    agent export
    add_notes 4
    agent cutover source
    agent cleanup source
    on_engine drop_database "$SOURCE"
    find "$STORE" -printf '%p %s %T@\n' | sort >before
    loader cutover target
    find "$STORE" -printf '%p %s %T@\n' | sort >after
    assert_same_file before after
    assert_notes 1 2 3 4
}
