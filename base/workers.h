/* Runs tasks on a few threads, in the order given. The first failure cancels the rest. */
#pragma once

#include "base/cancel.h"

typedef struct Workers Workers;

typedef struct {
    /* `local` is the thread's own slot, NULL at first: a place for its connection. */
    bool (*run)(Workers *workers, void *context, void **local, void *task, GError **error);
    /* Optional. Called once for each slot that was filled, also after a failure. */
    bool (*leave)(void *context, void *local, GError **error);
    GDestroyNotify free_task; /* optional */
} WorkerOps;

/* Borrows everything. `cancel` is requested when a task fails; it may be NULL. */
Workers *workers_new(unsigned count, const WorkerOps *ops, void *context, Cancel *cancel);
/* Takes the task. Tasks may add further ones. */
void workers_add(Workers *workers, void *task);
/* Whether no task is queued or running. */
bool workers_idle(Workers *workers);
/* Waits for all tasks, frees the workers and reports the failure that came first. */
bool workers_finish(Workers *workers, GError **error);
