/* One snapshot: its place in the stream, the copies made under it, and the watch that it blocks nobody. */
#include "local-agent/agent_internal.h"

#include "base/report.h"
#include "database/digests.h"
#include "stream/rows_lane.h"

enum { WATCH_INTERVAL_MS = 250, WATCH_SLICE_MS = 10, LINK_INTERVAL_MS = 5000 };

static void *watch(void *data)
{
    Round *round = data;
    Source *source = round->agent->source;
    g_autofree char *who = NULL;

    for (gint64 due_ms = clock_ms() + WATCH_INTERVAL_MS;
         !who && cancel_sleep(&round->watcher_stop, WATCH_SLICE_MS, NULL);) {
        if (clock_ms() < due_ms)
            continue;
        if (!source->ops->find_blocked(source, round->agent->options->max_block_ms, &who, &round->given_up))
            break;
        due_ms = clock_ms() + WATCH_INTERVAL_MS;
    }
    if (who)
        error_set(&round->given_up, ERROR_SNAPSHOT_LOST, "the copy was blocking %s, and gave way", who);
    if (round->given_up)
        cancel_request(&round->cancel);
    return NULL;
}

bool round_close(Round *round, bool succeeded, GError **error)
{
    snapshot_free(round->snapshot);
    cancel_request(&round->watcher_stop);
    g_thread_join(round->watcher);
    if (!succeeded && round->given_up && error_absorb(error, ERROR_CANCELLED))
        g_propagate_error(error, g_steal_pointer(&round->given_up));
    g_clear_error(&round->given_up);
    if (round->catalog != round->agent->catalog)
        catalog_free(round->catalog);
    g_hash_table_unref(round->stale);
    g_free(round->stamp);
    g_free(round);
    return succeeded;
}

static bool read_catalog(Round *round, GError **error)
{
    const Agent *agent = round->agent;
    const Catalog *known = agent->catalog;

    round->catalog = agent->source->ops->read_catalog(agent->source, round->snapshot, known, error);
    if (!round->catalog)
        return false;
    if (json_get_bool(agent->state, "no_owner"))
        catalog_remove_role(round->catalog, ROLE_OWNER);
    if (json_get_bool(agent->state, "no_privileges"))
        catalog_remove_role(round->catalog, ROLE_PRIVILEGE);
    round->catalog_changed = !known;
    if (known && !schema_compare(known, round->catalog, round->stale, &round->catalog_changed, error))
        return false;
    round->catalog->version = (known ? known->version : 0) + round->catalog_changed;
    return true;
}

Round *round_open(Agent *agent, SnapshotKind kind, GError **error)
{
    Source *source = agent->source;
    Round *round = g_new0(Round, 1);

    round->agent = agent;
    round->stale = g_hash_table_new(NULL, NULL);
    round->watcher = g_thread_new("watcher", watch, round);
    /* Before the snapshot, so that a change in between shows at the next check. */
    round->stamp = source->ops->schema_stamp(source, error);
    if (round->stamp)
        round->snapshot = source->ops->snapshot(source, kind, agent->options->jobs, &round->cancel, error);
    if (round->snapshot && read_catalog(round, error) &&
        (kind != SNAPSHOT_LATER || capture_until(agent, round->snapshot->position, &round->cancel, error)))
        return round;
    round_close(round, false, error);
    return NULL;
}

static void describe_beginning(const Agent *agent, json_t *event)
{
    g_auto(GStrv) modes = g_strsplit(MODE_NAMES, "|", -1);

    json_object_set_new(event, "begin",
                        json_pack("{ss sb sb}", "mode", modes[agent_mode(agent)], "no_owner",
                                  json_get_bool(agent->state, "no_owner"), "no_privileges",
                                  json_get_bool(agent->state, "no_privileges")));
}

/* Says in the stream that each of these tables has a new copy, which is valid here. */
static bool publish_marks(Round *round, const GPtrArray *tables, bool final, GError **error)
{
    Agent *agent = round->agent;
    g_autoptr(json_t) event = json_pack("{s[]}", "marks");
    g_autoptr(json_t) marks = json_object();
    int64_t copy = json_get_int(agent->state, "next_copy");

    json_object_update(marks, json_object_get(agent->state, "marks"));
    FOR_EACH (Table, table, tables) {
        json_array_append_new(json_object_get(event, "marks"),
                              json_pack("{sI sI sb}", "table", (json_int_t)table->id, "copy",
                                        (json_int_t)copy, "final", final));
        json_set_int(marks, id_text(table->id).text, copy++);
    }

    g_autoptr(json_t) notes = json_pack("{si sO sI ss}", "stage", STAGE_RUNNING, "marks", marks, "next_copy",
                                        (json_int_t)copy, "stamp", round->stamp);
    if (!agent->catalog) {
        json_t *counters = agent->source->ops->read_counters(agent->source, round->catalog, error);
        if (!counters)
            return false;
        json_object_set_new(event, "counters", counters);
        describe_beginning(agent, event);
    }
    if (round->catalog_changed) {
        json_object_set_new(event, "catalog", catalog_to_json(round->catalog));
        json_object_set_new(notes, "catalog", catalog_without_ddl(round->catalog));
    }
    if (!agent_publish(agent, event, round->snapshot->position, notes, error))
        return false;
    if (round->catalog_changed) {
        capture_stop(agent);
        catalog_free(agent->catalog);
        agent->catalog = round->catalog;
        round->catalog_changed = false;
    }
    return true;
}

