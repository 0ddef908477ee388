# shellcheck shell=bash
# Transfers between the accounts of fixtures/bank.sql, and an audit that only whole transactions pass.

# bank_transfer ROUND TELLER. Teller 0 or 1. Accounts are locked in order, so tellers never deadlock.
bank_transfer() {
    local payer=$((RANDOM % 99)) payee amount=$((RANDOM % 200 - 100)) letter=$((RANDOM * 2 + $2)) end=COMMIT
    payee=$((payer + 1 + RANDOM % (99 - payer)))
    ((RANDOM % 10)) || end=ROLLBACK
    echo "BEGIN;
        UPDATE account SET balance = balance - ($amount) WHERE id = $payer;
        UPDATE account SET balance = balance + ($amount) WHERE id = $payee;
        INSERT INTO transfer VALUES ($(($1 * 2 + $2)), $payer, $payee, $amount);
        UPDATE letter SET reminders = reminders + 1 WHERE id = $letter;
        DELETE FROM letter WHERE id = $((letter + 2));
        $end;"
}

open_bank() {
    sql "$SOURCE" <"$FIXTURES/bank.sql"
    start_session "$SOURCE" bank_transfer 0
    start_session "$SOURCE" bank_transfer 1
}

# The total, and a weighted total that holds only while the balances agree with the list of transfers.
bank_audit() {
    echo "SELECT sum(balance), sum(balance * id) - (SELECT coalesce(sum(amount * (payee - payer)), 0) FROM transfer)
        FROM account;"
}

# After stop_sessions, for a session that ran bank_audit.
assert_audits_passed() {
    assert_equal $'100000\t4950000' "$(sort -u "$WORKSPACE/session-output")" "every audit of the target"
}
