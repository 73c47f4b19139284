/* What GELU, SiLU and Mish share. Each is x times a gate that rises from 0 to 1, and is concave,
 * then convex, then concave. Rounding: FE_UPWARD.
 *
 * The inflections have 1 < |x| < 3 and are irrational, so the pieces end at the nearest doubles. On
 * the sliver between, of width at most 2^-52, |f'''| < 1. A piece stands for the function that
 * continues f straight across its sliver: that one does bend one way, and its value and slope are
 * within 2^-104 of f's. Samples and the deviation allow for this. */
#ifndef EL_ACTIVATIONS_GATED_H
#define EL_ACTIVATIONS_GATED_H

#include "activations/record.h"

#define EL_SLIVER 0x1p-100

typedef struct {
    double left, right; /* the inflections */
    el_itv turn;        /* holds the only point at which the slope is zero */
    double bottom;      /* at most the value there */
} el_gated_shape;

static inline void el_gated_describe(el_outline *outline, const el_gated_shape *shape)
{
    el_itv x = outline->x;
    el_outline_curve(outline, -INFINITY, shape->left, EL_CONCAVE);
    el_outline_curve(outline, shape->left, shape->right, EL_CONVEX);
    el_outline_curve(outline, shape->right, INFINITY, EL_CONCAVE);
    if ((x.lo < -1 && x.hi > -3) || (x.lo < 3 && x.hi > 1))
        outline->deviation = EL_SLIVER;
    outline->limits = (el_itv){el_lesser(x.lo, 0), el_greater(x.hi, 0)};
    el_outline_asymptotes(outline, (el_line){0, 0}, (el_line){1, 0});
    el_outline_valley(outline, shape->turn, shape->bottom);
}

/* The samples allow for the slivers already. */
static inline el_itv el_gated_slopes(const el_outline *outline, el_itv of_pieces)
{
    (void)outline;
    return of_pieces;
}

/* The sample of x * gate(x), from a gate whose enclosures are not negative. */
static inline el_sample el_gated_sample(double x, el_jet gate, double curvature)
{
    double sliver = el_select(fabs(fabs(x) - 2) < 1, EL_SLIVER, 0);
    el_itv value = el_itv_signed(el_itv_scale(gate.value, fabs(x)), x);
    el_itv slope = el_itv_add(gate.value, el_itv_signed(el_itv_scale(gate.slope, fabs(x)), x));
    return (el_sample){x, el_itv_widen(value, sliver), el_itv_widen(slope, sliver), curvature};
}

/* Beyond this distance from zero, each function is monotonically nearing max(x, 0), and its slope
 * that of max(x, 0). Both are within EL_GATED_REST already. */
#define EL_GATED_REACH 600.0
#define EL_GATED_REST 0x1p-800

/* The sample at |x| > EL_GATED_REACH. */
static inline el_sample el_gated_far_sample(double x)
{
    if (x < 0)
        return (el_sample){x, {-EL_GATED_REST, 0}, {-EL_GATED_REST, 0}, 0};
    return (el_sample){x, {-(EL_GATED_REST - x), x}, {1, 1 + EL_GATED_REST}, 0};
}

/* Gelu's `touch`, which is a good start for GeluTanh too. */
double el_gelu_touch(const double *parameters, double slope, const el_piece *piece);

/* The gate at x from the gate at -|x|, if gate(x) + gate(-x) = 1. */
static inline el_jet el_gate_mirrored(el_jet tail, double x)
{
    tail.value = el_itv_select(x > 0, el_itv_sub(el_itv_point(1), tail.value), tail.value);
    return tail;
}

/* Runtimes get the gate right to within an absolute error, and may form 2x on the way. */
static inline double el_gated_runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    double size = el_itv_magnitude(x);
    return size < 0x1p126 ? 16 * EL_FLOAT32_UNIT * size + 4 * EL_FLOAT32_TINY : INFINITY;
}

/* x * gate and its slope, in plain arithmetic. */
EL_INLINE el_guess el_gated_guess(double x, double gate, double gate_slope)
{
    bool far = fabs(x) > EL_GATED_REACH;
    return (el_guess){el_select(far, el_select(x > 0, x, 0), x * gate),
                      el_select(far, el_select(x > 0, 1, 0), gate + x * gate_slope)};
}

/* An exporter rounds a constant to four digits at the least. */
#define EL_COARSEST_ROUNDING 0x1p-13

static inline bool el_is_rounding_of(double given, double true_value)
{
    return fabs(given - true_value) <= EL_COARSEST_ROUNDING * true_value;
}

/* Bounds the distance from `given` to a number in `true_value`. */
static inline double el_distance(double given, el_itv true_value)
{
    return el_itv_magnitude(el_itv_sub(el_itv_point(given), true_value));
}

#endif
