# shellcheck shell=bash
# Digests across the gap: each kind of difference is named and can be mended, and there is no false alarm.

# new_validated_migration FLAVOR: loaded, with a keyed table, an index, and a table without a key.
new_validated_migration() {
    new_migration "$1"
    sql "$SOURCE" "CREATE TABLE note (id int PRIMARY KEY, body varchar(100)); CREATE INDEX note_body ON note (body);
        CREATE TABLE visit (page varchar(20), hits int); INSERT INTO visit VALUES ('home', 1), ('home', 1), ('help', 2)"
    add_notes $(seq 150)
    if [[ $(engine_of "$1") == postgres ]]; then catch_up --keyless full; else catch_up; fi
}

drop_index() {
    if [[ $(engine_of "$TARGET") == postgres ]]; then echo "DROP INDEX $1"; else echo "DROP INDEX $1 ON $2"; fi
}

# assert_caught REGEX...: a validation finds it, status keeps it, and a cutover is refused.
assert_caught() {
    agent validate
    refuses 5 loader load
    assert_mentions "$@"
    exits 0 loader status target
    assert_mentions "$@"
}

test_wrong_rows() {
    local -A harm=(
        [changed-byte]="UPDATE note SET body = 'note number 8' WHERE id = 7"
        [missing]="DELETE FROM note WHERE id = 7"
        [extra]="INSERT INTO note VALUES (700, NULL)"
        [doubled]="INSERT INTO visit VALUES ('help', 2)"
        [swapped]="UPDATE note SET body = concat('note number ', 15 - id) WHERE id IN (7, 8)"
        [hundred]="DELETE FROM note WHERE id <= 100"
    )
    local -A named=(
        [changed-byte]='note.*changed \(id=7\)'
        [missing]='note.*missing \(id=7\)'
        [extra]='note.*extra \(id=700\)'
        [doubled]='visit.*extra \(.*help.*2\)'
        [swapped]='note.*changed \(id=[78]\), \(id=[78]\)'
        [hundred]='note.*missing( \(id=[0-9]+\),){99} \(id=[0-9]+\)'
    )
    local kind table
    new_validated_migration "$1"
    for kind in "${!harm[@]}"; do
        sql "$TARGET" "${harm[$kind]}"
        assert_caught "${named[$kind]}"
        table=${named[$kind]%%.*}
        exits 0 agent export --recopy "$table" --json
        assert_json '.tables_copied == 1'
        agent validate
        loader load
    done
    finish_and_compare
}

test_too_many_to_name() {
    new_validated_migration "$1"
    sql "$TARGET" "INSERT INTO note SELECT 1000 * a.id + b.id, NULL FROM note a, note b WHERE a.id <= 20"
    assert_caught 'note.*about [23],[0-9]{3} rows'
}

test_missing_index() {
    new_validated_migration "$1"
    sql "$TARGET" "$(drop_index note_body note)"
    assert_caught 'index.*note_body.*missing'
    agent cutover source
    refuses 5 loader cutover target
    assert_mentions NO-GO note_body
    sql "$TARGET" "CREATE INDEX note_body ON note (body)"
    finish_and_compare
}

test_missing_column() {
    new_validated_migration "$1"
    sql "$TARGET" "ALTER TABLE visit DROP COLUMN hits"
    assert_caught 'column.*hits.*missing'
    sql "$TARGET" "ALTER TABLE visit ADD COLUMN hits int"
    agent export --recopy visit
    finish_and_compare
}

# The commands take turns with an agent that follows.
test_no_false_alarm_under_writes() {
    local round exporting
    new_migration "$1"
    open_bank
    sql "$SOURCE" "DELETE FROM letter WHERE id > 66000 OR id % 16 > 1"
    spawn agent export --follow 2>agent.log
    exporting=$SPAWNED
    wait_until said agent.log following
    for ((round = 0; round < 50; round++)); do
        agent validate --quiet
    done
    agent export --recopy account
    exits 0 loader load --json
    assert_json '.validations == 50 and .transactions > 50'
    ! said stderr warning || fail "a validation raised an alarm"
    stop_sessions
    agent cutover source
    await "$exporting" 0
    finish_and_compare
}

test_exclude() {
    new_validated_migration "$1"
    sql "$TARGET" "DELETE FROM visit"
    refuses 2 agent validate --exclude visits
    exits 0 agent validate --exclude visit --json
    assert_json '.not_validated | length == 1 and (.[0] | endswith("visit"))'
    loader load
    agent cutover source
    refuses 5 loader cutover target
    exits 0 loader cutover target --accept visit
    assert_mentions '^GO' 'visit differs'
}

