# shellcheck shell=bash
# The first copy of the shop on MariaDB, against Debian's mydumper: bytes, export, load, validation and memory.

# shellcheck source=bench/lib/mysql-servers.sh
. "$ROOT/bench/lib/mysql-servers.sh"
# shellcheck source=bench/lib/shop.sh
. "$ROOT/bench/lib/shop.sh"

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
    export_full_load >/dev/null
    for ((run = 0; run < RUNS; run++)); do
        mysql_drop_database "$TARGET"
        timed peer peer_tool myloader "$TARGET" --threads "$JOBS" --directory dump
        mysql_drop_database "$TARGET"
        timed dbferry loader load --jobs "$JOBS" --quiet
    done
    assert_same_checksums "$TARGET"
    record_race myloader 1.6 2.9
}

peer_digests() {
    sql "$1" "SELECT concat('SET group_concat_max_len = 1 << 30; SELECT md5(group_concat(concat_ws(0x09, ',
            group_concat(column_name), ') ORDER BY ', group_concat(if(column_key = 'PRI', column_name, NULL)),
            ')) FROM ', table_name)
        FROM information_schema.columns WHERE table_schema = database() AND table_name NOT LIKE '\\_dbferry%'
        GROUP BY table_name ORDER BY table_name <> 'line'" >digest-queries
    program xargs -a digest-queries -d '\n' -n 1 -P "$JOBS" \
        mariadb --no-defaults --user=root --host=127.0.0.1 --port="$(port_of "$1")" --database="$NAME" -e
}

settle_target() {
    sync
}

assert_same_rows() {
    assert_same_checksums "$TARGET"
}
