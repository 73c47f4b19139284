#include "domains/property.h"

#include "graph/network.h"

static bool valid_clauses(const el_property *p)
{
    if (!p->clause_count)
        return true;
    if (!p->clause_starts || p->clause_starts[0] != 0)
        return false;
    for (size_t c = 0; c < p->clause_count; c++)
        if (p->clause_starts[c + 1] < p->clause_starts[c])
            return false;
    size_t count = p->clause_starts[p->clause_count];
    if (count > EL_MAX_NEURONS || (count && !p->members))
        return false;
    for (size_t k = 0; k < count; k++)
        if (p->members[k] >= p->row_count)
            return false;
    return true;
}

el_status el_property_check(const el_property *p, size_t outputs, size_t count)
{
    if (!p || p->row_count > EL_MAX_NEURONS || p->width > EL_MAX_NEURONS || !valid_clauses(p))
        return EL_ERROR_ARGUMENT;
    size_t rows = count * p->row_count, terms = rows * p->width;
    if ((rows && (!p->offsets || !p->strict)) || (terms && (!p->columns || !p->weights)))
        return EL_ERROR_ARGUMENT;
    for (size_t t = 0; t < terms; t++)
        if (p->columns[t] >= outputs)
            return EL_ERROR_ARGUMENT;
    return el_all_finite(p->weights, terms) && el_all_finite(p->offsets, rows)
               ? EL_OK
               : EL_ERROR_NOT_FINITE;
}
