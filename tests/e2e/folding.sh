# shellcheck shell=bash
# Seeded changes on few keys, so that folding meets every order of them: keys that change and are used again,
# unique values that pass from row to row, large values that updates leave out, and equal rows without a key.

random_change() {
    local a=$((RANDOM % 12)) b=$((RANDOM % 12)) c=$((RANDOM % 12))
    local free_id="NOT EXISTS (SELECT 1 FROM (SELECT id FROM seat) s WHERE s.id = $b)"
    local free_code="NOT EXISTS (SELECT 1 FROM (SELECT code FROM seat) s WHERE s.code = $c)"
    case $((RANDOM % 14)) in
    0 | 1 | 2) echo "INSERT INTO seat SELECT $b, $c, 0, concat(body, '$1') FROM filler WHERE $free_id AND $free_code;" ;;
    3) echo "DELETE FROM seat WHERE id = $a;" ;;
    4 | 5) echo "UPDATE seat SET id = $b WHERE id = $a AND $free_id;" ;;
    6 | 7) echo "UPDATE seat SET code = $c WHERE id = $a AND $free_code;" ;;
    8) echo "UPDATE seat SET turns = turns + 1 WHERE id <= $a;" ;;
    9) echo "UPDATE seat SET body = CASE WHEN $b > 3 THEN concat(body, '$1') END WHERE id = $a;" ;;
    10) echo "INSERT INTO tally VALUES ($((a % 3)), NULLIF($((b % 3)), 0)), ($((a % 3)), 1);" ;;
    11) echo "UPDATE tally SET b = NULLIF($((b % 3)), 0), a = $((c % 3)) WHERE a = $((a % 3));" ;;
    12) echo "DELETE FROM tally WHERE a = $((a % 3)) AND b = $((b % 3));" ;;
    13) ((a + b > 2)) || echo "TRUNCATE $( ((c % 2)) && echo seat || echo tally);" ;;
    esac
}

test_random_changes() {
    local seed=${SEED:-1} round step options=()
    echo "SEED=$seed"
    RANDOM=$seed
    new_migration "$1"
    [[ $(engine_of "$1") != postgres ]] || options=(--keyless full)
    sql "$SOURCE" "CREATE TABLE filler (id int PRIMARY KEY, body text);
        INSERT INTO filler VALUES (1, '$(head -c 6000 /dev/urandom | base64 -w 0)');
        CREATE TABLE seat (id int PRIMARY KEY, code int UNIQUE, turns int, body text);
        CREATE TABLE tally (a int, b int)"
    catch_up "${options[@]}"
    for ((round = 0; round < 20; round++)); do
        for ((step = RANDOM % 120; step >= 0; step--)); do
            random_change "$round.$step"
        done >changes.sql
        sql "$SOURCE" <changes.sql
        agent export --quiet
        ((RANDOM % 3)) || continue
        loader load --quiet
        assert_sql "$TARGET" "$(sql "$SOURCE" "$CONTENTS")" "$CONTENTS"
    done
    finish_and_compare
}
CONTENTS="SELECT id, code, turns, length(body), right(body, 20) FROM seat ORDER BY id; SELECT * FROM tally ORDER BY a, b"

for engine in $(engines); do
    variant test_random_changes "$(main_flavor "$engine")"
done
