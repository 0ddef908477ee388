# shellcheck shell=bash
# A copy that is sure to be still running when a test acts on it: 16 GB of rows that take 70 MB to store.

new_slow_migration() {
    new_small_migration
    sql "$SOURCE" "CREATE TABLE slow (id int PRIMARY KEY, padding text COMPRESSION lz4);
        INSERT INTO slow VALUES (0, repeat('x', 1000000));
        INSERT INTO slow SELECT n, padding FROM slow, generate_series(1, 16000) n;
        ANALYZE slow"
}

wait_for_slow_copy() {
    wait_for_sql "$SOURCE" t "SELECT count(*) > 0 FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'active' AND query ~* '[c]opy .*slow'"
}

# shrink_slow_table [STATEMENT]: so that the next copy is quick. The statement comes first in the transaction.
shrink_slow_table() {
    sql "$SOURCE" "BEGIN; ${1:-}; DELETE FROM slow WHERE id > 2; COMMIT"
}
