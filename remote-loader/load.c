/* load and cutover. */
#include "remote-loader/loader_internal.h"

#include "base/outage.h"
#include "base/report.h"

enum {
    MIN_POLL_MS = 100,
    MAX_POLL_MS = 2000,
    IDLE_POLL_MS = 10000,
    LONG_IDLE_MS = 10 * 60 * 1000,
    REFRESH_MS = 30000, /* how soon a new volume is noticed while nothing is known to be missing */
};

/* The device that is here may have to make way for the next, and its changes are needed after that one's
 * rows. */
static void note_waiting(Loader *loader, const GError *why)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *cause = error_cause(why);

    if (loader->stream) {
        g_autofree char *aside = loader_aside_folder(loader);
        if (!stream_set_aside(loader->stream, aside, (uint64_t)json_get_int(loader->main, "link") + 1,
                              &failure)) {
            g_autofree char *reason = error_cause(failure);
            report_warning("could not keep this volume's changes, so it may have to be mounted again: %s",
                           reason);
            g_clear_error(&failure);
        }
    }
    if (json_object_get(loader->main, "catalog") &&
        g_strcmp0(cause, json_get_string(loader->main, "waiting")) != 0)
        control_save(loader, loader->session, CONTROL_MAIN,
                     json_pack("{so}", "waiting", json_readable(cause)), &failure);
}

static bool advance(Loader *loader, GError **error)
{
    if (loader_advance(loader, error))
        return !json_object_get(loader->main, "waiting") ||
               control_save(loader, loader->session, CONTROL_MAIN, json_pack("{sn}", "waiting"), error);
    if (error_is(*error, ERROR_NEEDS_MEDIA))
        note_waiting(loader, *error);
    return false;
}

static bool refresh(Loader *loader, GError **error)
{
    g_autofree char *aside = loader->stream ? loader_aside_folder(loader) : NULL;

    return !loader->stream ||
           (stream_refresh(loader->stream, error) && stream_add_aside(loader->stream, aside, error));
}

/* Asks less often the longer nothing comes, since each look at a bucket costs money. */
static bool await_link(Loader *loader, GError **error)
{
    gint64 since_ms = clock_ms();
    gint64 refreshed_ms = since_ms;
    bool on_medium = false;

    FOR_EACH (Device, device, loader->options->devices)
        on_medium = (on_medium || !device_index) && device->ops->medium;
    for (bool there = false; !there;) {
        gint64 idle_ms = clock_ms() - since_ms;
        gint64 pause_ms =
            idle_ms > LONG_IDLE_MS ? IDLE_POLL_MS : CLAMP(idle_ms / 8, MIN_POLL_MS, MAX_POLL_MS);
        if (!cancel_sleep(NULL, (unsigned)pause_ms, error))
            return false;
        if (clock_ms() - refreshed_ms >= (on_medium ? MAX_POLL_MS : MAX(REFRESH_MS, pause_ms * 10)))
            return refresh(loader, error);
        if (!stream_link_is_there(loader->stream, (uint64_t)json_get_int(loader->main, "link") + 1, &there,
                                  error))
            return false;
    }
    return true;
}

/* Ends with the stream's end record, or a signal. */
static bool follow(Loader *loader, GError **error)
{
    g_autofree char *announced = NULL;
    gint64 announced_ms = 0;

    for (;;) {
        int64_t rows_before = json_get_int(loader->result, "rows");
        bool caught_up = advance(loader, error);
        if (caught_up && json_object_get(loader->main, "end"))
            return true;
        if (!caught_up && !error_is(*error, ERROR_NEEDS_MEDIA))
            return false;

        g_autofree char *cause = caught_up ? g_strdup("further changes") : error_cause(*error);
        /* Whoever swaps the devices must hear that this one is done. */
        if (g_strcmp0(cause, announced) != 0 || json_get_int(loader->result, "rows") != rows_before) {
            report_note("waiting%s %s", caught_up ? " for" : ":", cause);
            announced_ms = clock_ms();
        }
        g_free(announced);
        announced = g_steal_pointer(&cause);
        g_clear_error(error);
        if (caught_up
                ? !await_link(loader, error)
                : !cancel_sleep(
                      NULL, (unsigned)CLAMP((clock_ms() - announced_ms) / 16, MAX_POLL_MS / 2, REFRESH_MS),
                      error) ||
                      !refresh(loader, error))
            return false;
    }
}

