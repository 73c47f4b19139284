/* Clip(min <= max): x held between the two. min may be -infinity, and max +infinity. */
#include "activations/record.h"

enum { MIN, MAX };

static bool valid(const double *p)
{
    return p[MIN] <= p[MAX] && p[MIN] < INFINITY && p[MAX] > -INFINITY;
}

static void describe(const double *p, el_outline *outline)
{
    if (p[MIN] == p[MAX]) {
        el_outline_line(outline, -INFINITY, INFINITY, 0, p[MIN]);
        return;
    }
    el_outline_line(outline, -INFINITY, p[MIN], 0, p[MIN]);
    el_outline_line(outline, p[MIN], p[MAX], 1, 0);
    el_outline_line(outline, p[MAX], INFINITY, 0, p[MAX]);
    outline->trend = EL_RISING;
}

static el_itv range(const double *p, el_itv x)
{
    el_itv limits = {p[MIN], p[MAX]};
    return (el_itv){el_itv_clamp(limits, x.lo), el_itv_clamp(limits, x.hi)};
}

EL_INLINE el_guess guess(const double *p, double x)
{
    double slope = el_select(p[MIN] < x, el_select(x < p[MAX], 1, 0), 0);
    return (el_guess){el_itv_clamp((el_itv){p[MIN], p[MAX]}, x), slope};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_clip = {
    .name = "Clip", .parameter_count = 2, .valid = valid, .describe = describe,
    .exact_lines = true, .range = range, .estimate = estimate,
};
