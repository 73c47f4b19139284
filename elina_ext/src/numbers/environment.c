#include "numbers/environment.h"

#include <float.h>

bool el_env_enter(fenv_t *saved)
{
    if (fegetenv(saved) || fesetenv(FE_DFL_ENV) || fesetround(FE_UPWARD))
        return false;
    /* Some emulators accept the calls above and ignore them. */
    volatile float one = 1.0f, least = FLT_MIN, most = FLT_MAX;
    volatile float above_one = one + least, subnormal = least / 2, overflowed = -most;
    overflowed = overflowed * most;
    bool honoured = above_one > 1.0f && subnormal > 0.0f && fetestexcept(FE_OVERFLOW);
    feclearexcept(FE_ALL_EXCEPT);
    return honoured;
}

void el_env_leave(const fenv_t *saved)
{
    fesetenv(saved);
}
