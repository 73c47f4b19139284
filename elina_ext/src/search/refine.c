/* Bounds on intermediate neurons with optimised lines. */
#include "domains/blocks.h"
#include "search/search.h"
#include "support/parallel.h"

#include <stdlib.h>

enum { STEPS = 14 };

typedef struct {
    el_search_state *search;
    size_t node;
    el_clause broken;
    el_blocks blocks;
    el_itv *found; /* for each neuron of the blocks; the walks read the analysis meanwhile */
} task;

static el_status refine_block(void *context, size_t block, size_t worker)
{
    const task *t = context;
    el_ascent *ascent = &t->search->ascents[worker];
    size_t first = t->blocks.starts[block], count = t->blocks.starts[block + 1] - first;
    el_goal goal = {.count = 2 * count, .node = t->node, .neurons = t->blocks.neurons + first};
    for (size_t lane = 0; lane < goal.count; lane++)
        goal.clauses[lane] = t->broken;
    el_status status = el_ascent_begin(ascent, &goal);
    if (status == EL_OK)
        status = el_ascent_run(ascent, STEPS, t->broken.end ? 0.12 : 0.25);
    for (size_t j = 0; status == EL_OK && j < count; j++)
        t->found[first + j] = (el_itv){-ascent->best[count + j], ascent->best[j]};
    return status;
}

el_status el_refine_node(el_search_state *search, size_t index, el_clause broken)
{
    el_analysis *analysis = search->analysis;
    const el_node *node = search->network->nodes[index],
                  *source = search->network->nodes[node->source];
    bool assuming = broken.end > broken.first;
    if (source->box_is_best && !assuming)
        return EL_OK;
    el_itv *bounds = analysis->layers[node->source].bounds;
    task t = {search, node->source, broken, .found = malloc(node->size * sizeof(el_itv))};
    bool *chosen = malloc(node->size);
    el_status status = t.found && chosen ? EL_OK : EL_ERROR_MEMORY;
    for (size_t i = 0; status == EL_OK && i < node->size; i++) {
        uint32_t control = search->controls.index[index][i];
        chosen[i] = control != EL_NO_CONTROL && !el_is_affine(el_node_function(node, i), bounds[i]);
    }
    /* A row that starts from the output covers the whole image, so neighbours gain nothing. */
    el_grid grid = assuming ? (el_grid){1, 1, node->size} : source->grid;
    if (status == EL_OK)
        status = el_blocks_make(&t.blocks, analysis->kernel, grid, chosen, 2);
    size_t count = status == EL_OK ? t.blocks.starts[t.blocks.count] : 0;
    if (count) {
        size_t top = assuming ? el_search_last(search) : node->source;
        status = el_run_nested_jobs(el_walk_threads(analysis, top, 4 * STEPS * count),
                                    t.blocks.count, refine_block, &t);
    }
    for (size_t j = 0; status == EL_OK && j < count; j++)
        el_narrow_bounds(analysis, &bounds[t.blocks.neurons[j]], t.found[j]);
    el_blocks_free(&t.blocks);
    free(t.found);
    free(chosen);
    return status == EL_OK && count ? el_controls_refresh(&search->controls, node->source) : status;
}
