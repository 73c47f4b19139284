#include "search/handover.h"

#include "search/program.h"

#include <stdlib.h>

/* Counting the open neurons costs a fifth of an analysis, and they thin out slowly. */
enum { WAIT = 2 };

/* Rough costs in cycles: of one analysis for each node and block of rows, and for each neuron; of a
 * sweep for each multiply-add of its program, and for each row. */
static const double NODE_CYCLES = 500, NEURON_CYCLES = 60, TERM_CYCLES = 16, ROW_CYCLES = 1500;
/* A swarm's lanes are taken to start with this many boxes in so many sweeps. */
static const double FIRST_BOXES = 16 * 16, FIRST_SWEEPS = 16;
/* A swarm keeps open the neurons that smaller boxes would settle, so it must promise this much. */
static const double ADVANTAGE = 2;

el_box_layout el_lay_out_boxes(el_problem *problem, el_swarm_record *record)
{
    const el_region *region = problem->region;
    el_box_layout layout = {problem, record, el_neuron_count(problem->network), 0, 0, {0}};
    layout.bytes = sizeof(el_box_header) + (region->dimension + layout.neurons) * sizeof(el_itv) +
                   (problem->property->clause_count + 7) / 8 * 8;
    for (uint32_t i = 0; i < region->dimension; i++)
        if (region->coordinates[i].lo < region->coordinates[i].hi &&
            layout.varying++ < EL_SWARM_LIMIT)
            layout.coordinates[layout.varying - 1] = i;
    return layout;
}

el_box el_box_of(const el_box_layout *layout, const el_branch *branch)
{
    el_itv *coordinates = (el_itv *)((el_box_header *)branch->state + 1);
    el_itv *known = coordinates + layout->problem->region->dimension;
    return (el_box){coordinates, known, (bool *)(known + layout->neurons)};
}

static el_small_box *small_box(const el_box_layout *layout, const el_branch *branch, size_t index)
{
    size_t offset = layout->bytes + index * el_small_box_bytes(layout->varying);
    return (el_small_box *)((char *)branch->state + offset);
}

el_branch *el_box_child(const el_box_layout *layout, el_branch **made, el_branch *parent,
                        el_split split, double share, size_t count)
{
    el_branch *child = el_branch_new(made, parent, split, share,
                                     layout->bytes + count * el_small_box_bytes(layout->varying));
    if (child) {
        el_box_header *header = memcpy(child->state, parent->state, layout->bytes);
        *header = (el_box_header){header->wait - (header->wait > 0), count};
        child->urgency = parent->urgency;
    }
    return child;
}

static double dense_work(const el_box_layout *layout, size_t open_count)
{
    double open = (double)open_count + 1;
    return open * open * (open / 6 + (double)layout->varying / 2);
}

bool el_suits_swarm(const el_box_layout *layout, el_branch *branch, el_analysis *analysis)
{
    const el_problem *problem = layout->problem;
    el_box_header *header = branch->state;
    if (header->wait || layout->varying > EL_SWARM_LIMIT || problem->without & EL_SEARCH_NO_SWARM ||
        !analysis)
        return false;
    header->wait = WAIT + 1;
    size_t clauses = 0, open = el_count_open_neurons(analysis);
    for (size_t c = 0; c < problem->property->clause_count; c++)
        clauses += el_box_of(layout, branch).open[c];
    if (open == SIZE_MAX || clauses > EL_SWARM_LIMIT)
        return false;
    const el_network *network = problem->network;
    const el_swarm_record *record = layout->record;
    double rows = (double)open + 8, density = record->density > 0 ? record->density : 0.25;
    double alone = rows * network->nodes[el_last_node(network)]->work / 16 +
                   NODE_CYCLES * (double)network->count * (3 + rows / 16) +
                   NEURON_CYCLES * (double)layout->neurons;
    double sweep = TERM_CYCLES * density * dense_work(layout, open) + ROW_CYCLES * rows;
    double boxes = ((double)record->boxes + FIRST_BOXES) / ((double)record->sweeps + FIRST_SWEEPS);
    return ADVANTAGE * sweep < boxes * alone;
}

