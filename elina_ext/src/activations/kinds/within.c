/* Within(min <= max): x itself, defined only between the two. It stands where an index, or an
 * integer's type, sets a range outside which a runtime fails. */
#include "activations/record.h"

enum { MIN, MAX };

static bool valid(const double *p)
{
    return p[MIN] <= p[MAX];
}

static bool defined(const double *p, el_itv x)
{
    return p[MIN] <= x.lo && x.hi <= p[MAX];
}

static void describe(const double *p, el_outline *outline)
{
    (void)p;
    el_outline_line(outline, -INFINITY, INFINITY, 1, 0);
    outline->trend = EL_RISING;
}

EL_INLINE el_guess guess(const double *p, double x)
{
    return (el_guess){el_select(p[MIN] <= x, el_select(x <= p[MAX], x, NAN), NAN), 1};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_within = {
    .name = "Within", .parameter_count = 2, .valid = valid, .defined = defined,
    .describe = describe, .estimate = estimate,
};
