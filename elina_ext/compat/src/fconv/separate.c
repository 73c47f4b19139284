/* Finds the few facets of a hull that matter most, since each row costs the caller's solver time.
 *
 * Probes are linear programs like the caller's own. The one whose answer over the rows so far is
 * farthest from its answer over the hull picks the next facet: that which cuts off its optimum. */
#include "fconv/lifted.h"
#include "fconv/simplex.h"

#include <stdlib.h>

enum { PROBES_PER_ROW = 6, MOST_PIVOTS = 200 };

#define TOLERANCE 1e-9
#define SMALL_GAP 1e-5

typedef struct {
    group_row objective;
    double on_hull, gap;
    simplex_basis basis;
} probe;

/* Uniform in [-1, 1), and the same in every run. */
static double draw(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (double)(*state >> 11) * 0x1p-52 - 1;
}

static simplex_basis start_in_cube(size_t size, const double *w, double reach)
{
    el_itv cube[SIMPLEX_MOST];
    for (size_t i = 0; i < size; i++)
        cube[i] = (el_itv){-reach, reach};
    return simplex_start(size, w, cube);
}

static double excess_at(const group_row *row, const simplex_basis *b)
{
    return -(row->v[0] + lifted_dot(row->v + 1, b->x));
}

static void solve(probe *p, const group_rows *rows)
{
    for (int round = 0; round < MOST_PIVOTS; round++) {
        const group_row *worst = NULL;
        double excess = TOLERANCE;
        for (const group_row *row = rows->rows; row < rows->rows + rows->count; row++) {
            double by = excess_at(row, &p->basis);
            if (by > excess) {
                excess = by;
                worst = row;
            }
        }
        if (!worst) {
            p->gap = p->on_hull - cone_dot(p->basis.size, p->objective.v + 1, p->basis.x);
            return;
        }
        if (!simplex_pivot(&p->basis, 0, worst->v + 1, excess))
            break;
    }
    p->gap = 0;
}

/* The facet through which the ray from the centre to `outside` leaves the hull. Of all rows
 * 1 + a . (v - centre) >= 0 that hold at every point, it is the least at `outside`. */
static group_row shoot(const lifted *l, const group_row *centre, const double *outside)
{
    size_t size = l->width - 1;
    double away[SIMPLEX_MOST];
    for (size_t i = 0; i < size; i++)
        away[i] = outside[i] - centre->v[1 + i];
    simplex_basis b = start_in_cube(size, away, 1e4);
    for (int round = 0;; round++) {
        group_row row = {{1 - cone_dot(size, b.x, centre->v + 1)}}, point;
        for (size_t i = 0; i < size; i++)
            row.v[1 + i] = b.x[i];
        double excess = -lifted_least(l, row.v, 1, &point);
        for (size_t i = 0; i < size; i++)
            away[i] = point.v[1 + i] - centre->v[1 + i];
        if (excess <= TOLERANCE || round == MOST_PIVOTS || !simplex_pivot(&b, 0, away, excess)) {
            row.v[0] += excess;
            cone_normalise(l->width, row.v);
            return row;
        }
    }
}

/* Each input's weight leans against its output's, for otherwise a corner of the box is best. */
static group_row leaning_objective(const lifted *l, uint64_t *state)
{
    group_row objective = {{0}};
    size_t inputs = l->g->inputs, outputs = l->g->outputs;
    double *of_inputs = objective.v + 1, *of_outputs = of_inputs + inputs;
    for (size_t j = 0; j < outputs; j++)
        of_outputs[j] = draw(state) - 0.3;
    for (size_t i = 0; i < inputs; i++) {
        double noise = 0.5 * draw(state), lean = 0.9 + 0.6 * draw(state);
        of_inputs[i] = (noise - lean * of_outputs[i % outputs]) * (double)outputs / (double)inputs;
    }
    return objective;
}

/* The normal of a facet above or below the hull's middle, which chance seldom hits. */
static group_row facing_objective(const lifted *l, const group_row *centre, uint64_t *state)
{
    size_t vertex = (size_t)((draw(state) + 1) / 2 * (double)l->count) % l->count;
    double aim[SIMPLEX_MOST], largest = 1e-6;
    for (size_t i = 1; i < l->width; i++)
        aim[i - 1] = centre->v[i] + 0.3 * (l->lows[i][vertex] - centre->v[i]) +
                     (i > l->g->inputs ? 0.3 * draw(state) : 0);
    group_row objective = shoot(l, centre, aim);
    for (size_t i = 1 + l->g->inputs; i < l->width; i++)
        largest = el_greater(fabs(objective.v[i]), largest);
    for (size_t i = 0; i < l->width; i++)
        objective.v[i] = i && largest > 1e-6 ? objective.v[i] / largest : 0;
    return objective;
}

static probe new_probe(const lifted *l, group_row objective)
{
    group_row where;
    return (probe){.objective = objective,
                   .on_hull = lifted_least(l, objective.v, 1, &where),
                   .basis = start_in_cube(l->width - 1, objective.v + 1, 1)};
}

static group_row centre_of(const lifted *l)
{
    group_row centre = {{0}};
    for (size_t p = 0; p < l->count; p++)
        for (size_t i = 0; i < l->width; i++)
            centre.v[i] += (l->lows[i][p] + l->highs[i][p]) / 2 / (double)l->count;
    return centre;
}

void lifted_separate(const lifted *l, size_t most, group_rows *found)
{
    /* The caller knows the octahedron already. */
    group_rows known = {0};
    for (size_t r = 0; r < found->count; r++)
        group_push(&known, lifted_scale(l, found->rows[r]));
    for (size_t side = 0; side < l->g->sides; side++)
        if (isfinite(l->g->whole.offsets[side]))
            group_push(&known, lifted_side(l, &l->g->whole, side));

    size_t count = PROBES_PER_ROW * most;
    probe *probes = malloc(count * sizeof *probes);
    group_row centre = centre_of(l);
    uint64_t state = 1;
    for (size_t n = 0; probes && n < count; n++) {
        probes[n] = new_probe(l, n % PROBES_PER_ROW ? leaning_objective(l, &state)
                                                    : facing_objective(l, &centre, &state));
        solve(&probes[n], &known);
    }
    while (probes && found->count < most && !found->out_of_memory) {
        probe *worst = probes;
        for (size_t n = 1; n < count; n++)
            worst = probes[n].gap > worst->gap ? &probes[n] : worst;
        if (!(worst->gap > SMALL_GAP))
            break;
        group_row facet = shoot(l, &centre, worst->basis.x);
        worst->gap = 0;
        if (!(excess_at(&facet, &worst->basis) > 100 * TOLERANCE))
            continue;
        group_push(&known, facet);
        group_push(found, lifted_unscale(l, facet));
        for (probe *p = probes; p < probes + count; p++)
            if ((p == worst || p->gap > SMALL_GAP) && excess_at(&facet, &p->basis) > TOLERANCE)
                solve(p, &known);
    }
    found->out_of_memory |= !probes || known.out_of_memory;
    free(probes);
    free(known.rows);
}