/* The branch's small boxes, within its box as that is now, or else that box itself. */
static el_status fill(const el_box_layout *layout, const el_branch *branch, el_swarm *swarm)
{
    const el_itv *hull = el_box_of(layout, branch).coordinates;
    size_t count = ((const el_box_header *)branch->state)->count;
    for (size_t k = 0; k < count + !count; k++) {
        el_small_box *box = el_swarm_push(swarm);
        if (!box)
            return EL_ERROR_MEMORY;
        const el_small_box *old = count ? small_box(layout, branch, k) : NULL;
        *box = (el_small_box){old ? old->share : 1, branch->bound, 0, old ? old->depth : 0};
        bool empty = false;
        for (size_t i = 0; i < swarm->inputs; i++) {
            el_itv whole = hull[swarm->coordinates[i]];
            box->ranges[i] = old ? el_itv_meet(old->ranges[i], whole) : whole;
            empty |= box->ranges[i].lo > box->ranges[i].hi;
        }
        swarm->count -= empty;
    }
    return EL_OK;
}

/* A child for the boxes first, first + step and so on before `end`. One box needs no list. */
static el_status gather(const el_box_layout *layout, el_branch *branch, const el_swarm *swarm,
                        size_t first, size_t step, size_t end, el_branch **made, double *left)
{
    size_t count = (end - first + step - 1) / step;
    double share = 0, bound = 0;
    for (size_t k = first; k < end; k += step) {
        share += el_swarm_box(swarm, k)->share;
        bound = el_greater(el_swarm_box(swarm, k)->bound, bound);
    }
    el_branch *child = el_box_child(layout, made, branch, (el_split){.node = EL_NO_SPLIT}, share,
                                    count > 1 ? count : 0);
    if (!child)
        return EL_ERROR_MEMORY;
    child->bound = bound;
    *left += share;
    el_itv *hull = el_box_of(layout, child).coordinates;
    for (size_t k = 0; k < count; k++) {
        const el_small_box *box = el_swarm_box(swarm, first + k * step);
        for (size_t i = 0; i < swarm->inputs; i++) {
            el_itv *range = &hull[swarm->coordinates[i]];
            *range = k ? el_itv_join(*range, box->ranges[i]) : box->ranges[i];
        }
        if (count > 1)
            ((el_small_box *)memcpy(small_box(layout, child, k), box,
                                    el_small_box_bytes(swarm->inputs)))
                ->share /= share;
    }
    return EL_OK;
}

/* What a swarm gave up goes back box by box. The rest is shared between two, for other threads. */
static el_status take_back(const el_box_layout *layout, el_branch *branch, const el_swarm *swarm,
                           el_branch **made)
{
    el_status status = EL_OK;
    double left = 0;
    ((el_box_header *)branch->state)->wait = 2 * WAIT;
    for (size_t k = 0; status == EL_OK && k < swarm->given; k++)
        status = gather(layout, branch, swarm, k, 1, k + 1, made, &left);
    for (size_t k = swarm->given; status == EL_OK && k < swarm->count && k < swarm->given + 2; k++)
        status = gather(layout, branch, swarm, k, 2, swarm->count, made, &left);
    el_branch *settled = el_branch_new(made, branch, (el_split){.node = EL_NO_SPLIT},
                                       el_greater(1 - left, 0), 0);
    if (!settled)
        return EL_ERROR_MEMORY;
    settled->fate = EL_CLOSED;
    settled->inner = swarm->made;
    branch->fate = EL_SPLIT;
    return status;
}

el_status el_hand_over(const el_box_layout *layout, el_examiner *examiner, el_branch *branch,
                       double until, el_branch **made)
{
    el_box box = el_box_of(layout, branch);
    el_swarm swarm = {.inputs = layout->varying, .coordinates = layout->coordinates};
    el_analysis *analysis = NULL;
    el_status status = fill(layout, branch, &swarm);
    if (status == EL_OK)
        status = el_examine_widely(examiner, layout->problem, box, &analysis);
    size_t open = status == EL_OK ? el_count_open_neurons(analysis) : SIZE_MAX;
    if (open == SIZE_MAX) {
        swarm.given = swarm.count;
    } else {
        status = el_swarm_run(&swarm, layout->problem, analysis, box.open, until);
        layout->record->density = swarm.work / dense_work(layout, open);
        layout->record->boxes += swarm.made + 1;
        layout->record->sweeps += swarm.sweeps;
    }
    if (status == EL_OK)
        status = take_back(layout, branch, &swarm, made);
    free(swarm.boxes);
    return status;
}
