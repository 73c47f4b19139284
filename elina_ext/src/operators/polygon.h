/* A polygon round the graph of a function, so that any slope has a cheap and proven intercept. */
#ifndef EL_OPERATORS_POLYGON_H
#define EL_OPERATORS_POLYGON_H

#include "activations/activation.h"
#include "graph/tuning.h"

/* The points (x, y) with y within `error` of f(t), for some t in `arguments` within `slack` of x.
 */
typedef struct {
    el_function f;
    el_itv arguments;
    double error, slack;
} el_curve;

/* Fills in a shape whose finite `part` is set. For all real a and b and all points of the curve
 * with x in that part, a y - b x is then at most its greatest value at a vertex. Returns false
 * after an overflow. Rounding: FE_UPWARD. */
bool el_polygon_make(el_shape *shape, el_type type, el_curve curve);

/* About how far the polygon lies above (or below) the graph at x. */
double el_polygon_gap(const el_shape *shape, el_type type, el_function f, double x, bool above);

#endif
