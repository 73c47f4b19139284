/* Compiles the loops for one variant. The including file defines `real`, `vec`, the vec_*
 * operations, STRIP (the vectors that a tile of the product spans), KERNEL, NAME and TARGET. */

#include <math.h>
#include <string.h>

enum { WIDTH = sizeof(vec) / sizeof(real) };

/* Called with constant sizes, so that loops unroll and sums stay in registers. */
#define UNROLLED static inline __attribute__((always_inline)) TARGET

/* Whole numbers with the bits of a `vec`. */
typedef __typeof__((vec){0} > (vec){0}) vec_bits;

UNROLLED vec vec_abs(vec a)
{
    return (vec)((vec_bits)a & ~(vec_bits)vec_splat(-0.0f));
}

#include "kernels/enclose.h"
#include "kernels/lanewise.h"
#include "kernels/ball.h"
#include "kernels/product.h"
#include "kernels/sparse.h"

#include "kernels/point.h"
#include "kernels/tuned_polygon.h"
#include "kernels/tuned_product.h"

const el_kernel KERNEL = {
    .name = NAME,
    .type = sizeof(real) == sizeof(float) ? EL_SINGLE : EL_DOUBLE,
    .width = WIDTH,
    .max_lanes = EL_SLOT_BYTES / sizeof(real),
    .point = &for_a_point,
    .product = product,
    .enclose = enclose,
    .combine = combine,
    .scatter = scatter,
    .gather = gather,
    .rescale = rescale,
    .add = add,
    .add_product = add_product,
    .shift = shift,
    .concretise = concretise,
    .price_ball = price_ball,
    .follow_ball = follow_ball,
    .scale = scale,
    .add_scaled = add_scaled,
    .tune_polygon = tune_polygon,
    .tune_product = tune_product,
    .follow_lines = follow_lines,
    .follow_polygon = follow_polygon,
    .follow_product = follow_product,
    .widen = widen,
    .narrow = narrow,
};
