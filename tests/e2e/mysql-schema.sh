# shellcheck shell=bash
# Whole MySQL and MariaDB databases: every kind of object, other names, other servers, and a plain owner.

fill_rich_schema() {
    sed "s/\`OWN\`/\`${SOURCE##*/}\`/" "$FIXTURES/mysql/rich-schema.sql" | sql "$SOURCE"
}

# The programs run on the target's own tables, each in the mode that it was written in.
assert_programs_work() {
    assert_sql "$TARGET" $'2\\\\\nfirst é\nsecond\n<a>' "CALL count_items(); DELETE FROM audit;
        INSERT INTO sale (item) VALUES (1); SELECT what FROM audit ORDER BY id; SELECT min(code) FROM priced"
}

rename_target() {
    TARGET=${TARGET}_new
    drop_later "$TARGET"
}

# test_rich_schema SOURCE_FLAVOR TARGET_FLAVOR
test_rich_schema() {
    new_migration "$1" "$2" "CHARACTER SET utf8mb4"
    rename_target
    fill_rich_schema
    catch_up
    assert_sql "$TARGET" InnoDB "SELECT DISTINCT engine FROM information_schema.tables WHERE table_schema = database()"
    mysql_fixture rich-schema-changes
    catch_up
    finish_and_compare
    assert_programs_work
}

column_facts() {
    sql "$TARGET" "SELECT $2 FROM information_schema.columns
        WHERE table_schema = database() AND table_name = 'host' AND column_name = '$1'"
}

test_mariadb_features() {
    new_migration mariadb "$1"
    mysql_fixture mariadb-features
    agent export
    exits 0 loader load
    [[ $1 == mariadb ]] || assert_mentions 'utf8mb4_uca1400_as_cs, so utf8mb4_0900_as_cs' 'no type uuid' 'no engine Aria' \
        'without .PAGE_COMPRESSED' 'sql_mode EMPTY_STRING_IS_NULL'
    sql "$SOURCE" "UPDATE host SET v6 = '2001:db8::1', secret = 5 WHERE name < '3'; DELETE FROM host WHERE name > '5'"
    export SCHEMA_DIFFERENCES='s/\tAria\t/\tMyISAM\t/; s/\t(uuid|char)\t/\tuuid\t/; s/\tinet[46]\t/\tvarchar\t/'
    finish_and_compare
    assert_equal 1 "$(column_facts secret "extra = 'INVISIBLE'")" "the invisible column"
    assert_sql "$TARGET" $'36\tnone' "INSERT INTO host (name) VALUES ('new');
        SELECT length(id), note FROM host WHERE name = 'new'"
}

test_mysql_features() {
    new_migration mysql-8.4 "$1"
    mysql_fixture mysql-features
    catch_up
    sql "$SOURCE" "UPDATE host SET secret = id"
    agent cutover source
    exits 0 loader cutover target
    if [[ $1 == mariadb ]]; then
        assert_mentions 'utf8mb4_0900_as_cs, so utf8mb4_uca1400_nopad_as_cs' 'host\.by_lower' 'SRID 0' 'NOT ENFORCED'
        assert_equal utf8mb4_uca1400_german2_nopad_ai_ci "$(column_facts town collation_name)"
        assert_equal utf8mb4_nopad_bin "$(column_facts code collation_name)"
        export SCHEMA_DIFFERENCES='/by_lower/d; s/geomcollection/geometrycollection/; s/(twice\tint).*/\1/'
    fi
    clean_up
    assert_databases_equal
    assert_equal 1 "$(column_facts secret "extra = 'INVISIBLE'")" "the invisible column"
}

