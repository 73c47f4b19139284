#include "search/queue.h"

#include "support/parallel.h"

#include <pthread.h>
#include <stdlib.h>

static const size_t MEMORY_LIMIT = (size_t)1 << 30;

struct el_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    el_branch **heap;
    size_t count, capacity, bytes, clock;
    size_t busy; /* threads that are expanding branches */
    bool given_up;

    size_t batch;
    el_expand expand;
    void *context;
};

static bool before(const el_branch *a, const el_branch *b)
{
    return a->age != b->age ? a->age > b->age : a->urgency > b->urgency;
}

static bool push(el_queue *queue, el_branch *branch)
{
    if (queue->count == queue->capacity) {
        el_branch **heap = realloc(queue->heap, (2 * queue->capacity + 64) * sizeof *heap);
        if (!heap)
            return false;
        queue->heap = heap;
        queue->capacity = 2 * queue->capacity + 64;
    }
    queue->bytes += branch->bytes;
    queue->given_up |= queue->bytes > MEMORY_LIMIT;
    branch->age = queue->bytes > MEMORY_LIMIT / 2 ? ++queue->clock : 0;
    size_t at = queue->count++;
    for (; at > 0 && before(branch, queue->heap[(at - 1) / 2]); at = (at - 1) / 2)
        queue->heap[at] = queue->heap[(at - 1) / 2];
    queue->heap[at] = branch;
    return true;
}

static el_branch *pop(el_queue *queue)
{
    el_branch **heap = queue->heap, *top = heap[0], *moved = heap[--queue->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        child += child + 1 < queue->count && before(heap[child + 1], heap[child]);
        if (!before(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    queue->bytes -= top->bytes;
    return top;
}

el_status el_queue_add(el_queue *queue, el_branch *branch)
{
    pthread_mutex_lock(&queue->lock);
    bool added = branch && push(queue, branch);
    queue->given_up |= !added;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    if (!added)
        free(branch);
    return added ? EL_OK : EL_ERROR_MEMORY;
}

void el_queue_give_up(el_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->given_up = true;
    pthread_mutex_unlock(&queue->lock);
}

static el_status serve(void *context, size_t index, size_t worker)
{
    (void)index;
    el_queue *queue = context;
    el_status status = EL_OK;
    pthread_mutex_lock(&queue->lock);
    while (!queue->given_up && (queue->count || queue->busy)) {
        if (!queue->count) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        el_branch *taken[EL_MAX_BATCH];
        size_t count = 0;
        while (count < queue->batch && queue->count)
            taken[count++] = pop(queue);
        queue->busy++;
        pthread_mutex_unlock(&queue->lock);
        status = queue->expand(queue->context, queue, taken, count, worker);
        while (count)
            free(taken[--count]);
        pthread_mutex_lock(&queue->lock);
        queue->busy--;
        queue->given_up |= status != EL_OK;
    }
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

el_status el_queue_run(el_branch *root, size_t threads, size_t batch, el_expand expand,
                       void *context, bool *closed)
{
    el_queue queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER,
                      .batch = batch, .expand = expand, .context = context};
    el_status status = el_queue_add(&queue, root);
    if (status == EL_OK)
        status = el_run_nested_jobs(threads, threads, serve, &queue);
    *closed = status == EL_OK && !queue.given_up && queue.count == 0;
    while (queue.count)
        free(queue.heap[--queue.count]);
    free(queue.heap);
    pthread_cond_destroy(&queue.changed);
    pthread_mutex_destroy(&queue.lock);
    return status;
}
