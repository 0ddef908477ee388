/* Asks work to stop. Every wait in the program checks one of these several times a second. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

typedef struct {
    atomic_bool requested;
} Cancel;

/* Set by SIGINT and SIGTERM. It cancels everything, so a NULL Cancel still hears it. */
extern Cancel cancel_by_signal;

static inline void cancel_request(Cancel *cancel)
{
    atomic_store(&cancel->requested, true);
}

static inline bool cancel_requested(const Cancel *cancel)
{
    return atomic_load(&cancel_by_signal.requested) || (cancel && atomic_load(&cancel->requested));
}

/* Both fail with ERROR_CANCELLED once a stop was asked for. */
bool cancel_check(const Cancel *cancel, GError **error);
bool cancel_sleep(const Cancel *cancel, unsigned duration_ms, GError **error);

/* Milliseconds on a clock that never jumps. */
static inline gint64 clock_ms(void)
{
    return g_get_monotonic_time() / 1000;
}
