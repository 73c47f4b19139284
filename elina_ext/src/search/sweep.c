#include "search/sweep.h"

#include "numbers/branchless.h"

#include <fenv.h>
#include <stdlib.h>

enum { FAULTS = FE_OVERFLOW | FE_INVALID };

/* Two lanes for each box, for a row and for minus it, or the first alone. */
enum { ONE_SIDE = EL_BOXES, BOTH_SIDES = 2 * EL_BOXES };

static void *slots(size_t count)
{
    void *memory = aligned_alloc(64, (count + 1) * EL_SLOT_BYTES);
    return memory ? memset(memory, 0, (count + 1) * EL_SLOT_BYTES) : NULL;
}

el_status el_sweep_make(el_sweep *s, const el_program *p, const el_kernel *kernel)
{
    size_t variables = p->inputs + p->open_count;
    size_t readings = p->open_count ? p->open[p->open_count - 1].end : 0;
    *s = (el_sweep){p,
                    kernel,
                    slots(2 * variables),
                    slots(2 * p->row_count),
                    slots(2 * readings),
                    slots(2 * p->open_count),
                    slots(p->open_count),
                    slots(p->row_count * p->inputs),
                    slots(p->open_count),
                    malloc((readings + 1) * sizeof *s->read),
                    slots(2 * variables),
                    malloc(p->row_count)};
    if (!s->variables || !s->rows || !s->slopes || !s->intercepts || !s->gaps || !s->influence ||
        !s->costs || !s->read || !s->coefficients || !s->stages)
        return EL_ERROR_MEMORY;
    for (size_t k = 0; k < readings; k++)
        s->read[k] = &s->rows[p->arguments[k]];
    return EL_OK;
}

void el_sweep_free(el_sweep *s)
{
    void *parts[] = {s->variables, s->rows,  s->slopes, s->intercepts,   s->gaps,
                     s->influence, s->costs, s->read,   s->coefficients, s->stages};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
}

/* constant += the greatest a t, for t in each box's range. */
EL_INLINE void concretise(const size_t lanes, const double *restrict a, const el_ranges *restrict t,
                          double *restrict constant)
{
    for (size_t side = 0; side < lanes; side += EL_BOXES)
        for (size_t box = 0; box < EL_BOXES; box++)
            constant[side + box] +=
                a[side + box] * el_select(a[side + box] > 0, t->hi[box], t->lo[box]);
}

/* Adds a multiple of a row to the coefficients. */
EL_INLINE void expand(const el_sweep *s, const size_t lanes, uint32_t row,
                      const double *restrict multiplier, double *restrict constant)
{
    const el_program *p = s->program;
    el_itv offset = p->rows[row].offset;
    for (size_t lane = 0; lane < lanes; lane++)
        constant[lane] += multiplier[lane] * el_select(multiplier[lane] > 0, offset.hi, offset.lo);
    s->kernel->scatter(lanes, 1, &row, &(el_compressed){p->starts, p->columns, p->weights, NULL},
                       multiplier, s->coefficients);
}

/* Leaves a row, and with BOTH_SIDES minus it, as coefficients on the coordinates and a constant. */
EL_INLINE void walk(const el_sweep *s, const size_t lanes, uint32_t row, double *restrict constant,
                    el_per_box *restrict costs)
{
    const el_program *p = s->program;
    _Alignas(64) double multiplier[BOTH_SIDES];
    for (size_t lane = 0; lane < lanes; lane++) {
        multiplier[lane] = lane < EL_BOXES ? 1 : -1;
        constant[lane] = p->underflow;
    }
    expand(s, lanes, row, multiplier, constant);
    for (size_t at = p->rows[row].first; at < p->rows[row].end; at++) {
        size_t j = p->ancestors[at];
        double *a = s->coefficients + (p->inputs + j) * lanes;
        concretise(lanes, a, &s->intercepts[j], constant);
        for (size_t box = 0; costs && box < EL_BOXES; box++)
            costs[j][box] = fabs(a[box]) * s->gaps[j][box];
        for (size_t k = p->open[j].first; k < p->open[j].end; k++) {
            const el_ranges *slopes = &s->slopes[k];
            for (size_t side = 0; side < lanes; side += EL_BOXES)
                for (size_t box = 0; box < EL_BOXES; box++)
                    multiplier[side + box] =
                        a[side + box] *
                        el_select(a[side + box] > 0, slopes->hi[box], slopes->lo[box]);
            expand(s, lanes, p->arguments[k], multiplier, constant);
        }
        for (size_t lane = 0; lane < lanes; lane++)
            a[lane] = 0;
    }
}

