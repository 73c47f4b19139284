/* Cos(). */
#include "activations/wave.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_wave_describe(outline, 1);
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet sine = el_enclose_sine(x);
    return (el_sample){x, sine.slope, el_itv_neg(sine.value), -sine.slope.hi};
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return el_enclose_wave(x, 1);
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return el_wave_touch(slope, piece, 1);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){cos(x), -sin(x)};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_cos = {
    .name = "Cos", .describe = describe, .curve = curve, .range = range, .touch = touch,
    .true_slopes = el_wave_true_slopes, .bending = el_wave_bending,
    .runtime_error = el_wave_runtime_error, .estimate = estimate,
};
