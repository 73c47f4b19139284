/* The sine, the cosine and the arctangent. */
#include "numbers/branchless.h"
#include "numbers/elementary.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const el_itv UNIT = {-1, 1};

/* The sum of c[i] z^i. */
static inline double horner(size_t count, const double *c, double z)
{
    double sum = c[count - 1];
    for (size_t i = count - 1; i > 0; i--)
        sum = sum * z + c[i - 1];
    return sum;
}

/* The sine and cosine of every point of r, for |r| < 0.786. Each series is within 4 eps at r.lo,
 * and neither function has a slope above 1. */
static el_jet near_zero(el_itv r)
{
    static const double SINE[] = {-1.0 / 6,             1.0 / 120,
                                  -1.0 / 5040,          1.0 / 362880,
                                  -1.0 / 39916800,      1.0 / 6227020800,
                                  -1.0 / 1307674368000, 1.0 / 355687428096000};
    static const double COSINE[] = {-1.0 / 2,           1.0 / 24,
                                    -1.0 / 720,         1.0 / 40320,
                                    -1.0 / 3628800,     1.0 / 479001600,
                                    -1.0 / 87178291200, 1.0 / 20922789888000};
    double z = r.lo * r.lo, width = r.hi - r.lo;
    el_itv sine = el_itv_around(r.lo + r.lo * z * horner(COUNT(SINE), SINE, z));
    el_itv cosine = el_itv_around(1 + z * horner(COUNT(COSINE), COSINE, z));
    return (el_jet){el_itv_meet(el_itv_widen(sine, width), el_itv_join(r, el_itv_point(0))),
                    el_itv_meet(el_itv_widen(cosine, width), UNIT)};
}

el_jet el_enclose_sine(double x)
{
    /* pi/2 is the sum of three parts of 23 bits, whose products with n are exact, and a rest. */
    static const double PARTS[] = {0x1.921fb4p+0, 0x1.4442dp-24, 0x1.84698p-48};
    static const el_itv REST = {0x1.3198a2e037073p-69, 0x1.3198a2e037074p-69};
    if (x == 0)
        return (el_jet){{0, 0}, {1, 1}};
    if (fabs(x) > EL_LARGEST_ANGLE)
        return (el_jet){UNIT, UNIT};
    int n = (int)(fabs(x) * M_2_PI + 0.5);
    el_itv r = el_itv_point(fabs(x));
    for (size_t i = 0; i < COUNT(PARTS); i++)
        r = el_itv_sub(r, el_itv_point(n * PARTS[i]));
    el_jet at = near_zero(el_itv_sub(r, el_itv_scale(REST, n)));
    if (n & 1)
        at = (el_jet){at.slope, el_itv_neg(at.value)};
    if (n & 2)
        at = (el_jet){el_itv_neg(at.value), el_itv_neg(at.slope)};
    return (el_jet){el_itv_signed(at.value, x), at.slope};
}

static el_itv wave_at(double x, int n)
{
    el_jet at = el_enclose_sine(x);
    return el_itv_signed(n & 1 ? at.slope : at.value, n & 2 ? -1 : 1);
}

/* Each extreme is at an end, or at a whole number of right angles that x may hold. */
el_itv el_enclose_wave(el_itv x, int n)
{
    if (el_itv_magnitude(x) > EL_LARGEST_ANGLE)
        return UNIT;
    el_itv turns = el_in_right_angles(x);
    int first = (int)-el_floor(-turns.lo), last = (int)el_floor(turns.hi);
    if (last - first >= 3)
        return UNIT;
    el_itv range = wave_at(x.lo, n);
    if (x.lo < x.hi)
        range = el_itv_join(range, wave_at(x.hi, n));
    for (int m = first; m <= last; m++)
        if ((m + n) & 1)
            range = el_itv_join(range, el_itv_point((m + n) & 2 ? -1 : 1));
    return range;
}

/* atan(t) within 7 eps, for 0 <= t <= 1: atan(c) + atan((t - c) / (1 + t c)), with c in eighths. */
static double small_atan(double t)
{
    static const double EIGHTHS[] = {0,
                                     0x1.fd5ba9aac2f6ep-4,
                                     0x1.f5b75f92c80ddp-3,
                                     0x1.6f61941e4def1p-2,
                                     0x1.dac670561bb4fp-2,
                                     0x1.1e00babdefeb4p-1,
                                     0x1.4978fa3269ee1p-1,
                                     0x1.700a7c5784634p-1,
                                     0x1.921fb54442d18p-1};
    static const double SERIES[] = {-1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9, -1.0 / 11, 1.0 / 13};
    int knot = (int)(8 * t + 0.5);
    double c = knot / 8.0, s = (t - c) / (1 + t * c), z = s * s;
    return EIGHTHS[knot] + (s + s * z * horner(COUNT(SERIES), SERIES, z));
}

el_itv el_enclose_atan(double x)
{
    el_itv right_angle = el_right_angles(1);
    double z = fabs(x), angle = z <= 1 ? small_atan(z) : right_angle.lo - small_atan(1 / z);
    el_itv limits = {0, el_lesser(z, right_angle.hi)};
    return el_itv_signed(el_itv_meet(el_itv_around(angle), limits), x);
}
