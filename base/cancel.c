#include "base/cancel.h"

enum { SLICE_MS = 20 };

Cancel cancel_by_signal;

bool cancel_check(const Cancel *cancel, GError **error)
{
    if (!cancel_requested(cancel))
        return true;
    error_set(error, ERROR_CANCELLED, "interrupted");
    return fail_hint(error, "Nothing is lost. Run the same command again to go on.");
}

bool cancel_sleep(const Cancel *cancel, unsigned duration_ms, GError **error)
{
    gint64 end_ms = clock_ms() + duration_ms;

    for (gint64 left_ms = duration_ms; left_ms > 0 && !cancel_requested(cancel);
         left_ms = end_ms - clock_ms())
        g_usleep((gulong)MIN(left_ms, SLICE_MS) * 1000);
    return cancel_check(cancel, error);
}
