/* The planes of one pass for a product element by element.
 *
 * For any slopes a and b, x y - a x - b y is linear in each factor, so its extremes over a box are
 * at the corners. The slopes are therefore a free choice. */
#include "operators/product.h"

/* Past this the middle planes serve, and nothing here can overflow. */
static const double LARGEST_FACTOR = 0x1p40;

static el_itv remainder_of(const el_itv factors[2], double a, double b)
{
    el_itv found = {INFINITY, -INFINITY};
    for (int i = 0; i < 4; i++) {
        double x = i / 2 ? factors[0].hi : factors[0].lo, y = i % 2 ? factors[1].hi : factors[1].lo;
        el_itv linear = el_itv_add(el_itv_product(a, x), el_itv_product(b, y));
        found = el_itv_join(found, el_itv_sub(el_itv_product(x, y), linear));
    }
    return found;
}

/* With centres c and radii r, the planes above that enclose the least volume have the slopes
 * cy - t ry and cx + t rx, for any t in [-1, 1]; below, the first is cy + t ry. A plane that moves
 * less over the box passes less on to earlier layers, so t minimises the sum of the squares of
 * each slope times its factor's radius. A gate then counts with its least value. */
bool el_lean_planes(el_type type, const el_itv factors[2], el_itv slopes[2], el_itv *intercepts)
{
    double c[2], r[2];
    for (size_t k = 0; k < 2; k++) {
        if (!el_varies(type, factors[k]) || !(el_itv_magnitude(factors[k]) < LARGEST_FACTOR))
            return false;
        c[k] = el_itv_middle(factors[k]);
        r[k] = (factors[k].hi - factors[k].lo) / 2;
    }
    double u = c[0] / r[0], v = c[1] / r[1];
    double above = el_itv_clamp((el_itv){-1, 1}, (v - u) / 2);
    double below = el_itv_clamp((el_itv){-1, 1}, (-v - u) / 2);
    slopes[0] = (el_itv){c[1] + below * r[1], c[1] - above * r[1]};
    slopes[1] = (el_itv){c[0] + below * r[0], c[0] + above * r[0]};
    for (size_t k = 0; k < 2; k++) {
        el_narrow_slope(type, &slopes[k].lo, 0, 0);
        el_narrow_slope(type, &slopes[k].hi, 0, 0);
    }
    *intercepts = (el_itv){remainder_of(factors, slopes[0].lo, slopes[1].lo).lo,
                           remainder_of(factors, slopes[0].hi, slopes[1].hi).hi};
    return true;
}
