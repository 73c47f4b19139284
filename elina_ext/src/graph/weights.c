#include "graph/weights.h"

#include "graph/network.h"
#include "support/parallel.h"

typedef struct {
    el_weights *weights;
    size_t count;
} narrowing;

/* Weights too small to matter become zero, because subnormal products are slow. This is a job,
 * since the caller's environment may read a subnormal as zero. */
static el_status narrow(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const narrowing *job = context;
    el_weights *wide = &job->weights[EL_DOUBLE];
    el_weights *single = &job->weights[EL_SINGLE];
    const double *from = wide->values;
    float *to = single->values;
    double relative = 0, absolute = 0, largest = 0;
    for (size_t i = 0; i < job->count; i++) {
        double size = fabs(from[i]);
        largest = size > largest ? size : largest;
        if (size < 0x1p-80 || size > 0x1p127) {
            absolute = size > absolute ? size : absolute;
            continue;
        }
        to[i] = (float)from[i];
        if (to[i] != from[i])
            relative = el_unit(EL_SINGLE);
    }
    wide->largest = largest;
    single->relative = relative + wide->relative * (1 + relative);
    single->absolute = absolute + absolute * wide->relative;
    return wide->relative < 0 ? EL_ERROR_ARGUMENT : EL_OK;
}

el_status el_weights_narrow(el_weights weights[EL_TYPE_COUNT], size_t count)
{
    if (!el_all_finite(weights[EL_DOUBLE].values, count) || !isfinite(weights[EL_DOUBLE].relative))
        return EL_ERROR_NOT_FINITE;
    return el_run_jobs(1, 1, narrow, &(narrowing){weights, count});
}
