#include "fconv/simplex.h"

#include "fconv/cone.h"

simplex_basis simplex_start(size_t size, const double *w, const el_itv *box)
{
    simplex_basis b = {.size = size};
    for (size_t i = 0; i < size; i++) {
        b.multipliers[i] = fabs(w[i]);
        b.edges[i][i] = w[i] >= 0 ? 1 : -1;
        b.x[i] = w[i] >= 0 ? box[i].lo : box[i].hi;
    }
    return b;
}

bool simplex_pivot(simplex_basis *b, size_t side, const double *normal, double excess)
{
    size_t size = b->size, leaving = size;
    double rates[SIMPLEX_MOST], step = 0x1p50;
    for (size_t j = 0; j < size; j++) {
        rates[j] = cone_dot(size, normal, b->edges[j]);
        if (rates[j] > 1e-7 && b->multipliers[j] < step * rates[j]) {
            step = b->multipliers[j] / rates[j];
            leaving = j;
        }
    }
    for (size_t j = 0; j < size; j++)
        b->multipliers[j] = el_greater(b->multipliers[j] - step * rates[j], 0);
    b->sides[leaving] = side;
    b->multipliers[leaving] = step;
    if (leaving == size)
        return false;
    for (size_t i = 0; i < size; i++) {
        double along = b->edges[leaving][i] / rates[leaving];
        b->x[i] += excess * along;
        for (size_t j = 0; j < size; j++)
            b->edges[j][i] -= rates[j] * along;
        b->edges[leaving][i] = along;
    }
    return true;
}
