#include "search/path.h"

#include <stdlib.h>

el_status el_path_make(el_path *path, const el_units *units)
{
    size_t room = units->unstable_count + 1;
    *path = (el_path){0, malloc(room * sizeof *path->split), calloc(room, sizeof(bool)),
                      malloc(room * sizeof *path->parts)};
    return path->split && path->is_split && path->parts ? EL_OK : EL_ERROR_MEMORY;
}

void el_path_free(el_path *path)
{
    free(path->split);
    free(path->is_split);
    free(path->parts);
}

/* Meets a part with bounds, and says whether anything is left. */
static bool meet(el_part *part, el_itv bounds)
{
    part->open_lo &= part->range.lo >= bounds.lo;
    part->open_hi &= part->range.hi <= bounds.hi;
    part->range = el_itv_meet(part->range, bounds);
    return part->range.lo < part->range.hi ||
           (part->range.lo == part->range.hi && !part->open_lo && !part->open_hi);
}

/* The latest split of a neuron lies within the earlier ones. */
bool el_path_read(el_path *path, const el_units *units, const el_branch *branch)
{
    while (path->count)
        path->is_split[path->split[--path->count]] = false;
    for (; branch; branch = branch->parent) {
        el_split split = branch->split;
        if (split.node == EL_NO_SPLIT)
            continue;
        if (!meet(&split.part, units->analysis->layers[split.node].bounds[split.neuron]))
            return false;
        size_t unstable = el_find_unstable(units, split.node, split.neuron);
        if (unstable == EL_NONE || path->is_split[unstable])
            continue;
        path->split[path->count++] = (uint32_t)unstable;
        path->is_split[unstable] = true;
        path->parts[unstable] = split.part;
    }
    return true;
}

el_status el_path_apply(const el_path *path, el_optimiser *optimiser, size_t first, size_t count)
{
    el_status status = EL_OK;
    for (const uint32_t *split = path->split; split < path->split + path->count; split++)
        for (size_t lane = first; status == EL_OK && lane < first + count; lane++)
            status = el_optimiser_restrict(optimiser, *split, lane, path->parts[*split]);
    return status;
}
