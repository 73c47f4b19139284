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
    outline->increasing = true;
}

static el_guess estimate(const double *p, double x)
{
    return (el_guess){el_itv_clamp((el_itv){p[MIN], p[MAX]}, x), p[MIN] < x && x < p[MAX]};
}

const el_activation el_act_clip = {
    .name = "Clip", .parameter_count = 2, .valid = valid, .describe = describe,
    .estimate = estimate,
};
