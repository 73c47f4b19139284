/* The floating-point environment that all sound code runs in. */
#ifndef EL_NUMBERS_ENVIRONMENT_H
#define EL_NUMBERS_ENVIRONMENT_H

#include <fenv.h>
#include <stdbool.h>

/* Saves the thread's environment, then rounds upward, with subnormals and without traps.
 * Returns false if this machine does not honour that; el_env_leave is due either way.
 * Compilers move arithmetic across such calls, so do the work between them in another function,
 * on values that are read from memory. */
bool el_env_enter(fenv_t *saved);
void el_env_leave(const fenv_t *saved);

#endif
