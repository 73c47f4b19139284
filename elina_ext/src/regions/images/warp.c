/* Affine arithmetic. Centres and slopes are computed plainly, and the slack takes the rounding. */
#include "regions/images/warp.h"

#include "numbers/elementary.h"

typedef el_affine_form form;

size_t el_step_parameters(el_transformation kind)
{
    return kind == EL_TRANSLATION || kind == EL_BRIGHTNESS ? 2 : (unsigned)kind < EL_BRIGHTNESS;
}

static form constant(el_itv x)
{
    double middle = el_itv_middle(x);
    return (form){.centre = middle, .slack = el_greater(x.hi - middle, middle - x.lo)};
}

/* Bounds the distance of a form from its centre. */
static double reach_of(const el_warp *box, const form *a)
{
    double reach = a->slack;
    for (size_t k = 0; k < box->parameters; k++)
        reach += fabs(a->slopes[k]) * box->radii[k];
    return reach;
}

static double size_of(const el_warp *box, const form *a)
{
    return fabs(a->centre) + reach_of(box, a);
}

static double rounding(double size)
{
    return EL_FORMULA_ERROR * size + EL_FORMULA_UNDERFLOW;
}

static form add(const el_warp *box, form a, form b)
{
    a.slack += b.slack + rounding(size_of(box, &a) + size_of(box, &b));
    a.centre += b.centre;
    for (size_t k = 0; k < box->parameters; k++)
        a.slopes[k] += b.slopes[k];
    return a;
}

static form multiply(const el_warp *box, form a, form b)
{
    form product = {.centre = a.centre * b.centre};
    product.slack = fabs(a.centre) * b.slack + fabs(b.centre) * a.slack +
                    reach_of(box, &a) * reach_of(box, &b) +
                    rounding(size_of(box, &a) * size_of(box, &b));
    for (size_t k = 0; k < box->parameters; k++)
        product.slopes[k] = a.centre * b.slopes[k] + b.centre * a.slopes[k];
    return product;
}

/* sin(t + n pi/2), by Taylor's formula with Lagrange's remainder. */
static form wave(const el_warp *box, form t, int n)
{
    el_itv centre = el_itv_point(t.centre);
    double reach = reach_of(box, &t);
    el_itv bend = el_itv_join(el_enclose_wave(el_itv_widen(centre, reach), n + 2), el_itv_point(0));
    el_itv value = el_itv_add(el_enclose_wave(centre, n), el_itv_scale(bend, reach * reach / 2));
    t.centre = 0;
    return add(box, constant(value), multiply(box, constant(el_enclose_wave(centre, n + 1)), t));
}

static void rotate(const el_warp *box, form degrees, form x[3], form y[3])
{
    form t = multiply(box, degrees, constant(el_itv_divide(el_right_angles(1), 90)));
    form sine = wave(box, t, 0), cosine = wave(box, t, 1);
    form minus_sine = multiply(box, sine, constant(el_itv_point(-1)));
    for (int e = 0; e < 3; e++) {
        form turned = add(box, multiply(box, x[e], cosine), multiply(box, y[e], minus_sine));
        y[e] = add(box, multiply(box, x[e], sine), multiply(box, y[e], cosine));
        x[e] = turned;
    }
}

static void take_step(el_warp *warp, el_transformation kind, const form *parameters)
{
    form *x = warp->entries[0], *y = warp->entries[1];
    if (kind == EL_ROTATION)
        rotate(warp, parameters[0], x, y);
    for (int e = 0; kind == EL_SCALE && e < 3; e++) {
        x[e] = multiply(warp, x[e], parameters[0]);
        y[e] = multiply(warp, y[e], parameters[0]);
    }
    for (int e = 0; kind == EL_SHEAR && e < 3; e++)
        x[e] = add(warp, x[e], multiply(warp, y[e], parameters[0]));
    if (kind == EL_TRANSLATION || kind == EL_TRANSLATION_1D) {
        x[2] = add(warp, x[2], parameters[0]);
        y[2] = add(warp, y[2], parameters[kind == EL_TRANSLATION]);
    }
}

void el_warp_make(const el_steps *steps, el_frame frame, const el_itv *middles,
                  const double *radii, el_warp *warp)
{
    *warp = (el_warp){.parameters = steps->parameters};
    warp->entries[0][0].centre = warp->entries[1][1].centre = 1;
    form parameters[EL_MAX_PARAMETERS];
    for (size_t k = 0; k < steps->parameters; k++) {
        warp->radii[k] = radii[k];
        parameters[k] = constant(middles[k]);
        parameters[k].slopes[k] = 1;
    }
    for (size_t step = 0, k = 0; step < steps->count; k += el_step_parameters(steps->kinds[step++]))
        take_step(warp, steps->kinds[step], parameters + k);

    const size_t lengths[] = {frame.grid.width, frame.grid.height};
    for (int axis = 0; axis < 2; axis++) {
        form *entries = warp->entries[axis];
        double origin = (double)(lengths[axis] + 2 * frame.border) - 1;
        entries[2] = add(warp, entries[2], constant(el_itv_point(origin)));
        for (int e = 0; e < 3; e++) {
            entries[e] = multiply(warp, entries[e], constant(el_itv_point(0.5)));
            entries[e].slack += rounding(size_of(warp, &entries[e]));
        }
    }
}
