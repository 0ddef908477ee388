# shellcheck shell=bash
# What the MariaDB benchmarks share.

# Neither myloader nor a replica writes the target's binary log, so no target here has one.
new_unlogged_server() {
    # shellcheck disable=SC2034
    local MYSQLD_OPTIONS=(--skip-log-bin)
    database_url mariadb "$1"
}

open_target() {
    new_unlogged_server target
    export TARGET=$URL
}

port_of() {
    local address=${1%/*}
    echo "${address##*:}"
}

# peer_tool PROGRAM URL ARG...: one that takes the client's options for a server.
peer_tool() {
    program "$1" --defaults-file=/dev/null --user=root --host=127.0.0.1 --port="$(port_of "$2")" "${@:3}"
}

# checksums URL: by the server's own statement.
checksums() {
    sql "$1" "SELECT concat('CHECKSUM TABLE ', table_name, ';') FROM information_schema.tables
        WHERE table_schema = database() AND table_name NOT LIKE '\\_dbferry%' ORDER BY 1" | sql "$1"
}

assert_same_checksums() {
    checksums "$SOURCE" >source.checksums
    checksums "$1" >target.checksums
    assert_same_file source.checksums target.checksums
}
