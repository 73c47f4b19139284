/* With the weight w = -a . p on s, a . y = a . x + w s, and w s is below w times one of the planes.
 * The computed w is off by at most a growth of the sum of |a_i p_i|, and each coefficient of the
 * result by two roundings. */
#include "operators/rank_one.h"

#include "graph/network.h"

el_status el_rank_one_add(el_network *network, const el_operator *op, size_t source, size_t members)
{
    el_node *node = NULL;
    el_status status = members && el_network_node_size(network, source) % members == 0
                           ? el_node_new_like(network, op, 1, &source, &node)
                           : EL_ERROR_ARGUMENT;
    if (status == EL_OK) {
        node->fan_in = node->fan_out = members;
        node->state_bytes =
            (node->size + node->size / members) * sizeof(el_itv) + node->size * sizeof(double);
    }
    return el_network_finish(network, node, status);
}

el_rank_one el_rank_one_of(const el_site *site)
{
    size_t size = site->node->size;
    el_itv *slopes = site->layer->state;
    return (el_rank_one){slopes, slopes + size,
                         (double *)(slopes + size + size / site->node->fan_in)};
}

void el_rank_one_charge(const el_site *site, size_t run, double magnitude)
{
    el_rank_one state = el_rank_one_of(site);
    const el_itv *x = site->sources[0]->bounds;
    size_t members = site->node->fan_in, first = run * members;
    double growth = el_growth(members + 4, el_unit(site->type)), reach = magnitude;
    for (size_t i = first; i < first + members; i++)
        reach += el_times(el_itv_magnitude(state.slopes[i]), el_itv_magnitude(x[i]));
    for (size_t i = first; i < first + members; i++) {
        double cost = growth * (el_itv_magnitude(x[i]) + el_times(fabs(state.shares[i]), reach));
        site->layer->intercepts[i] = el_itv_widen(site->layer->intercepts[i], cost);
        site->layer->noise += cost < INFINITY ? cost / 8 : 0;
    }
    /* An underflow in w is multiplied by s. */
    if (magnitude < INFINITY)
        site->layer->underflow += 2 * (double)members * el_tiny(site->type) * magnitude;
    if (run == 0)
        site->layer->underflow += el_underflow(site, 0);
}

/* Adds a slot times a number of the kernel's type to another. */
static void add_times(const el_workspace *space, const void *in, double factor, void *out)
{
    space->kernel->add_scaled(space->lanes, in, el_itv_point(factor), out);
}

/* The weights w of the runs that the rows touch. */
static el_patch *weigh_runs(const el_site *site, const el_patch *rows)
{
    el_workspace *space = site->space;
    const double *shares = el_rank_one_of(site).shares;
    el_patch *weights = el_patch_new(space, rows->count);
    for (size_t s = 0; weights && s < rows->count; s++) {
        uint32_t run = rows->neurons[s] / (uint32_t)site->node->fan_in;
        if (!weights->count || weights->neurons[weights->count - 1] != run) {
            memset(el_slot(space, weights, weights->count), 0, el_slot_bytes(space));
            weights->neurons[weights->count++] = run;
        }
        add_times(space, el_slot(space, rows, s), -shares[rows->neurons[s]],
                  el_slot(space, weights, weights->count - 1));
    }
    return weights;
}

void el_rank_one_backward(const el_site *site, const el_patch *rows, el_patch *out[],
                          el_constants *constants)
{
    el_workspace *space = site->space;
    el_rank_one state = el_rank_one_of(site);
    size_t members = site->node->fan_in, cursor = 0;
    el_patch *weights = weigh_runs(site, rows);
    el_patch *made = out[0] = weights ? el_patch_new(space, weights->count * members) : NULL;
    if (!made)
        return;
    el_concretise(space, weights, weights->neurons, state.intercepts, constants);
    for (size_t r = 0; r < weights->count; r++)
        for (size_t i = weights->neurons[r] * members, end = i + members; i < end; i++) {
            void *slot = el_slot(space, made, made->count);
            made->neurons[made->count++] = (uint32_t)i;
            memcpy(slot, el_patch_next(space, rows, &cursor, (uint32_t)i), el_slot_bytes(space));
            space->kernel->add_scaled(space->lanes, el_slot(space, weights, r), state.slopes[i],
                                      slot);
        }
    el_patch_release(space, weights);
}

/* With `weights`, s is on the plane that each lane used, and otherwise the linear part above. */
static void apply(const el_site *site, const el_patch *in, const el_patch *weights, el_patch *out)
{
    const el_workspace *space = site->space;
    el_rank_one state = el_rank_one_of(site);
    uint32_t members = (uint32_t)site->node->fan_in;
    for (size_t s = 0, r = 0, ahead = 0, cursor = 0; s < out->count; r++) {
        _Alignas(64) char below[EL_SLOT_BYTES] = {0}, above[EL_SLOT_BYTES] = {0};
        uint32_t run = out->neurons[s] / members;
        for (uint32_t i = run * members; i < (run + 1) * members; i++) {
            const void *x = el_patch_next(space, in, &ahead, i);
            add_times(space, x, state.slopes[i].lo, below);
            add_times(space, x, state.slopes[i].hi, above);
        }
        void *quantity = weights ? el_slot(space, weights, r) : above;
        if (weights)
            space->kernel->follow_lines(space->lanes, below, above, (el_itv){1, 1},
                                        state.intercepts[run], quantity);
        for (; s < out->count && out->neurons[s] / members == run; s++) {
            memcpy(el_slot(space, out, s), el_patch_next(space, in, &cursor, out->neurons[s]),
                   el_slot_bytes(space));
            add_times(space, quantity, -state.shares[out->neurons[s]], el_slot(space, out, s));
        }
    }
}

el_status el_rank_one_forward(const el_site *site, const el_patch *const in[], el_patch *out)
{
    apply(site, in[0], NULL, out);
    return EL_OK;
}

el_status el_rank_one_follow(const el_site *site, const el_patch *const in[], el_patch *rows)
{
    el_patch *weights = weigh_runs(site, rows);
    if (!weights)
        return EL_ERROR_MEMORY;
    apply(site, in[0], weights, rows);
    el_patch_release(site->space, weights);
    return EL_OK;
}
