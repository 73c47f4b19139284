/* An L1 or L2 ball, cut by a box. docs/regions.md has the argument.
 *
 * Each input has an anchor: the part of its box that is nearest the centre. A point lies a move
 * beyond each anchor, and the costs of its moves add up to at most a budget. So for any price, a
 * row is at most its greatest value on the anchors, plus price * budget, plus what each move alone
 * can gain after paying that price. Only that sum has to be sound, and not the search for a price.
 */
#include "graph/network.h"
#include "regions/region.h"

#include <stdlib.h>
#include <string.h>

/* Prices tried for one row. An L2 ball seldom takes more than three, and an L1 ball eight. */
enum { MOST_PRICES = 24 };
/* The search ends when a bound is within this share of the least. */
static const double TOLERANCE[EL_TYPE_COUNT] = {[EL_SINGLE] = 0x1p-14, [EL_DOUBLE] = 0x1p-30};
/* While no price is known to be too high, the next is this multiple of the mean gain. */
static const double OVERSHOOT = 1.5;
/* A price and its inverse are normal numbers of the kernel's type. */
static const double LEAST_PRICE[EL_TYPE_COUNT] = {[EL_SINGLE] = 0x1p-100, [EL_DOUBLE] = 0x1p-900};
/* Projection converges in a step for each batch of inputs that fall back to their anchors. */
enum { PROJECTION_STEPS = 32 };

typedef struct {
    bool round; /* L2 */
    struct {
        el_itv centre;
        double radius;
    } inputs[];
} ball;

/* A part's own. The axes follow the anchors. */
typedef struct {
    double budget;
    el_itv anchors[];
} cut;

static el_axis *axes_of(const el_region *region)
{
    return (el_axis *)(((cut *)region->own)->anchors + region->inputs);
}

static bool update(el_region *region)
{
    const ball *b = region->shared;
    cut *c = region->own;
    el_axis *axes = axes_of(region);
    double left = 1;
    for (size_t i = 0; i < region->inputs; i++) {
        el_itv x = region->coordinates[i], centre = b->inputs[i].centre;
        double radius = b->inputs[i].radius;
        double neg_gap = el_lesser(el_lesser(centre.hi - x.lo, x.hi - centre.lo), 0);
        if (neg_gap < -radius)
            return false;
        c->anchors[i] = (el_itv){el_itv_clamp(x, centre.lo), el_itv_clamp(x, centre.hi)};
        axes[i] = (el_axis){.scale = radius, .neg_near = neg_gap < 0 ? neg_gap / radius : 0,
                            .middle = el_itv_middle(c->anchors[i])};
        left += b->round ? axes[i].neg_near * -axes[i].neg_near : axes[i].neg_near;
    }
    if (left < 0)
        return false;
    c->budget = b->round ? left / 2 : left;
    for (size_t i = 0; i < region->inputs; i++) {
        el_axis *a = &axes[i];
        double most = b->round ? sqrt(left + a->neg_near * a->neg_near) + a->neg_near : left;
        el_itv anchor = c->anchors[i];
        el_itv x = el_itv_meet(region->coordinates[i], el_itv_widen(anchor, most * a->scale));
        region->box[i] = region->coordinates[i] = x;
        a->up = x.hi > anchor.hi ? el_lesser((x.hi - anchor.hi) / a->scale, most) : 0;
        a->down = anchor.lo > x.lo ? el_lesser((anchor.lo - x.lo) / a->scale, most) : 0;
    }
    return true;
}

/* The bound is convex in the price. This is its tangent at one: gain + price * (budget - cost). */
typedef struct {
    double price, gain, cost;
} tangent;

/* The search of one lane. The best price lies between the two tangents' own. */
typedef struct {
    tangent cheap, dear;
    double price, bound;
    bool ended;
} bargain;

/* Where the two tangents cross. No bound lies below that. */
static double crossing(const bargain *b)
{
    double slope = b->cheap.cost - b->dear.cost;
    return slope > 0 ? (b->cheap.gain - b->dear.gain) / slope : b->cheap.price;
}

