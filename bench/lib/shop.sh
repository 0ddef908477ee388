# shellcheck shell=bash
# The benchmarks of the shop that are the same for every engine. The engine's file supplies:
#
#   open_shop SCALE, open_target     set SOURCE and TARGET
#   settle_target                    ends the server's own work after a load
#   peer_digests URL                 the usual checksum query, for as many tables at a time as dbferry has jobs
#   assert_same_rows

load_shop() {
    open_shop "$1"
    open_target
    catch_up --quiet >/dev/null
    settle_target
}

bench_digests() {
    local run side
    load_shop "$SCALE"
    for ((run = 0; run < RUNS; run++)); do
        rm -rf plain
        mkdir plain
        STORE=plain timed export export_rows --name plain
        STORE=plain agent cleanup source --name plain --abandon >/dev/null
        timed source-peer peer_digests "$SOURCE"
        timed source agent validate --jobs "$JOBS" --quiet
        timed target-peer peer_digests "$TARGET"
        timed target loader load --jobs "$JOBS" --quiet
    done
    for side in source target; do
        record "$BENCHMARK $side" "our export" "$(median_seconds export)" "$(median_seconds "$side")" s 1
        record "$BENCHMARK $side" "md5 query" "$(median_seconds "$side-peer")" "$(median_seconds "$side")" s 3
    done
}

# Both commands together. It can be timed only once for each load.
bench_cutover() {
    local size
    for size in "$(awk "BEGIN { print $SCALE / 10 }")" "$SCALE"; do
        load_shop "$size"
        agent validate --quiet >/dev/null
        sql "$SOURCE" "UPDATE line SET quantity = quantity + 1 WHERE purchase_id < 300"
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
    timed export export_full_load
    timed load loader load --jobs "$JOBS" --quiet
    assert_same_rows
    record_memory "$BENCHMARK export" export
    record_memory "$BENCHMARK load" load
}

long_transaction() {
    local query="SELECT count(*), sum(quantity) FROM line"
    load_shop "$SCALE"
    sql "$SOURCE" "UPDATE line SET quantity = quantity + 1"
    timed capture agent export --jobs "$JOBS" --quiet
    timed replay loader load --jobs "$JOBS" --quiet
    assert_sql "$TARGET" "$(sql "$SOURCE" "$query")" "$query"
    record_memory "$BENCHMARK capture" capture
    record_memory "$BENCHMARK replay" replay
}
