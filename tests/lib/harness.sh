# shellcheck shell=bash
# What the tests, the demo and the benchmarks share. Sourcing it loads every file in this folder.
#
# A test is a function test_* in tests/e2e/*.sh. It runs under `set -e` in an empty folder of its own.
# `variant FUNCTION ARG...`, at the top level of its file, runs it once for each such line instead.

set -Eeuo pipefail
shopt -s inherit_errexit nullglob

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
BUILD=$(cd "$ROOT" && realpath -m "${BUILD:-build}")
DBFERRY=${DBFERRY:-$BUILD/dbferry}
export ROOT BUILD DBFERRY
export FIXTURES=$ROOT/tests/fixtures
export SAMPLES=${SAMPLES:-$ROOT/../shared/samples}
export SKIPPED_STATUS=77

# The user's own settings must never lead a test to a real server.
unset "${!PG@}" "${!AWS_@}" "${!MYSQL_@}"
export AWS_EC2_METADATA_DISABLED=true LC_ALL=C.UTF-8
# By default a sanitizer exits 1, which a test could take for the error that it expects.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
export G_DEBUG=fatal-criticals

# shellcheck source=scripts/tools.sh
. "$ROOT/scripts/tools.sh"
for library in "$ROOT"/tests/lib/*.sh; do
    # shellcheck source=/dev/null
    [[ $library == */harness.sh ]] || . "$library"
done

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

skip() {
    echo "SKIP: $*" >&2
    exit "$SKIPPED_STATUS"
}

# CI installs every server, so there a missing one is a fault.
skip_for_missing() {
    [[ ${CI:-} != true ]] || fail "$1 is not installed"
    skip "$1 is not installed"
}

print_call_stack() {
    local frame
    for ((frame = 2; frame < ${#FUNCNAME[@]} - 1; frame++)); do
        echo "  in ${FUNCNAME[frame]} at ${BASH_SOURCE[frame]#"$ROOT"/}:${BASH_LINENO[frame - 1]}" >&2
    done
}

# Makes RUN_DIR, which holds the shared servers and every workspace. Pair it with end_run.
begin_run() {
    RUN_DIR=$(mktemp -d "${TMPDIR:-/tmp}/dbferry.XXXXXX")
    export RUN_DIR
    chmod 755 "$RUN_DIR"
    umask 022
    trap 'exit 130' INT TERM HUP
}

end_run() {
    stop_servers "$RUN_DIR"
    rm -rf "$RUN_DIR"
}

# enter_workspace NAME: an empty folder with a device and a state folder. NAME also names the databases.
enter_workspace() {
    export NAME=$1
    export WORKSPACE=$RUN_DIR/$NAME
    export STORE=$WORKSPACE/device XDG_STATE_HOME=$WORKSPACE/state
    export PATH=$WORKSPACE/bin:$PATH
    mkdir -p "$STORE" "$WORKSPACE/bin"
    cd "$WORKSPACE"
}
