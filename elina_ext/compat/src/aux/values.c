/* Scalars, intervals, coefficients and changes of dimension. */
#include "aux/values.h"

elina_scalar_t *elina_scalar_alloc_set_double(double value)
{
    elina_scalar_t *scalar = malloc(sizeof *scalar);
    if (scalar)
        elina_scalar_set_double(scalar, value);
    else
        elc_report(__func__, "out of memory");
    return scalar;
}

elina_scalar_t *elina_scalar_alloc(void)
{
    return elina_scalar_alloc_set_double(0);
}

void elina_scalar_free(elina_scalar_t *scalar)
{
    free(scalar);
}

void elina_scalar_set_double(elina_scalar_t *scalar, double value)
{
    *scalar = (elina_scalar_t){ELINA_SCALAR_DOUBLE, {.dbl = value}};
}

void elina_scalar_set_infty(elina_scalar_t *scalar, int sign)
{
    elina_scalar_set_double(scalar, sign > 0 ? INFINITY : sign < 0 ? -INFINITY : 0);
}

int elina_scalar_infty(elina_scalar_t *scalar)
{
    return (scalar->val.dbl == INFINITY) - (scalar->val.dbl == -INFINITY);
}

void elina_scalar_fprint(FILE *stream, elina_scalar_t *scalar)
{
    fprintf(stream, "%.20g", scalar->val.dbl);
}

elina_interval_t *elc_interval_new(el_itv value)
{
    elina_interval_t *interval = malloc(sizeof *interval);
    if (!interval) {
        elc_report(__func__, "out of memory");
        return NULL;
    }
    interval->inf = elina_scalar_alloc_set_double(value.lo);
    interval->sup = elina_scalar_alloc_set_double(value.hi);
    if (interval->inf && interval->sup)
        return interval;
    elina_interval_free(interval);
    return NULL;
}

elina_interval_t *elina_interval_alloc(void)
{
    return elc_interval_new((el_itv){0, 0});
}

void elina_interval_free(elina_interval_t *interval)
{
    if (!interval)
        return;
    free(interval->inf);
    free(interval->sup);
    free(interval);
}

void elina_interval_set_double(elina_interval_t *interval, double inf, double sup)
{
    elina_scalar_set_double(interval->inf, inf);
    elina_scalar_set_double(interval->sup, sup);
}

void elina_interval_set_top(elina_interval_t *interval)
{
    elina_interval_set_double(interval, -INFINITY, INFINITY);
}

bool elina_interval_is_top(elina_interval_t *interval)
{
    return elina_scalar_infty(interval->inf) < 0 && elina_scalar_infty(interval->sup) > 0;
}

bool elina_interval_is_bottom(elina_interval_t *interval)
{
    return interval->inf->val.dbl > interval->sup->val.dbl;
}

void elina_interval_fprint(FILE *stream, elina_interval_t *interval)
{
    fprintf(stream, "[%.20g,%.20g]", interval->inf->val.dbl, interval->sup->val.dbl);
}

elina_interval_t **elc_box_new(const el_itv *bounds, size_t size)
{
    elina_interval_t **array = elc_allocate(size, sizeof *array);
    for (size_t i = 0; array && i < size; i++)
        if (!(array[i] = elc_interval_new(bounds ? bounds[i] : ELC_EVERYTHING))) {
            elina_interval_array_free(array, i);
            return NULL;
        }
    return array;
}

elina_interval_t **elina_interval_array_alloc(size_t size)
{
    elina_interval_t **array = elc_box_new(NULL, size);
    for (size_t i = 0; array && i < size; i++)
        elina_interval_set_double(array[i], 0, 0);
    return array;
}

void elina_interval_array_free(elina_interval_t **array, size_t size)
{
    for (size_t i = 0; array && i < size; i++)
        elina_interval_free(array[i]);
    free(array);
}

bool elc_coeff_init(elina_coeff_t *coeff, elina_coeff_discr_t discr)
{
    coeff->discr = discr;
    if (discr == ELINA_COEFF_SCALAR)
        return (coeff->val.scalar = elina_scalar_alloc());
    return (coeff->val.interval = elina_interval_alloc());
}

