/* An input whose expressions are over flows, of which neighbours' differ by at most gamma. */
#include "fppoly/stack.h"

#include <string.h>

/* Each pair of pixels ties their first terms together, and their second. */
static size_t *links_of(elc_element *e, size_t size, const size_t *dims, poly_neighbours given)
{
    size_t *links = elc_zeros(e, given.count, 4 * sizeof *links);
    for (size_t k = 0; links && k < given.count; k++) {
        size_t a = given.indices[k], b = given.neighbours[k];
        if (!elc_require(e, a < size && b < size, "spatial pair %zu names no input", k))
            break;
        const size_t ends[] = {dims[2 * a], dims[2 * b], dims[2 * a + 1], dims[2 * b + 1]};
        memcpy(links + 4 * k, ends, sizeof ends);
    }
    return links;
}

/* The coordinates are a copy of the box. ERAN gives the flows level expressions, and may normalise
 * them like pixels, so an input with no slope keeps just its box. */
bool poly_tie_flows(elc_element *e, const double *inf, const double *sup, poly_expressions below,
                    poly_expressions above, poly_neighbours neighbours)
{
    size_t size = poly_state(e)->layers->size;
    if (memcmp(below.dims, above.dims, 2 * size * sizeof *below.dims))
        return false;
    size_t *links = links_of(e, size, above.dims, neighbours);
    double *constants = elc_zeros(e, size, 2 * sizeof *constants);
    for (size_t i = 0; constants && i < size; i++) {
        bool level = true;
        for (size_t at = 2 * i; at < 2 * i + 2; at++)
            level &= below.weights[at] == 0 && above.weights[at] == 0;
        constants[i] = level ? inf[i] : below.constants[i];
        constants[size + i] = level ? sup[i] : above.constants[i];
    }
    bool made = false;
    if (elc_ok(e)) {
        el_given_planes given = {
            .inputs = size, .dimension = size, .width = 2, .columns = above.dims,
            .lower = inf, .upper = sup, .least = inf, .most = sup,
            .below = {constants, below.weights}, .above = {constants + size, above.weights},
            .link_count = 2 * neighbours.count, .links = links, .gamma = neighbours.gamma,
        };
        made = elc_start_between(e, &given);
    }
    free(constants);
    free(links);
    return made;
}
