/* A value between two nodes is the lower one, plus some share of the gap between them. */
#include "activations/record.h"
#include "aux/nodes.h"
#include "operators/unary.h"

/* The share is not a function of the gap, but an outline need not be: every line that is proved
 * against both extremes holds for all values between them. A value exists only where the gap is
 * not negative. */
static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_itv span = {el_itv_clamp(outline->x, 0), outline->x.hi};
    el_outline_push(outline, span, EL_AFFINE, (el_line){0, 0});
    el_outline_push(outline, span, EL_AFFINE, (el_line){1, 0});
}

static el_slopes choose(el_outline *outline, unsigned flags)
{
    (void)outline, (void)flags;
    return (el_slopes){0, 1};
}

static inline el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){x / 2, 0.5};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

static const el_activation share = {
    .name = "Share", .describe = describe, .choose = choose, .estimate = estimate};

size_t elc_add_between(elc_element *e, size_t below, size_t above)
{
    elc_terms terms = {0};
    for (size_t i = 0, size = elc_size(e, below); i < size; i++) {
        elc_push(e, &terms, i, (elc_cell){below, i}, -1);
        elc_push(e, &terms, i, (elc_cell){above, i}, 1);
    }
    size_t gap = elc_add_terms(e, elc_grid(e, below), &terms, (el_affine){0});
    if (!elc_ok(e))
        return ELC_NO_NODE;
    el_status status = el_network_add_unary(e->graph->network, gap, &share, NULL, 0);
    return elc_add_sum(e, below, elc_added(e, status));
}
