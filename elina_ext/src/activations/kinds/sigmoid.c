/* Sigmoid(): 1 / (1 + e^-x). */
#include "activations/s_curve.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_saturating(outline, (el_itv){0, 1});
}

static inline el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet at = el_enclose_logistic(x);
    return (el_sample){x, at.value, at.slope, at.slope.hi * (1 - 2 * at.value.hi)};
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return (el_itv){el_enclose_logistic(x.lo).value.lo, el_enclose_logistic(x.hi).value.hi};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    double larger = 0.5 + sqrt(el_greater(0.25 - slope, 0));
    return piece->bend * log(larger * larger / slope);
}

static bool relax(const double *parameters, unsigned flags, el_itv x, el_relaxation *lines)
{
    (void)parameters, (void)flags;
    *lines = el_s_curve_relax(curve, x, 0.5);
    return true;
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters, (void)x;
    return 8 * EL_FLOAT32_UNIT;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    el_logistic_pair at = el_quick_logistic(x);
    return (el_guess){at.rising, at.rising * at.falling};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_sigmoid = {
    .name = "Sigmoid", .describe = describe, .curve = curve, .range = range, .touch = touch,
    .relax = relax, .runtime_error = runtime_error, .estimate = estimate,
};
