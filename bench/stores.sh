# shellcheck shell=bash
# Stores: export into a bucket, verify, and how long a commit takes to arrive.

# shellcheck source=bench/lib/postgres-copy.sh
. "$ROOT/bench/lib/postgres-copy.sh"

# The peer uploads as many files at once as dbferry has jobs, and skips the hashing that most S3 clients do.
bench_bucket_export() {
    local run
    open_shop "$SCALE"
    new_bucket
    for ((run = 0; run < RUNS; run++)); do
        rm -rf dump
        forget_stream
        # shellcheck disable=SC2016
        timed peer program bash -ec 'pg_dump=$1 url=$2 jobs=$3; shift 3
            "$pg_dump" -Fd -j "$jobs" -Z zstd -f dump -d "$url"
            curl --parallel --parallel-max "$jobs" -T "{$(echo dump/* | tr " " ,)}" "$@"' - \
            "$(postgres_bin postgres-18)/pg_dump" "$SOURCE" "$JOBS" -sSf --no-progress-meter \
            --aws-sigv4 aws:amz:us-east-1:s3 -u "$MINIO_KEY:$MINIO_SECRET" \
            -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$MINIO_URL/$BUCKET/dump-$run/"
        STORE=s3://$BUCKET/run-$run timed dbferry export_rows
    done
    dbferry verify "s3://$BUCKET/run-0" --quiet
    record_race "pg_dump, upload" 1.5
}

# Both read from the disk. The store holds several exports, so that starting the program counts for little.
bench_verify() {
    local run copy files
    open_shop "$SCALE"
    for copy in 1 2 3 4; do
        export_full_load --name "copy_$copy" >/dev/null
    done
    mapfile -t files < <(find "$STORE" -type f)
    for ((run = 0; run < RUNS; run++)); do
        printf '%s\n' "${files[@]}" | xargs -I {} dd if={} iflag=nocache count=0 status=none
        printf '%s\n' "${files[@]}" | timed peer program xargs -n 8 -P "$JOBS" sha256sum
        timed dbferry dbferry verify "$STORE" --jobs "$JOBS" --quiet
    done
    record_race sha256sum 1
}

# Commits come at uneven pauses, some long enough for both sides to have gone idle.
bench_latency() {
    local id started followers=() follower
    new_small_migration "$FLAVOR"
    new_bucket
    STORE=s3://$BUCKET/stream
    catch_up --quiet >/dev/null
    spawn agent export --follow --quiet
    followers+=("$SPAWNED")
    spawn loader load --follow --quiet
    followers+=("$SPAWNED")
    mkdir -p "$RUN_DIR/series"
    for ((id = 4; id < 4 + 5 * RUNS; id++)); do
        sleep "$((id % 4)).$((id * 3 % 10))"
        started=$EPOCHREALTIME
        add_notes "$id"
        wait_for_sql "$TARGET" "$id" "SELECT max(id) FROM note"
        awk "BEGIN { print $EPOCHREALTIME - $started }" >>"$RUN_DIR/series/latency"
    done
    for follower in "${followers[@]}"; do
        stop_follower "$follower"
    done
    echo "   seconds: $(sort -n "$RUN_DIR/series/latency" | xargs)" >&2
    record "$BENCHMARK" limit 3 "$(median_seconds latency)" s 1
}