typedef struct {
    RowsLane *lane;
    json_t *marks;
    uint32_t catalog;
    DigestSet *digests; /* optional */
    _Atomic uint64_t rows;
} Copying;

typedef struct {
    RowsPen *pen;
    Digest digest;
} Copier;

static uint32_t copy_of(const Copying *copying, const Table *table)
{
    return (uint32_t)json_get_int(copying->marks, id_text(table->id).text);
}

static void expect(void *context, const Table *table, unsigned parts)
{
    rows_lane_expect(((Copying *)context)->lane, copy_of(context, table), parts);
}

static void *enter(void *context, size_t *block_bytes)
{
    Copier *copier = g_new0(Copier, 1);

    copier->pen = rows_pen_new(((Copying *)context)->lane);
    *block_bytes = rows_pen_block_bytes(copier->pen);
    return copier;
}

static bool take(void *context, void *local, const Table *table, Block *block, GError **error)
{
    Copying *copying = context;
    Copier *copier = local;
    Record header = {.kind = RECORD_ROWS,
                     .table = table->id,
                     .catalog = copying->catalog,
                     .copy = copy_of(copying, table)};

    copying->rows += block->rows;
    if (copying->digests)
        digest_add_block(&copier->digest, table, block);
    return rows_pen_add(copier->pen, &header, block, error);
}

static void end_part(void *context, void *local, const Table *table)
{
    const Copying *copying = context;
    Copier *copier = local;

    rows_pen_end_part(copier->pen, copy_of(copying, table));
    if (copying->digests)
        digest_set_absorb(copying->digests, table, &copier->digest);
}

static bool leave(void *context G_GNUC_UNUSED, void *local, GError **error)
{
    g_autofree Copier *copier = local;

    return rows_pen_close(copier->pen, error);
}

/* Keeps the failure that caused the others. */
static void keep_cause(GError **error, GError **other)
{
    if (*other && (!*error || error_absorb(error, ERROR_CANCELLED)))
        g_propagate_error(error, g_steal_pointer(other));
    g_clear_error(other);
}

static bool scan_and_capture(Round *round, const GPtrArray *tables, Copying *copying, bool final,
                             GError **error)
{
    static const ScanConsumer consumer = {expect, enter, take, end_part, leave};
    const ScanOptions options = {"copying", round->agent->options->jobs, &round->cancel};
    Scan *scan = scan_start(round->snapshot, tables, &consumer, copying, &options, error);
    GError *failure = NULL;

    if (!scan)
        return false;
    while (!final && !scan_is_done(scan) && !*error)
        if (!capture_for_a_while(round->agent, LINK_INTERVAL_MS, &round->cancel, error))
            cancel_request(&round->cancel);
    scan_finish(scan, &failure);
    keep_cause(error, &failure);
    return !*error;
}

static bool copy_tables(Round *round, const GPtrArray *tables, bool final, json_t *digests, GError **error)
{
    Agent *agent = round->agent;
    bool first_load = !json_get_bool(agent->state, "loaded");
    const RowsLaneOptions options = {first_load && agent->options->writer.devices->len ? TO_DEVICES
                                                                                       : TO_CHANGES_STORE,
                                     agent->options->jobs, agent->options->follow, &round->cancel};
    g_autoptr(json_t) marks = json_deep_copy(json_object_get(agent->state, "marks"));
    Copying copying = {rows_lane_new(agent->writer, &options), marks, round->catalog->version,
                       digests ? digest_set_new() : NULL, 0};
    GError *failure = NULL;

    scan_and_capture(round, tables, &copying, final, error);
    rows_lane_finish(copying.lane, &failure);
    keep_cause(error, &failure);
    if (digests)
        json_object_update_new(digests, digest_set_finish(copying.digests));
    json_add_int(agent->result, "rows", (int64_t)copying.rows);

    g_autoptr(json_t) complete = ledger_read(agent->ledger, LEDGER_COMPLETE, *error ? NULL : error);
    FOR_EACH (Table, table, tables)
        json_add_int(agent->result, "tables_copied", table_is_copied(table, marks, complete));
    return !*error;
}

bool round_copy(Round *round, bool final, json_t *digests, GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new();

    FOR_EACH (Table, table, round->catalog->tables)
        if (g_hash_table_contains(round->stale, GUINT_TO_POINTER(table->id)))
            g_ptr_array_add(tables, table);
    if (!tables->len && !round->catalog_changed)
        return true;
    return publish_marks(round, tables, final, error) && copy_tables(round, tables, final, digests, error);
}
