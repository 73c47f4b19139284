/* When float32 coefficients are good enough. No bound depends on these estimates. */
#include "domains/analysis.h"

/* The share of a node's width that float32 rounding may take. */
static const double NOISE_SHARE = 0.02;

el_type el_first_type(el_precision precision, size_t size, const double *lower, const double *upper)
{
    if (precision != EL_AUTO)
        return precision == EL_FLOAT32 ? EL_SINGLE : EL_DOUBLE;
    double width = 0, magnitude = 0;
    for (size_t i = 0; i < size; i++) {
        width += upper[i] - lower[i];
        magnitude += el_itv_magnitude((el_itv){lower[i], upper[i]});
    }
    return width > 1e-4 * magnitude && width > 0x1p-40 ? EL_SINGLE : EL_DOUBLE;
}

bool el_too_rough(const el_analysis *analysis)
{
    for (size_t n = 1; n < analysis->analysed && n < analysis->overflowed; n++) {
        const el_layer *layer = &analysis->layers[n];
        double noise = layer->dust, width = 0;
        for (size_t i = 0; layer->noise && i < analysis->network->nodes[n]->size; i++) {
            noise += layer->noise[i].hi;
            width += layer->bounds[i].hi - layer->bounds[i].lo;
        }
        if (width > 0 && noise > NOISE_SHARE * width)
            return true;
    }
    return analysis->strained;
}
