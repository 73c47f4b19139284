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

double el_runtime_error(el_function f, el_itv x)
{
    return f.kind->runtime_error ? f.kind->runtime_error(f.parameters, x) : 0;
}

void el_estimate(el_function f, size_t count, const double *x, double *values, double *slopes)
{
    for (size_t i = 0; i < count; i++) {
        el_guess at = isnan(x[i]) ? (el_guess){NAN, NAN} : f.kind->estimate(f.parameters, x[i]);
        values[i] = at.value;
        if (slopes)
            slopes[i] = at.slope;
    }
}
