# shellcheck shell=bash
# Tables of every MySQL and MariaDB type, and seeded random rows for them.

# Each # in a value becomes a seed of its own for RAND().
DEFINITIONS=() VALUES=()
RANDOM_BYTES="UNHEX(SHA2(RAND(#), 512))"
RANDOM_BITS="(CAST(CONV(LEFT(SHA2(RAND(#), 256), 16), 16, 10) AS UNSIGNED) >> FLOOR(POW(RAND(#), 2) * 64))"
RANDOM_DOUBLE="(RAND(#) - 0.5) * POW(10, ROUND(POW(RAND(#) * 2 - 1, 5) * 307))"
RANDOM_DIGITS="RIGHT(CONCAT($RANDOM_BITS, $RANDOM_BITS, $RANDOM_BITS, $RANDOM_BITS), FLOOR(RAND(#) * 66))"
RANDOM_TEXT="SUBSTRING(CONCAT('a \"é\\\\ß''Ω\\0ж\\t中文ｶﾅ한😀ก/\\n€', CHAR(1, 31, 127 USING ascii), '  '), 1 + RAND(#) * 20, RAND(#) * 20)"
RANDOM_DAY="CONCAT_WS('-', LPAD(FLOOR(RAND(#) * 10000), 4, 0), FLOOR(RAND(#) * 13), FLOOR(RAND(#) * 32))"

# plan_column TYPE VALUE...: each row takes one of the values, or NULL. The server cuts what does not fit.
plan_column() {
    local value choices="NULL"
    for value in "${@:2}"; do
        choices+=", $value, $value"
    done
    value="ELT(1 + FLOOR(RAND(#) * $((2 * $# - 1))), $choices)"
    plan_typed_column "$1" "$value"
}

# plan_typed_column TYPE VALUE [never]: the same for one value that must keep its SQL type, or is never NULL.
plan_typed_column() {
    local value=$2
    [[ ${3:-} == never ]] || value="IF(RAND(#) < 0.1, NULL, $2)"
    while [[ $value == *'#'* ]]; do
        value=${value/'#'/$RANDOM$RANDOM}
    done
    DEFINITIONS+=("c${#DEFINITIONS[@]}_${1//[^a-z0-9]/}")
    DEFINITIONS[-1]="${DEFINITIONS[-1]:0:40} $1 NULL"
    VALUES+=("$value")
}

# plan_table NAME [ROWS]: of the columns so far. Its rows go into the file "inserts".
plan_table() {
    local IFS=,
    echo "CREATE TABLE $1 (id int PRIMARY KEY, ${DEFINITIONS[*]});" >>schema
    echo "INSERT IGNORE INTO $1 SELECT n, ${VALUES[*]} FROM counter WHERE n < ${2:-300};" >>inserts
    DEFINITIONS=() VALUES=()
}

plan_numbers() {
    local type bits shape
    for type in tinyint:8 smallint:16 mediumint:24 int:32 bigint:64; do
        bits="($RANDOM_BITS >> $((64 - ${type#*:})))"
        plan_column "${type%:*}" "$bits >> 1" "-CAST($bits >> 1 AS SIGNED)" "'-1e30'" "'1e30'"
        plan_column "${type%:*} unsigned" "$bits" "'1e30'"
    done
    for bits in 1 7 8 9 33 63 64; do
        plan_typed_column "bit($bits)" "$RANDOM_BITS >> $((64 - bits))"
    done
    for shape in 1,0 1,1 9,0 10,2 18,0 18,9 18,18 19,0 19,10 30,30 65,0 65,30; do
        plan_column "decimal($shape)" "CONCAT(IF(RAND(#) < 0.5, '-', ''), '0', LEFT($RANDOM_DIGITS, ${shape/,/-}), '.', $RANDOM_DIGITS)" \
            "'-0.0'" "'-1e70'"
    done
    plan_column "decimal(12,3) zerofill" "RAND(#) * 1000"
    plan_column "decimal(30,3) zerofill" "RAND(#) * 1000"
    plan_column "int(8) zerofill" "RAND(#) * 1000"
    plan_typed_column float "$RANDOM_DOUBLE"
    plan_column float 16777215 "'1e-45'" "'-0e0'"
    plan_typed_column "float(7,3)" "$RANDOM_DOUBLE"
    plan_typed_column double "$RANDOM_DOUBLE"
    plan_column double "'5e-324'" "'-0e0'" "'1.7976931348623157e308'"
    plan_typed_column "double(20,5)" "$RANDOM_DOUBLE"
    plan_typed_column "enum('a', '', 'c''d')" "FLOOR(RAND(#) * 4)"
    plan_typed_column "enum($(seq -f "'l%g'" -s , 300))" "FLOOR(RAND(#) * 301)"
    for bits in 3 9 17 25 33 64; do
        plan_typed_column "set($(seq -f "'l%g'" -s , "$bits"))" "$RANDOM_BITS >> $((64 - bits))"
    done
    plan_table numbers
}

# plan_times TABLE
plan_times() {
    local digits
    plan_column date "$RANDOM_DAY" "'0000-00-00'" "'9999-12-31'" "'0000-02-29'"
    plan_column year "1901 + FLOOR(RAND(#) * 255)" "'0000'"
    for digits in {0..6}; do
        plan_column "time($digits)" "SEC_TO_TIME(ROUND((RAND(#) - 0.5) * 6040000, 6))" "SEC_TO_TIME(ROUND(-RAND(#), 6))" "'-838:59:59'"
        plan_column "datetime($digits)" "CONCAT($RANDOM_DAY, ' ', SEC_TO_TIME(ROUND(RAND(#) * 86398, 6)))" "'0000-00-00'"
        plan_column "timestamp($digits)" "FROM_UNIXTIME(ROUND(1 + RAND(#) * 2147483640, 6))" "'0000-00-00'"
    done
    plan_table "$1"
}

