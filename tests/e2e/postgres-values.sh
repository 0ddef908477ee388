# shellcheck shell=bash
# Values and names arrive exactly, through the copy and through the changes.

# migrate_fixture NAME: NAME.sql comes before the export, NAME-changes.sql after the first load.
migrate_fixture() {
    postgres_fixture "$1" "${@:2}"
    catch_up
    postgres_fixture "$1-changes"
    catch_up
    finish_and_compare
}

# The common types have a binary form. One rare type may turn a whole stream to text, so they run apart.
test_types() {
    new_migration "$2" "$3"
    migrate_fixture types -v "kind=$1"
}
for kind in common rare; do
    variant test_types "$kind" postgres postgres
    variant test_types "$kind" postgres-12 postgres-18
done
variant test_types common postgres-18 postgres-18

test_column_patterns_with_outliers() {
    new_migration
    migrate_fixture patterns
}

test_odd_names() {
    new_migration "$1"
    migrate_fixture odd-names
}
variant test_odd_names postgres
variant test_odd_names postgres-12

test_latin1() {
    new_migration "$1" "$1" "ENCODING 'LATIN1'"
    sql "$SOURCE" "CREATE TYPE größe AS ENUM ('groß');
        CREATE TABLE café (clé text PRIMARY KEY, größe größe DEFAULT 'groß', détail jsonb, liste text[]);
        COMMENT ON TABLE café IS 'déjà vu';
        INSERT INTO café VALUES ('é', DEFAULT, '{\"ñ\": \"ÿ\"}', '{å}');
        INSERT INTO café SELECT string_agg(chr(n), '') FROM generate_series(1, 255) n"
    catch_up
    sql "$SOURCE" "UPDATE café SET clé = clé || '£'; INSERT INTO café VALUES ('Ã©', DEFAULT, '[\"ß\"]', '{ø}')"
    finish_and_compare
    assert_sql "$TARGET" LATIN1 "SHOW server_encoding"
}
variant test_latin1 postgres
variant test_latin1 postgres-12

# A table split into ranges, a value larger than a block, and a transaction that the server spills.
test_large_table_value_and_transaction() {
    new_migration
    sql "$SOURCE" "ALTER DATABASE $NAME SET logical_decoding_work_mem = '64kB';
        CREATE TABLE wide (id int PRIMARY KEY, body text) WITH (fillfactor = 10);
        INSERT INTO wide SELECT n, md5(n::text) FROM generate_series(1, 120000) n;
        INSERT INTO wide VALUES (0, repeat('0123456789', 2000000))"
    catch_up --jobs 3
    sql "$SOURCE" "BEGIN;
        UPDATE wide SET body = body || '!' WHERE id % 3 = 0;
        SAVEPOINT undone; DELETE FROM wide WHERE id < 20000; ROLLBACK TO undone;
        DELETE FROM wide WHERE id % 7 = 1;
        COMMIT;
        BEGIN; DELETE FROM wide WHERE id < 20000; ROLLBACK"
    finish_and_compare
}

test_empty_database() {
    new_migration
    catch_up
    finish_and_compare
}

test_keys_beneath_domains_and_collations() {
    new_migration
    sql "$SOURCE" "CREATE TYPE mood AS ENUM ('calm', 'wild'); CREATE DOMAIN temper AS mood; CREATE DOMAIN tempers AS mood[];
        CREATE TABLE by_domain (one temper, many tempers, n int, PRIMARY KEY (one, many));
        INSERT INTO by_domain VALUES ('calm', '{wild}', 0), ('wild', '{}', 0);
        CREATE TABLE by_index (k text NOT NULL, n int); CREATE UNIQUE INDEX sorted ON by_index (k COLLATE \"C\");
        ALTER TABLE by_index REPLICA IDENTITY USING INDEX sorted;
        INSERT INTO by_index SELECT n, 0 FROM generate_series(1, 300) n"
    catch_up
    sql "$SOURCE" "UPDATE by_domain SET n = 1; DELETE FROM by_domain WHERE one::text = 'wild'; UPDATE by_index SET n = 1"
    catch_up
    wait_for_sql "$TARGET" t "SELECT idx_scan >= 300 FROM pg_stat_user_indexes WHERE indexrelname = 'sorted'"
    finish_and_compare
}
