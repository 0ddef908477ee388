#include "base/outage.h"

#include "base/report.h"

enum { FIRST_PAUSE_MS = 500, LONGEST_PAUSE_MS = 60000 };

bool outage_sit_out(Outage *outage, GError **error)
{
    if (!error_is(*error, ERROR_UNREACHABLE))
        return false;

    g_autofree char *cause = error_cause(*error);
    bool is_new = !outage->pause_ms || clock_ms() - outage->retried_ms > LONGEST_PAUSE_MS;
    outage->pause_ms = is_new ? FIRST_PAUSE_MS : MIN(outage->pause_ms * 2, LONGEST_PAUSE_MS);
    report_warning("%s; trying again in %g s", cause, outage->pause_ms / 1000.0);
    g_clear_error(error);
    outage->retried_ms = clock_ms() + outage->pause_ms;
    return cancel_sleep(NULL, outage->pause_ms, NULL);
}