void elc_coeff_clear(elina_coeff_t *coeff)
{
    if (coeff->discr == ELINA_COEFF_SCALAR)
        elina_scalar_free(coeff->val.scalar);
    else
        elina_interval_free(coeff->val.interval);
}

static double scalar_read(const elina_scalar_t *scalar)
{
    return scalar && scalar->discr == ELINA_SCALAR_DOUBLE ? scalar->val.dbl : NAN;
}

bool elc_coeff_read(const elina_coeff_t *coeff, el_itv *value)
{
    if (coeff->discr == ELINA_COEFF_SCALAR)
        value->lo = value->hi = scalar_read(coeff->val.scalar);
    else if (coeff->discr == ELINA_COEFF_INTERVAL && coeff->val.interval)
        *value =
            (el_itv){scalar_read(coeff->val.interval->inf), scalar_read(coeff->val.interval->sup)};
    else
        return false;
    return isfinite(value->lo) && isfinite(value->hi) && value->lo <= value->hi;
}

elina_coeff_t *elina_coeff_alloc(elina_coeff_discr_t discr)
{
    elina_coeff_t *coeff = elc_allocate(1, sizeof *coeff);
    if (coeff && elc_coeff_init(coeff, discr))
        return coeff;
    free(coeff);
    return NULL;
}

void elina_coeff_free(elina_coeff_t *coeff)
{
    if (coeff)
        elc_coeff_clear(coeff);
    free(coeff);
}

static bool coeff_become(elina_coeff_t *coeff, elina_coeff_discr_t discr)
{
    if (coeff->discr == discr && coeff->val.scalar)
        return true;
    elc_coeff_clear(coeff);
    return elc_coeff_init(coeff, discr);
}

void elina_coeff_set_scalar_double(elina_coeff_t *coeff, double value)
{
    if (coeff_become(coeff, ELINA_COEFF_SCALAR))
        elina_scalar_set_double(coeff->val.scalar, value);
}

void elina_coeff_set_interval_double(elina_coeff_t *coeff, double inf, double sup)
{
    if (coeff_become(coeff, ELINA_COEFF_INTERVAL))
        elina_interval_set_double(coeff->val.interval, inf, sup);
}

void elina_coeff_fprint(FILE *stream, elina_coeff_t *coeff)
{
    if (coeff->discr == ELINA_COEFF_SCALAR)
        elina_scalar_fprint(stream, coeff->val.scalar);
    else
        elina_interval_fprint(stream, coeff->val.interval);
}

static bool dimchange_fits(size_t intdim, size_t realdim)
{
    if (intdim < ELINA_DIM_MAX && realdim < ELINA_DIM_MAX - intdim)
        return true;
    elc_report("elina_dimchange", "too many dimensions");
    return false;
}

/* The entries lie in the same block as the struct, so an init that follows loses no memory. */
elina_dimchange_t *elina_dimchange_alloc(size_t intdim, size_t realdim)
{
    if (!dimchange_fits(intdim, realdim))
        return NULL;
    elina_dimchange_t *change =
        elc_allocate(1, sizeof *change + (intdim + realdim + 1) * sizeof *change->dim);
    if (change)
        *change = (elina_dimchange_t){(elina_dim_t *)(change + 1), intdim, realdim};
    return change;
}

void elina_dimchange_init(elina_dimchange_t *change, size_t intdim, size_t realdim)
{
    *change = (elina_dimchange_t){NULL, intdim, realdim};
    if (dimchange_fits(intdim, realdim))
        change->dim = elc_allocate(intdim + realdim, sizeof *change->dim);
}

void elina_dimchange_clear(elina_dimchange_t *change)
{
    if (change->dim != (elina_dim_t *)(change + 1))
        free(change->dim);
    *change = (elina_dimchange_t){NULL, 0, 0};
}

void elina_dimchange_free(elina_dimchange_t *change)
{
    if (change)
        elina_dimchange_clear(change);
    free(change);
}
