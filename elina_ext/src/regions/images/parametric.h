/* Inputs that each lie between two planes over a few of the coordinates. A region of this kind
 * starts its `own` with them. The planes are written in the coordinates' offsets from the middle
 * of their box, so that rounding costs a share of how much an input varies. Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_IMAGES_PARAMETRIC_H
#define EL_REGIONS_IMAGES_PARAMETRIC_H

#include "regions/pulled.h"

/* Some value is at most `constant` plus the sum of slopes[t] * the offset of term t. */
typedef struct {
    double constant, *slopes;
} el_ceiling;

/* The sides of an input: ceilings of it, and of minus it. */
enum { EL_ABOVE, EL_BELOW, EL_SIDES };

/* The bytes for planes of `width` terms, a multiple of 8. */
size_t el_parametric_bytes(size_t inputs, size_t dimension, size_t width);

/* Starts on new coordinates, and returns a bound on the offset of each. No coordinate will be in
 * more than `depth` terms of all the inputs. */
const double *el_parametric_begin(el_region *region, size_t width, size_t depth);

/* Stores the planes of an input, whose terms are the coordinates `columns`. */
void el_parametric_set(el_region *region, size_t input, const uint32_t *columns,
                       const el_ceiling sides[EL_SIDES]);

/* Members of the record. */
el_patch *el_parametric_pull_back(const el_region *region, el_workspace *space,
                                  const el_patch *rows, double *constant);
el_status el_parametric_maximise(const el_region *region, el_workspace *space, el_patch *rows);

/* These two stand for `place` and `chain` with the inputs halfway between their planes. */
void el_parametric_place(const el_region *region, const double *point, double *inputs);
void el_parametric_chain(const el_region *region, const double *point, const double *gradient,
                         double *chained);

#endif
