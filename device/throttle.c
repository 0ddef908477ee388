#include "device/throttle.h"

#include "base/cancel.h"

enum {
    SLICES_PER_S = 20,
    /* Unused time that may be made up for, so that oversleeping and short pauses do not lower the rate. */
    CREDIT_US = 100 * 1000,
};

struct Throttle {
    uint64_t bytes_per_s;
    GMutex lock;
    gint64 booked_until_us;
};

Throttle *throttle_new(uint64_t bytes_per_s)
{
    Throttle *throttle = g_new0(Throttle, 1);

    throttle->bytes_per_s = bytes_per_s;
    throttle->booked_until_us = g_get_monotonic_time();
    g_mutex_init(&throttle->lock);
    return throttle;
}

void throttle_free(Throttle *throttle)
{
    if (!throttle)
        return;
    g_mutex_clear(&throttle->lock);
    g_free(throttle);
}

bool throttle_take(Throttle *throttle, size_t *size, GError **error)
{
    if (!throttle)
        return true;

    uint64_t slice = MAX(throttle->bytes_per_s / SLICES_PER_S, 1);
    *size = MIN(*size, slice);
    gint64 cost_us = (gint64)((double)*size * G_USEC_PER_SEC / (double)throttle->bytes_per_s);
    gint64 now_us = g_get_monotonic_time();

    g_mutex_lock(&throttle->lock);
    throttle->booked_until_us = MAX(throttle->booked_until_us, now_us - CREDIT_US) + cost_us;
    gint64 wait_ms = (throttle->booked_until_us - now_us) / 1000;
    g_mutex_unlock(&throttle->lock);

    return wait_ms <= 0 || cancel_sleep(NULL, (unsigned)wait_ms, error);
}
