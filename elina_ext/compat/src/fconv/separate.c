/* Finds the few facets of a hull that matter most, since each row costs the caller's solver time.
 *
 * Probes are linear programs like the caller's own. The one whose answer over the rows so far is
 * farthest from its answer over the hull picks the next facet: that which cuts off its optimum. */
#include "fconv/lifted.h"
#include "numbers/simplex.h"

#include <stdlib.h>

enum {
    /* More probes find better rows, at a cost in proportion. One in this many faces a facet. */
    PROBES_PER_ROW = 6,
    /* A few for each variable are usual. This only stops a cycle. */
    MOST_PIVOTS = 200,
    MOST_VARIABLES = 2 * GROUP_MOST,
};

/* Coordinates run from -1 to 1. A row that is broken by no more than this counts as met. */
#define TOLERANCE 1e-9
/* A facet must cut off its probe by clearly more, or it is a row that is there already. */
#define LEAST_CUT (100 * TOLERANCE)
/* A gain below this is not worth a row to the caller's solver. */
#define SMALL_GAP 1e-5
/* Bounds the coefficients of a facet. Only a hull that is this flat has greater ones. */
#define STEEPEST_FACET 1e4
/* A facet whose outputs have less weight than this is a side of the octahedron. */
#define LEAST_OUTPUT_WEIGHT 1e-6

/* A leaning objective has output weights of 1 either side of this, since a convex function's hull
 * has most of its facets above it. */
#define OUTPUT_BIAS (-0.3)
/* An input's weight opposes its output's by a factor in this range, which spans the slopes of the
 * chords, and has some noise of its own. */
#define MEAN_LEAN 0.9
#define LEAN_SPREAD 0.6
#define INPUT_NOISE 0.5
/* A facing objective aims this share of the way to a vertex, with as much noise on the outputs,
 * which keeps it over the middle of the hull. */
#define AIM_SHARE 0.3

/* A programme over a cube, with its room. It must not move once it has started. */
typedef struct {
    el_simplex simplex;
    el_itv cube[MOST_VARIABLES];
    double numbers[EL_SIMPLEX_NUMBERS(MOST_VARIABLES, MOST_VARIABLES)];
    size_t indices[EL_SIMPLEX_INDICES(MOST_VARIABLES, MOST_VARIABLES)];
} programme;

typedef struct {
    group_row objective;
    double on_hull, gap;
    programme lp;
} probe;

/* Uniform in [-1, 1), and the same in every run. */
static double draw(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (double)(*state >> 11) * 0x1p-52 - 1;
}

static void start_in_cube(programme *lp, size_t size, const double *w, double reach)
{
    for (size_t i = 0; i < size; i++)
        lp->cube[i] = (el_itv){-reach, reach};
    lp->simplex = el_simplex_start(size, w, lp->cube, size, lp->numbers, lp->indices);
}

static double excess_at(const group_row *row, const probe *p)
{
    return -(row->v[0] + cone_dot(p->lp.simplex.size, row->v + 1, p->lp.simplex.x));
}

static void solve(probe *p, const group_rows *known)
{
    const double *start = (const double *)known->rows;
    size_t stride = sizeof(group_row) / sizeof *start;
    el_simplex_rows rows = {known->count, start ? start + 1 : NULL, start, stride, stride};
    el_simplex *s = &p->lp.simplex;
    bool solved = el_simplex_solve(s, rows, TOLERANCE, MOST_PIVOTS) == EL_SIMPLEX_OPTIMAL;
    p->gap = solved ? p->on_hull - cone_dot(s->size, p->objective.v + 1, s->x) : 0;
}

/* The facet through which the ray from the centre to `outside` leaves the hull. Of all rows
 * 1 + a . (v - centre) >= 0 that hold at every point, it is the least at `outside`. */
static group_row shoot(const lifted *l, const group_row *centre, const double *outside)
{
    size_t size = l->width - 1;
    double away[MOST_VARIABLES];
    for (size_t i = 0; i < size; i++)
        away[i] = outside[i] - centre->v[1 + i];
    programme lp;
    start_in_cube(&lp, size, away, STEEPEST_FACET);
    el_simplex *s = &lp.simplex;
    for (size_t round = 0;; round++) {
        group_row row = {{1 - cone_dot(size, s->x, centre->v + 1)}}, point;
        for (size_t i = 0; i < size; i++)
            row.v[1 + i] = s->x[i];
        double excess = -lifted_least(l, row.v, 1, &point);
        for (size_t i = 0; i < size; i++)
            away[i] = point.v[1 + i] - centre->v[1 + i];
        if (excess <= TOLERANCE || round == MOST_PIVOTS ||
            !el_simplex_add(s, round, away, excess)) {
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
        of_outputs[j] = draw(state) + OUTPUT_BIAS;
    for (size_t i = 0; i < inputs; i++) {
        double noise = INPUT_NOISE * draw(state), lean = MEAN_LEAN + LEAN_SPREAD * draw(state);
        of_inputs[i] = (noise - lean * of_outputs[i % outputs]) * (double)outputs / (double)inputs;
    }
    return objective;
}

/* The normal of a facet above or below the hull's middle, which chance seldom hits. */
static group_row facing_objective(const lifted *l, const group_row *centre, uint64_t *state)
{
    size_t vertex = (size_t)((draw(state) + 1) / 2 * (double)l->count) % l->count;
    double aim[MOST_VARIABLES], largest = LEAST_OUTPUT_WEIGHT;
    for (size_t i = 1; i < l->width; i++)
        aim[i - 1] = centre->v[i] + AIM_SHARE * (l->lows[i][vertex] - centre->v[i]) +
                     (i > l->g->inputs ? AIM_SHARE * draw(state) : 0);
    group_row objective = shoot(l, centre, aim);
    for (size_t i = 1 + l->g->inputs; i < l->width; i++)
        largest = el_greater(fabs(objective.v[i]), largest);
    for (size_t i = 0; i < l->width; i++)
        objective.v[i] = i && largest > LEAST_OUTPUT_WEIGHT ? objective.v[i] / largest : 0;
    return objective;
}

static void start_probe(probe *p, const lifted *l, group_row objective)
{
    group_row where;
    p->objective = objective;
    p->on_hull = lifted_least(l, objective.v, 1, &where);
    start_in_cube(&p->lp, l->width - 1, objective.v + 1, 1);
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
        start_probe(&probes[n], l,
                    n % PROBES_PER_ROW ? leaning_objective(l, &state)
                                       : facing_objective(l, &centre, &state));
        solve(&probes[n], &known);
    }
    while (probes && found->count < most && !found->out_of_memory) {
        probe *worst = probes;
        for (size_t n = 1; n < count; n++)
            worst = probes[n].gap > worst->gap ? &probes[n] : worst;
        if (!(worst->gap > SMALL_GAP))
            break;
        group_row facet = shoot(l, &centre, worst->lp.simplex.x);
        worst->gap = 0;
        if (!(excess_at(&facet, worst) > LEAST_CUT))
            continue;
        group_push(&known, facet);
        group_push(found, lifted_unscale(l, facet));
        for (probe *p = probes; p < probes + count; p++)
            if ((p == worst || p->gap > SMALL_GAP) && excess_at(&facet, p) > TOLERANCE)
                solve(p, &known);
    }
    found->out_of_memory |= !probes || known.out_of_memory;
    free(probes);
    free(known.rows);
}
