/* The cut c(k), the greatest f(x) - k x, is convex in k. So a point (x, y) with y - k x >= c(k) at
 * two slopes has it at all slopes between them, and, if x is the matching end of the domain, at
 * all slopes beyond. The cuts are proved at a few slopes, and each vertex serves a stretch of them.
 * Only that matters for soundness: the slopes and each vertex's x are free choices. */
#include "search/hull.h"

#include <math.h>

enum { SAMPLES = 25, TANGENTS = 7, MAX_SLOPES = TANGENTS + 4 };
_Static_assert(2 * (MAX_SLOPES + 1) <= EL_MAX_VERTICES, "both chains must fit");

typedef struct {
    size_t count;
    double slopes[MAX_SLOPES]; /* ascending */
    el_itv cuts[MAX_SLOPES];
} fan;

static void add_slope(fan *all, double slope)
{
    size_t at = 0;
    while (at < all->count && all->slopes[at] < slope)
        at++;
    double close = 1e-7 * fabs(slope);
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
static void add_chain(el_hull *hull, el_type type, const fan *all, int sign)
{
    double k[MAX_SLOPES], c[MAX_SLOPES];
    size_t last = all->count - 1;
    for (size_t i = 0; i <= last; i++) {
        k[i] = sign > 0 ? all->slopes[i] : -all->slopes[last - i];
        c[i] = sign > 0 ? all->cuts[i].hi : -all->cuts[last - i].lo;
    }
    double lo = -round_up(type, -hull->domain.lo), hi = round_up(type, hull->domain.hi);
    double near = (hi - lo) * 1e-4, x = hi, y = c[0] + k[0] * x, least = k[0], most = k[0];
    size_t first = hull->vertex_count;
    for (size_t i = 0; i <= last; i++) {
        /* The vertex (x, y) serves slope i. `next` is to serve from there on. */
        double next = i < last ? round_up(type, (c[i] - c[i + 1]) / (k[i + 1] - k[i])) : lo;
        if (!(next > lo + near))
            next = lo;
        if (next < x - near || (next == lo && x != lo)) {
            least = hull->vertex_count == first ? k[i] : least;
            most = k[i];
            size_t at = EL_HULL_VERTICES + 2 * hull->vertex_count++;
            el_store(type, &hull->fields, at, -x);
            el_store(type, &hull->fields, at + 1, sign * round_up(type, y));
            x = next;
            y = c[i] + k[i] * x;
        }
        if (i < last)
            y = fmax(y, c[i + 1] + k[i + 1] * x);
    }
    size_t at = EL_HULL_VERTICES + 2 * hull->vertex_count++;
    el_store(type, &hull->fields, at, -x);
    el_store(type, &hull->fields, at + 1, sign * round_up(type, y));
    el_store(type, &hull->fields, sign > 0 ? EL_ABOVE_LEAST : EL_BELOW_MOST, sign * least);
    el_store(type, &hull->fields, sign > 0 ? EL_ABOVE_MOST : EL_BELOW_LEAST, sign * most);
}

/* The height at x of the chain above or below. The chain above comes first, from hi to lo. */
static double height(const el_hull *hull, el_type type, double x, bool above)
{
    double found = above ? -INFINITY : INFINITY;
    for (size_t k = 1; k < hull->vertex_count; k++) {
        size_t at = EL_HULL_VERTICES + 2 * k;
        double right = -el_load(type, &hull->fields, at - 2),
               left = -el_load(type, &hull->fields, at);
        if (left < right && left <= x && x <= right) {
            double from = el_load(type, &hull->fields, at + 1);
            double y =
                from + (el_load(type, &hull->fields, at - 1) - from) * (x - left) / (right - left);
            found = (y > found) == above ? y : found;
        }
    }
    return found;
}

double el_hull_gap(const el_hull *hull, el_type type, el_function f, double x, bool above)
{
    double value, slope;
    x = fmin(fmax(x, hull->domain.lo), hull->domain.hi);
    el_estimate(f, 1, &x, &value, &slope);
    double gap = height(hull, type, x, above) - value;
    return fmax(above ? gap : -gap, 0);
}

bool el_hull_make(el_hull *hull, el_type type, el_function f, el_itv domain, double error)
{
    el_relaxation lines = el_relax(f, 0, domain);
    *hull = (el_hull){.domain = domain, .slopes = {lines.below.slope, lines.above.slope}};
    double x[SAMPLES], values[SAMPLES], derivatives[SAMPLES], width = domain.hi - domain.lo;
    fan all = {0};
    add_slope(&all, lines.above.slope);
    add_slope(&all, lines.below.slope);
    bool affine = el_is_affine(f, domain);
    if (!affine) {
        for (size_t i = 0; i < SAMPLES; i++)
            x[i] = fmin(domain.lo + width * (double)i / (SAMPLES - 1), domain.hi);
        el_estimate(f, SAMPLES, x, values, derivatives);
        add_slope(&all, (values[SAMPLES - 1] - values[0]) / width);
        add_tangents(&all, derivatives);
    }

    bool finite = true;
    for (size_t i = 0; i < all.count; i++) {
        el_itv cuts = el_intercepts(f, all.slopes[i], domain);
        all.cuts[i] = (el_itv){-(error - cuts.lo), cuts.hi + error};
        finite &= isfinite(all.cuts[i].lo) && isfinite(all.cuts[i].hi);
    }
    el_store(type, &hull->fields, EL_HULL_LO, domain.lo);
    el_store(type, &hull->fields, EL_HULL_HI, domain.hi);
    add_chain(hull, type, &all, 1);
    add_chain(hull, type, &all, -1);
    for (size_t at = 0; at < EL_HULL_FIELDS; at++) {
        if (at >= EL_HULL_VERTICES + 2 * hull->vertex_count)
            el_store(type, &hull->fields, at, el_load(type, &hull->fields, at - 2));
        finite &= isfinite(el_load(type, &hull->fields, at));
    }
    for (size_t i = 2; !affine && i < SAMPLES; i += 4) {
        hull->gaps.lo = fmax(hull->gaps.lo, values[i] - height(hull, type, x[i], false));
        hull->gaps.hi = fmax(hull->gaps.hi, height(hull, type, x[i], true) - values[i]);
    }
    return finite;
}
