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

bench_load() {
    open_shop "$SCALE"
    race_load 1.1 2
}

long_tenfold() {
    open_shop "$(awk "BEGIN { print $SCALE * 10 }")"
    new_target "$FLAVOR"
    timed export export_rows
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
