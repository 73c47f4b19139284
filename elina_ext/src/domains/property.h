/* Reading an el_property. */
#ifndef EL_DOMAINS_PROPERTY_H
#define EL_DOMAINS_PROPERTY_H

#include "elina_ext.h"

/* Checks a property over `outputs` neurons that has the numbers of `count` queries. */
el_status el_property_check(const el_property *property, size_t outputs, size_t count);

/* Whether a lower bound on a row shows that it holds. */
static inline bool el_row_holds(const el_property *property, size_t row, double least)
{
    return least > 0 || (least == 0 && !property->strict[row]);
}

#endif
