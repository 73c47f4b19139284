/* Finding a record by name, and the questions that a record answers by itself. */
#include <string.h>

#include "activations/record.h"
#include "elina_ext_activations.h"

#define EL_ACTIVATION(record) extern const el_activation record;
#include "activations/kinds/all.h"
#undef EL_ACTIVATION

static const el_activation *const RECORDS[] = {
#define EL_ACTIVATION(record) &record,
#include "activations/kinds/all.h"
#undef EL_ACTIVATION
};

#define RECORD_COUNT (sizeof RECORDS / sizeof *RECORDS)

/* Unwanted values go to a buffer that stays in the first cache. */
enum { SCRATCH_VALUES = 256 };

const char *el_activation_name(size_t index)
{
    return index < RECORD_COUNT ? RECORDS[index]->name : NULL;
}

const el_activation *el_activation_find(const char *name)
{
    for (size_t i = 0; i < RECORD_COUNT; i++)
        if (strcmp(RECORDS[i]->name, name) == 0)
            return RECORDS[i];
    return NULL;
}

size_t el_activation_parameter_count(const el_activation *kind)
{
    return kind->parameter_count;
}

bool el_function_valid(el_function f)
{
    if (f.kind->valid)
        return f.kind->valid(f.parameters);
    for (size_t i = 0; i < f.kind->parameter_count; i++)
        if (!isfinite(f.parameters[i]))
            return false;
    return true;
}

void el_estimate(el_function f, size_t count, const double *x, double *values, double *slopes)
{
    f.kind->estimate(f.parameters, count, x, values, slopes);
}

void el_surrogate(el_function f, size_t count, const double *x, const double *scales,
                  double *slopes)
{
    if (f.kind->surrogate) {
        for (size_t i = 0; i < count; i++)
            slopes[i] = isnan(x[i]) ? NAN : f.kind->surrogate(x[i], scales[i]);
        return;
    }
    double values[SCRATCH_VALUES];
    for (size_t done = 0; done < count; done += SCRATCH_VALUES) {
        size_t part = count - done < SCRATCH_VALUES ? count - done : SCRATCH_VALUES;
        el_estimate(f, part, x + done, values, slopes + done);
    }
}
