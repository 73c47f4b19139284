/* Guesses at a counterexample, tried in plain arithmetic. */
#include "search/search.h"

#include <stdlib.h>
#include <string.h>

/* A float32 number in [lo, hi] next to x, or x itself if there is none. Rounding: FE_UPWARD. */
static double to_float(double x, double lo, double hi)
{
    double above = (float)x, below = -(double)(float)-x;
    return above <= hi ? above : below >= lo ? below : x;
}

static double nearness_of(const el_search_state *search, const double *v)
{
    double nearest = -INFINITY;
    for (size_t c = 0; c < search->property->clause_count; c++) {
        if (search->outcome->proved[c])
            continue;
        el_clause clause = el_search_clause(search, c);
        double least = INFINITY;
        for (size_t r = clause.first; r < clause.end; r++)
            least = fmin(least, isnan(v[r]) ? -INFINITY : v[r]);
        nearest = fmax(nearest, least);
    }
    return nearest;
}

el_status el_search_try(el_search_state *search, size_t count, double *points, double *nearness)
{
    const el_network *network = search->network;
    size_t inputs = network->nodes[0]->size, rows = network->nodes[el_search_last(search)]->size;
    for (size_t p = 0; p < count; p++)
        for (size_t i = 0; i < inputs; i++) {
            double lo = search->lower[i], hi = search->upper[i];
            points[p * inputs + i] = to_float(fmin(fmax(points[p * inputs + i], lo), hi), lo, hi);
        }
    double *v = malloc((count * rows + 1) * sizeof *v);
    el_options plain = {.kernel = search->options.kernel};
    el_status status =
        v ? el_evaluate(network, &plain, count, points, v, NULL, NULL) : EL_ERROR_MEMORY;
    for (size_t p = 0; status == EL_OK && p < count; p++) {
        double near = nearness_of(search, v + p * rows);
        if (nearness)
            nearness[p] = near;
        if (search->hunt && near > 0 && !atomic_exchange(&search->found, true))
            memcpy(search->outcome->point, points + p * inputs, inputs * sizeof *points);
    }
    free(v);
    return status;
}
