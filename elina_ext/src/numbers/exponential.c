/* The exponential, and the functions that are ratios of it. */
#include <stdint.h>
#include <string.h>

#include "numbers/elementary.h"

/* e^x is a normal double up to here, and e^-REACH is below 2^-1009. */
#define REACH 700.0

/* 2^(j/64) is head + tail to within 2^-76, and head is the nearest double. */
static const struct {
    double head, tail;
} POWERS[64] = {
    {0x1.0000000000000p+0, 0.0}, {0x1.02c9a3e778061p+0, -0x1.190836p-56},
    {0x1.059b0d3158574p+0, 0x1.d73e2ap-55}, {0x1.0874518759bc8p+0, 0x1.186be4p-57},
    {0x1.0b5586cf9890fp+0, 0x1.8a62e4p-54}, {0x1.0e3ec32d3d1a2p+0, 0x1.03a172p-59},
    {0x1.11301d0125b51p+0, -0x1.6c5104p-54}, {0x1.1429aaea92de0p+0, -0x1.32fbfap-54},
    {0x1.172b83c7d517bp+0, -0x1.19041cp-55}, {0x1.1a35beb6fcb75p+0, 0x1.e5b4c8p-55},
    {0x1.1d4873168b9aap+0, 0x1.e016e0p-54}, {0x1.2063b88628cd6p+0, 0x1.dc7758p-55},
    {0x1.2387a6e756238p+0, 0x1.9b07ecp-54}, {0x1.26b4565e27cddp+0, 0x1.2bd33ap-55},
    {0x1.29e9df51fdee1p+0, 0x1.612e8ap-55}, {0x1.2d285a6e4030bp+0, 0x1.002476p-54},
    {0x1.306fe0a31b715p+0, 0x1.6f46aep-55}, {0x1.33c08b26416ffp+0, 0x1.327218p-54},
    {0x1.371a7373aa9cbp+0, -0x1.63aeacp-54}, {0x1.3a7db34e59ff7p+0, -0x1.5e436ep-56},
    {0x1.3dea64c123422p+0, 0x1.ada092p-55}, {0x1.4160a21f72e2ap+0, -0x1.ef3692p-58},
    {0x1.44e086061892dp+0, 0x1.89b7a0p-59}, {0x1.486a2b5c13cd0p+0, 0x1.3c1a3cp-56},
    {0x1.4bfdad5362a27p+0, 0x1.d4397ap-56}, {0x1.4f9b2769d2ca7p+0, -0x1.4b309ep-54},
    {0x1.5342b569d4f82p+0, -0x1.07abe2p-55}, {0x1.56f4736b527dap+0, 0x1.9bb2c0p-54},
    {0x1.5ab07dd485429p+0, 0x1.6324c0p-54}, {0x1.5e76f15ad2148p+0, 0x1.ba6f94p-54},
    {0x1.6247eb03a5585p+0, -0x1.383c18p-54}, {0x1.6623882552225p+0, -0x1.bb6098p-54},
    {0x1.6a09e667f3bcdp+0, -0x1.bdd342p-54}, {0x1.6dfb23c651a2fp+0, -0x1.bbe3a6p-57},
    {0x1.71f75e8ec5f74p+0, -0x1.16e478p-55}, {0x1.75feb564267c9p+0, -0x1.024596p-54},
    {0x1.7a11473eb0187p+0, -0x1.41577ep-55}, {0x1.7e2f336cf4e62p+0, 0x1.05d02cp-56},
    {0x1.82589994cce13p+0, -0x1.d4c1dep-54}, {0x1.868d99b4492edp+0, -0x1.fc6f8ap-54},
    {0x1.8ace5422aa0dbp+0, 0x1.6e9f16p-54}, {0x1.8f1ae99157736p+0, 0x1.5cc13ap-55},
    {0x1.93737b0cdc5e5p+0, -0x1.75fc78p-57}, {0x1.97d829fde4e50p+0, -0x1.d185b8p-54},
    {0x1.9c49182a3f090p+0, 0x1.c7c46cp-56}, {0x1.a0c667b5de565p+0, -0x1.359496p-54},
    {0x1.a5503b23e255dp+0, -0x1.d2f6eep-54}, {0x1.a9e6b5579fdbfp+0, 0x1.0fac90p-54},
    {0x1.ae89f995ad3adp+0, 0x1.7a1cd4p-54}, {0x1.b33a2b84f15fbp+0, -0x1.2805e4p-57},
    {0x1.b7f76f2fb5e47p+0, -0x1.5584f8p-56}, {0x1.bcc1e904bc1d2p+0, 0x1.23dd08p-55},
    {0x1.c199bdd85529cp+0, 0x1.110658p-55}, {0x1.c67f12e57d14bp+0, 0x1.2884e0p-54},
    {0x1.cb720dcef9069p+0, 0x1.503cbep-56}, {0x1.d072d4a07897cp+0, -0x1.cbc374p-54},
    {0x1.d5818dcfba487p+0, 0x1.2ed02ep-55}, {0x1.da9e603db3285p+0, 0x1.c23006p-54},
    {0x1.dfc97337b9b5fp+0, -0x1.1a5cd4p-54}, {0x1.e502ee78b3ff6p+0, 0x1.39e898p-55},
    {0x1.ea4afa2a490dap+0, -0x1.e9c232p-54}, {0x1.efa1bee615a27p+0, 0x1.dc7f48p-54},
    {0x1.f50765b6e4540p+0, 0x1.9d3e12p-54}, {0x1.fa7c1819e90d8p+0, 0x1.748540p-55},
};

