# shellcheck shell=bash
# A copy that is cut short goes on with the ranges that it left, while its rows keep changing.

# Rows that no encoding shrinks. With "toasted", some have a value that an update leaves out of the log.
new_parcel_migration() {
    new_migration "$1"
    if [[ $(engine_of "$1") == postgres ]]; then
        sql "$SOURCE" "CREATE EXTENSION pgcrypto;
            CREATE TABLE parcel (id int PRIMARY KEY, code int UNIQUE, moves int, body bytea) WITH (fillfactor = 70);
            INSERT INTO parcel SELECT n, n, 0, gen_random_bytes(1000) FROM generate_series(1, 3000) n"
    else
        sql "$SOURCE" "CREATE TABLE parcel (id int PRIMARY KEY, code int UNIQUE, moves int, body blob);
            INSERT INTO parcel SELECT n, n, 0, random_bytes(1000) FROM (SELECT row_number() OVER () AS n
                FROM information_schema.collations a, information_schema.collations b LIMIT 3000) numbers;
            ANALYZE TABLE parcel" >/dev/null
    fi
    [[ ${2:-} != toasted ]] || sql "$SOURCE" "UPDATE parcel
        SET body = body || gen_random_bytes(1000) || gen_random_bytes(1000) WHERE id % 10 = 1; VACUUM parcel"
    sql "$SOURCE" "CREATE INDEX parcel_moves ON parcel (moves)"
}

# change_parcels ROUND: rows move between the ranges in both directions, by their keys and by their pages.
change_parcels() {
    sql "$SOURCE" "DELETE FROM parcel WHERE id % 37 = $1"
    [[ $(engine_of "$SOURCE") != postgres ]] || sql "$SOURCE" "VACUUM parcel"
    sql "$SOURCE" "UPDATE parcel SET moves = moves + 1 WHERE id % 7 = $(($1 % 7));
        UPDATE parcel SET id = -id WHERE id % 41 = $1;
        UPDATE parcel SET id = id + 100000 WHERE id % 43 = $1;
        INSERT INTO parcel SELECT 37 * id + $1, -37 * id - $1, 0, body FROM parcel
            WHERE id BETWEEN 1 AND 20 AND 37 * id + $1 NOT IN (SELECT id FROM (SELECT id FROM parcel) taken)"
}

# test_table_larger_than_a_device FLAVOR plain|toasted at-once|in-turn
test_table_larger_than_a_device() {
    local number=0 from=()
    new_parcel_migration "$1" "$2"
    until agent export --volume-size 2MB --json >stdout; do
        ((++number < 6)) || fail "the export makes no headway"
        if [[ $3 == in-turn ]]; then
            refuses 3 loader load
        else
            from+=(--from "full-$number")
        fi
        mv "$STORE" "full-$number"
        mkdir "$STORE"
        change_parcels "$number"
    done
    ((number > 0)) || fail "the table fitted on one device"
    assert_json '.rows < 2500'
    change_parcels 9
    agent cutover source --skip-validation
    loader cutover target "${from[@]}"
    clean_up
    assert_databases_equal
}
variant test_table_larger_than_a_device postgres plain in-turn
variant test_table_larger_than_a_device postgres toasted at-once
variant test_table_larger_than_a_device postgres-12 toasted in-turn
variant test_table_larger_than_a_device mariadb plain in-turn
variant test_table_larger_than_a_device mysql-8.4 plain at-once

# The old ranges mean nothing once the rows have other places.
test_rewritten_table_starts_over() {
    new_parcel_migration postgres
    refuses 3 agent export --volume-size 2MB
    mv "$STORE" full
    mkdir "$STORE"
    sql "$SOURCE" "DELETE FROM parcel WHERE id < 500; VACUUM FULL parcel"
    exits 0 agent export --json
    assert_json '.rows == 2501'
    agent cutover source --skip-validation
    loader cutover target --from full
    clean_up
    assert_databases_equal
}

holds_kib() {
    (($(du -sk --apparent-size "$STORE" | cut -f 1) >= $1))
}

test_killed_near_the_end() {
    new_parcel_migration postgres
    spawn agent export --volume-size 8MB --max-rate 1MB --parity 0 --jobs 1
    wait_until holds_kib 2400
    kill -KILL "$SPAWNED"
    await "$SPAWNED" 137
    change_parcels 1
    exits 0 agent export --json
    assert_json '.rows < 1500'
    refuses 1 dbferry cat "$STORE" --key keys/loader.key --table parcel
    finish_and_compare
}

test_snapshot_max_age() {
    new_parcel_migration postgres
    start_session "$SOURCE" move_a_parcel
    exits 0 agent export --snapshot-max-age 1 --max-read-rate 1MB --volume-size 16MB --jobs 2
    assert_mentions 'max-age; going on' 'goes on where it stopped'
    stop_sessions
    finish_and_compare
}

move_a_parcel() {
    echo "UPDATE parcel SET moves = moves + 1 WHERE id = $((RANDOM % 3000));"
}
