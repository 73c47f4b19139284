#include "regions/images/brightness.h"

#include "regions/images/picture.h"

static const el_itv UNIT = {0, 1};

/* Multiplies a ceiling by a factor that is not negative, and adds to it. */
static void stretch(const el_shade *v, el_ceiling *plane, double factor, double addend)
{
    double sway = 0;
    bool moves = false; /* A slope that underflows to zero leaves no sway. */
    for (size_t t = 0; t < v->width; t++) {
        moves |= factor != 0 && plane->slopes[t] != 0 && v->radii[t] != 0;
        plane->slopes[t] *= factor;
        sway += fabs(plane->slopes[t]) * v->radii[t];
    }
    double error = moves ? EL_FORMULA_ERROR * sway + EL_FORMULA_UNDERFLOW : 0;
    plane->constant = factor * plane->constant + addend + error;
}

/* With A, B and V the middles, a v + b = A v + V (a - A) + B + (b - B) + (a - A)(v - V). */
static void apply_line(el_shade *v, size_t first, const el_itv ranges[2])
{
    double a = el_itv_middle(ranges[0]), b = el_itv_middle(ranges[1]);
    double middle = el_itv_middle(v->range);
    double cross = v->radii[first] * el_greater(v->range.hi - middle, middle - v->range.lo);
    if (a < 0) {
        el_ceiling above = v->sides[EL_ABOVE];
        v->sides[EL_ABOVE] = v->sides[EL_BELOW];
        v->sides[EL_BELOW] = above;
    }
    for (int side = 0; side < EL_SIDES; side++) {
        double sign = side == EL_ABOVE ? 1 : -1;
        stretch(v, &v->sides[side], fabs(a), sign * b + cross);
        v->sides[side].slopes[first] = sign * middle;
        v->sides[side].slopes[first + 1] = sign;
    }
    el_itv product =
        el_itv_join(el_itv_scale(v->range, ranges[0].lo), el_itv_scale(v->range, ranges[0].hi));
    v->range = el_itv_add(product, ranges[1]);
}

static double chord(double from, double to)
{
    double rise = el_itv_clamp(UNIT, to) - el_itv_clamp(UNIT, from);
    return from < to ? el_itv_clamp(UNIT, rise / (to - from)) : 0;
}

/* Each line is the hull's edge over the middle of the range. A line's distance from the clipped
 * value is greatest at an end of the range or at a kink. */
static void clip(el_shade *v)
{
    el_itv z = v->range;
    if (z.lo >= 0 && z.hi <= 1)
        return;
    double middle = el_itv_middle(z);
    const double slopes[] = {middle >= 1 ? 0 : chord(z.lo, el_lesser(z.hi, 1)),
                             middle <= 0 ? 0 : chord(el_greater(z.lo, 0), z.hi)};
    const double points[] = {z.lo, z.hi, el_itv_clamp(z, 0), el_itv_clamp(z, 1)};
    for (int side = 0; side < EL_SIDES; side++) {
        double sign = side == EL_ABOVE ? 1 : -1, intercept = -INFINITY;
        for (int i = 0; i < 4; i++)
            intercept = el_greater(
                sign * el_itv_clamp(UNIT, points[i]) + slopes[side] * (-sign * points[i]),
                intercept);
        stretch(v, &v->sides[side], slopes[side], intercept);
    }
    v->range = (el_itv){el_itv_clamp(UNIT, z.lo), el_itv_clamp(UNIT, z.hi)};
}

void el_brighten(el_shade *v, size_t first, const el_itv ranges[2])
{
    apply_line(v, first, ranges);
    clip(v);
}
