/* Gives the target all that would have been in the way of the rows. Safe to repeat from any point. */
#include "remote-loader/loader_internal.h"

#include "base/report.h"
#include "base/workers.h"

typedef struct {
    Loader *loader;
    Cancel cancel;
} Finishing;

typedef struct {
    const Object *constraint;
    const Table *table; /* to analyze */
} Check;

/* Missing statistics make the application slow, which is no reason to keep it off. */
static bool analyze(Loader *loader, Session *session, const Table *table, GError **error)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);

    if (loader->ops->analyze(session, table, error) || error_is(*error, ERROR_CANCELLED) ||
        error_is(*error, ERROR_UNREACHABLE))
        return !*error;
    g_ptr_array_add(notes, error_cause(*error));
    g_clear_error(error);
    return control_save_notes(loader, session, notes, error);
}

static bool run_check(Workers *workers G_GNUC_UNUSED, void *context, void **local, void *task, GError **error)
{
    Finishing *finishing = context;
    Loader *loader = finishing->loader;
    const Check *check = task;
    Session *session = worker_session(loader, local, &finishing->cancel, error);
    bool done =
        session && (check->table ? analyze(loader, session, check->table, error)
                                 : step_run(loader, session, check->constraint, STEP_VALIDATE, error));

    progress_add(1);
    return done;
}

static void add_validations(Loader *loader, const Catalog *catalog, GArray *checks)
{
    FOR_EACH (Object, object, catalog->objects)
        if (object->validate && step_is_done(loader, object, STEP_CREATE) &&
            !step_is_settled(loader, object, STEP_VALIDATE))
            g_array_append_vals(checks, &(Check){.constraint = object}, 1);
}

static bool run_checks(Loader *loader, bool validating, bool analyzing, GError **error)
{
    static const WorkerOps ops = {.run = run_check, .leave = worker_leave};
    Finishing finishing = {.loader = loader};
    g_autoptr(Catalog) obstacles = loader_obstacles(loader, error);
    g_autoptr(GArray) checks = g_array_new(false, false, sizeof(Check));

    if (!obstacles)
        return false;
    if (validating) {
        add_validations(loader, obstacles, checks);
        add_validations(loader, loader->catalog, checks);
    }
    FOR_EACH (Table, table, loader->catalog->tables)
        if (analyzing && table->kind == TABLE_ROWS)
            g_array_append_vals(checks, &(Check){.table = table}, 1);

    Workers *workers = workers_new(loader->options->jobs, &ops, &finishing, &finishing.cancel);
    progress_begin("checking constraints and gathering statistics", "steps", checks->len);
    for (guint i = 0; i < checks->len; i++)
        workers_add(workers, &g_array_index(checks, Check, i));

    bool done = workers_finish(workers, error);
    progress_end();
    if (error_is(*error, ERROR_REJECTED))
        (*error)->code = ERROR_DIFFERENT;
    return done;
}

bool validate_constraints(Loader *loader, GError **error)
{
    return run_checks(loader, true, false, error);
}

static bool settle_tables(Loader *loader, TableKind kind, GError **error)
{
    FOR_EACH (Table, table, loader->catalog->tables) {
        g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
        if (loader->ops->settle_table && table->kind == kind && table_state(loader, table) != TABLE_STALE &&
            (!loader->ops->settle_table(loader->session, table, notes, error) ||
             !control_save_notes(loader, loader->session, notes, error)))
            return false;
    }
    return true;
}

static bool set_counters(Loader *loader, GError **error)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    bool advance = loader->options->rehearse || loader->target->if_exists == IF_EXISTS_KEEP;

    if (!loader->ops->set_counters(loader->session, json_object_get(loader->main, "counters"), advance, notes,
                                   error))
        return fail_within(error, "could not set the sequences: ");
    return control_save_notes(loader, loader->session, notes, error);
}

static bool check_final_outline(Loader *loader, GError **error)
{
    const json_t *outline = json_object_get(json_object_get(loader->main, "end"), "final_outline");
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);

    return !outline || (compare_outline(loader, outline, true, findings, error) &&
                        (!findings->len || fail_different(loader, findings, error)));
}

bool finish_target(Loader *loader, GError **error)
{
    const LoaderOptions *options = loader->options;
    const Catalog *catalog = loader->catalog;
    g_autoptr(Catalog) obstacles = loader_obstacles(loader, error);

    if (!obstacles || json_get_bool(loader->main, "finished"))
        return obstacles != NULL;
    if (!control_save(loader, loader->session, CONTROL_MAIN,
                      json_pack("{sb sb}", "finishing", true, "rehearsal", options->rehearse), error) ||
        !settle_tables(loader, TABLE_ROWS, error))
        return false;
    FOR_EACH (Object, object, obstacles->objects)
        if (!step_run(loader, loader->session, object, STEP_CREATE, error))
            return false;
    /* The early phases once more: for what was left behind, and for tables that were suspended. */
    for (Phase phase = PHASE_SCHEMA; phase <= PHASE_FINISH; phase++)
        if (!steps_run_phase(loader, catalog, phase, error))
            return false;
    return settle_tables(loader, TABLE_LARGE_OBJECTS, error) && set_counters(loader, error) &&
           run_checks(loader, !options->skip_validation && !options->rehearse, true, error) &&
           steps_run_phase(loader, catalog, PHASE_ACCESS, error) && check_final_outline(loader, error) &&
           control_save(loader, loader->session, CONTROL_MAIN, json_pack("{sb}", "finished", true), error);
}
