/* The shapes of units on parts of their ranges. The branches of a tree share most of theirs, so one
 * thread keeps the latest few thousand. Rounding: FE_UPWARD. */
#ifndef EL_OPTIMISER_SHAPES_H
#define EL_OPTIMISER_SHAPES_H

#include "optimiser/units.h"

typedef struct el_shapes el_shapes;

/* NULL when memory runs out. Free it with `free`. */
el_shapes *el_shapes_new(void);

/* The shape of a usable unit on a part of its neuron's bounds, valid until the next call. After an
 * overflow, it is the shape on the whole, marked as exact. */
const el_shape *el_shape_on(el_shapes *shapes, const el_units *units, size_t unit, el_part part);

#endif
