#include "search/tree.h"

#include "support/clock.h"
#include "support/parallel.h"

#include <pthread.h>
#include <stdlib.h>

/* The most urgent leaf comes first. Past this many bytes of open leaves the newest does, which
 * closes them as fast as they are made. */
static const size_t DEPTH_FIRST_BYTES = (size_t)256 << 20;
/* Past this many, a new leaf is stuck, and keeps no state. */
static const size_t MOST_BYTES = (size_t)1 << 30;

el_branch *el_branch_new(el_branch **made, el_branch *parent, el_split split, double share,
                         size_t bytes)
{
    el_branch *branch = malloc(sizeof *branch);
    void *state = bytes ? malloc(bytes) : NULL;
    if (!branch || (bytes && !state)) {
        free(branch);
        free(state);
        return NULL;
    }
    *branch = (el_branch){.parent = parent, .split = split, .state = state, .bytes = bytes,
                          .bound = parent ? parent->bound : INFINITY,
                          .share = parent ? share * parent->share : 1, .next = made ? *made : NULL};
    if (made)
        *made = branch;
    return branch;
}

static void drop_state(el_branch *branch)
{
    free(branch->state);
    branch->state = NULL;
    branch->bytes = 0;
}

/* Frees a leaf, and the ancestors that have no other. */
static void prune(el_branch *branch)
{
    while (branch) {
        el_branch *parent = branch->parent;
        free(branch->state);
        free(branch);
        branch = parent && --parent->children == 0 ? parent : NULL;
    }
}

static void prune_list(el_branch *list)
{
    for (el_branch *next; list; list = next) {
        next = list->next;
        prune(list);
    }
}

static bool before(const el_branch *a, const el_branch *b)
{
    return a->age != b->age ? a->age > b->age : a->urgency > b->urgency;
}

static void set_aside(el_branch **list, el_branch *branch)
{
    branch->next = *list;
    *list = branch;
}

static el_status push(el_tree *tree, el_branch *branch)
{
    if (tree->count == tree->capacity) {
        el_branch **heap = realloc(tree->heap, (2 * tree->capacity + 64) * sizeof *heap);
        if (!heap) {
            set_aside(&tree->stuck, branch);
            return EL_ERROR_MEMORY;
        }
        tree->heap = heap;
        tree->capacity = 2 * tree->capacity + 64;
    }
    tree->bytes += sizeof *branch + branch->bytes;
    branch->fate = EL_OPEN;
    branch->age = tree->bytes > DEPTH_FIRST_BYTES ? ++tree->clock : 0;
    size_t at = tree->count++;
    for (; at > 0 && before(branch, tree->heap[(at - 1) / 2]); at = (at - 1) / 2)
        tree->heap[at] = tree->heap[(at - 1) / 2];
    tree->heap[at] = branch;
    return EL_OK;
}

