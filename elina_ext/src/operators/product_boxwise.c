/* A product, with a box in each lane: the middle planes, about each box's own centres. The
 * readings are the two factors of each term in turn. */
#include "numbers/branchless.h"
#include "operators/product.h"

static size_t readings(const el_site *site, size_t neuron, el_reading *found)
{
    const el_product *p = site->node->data;
    el_factor_lists t = el_terms_of(p, neuron);
    bool open = false;
    for (size_t k = 0; k < p->inner; k++) {
        uint32_t left = t.left[k], right = t.right[k * p->columns];
        open |= el_varies(site->type, site->sources[0]->bounds[left]) &&
                el_varies(site->type, site->sources[1]->bounds[right]);
        if (found) {
            found[2 * k] = (el_reading){0, left};
            found[2 * k + 1] = (el_reading){1, right};
        }
    }
    return open ? 2 * p->inner : 0;
}

static double runtime_error(const el_site *site, size_t neuron)
{
    const el_product_state *state = site->layer->state;
    return el_product_runtime_error(site, state->sizes[neuron]);
}

EL_VECTORISED static void add_term(const el_ranges *restrict x, const el_ranges *restrict y,
                                   el_ranges *restrict slopes, el_planes_round *restrict planes)
{
    for (size_t box = 0; box < EL_BOXES; box++) {
        double xl = x->lo[box], xh = x->hi[box], yl = y->lo[box], yh = y->hi[box];
        double cx = 0.5 * xl + 0.5 * xh, cy = 0.5 * yl + 0.5 * yh;
        double area = el_most(xh - cx, cx - xl) * el_most(yh - cy, cy - yl);
        slopes[0].lo[box] = slopes[0].hi[box] = cy;
        slopes[1].lo[box] = slopes[1].hi[box] = cx;
        planes->intercepts.hi[box] += -cx * cy + area;
        planes->intercepts.lo[box] = -((cx * cy + area) - planes->intercepts.lo[box]);
        planes->range.hi[box] += el_most(el_most(xl * yl, xl * yh), el_most(xh * yl, xh * yh));
        planes->range.lo[box] =
            -(el_most(el_most(-xl * yl, -xl * yh), el_most(-xh * yl, -xh * yh)) -
              planes->range.lo[box]);
    }
}

static void relax(const el_node *node, size_t neuron, const el_ranges *const x[],
                  el_ranges slopes[], el_planes_round *planes)
{
    (void)neuron;
    memset(planes, 0, sizeof *planes);
    for (size_t k = 0; k < 2 * node->fan_in; k += 2)
        add_term(x[k], x[k + 1], slopes + k, planes);
}

const el_boxwise el_product_boxwise = {
    .readings = readings, .runtime_error = runtime_error, .relax = relax,
};