/* Takes in what the lane's price gave, and sets the next price or ends the search. */
static void haggle(bargain *b, el_priced got, double budget, bool round, double tolerance)
{
    b->bound = el_lesser(got.surplus + b->price * budget, b->bound);
    tangent now = {b->price, got.surplus + b->price * got.cost, got.cost};
    *(got.cost > budget ? &b->cheap : &b->dear) = now;
    double next = crossing(b), floor = b->dear.gain + next * (budget - b->dear.cost);
    b->ended = b->bound - floor <= tolerance * b->bound;
    if (b->dear.price == INFINITY)
        next *= OVERSHOOT;
    /* The pliant part of the cost goes with the inverse square of the price. */
    double spare = budget - got.cost + got.pliant;
    if (round && got.pliant > 0 && spare > tolerance * got.pliant) {
        double ratio = sqrt(got.pliant / spare), exact = b->price * ratio;
        b->ended |= (ratio - 1) * (ratio - 1) <= tolerance;
        next = b->cheap.price < exact && exact < b->dear.price ? exact : next;
    }
    b->price = b->ended ? b->price : next;
}

/* From what moves gain when they are free. For L2, `cost` is the sum of the moves as yet. */
static bargain opening(el_priced got, double budget, bool round)
{
    bargain b = {{0, got.surplus, got.cost}, {INFINITY, 0, 0}, 0, got.surplus, false};
    b.ended = !(got.surplus > 0 && got.cost > 0) || (!round && got.cost <= budget);
    if (!b.ended)
        b.price = OVERSHOOT * got.surplus / (round ? sqrt(got.cost) : got.cost);
    return b;
}

static void set_price(el_type type, el_lanes *prices, size_t lane, double price)
{
    el_store(type, prices, lane,
             el_itv_clamp((el_itv){LEAST_PRICE[type], 1 / LEAST_PRICE[type]}, price));
}

/* Each lane's `bound` is an upper bound on what moves add to its row. Lanes never mix. */
static void find_prices(const el_region *region, const el_workspace *space, const el_patch *rows,
                        bargain *bargains)
{
    const el_kernel *kernel = space->kernel;
    bool round = ((const ball *)region->shared)->round;
    double budget = ((const cut *)region->own)->budget;
    el_lanes prices = {0};
    el_priced got[EL_MAX_LANES];
    bool open = true;
    for (int n = 0; open && n < MOST_PRICES; n++) {
        kernel->price_ball(space->lanes, rows->count, rows->neurons, rows->values, axes_of(region),
                           round && n, &prices, got);
        open = false;
        for (size_t lane = 0; lane < space->lanes; lane++) {
            bargain *b = &bargains[lane];
            if (n == 0) {
                *b = opening(got[lane], budget, round);
            } else if (!b->ended) {
                b->price = el_load(kernel->type, &prices, lane);
                haggle(b, got[lane], budget, round, TOLERANCE[kernel->type]);
            }
            /* A lane that has ended rests at a price that is slow on no CPU. */
            set_price(kernel->type, &prices, lane, b->price > 0 ? b->price : 1);
            open |= !b->ended;
        }
    }
}

static el_status concretise(const el_region *region, el_workspace *space, const el_patch *rows,
                            bool negate, double *constant)
{
    el_patch *negated = negate ? el_patch_like(space, rows) : NULL;
    if (negate && !negated)
        return EL_ERROR_MEMORY;
    if (negate) {
        el_patch_clear(space, negated);
        space->kernel->add_scaled(rows->count * space->lanes, rows->values, el_itv_point(-1),
                                  negated->values);
        rows = negated;
    }
    bargain bargains[EL_MAX_LANES];
    find_prices(region, space, rows, bargains);
    space->kernel->concretise(space->lanes, rows->count, rows->neurons, rows->values,
                              ((const cut *)region->own)->anchors, EL_GREATEST, constant);
    for (size_t lane = 0; lane < space->lanes; lane++)
        constant[lane] += bargains[lane].bound;
    if (negate)
        el_patch_release(space, negated);
    return EL_OK;
}

