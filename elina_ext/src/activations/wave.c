#include "activations/wave.h"

/* Half period j runs between the inflections j and j + 1. */
static el_itv inflection(int j, int phase)
{
    return el_right_angles(2.0 * j - phase);
}

/* Of more half periods than fit, three at each end will do: both groups hold a crest and a trough,
 * and all that lies between is in the hull of those four points. */
void el_wave_describe(el_outline *outline, int phase)
{
    el_itv x = outline->x;
    outline->limits = (el_itv){-1, 1};
    if (el_itv_magnitude(x) > EL_LARGEST_ANGLE) {
        el_outline_band(outline, (el_line){0, 0}, 1);
        return;
    }
    el_itv halves = el_itv_scale(el_itv_add(el_in_right_angles(x), el_itv_point(phase)), 0.5);
    int first = (int)el_floor(halves.lo), last = (int)-el_floor(-halves.hi) - 1;
    last = last < first ? first : last;
    double gap = 0;
    for (int j = first; j <= last; j++) {
        if (j == first + EL_MOST_PIECES / 2 && last - first >= EL_MOST_PIECES)
            j = last + 1 - EL_MOST_PIECES / 2;
        el_itv start = inflection(j, phase), end = inflection(j + 1, phase);
        el_itv span = {j == first ? x.lo : el_itv_clamp(x, start.hi),
                       j == last ? x.hi : el_itv_clamp(x, end.lo)};
        el_outline_push(outline, span, j & 1 ? EL_CONVEX : EL_CONCAVE, (el_line){0, 0});
        if (j > first)
            gap = el_greater(start.hi - start.lo, gap);
    }
    outline->deviation = gap * gap * gap;
    outline->centred = true;
}

double el_wave_touch(double slope, const el_piece *piece, int phase)
{
    double j = el_floor(el_itv_middle(piece->span) * M_1_PI + 0.5 * phase);
    return (j - 0.5 * phase) * M_PI + acos(el_itv_clamp((el_itv){-1, 1}, piece->bend * slope));
}

/* The slope at an inflection is -1 where a concave piece ends, and 1 where a convex one does. */
el_itv el_wave_true_slopes(const el_outline *outline, el_itv of_pieces)
{
    for (size_t i = 0; i + 1 < outline->count; i++)
        of_pieces = el_itv_join(of_pieces, el_itv_point(-outline->pieces[i].bend));
    return el_itv_meet(of_pieces, (el_itv){-1, 1});
}

/* One period shows all that a split can gain, and a central one keeps the tree shallow. */
el_itv el_wave_bending(el_itv x)
{
    return el_itv_widen(el_itv_point(el_itv_middle(x)), M_PI);
}

/* A runtime may reduce the argument in float32, which moves it by about a rounding. */
double el_wave_runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    return (8 + el_itv_magnitude(x)) * EL_FLOAT32_UNIT;
}
