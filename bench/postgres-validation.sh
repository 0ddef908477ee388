# shellcheck shell=bash
# Proving the shop equal, and the downtime of a cutover that relies on an earlier proof.

# shellcheck source=bench/lib/postgres-copy.sh
. "$ROOT/bench/lib/postgres-copy.sh"

# The usual query, for as many tables at a time as dbferry has jobs.
peer_checksums() {
    sql "$1" "SELECT format('SELECT md5(string_agg(t::text, chr(10) ORDER BY %s)) FROM %s t',
            substring(pg_get_constraintdef(oid) FROM '\((.*)\)'), conrelid::regclass)
        FROM pg_constraint WHERE contype = 'p' AND connamespace = 'public'::regnamespace
        ORDER BY pg_table_size(conrelid) DESC" >checksum-queries
    program xargs -a checksum-queries -d '\n' -n 1 -P "$JOBS" "$POSTGRES_DEBIAN_BIN/psql" -Xq -d "$1" -c
}

load_shop() {
    open_shop "$1"
    new_target "$FLAVOR"
    catch_up --quiet >/dev/null
    sql "$TARGET" "VACUUM (FREEZE); CHECKPOINT"
}

bench_digests() {
    local run side
    load_shop "$SCALE"
    for ((run = 0; run < RUNS; run++)); do
        rm -rf plain
        mkdir plain
        STORE=plain timed export export_rows --name plain
        STORE=plain agent cleanup source --name plain --abandon >/dev/null
        timed source-peer peer_checksums "$SOURCE"
        timed source agent validate --jobs "$JOBS" --quiet
        timed target-peer peer_checksums "$TARGET"
        timed target loader load --jobs "$JOBS" --quiet
    done
    for side in source target; do
        record "$BENCHMARK $side" "our export" "$(median_seconds export)" "$(median_seconds "$side")" s 1
        record "$BENCHMARK $side" string_agg "$(median_seconds "$side-peer")" "$(median_seconds "$side")" s 3
    done
}

# Both commands together. It can be timed only once for each load.
bench_cutover() {
    local scale
    for scale in "$(awk "BEGIN { print $SCALE / 10 }")" "$SCALE"; do
        load_shop "$scale"
        agent validate --quiet >/dev/null
        sql "$SOURCE" "UPDATE line SET quantity = quantity + 1 WHERE ctid < '(10,0)'"
        loader load --quiet >/dev/null
        timed "source-$scale" agent cutover source --skip-validation --jobs "$JOBS" --quiet
        timed "target-$scale" loader cutover target --skip-validation --jobs "$JOBS" --quiet
        record "$BENCHMARK at $scale" limit 5 \
            "$(awk "BEGIN { print $(median_seconds "source-$scale") + $(median_seconds "target-$scale") }")" s 1
    done
}
