/* Activations and the numerical routines one at a time, for elina_ext/activations.py alone. This is
 * no public interface. The contract at the top of elina_ext.h applies. */
#ifndef ELINA_EXT_ACTIVATIONS_H
#define ELINA_EXT_ACTIVATIONS_H

#include "elina_ext.h"

/* The registered names; NULL past the last. */
const char *el_activation_name(size_t index);

typedef struct {
    const char *name;
    const double *parameters;
    size_t parameter_count;
} el_named_function;

/* A question about an interval [lo, hi], and the numbers that answer it. */
typedef enum {
    EL_ASK_RELAX,        /* slope and intercept below, slope and intercept above, the range */
    EL_ASK_INTERCEPTS,   /* the least and greatest intercept for `slope` */
    EL_ASK_RANGE,        /* the range, and is it defined */
    EL_ASK_SLOPE_RANGE,  /* the least and greatest difference quotient */
    EL_ASK_BRANCH,       /* is it affine, is it piecewise affine, the split point or NaN */
    EL_ASK_STEPS,        /* is it a step function; if so the jump point, and the interval without
                            its lower end if flags & 1, and without its upper if flags & 2 */
    EL_ASK_KINKS,        /* their number or -1, room for two, then three slopes with intercepts */
    EL_ASK_RUNTIME_ERROR /* the float32 allowance, that without flushing, the flushed interval */
} el_activation_question;

enum { EL_ANSWER_SIZE = 9 };

/* given is [count][3]: lo <= hi, which may be infinite outward, and a finite slope. answers is
 * [count][EL_ANSWER_SIZE]. */
el_status el_activation_ask(el_named_function named, el_activation_question question,
                            unsigned flags, size_t count, const double *given, double *answers);

/* The intercepts for each of `count` finite slopes, on one interval. answers is [count][2]. */
el_status el_activation_intercepts(el_named_function named, double lower, double upper,
                                   size_t count, const double *slopes, double *answers);

/* Values and slopes at any points. If scale > 0, the slopes are those of the surrogate. */
el_status el_activation_estimate(el_named_function named, double scale, size_t count,
                                 const double *x, double *values, double *slopes);

/* Encloses "exp", "expm1", "log", "log1p", "logistic", "tanh", "normal", "erf", "sine" or "atan",
 * on the domains of numbers/elementary.h. answers is [count][4]: value, then slope or NaN. */
el_status el_elementary_enclose(const char *name, size_t count, const double *x, double *answers);

/* Encloses log(sum of exp(t[j])), for all t[j] in [lower[j], upper[j]], in each of `count` rows of
 * `width` > 0 numbers. Ends may be infinite outward. answers is [count][2]. */
el_status el_enclose_log_sum_exp(size_t count, size_t width, const double *lower,
                                 const double *upper, double *answers);

/* Proposes the least w . x, for box[i][0] <= x[i] <= box[i][1] and rows[r] . (1, x) >= 0. It solves
 * with the first `cold` rows, and then adds the rest. If there is no such x, the multipliers go
 * `reach` along a ray that shows it. rows is [count][1 + size], and multipliers starts as zeros. */
el_status el_propose_minimum(size_t size, const double *w, const double *box, size_t count,
                             const double *rows, size_t cold, double reach, double *x,
                             double *multipliers);

#endif
