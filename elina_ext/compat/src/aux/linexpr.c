/* Linear expressions. */
#include "aux/values.h"

elina_coeff_t *elc_linexpr_term(const elina_linexpr0_t *expr, size_t t, size_t *dim)
{
    bool dense = expr->discr == ELINA_LINEXPR_DENSE;
    *dim = dense ? t : expr->p.linterm[t].dim;
    return dense ? &expr->p.coeff[t] : &expr->p.linterm[t].coeff;
}

elina_linexpr0_t *elina_linexpr0_alloc(elina_linexpr_discr_t discr, size_t size)
{
    elina_linexpr0_t *expr = elc_allocate(1, sizeof *expr);
    if (!expr)
        return NULL;
    bool dense = discr == ELINA_LINEXPR_DENSE;
    expr->discr = discr;
    expr->p.coeff = elc_allocate(size, dense ? sizeof(elina_coeff_t) : sizeof(elina_linterm_t));
    bool made = expr->p.coeff && elc_coeff_init(&expr->cst, ELINA_COEFF_SCALAR);
    for (size_t dim; made && expr->size < size; expr->size++) {
        if (!dense)
            expr->p.linterm[expr->size].dim = ELINA_DIM_MAX;
        made = elc_coeff_init(elc_linexpr_term(expr, expr->size, &dim), ELINA_COEFF_SCALAR);
    }
    if (made)
        return expr;
    elina_linexpr0_free(expr);
    return NULL;
}

void elina_linexpr0_free(elina_linexpr0_t *expr)
{
    if (!expr)
        return;
    for (size_t t = 0, dim; t < expr->size; t++)
        elc_coeff_clear(elc_linexpr_term(expr, t, &dim));
    elc_coeff_clear(&expr->cst);
    free(expr->p.coeff);
    free(expr);
}

size_t elina_linexpr0_size(elina_linexpr0_t *expr)
{
    return expr->size;
}

elina_coeff_t *elina_linexpr0_cstref(elina_linexpr0_t *expr)
{
    return &expr->cst;
}

/* Makes sure that the last term of a sparse expression is unused. */
static bool spare_term(elina_linexpr0_t *expr)
{
    if (expr->size && expr->p.linterm[expr->size - 1].dim == ELINA_DIM_MAX)
        return true;
    elina_linterm_t *terms = realloc(expr->p.linterm, (expr->size + 1) * sizeof *terms);
    if (!terms)
        return false;
    expr->p.linterm = terms;
    terms[expr->size].dim = ELINA_DIM_MAX;
    return elc_coeff_init(&terms[expr->size++].coeff, ELINA_COEFF_SCALAR);
}

/* Terms that were in order stay in order. */
static elina_coeff_t *sparse_coeffref(elina_linexpr0_t *expr, elina_dim_t dim)
{
    for (size_t t = 0; t < expr->size; t++)
        if (expr->p.linterm[t].dim == dim)
            return &expr->p.linterm[t].coeff;
    if (!spare_term(expr))
        return NULL;
    elina_linterm_t *terms = expr->p.linterm, added = {dim, terms[expr->size - 1].coeff};
    size_t place = 0;
    while (terms[place].dim < dim)
        place++;
    memmove(terms + place + 1, terms + place, (expr->size - 1 - place) * sizeof *terms);
    terms[place] = added;
    return &terms[place].coeff;
}

elina_coeff_t *elina_linexpr0_coeffref(elina_linexpr0_t *expr, elina_dim_t dim)
{
    elina_coeff_t *coeff = NULL;
    if (expr->discr == ELINA_LINEXPR_DENSE)
        coeff = dim < expr->size ? &expr->p.coeff[dim] : NULL;
    else if (dim != ELINA_DIM_MAX)
        coeff = sparse_coeffref(expr, dim);
    if (!coeff)
        elc_report(__func__, "the expression has no room for that dimension");
    return coeff;
}

void elina_linexpr0_set_cst_scalar_double(elina_linexpr0_t *expr, double value)
{
    elina_coeff_set_scalar_double(&expr->cst, value);
}

void elina_linexpr0_set_cst_interval_double(elina_linexpr0_t *expr, double inf, double sup)
{
    elina_coeff_set_interval_double(&expr->cst, inf, sup);
}

bool elina_linexpr0_set_coeff_scalar_double(elina_linexpr0_t *expr, elina_dim_t dim, double value)
{
    elina_coeff_t *coeff = elina_linexpr0_coeffref(expr, dim);
    if (coeff)
        elina_coeff_set_scalar_double(coeff, value);
    return !coeff;
}

bool elina_linexpr0_set_coeff_interval_double(elina_linexpr0_t *expr, elina_dim_t dim, double inf,
                                              double sup)
{
    elina_coeff_t *coeff = elina_linexpr0_coeffref(expr, dim);
    if (coeff)
        elina_coeff_set_interval_double(coeff, inf, sup);
    return !coeff;
}

void elina_linexpr0_fprint(FILE *stream, elina_linexpr0_t *expr, char **names)
{
    for (size_t t = 0, dim; t < expr->size; t++) {
        elina_coeff_t *coeff = elc_linexpr_term(expr, t, &dim);
        if (dim == ELINA_DIM_MAX)
            continue;
        elina_coeff_fprint(stream, coeff);
        if (names)
            fprintf(stream, "%s + ", names[dim]);
        else
            fprintf(stream, "x%zu + ", dim);
    }
    elina_coeff_fprint(stream, &expr->cst);
}

void elina_linexpr0_print(elina_linexpr0_t *expr, char **names)
{
    elina_linexpr0_fprint(stdout, expr, names);
}

elina_linexpr0_t **elina_linexpr0_array_alloc(size_t size)
{
    return elc_allocate(size, sizeof(elina_linexpr0_t *));
}

void elina_linexpr0_array_free(elina_linexpr0_t **array, size_t size)
{
    for (size_t i = 0; array && i < size; i++)
        elina_linexpr0_free(array[i]);
    free(array);
}
