# shellcheck shell=bash
# The first copy of the shop on MariaDB, against Debian's mydumper: bytes, export, load, validation and memory.

# shellcheck source=bench/lib/mysql-servers.sh
. "$ROOT/bench/lib/mysql-servers.sh"

generate_shop() {
    new_source mariadb
    mysql_fill_shop "$SOURCE" "$1"
    sql "$SOURCE" "RESET MASTER"
}

open_shop() {
    restore_workspace "shop-$1-mariadb" generate_shop "$1"
    database_url mariadb source
    SOURCE=$URL
    make_keys
}

# In ranges, so that its threads share the largest table.
peer_dump() {
    peer_tool mydumper "$SOURCE" --database "$NAME" --threads "$JOBS" --rows 250000 --outputdir dump "$@"
}

export_rows() {
    agent export --mode full-load --jobs "$JOBS" --quiet "$@"
}

bench_bytes() {
    open_shop "$SCALE"
    peer_dump --compress
    export_rows --parity 0 >/dev/null
    record "$BENCHMARK" mydumper "$(megabytes_in dump)" "$(megabytes_in "$STORE")" MB 1.75 2
}

bench_export() {
    local run
    open_shop "$SCALE"
    for ((run = 0; run < RUNS; run++)); do
        rm -rf dump
        timed peer peer_dump --compress
        forget_stream
        timed dbferry export_rows
    done
    record_race mydumper 3.2 3.8
}

# The peer reads an uncompressed dump, which is its fastest.
bench_load() {
    local run
    open_shop "$SCALE"
    open_target
    peer_dump
    export_rows >/dev/null
    for ((run = 0; run < RUNS; run++)); do
        mysql_drop_database "$TARGET"
        timed peer peer_tool myloader "$TARGET" --threads "$JOBS" --directory dump
        mysql_drop_database "$TARGET"
        timed dbferry loader load --jobs "$JOBS" --quiet
    done
    assert_same_checksums "$TARGET"
    record_race myloader 1.6 2.9
}

# The usual query, for as many tables at a time as dbferry has jobs.
peer_digests() {
    sql "$1" "SELECT concat('SET group_concat_max_len = 1 << 30; SELECT md5(group_concat(concat_ws(0x09, ',
            group_concat(column_name), ') ORDER BY ', group_concat(if(column_key = 'PRI', column_name, NULL)),
            ')) FROM ', table_name)
        FROM information_schema.columns WHERE table_schema = database() AND table_name NOT LIKE '\\_dbferry%'
        GROUP BY table_name ORDER BY table_name <> 'line'" >digest-queries
    program xargs -a digest-queries -d '\n' -n 1 -P "$JOBS" \
        mariadb --no-defaults --user=root --host=127.0.0.1 --port="$(port_of "$1")" --database="$NAME" -e
}

load_shop() {
    open_shop "$1"
    open_target
    catch_up --quiet >/dev/null
}

bench_digests() {
    local run side
    load_shop "$SCALE"
    for ((run = 0; run < RUNS; run++)); do
        rm -rf plain
        mkdir plain
        STORE=plain timed export export_rows --name "plain_$run"
        timed source-peer peer_digests "$SOURCE"
        timed source agent validate --jobs "$JOBS" --quiet
        timed target-peer peer_digests "$TARGET"
        timed target loader load --jobs "$JOBS" --quiet
    done
    for side in source target; do
        record "$BENCHMARK $side" "our export" "$(median_seconds export)" "$(median_seconds "$side")" s 1
        record "$BENCHMARK $side" group_concat "$(median_seconds "$side-peer")" "$(median_seconds "$side")" s 3
    done
}

# Both commands together. It can be timed only once for each load.
bench_cutover() {
    local size
    for size in "$(awk "BEGIN { print $SCALE / 10 }")" "$SCALE"; do
        load_shop "$size"
        agent validate --quiet >/dev/null
        sql "$SOURCE" "UPDATE line SET quantity = quantity + 1 LIMIT 1000"
        loader load --quiet >/dev/null
        timed "source-$size" agent cutover source --skip-validation --jobs "$JOBS" --quiet
        timed "target-$size" loader cutover target --skip-validation --jobs "$JOBS" --quiet
        record "$BENCHMARK at $size" limit 5 \
            "$(awk "BEGIN { print $(median_seconds "source-$size") + $(median_seconds "target-$size") }")" s 1
    done
}

long_tenfold() {
    open_shop "$(awk "BEGIN { print $SCALE * 10 }")"
    open_target
    timed export export_rows
    timed load loader load --jobs "$JOBS" --quiet
    assert_same_checksums "$TARGET"
    record_memory "$BENCHMARK export" export
    record_memory "$BENCHMARK load" load
}

long_transaction() {
    load_shop "$SCALE"
    sql "$SOURCE" "UPDATE line SET quantity = quantity + 1"
    timed capture agent export --jobs "$JOBS" --quiet
    timed replay loader load --jobs "$JOBS" --quiet
    assert_same_checksums "$TARGET"
    record_memory "$BENCHMARK capture" capture
    record_memory "$BENCHMARK replay" replay
}