EL_INLINE void meet(el_ranges *restrict x, const double *restrict hi, const double *restrict neg_lo)
{
    for (size_t box = 0; box < EL_BOXES; box++) {
        x->lo[box] = el_most(-neg_lo[box], x->lo[box]);
        x->hi[box] = el_most(-el_most(-hi[box], -x->hi[box]), x->lo[box]);
    }
}

EL_INLINE void fill(el_ranges *x, el_itv range)
{
    for (size_t box = 0; box < EL_BOXES; box++) {
        x->lo[box] = range.lo;
        x->hi[box] = range.hi;
    }
}

/* By interval arithmetic, which is exact if the row reads coordinates alone. */
EL_VECTORISED static void enclose_row(const el_sweep *s, size_t row)
{
    const el_program *p = s->program;
    double hi[EL_BOXES], neg_lo[EL_BOXES];
    for (size_t box = 0; box < EL_BOXES; box++) {
        hi[box] = p->rows[row].offset.hi;
        neg_lo[box] = -p->rows[row].offset.lo;
    }
    for (size_t t = p->starts[row]; t < p->starts[row + 1]; t++) {
        const el_ranges *z = &s->variables[p->columns[t]];
        double w = p->weights[t];
        const double *top = w > 0 ? z->hi : z->lo, *bottom = w > 0 ? z->lo : z->hi;
        for (size_t box = 0; box < EL_BOXES; box++) {
            hi[box] += w * top[box];
            neg_lo[box] += -w * bottom[box];
        }
    }
    fill(&s->rows[row], p->rows[row].bounds);
    meet(&s->rows[row], hi, neg_lo);
}

EL_VECTORISED static void tighten_row(const el_sweep *s, uint32_t row)
{
    const size_t inputs = s->program->inputs;
    el_per_box *shares = s->influence + row * inputs;
    double constant[BOTH_SIDES], total[EL_BOXES] = {0};
    walk(s, BOTH_SIDES, row, constant, NULL);
    for (size_t i = 0; i < inputs; i++) {
        double *a = s->coefficients + i * BOTH_SIDES;
        const el_ranges *x = &s->variables[i];
        concretise(BOTH_SIDES, a, x, constant);
        for (size_t box = 0; box < EL_BOXES; box++) {
            shares[i][box] = (fabs(a[box]) + fabs(a[EL_BOXES + box])) * (x->hi[box] - x->lo[box]);
            total[box] += shares[i][box];
            a[box] = a[EL_BOXES + box] = 0;
        }
    }
    for (size_t box = 0; box < EL_BOXES; box++)
        total[box] = 1 / (total[box] + 0x1p-500);
    for (size_t i = 0; i < inputs; i++)
        for (size_t box = 0; box < EL_BOXES; box++)
            shares[i][box] *= total[box];
    meet(&s->rows[row], constant, constant + EL_BOXES);
}

