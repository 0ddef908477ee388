# shellcheck shell=bash
# Checks. Those that run a command leave its output in the files "stdout" and "stderr".

# assert_equal EXPECTED ACTUAL [WHAT]
assert_equal() {
    [[ $1 == "$2" ]] || fail "${3:-value}: expected \"$1\", got \"$2\""
}

assert_same_file() {
    cmp -s "$1" "$2" && return
    diff -au "$1" "$2" | cut -c 1-400 | head -n 60 >&2 || true
    fail "$1 and $2 differ"
}

# assert_sql URL EXPECTED QUERY
assert_sql() {
    local actual
    actual=$(sql "$1" "$3")
    assert_equal "$2" "$actual" "$3"
}

# exits STATUS COMMAND...
exits() {
    local status=0
    "${@:2}" >stdout 2>stderr || status=$?
    cat stdout stderr >&2
    assert_equal "$1" "$status" "exit status of \"${*:2}\""
}

# refuses STATUS COMMAND...: it also gives the cause and the next step.
refuses() {
    exits "$@"
    grep -q '^dbferry: error: ' stderr || fail "\"${*:2}\" printed no error"
    grep -q '^dbferry: hint: ' stderr || fail "\"${*:2}\" printed no hint"
}

# assert_mentions REGEX...: the last command printed each, in any case.
assert_mentions() {
    local pattern
    for pattern; do
        grep -aqiE -e "$pattern" stdout stderr || fail "the output does not mention \"$pattern\""
    done
}

# assert_json JQ_CONDITION: the last command printed one JSON value, and it holds.
assert_json() {
    jq -es "length == 1 and (.[0] | $1)" stdout >/dev/null || fail "not true of the output: $1"
}

# wait_until COMMAND...
wait_until() {
    local deadline=$((SECONDS + ${WAIT_LIMIT:-60}))
    until "$@" 2>"$WORKSPACE/wait-errors"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $* $(<"$WORKSPACE/wait-errors")"
        sleep 0.05
    done
}

sql_gives() {
    [[ $(sql "$1" "$3") == "$2" ]]
}

# wait_for_sql URL EXPECTED QUERY
wait_for_sql() {
    wait_until sql_gives "$@"
}