static bool summarize(Loader *loader, bool succeeded, GError **error)
{
    g_autofree char *applied = loader_applied(loader);

    json_object_update_new(loader->result, json_pack("{ss? sb sb}", "applied", applied, "ended",
                                                     json_object_get(loader->main, "end") != NULL, "finished",
                                                     json_get_bool(loader->main, "finished")));
    if (!succeeded || !loader->catalog || cancel_requested(NULL))
        return succeeded;
    return json_object_set_new(loader->result, "left_behind", list_left_behind(loader, error)) == 0;
}

/* A target that cannot be reached at the start is more likely a wrong URL than an outage. */
static bool run_loading(const LoaderOptions *options, bool (*work)(Loader *, GError **), json_t *result,
                        GError **error)
{
    Outage outage = {0};

    json_object_update_new(result, json_pack("{si si si}", "rows", 0, "transactions", 0, "changes", 0));
    for (bool reached = false;;) {
        Loader *loader = loader_open(options, true, result, error);
        bool done = loader && summarize(loader, work(loader, error), error);
        reached |= loader != NULL;
        loader_free(loader);
        if (done || !options->follow || !reached || !outage_sit_out(&outage, error))
            return done || (!*error && cancel_check(NULL, error));
    }
}

/* A difference that a later copy in the same run has mended no longer counts. */
static bool check_still_different(Loader *loader, GError **error)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);

    return !loader->found_mismatch || (list_findings(loader, findings, error) &&
                                       (!findings->len || fail_different(loader, findings, error)));
}

static bool load(Loader *loader, GError **error)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);

    if (!(loader->options->follow ? follow(loader, error) : advance(loader, error)))
        return false;
    if (!loader_is_full_load(loader))
        return check_still_different(loader, error);
    if (!json_object_get(loader->main, "end")) {
        error_set(error, ERROR_NEEDS_MEDIA, "the end of this full load has not arrived");
        return fail_hint(error,
                         "Let the export finish, and mount its last device, then rerun the same command.");
    }
    return list_findings(loader, findings, error) &&
           (!findings->len || fail_different(loader, findings, error)) && finish_target(loader, error);
}

bool loader_load(const LoaderOptions *options, json_t *result, GError **error)
{
    return run_loading(options, load, result, error) ||
           (options->follow && error_absorb(error, ERROR_CANCELLED));
}

static void list_unvalidated(Loader *loader)
{
    const json_t *digests = json_object_get(json_object_get(loader->main, "end"), "digests");
    json_t *names = json_array();

    FOR_EACH (Table, table, loader->catalog->tables) {
        g_autofree char *label = table_label(table);
        if (!json_object_get(digests, id_text(table->id).text) ||
            (json_get_bool(loader->main, "skipped_validation") && !table->why_not_streamed))
            json_array_append_new(names, json_string(label));
    }
    json_object_set_new(loader->result, "not_validated", names);
}

/* The comparison comes first: a target that is not finished can still be mended through the stream. */
static bool cut_over(Loader *loader, GError **error)
{
    const LoaderOptions *options = loader->options;
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);

    if (options->rehearse)
        return (json_get_bool(loader->main, "finishing") || advance(loader, error)) &&
               finish_target(loader, error);
    if (!(options->follow ? follow(loader, error) : advance(loader, error)))
        return false;

    const json_t *end = json_object_get(loader->main, "end");
    if (!end) {
        error_set(error, ERROR_NEEDS_MEDIA, "the stream's end record has not arrived");
        return fail_hint(
            error,
            "Run `dbferry cutover source` on the other side, bring what it wrote here, then rerun the same command.");
    }
    if (!json_get_bool(loader->main, "approved") &&
        (!validate_target(loader, end, !options->skip_validation, findings, error) ||
         (findings->len && !fail_different(loader, findings, error)) ||
         !control_save(loader, loader->session, CONTROL_MAIN,
                       json_pack("{sb sb sb}", "approved", true, "finishing", true, "skipped_validation",
                                 options->skip_validation),
                       error)))
        return false;
    list_unvalidated(loader);
    return finish_target(loader, error) &&
           json_object_set(loader->result, "receipt", json_object_get(end, "receipt")) == 0;
}

bool loader_cut_over(const LoaderOptions *options, json_t *result, GError **error)
{
    bool go = run_loading(options, cut_over, result, error);

    json_object_set_new(result, "verdict",
                        json_string(!go                 ? "NO-GO"
                                    : options->rehearse ? "REHEARSAL"
                                                        : "GO"));
    return go;
}
