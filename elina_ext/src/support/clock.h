#ifndef EL_SUPPORT_CLOCK_H
#define EL_SUPPORT_CLOCK_H

/* Seconds on a clock that never goes back. */
double el_now(void);

#endif
