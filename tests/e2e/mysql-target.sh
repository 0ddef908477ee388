# shellcheck shell=bash
# The ways in which loading into MySQL and MariaDB changes or loses a value without an error.

# migrate_fixture NAME
migrate_fixture() {
    mysql_fixture "$1"
    catch_up
    mysql_fixture "$1-changes"
    catch_up
    finish_and_compare
}

# own_target FLAVOR SERVER_OPTION...: a migration to a server that is set up in this way.
own_target() {
    new_source "$1"
    # shellcheck disable=SC2034
    local MYSQLD_OPTIONS=("${@:2}")
    SERVERS=private new_target "$1"
    make_keys
}

# The shared MariaDB has local_infile on, and the shared MySQL 8 has it off.
test_values() {
    new_migration "$1" "$2"
    migrate_fixture values
}

test_values_with_other_settings() {
    local infile=ON
    [[ $1 != mariadb && $1 != mysql-5.7 ]] || infile=OFF
    own_target "$1" --local-infile=$infile --binlog-format=STATEMENT --default-time-zone=+09:30 --autocommit=0 \
        --sql-mode=TRADITIONAL,ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH --max-error-count=0
    mysql_fixture values
    catch_up
    mysql_fixture values-changes
    cut_over
    clean_up
    mysql_admin "$TARGET" "SET GLOBAL sql_mode = DEFAULT"
    assert_databases_equal
}

on_source_unchecked() {
    mysql_sql "$SOURCE" --init-command="SET sql_mode = 'ALLOW_INVALID_DATES'"
}

# Random rows of every type go in by the copy, as inserts and as updates, and leave a table without a key.
test_random_values() {
    local table tables
    RANDOM=${SEED:-1}
    new_migration "$1"
    plan_every_type "$1"
    # MySQL 5.7 has no path to a typed value under an empty key.
    [[ $1 != mysql-5.7 ]] || sed -i '/ documents /d' schema inserts
    create_planned_tables
    mapfile -t tables < <(cut -d ' ' -f 3 schema)
    on_source_unchecked <inserts
    for table in "${tables[@]}"; do
        echo "CREATE TABLE ${table}_keyless SELECT * FROM $table WHERE id < 20;"
    done | on_source_unchecked
    catch_up
    for table in "${tables[@]}"; do
        echo "UPDATE $table SET id = id + 1000 WHERE id < 10; DELETE FROM $table WHERE id < 1000;
            UPDATE ${table}_keyless SET id = -id WHERE id > 1;"
    done | on_source_unchecked
    on_source_unchecked <inserts
    finish_and_compare
}

test_changes_only() {
    new_migration mariadb mariadb "CHARACTER SET utf8mb4"
    mysql_fixture keys
    on_engine create_database "$TARGET"
    mysql_client mariadb-dump "$SOURCE" | sql "$TARGET"
    agent export --mode cdc
    mysql_fixture keys-changes
    catch_up --mode cdc
    finish_and_compare
}

test_keys_and_cascades() {
    new_migration "$1" "$1" "CHARACTER SET utf8mb4"
    migrate_fixture keys
}

test_cascade_to_many_parents() {
    new_migration mariadb
    sql "$SOURCE" "CREATE TABLE shop (id int PRIMARY KEY);
        CREATE TABLE sale (id int PRIMARY KEY, shop int, FOREIGN KEY (shop) REFERENCES shop (id) ON DELETE CASCADE);
        CREATE TABLE line (sale int, FOREIGN KEY (sale) REFERENCES sale (id) ON DELETE CASCADE);
        INSERT INTO shop VALUES (0), (1); INSERT INTO sale SELECT seq, seq % 9 = 0 FROM seq_1_to_24000;
        INSERT INTO line SELECT id FROM sale"
    catch_up
    sql "$SOURCE" "DELETE FROM shop WHERE id = 0"
    finish_and_compare
}