test_sequences_and_history() {
    new_migration mariadb
    rename_target
    sql "$SOURCE" "CREATE SEQUENCE ticket START 10 INCREMENT 5 CACHE 3; CREATE SEQUENCE unused;
        CREATE SEQUENCE dial MINVALUE -3 MAXVALUE -1 INCREMENT -1 NOCACHE CYCLE;
        CREATE TABLE job (id int PRIMARY KEY DEFAULT nextval(ticket), body text, UNIQUE (body));
        CREATE TABLE price (id int PRIMARY KEY, amount int, KEY (amount)) WITH SYSTEM VERSIONING;
        INSERT INTO job (body) VALUES ('a'), ('b'); INSERT INTO price VALUES (1, 1); UPDATE price SET amount = 2"
    catch_up
    sql "$SOURCE" "INSERT INTO job (body) VALUES ('c'), ('d'); UPDATE job SET body = concat(body, '!');
        UPDATE price SET amount = 3; DO nextval(dial), nextval(dial), nextval(dial), nextval(dial)"
    finish_and_compare
    local query="SELECT * FROM ticket, unused, dial; SELECT amount, row_start, row_end FROM price FOR SYSTEM_TIME ALL"
    assert_sql "$TARGET" "$(sql "$SOURCE" "$query")" "$query"

    new_target mysql-8.4
    refuses 1 loader load
    assert_mentions 'sequence .*dial' MariaDB
}

# The database may share its name with a table or an alias, which keep theirs.
test_other_name_leaves_namesakes_alone() {
    new_migration mariadb
    rename_target
    sql "$SOURCE" "CREATE TABLE $NAME (item int PRIMARY KEY); CREATE TABLE item (id int PRIMARY KEY);
        INSERT INTO $NAME VALUES (7);
        CREATE VIEW seen AS SELECT $NAME.item FROM $NAME;
        CREATE PROCEDURE look() SELECT $NAME.item, $NAME.$NAME.item, '$NAME.item' FROM $NAME.$NAME"
    agent export --mode full-load
    exits 0 loader load
    assert_mentions 'a string in the procedure .*look'
    assert_sql "$TARGET" $'7\n7\t7\t'"$NAME.item" "SELECT * FROM seen; CALL look()"
}

