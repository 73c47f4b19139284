/* The entry points of elina_ext_activations.h for activations. Each does its work in a function
 * that is not inlined, so that no arithmetic moves across the change of environment. */
#include <string.h>

#include "activations/activation.h"
#include "elina_ext_activations.h"
#include "numbers/environment.h"

#define NOT_INLINED __attribute__((noinline))

static void store(double *out, el_itv x)
{
    out[0] = x.lo;
    out[1] = x.hi;
}

static void answer_kinks(el_function f, double *out)
{
    el_line lines[EL_MOST_KINKS + 1] = {{0, 0}};
    size_t count = el_kinks(f, out + 1, lines);
    out[0] = count == SIZE_MAX ? -1 : (double)count;
    memcpy(out + 1 + EL_MOST_KINKS, lines, sizeof lines);
}

static void answer(el_function f, el_activation_question question, unsigned flags, el_itv x,
                   double slope, double *out)
{
    switch (question) {
    case EL_ASK_RELAX: {
        el_relaxation found = el_relax(f, flags, x);
        store(out, (el_itv){found.below.slope, found.below.intercept});
        store(out + 2, (el_itv){found.above.slope, found.above.intercept});
        store(out + 4, found.range);
        break;
    }
    case EL_ASK_INTERCEPTS:
        store(out, el_intercepts(f, slope, x));
        break;
    case EL_ASK_RANGE:
        store(out, el_range(f, x));
        out[2] = el_is_defined(f, x);
        break;
    case EL_ASK_SLOPE_RANGE:
        store(out, el_slope_range(f, x));
        break;
    case EL_ASK_BRANCH:
        out[0] = el_is_affine(f, x);
        out[1] = el_is_piecewise_affine(f);
        out[2] = el_is_affine(f, x) ? NAN : el_split_point(f, x);
        break;
    case EL_ASK_STEPS:
        out[0] = el_is_step(f);
        if (el_is_step(f)) {
            out[1] = el_jump_point(f, x);
            store(out + 2, el_without_ends(f, x, flags & 1, flags & 2));
        }
        break;
    case EL_ASK_KINKS:
        answer_kinks(f, out);
        break;
    case EL_ASK_RUNTIME_ERROR:
        out[0] = el_runtime_error(f, x);
        out[1] = el_evaluation_error(f, x);
        store(out + 2, el_with_flushed(x));
        break;
    }
}

static bool is_interval(double lo, double hi)
{
    return lo <= hi && lo < INFINITY && hi > -INFINITY;
}

NOT_INLINED static el_status answer_all(el_function f, el_activation_question question,
                                        unsigned flags, size_t count, const double *given,
                                        double *answers)
{
    for (size_t i = 0; i < count; i++, given += 3, answers += EL_ANSWER_SIZE) {
        if (!is_interval(given[0], given[1]) || !isfinite(given[2]))
            return EL_ERROR_ARGUMENT;
        answer(f, question, flags, (el_itv){given[0], given[1]}, given[2], answers);
    }
    return EL_OK;
}

/* Enters the engine's environment, and finds the function. el_env_leave is due either way. */
static el_status enter(fenv_t *saved, el_named_function named, el_function *f)
{
    if (!el_env_enter(saved))
        return EL_ERROR_ENVIRONMENT;
    *f = (el_function){el_activation_find(named.name), named.parameters};
    bool valid = f->kind && el_activation_parameter_count(f->kind) == named.parameter_count &&
                 el_function_valid(*f);
    return valid ? EL_OK : EL_ERROR_ARGUMENT;
}

el_status el_activation_ask(el_named_function named, el_activation_question question,
                            unsigned flags, size_t count, const double *given, double *answers)
{
    fenv_t saved;
    el_function f;
    el_status status = enter(&saved, named, &f);
    if (status == EL_OK)
        status = answer_all(f, question, flags, count, given, answers);
    el_env_leave(&saved);
    return status;
}

el_status el_activation_intercepts(el_named_function named, double lower, double upper,
                                   size_t count, const double *slopes, double *answers)
{
    fenv_t saved;
    el_function f;
    el_status status = enter(&saved, named, &f);
    bool valid = is_interval(lower, upper);
    for (size_t i = 0; i < count; i++)
        valid &= (bool)isfinite(slopes[i]);
    if (status == EL_OK && valid)
        el_intercepts_many(f, (el_itv){lower, upper}, count, slopes, (el_itv *)answers);
    el_env_leave(&saved);
    return valid ? status : EL_ERROR_ARGUMENT;
}

el_status el_activation_estimate(el_named_function named, double scale, size_t count,
                                 const double *x, double *values, double *slopes)
{
    fenv_t saved;
    el_function f;
    el_status status = enter(&saved, named, &f);
    if (status == EL_OK)
        el_estimate(f, count, x, values, scale > 0 ? NULL : slopes);
    for (size_t i = 0; status == EL_OK && scale > 0 && i < count; i++)
        el_surrogate(f, 1, x + i, &scale, slopes + i);
    el_env_leave(&saved);
    return status;
}
