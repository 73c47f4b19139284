#include "elina_ext_environment.h"

#include <fenv.h>
#include <stdlib.h>

struct el_environment {
    fenv_t state;
};

el_environment *el_environment_reset(void)
{
    el_environment *saved = malloc(sizeof *saved);
    if (saved && !fegetenv(&saved->state) && !fesetenv(FE_DFL_ENV))
        return saved;
    free(saved);
    return NULL;
}

void el_environment_restore(el_environment *saved)
{
    fesetenv(&saved->state);
    free(saved);
}
