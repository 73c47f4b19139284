/* A polygon round the graph of an activation, so that any slope has a cheap and proven cut. */
#ifndef EL_SEARCH_HULL_H
#define EL_SEARCH_HULL_H

#include "activations/activation.h"
#include "kernels/kernel.h"

enum {
    EL_MAX_VERTICES = 24,
    EL_HULL_FIELDS = EL_HULL_VERTICES + 2 * EL_MAX_VERTICES
};

/* For all real a and b, all x in `domain` and all y within the error of f(x), a y - b x is at most
 * its greatest value at a vertex. */
typedef struct {
    el_itv domain;
    el_itv slopes; /* of the lines that one pass would use below and above */
    el_itv gaps;   /* about how far the polygon strays below and above the graph */
    size_t vertex_count;
    union {
        float single[EL_HULL_FIELDS];
        double wide[EL_HULL_FIELDS];
    } fields; /* as kernel.h lays out; the last vertex is repeated to the end */
} el_hull;

/* Returns false after an overflow. Rounding: FE_UPWARD. */
bool el_hull_make(el_hull *hull, el_type type, el_function f, el_itv domain, double error);

/* About how far the polygon lies above (or below) the graph at x. */
double el_hull_gap(const el_hull *hull, el_type type, el_function f, double x, bool above);

#endif
