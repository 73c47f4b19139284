/* Round(): a nearest integer. Bounds hold for either choice at a tie. */
#include <stdint.h>

#include "activations/record.h"

/* The greatest integer within 1/2 of x. Every step is exact. */
static double round_ties_up(double x)
{
    if (fabs(x) >= 0x1p52)
        return x;
    double whole = (double)(int64_t)x, rest = x - whole;
    return whole + (rest >= 0.5) - (rest < -0.5);
}

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_itv x = outline->x, levels = {-round_ties_up(-x.lo), round_ties_up(x.hi)};
    outline->limits = levels;
    outline->increasing = true;
    outline->jumps = levels.lo < levels.hi;
    if (!outline->jumps) {
        el_outline_push(outline, x, EL_AFFINE, (el_line){0, levels.lo});
    } else if (levels.hi - levels.lo == 1 && el_itv_magnitude(x) < 0x1p51) {
        double tie = levels.lo + 0.5;
        el_outline_push(outline, (el_itv){x.lo, tie}, EL_AFFINE, (el_line){0, levels.lo});
        el_outline_push(outline, (el_itv){tie, x.hi}, EL_AFFINE, (el_line){0, levels.hi});
    } else {
        el_outline_push(outline, x, EL_AFFINE, (el_line){1, 0});
        outline->deviation = 0.5;
    }
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    /* Runtimes round a tie to even. */
    return (el_guess){fabs(round(x) - x) == 0.5 ? 2 * round(x / 2) : round(x), 0};
}

const el_activation el_act_round = {.name = "Round", .describe = describe, .estimate = estimate};
