/* A copy of neurons that are not negative and add up to 1 in each run.
 *
 * For any p, y_i = x_i - p_i (the run's sum - 1). A row then loses its mean under p, and with it
 * the part of each relaxation's gap that the others of the run must make up for. */
#include "operators/rank_one.h"

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    memcpy(out->values, in[0]->values, node->size * el_slot_bytes(space));
    return EL_OK;
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    (void)node, (void)in;
    out[0] = el_patch_copy(space, rows);
}

static bool defers(const el_node *node, const bool *wanted, bool *source_wanted)
{
    memcpy(source_wanted, wanted, node->size);
    return true;
}

static void enclose_run(const el_site *site, size_t run, double slack)
{
    el_rank_one state = el_rank_one_of(site);
    size_t members = site->node->fan_in, first = run * members;
    const el_itv *source = site->sources[0]->bounds, share = {0, 1 + slack};
    el_itv excess = el_itv_point(-1);
    double total = 0;
    for (size_t i = first; i < first + members; i++) {
        el_narrow(site, i, el_itv_meet(source[i], share));
        excess = el_itv_add(excess, site->layer->bounds[i]);
        total += el_itv_middle(site->layer->bounds[i]);
    }
    excess = el_itv_widen(excess, slack);
    for (size_t i = first; i < first + members; i++) {
        el_itv x = site->layer->bounds[i];
        el_narrow(site, i, (el_itv){-(excess.hi - x.hi), x.lo - excess.lo});
        state.slopes[i] = (el_itv){1, 1};
        state.shares[i] = total > 0 ? el_itv_middle(x) / total : 0;
        el_narrow_slope(site->type, &state.shares[i], 0, 0);
        site->layer->intercepts[i] = el_itv_widen((el_itv){0, 0}, state.shares[i] * slack);
    }
    state.intercepts[run] = el_itv_point(-1);
    el_rank_one_charge(site, run, slack);
}

static el_status enclose(const el_site *site)
{
    size_t members = site->node->fan_in;
    for (size_t run = 0; run < site->node->size / members; run++)
        enclose_run(site, run, site->runtime ? (double)(members + 8) * 0x1p-22 : 0);
    return EL_OK;
}

static const el_operator el_op_probabilities = {
    .name = "Probabilities", .evaluate = evaluate, .gradient = gradient, .defers = defers,
    .enclose = enclose, .backward = el_rank_one_backward, .forward = el_rank_one_forward,
    .follow = el_rank_one_follow,
};

el_status el_network_add_probabilities(el_network *network, size_t source, size_t members)
{
    return el_rank_one_add(network, &el_op_probabilities, source, members);
}