/* On an L1 ball, the moves at the two last prices are mixed so that they spend the budget. */
static el_status maximise(const el_region *region, el_workspace *space, el_patch *rows)
{
    el_type type = space->kernel->type;
    bool round = ((const ball *)region->shared)->round;
    double budget = ((const cut *)region->own)->budget;
    bargain bargains[EL_MAX_LANES];
    el_lanes prices[2], share;
    find_prices(region, space, rows, bargains);
    for (size_t lane = 0; lane < space->lanes; lane++) {
        const bargain *b = &bargains[lane];
        double excess = b->cheap.cost - b->dear.cost, spare = budget - b->dear.cost;
        set_price(type, &prices[0], lane, round ? b->price : b->cheap.price);
        set_price(type, &prices[1], lane, b->dear.price);
        el_store(type, &share, lane, excess > spare ? spare / excess : 1);
    }
    space->kernel->follow_ball(space->lanes, rows->count, rows->neurons, axes_of(region), round,
                               prices, &share, rows->values);
    return EL_OK;
}

/* A move after the distance from the centre is scaled by `by` (L2), or shortened by it (L1). */
static double shrunk(bool round, const el_axis *axis, double move, double by)
{
    return el_greater(round ? (move - axis->neg_near) * by + axis->neg_near : move - by, 0);
}

static double move_of(const el_region *region, size_t i, double x)
{
    double beyond = fabs(x - el_itv_clamp(((const cut *)region->own)->anchors[i], x));
    return beyond > 0 ? beyond / axes_of(region)[i].scale : 0;
}

/* Distance is measured in radii. */
static void project(const el_region *region, double *point)
{
    const cut *c = region->own;
    const el_axis *axes = axes_of(region);
    bool round = ((const ball *)region->shared)->round;
    double by = round;
    for (size_t step = 0, before = SIZE_MAX, moving = 0; step < PROJECTION_STEPS; step++) {
        double total = 0, nearest = 0;
        for (size_t i = moving = 0; i < region->inputs; i++) {
            double move = move_of(region, i, point[i]), far = move - axes[i].neg_near;
            if (move == 0 || shrunk(round, &axes[i], move, by) == 0)
                continue;
            moving++;
            total += round ? far * far : move;
            nearest += axes[i].neg_near * axes[i].neg_near;
        }
        if (moving == before || !(total > 0))
            break;
        before = moving;
        by = round ? el_lesser(sqrt((2 * c->budget + nearest) / total), by)
                   : el_greater((total - c->budget) / (double)moving, by);
    }
    for (size_t i = 0; by != round && i < region->inputs; i++) {
        double anchor = el_itv_clamp(c->anchors[i], point[i]);
        double move = shrunk(round, &axes[i], move_of(region, i, point[i]), by);
        point[i] = el_itv_clamp(region->box[i],
                                anchor + copysign(move * axes[i].scale, point[i] - anchor));
    }
}

static const el_region_form el_form_ball = {
    .name = "Ball", .update = update, .concretise = concretise, .maximise = maximise,
    .project = project,
};

el_status el_region_new_ball(size_t inputs, const double *lower, const double *upper, el_ball given,
                             el_region **region)
{
    if (!lower || !upper || !given.least || !given.most || !given.radii || !region ||
        inputs > EL_MAX_NEURONS || (given.norm != 1 && given.norm != 2))
        return EL_ERROR_ARGUMENT;
    if (!el_all_finite(given.least, inputs) || !el_all_finite(given.most, inputs) ||
        !el_all_finite(given.radii, inputs))
        return EL_ERROR_NOT_FINITE;
    ball *b = malloc(sizeof *b + inputs * sizeof *b->inputs);
    if (!b)
        return EL_ERROR_MEMORY;
    b->round = given.norm == 2;
    size_t own_bytes = sizeof(cut) + inputs * (sizeof(el_itv) + sizeof(el_axis));
    el_status status = el_region_make(&el_form_ball, inputs, inputs, b, own_bytes, NULL, region);
    for (size_t i = 0; status == EL_OK && i < inputs; i++) {
        b->inputs[i].centre = (el_itv){given.least[i], given.most[i]};
        b->inputs[i].radius = given.radii[i];
        (*region)->coordinates[i] = (el_itv){lower[i], upper[i]};
        if (given.least[i] > given.most[i] || given.radii[i] < 0)
            status = EL_ERROR_ARGUMENT;
    }
    return el_region_finish(region, status);
}
