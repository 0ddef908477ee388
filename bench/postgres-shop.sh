# shellcheck shell=bash
# The first copy of the shop: bytes, export, load, validation, cutover and memory.

# shellcheck source=bench/lib/postgres-copy.sh
. "$ROOT/bench/lib/postgres-copy.sh"
# shellcheck source=bench/lib/shop.sh
. "$ROOT/bench/lib/shop.sh"

bench_bytes() {
    open_shop "$SCALE"
    race_bytes 1.75 2
}

bench_export() {
    open_shop "$SCALE"
    race_export 1.5 2
}

# What the server alone takes to send the rows, which no exporter can beat.
bench_floor() {
    local run
    open_shop "$SCALE"
    for ((run = 0; run < RUNS; run++)); do
        rm -rf dump
        timed peer peer_dump zstd
        printf 'COPY %s TO STDOUT (FORMAT binary)\n' line event purchase customer |
            timed floor program xargs -d '\n' -n 1 -P "$JOBS" "$POSTGRES_DEBIAN_BIN/psql" -Xq -d "$SOURCE" -c
    done
    record "$BENCHMARK (psql, rows discarded)" "pg_dump zstd" "$(median_seconds peer)" "$(median_seconds floor)" s 0
}

bench_load() {
    open_shop "$SCALE"
    race_load 1.1 2
}

peer_digests() {
    sql "$1" "SELECT format('SELECT md5(string_agg(t::text, chr(10) ORDER BY %s)) FROM %s t',
            substring(pg_get_constraintdef(oid) FROM '\((.*)\)'), conrelid::regclass)
        FROM pg_constraint WHERE contype = 'p' AND connamespace = 'public'::regnamespace
        ORDER BY pg_table_size(conrelid) DESC" >checksum-queries
    program xargs -a checksum-queries -d '\n' -n 1 -P "$JOBS" "$POSTGRES_DEBIAN_BIN/psql" -Xq -d "$1" -c
}

open_target() {
    new_target "$FLAVOR"
}

settle_target() {
    sql "$TARGET" "VACUUM (FREEZE); CHECKPOINT"
}
