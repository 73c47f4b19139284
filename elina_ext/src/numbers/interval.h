/* Closed intervals of reals. */
#ifndef EL_NUMBERS_INTERVAL_H
#define EL_NUMBERS_INTERVAL_H

/* Both ends have their plain sign. */
typedef struct {
    double lo, hi;
} el_itv;

#endif
