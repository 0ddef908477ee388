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

# The text of JSON does not show which of its numbers are decimals, nor on 5.7 which are doubles.
test_json_numbers_keep_their_types() {
    local place table query types=
    local numbers="1.5, 1.50, CAST(-7 AS DECIMAL), 2.0, 2e0, 1.5e0, 7, 18446744073709551616, 0.30000000000000004"
    local document="JSON_OBJECT('a', JSON_ARRAY($numbers), 'é\"\\\\', JSON_ARRAY(JSON_ARRAY(), '1.5', NULL, TRUE, 0.5))"
    for place in '$' '$.a['{0..8}']'; do
        types+=", JSON_TYPE(v->'$place')"
    done
    new_migration "$@"
    sql "$SOURCE" "CREATE TABLE keyed (id int PRIMARY KEY, v json); CREATE TABLE keyless (id int, v json);
        INSERT INTO keyed VALUES (1, $document), (2, CAST(1.5 AS JSON)), (3, NULL), (4, '{\"\": [1.5, \"x\"]}');
        INSERT INTO keyless VALUES (1, CAST(1.5e0 AS JSON)), (1, CAST(1.5 AS JSON)), (2, CAST(1.5 AS JSON)), (2, CAST(1.5e0 AS JSON))"
    catch_up
    sql "$SOURCE" "INSERT INTO keyed SELECT id + 10, v FROM keyed; DELETE FROM keyless WHERE JSON_TYPE(v) = 'DOUBLE';
        /*!80003 SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL */;
        UPDATE keyed SET v = JSON_REPLACE(v, '\$.a[0]', 1.5e0, '\$.a[5]', 2.5) WHERE id = 1"
    cut_over
    for table in keyed keyless; do
        query="SELECT id $types, v->'\$.a[1]' FROM $table ORDER BY 1, 2"
        assert_sql "$TARGET" "$(sql "$SOURCE" "$query")" "$query"
    done
    assert_sql "$TARGET" $'DECIMAL\nDECIMAL' "SELECT JSON_TYPE(v) FROM keyless"
}

# MySQL has TLS by default, and the value is more than a socket's buffer holds.
test_large_value_over_tls() {
    new_migration "$1"
    sql "$SOURCE" "CREATE TABLE file (id int PRIMARY KEY, body longblob); INSERT INTO file VALUES (1, repeat(x'5c', 20000000))"
    agent export
    TARGET="$TARGET?ssl-mode=REQUIRED" loader load
    assert_sql "$TARGET" 1 "SELECT body = repeat(x'5c', 20000000) FROM file"
}

for flavor in $(mysql_flavors); do
    variant test_copy_and_log_agree "$flavor"
    variant test_values_read_back_as_written "$flavor"
    [[ $flavor != mysql-8.4 ]] || variant test_large_value_over_tls "$flavor"
    [[ $flavor == mariadb ]] || variant test_json_numbers_keep_their_types "$flavor"
done
if [[ ${VERSIONS:-} == all ]]; then
    variant test_json_numbers_keep_their_types mysql-5.7 mysql-8.4
    variant test_json_numbers_keep_their_types mysql-8.4 mysql-5.7
fi
