/* status and cleanup. */
#include "remote-loader/loader_internal.h"

#include <ftw.h>
#include <stdio.h>

static const char *const state_names[] = {
    [TABLE_STALE] = "waiting for its copy", [TABLE_MARKED] = "loading",  [TABLE_LOADING] = "loading",
    [TABLE_INDEXING] = "indexing",          [TABLE_CURRENT] = "current", [TABLE_SUSPENDED] = "suspended",
    [TABLE_PARTIAL] = "partly loaded",
};

static json_t *describe_table(Loader *loader, const Table *table, bool *loading)
{
    g_autoptr(json_t) record = table_record(loader, table);
    g_autofree char *label = table_label(table);
    g_autofree char *differences = describe_differences(record);
    TableState state = MIN(table_state(loader, table), TABLE_PARTIAL);
    bool awaits_cutover =
        table->why_not_streamed && !json_object_get(loader->main, "end") && !loader_is_full_load(loader);

    *loading |= (state >= TABLE_MARKED && state <= TABLE_INDEXING) || state == TABLE_PARTIAL;
    return json_pack(
        "{ss sb ss ss? ss?}", "name", label, "current", state == TABLE_CURRENT && !awaits_cutover, "state",
        state == TABLE_CURRENT && awaits_cutover ? "copied again at cutover" : state_names[state],
        "validation", differences ? "differs" : json_get_string(record, "validation"), "differences",
        differences);
}

bool loader_status(const LoaderOptions *options, json_t *result, GError **error)
{
    g_autoptr(Loader) loader = loader_open(options, false, result, error);
    const char *key = NULL;
    json_t *entry = NULL;

    if (!loader)
        return false;
    json_object_update_new(result, json_pack("{ss s[] s[]}", "state", "not started", "tables", "rejected"));
    if (!loader->catalog)
        return true;

    json_t *main = loader->main;
    bool loading = !json_object_get(main, "link");
    FOR_EACH (Table, table, loader->catalog->tables)
        json_array_append_new(json_object_get(result, "tables"), describe_table(loader, table, &loading));

    g_autofree char *applied = loader_applied(loader);
    json_object_update_new(
        result,
        json_pack("{ss sO ss? sO? sO? sO? sb sb sO?}", "state",
                  json_get_bool(main, "finished") ? "finished"
                  : loading                       ? "loading"
                                                  : "replaying",
                  "migration", json_object_get(main, "migration"), "applied", applied, "heard",
                  json_object_get(main, "heard"), "waiting", json_object_get(main, "waiting"), "validation",
                  json_object_get(main, "validation"), "ended", json_object_get(main, "end") != NULL,
                  "rehearsal", json_get_bool(main, "rehearsal"), "receipt",
                  json_get_bool(main, "finished") ? json_object_get(json_object_get(main, "end"), "receipt")
                                                  : NULL));

    g_autoptr(json_t) rejected = loader->ops->control_read(loader->session, CONTROL_REJECTED, error);
    json_object_foreach (rejected, key, entry)
        json_array_append(json_object_get(result, "rejected"), entry);
    return rejected && json_object_set_new(result, "left_behind", list_left_behind(loader, error)) == 0;
}

/* What was taken off an existing schema goes back on, even if the migration is given up. */
static bool restore_obstacles(Loader *loader, GError **error)
{
    g_autoptr(Catalog) obstacles = loader_obstacles(loader, error);

    if (!obstacles)
        return false;
    FOR_EACH (Object, object, obstacles->objects)
        if (step_is_done(loader, object, STEP_DROP) &&
            !step_run(loader, loader->session, object, STEP_CREATE, error) &&
            !error_absorb(error, ERROR_NOT_FOUND))
            return false;
    return true;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int type G_GNUC_UNUSED,
                        struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

bool loader_clean_up(const LoaderOptions *options, json_t *result, GError **error)
{
    g_autoptr(Loader) loader = loader_open(options, true, result, error);

    if (!loader || !loader->catalog)
        return loader && (!loader->session || loader->ops->control_drop(loader->session, error));
    if (!json_get_bool(loader->main, "finished") && !options->abandon) {
        error_set(error, ERROR_FAILED, "the target is not finished");
        return fail_hint(
            error, "Run `dbferry cutover target` first. To give the migration up for good, add --abandon.");
    }

    if (!restore_obstacles(loader, error) || (!options->abandon && !validate_constraints(loader, error)) ||
        json_object_set_new(result, "left_behind", list_left_behind(loader, error)) != 0)
        return false;

    g_autofree char *aside = loader_aside_folder(loader);
    nftw(aside, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return loader->ops->control_drop(loader->session, error);
}
