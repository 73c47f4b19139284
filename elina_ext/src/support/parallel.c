#include "support/parallel.h"

#include "numbers/environment.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    el_job job;
    void *context;
    size_t count;
    atomic_size_t next, workers;
    _Atomic el_status status;
} team;

static void *work(void *argument)
{
    team *all = argument;
    size_t worker = all->workers++;
    fenv_t saved;
    if (!el_env_enter(&saved))
        all->status = EL_ERROR_ENVIRONMENT;
    for (size_t index; all->status == EL_OK && (index = all->next++) < all->count;) {
        el_status status = all->job(all->context, index, worker);
        if (status != EL_OK)
            all->status = status;
    }
    el_env_leave(&saved);
    return NULL;
}

el_status el_run_jobs(size_t threads, size_t count, el_job job, void *context)
{
    team all = {.job = job, .context = context, .count = count};
    pthread_t helpers[EL_MAX_THREADS];
    size_t started = 0;
    /* A thread that cannot be started leaves its share to the others. */
    while (started + 1 < threads && started + 1 < count &&
           pthread_create(&helpers[started], NULL, work, &all) == 0)
        started++;
    work(&all);
    while (started)
        pthread_join(helpers[--started], NULL);
    return all.status;
}

el_status el_run_nested_jobs(size_t threads, size_t count, el_job job, void *context)
{
    if (threads > 1 && count > 1)
        return el_run_jobs(threads, count, job, context);
    el_status status = EL_OK;
    for (size_t index = 0; status == EL_OK && index < count; index++)
        status = job(context, index, 0);
    return status;
}

size_t el_thread_count(const el_options *options)
{
    size_t threads = options->threads;
    return threads == 0 ? 1 : threads < EL_MAX_THREADS ? threads : EL_MAX_THREADS;
}
