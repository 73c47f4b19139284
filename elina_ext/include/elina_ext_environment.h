/* The default floating-point environment, for a caller's own arithmetic on what it hands over. */
#ifndef ELINA_EXT_ENVIRONMENT_H
#define ELINA_EXT_ENVIRONMENT_H

typedef struct el_environment el_environment;

/* Makes this thread round to nearest, with subnormals and without traps. Returns the environment
 * that was in force, or NULL, with nothing changed, if it cannot. */
el_environment *el_environment_reset(void);

/* Puts an environment back in force, and frees it. */
void el_environment_restore(el_environment *saved);

#endif