plan_strings() {
    local type charset
    for type in 'binary(1)' 'binary(20)' 'binary(255)' 'varbinary(255)' 'varbinary(256)' {tiny,,medium,long}blob; do
        plan_column "$type" "LEFT($RANDOM_BYTES, RAND(#) * 30)" "CONCAT(LEFT($RANDOM_BYTES, 3), x'2000')" "REPEAT($RANDOM_BYTES, 5)" "x'0020'"
    done
    for type in 'char(0)' 'char(63)' 'char(64)' 'char(255)' 'varchar(63)' 'varchar(64)' {tiny,,medium,long}text; do
        plan_column "$type" "$RANDOM_TEXT" "REPEAT($RANDOM_TEXT, 30)"
    done
    plan_table strings
    for type in 'char(24)' 'varchar(24)' text; do
        for charset in $(sql "$SOURCE" "SELECT character_set_name FROM information_schema.character_sets"); do
            plan_typed_column "$type charset $charset" "$RANDOM_TEXT"
        done
        plan_table "charsets_${type%(*}" 40
    done
}

plan_geometry() {
    local point="POINT($RANDOM_DOUBLE, $RANDOM_DOUBLE)"
    plan_typed_column point "$point"
    plan_typed_column linestring "LINESTRING($point, $point, $point)"
    plan_typed_column multipoint "MULTIPOINT($point, $point)"
    plan_typed_column geometrycollection "GEOMETRYCOLLECTION($point, LINESTRING($point, $point))"
    plan_typed_column polygon "ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))')"
    plan_typed_column multipolygon "ST_GeomFromText('MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))')"
    plan_typed_column multilinestring "MULTILINESTRING(LINESTRING($point, $point))"
    plan_typed_column geometry "ST_GeomFromText(CONCAT('POINT(', RAND(#) * 80, ' 2)'), 4326)"
    plan_table shapes
}

plan_mariadb() {
    plan_column uuid "INSERT(INSERT(LEFT(SHA2(RAND(#), 256), 32), 13, 1, FLOOR(1 + RAND(#) * 7)), 17, 1, 'a')" \
        "'00000000-0000-0000-0000-000000000000'" "'12345678-1234-1234-8234-123456780000'" "'12340000-0000-1000-8000-123456789abc'"
    plan_column inet4 "INET_NTOA($RANDOM_BITS >> 32)" "'10.0.0.0'"
    plan_column inet6 "INET6_NTOA(LEFT($RANDOM_BYTES, 16))" "'::'" "'::ffff:1.2.3.4'" "'::1.2.3.4'" "'fe80::'"
    plan_column "text compressed" "$RANDOM_TEXT" "REPEAT($RANDOM_TEXT, 100)"
    plan_column "varchar(255) compressed charset latin1" "$RANDOM_TEXT" "REPEAT($RANDOM_TEXT, 30)"
    plan_column "blob compressed" "$RANDOM_BYTES" "REPEAT($RANDOM_BYTES, 9)"
    plan_typed_column json "JSON_ARRAY($RANDOM_TEXT, $RANDOM_DOUBLE)"
    plan_table own_types
}

plan_json() {
    local leaf leaves=("$RANDOM_TEXT" "$RANDOM_DOUBLE" "ROUND(RAND(#) * POW(10, FLOOR(RAND(#) * 20)))" "$RANDOM_BITS"
        "-CAST($RANDOM_BITS >> 1 AS SIGNED)" "CAST(RAND(#) * 1000 - 500 AS DECIMAL(30, 12))" "CAST(RAND(#) AS DECIMAL(3, 2))"
        "DATE('2000-01-01' + INTERVAL RAND(#) * 9999 DAY)" "SEC_TO_TIME(ROUND((RAND(#) - 0.5) * 6040000, 6))"
        "FROM_UNIXTIME(ROUND(RAND(#) * 2e9, 6))" "LEFT($RANDOM_BYTES, RAND(#) * 70)" "RAND(#) < 0.5" "'2020-01-02'" NULL
        "'12:00:00.000000'" "'base64:type15:AA=='" "'é20-01-02'" "'a\\n0-01-02'")
    for leaf in "${leaves[@]}"; do
        plan_typed_column json "JSON_EXTRACT(JSON_ARRAY($leaf), '\$[0]')" never
        plan_typed_column json "JSON_OBJECT($RANDOM_TEXT, $leaf, $RANDOM_TEXT, JSON_ARRAY($leaf, JSON_OBJECT(), ${leaves[RANDOM % ${#leaves[@]}]}))" never
    done
    plan_table documents 150
    # Past 64 KiB a container has wider offsets, and holds more kinds of number inline.
    plan_typed_column json "JSON_OBJECT('a', REPEAT('x', 70000), 'b', JSON_ARRAY(REPEAT('y', 70000), $(IFS=, && echo "${leaves[*]}"), 70000, -70000))" never
    plan_table large_documents 5
}

# plan_every_type FLAVOR
plan_every_type() {
    plan_numbers
    plan_times times
    plan_strings
    plan_geometry
    if [[ $1 == mariadb ]]; then plan_mariadb; else plan_json; fi
    if [[ $1 == mysql-9 ]]; then
        plan_typed_column "vector(3)" "STRING_TO_VECTOR(CONCAT('[', RAND(#), ', ', -RAND(#), ', 0]'))"
        plan_table vectors
    fi
}

create_planned_tables() {
    sql "$SOURCE" <schema
    sql "$SOURCE" "CREATE TABLE counter (n int PRIMARY KEY); INSERT INTO counter VALUES $(seq -f '(%g)' -s , 0 299)"
}
