/* A function of one neuron, with a box in each lane. Those made of exact lines are vectorised. */
#include "numbers/branchless.h"
#include "operators/unary.h"

static size_t readings(const el_site *site, size_t neuron, el_reading *found)
{
    el_reading only;
    return el_unary_tuning.reading(site, neuron, found ? found : &only);
}

static double runtime_error(const el_site *site, size_t neuron)
{
    return site->node->op->runtime_error(site->node, neuron, site->sources[0]->bounds[neuron]);
}

typedef struct {
    size_t count;
    double at[EL_MOST_KINKS];
    el_line lines[EL_MOST_KINKS + 1];
} kinks;

static kinks kinks_of(el_function f)
{
    kinks found = {0};
    found.count = el_kinks(f, found.at, found.lines);
    return found;
}

static bool bends(const el_node *node, size_t neuron, const el_ranges *const x[])
{
    kinks f = kinks_of(node->op->function(node, neuron));
    bool any = f.count == SIZE_MAX;
    for (size_t k = 0; !any && k < f.count; k++)
        for (size_t box = 0; box < EL_BOXES; box++)
            any |= (x[0]->lo[box] < f.at[k]) & (f.at[k] < x[0]->hi[box]);
    return any;
}

EL_INLINE el_line line_at(const kinks *f, const int count, double t)
{
    el_line line = f->lines[0];
    for (int k = 0; k < count; k++)
        line = (el_line){el_select(t > f->at[k], f->lines[k + 1].slope, line.slope),
                         el_select(t > f->at[k], f->lines[k + 1].intercept, line.intercept)};
    return line;
}

/* The graph is the polygon through the ends and the kinks, so a line's intercept is found there.
 * Each side takes the chord or the line at the middle, whichever is closer at the middle. */
EL_INLINE void relax_polygon(const kinks *shared, const int count, const el_ranges *restrict x,
                             el_ranges *restrict slopes, el_planes_round *restrict planes)
{
    const kinks f = *shared;
    for (size_t box = 0; box < EL_BOXES; box++) {
        double lo = x->lo[box], hi = x->hi[box], middle = 0.5 * lo + 0.5 * hi;
        double t[EL_MOST_KINKS + 2], up[EL_MOST_KINKS + 2], down[EL_MOST_KINKS + 2];
#pragma GCC unroll 4
        for (int p = 0; p < count + 2; p++) {
            t[p] = p == 0 ? lo : p == 1 ? hi : -el_most(-el_most(f.at[p - 2], lo), -hi);
            el_line line = line_at(&f, count, t[p]);
            up[p] = line.slope * t[p] + line.intercept;
            down[p] = -line.slope * t[p] - line.intercept;
        }
        double own = line_at(&f, count, middle).slope;
        double chord = (up[1] - up[0]) / el_select(hi > lo, hi - lo, 1);
        double top = up[0], bottom = down[0];
        double over[2] = {-INFINITY, -INFINITY}, under[2] = {-INFINITY, -INFINITY};
#pragma GCC unroll 4
        for (int p = 0; p < count + 2; p++) {
            top = el_most(up[p], top);
            bottom = el_most(down[p], bottom);
            over[0] = el_most(up[p] + -own * t[p], over[0]);
            over[1] = el_most(up[p] + -chord * t[p], over[1]);
            under[0] = el_most(down[p] + own * t[p], under[0]);
            under[1] = el_most(down[p] + chord * t[p], under[1]);
        }
        bool above = chord * middle + over[1] < own * middle + over[0];
        bool below = chord * middle - under[1] > own * middle - under[0];
        slopes->hi[box] = el_select(above, chord, own);
        slopes->lo[box] = el_select(below, chord, own);
        planes->intercepts.hi[box] = el_select(above, over[1], over[0]);
        planes->intercepts.lo[box] = -el_select(below, under[1], under[0]);
        planes->range.hi[box] = top;
        planes->range.lo[box] = -bottom;
    }
}

EL_VECTORISED static void relax_kinked(const kinks *f, const el_ranges *x, el_ranges *slopes,
                                       el_planes_round *planes)
{
    if (f->count == 1)
        relax_polygon(f, 1, x, slopes, planes);
    else
        relax_polygon(f, EL_MOST_KINKS, x, slopes, planes);
}

static void relax(const el_node *node, size_t neuron, const el_ranges *const x[],
                  el_ranges slopes[], el_planes_round *planes)
{
    el_function f = node->op->function(node, neuron);
    kinks found = kinks_of(f);
    if (found.count == 1 || found.count == EL_MOST_KINKS) {
        relax_kinked(&found, x[0], slopes, planes);
        return;
    }
    el_relaxation lines = {0};
    for (size_t box = 0; box < EL_BOXES; box++) {
        el_itv range = {x[0]->lo[box], x[0]->hi[box]};
        /* Neighbouring boxes often differ only in coordinates that this neuron does not read. */
        if (!box || range.lo != x[0]->lo[box - 1] || range.hi != x[0]->hi[box - 1])
            lines = el_relax(f, 0, range);
        slopes->lo[box] = lines.below.slope;
        slopes->hi[box] = lines.above.slope;
        planes->intercepts.lo[box] = lines.below.intercept;
        planes->intercepts.hi[box] = lines.above.intercept;
        planes->range.lo[box] = lines.range.lo;
        planes->range.hi[box] = lines.range.hi;
    }
}

const el_boxwise el_unary_boxwise = {
    .readings = readings, .runtime_error = runtime_error, .bends = bends, .relax = relax,
};
