/* What the parts of the agent share. */
#pragma once

#include "local-agent/agent.h"

typedef enum {
    STAGE_NONE,
    STAGE_PREPARING, /* the source may have been touched, and no link is written */
    STAGE_RUNNING,
    STAGE_ENDED,  /* the end record is in the ledger */
    STAGE_CLOSED, /* and in the store */
} Stage;

typedef struct {
    const AgentOptions *options;
    json_t *result;
    Source *source;
    char *state_folder;
    Ledger *ledger;
    /* What the ledger has: format, id, engine, signer, mode, no_owner, no_privileges, keyless, stage, source
     * (the driver's state), catalog (without DDL), stamp, position, published (a time), marks (each table's
     * newest copy, by its id), next_copy, loaded, log_sample, validated, fence, end, cleaning, plan/ID (see
     * ranges.c). */
    json_t *state;
    Catalog *catalog;
    Writer *writer;
    ChangesLane *lane;
    Capture *capture;
    gint64 published_ms;
} Agent;

static inline Stage agent_stage(const Agent *agent)
{
    return (Stage)json_get_int(agent->state, "stage");
}

static inline Mode agent_mode(const Agent *agent)
{
    return (Mode)json_get_int(agent->state, "mode");
}

/* agent.c: state and the writer. */

/* Unless it may create one, a migration that does not exist leaves the agent at STAGE_NONE. */
Agent *agent_open(const AgentOptions *options, LedgerAccess access, json_t *result, GError **error);
void agent_free(Agent *agent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, agent_free)
/* Fails unless an export has written the stream's beginning. */
bool agent_check_started(const Agent *agent, GError **error);
/* Takes `notes` and makes them part of the state, durably. */
bool agent_save(Agent *agent, json_t *notes, GError **error);
bool agent_open_writer(Agent *agent, GError **error);
/* Ends the run, and passes on `succeeded` unless that fails. */
bool agent_close_writer(Agent *agent, bool succeeded, GError **error);
/* Publishes the event, or else the changes gathered, up to `position`. `notes` (optional) are saved with it.
 */
bool agent_publish(Agent *agent, const json_t *event, const char *position, json_t *notes, GError **error);
/* After a failure to write: if it may, waits for a device and clears the error. */
bool agent_await_media(Agent *agent, const Cancel *cancel, GError **error);

/* capture.c */

/* Reads for a moment, and publishes if the last link is `interval_ms` old. */
bool capture_for_a_while(Agent *agent, unsigned interval_ms, const Cancel *cancel, GError **error);
/* Both publish all changes before that point. */
bool capture_until(Agent *agent, const char *position, const Cancel *cancel, GError **error);
bool capture_until_now(Agent *agent, GError **error);
void capture_stop(Agent *agent);

/* schema_check.c */

/* Fails if the schema has changed in a way that the stream cannot follow. Otherwise adds the ids of tables
 * whose rows the log no longer accounts for to `stale`, and sets *changed if the loader needs the new
 * catalog. */
bool schema_compare(const Catalog *known, const Catalog *now, GHashTable *stale, bool *changed,
                    GError **error);
json_t *catalog_without_ddl(const Catalog *catalog);
/* Adds the ids of the tables that the names, with or without a schema, stand for. */
bool tables_by_name(const Catalog *catalog, const GPtrArray *names, GHashTable *ids, GError **error);

/* round.c: all that happens under one snapshot. */

typedef struct {
    Agent *agent;
    Cancel cancel;
    Snapshot *snapshot;
    Catalog *catalog; /* as of the snapshot */
    bool catalog_changed;
    char *stamp;
    GHashTable *stale;         /* the ids of the tables to copy */
    GHashTable *planned;       /* of those, the ones whose ranges a later snapshot could go on with */
    _Atomic gint64 expires_ms; /* 0 for never */
    GThread *watcher;
    Cancel watcher_stop;
    GError *given_up;
} Round;

/* Takes a snapshot, checks the schema, and brings the stream up to the snapshot's position. */
Round *round_open(Agent *agent, SnapshotKind kind, GError **error);
/* Frees the round and passes on `succeeded`. ERROR_SNAPSHOT_LOST if it gave way to someone whom it blocked.
 */
bool round_close(Round *round, bool succeeded, GError **error);

/* copy.c */

/* Copies the stale tables. `digests` (optional) gets their digests; `final` says that no change follows. */
bool round_copy(Round *round, bool final, json_t *digests, GError **error);

/* ranges.c */

/* Before the table's new mark is published with these notes: makes it resume the last copy, if it can. */
bool ranges_carry_over(Round *round, const Table *table, json_t *mark, json_t *notes, GError **error);
/* As SnapshotOps.split(), for the ranges that this copy has to read. */
bool ranges_choose(Round *round, const Table *table, uint32_t copy, unsigned wanted, GPtrArray *ranges,
                   GError **error);
/* The ledger's key for the end of one of those; NULL if nothing would come of it. */
char *ranges_note(const Round *round, const Table *table, uint32_t copy, unsigned range);
/* The next copies of these tables are to be whole. */
bool ranges_forget(Agent *agent, GHashTable *table_ids, GError **error);
int64_t ranges_count_finished(Agent *agent);

/* export.c */

bool table_is_copied(const Table *table, const json_t *marks, const json_t *complete);
/* Copies whatever has no complete copy, and the tables whose ids are in `wanted`, under as many snapshots as
 * it takes. */
bool copy_outstanding(Agent *agent, GHashTable *wanted, GError **error);

/* cutover.c */

/* `digests` and `early_outline` are optional. */
bool publish_end(Agent *agent, json_t *digests, json_t *early_outline, json_t *outline, GError **error);
/* Sets *late to a description of what reached the source after the end record, if anything did. */
bool find_late_writes(Agent *agent, char **late, GError **error);
/* The same as a failure, with ERROR_DIFFERENT. */
bool check_no_late_writes(Agent *agent, GError **error);

/* upkeep.c */

/* Puts into the result what holds the source's log, and how fast that grows. */
bool describe_log(Agent *agent, GError **error);