test_target_that_folds_names() {
    new_source mariadb
    # shellcheck disable=SC2034
    local MYSQLD_OPTIONS=(--lower-case-table-names=1)
    SERVERS=private new_target mariadb
    make_keys
    sql "$SOURCE" "CREATE TABLE Shop (id int AUTO_INCREMENT PRIMARY KEY, n int); CREATE VIEW Shops AS SELECT * FROM Shop;
        CREATE TABLE Sale (shop int, FOREIGN KEY (shop) REFERENCES Shop (id)); CREATE TABLE SALE (id int);
        CREATE TRIGGER Stamp BEFORE INSERT ON Shop FOR EACH ROW SET NEW.n = 1; INSERT INTO Shop () VALUES (), ()"
    agent export --mode full-load
    refuses 1 loader load
    assert_mentions 'Sale beside a table'
    agent cleanup source
    rm -r "${STORE:?}"/*
    sql "$SOURCE" "DROP TABLE SALE"
    catch_up
    sql "$SOURCE" "UPDATE Shop SET n = 2"
    cut_over
    assert_sql "$TARGET" 5 "INSERT INTO shop () VALUES (); SELECT sum(n) FROM shops"
}

# Each is printed in its own character set, or in one that has no emoji.
test_text_in_definitions() {
    local query="CALL latin(); CALL wide(); SELECT hex(face) FROM faces;
        INSERT INTO mark (id) VALUES (1); SELECT hex(plain), hex(made), hex(derived), hex(raw), hex(old) FROM mark"
    new_migration "$1" "$1" "CHARACTER SET utf8mb4"
    sql "$SOURCE" "CREATE PROCEDURE wide() SELECT hex('🙂é'); CREATE VIEW faces AS SELECT '🙂é' AS face;
        CREATE TABLE mark (id int PRIMARY KEY, plain varchar(9) DEFAULT '🙂é', made varchar(9) DEFAULT (concat('🙂é', id)),
            derived varchar(9) AS (concat('🙂é', id)), raw varbinary(4) DEFAULT x'FF00275C',
            old varchar(4) CHARACTER SET latin1 DEFAULT 'é')"
    iconv -f UTF-8 -t LATIN1 <<<"SET NAMES latin1; CREATE PROCEDURE latin() SELECT hex('é')" | sql "$SOURCE"
    catch_up --mode full-load
    assert_sql "$TARGET" "$(sql "$SOURCE" "$query")" "$query"
}

# become_plain_owner: the target's database exists, and its user has no right beyond it.
become_plain_owner() {
    mysql_admin "$TARGET" "CREATE DATABASE $NAME; CREATE USER owner IDENTIFIED BY 'secret'; GRANT ALL ON $NAME.* TO owner"
    TARGET=$(mysql_as owner:secret "$TARGET")
}

test_plain_owner() {
    new_source "$1" "CHARACTER SET utf8mb4"
    SERVERS=private new_target "$1"
    make_keys
    become_plain_owner
    fill_rich_schema
    agent export
    exits 0 loader load
    assert_mentions log_bin_trust_function_creators 'may not name other definers'
    mysql_fixture rich-schema-changes
    agent cutover source
    refuses 1 loader cutover target
    assert_mentions log_bin_trust_function_creators
    mysql_admin "$TARGET" "SET GLOBAL log_bin_trust_function_creators = 1"
    exits 0 loader cutover target
    assert_mentions "trigger $NAME.note_first has the loader's user as its definer"
    clean_up
    export SCHEMA_DIFFERENCES='s/DEFINER=[^ *]+/DEFINER/'
    assert_databases_equal
    assert_programs_work
}

# test_definers kept|no-owner
test_definers() {
    local options=() expected=author@%
    new_migration mariadb
    sql "$SOURCE" "CREATE TABLE note (id int PRIMARY KEY);
        CREATE DEFINER = author@'%' TRIGGER stamp BEFORE INSERT ON note FOR EACH ROW SET NEW.id = 1"
    [[ $1 == kept ]] || options=(--no-owner) expected=$(mysql_admin "$TARGET" "SELECT current_user()")
    agent export --mode full-load
    exits 0 loader load "${options[@]}"
    [[ $1 != kept ]] || assert_mentions 'stamp cannot run until its definer, .author.@.%., has an account'
    assert_sql "$TARGET" "$expected" "SELECT definer FROM information_schema.triggers WHERE trigger_schema = database()"
}

test_all_databases() {
    local from to database
    SERVERS=private new_migration "$1"
    from=${SOURCE%/*} to=${TARGET%/*}
    sql "$SOURCE" "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
        CREATE DATABASE other CHARACTER SET latin1;
        CREATE TABLE other.child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES $NAME.parent (id) ON DELETE CASCADE);
        INSERT INTO other.child VALUES (1), (2); CREATE VIEW children AS SELECT * FROM other.child"
    SOURCE=$from/ agent export --name all
    refuses 2 loader load
    assert_mentions '2 databases'
    sql "$SOURCE" "DELETE FROM parent WHERE id = 1"
    SOURCE=$from/ agent cutover source --name all
    TARGET=$to/ loader cutover target
    TARGET=$to/ loader cleanup target
    for database in "$NAME" other; do
        SOURCE=$from/$database TARGET=$to/$database assert_databases_equal
    done
    assert_sql "$TARGET" "" "SHOW DATABASES LIKE '%dbferry%'"
}

for flavor in $(mysql_flavors); do
    variant test_rich_schema "$flavor" "$flavor"
    variant test_plain_owner "$flavor"
done
variant test_rich_schema mariadb mysql-8.4
variant test_rich_schema mysql-8.4 mariadb
[[ ${VERSIONS:-} != all ]] || variant test_rich_schema mysql-5.7 mysql-8.4
[[ ${VERSIONS:-} != all ]] || variant test_rich_schema mysql-5.7 mariadb
for flavor in mariadb mysql-8.4; do
    variant test_mariadb_features "$flavor"
    variant test_mysql_features "$flavor"
    variant test_text_in_definitions "$flavor"
done
variant test_definers kept
variant test_definers no-owner
variant test_all_databases mariadb
