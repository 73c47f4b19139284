/* The intercept c(k), the greatest f(x) - k x, is convex in k. So a point (x, y) with
 * y - k x >= c(k) at two slopes has it at all slopes between them, and, if x is the matching end of
 * the range, at all slopes beyond. The intercepts are proved at a few slopes, and each vertex
 * serves a stretch of them. Only that matters for soundness: the slopes and each vertex's x are
 * free. */
#include "operators/polygon.h"

#include <math.h>

/* Seven tangents leave about a fortieth of the gap under a chord, and the samples place them. */
enum { SAMPLES = 25, TANGENTS = 7, MAX_SLOPES = TANGENTS + 4 };
_Static_assert(2 * (MAX_SLOPES + 1) <= EL_MAX_VERTICES, "both chains must fit");

/* Slopes and vertices closer than these shares would only make a corner ill-conditioned. */
static const double SAME_SLOPE = 1e-7, SAME_VERTEX = 1e-4;

typedef struct {
    size_t count;
    double slopes[MAX_SLOPES]; /* ascending */
    el_itv intercepts[MAX_SLOPES];
} fan;

static void add_slope(fan *all, double slope)
{
    size_t at = 0;
    while (at < all->count && all->slopes[at] < slope)
        at++;
    double close = SAME_SLOPE * fabs(slope);
    if (!isfinite(slope) || all->count == MAX_SLOPES ||
        (at < all->count && all->slopes[at] - slope <= close) ||
        (at > 0 && slope - all->slopes[at - 1] <= close))
        return;
    for (size_t i = all->count++; i > at; i--)
        all->slopes[i] = all->slopes[i - 1];
    all->slopes[at] = slope;
}

/* Adds tangents, spaced so that the polygon strays about equally between any two. */
static void add_tangents(fan *all, const double *derivatives)
{
    double bend[SAMPLES] = {0};
    for (size_t i = 1; i < SAMPLES; i++)
        bend[i] = bend[i - 1] + sqrt(fabs(derivatives[i] - derivatives[i - 1]));
    add_slope(all, derivatives[0]);
    add_slope(all, derivatives[SAMPLES - 1]);
    for (size_t t = 1, i = 0; t + 1 < TANGENTS; t++) {
        while (i + 1 < SAMPLES && bend[i] * (TANGENTS - 1) < bend[SAMPLES - 1] * (double)t)
            i++;
        add_slope(all, derivatives[i]);
    }
}

static double round_up(el_type type, double x)
{
    return type == EL_SINGLE ? (float)x : x;
}

/* Adds the vertices above the graph of sign * f, multiplied back by the sign. */
static void add_chain(el_shape *shape, el_type type, const fan *all, int sign)
{
    double k[MAX_SLOPES], c[MAX_SLOPES];
    size_t last = all->count - 1;
    for (size_t i = 0; i <= last; i++) {
        k[i] = sign > 0 ? all->slopes[i] : -all->slopes[last - i];
        c[i] = sign > 0 ? all->intercepts[i].hi : -all->intercepts[last - i].lo;
    }
    double lo = el_load(type, &shape->fields, EL_POLYGON_LO);
    double hi = el_load(type, &shape->fields, EL_POLYGON_HI);
    double near = (hi - lo) * SAME_VERTEX, x = hi, y = c[0] + k[0] * x;
    double least = k[0], most = k[0];
    size_t first = shape->vertex_count;
    for (size_t i = 0; i <= last; i++) {
        /* The vertex (x, y) serves slope i. `next` is to serve from there on. */
        double next = i < last ? round_up(type, (c[i] - c[i + 1]) / (k[i + 1] - k[i])) : lo;
        if (!(next > lo + near))
            next = lo;
        if (next < x - near || (next == lo && x != lo)) {
            least = shape->vertex_count == first ? k[i] : least;
            most = k[i];
            size_t at = EL_POLYGON_VERTICES + 2 * shape->vertex_count++;
            el_store(type, &shape->fields, at, -x);
            el_store(type, &shape->fields, at + 1, sign * round_up(type, y));
            x = next;
            y = c[i] + k[i] * x;
        }
        if (i < last)
            y = el_greater(y, c[i + 1] + k[i + 1] * x);
    }
    size_t at = EL_POLYGON_VERTICES + 2 * shape->vertex_count++;
    el_store(type, &shape->fields, at, -x);
    el_store(type, &shape->fields, at + 1, sign * round_up(type, y));
    el_store(type, &shape->fields, sign > 0 ? EL_ABOVE_LEAST : EL_BELOW_MOST, sign * least);
    el_store(type, &shape->fields, sign > 0 ? EL_ABOVE_MOST : EL_BELOW_LEAST, sign * most);
}