static el_branch *pop(el_tree *tree)
{
    el_branch **heap = tree->heap, *top = heap[0], *moved = heap[--tree->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < tree->count; at = child) {
        child += child + 1 < tree->count && before(heap[child + 1], heap[child]);
        if (!before(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    tree->bytes -= sizeof *top + top->bytes;
    return top;
}

/* Puts a leaf where its fate says. */
static el_status file(el_tree *tree, el_branch *leaf)
{
    if (leaf->fate == EL_CLOSED) {
        tree->closed_share += leaf->share;
        prune(leaf);
    } else if (leaf->fate == EL_OPEN && tree->bytes < MOST_BYTES) {
        return push(tree, leaf);
    } else {
        drop_state(leaf);
        set_aside(&tree->stuck, leaf);
    }
    return EL_OK;
}

el_status el_tree_plant(el_tree *tree, el_branch *root)
{
    tree->planted = root;
    return root ? push(tree, root) : EL_ERROR_MEMORY;
}

void el_tree_free(el_tree *tree)
{
    while (tree->count)
        prune(tree->heap[--tree->count]);
    prune_list(tree->stuck);
    free(tree->heap);
    *tree = (el_tree){0};
}

el_status el_tree_reopen(el_tree *tree)
{
    el_status status = EL_OK;
    while (status == EL_OK && tree->stuck) {
        el_branch *leaf = tree->stuck;
        tree->stuck = leaf->next;
        status = push(tree, leaf);
    }
    return status;
}

double el_tree_bound(const el_tree *tree)
{
    double bound = tree->planted ? 0 : INFINITY;
    for (size_t at = 0; at < tree->count; at++)
        bound = el_greater(tree->heap[at]->bound, bound);
    for (const el_branch *leaf = tree->stuck; leaf; leaf = leaf->next)
        bound = el_greater(leaf->bound, bound);
    return bound;
}

/* Takes in what an executor made of a batch, or with `failed` puts the batch back. */
static el_status take_in(el_tree *tree, size_t count, el_branch **batch, el_branch *made,
                         bool failed)
{
    el_status status = EL_OK;
    for (el_branch *child = made; !failed && child; child = child->next)
        child->parent->children++;
    for (size_t k = 0; k < count; k++) {
        el_branch *branch = batch[k];
        if (!failed && branch->children) {
            drop_state(branch);
            continue;
        }
        branch->fate = failed ? EL_OPEN : branch->fate == EL_SPLIT ? EL_STUCK : branch->fate;
        status = file(tree, branch) != EL_OK ? EL_ERROR_MEMORY : status;
    }
    for (el_branch *child = made, *next; child; child = next) {
        next = child->next;
        if (failed) {
            child->parent = NULL;
            prune(child);
        } else {
            tree->branches += child->inner + (child->split.node != EL_NO_SPLIT);
            status = file(tree, child) != EL_OK ? EL_ERROR_MEMORY : status;
        }
    }
    return status;
}

typedef struct {
    el_tree *tree;
    const el_executor *executor;
    size_t threads, most_branches;
    double until;
    const _Atomic bool *pause;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t busy; /* threads that are bounding a batch */
    bool ended;
} growth;

static el_status serve(void *context, size_t index, size_t worker)
{
    (void)index;
    growth *g = context;
    el_tree *tree = g->tree;
    el_status status = EL_OK;
    pthread_mutex_lock(&g->lock);
    while (!g->ended && (tree->count || g->busy)) {
        if (!tree->count) {
            pthread_cond_wait(&g->changed, &g->lock);
            continue;
        }
        /* Idle threads get their share of the leaves. */
        el_branch *batch[EL_MAX_LANES], *made = NULL;
        size_t count = 0, idle = g->threads - g->busy, fair = (tree->count + idle - 1) / idle;
        while (count < g->executor->batch && count < fair)
            batch[count++] = pop(tree);
        g->busy++;
        pthread_mutex_unlock(&g->lock);
        status = g->executor->bound(g->executor->context, worker, count, batch, &made);
        pthread_mutex_lock(&g->lock);
        g->busy--;
        el_status filed = take_in(tree, count, batch, made, status != EL_OK);
        status = status == EL_OK ? filed : status;
        g->ended |= status != EL_OK || *g->pause || tree->branches >= g->most_branches ||
                    el_now() >= g->until;
        pthread_cond_broadcast(&g->changed);
    }
    pthread_mutex_unlock(&g->lock);
    return status;
}

el_status el_tree_grow(el_tree *tree, const el_executor *executor, size_t threads, size_t branches,
                       double until, const _Atomic bool *pause)
{
    size_t most = branches < SIZE_MAX - tree->branches ? tree->branches + branches : SIZE_MAX;
    growth g = {tree, executor, threads, most, until, pause,
                .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    el_status status = el_run_nested_jobs(threads, threads, serve, &g);
    pthread_cond_destroy(&g.changed);
    pthread_mutex_destroy(&g.lock);
    return status;
}