EL_VECTORISED static void take_planes(const el_sweep *s, size_t j, el_planes_round *planes)
{
    const el_open_neuron *open = &s->program->open[j];
    el_ranges *intercepts = &s->intercepts[j], *y = &s->variables[s->program->inputs + j];
    double *gap = s->gaps[j], error = open->error;
    for (size_t box = 0; box < EL_BOXES; box++) {
        gap[box] = planes->intercepts.hi[box] - planes->intercepts.lo[box];
        intercepts->hi[box] = planes->intercepts.hi[box] + error;
        intercepts->lo[box] = -(error - planes->intercepts.lo[box]);
        planes->range.hi[box] += error;
        planes->range.lo[box] = error - planes->range.lo[box];
    }
    fill(y, open->bounds);
    meet(y, planes->range.hi, planes->range.lo);
    for (size_t k = open->first; k < open->end; k++)
        for (size_t box = 0; box < EL_BOXES; box++)
            gap[box] += (s->slopes[k].hi[box] - s->slopes[k].lo[box]) * 0.5 *
                        (s->read[k]->lo[box] + s->read[k]->hi[box]);
}

void el_sweep_relax(el_sweep *s)
{
    const el_program *p = s->program;
    enum { NOT_YET, ENCLOSED, TIGHT };
    unsigned char *stages = memset(s->stages, NOT_YET, p->row_count);
    feclearexcept(FAULTS);
    for (size_t j = 0; j < p->open_count; j++) {
        const el_open_neuron *open = &p->open[j];
        const el_node *node = p->network->nodes[open->node];
        const el_boxwise *boxwise = node->op->boxwise;
        for (const uint32_t *row = p->arguments + open->first; row < p->arguments + open->end;
             row++)
            if (stages[*row] == NOT_YET) {
                enclose_row(s, *row);
                stages[*row] = ENCLOSED;
            }
        bool bends = !boxwise->bends || boxwise->bends(node, open->neuron, s->read + open->first);
        for (const uint32_t *row = p->arguments + open->first; row < p->arguments + open->end;
             row++)
            if (bends && stages[*row] != TIGHT) {
                tighten_row(s, *row);
                stages[*row] = TIGHT;
            }
        el_planes_round planes;
        boxwise->relax(node, open->neuron, s->read + open->first, s->slopes + open->first, &planes);
        take_planes(s, j, &planes);
    }
}

EL_VECTORISED static void find_plane(el_sweep *s, uint32_t row, el_per_box *plane, double *greatest,
                                     el_per_box *costs)
{
    const size_t inputs = s->program->inputs;
    double constant[EL_BOXES];
    memset(costs, 0, s->program->open_count * sizeof *costs);
    walk(s, ONE_SIDE, row, constant, costs);
    memcpy(plane, s->coefficients, inputs * sizeof *plane);
    memcpy(plane[inputs], constant, sizeof *plane);
    memset(s->coefficients, 0, inputs * sizeof *plane);
    for (size_t i = 0; i < inputs; i++)
        concretise(ONE_SIDE, plane[i], &s->variables[i], constant);
    for (size_t box = 0; box < EL_BOXES; box++)
        greatest[box] = -el_most(-constant[box], -s->rows[row].hi[box]);
}

void el_sweep_plane(el_sweep *s, size_t row, el_per_box *plane, double *greatest, el_per_box *costs)
{
    enclose_row(s, row);
    find_plane(s, (uint32_t)row, plane, greatest, costs);
}

bool el_sweep_faulted(void)
{
    return fetestexcept(FAULTS);
}

EL_VECTORISED static void blame(const el_sweep *s, el_per_box *restrict scores)
{
    const el_program *p = s->program;
    for (size_t j = 0; j < p->open_count; j++) {
        double each = 1 / (double)(p->open[j].end - p->open[j].first);
        for (size_t k = p->open[j].first; k < p->open[j].end; k++)
            for (size_t i = 0; i < p->inputs; i++) {
                const double *share = s->influence[p->arguments[k] * p->inputs + i];
                for (size_t box = 0; box < EL_BOXES; box++)
                    scores[i][box] += each * s->costs[j][box] * share[box];
            }
    }
}

void el_sweep_blame(const el_sweep *s, el_per_box *scores)
{
    blame(s, scores);
}
