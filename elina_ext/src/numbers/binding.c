/* The entry points of elina_ext_activations.h for this folder. One that sets the environment works
 * in a function that is not inlined, so that no arithmetic moves across the change. */
#include <stdlib.h>
#include <string.h>

#include "elina_ext_activations.h"
#include "numbers/elementary.h"
#include "numbers/environment.h"
#include "numbers/simplex.h"

#define NOT_INLINED __attribute__((noinline))

typedef struct {
    const char *name;
    el_itv domain;
    el_itv (*value)(double);
    el_jet (*jet)(double);
} elementary;

static const elementary ELEMENTARY[] = {
    {"atan", {-INFINITY, INFINITY}, el_enclose_atan, NULL},
    {"erf", {-INFINITY, INFINITY}, NULL, el_enclose_erf},
    {"exp", {-INFINITY, INFINITY}, el_enclose_exp, NULL},
    {"expm1", {-INFINITY, 0}, NULL, el_enclose_expm1},
    {"log", {-INFINITY, INFINITY}, el_enclose_log, NULL},
    {"log1p", {0, 1}, el_enclose_log1p, NULL},
    {"logistic", {-INFINITY, INFINITY}, NULL, el_enclose_logistic},
    {"normal", {-INFINITY, 0}, NULL, el_enclose_normal},
    {"sine", {-INFINITY, INFINITY}, NULL, el_enclose_sine},
    {"tanh", {-INFINITY, INFINITY}, NULL, el_enclose_tanh},
};

NOT_INLINED static el_status enclose_all(const elementary *f, size_t count, const double *x,
                                         double *answers)
{
    for (size_t i = 0; i < count; i++) {
        if (!(f->domain.lo <= x[i] && x[i] <= f->domain.hi))
            return EL_ERROR_ARGUMENT;
        el_jet at = f->jet ? f->jet(x[i]) : (el_jet){f->value(x[i]), {NAN, NAN}};
        const double numbers[] = {at.value.lo, at.value.hi, at.slope.lo, at.slope.hi};
        memcpy(answers + 4 * i, numbers, sizeof numbers);
    }
    return EL_OK;
}

el_status el_elementary_enclose(const char *name, size_t count, const double *x, double *answers)
{
    for (size_t i = 0; i < sizeof ELEMENTARY / sizeof *ELEMENTARY; i++) {
        if (strcmp(ELEMENTARY[i].name, name) != 0)
            continue;
        fenv_t saved;
        el_status status = el_env_enter(&saved) ? enclose_all(&ELEMENTARY[i], count, x, answers)
                                                : EL_ERROR_ENVIRONMENT;
        el_env_leave(&saved);
        return status;
    }
    return EL_ERROR_ARGUMENT;
}

/* Encloses log(sum of exp(t[j])), with the greatest term taken out so that nothing overflows. If
 * that term is infinite, it is the answer. */
static el_itv log_sum_exp(size_t width, const double *t)
{
    double most = -INFINITY;
    for (size_t j = 0; j < width; j++)
        most = el_greater(t[j], most);
    if (isinf(most))
        return el_itv_point(most);
    el_itv sum = {0, 0};
    for (size_t j = 0; j < width; j++) {
        el_itv shifted = el_itv_sub(el_itv_point(t[j]), el_itv_point(most));
        el_itv term = {el_enclose_exp(shifted.lo).lo, el_enclose_exp(shifted.hi).hi};
        sum = el_itv_add(sum, term);
    }
    el_itv excess = {el_enclose_log(sum.lo).lo, el_enclose_log(sum.hi).hi};
    return el_itv_add(el_itv_point(most), excess);
}

NOT_INLINED static el_status log_sum_exp_all(size_t count, size_t width, const double *lower,
                                             const double *upper, double *answers)
{
    for (size_t i = 0; i < count * width; i++)
        if (!(lower[i] <= upper[i]))
            return EL_ERROR_ARGUMENT;
    for (size_t i = 0; i < count; i++) {
        answers[2 * i] = log_sum_exp(width, lower + i * width).lo;
        answers[2 * i + 1] = log_sum_exp(width, upper + i * width).hi;
    }
    return EL_OK;
}

el_status el_enclose_log_sum_exp(size_t count, size_t width, const double *lower,
                                 const double *upper, double *answers)
{
    fenv_t saved;
    el_status status = el_env_enter(&saved) ? log_sum_exp_all(count, width, lower, upper, answers)
                                            : EL_ERROR_ENVIRONMENT;
    el_env_leave(&saved);
    return status;
}

/* For programmes whose entries are about 1; a few pivots for each row and variable are usual. */
#define SIMPLEX_TOLERANCE 1e-12
enum { PIVOTS_EACH = 10 };

el_status el_propose_minimum(size_t size, const double *w, const double *box, size_t count,
                             const double *rows, size_t cold, double reach, double *x,
                             double *multipliers)
{
    size_t most = count < size ? count : size;
    double *found = malloc((size + 1 + EL_SIMPLEX_NUMBERS(size, most)) * sizeof *found);
    size_t *active = malloc((size + 1 + EL_SIMPLEX_INDICES(size, most)) * sizeof *active);
    el_status status = cold > count ? EL_ERROR_ARGUMENT : found && active ? EL_OK : EL_ERROR_MEMORY;
    if (status == EL_OK) {
        el_simplex s = el_simplex_start(size, w, (const el_itv *)box, most, found + size + 1,
                                        active + size + 1);
        el_simplex_rows given = {cold, rows + 1, rows, size + 1, size + 1};
        el_simplex_solve(&s, given, SIMPLEX_TOLERANCE, PIVOTS_EACH * (count + size));
        given.count = count;
        el_simplex_solve(&s, given, SIMPLEX_TOLERANCE, PIVOTS_EACH * (count + size));
        memcpy(x, s.x, size * sizeof *x);
        for (size_t n = el_simplex_multipliers(&s, reach, active, found); n-- > 0;)
            multipliers[active[n]] += found[n];
    }
    free(found);
    free(active);
    return status;
}