test_source_is_no_target() {
    new_small_migration "$1"
    agent export
    TARGET=$SOURCE refuses 1 loader load --if-exists drop
    assert_mentions "the target is the source"
    assert_sql "$SOURCE" $'note\n3' "SHOW TABLES; SELECT count(*) FROM note"
    TARGET=${SOURCE}_copy
    drop_later "$TARGET"
    loader load
    assert_notes 1 2 3
}

test_typed_json() {
    local query="SELECT id, doc, JSON_TYPE(doc->'\$[0]'), JSON_TYPE(doc->'\$[1]'), JSON_TYPE(doc->'\$[2]'),
        JSON_TYPE(doc->'\$[3]'), JSON_TYPE(doc->'\$[4]') FROM keyed ORDER BY id"
    local typed="JSON_ARRAY(1.50, CAST('2020-01-02' AS DATE), '2020-01-02', x'00FF', 0.1e0 + 0.2e0, TIME'-03:04:05')"
    new_migration "$1"
    sql "$SOURCE" "CREATE TABLE keyed (id int PRIMARY KEY, doc json);
        INSERT INTO keyed VALUES (1, $typed), (2, '[]'), (3, '[]'), (4, $typed); CREATE TABLE keyless SELECT * FROM keyed"
    catch_up
    sql "$SOURCE" "UPDATE keyed SET doc = $typed WHERE id IN (2, 3); DELETE FROM keyless WHERE id = 1;
        /*!80003 SET binlog_row_value_options = 'PARTIAL_JSON' */;
        UPDATE keyed SET doc = JSON_REPLACE(doc, '\$[2]', CAST('2021-03-04' AS DATE)) WHERE id = 4;
        UPDATE keyless SET doc = JSON_REMOVE(doc, '\$[0]') WHERE id = 4"
    finish_and_compare
    assert_sql "$TARGET" "$(sql "$SOURCE" "$query")" "$query"
}

# Escaped, each value is larger than a packet. So is the catalog.
test_small_packets() {
    own_target mariadb --max-allowed-packet=32K --net-buffer-length=16K
    sql "$SOURCE" "CREATE TABLE file (id int PRIMARY KEY, a mediumblob, b mediumtext);
        INSERT INTO file SELECT seq, repeat(x'00', 30000), repeat('é\\\\', 10000) FROM seq_1_to_3;
        CREATE PROCEDURE long_one() SELECT '$(printf '"%.0s' {1..20000})'"
    catch_up
    sql "$SOURCE" "UPDATE file SET a = repeat(x'27', 30000) WHERE id < 3; UPDATE file SET b = repeat('b', 40000) WHERE id = 3"
    agent export
    refuses 1 loader load
    assert_mentions max_allowed_packet
    mysql_admin "$TARGET" "SET GLOBAL max_allowed_packet = 1048576"
    finish_and_compare
}

# new_guests FLAVOR: the target has the table already.
new_guests() {
    new_migration "$1"
    on_engine create_database "$TARGET"
    sql "$SOURCE" "CREATE TABLE guest (id int PRIMARY KEY, mail varchar(20), visits int, KEY by_visits (visits));
        INSERT INTO guest VALUES $(seq -f "(%g, NULL, 0)" -s , 1 50); UPDATE guest SET mail = id"
    sql "$TARGET" "CREATE TABLE guest (id int PRIMARY KEY, mail varchar(20) $2, visits int)"
}

# LOAD DATA would skip the row, or store something else, and succeed.
test_refused_row_is_named() {
    new_guests "$1" "NOT NULL UNIQUE"
    sql "$SOURCE" "UPDATE guest SET mail = NULL WHERE id = 20; UPDATE guest SET mail = 1 WHERE id = 40"
    agent export
    refuses 1 loader load --if-exists truncate
    assert_mentions 'guest.*20'
    assert_sql "$TARGET" 0 "SELECT count(*) FROM guest"
    exits 0 loader load --on-error log
    assert_mentions 'row \(.*20\).*null' 'row \(.*40\).*duplicate'
    assert_sql "$TARGET" $'48\t48' "SELECT count(*), sum(mail = id) FROM guest"
}

