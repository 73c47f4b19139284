/* What Sin and Cos share. Each is sin(x + phase pi/2), which bends towards zero: one way on each
 * half period. Rounding: FE_UPWARD.
 *
 * An inflection is irrational, so the pieces stop at the ends of its enclosure. Across that gap, of
 * width g, |f''| <= g, so f is within g^3 of the chord. */
#ifndef EL_ACTIVATIONS_WAVE_H
#define EL_ACTIVATIONS_WAVE_H

#include "activations/record.h"

void el_wave_describe(el_outline *outline, int phase);

/* A record's `touch`. */
double el_wave_touch(double slope, const el_piece *piece, int phase);

/* A record's members of these names. */
el_itv el_wave_true_slopes(const el_outline *outline, el_itv of_pieces);
el_itv el_wave_bending(el_itv x);
double el_wave_runtime_error(const double *parameters, el_itv x);

#endif