/* The height at x of the chain above or below. The chain above comes first, from hi to lo. */
static double height(const el_shape *shape, el_type type, double x, bool above)
{
    double found = above ? -INFINITY : INFINITY;
    for (size_t k = 1; k < shape->vertex_count; k++) {
        size_t at = EL_POLYGON_VERTICES + 2 * k;
        double right = -el_load(type, &shape->fields, at - 2),
               left = -el_load(type, &shape->fields, at);
        if (left < right && left <= x && x <= right) {
            double from = el_load(type, &shape->fields, at + 1);
            double y =
                from + (el_load(type, &shape->fields, at - 1) - from) * (x - left) / (right - left);
            found = (y > found) == above ? y : found;
        }
    }
    return found;
}

double el_polygon_gap(const el_shape *shape, el_type type, el_function f, double x, bool above)
{
    double value;
    x = el_itv_clamp(shape->part.range, x);
    el_estimate(f, 1, &x, &value, NULL);
    double gap = height(shape, type, x, above) - value;
    return el_greater(above ? gap : -gap, 0);
}

static void measure_gaps(el_shape *shape, el_type type, const double *x, const double *values)
{
    for (size_t i = 2; i < SAMPLES; i += 4) {
        shape->gaps.lo = el_greater(values[i] - height(shape, type, x[i], false), shape->gaps.lo);
        shape->gaps.hi = el_greater(height(shape, type, x[i], true) - values[i], shape->gaps.hi);
    }
}

bool el_polygon_make(el_shape *shape, el_type type, el_curve curve)
{
    el_itv t = curve.arguments, range = shape->part.range;
    el_relaxation lines = el_relax(curve.f, 0, t);
    shape->alpha = (el_itv){lines.below.slope, lines.above.slope};
    shape->gaps = (el_itv){0, 0};
    shape->vertex_count = 0;
    double x[SAMPLES], values[SAMPLES], derivatives[SAMPLES], width = t.hi - t.lo;
    fan all = {0};
    add_slope(&all, lines.above.slope);
    add_slope(&all, lines.below.slope);
    if (!shape->exact) {
        for (size_t i = 0; i < SAMPLES; i++)
            x[i] = el_lesser(t.lo + width * (double)i / (SAMPLES - 1), t.hi);
        el_estimate(curve.f, SAMPLES, x, values, derivatives);
        add_slope(&all, (values[SAMPLES - 1] - values[0]) / width);
        add_tangents(&all, derivatives);
    }

    bool finite = true;
    el_intercepts_many(curve.f, t, all.count, all.slopes, all.intercepts);
    for (size_t i = 0; i < all.count; i++) {
        all.intercepts[i] =
            el_itv_widen(all.intercepts[i], curve.error + fabs(all.slopes[i]) * curve.slack);
        finite &= el_itv_is_bounded(all.intercepts[i]);
    }
    el_store(type, &shape->fields, EL_POLYGON_LO, -round_up(type, -range.lo));
    el_store(type, &shape->fields, EL_POLYGON_HI, round_up(type, range.hi));
    add_chain(shape, type, &all, 1);
    add_chain(shape, type, &all, -1);
    for (size_t at = 0; at < EL_POLYGON_FIELDS; at++) {
        if (at >= EL_POLYGON_VERTICES + 2 * shape->vertex_count)
            el_store(type, &shape->fields, at, el_load(type, &shape->fields, at - 2));
        finite &= isfinite(el_load(type, &shape->fields, at));
    }
    if (!shape->exact)
        measure_gaps(shape, type, x, values);
    return finite;
}
