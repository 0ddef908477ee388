# shellcheck shell=bash
# Data unlike the shop's. Here dbferry must only never lose.

# shellcheck source=bench/lib/postgres-copy.sh
. "$ROOT/bench/lib/postgres-copy.sh"

# race_shape LABEL STATEMENTS
race_shape() {
    open_source "$1-$SCALE" sql "SELECT setseed(0.42) \\g /dev/null
        $2"
    BENCHMARK="$BENCHMARK bytes" race_bytes 1
    BENCHMARK="$BENCHMARK export" race_export 1
    BENCHMARK="$BENCHMARK load" race_load 1
}

long_text() {
    race_shape text "CREATE TABLE article (id int PRIMARY KEY, body text);
        INSERT INTO article SELECT n, (SELECT string_agg(substr(md5((random() ^ 3 * 5000)::int::text), 1, 3 + w % 6), ' ')
            FROM generate_series(1, 50 + n % 700) w) FROM generate_series(1, (20000 * $SCALE)::int) n"
}

long_random_keys() {
    race_shape random-keys "CREATE TABLE token (id uuid, owner bigint, weight float8);
        INSERT INTO token SELECT md5(n::text)::uuid, random() * 9e18, random()
            FROM generate_series(1, (600000 * $SCALE)::int) n;
        ALTER TABLE token ADD PRIMARY KEY (id)"
}

long_one_table() {
    race_shape one-table "CREATE TABLE reading (id bigint, sensor int, at timestamptz, value float8);
        INSERT INTO reading SELECT n, n % 500, timestamptz '2024-01-01' + n * interval '10 ms', random()
            FROM generate_series(1, (2000000 * $SCALE)::int) n;
        ALTER TABLE reading ADD PRIMARY KEY (id)"
}

long_many_tables() {
    race_shape many-tables "SELECT format('CREATE TABLE small_%s (id int PRIMARY KEY, name text);
            INSERT INTO small_%1\$s SELECT n, md5(random()::text) FROM generate_series(1, 50) n', t)
        FROM generate_series(1, (400 * $SCALE)::int) t \\gexec"
}
