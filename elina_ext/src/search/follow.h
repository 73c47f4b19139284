/* The optimiser's forward pass. No bound depends on it. */
#ifndef EL_SEARCH_FOLLOW_H
#define EL_SEARCH_FOLLOW_H

#include "search/ascent.h"

/* After a recorded walk: replaces the rows over each node by that node's values, from the corner
 * of the box that attains the bound, along the lines that were used. Turns the dials on the way. */
el_status el_follow(el_ascent *ascent);

static inline uint32_t el_usable_control(const el_controls *controls, size_t node, size_t neuron)
{
    uint32_t control = controls->index[node][neuron];
    return control != EL_NO_CONTROL && controls->all[control].usable ? control : EL_NO_CONTROL;
}

static inline el_polygon el_ascent_polygon(const el_ascent *ascent, size_t control)
{
    const el_hull *shared = &ascent->controls->all[control].hull;
    return ascent->own[control].fields ? ascent->own[control]
                                       : (el_polygon){&shared->fields, shared->vertex_count, false};
}

#endif
