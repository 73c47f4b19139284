/* Sharing out independent jobs. */
#ifndef EL_SUPPORT_PARALLEL_H
#define EL_SUPPORT_PARALLEL_H

#include "elina_ext.h"

enum { EL_MAX_THREADS = 256 };

/* Job number `index`. No two jobs with the same `worker` (below the thread count) run at once. */
typedef el_status (*el_job)(void *context, size_t index, size_t worker);

/* Runs jobs 0 to count - 1 on up to `threads` threads, the caller's among them, and returns a
 * failure if any job did; the remaining jobs are then dropped. Each job runs in the environment of
 * el_env_enter, and the caller's is restored. No thread outlives the call, so a fork is safe. */
el_status el_run_jobs(size_t threads, size_t count, el_job job, void *context);

/* The same, for a caller that is in that environment already; on one thread it is a plain loop. */
el_status el_run_nested_jobs(size_t threads, size_t count, el_job job, void *context);

/* The threads that the options allow: at least 1, at most EL_MAX_THREADS. */
size_t el_thread_count(const el_options *options);

#endif
