# shellcheck shell=bash
# The first copy of the shop: bytes, export, load, and memory at ten times the size.

# shellcheck source=bench/lib/postgres-copy.sh
. "$ROOT/bench/lib/postgres-copy.sh"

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

long_tenfold() {
    open_shop "$(awk "BEGIN { print $SCALE * 10 }")"
    new_target "$FLAVOR"
    timed export export_full_load
    timed load loader load --jobs "$JOBS" --quiet
    assert_same_counts
    record_memory "$BENCHMARK export" export
    record_memory "$BENCHMARK load" load
}

long_transaction() {
    local query="SELECT count(*), sum(quantity) FROM line"
    open_shop "$SCALE"
    new_target "$FLAVOR"
    catch_up --quiet >/dev/null
    sql "$SOURCE" "UPDATE line SET quantity = quantity + 1"
    timed capture agent export --jobs "$JOBS" --quiet
    timed replay loader load --jobs "$JOBS" --quiet
    assert_sql "$TARGET" "$(sql "$SOURCE" "$query")" "$query"
    record_memory "$BENCHMARK capture" capture
    record_memory "$BENCHMARK replay" replay
}
