# shellcheck shell=bash
# Races against pg_dump and pg_restore, on whatever the source holds. FLAVOR picks the servers.

FLAVOR=${FLAVOR:-postgres}

generate_source() {
    new_source "$FLAVOR"
    "$1" "$SOURCE" "${@:2}"
    sql "$SOURCE" "VACUUM (FREEZE, ANALYZE)"
}

# open_source LABEL GENERATOR [ARG...]: a source that `GENERATOR URL ARG...` filled, and keys.
open_source() {
    restore_workspace "$1-$FLAVOR" generate_source "${@:2}"
    database_url "$FLAVOR" source
    SOURCE=$URL
    make_keys
}

open_shop() {
    open_source "shop-$1" postgres_fill_shop "$1"
}

# Version 18, since older ones lack zstd.
peer_dump() {
    postgres_installed postgres-18 || fail "the peer, pg_dump 18, is not installed"
    program "$(postgres_bin postgres-18)/pg_dump" -Fd -j "$JOBS" -Z "$1" -f dump -d "$SOURCE"
}

# race_bytes MUST [GOAL], against the smaller of pg_dump's two forms.
race_bytes() {
    local method size best
    for method in zstd gzip; do
        rm -rf dump
        peer_dump "$method"
        echo "$(megabytes_in dump) $method"
    done >sizes
    sed 's/^/   MB: /' sizes >&2
    read -r size best < <(sort -n sizes)
    forget_stream
    export_rows --parity 0 >/dev/null
    record "$BENCHMARK" "pg_dump $best" "$size" "$(megabytes_in "$STORE")" MB "$@"
}

# race_export MUST [GOAL]
race_export() {
    local run
    for ((run = 0; run < RUNS; run++)); do
        rm -rf dump
        timed peer peer_dump zstd
        forget_stream
        timed dbferry export_rows
    done
    record_race "pg_dump zstd" "$@"
}

empty_target() {
    postgres_drop_database "$TARGET"
    postgres_create_database "$TARGET"
    sql "$TARGET" CHECKPOINT
}

count_rows() {
    sql "$1" "SELECT format('SELECT %L, count(*) FROM %1\$s', oid::regclass) FROM pg_class
        WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY relname \\gexec"
}

assert_same_rows() {
    count_rows "$SOURCE" >source.counts
    count_rows "$TARGET" >target.counts
    assert_same_file source.counts target.counts
}

# race_load MUST [GOAL]. The peer reads an uncompressed dump, which is its fastest.
race_load() {
    local run bin
    bin=$(postgres_bin "$FLAVOR")
    new_target "$FLAVOR"
    rm -rf dump
    "$bin/pg_dump" -Fd -j "$JOBS" -Z 0 -f dump -d "$SOURCE"
    forget_stream
    export_full_load >/dev/null
    for ((run = 0; run < RUNS; run++)); do
        empty_target
        timed peer program "$bin/pg_restore" -j "$JOBS" -d "$TARGET" dump
        empty_target
        timed dbferry loader load --jobs "$JOBS" --quiet
    done
    assert_same_rows
    record_race pg_restore "$@"
}
