/* When float32 coefficients are good enough. No bound depends on these estimates. */
#include "domains/analysis.h"

/* The share of a node's width that float32 rounding may take. */
static const double NOISE_SHARE = 0.02;

/* A region narrower than this share of its magnitude, or than this in all, would lose more. */
static const double LEAST_SHARE = 1e-4, LEAST_WIDTH = 0x1p-40;

el_type el_first_type(el_precision precision, const el_region *region)
{
    if (precision != EL_AUTO)
        return precision == EL_FLOAT32 ? EL_SINGLE : EL_DOUBLE;
    double width = 0, magnitude = 0;
    for (const el_itv *x = region->box; x < region->box + region->inputs; x++) {
        width += x->hi - x->lo;
        magnitude += el_itv_magnitude(*x);
    }
    return width > LEAST_SHARE * magnitude && width > LEAST_WIDTH ? EL_SINGLE : EL_DOUBLE;
}

bool el_too_rough(const el_analysis *analysis)
{
    for (size_t n = 1; n < analysis->analysed && n < analysis->spoiled; n++) {
        const el_layer *layer = &analysis->layers[n];
        if (layer->noise > 0 && layer->width > 0 &&
            layer->underflow + layer->noise > NOISE_SHARE * layer->width)
            return true;
    }
    return analysis->strained || analysis->spoiled != EL_NONE;
}
