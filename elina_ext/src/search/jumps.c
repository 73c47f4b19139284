#include "search/jumps.h"

/* Below a jump, at it and above it. */
enum { SIDES = 3 };

typedef struct {
    el_itv source, value;
} side;

/* Every point of x is in the source of a side that has its value. Returns their number, or 0 if a
 * value is no point, as where x holds several jumps. */
static size_t sides_of(el_function f, el_itv x, side sides[SIDES])
{
    double at = el_jump_point(f, x);
    el_itv below = {x.lo, at}, above = {at, x.hi}, there = el_itv_point(at);
    size_t count = 0;
    if (!(x.lo <= at && at <= x.hi && fabs(at) < 0x1p52))
        return 0;
    if (x.lo < at)
        sides[count++] = (side){below, el_range(f, el_without_ends(f, below, false, true))};
    if (at < x.hi)
        sides[count++] = (side){above, el_range(f, el_without_ends(f, above, true, false))};
    sides[count++] = (side){there, el_range(f, there)};
    bool shared = false;
    for (size_t k = 0; k < count; k++) {
        if (sides[k].value.lo != sides[k].value.hi)
            return 0;
        shared |= k + 1 < count && sides[k].value.lo == sides[count - 1].value.lo;
    }
    return count - shared;
}

/* Only the first layer with values in doubt counts: the later ones follow from it. As a rule, no
 * more of its jumps meet in a point than the box has dimensions. So while there are more, halving
 * still parts them. A runtime's value need not be the function's, and is never split. */
el_jumps el_find_jumps(const el_box_layout *layout, const el_branch *branch,
                       const el_analysis *analysis)
{
    el_jumps found = {0};
    size_t doubtful = 0;
    bool steps = false;
    for (size_t n = 1; analysis && !doubtful && n < analysis->network->count; n++) {
        const el_node *node = analysis->network->nodes[n];
        if (!node->op->function || !el_is_step(node->op->function(node, 0)))
            continue;
        steps = true;
        for (size_t i = 0; i < node->size && doubtful <= layout->varying; i++) {
            el_function f = node->op->function(node, i);
            el_itv x = analysis->layers[node->sources[0]].bounds[i];
            el_itv y = analysis->layers[n].bounds[i];
            side sides[SIDES];
            if (isnan(el_jump_point(f, x)))
                continue;
            found.any = true;
            doubtful += y.lo < y.hi;
            if (y.lo < y.hi && !found.splits && sides_of(f, x, sides))
                found = (el_jumps){.any = true, .splits = true, .node = n, .neuron = i};
        }
    }
    for (; steps && !doubtful && !found.held && branch; branch = branch->parent)
        found.held = branch->split.node < EL_COORDINATE;
    found.any |= found.held;
    found.splits &= doubtful <= layout->varying && !layout->problem->options.float32_runtime;
    return found;
}

static size_t place_of(const el_network *network, size_t node, size_t neuron)
{
    for (size_t n = 0; n < node; n++)
        neuron += network->nodes[n]->size;
    return neuron;
}

el_status el_split_at_jump(const el_box_layout *layout, el_jumps jumps, el_branch *branch,
                           el_branch **made)
{
    const el_network *network = layout->problem->network;
    const el_node *node = network->nodes[jumps.node];
    size_t source = place_of(network, node->sources[0], jumps.neuron);
    side sides[SIDES];
    size_t count = sides_of(node->op->function(node, jumps.neuron),
                            el_box_of(layout, branch).known[source], sides);
    for (size_t k = 0; k < count; k++) {
        el_split split = {jumps.node, (uint32_t)jumps.neuron, {.range = sides[k].value}};
        el_branch *child = el_box_child(layout, made, branch, split, 1 / (double)count, 0);
        if (!child)
            return EL_ERROR_MEMORY;
        el_box box = el_box_of(layout, child);
        box.known[source] = sides[k].source;
        box.known[place_of(network, jumps.node, jumps.neuron)] = sides[k].value;
    }
    branch->fate = count ? EL_SPLIT : branch->fate;
    return EL_OK;
}
