/* Time, and stopping in time. */
#include "support/clock.h"

#include "elina_ext.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

struct el_stop {
    atomic_bool requested;
    double deadline;
};

double el_now(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

el_status el_stop_new(double seconds, el_stop **stop)
{
    if (!stop || isnan(seconds))
        return EL_ERROR_ARGUMENT;
    *stop = malloc(sizeof **stop);
    if (!*stop)
        return EL_ERROR_MEMORY;
    atomic_init(&(*stop)->requested, false);
    (*stop)->deadline = el_now() + seconds;
    return EL_OK;
}

void el_stop_request(el_stop *stop)
{
    if (stop)
        atomic_store(&stop->requested, true);
}

bool el_stop_reached(const el_stop *stop)
{
    return stop && (atomic_load(&stop->requested) || el_now() >= stop->deadline);
}

void el_stop_free(el_stop *stop)
{
    free(stop);
}
