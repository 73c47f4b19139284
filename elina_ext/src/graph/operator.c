#include "graph/operator.h"

el_status el_follow_lines(const el_site *site, const el_patch *const in[], el_patch *rows)
{
    const el_operator *op = site->node->op;
    if (op->follow)
        return op->follow(site, in, rows);
    el_status status = op->forward(site, in, rows);
    for (size_t s = 0; status == EL_OK && s < rows->count; s++) {
        double middle = el_itv_middle(site->layer->intercepts[rows->neurons[s]]);
        site->space->kernel->shift(site->space->lanes, 1, (uint32_t[]){0}, &middle,
                                   el_slot(site->space, rows, s));
    }
    return status;
}
