#include "numbers/environment.h"

#include <float.h>

/* For some targets (aarch64 before version 16) clang ignores -frounding-math with only a warning,
 * and then rounds lower bounds upward. It ignores this pragma on the same targets. */
#ifdef __clang__
#pragma clang diagnostic error "-Wignored-pragmas"
#pragma STDC FENV_ACCESS ON /* An error here: build with gcc, or with clang 16 or later. */
#endif

/* Whether the compiler keeps the negations that turn upward rounding into downward. */
static bool negation_is_kept(void)
{
    volatile double stored = 1 + DBL_EPSILON, other = 1 + 3 * DBL_EPSILON;
    double a = stored, b = other;
    volatile double down = -(-a * b), up = a * b;
    return down < up;
}

bool el_env_enter(fenv_t *saved)
{
    if (fegetenv(saved) || fesetenv(FE_DFL_ENV) || fesetround(FE_UPWARD))
        return false;
    /* Some emulators accept the calls above and ignore them. */
    volatile float one = 1.0f, least = FLT_MIN, most = FLT_MAX;
    volatile float above_one = one + least, subnormal = least / 2, overflowed = -most;
    overflowed = overflowed * most;
    bool honoured = above_one > 1.0f && subnormal > 0.0f && fetestexcept(FE_OVERFLOW);
    bool kept = negation_is_kept();
    feclearexcept(FE_ALL_EXCEPT);
    return kept && honoured;
}

void el_env_leave(const fenv_t *saved)
{
    fesetenv(saved);
}
