# shellcheck shell=bash
# Reading a stream without a database.

show() {
    dbferry cat "$STORE" --key keys/loader.key "$@"
}

test_rows_read_back_as_they_were() {
    new_migration
    sql "$SOURCE" <<'SQL'
CREATE TABLE "odd, name" (id int PRIMARY KEY, "te""xt" text, price numeric(10, 2), huge numeric, real float8,
    day date, at timestamptz, raw bytea, flag bool, doc jsonb, list int[], key uuid, span interval);
INSERT INTO "odd, name" (id, "te""xt") VALUES (1, NULL), (2, ''), (3, E'a,"b"\r\n\\c\x01'), (4, '=1+1'), (5, '\.');
INSERT INTO "odd, name" VALUES (6, 'é😀', -0.05, 1e40 + 0.1, 0.1, '0044-03-15 BC', '2024-02-29 12:00:00.5+02',
    '\x00ff', true, '{"a": [1, null]}', '{1,NULL}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '1 mon 2 days 03:00');
INSERT INTO "odd, name" (id, real, price, day) VALUES (7, 'NaN', 'NaN', 'infinity');
SQL
    agent export --mode full-load
    exits 0 show --json
    assert_json '.tables == [{name: "public.odd, name", columns: 13, rows: 7}]'

    show --table 'odd, name' --format csv >rows.csv
    sql "$SOURCE" 'CREATE TABLE again (LIKE "odd, name")'
    sql "$SOURCE" "\\copy again FROM rows.csv (FORMAT csv, HEADER)"
    assert_sql "$SOURCE" "$(sql "$SOURCE" 'SELECT * FROM "odd, name" ORDER BY id')" "SELECT * FROM again ORDER BY id"
    assert_sql "$SOURCE" 2 'SELECT id FROM again WHERE "te""xt" = '"''"

    show --table 'public.odd, name' | jq -s . >stdout
    assert_json 'map(.["te\"xt"])[:5] == [null, "", "a,\"b\"\r\n\\c\u0001", "=1+1", "\\."]'
    assert_json '.[5] | .price == "-0.05" and .real == 0.1 and .flag == true and .raw == "\\x00ff"'
    exits 0 show --table 'odd, name' --format spreadsheet
    assert_mentions "^4,\"'=1\\+1\"" ',-0.05,'
    refuses 2 show --table absent
    exits 0 show --schema
    assert_mentions 'CREATE TABLE public."odd, name"' 'PRIMARY KEY'
}

test_text_becomes_utf8() {
    new_migration postgres postgres "ENCODING 'LATIN1' LOCALE 'C'"
    sql "$SOURCE" "SET client_encoding = 'UTF8'; CREATE TABLE café (crème text); INSERT INTO café VALUES ('brûlée')"
    agent export --mode full-load
    assert_equal '{"crème":"brûlée"}' "$(show --table café)"
}

test_changes_in_order() {
    new_small_migration
    sql "$SOURCE" "CREATE TABLE tag (id int PRIMARY KEY)"
    agent export
    sql "$SOURCE" "BEGIN; INSERT INTO tag VALUES (1); UPDATE note SET body = NULL WHERE id = 2;
        INSERT INTO tag VALUES (2); COMMIT; DELETE FROM note WHERE id = 1; TRUNCATE tag"
    agent export
    show --changes | jq -s . >stdout
    assert_json 'map(.operation) | join(" ") | test("^insert update insert commit delete (commit )?truncate commit$")'
    assert_json '.[1].new == {id: 2, body: null} and .[4].old.id == 1 and .[2].table == "public.tag"'
    exits 0 show --changes --table tag --format csv
    assert_mentions '^link,operation,time,table,old,new$' '^[0-9]+,insert,,public.tag,,"\{""id"":2\}"$'
    assert_equal 0 "$(grep -c note stdout)" "changes of other tables"
    refuses 2 dbferry cat "$STORE" --key keys/agent.key
}
