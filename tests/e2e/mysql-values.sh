# shellcheck shell=bash
# A value has one form in the stream, whether a copy or the binary log brought it.

cells() {
    "$BUILD/tests/tools/cells_tool" "$STORE" keys/loader.key "$1" | LC_ALL=C sort
}

assert_copy_and_log_agree() {
    local tables
    create_planned_tables
    agent export
    { echo "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+05:30';" && cat inserts; } | sql "$SOURCE"
    mapfile -t tables < <(awk '{ print "--recopy=" $4 }' inserts)
    agent export "${tables[@]}"
    cells changes >logged
    cells rows | sed '/^counter /d' >copied
    assert_same_file copied logged
    # The test is worth something only if the server took the values.
    assert_equal "" "$(awk '{ seen[$1 " " $3] += $4 == 0 } END { for (name in seen) if (!seen[name]) print name }' copied)" \
        "the columns that hold only NULL"
    assert_equal "${#tables[@]}" "$(cut -d ' ' -f 1 copied | uniq | wc -l)" "the number of tables with rows"
}

test_copy_and_log_agree() {
    RANDOM=${SEED:-1}
    new_source "$1"
    make_keys
    plan_every_type "$1"
    assert_copy_and_log_agree
    [[ $1 == mariadb ]] || grep -q '^documents .* 0 0922' copied || fail "no JSON value kept its SQL type"
}

# Tables from before MySQL 5.6 and MariaDB 10.1 keep their times in older forms.
test_old_forms_of_time_agree() {
    RANDOM=${SEED:-1}
    # shellcheck disable=SC2034
    MYSQLD_OPTIONS=(--mysql56-temporal-format=OFF)
    SERVERS=private new_source mariadb
    make_keys
    plan_times old_times
    assert_copy_and_log_agree
}

# That both agree is not enough: they must also be right.
test_values_read_back_as_written() {
    new_source "$1"
    make_keys
    sql "$SOURCE" "CREATE TABLE edge (id int PRIMARY KEY, f float, u bigint unsigned, m mediumint, d decimal(30,3),
        b binary(4), l varchar(9) charset latin1, t time(3), z date, s timestamp(6) NULL, y year)"
    local row="16777215, 18446744073709551615, -8388608, -0.05, 'a', 'é€', '-838:59:58.5', '0000-00-00',
        '2024-02-29 12:00:00.000001', 2155"
    sql "$SOURCE" "SET sql_mode = '', time_zone = '+02:00'; INSERT INTO edge VALUES (1, $row)"
    agent export
    sql "$SOURCE" "SET sql_mode = '', time_zone = '+02:00'; INSERT INTO edge VALUES (2, $row)"
    agent export
    dbferry cat "$STORE" --key keys/loader.key --table edge >shown
    dbferry cat "$STORE" --key keys/loader.key --changes >>shown
    cat shown >&2
    assert_equal 2 "$(grep -cF '"f":16777215,"u":18446744073709551615,"m":-8388608,"d":"-0.050","b":"\\x61000000","l":"é€","t":"-838:59:58.500000","z":"0000-00-00","s":"2024-02-29 10:00:00.000001+00","y":2155}' shown)"
}

for flavor in $(mysql_flavors); do
    variant test_copy_and_log_agree "$flavor"
    variant test_values_read_back_as_written "$flavor"
done
