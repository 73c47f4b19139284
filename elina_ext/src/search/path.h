/* The splits that lead to a branch, as restrictions on the optimiser's lanes. */
#ifndef EL_SEARCH_PATH_H
#define EL_SEARCH_PATH_H

#include "optimiser/optimiser.h"
#include "search/tree.h"

/* One thread's view of one branch. Starts as all zeros. */
typedef struct {
    size_t count;
    uint32_t *split; /* the unstable neurons that the branch has split */
    bool *is_split;  /* for each unstable neuron */
    el_part *parts;  /* likewise, where it is split: within its present bounds */
} el_path;

el_status el_path_make(el_path *path, const el_units *units);
void el_path_free(el_path *path);

/* Reads a branch. False if its splits leave no point within the present bounds. A split of a neuron
 * that is no longer unstable is left out, which only makes the branch larger. */
bool el_path_read(el_path *path, const el_units *units, const el_branch *branch);

static inline el_part el_path_part(const el_path *path, const el_units *units, size_t unstable)
{
    return path->is_split[unstable] ? path->parts[unstable]
                                    : (el_part){.range = *el_unstable_bounds(units, unstable)};
}

/* Keeps `count` lanes from `first` on to the branch. */
el_status el_path_apply(const el_path *path, el_optimiser *optimiser, size_t first, size_t count);

#endif
