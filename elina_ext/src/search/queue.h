/* The open branches of a search, shared by its threads.
 *
 * The most urgent branch comes first. Past half of the memory limit, the newest comes first, which
 * empties the queue as fast as it fills; past the limit the search gives up. */
#ifndef EL_SEARCH_QUEUE_H
#define EL_SEARCH_QUEUE_H

#include "elina_ext.h"

/* The start of every branch, which is one block from malloc. */
typedef struct {
    double urgency;
    size_t bytes, age;
} el_branch;

typedef struct el_queue el_queue;

/* Closes each of `count` branches or queues its parts. The branches are freed afterwards. */
typedef el_status (*el_expand)(void *context, el_queue *queue, el_branch **branches, size_t count,
                               size_t worker);

enum { EL_MAX_BATCH = 32 };

/* Expands `root` and all that comes of it, at most `batch` at a time on each thread. *closed is
 * true only if every branch was expanded and the search never gave up. Takes the root over; NULL
 * gives EL_ERROR_MEMORY. Needs FE_UPWARD, and passes it on. */
el_status el_queue_run(el_branch *root, size_t threads, size_t batch, el_expand expand,
                       void *context, bool *closed);

/* Takes the branch over; NULL gives EL_ERROR_MEMORY. */
el_status el_queue_add(el_queue *queue, el_branch *branch);

/* Ends the search, which then proves nothing. */
void el_queue_give_up(el_queue *queue);

#endif