test_mending_after_the_end_record() {
    new_validated_migration "$1"
    sql "$TARGET" "DELETE FROM note WHERE id = 7"
    agent cutover source
    refuses 5 loader cutover target
    assert_mentions NO-GO '--reopen --recopy'
    refuses 1 agent export
    agent export --reopen --recopy note
    add_notes 200
    finish_and_compare
}

test_receipts_match() {
    local receipt
    new_validated_migration "$1"
    agent validate
    agent cutover source --skip-validation
    exits 0 loader cutover target --skip-validation --json
    assert_json '.verdict == "GO" and (.not_validated | length) == 2'
    receipt=$(jq -r .receipt stdout)
    exits 0 agent cleanup source
    assert_mentions "Receipt: $receipt"
    loader cleanup target
    assert_databases_equal
}

test_late_writes() {
    new_validated_migration "$1"
    cut_over
    add_notes 200 201
    exits 0 agent status source
    assert_mentions 'after the end record.*2 transactions'
    refuses 5 agent cleanup source
    assert_mentions '2 transactions'

    # A finished target takes nothing more.
    agent export --reopen
    refuses 1 loader load
    assert_mentions finished
    agent cleanup source --abandon
}

test_rehearsal() {
    local real
    new_validated_migration "$1"
    real=$TARGET TARGET=${TARGET}_spare
    drop_later "$TARGET"
    exits 0 loader cutover target --rehearse
    assert_mentions REHEARSAL
    assert_sql "$TARGET" 150 "SELECT count(*) FROM note"
    add_notes 200
    agent cutover source
    refuses 1 loader cutover target
    assert_mentions rehearsal NO-GO
    TARGET=$real
    finish_and_compare
}

# The target takes no note 201.
new_rejecting_migration() {
    new_validated_migration "$1"
    sql "$TARGET" "ALTER TABLE note ADD CONSTRAINT picky CHECK (id <> 201)"
    add_notes 200 201 202
    sql "$SOURCE" "INSERT INTO visit VALUES ('shop', 3)"
    agent export
}

test_rejected_row_stops_the_load() {
    new_rejecting_migration "$1"
    refuses 1 loader load
    assert_mentions 'note.*\(id=201\).*picky' --on-error
    sql "$TARGET" "ALTER TABLE note DROP CONSTRAINT picky"
    finish_and_compare
}

# test_rejected_row_is_recorded FLAVOR log|suspend-table
test_rejected_row_is_recorded() {
    new_rejecting_migration "$1"
    loader load --on-error "$2"
    assert_sql "$TARGET" 4 "SELECT count(*) FROM visit"
    [[ $2 != log ]] || assert_sql "$TARGET" $'200\n202' "SELECT id FROM note WHERE id >= 200 ORDER BY id"
    exits 0 loader status target --json
    assert_json '.rejected | length == 1 and .[0].key == "id=201" and (.[0].cause | contains("picky"))'
    agent cutover source --skip-validation
    refuses 5 loader cutover target --skip-validation
    assert_mentions NO-GO 'note rejected 1 row'
    sql "$TARGET" "ALTER TABLE note DROP CONSTRAINT picky"
    agent export --reopen --recopy note
    finish_and_compare
}

for engine in $(engines); do
    flavor=$(main_flavor "$engine")
    for function in wrong_rows too_many_to_name missing_index missing_column no_false_alarm_under_writes exclude \
        mending_after_the_end_record receipts_match late_writes rehearsal rejected_row_stops_the_load; do
        variant "test_$function" "$flavor"
    done
    variant test_rejected_row_is_recorded "$flavor" log
    variant test_rejected_row_is_recorded "$flavor" suspend-table
done

test_rejected_cascade_is_recorded() {
    new_small_migration mariadb
    sql "$SOURCE" "CREATE TABLE tag (note int PRIMARY KEY, FOREIGN KEY (note) REFERENCES note (id) ON DELETE CASCADE);
        INSERT INTO tag VALUES (1), (2), (3)"
    catch_up
    sql "$TARGET" "DELETE FROM note WHERE id = 2"
    sql "$SOURCE" "DELETE FROM note WHERE id >= 2"
    agent export
    refuses 5 loader load
    assert_mentions 'id=2'
    loader load --on-error log
    assert_notes 1
    agent export --recopy note
    finish_and_compare
}
