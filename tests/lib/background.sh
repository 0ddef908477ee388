# shellcheck shell=bash
# Commands and database sessions that run beside a test.

SESSIONS=()

# spawn agent|loader|dbferry ARG... sets SPAWNED to the id of the program itself, so that signals reach it.
spawn() {
    (
        # A shell's background jobs would otherwise ignore SIGINT.
        # shellcheck disable=SC2034
        LAUNCHER=(exec env --default-signal=INT)
        "$@"
    ) &
    # shellcheck disable=SC2034
    SPAWNED=$!
}

# await PID STATUS...: it ends with one of these.
await() {
    local status=0
    wait "$1" 2>/dev/null || status=$?
    [[ " ${*:2} " == *" $status "* ]] || fail "a background command exited $status, not ${*:2}"
}

# stop_follower PID [SIGNAL]
stop_follower() {
    kill "-${2:-TERM}" "$1"
    await "$1" 0
}

# start_session URL GENERATOR [ARG...]: until stop_sessions, one connection runs what
# `GENERATOR ROUND ARG...` prints, for round 1, 2, ... Its results are added to the file "session-output".
start_session() {
    local seed=$RANDOM started=$WORKSPACE/session-${#SESSIONS[@]}
    rm -f "$WORKSPACE/stop-sessions" "$started"
    (
        RANDOM=$seed
        for ((round = 1; ; round++)); do
            "$2" "$round" "${@:3}"
            ((round != 3)) || touch "$started"
            [[ ! -e $WORKSPACE/stop-sessions ]] || break
            sleep 0.02
        done
    ) | sql "$1" >>"$WORKSPACE/session-output" &
    SESSIONS+=($!)
    wait_until test -e "$started"
}

# Fails if any statement did: a migration must not harm the application.
stop_sessions() {
    local session
    touch "$WORKSPACE/stop-sessions"
    for session in "${SESSIONS[@]}"; do
        await "$session" 0
    done
    SESSIONS=()
}

kill_background_jobs() {
    local job
    for job in $(jobs -p); do
        kill -KILL "$job" 2>/dev/null || true
    done
}