# An upsert for the missing row would find the other one by its second key.
test_update_never_hits_another_row() {
    new_guests "$1" "${2/none/}"
    agent export
    loader load --if-exists truncate
    sql "$TARGET" "UPDATE guest SET id = 99 WHERE id = 7"
    sql "$SOURCE" "UPDATE guest SET visits = 1"
    agent export
    refuses 5 loader load
    assert_mentions 'guest.*7'
    assert_sql "$TARGET" $'50\t0' "SELECT count(*), sum(visits) FROM guest"
}

test_existing_schema() {
    new_guests "$1" ""
    sql "$TARGET" "ALTER TABLE guest ADD KEY own (mail), ENGINE=MyISAM; INSERT INTO guest VALUES (99, 'old', 0);
        CREATE TRIGGER meddle BEFORE INSERT ON guest FOR EACH ROW SET NEW.visits = 100"
    sql "$SOURCE" "ALTER TABLE guest ADD KEY own (mail), ENGINE=MyISAM"
    agent export
    sql "$TARGET" "ALTER TABLE guest MODIFY mail varchar(20) CHARACTER SET latin1"
    refuses 1 loader load --if-exists truncate
    assert_mentions 'mail.*latin1'
    sql "$TARGET" "ALTER TABLE guest MODIFY mail varchar(20)"
    loader load --if-exists truncate
    cut_over
    assert_sql "$TARGET" $'50\t0\n100' "SELECT count(*), sum(visits) FROM guest;
        INSERT INTO guest VALUES (99, '', 0); SELECT visits FROM guest USE INDEX (by_visits) WHERE id = 99"
}

waiting_statements() {
    sql "$TARGET" "SELECT id FROM information_schema.processlist WHERE db = database() AND state LIKE 'Waiting for table%'"
}

has_waiting_statement() {
    [[ -n $(waiting_statements) && $(waiting_statements) != "${1:-}" ]]
}

hold_guests() {
    (($1 > 1)) || echo "BEGIN; SELECT count(*) FROM guest;"
    echo "DO 1;"
}

# A reader holds up the ALTER that builds the index. MySQL lets it wait on after its client is killed.
test_killed_loader_leaves_its_statement() {
    local orphan
    new_guests "$1" ""
    agent export
    start_session "$TARGET" hold_guests
    wait_until test -s session-output
    spawn loader load --if-exists truncate
    wait_until has_waiting_statement
    orphan=$(waiting_statements)
    refuses 1 loader load
    assert_mentions 'another loader'
    kill -KILL "$SPAWNED"
    await "$SPAWNED" 137

    spawn loader load
    wait_until has_waiting_statement "$orphan"
    assert_sql "$TARGET" "" "SELECT id FROM information_schema.processlist WHERE id = $orphan"
    stop_sessions
    await "$SPAWNED" 0
    finish_and_compare
}

for flavor in $(mysql_flavors); do
    variant test_values "$flavor" "$flavor"
    variant test_values_with_other_settings "$flavor"
    variant test_random_values "$flavor"
    # MySQL 9 logs its cascades, and itself refuses some of these updates.
    [[ $flavor == mysql-9 ]] || variant test_keys_and_cascades "$flavor"
    variant test_source_is_no_target "$flavor"
    [[ $flavor == mariadb ]] || variant test_typed_json "$flavor"
    variant test_refused_row_is_named "$flavor"
    variant test_update_never_hits_another_row "$flavor" UNIQUE
    variant test_existing_schema "$flavor"
    variant test_killed_loader_leaves_its_statement "$flavor"
done
variant test_update_never_hits_another_row mariadb none
variant test_values mysql-8.4 mariadb
[[ ${VERSIONS:-} != all ]] || variant test_values mysql-5.7 mysql-8.4
