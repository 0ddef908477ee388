/* One snapshot: its place in the stream, and the watch that it blocks nobody. */
#include "local-agent/agent_internal.h"

enum { WATCH_INTERVAL_MS = 250, WATCH_SLICE_MS = 10 };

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
        if (!who && round->expires_ms && clock_ms() >= round->expires_ms) {
            error_set(&round->given_up, ERROR_SNAPSHOT_LOST, "the snapshot reached its --snapshot-max-age");
            break;
        }
        due_ms = clock_ms() + WATCH_INTERVAL_MS;
    }
    if (who)
        error_set(&round->given_up, ERROR_SNAPSHOT_LOST, "the copy was blocking %s, and gave way", who);
    if (round->given_up)
        cancel_request(&round->cancel);
    if (error_is(round->given_up, ERROR_SNAPSHOT_LOST) && source->ops->give_way)
        source->ops->give_way(source);
    return NULL;
}

bool round_close(Round *round, bool succeeded, GError **error)
{
    snapshot_free(round->snapshot);
    cancel_request(&round->watcher_stop);
    g_thread_join(round->watcher);
    /* Sessions that were ended to give way fail like any broken connection. */
    if (!succeeded && round->given_up &&
        (error_absorb(error, ERROR_CANCELLED) || error_absorb(error, ERROR_UNREACHABLE) ||
         error_absorb(error, ERROR_FAILED)))
        g_propagate_error(error, g_steal_pointer(&round->given_up));
    g_clear_error(&round->given_up);
    if (round->catalog != round->agent->catalog)
        catalog_free(round->catalog);
    g_hash_table_unref(round->stale);
    g_hash_table_unref(round->planned);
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
    round->planned = g_hash_table_new(NULL, NULL);
    round->watcher = g_thread_new("watcher", watch, round);
    /* Before the snapshot, so that a change in between shows at the next check. */
    if (!agent->catalog || !source->ops->restore_capture ||
        source->ops->restore_capture(source, agent->catalog, error))
        round->stamp = source->ops->schema_stamp(source, error);
    if (round->stamp)
        round->snapshot = source->ops->snapshot(source, kind, agent->options->jobs, &round->cancel, error);
    if (round->snapshot && read_catalog(round, error) &&
        (kind != SNAPSHOT_LATER || capture_until(agent, round->snapshot->position, &round->cancel, error)))
        return round;
    round_close(round, false, error);
    return NULL;
}