typedef struct {
    double exp, expm1;
} estimates;

/* e^x within 2 eps and e^x - 1 within 8 eps, apart from underflow, for |x| <= REACH. */
static inline estimates estimate(double x)
{
    /* Outside a static table, -frounding-math would divide at every call. */
    static const double TAYLOR[] = {1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720};
    /* x = n log(2)/64 + r. The offset makes truncation round to nearest. The first part of
     * log(2)/64 has 36 bits, so its product and the first difference are exact. */
    const int offset = 1023 * 64;
    int shifted = (int)(x * 0x1.71547652b82fep+6 + (offset + 0.5));
    double n = shifted - offset;
    double r = (x - n * 0x1.62e42fefa0000p-7) - n * 0x1.cf79abc9e3b3ap-46;

    double r2 = r * r;
    double high = (TAYLOR[1] + r * TAYLOR[2]) + r2 * TAYLOR[3];
    double grown = r + r2 * ((0.5 + r * TAYLOR[0]) + r2 * high);

    uint64_t bits = (uint64_t)(shifted >> 6) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    double head = POWERS[shifted & 63].head;
    double rest = POWERS[shifted & 63].tail + head * grown;
    return (estimates){(head + rest) * scale, (head * scale - 1) + rest * scale};
}

static inline el_itv around_within(double value, double lo, double hi)
{
    return el_itv_meet(el_itv_around(value), (el_itv){lo, hi});
}

el_itv el_enclose_exp(double x)
{
    if (x == 0)
        return el_itv_point(1);
    if (fabs(x) <= REACH - 50)
        return el_itv_around(estimate(x).exp);
    /* Where the clamp acts, the square is [0, least subnormal] or [DBL_MAX, infinity]. */
    el_itv root = el_itv_around(estimate(el_itv_clamp((el_itv){-400, 400}, 0.5 * x)).exp);
    return el_itv_mul_positive(root, root);
}

el_jet el_enclose_expm1(double x)
{
    if (x == 0)
        return (el_jet){{0, 0}, {1, 1}};
    estimates at = estimate(el_greater(x, -REACH));
    return (el_jet){around_within(at.expm1, el_greater(x, -1), 0), around_within(at.exp, 0, 1)};
}

el_jet el_enclose_logistic(double x)
{
    if (x == 0)
        return (el_jet){{0.5, 0.5}, {0.25, 0.25}};
    double small = estimate(el_greater(-fabs(x), -REACH)).exp;
    double share = 1 / (1 + small), rest = small * share;
    el_itv tail = around_within(rest, 0, 0.5);
    return (el_jet){el_itv_select(x < 0, tail, el_itv_sub(el_itv_point(1), tail)),
                    around_within(rest * share, 0, 0.25)};
}

el_jet el_enclose_tanh(double x)
{
    if (x == 0)
        return (el_jet){{0, 0}, {1, 1}};
    estimates at = estimate(-2 * el_lesser(fabs(x), REACH / 2));
    double share = 1 / (1 + at.exp);
    el_itv size = around_within(at.expm1 * -share, 0, el_lesser(fabs(x), 1));
    return (el_jet){el_itv_signed(size, x), around_within(4 * at.exp * share * share, 0, 1)};
}
