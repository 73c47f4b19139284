/* Sign(): -1, 0 or 1. */
#include "activations/record.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_itv x = outline->x;
    if (x.lo < 0)
        el_outline_push(outline, (el_itv){x.lo, el_lesser(x.hi, 0)}, EL_AFFINE, (el_line){0, -1});
    if (x.lo <= 0 && x.hi >= 0)
        el_outline_push(outline, el_itv_point(0), EL_AFFINE, (el_line){0, 0});
    if (x.hi > 0)
        el_outline_push(outline, (el_itv){el_greater(x.lo, 0), x.hi}, EL_AFFINE, (el_line){0, 1});
    outline->increasing = true;
    outline->jumps = outline->count > 1;
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){(x > 0) - (x < 0), 0};
}

const el_activation el_act_sign = {.name = "Sign", .describe = describe, .estimate = estimate};
