/* HardSwishScaled(alpha > 0, beta): x max(0, min(1, alpha x + beta)). HardSwish() has alpha = 1/6
 * exactly, and beta = 1/2. */
#include "activations/ramp.h"

static bool valid_scaled(const double *p)
{
    return p[EL_RAMP_ALPHA] > 0 && el_ramp_valid(p);
}

static void add_pieces(el_outline *outline, double left, double right)
{
    el_outline_line(outline, -INFINITY, left, 0, 0);
    el_outline_curve(outline, left, right, EL_CONVEX);
    el_outline_line(outline, right, INFINITY, 1, 0);
    outline->limits = (el_itv){el_lesser(outline->x.lo, 0), el_greater(outline->x.hi, 0)};
}

static void describe_scaled(const double *p, el_outline *outline)
{
    el_itv left = el_ramp_kink(p, 0), right = el_ramp_kink(p, 1);
    add_pieces(outline, left.lo, right.hi);
    outline->deviation =
        el_greater(el_ramp_deviation(p, left, outline->x) * el_itv_magnitude(left),
                   el_ramp_deviation(p, right, outline->x) * el_itv_magnitude(right));
}

/* The parabola may reach a little way along either line. */
static el_itv true_slopes(const el_outline *outline, el_itv of_pieces)
{
    for (int level = 0; level < 2; level++) {
        el_itv kink = el_ramp_kink(outline->f.parameters, level);
        if (el_ramp_deviation(outline->f.parameters, kink, outline->x) > 0)
            of_pieces = el_itv_join(of_pieces, el_itv_point(level));
    }
    return of_pieces;
}

/* The sample of x (alpha x + beta), given an enclosure of alpha x. */
static el_sample parabola(const double *p, double x, el_itv rise)
{
    el_itv gate = el_itv_add(rise, el_itv_point(p[EL_RAMP_BETA]));
    return (el_sample){x, el_itv_scale(gate, x), el_itv_add(gate, rise), 2 * p[EL_RAMP_ALPHA]};
}

static el_sample curve_scaled(const double *p, double x)
{
    return parabola(p, x, el_itv_product(p[EL_RAMP_ALPHA], x));
}

static double runtime_error_scaled(const double *p, el_itv x)
{
    double size = el_itv_magnitude(x);
    /* x * clip(x + 3, 0, 6) may be formed before the division by 6. */
    if (size >= 0x1p127 * p[EL_RAMP_ALPHA])
        return INFINITY;
    return (el_ramp_runtime_error(p) + 2 * EL_FLOAT32_UNIT) * size + 4 * EL_FLOAT32_TINY;
}

EL_INLINE el_guess guess_scaled(const double *p, double x)
{
    el_guess gate = el_ramp_guess(p, x);
    return (el_guess){el_select(gate.value > 0, x * gate.value, 0),
                      gate.value + el_select(gate.slope > 0, x * gate.slope, 0)};
}

EL_VECTORISED static void estimate_scaled(const double *p, size_t count, const double *x,
                                          double *values, double *slopes)
{
    el_guess_each(guess_scaled, p, count, x, values, slopes);
}

const el_activation el_act_hard_swish_scaled = {
    .name = "HardSwishScaled", .parameter_count = 2, .valid = valid_scaled,
    .describe = describe_scaled, .curve = curve_scaled, .true_slopes = true_slopes,
    .runtime_error = runtime_error_scaled, .estimate = estimate_scaled,
};

/* The rounded alpha is used only where no bound depends on it. */
static const double STANDARD[] = {1.0 / 6, 0.5};

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    add_pieces(outline, -3, 3);
    el_outline_valley(outline, el_itv_point(-1.5), -0.375);
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    return parabola(STANDARD, x, el_itv_divide(el_itv_point(x), 6));
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    return runtime_error_scaled(STANDARD, x);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return guess_scaled(STANDARD, x);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_hard_swish = {
    .name = "HardSwish", .describe = describe, .curve = curve, .runtime_error = runtime_error,
    .estimate = estimate,
};
