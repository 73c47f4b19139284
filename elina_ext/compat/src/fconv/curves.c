/* Single lines along sigmoid and tanh. */
#include "activations/activation.h"
#include "aux/error.h"
#include "fconv.h"
#include "numbers/environment.h"

/* Both curves are within any double's spacing of their limits by this point. */
#define SATURATED 1e3

typedef struct {
    el_function f;
    el_itv limits;
    el_itv x; /* a point, for a tangent */
    el_line line;
} request;

/* Rounding: FE_UPWARD, here and in the next. */
__attribute__((noinline)) static void find_chord(request *q)
{
    double values[2], slopes[2];
    el_estimate(q->f, 2, (double[]){q->x.lo, q->x.hi}, values, slopes);
    double slope = (values[1] - values[0]) / (q->x.hi - q->x.lo);
    el_itv intercepts = el_intercepts(q->f, slope, q->x);
    q->line = (el_line){slope, q->x.lo < 0 ? intercepts.hi : intercepts.lo};
}

/* Beyond SATURATED, a rising line is held to the curve's limit. */
__attribute__((noinline)) static void find_tangent(request *q)
{
    double value, slope;
    el_estimate(q->f, 1, &q->x.lo, &value, &slope);
    slope = el_greater(slope, 0);
    el_itv limits = q->limits, rise = el_itv_product(slope, SATURATED);
    if (q->x.lo > 0)
        q->line.intercept = el_greater(el_intercepts(q->f, slope, (el_itv){0, SATURATED}).hi,
                                       limits.hi - rise.lo);
    else
        q->line.intercept = el_lesser(el_intercepts(q->f, slope, (el_itv){-SATURATED, 0}).lo,
                                      -(-limits.lo - rise.lo));
    q->line.slope = slope;
}

static void answer(const char *call, void (*find)(request *), const char *fault, el_itv x,
                   bool is_sigm, double *k, double *b)
{
    request q = {{el_activation_find(is_sigm ? "Sigmoid" : "Tanh"), NULL},
                 {is_sigm ? 0 : -1, 1},
                 x,
                 {NAN, NAN}};
    fenv_t saved;
    if (!el_env_enter(&saved))
        fault = "this machine cannot round upward";
    if (!fault)
        find(&q);
    el_env_leave(&saved);
    if (fault)
        elc_report(call, fault);
    *k = q.line.slope;
    *b = q.line.intercept;
}

void S_curve_chord_bound(double *k, double *b, double lb, double ub, bool is_sigm)
{
    bool valid = isfinite(lb) && isfinite(ub) && lb < ub && (ub <= 0 || lb >= 0);
    answer(__func__, find_chord, valid ? NULL : "lb < ub must be finite, and on one side of 0",
           (el_itv){lb, ub}, is_sigm, k, b);
}

void S_curve_tang_bound(double *k, double *b, double x, bool is_sigm)
{
    answer(__func__, find_tangent, isfinite(x) && x != 0 ? NULL : "x must be finite, and not 0",
           el_itv_point(x), is_sigm, k, b);
}
