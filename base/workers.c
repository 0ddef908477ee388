#include "base/workers.h"

#include "base/bytes.h"

struct Workers {
    const WorkerOps *ops;
    void *context;
    Cancel *cancel;
    Cancel own_cancel;
    unsigned limit;
    GMutex lock;
    GCond changed;
    GPtrArray *threads;
    GQueue queue;
    unsigned running;
    bool closing;
    GError *failure;
};

/* A cancellation is only the echo of a failure, so the real cause replaces it. */
static void record_failure(Workers *workers, GError *failure)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workers->lock);

    if (error_is(workers->failure, ERROR_CANCELLED))
        g_clear_error(&workers->failure);
    if (workers->failure)
        g_error_free(failure);
    else
        workers->failure = failure;
    cancel_request(workers->cancel);
}

static void *next_task(Workers *workers, bool finished_one)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workers->lock);

    if (finished_one && --workers->running == 0)
        g_cond_broadcast(&workers->changed);
    while (!workers->queue.length && !(workers->closing && !workers->running))
        g_cond_wait(&workers->changed, &workers->lock);

    void *task = g_queue_pop_head(&workers->queue);
    workers->running += task != NULL;
    return task;
}

static void *work(void *data)
{
    Workers *workers = data;
    void *local = NULL;
    GError *failure = NULL;

    for (void *task = next_task(workers, false); task; task = next_task(workers, true)) {
        if (!cancel_check(workers->cancel, &failure) ||
            !workers->ops->run(workers, workers->context, &local, task, &failure))
            record_failure(workers, g_steal_pointer(&failure));
        if (workers->ops->free_task)
            workers->ops->free_task(task);
    }
    if (local && workers->ops->leave && !workers->ops->leave(workers->context, local, &failure))
        record_failure(workers, failure);
    return NULL;
}

Workers *workers_new(unsigned count, const WorkerOps *ops, void *context, Cancel *cancel)
{
    Workers *workers = g_new0(Workers, 1);

    workers->ops = ops;
    workers->context = context;
    workers->cancel = cancel ? cancel : &workers->own_cancel;
    workers->limit = count;
    workers->threads = g_ptr_array_new();
    g_mutex_init(&workers->lock);
    g_cond_init(&workers->changed);
    return workers;
}

void workers_add(Workers *workers, void *task)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workers->lock);

    g_queue_push_tail(&workers->queue, task);
    if (workers->threads->len < MIN(workers->limit, workers->running + workers->queue.length))
        g_ptr_array_add(workers->threads, g_thread_new("worker", work, workers));
    g_cond_broadcast(&workers->changed);
}

bool workers_idle(Workers *workers)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workers->lock);

    return !workers->running && !workers->queue.length;
}

bool workers_finish(Workers *workers, GError **error)
{
    g_mutex_lock(&workers->lock);
    workers->closing = true;
    g_cond_broadcast(&workers->changed);
    while (workers->running || workers->queue.length)
        g_cond_wait(&workers->changed, &workers->lock);
    g_mutex_unlock(&workers->lock);
    FOR_EACH (GThread, thread, workers->threads)
        g_thread_join(thread);

    bool succeeded = !workers->failure;
    if (!succeeded)
        g_propagate_error(error, workers->failure);
    g_ptr_array_unref(workers->threads);
    g_mutex_clear(&workers->lock);
    g_cond_clear(&workers->changed);
    g_free(workers);
    return succeeded;
}
