/* The normal distribution, by Taylor series about tabulated points. */
#include "numbers/elementary.h"

#define STEPS_PER_UNIT 16
#define TABLE_END 8.5
#define TERMS 13

/* The doubles nearest to the upper tail Q(z) and the density at z = j / STEPS_PER_UNIT. */
static const struct {
    double tail, density;
} KNOTS[] = {
    {0x1.0000000000000p-1, 0x1.9884533d43651p-2},
    {0x1.e67bfb89b5133p-2, 0x1.97b8441bad798p-2},
    {0x1.cd116c3bf96a6p-2, 0x1.9556797fced53p-2},
    {0x1.b3d97b25b41bcp-2, 0x1.91660fe14c3f3p-2},
    {0x1.9aecba9d22528p-2, 0x1.8bf2ba104beccp-2},
    {0x1.8262de8bd8374p-2, 0x1.850c87617d80ap-2},
    {0x1.6a527901e8243p-2, 0x1.7cc794ec16300p-2},
    {0x1.52d0bc4ee0dc2p-2, 0x1.733babf5ba2dep-2},
    {0x1.3bf143b9aa712p-2, 0x1.6883d022086acp-2},
    {0x1.25c5e3c3b41c1p-2, 0x1.5cbdc05eb969fp-2},
    {0x1.105e82b1e4ca0p-2, 0x1.50096dcefd7c8p-2},
    {0x1.f791f3bffb742p-3, 0x1.42886c270d055p-2},
    {0x1.d0220056b3a4ep-3, 0x1.345d5efad3415p-2},
    {0x1.aa803b13e3a6cp-3, 0x1.25ab6778819cap-2},
    {0x1.86bb4f580a4bap-3, 0x1.169595e2ff286p-2},
    {0x1.64dd8ea6a7372p-3, 0x1.073e61e2d62dfp-2},
    {0x1.44ed0bb7cb20bp-3, 0x1.ef8e58e331737p-3},
    {0x1.26ebc4925aa20p-3, 0x1.d09f9b7f00251p-3},
    {0x1.0ad7da0f9b0b9p-3, 0x1.b1ec620324775p-3},
    {0x1.e157a5e4d23e0p-4, 0x1.93abff38d796dp-3},
    {0x1.b0bdd12ba9c29p-4, 0x1.7610b9431f0c8p-3},
    {0x1.83cab6400a0e6p-4, 0x1.5947622eab9e4p-3},
    {0x1.5a61963dc9206p-4, 0x1.3d771214fa58dp-3},
    {0x1.34612cf6c4d10p-4, 0x1.22c101ef6f97cp-3},
    {0x1.11a46d89647efp-4, 0x1.0940856d21e84p-3},
    {0x1.e4067bd5a15b0p-5, 0x1.e21642e0b9f4dp-4},
    {0x1.aaa65bfa4f82ep-5, 0x1.b46178964b20ep-4},
    {0x1.76d04e5c4ac56p-5, 0x1.8977c8ccac971p-4},
    {0x1.482a2414556ddp-5, 0x1.6164536bf162cp-4},
    {0x1.1e58df4c1099bp-5, 0x1.3c290c6d3675ep-4},
    {0x1.f20394ecbf67bp-6, 0x1.19bfa3516daddp-4},
    {0x1.af96e328c3cf8p-6, 0x1.f434f3576babep-5},
    {0x1.74bcf82c9d860p-6, 0x1.ba4b436e83ad4p-5},
    {0x1.40cccd806626bp-6, 0x1.858fbcf862336p-5},
    {0x1.13243b7f38028p-6, 0x1.55c73f6773b10p-5},
    {0x1.d651df344c7e8p-7, 0x1.2aafe8c273f97p-5},
    {0x1.90924f21d3612p-7, 0x1.0402dfd3dc1a2p-5},
    {0x1.53f86ae1471edp-7, 0x1.c2ebf93dd894fp-6},
    {0x1.1f85a1c9b297ep-7, 0x1.857a94283500cp-6},
    {0x1.e49cebb53f987p-8, 0x1.4f18bb3e12127p-6},
    {0x1.96f4e57e49ce4p-8, 0x1.1f2f0557f5256p-6},
    {0x1.5487bf0374d49p-8, 0x1.ea52e68465104p-7},
    {0x1.1bee6c07df146p-8, 0x1.a0f22be9d3248p-7},
    {0x1.d7c9abffe731cp-9, 0x1.612ac0e9a7e92p-7},
    {0x1.86904349ec803p-9, 0x1.29fa54c6341e4p-7},
    {0x1.42297a541b29dp-9, 0x1.f4dda60c385e1p-8},
    {0x1.08c890e7cdbf7p-9, 0x1.a34ea57d8ce36p-8},
    {0x1.b1ad9b59f98dbp-10, 0x1.5da9231033525p-8},
    {0x1.61de1f985b5d7p-10, 0x1.227213fd77689p-8},
    {0x1.1fb2cbad16b6ap-10, 0x1.e0a2d6b4bc0a2p-9},
    {0x1.d21af4ae0dd6dp-11, 0x1.8c2226d7ae536p-9},
    {0x1.7832e558d7053p-11, 0x1.4536f2fe0dbd2p-9},
    {0x1.2e86fd7d03406p-11, 0x1.09f38e18a2820p-9},
    {0x1.e4c9eefc4f5d7p-12, 0x1.b1478142a9f43p-10},
    {0x1.8301be4097ac0p-12, 0x1.5f90f6ce87b37p-10},
    {0x1.33d0aab71796cp-12, 0x1.1c26c98be9100p-10},
    {0x1.e7dbc92b77dd5p-13, 0x1.c9897d147e61fp-11},
    {0x1.812f0e4b6d184p-13, 0x1.6eec8bfe11926p-11},
    {0x1.2eff7fc311e78p-13, 0x1.251bf7a2b0faep-11},
    {0x1.daf021c90dfc8p-14, 0x1.d27651aac5192p-12},
    {0x1.72d9564b2dce0p-14, 0x1.71b92ecaaa791p-12},
    {0x1.20806177106fdp-14, 0x1.23e792445b135p-12},
    {0x1.bf37663a4a43bp-15, 0x1.cb22072d20a39p-13},
    {0x1.595675c2cbdc0p-15, 0x1.67aca46fc8a3ap-13},
    {0x1.09ad7954afff8p-15, 0x1.18a98e2c0b4b4p-13},
    {0x1.97443804f6995p-16, 0x1.b44e9cfce5be7p-14},
    {0x1.36feaecd8d1e3p-16, 0x1.51cfa5ec5ce7dp-14},
    {0x1.d930fc1054522p-17, 0x1.0487e65cfaa06p-14},
    {0x1.66a5bcbf244eap-17, 0x1.904afdde8cca3p-15},
    {0x1.0ed0e1d208db4p-17, 0x1.3250fe62bdfcdp-15},
    {0x1.9775b45c268bcp-18, 0x1.d2fa44486e8e6p-16},
    {0x1.3160c1826c206p-18, 0x1.62908c5a5b68cp-16},
    {0x1.c80728dd3b03ap-19, 0x1.0c29a533d0bc5p-16},
    {0x1.5338f6af8ca46p-19, 0x1.940cb83a6c93cp-17},
    {0x1.f6c707d24b099p-20, 0x1.2f35fb1d3d065p-17},
    {0x1.7332387830fe3p-20, 0x1.c54d7b6ee038cp-18},
    {0x1.11056da03cb85p-20, 0x1.518646fbb0c6cp-18},
    {0x1.901d0a9b24853p-21, 0x1.f4accdbfbef3cp-19},
    {0x1.241499db1b218p-21, 0x1.71e57773b0b54p-19},
    {0x1.a8d400adbd127p-22, 0x1.1036583a8f9c7p-19},
    {0x1.33ca2f2133831p-22, 0x1.8f16964c8fd3fp-20},
    {0x1.bc4ed8bb089fdp-23, 0x1.2368d323c1f19p-20},
    {0x1.3f7a8d8ed2701p-23, 0x1.a7e88797bf8dcp-21},
    {0x1.c9b4b6d0b61dcp-24, 0x1.331fbe87470b3p-21},
    {0x1.46a16cd7b7555p-24, 0x1.bb4a8be266ce5p-22},
    {0x1.d06bc2cfad773p-25, 0x1.3eaaec1f3eea0p-22},
    {0x1.48eb8caab7cc6p-25, 0x1.c85f9e060c0ddp-23},
    {0x1.d024981172f2dp-26, 0x1.4584df7a0b9f9p-23},
    {0x1.463cfa9c7fce7p-26, 0x1.ce8ec39250975p-24},
    {0x1.c8e057e966197p-27, 0x1.475ccccd7f7a4p-24},
    {0x1.3eb34524706c6p-27, 0x1.cd8ea2b41efb9p-25},
    {0x1.baf0b99522398p-28, 0x1.441cc4c836277p-25},
    {0x1.32a35e335e12bp-28, 0x1.c56b24c535bf5p-26},
    {0x1.a6f2123add778p-29, 0x1.3beb6550c2febp-26},
    {0x1.2293637785101p-29, 0x1.b6848b29cc3ddp-27},
    {0x1.8dbff0d10530ep-30, 0x1.2f28e0bfab93dp-27},
    {0x1.0f30ef0092d48p-30, 0x1.a1880fbd087fcp-28},
    {0x1.706576a4a4920p-31, 0x1.1e67ad1f07c4ep-28},
    {0x1.f289d4870f466p-32, 0x1.8762da2fe17bdp-29},
    {0x1.500afb591eac5p-32, 0x1.0a61a1ca8cceap-29},
    {0x1.c34c28f35ea26p-33, 0x1.6930a864fa47bp-30},
    {0x1.2de2be7f9538bp-33, 0x1.e7d54776a7576p-31},
    {0x1.9256fc30ef212p-34, 0x1.4827ed8abcf99p-31},
    {0x1.0b1665032fb87p-34, 0x1.b7c4692f5b9f3p-32},
    {0x1.61404b2da0191p-35, 0x1.258556ae47e79p-32},
    {0x1.d16d9327cb32ep-36, 0x1.864a824d3603ep-33},
    {0x1.317156a77fb3bp-36, 0x1.0278913764ce1p-33},
    {0x1.8f5e8ff569e4fp-37, 0x1.5502d5272ef15p-34},
    {0x1.041789eb749a0p-37, 0x1.c027cdafdb7eep-35},
    {0x1.517a675e78d81p-38, 0x1.25558525007ddp-35},
    {0x1.b437009ea26ddp-39, 0x1.7e7fa233a1a32p-36},
    {0x1.18d757bdeaf38p-39, 0x1.f0d263530b40bp-37},
    {0x1.683c36759a444p-40, 0x1.41663f31db14bp-37},
    {0x1.cc4e2c3dd4d49p-41, 0x1.9e3659616cbb6p-38},
    {0x1.24f60a258d235p-41, 0x1.09df86034c0fdp-38},
    {0x1.737b4f60f5d39p-42, 0x1.53fc1a03139fcp-39},
    {0x1.d53e3e82da9c6p-43, 0x1.b10f57d25a805p-40},
    {0x1.273afc26d1ea2p-43, 0x1.12bb872181042p-40},
    {0x1.721278ef40b1fp-44, 0x1.5b3884a6c1e7ap-41},
    {0x1.ce1ba487393fcp-45, 0x1.b51fcbb39a147p-42},
    {0x1.1f68f3dbb818ap-45, 0x1.121483257eba0p-42},
    {0x1.6423e83b1d801p-46, 0x1.565c4fe54ad1ap-43},
    {0x1.b79cff2b8cab9p-47, 0x1.a9fbf74f54cacp-44},
    {0x1.0e48be68a86a2p-47, 0x1.07fbc8e673842p-44},
    {0x1.4b13ea9a9f5c3p-48, 0x1.45e8308d25d84p-45},
    {0x1.93fd039c0ebc5p-49, 0x1.90c9928499ba1p-46},
    {0x1.eb0fed119b102p-50, 0x1.eaf366efc1181p-47},
    {0x1.294e2d05d7018p-50, 0x1.2b86d020828d3p-47},
    {0x1.669d2c90d55cep-51, 0x1.6c0df3a094834p-48},
    {0x1.aee7279e13603p-52, 0x1.b8c23c49a4f74p-49},
    {0x1.01e30a1d54c78p-52, 0x1.09c5986479c5dp-49},
    {0x1.337e60292dbcap-53, 0x1.3f43b435b5a7cp-50},
    {0x1.6d3ba010ac799p-54, 0x1.7e07497086507p-51},
    {0x1.b02549ac155a2p-55, 0x1.c759589606853p-52},
    {0x1.fd59ae3f7142ep-56, 0x1.0e50138b69fbap-52},
    {0x1.2b04e18d608d8p-56, 0x1.3faf60c4c56e2p-53},
    {0x1.5dbbaccf1a4e0p-57, 0x1.7899e4c2ad3a6p-54},
};

/* Both within 12 eps, for 0 <= z <= TABLE_END. */
static el_jet from_series(double z)
{
    static const double RECIPROCALS[TERMS] = {1.0,      1.0 / 2,  1.0 / 3, 1.0 / 4, 1.0 / 5,
                                              1.0 / 6,  1.0 / 7,  1.0 / 8, 1.0 / 9, 1.0 / 10,
                                              1.0 / 11, 1.0 / 12, 1.0 / 13};
    int knot = (int)(z * STEPS_PER_UNIT + 0.5);
    double centre = (double)knot / STEPS_PER_UNIT, h = z - centre;

    /* The terms t of exp(-centre h - h^2/2) obey (n + 1) t[n+1] = -centre h t[n] - h^2 t[n-1]. */
    double first = -centre * h, second = -h * h;
    double earlier = 0, term = 1, ratio = 0, integral = 0;
    for (int n = 1; n < TERMS; n++) {
        double next = first * RECIPROCALS[n - 1] * term + second * RECIPROCALS[n - 1] * earlier;
        earlier = term;
        term = next;
        ratio += term;
        integral += term * RECIPROCALS[n];
    }
    double density = KNOTS[knot].density;
    return (el_jet){el_itv_around(KNOTS[knot].tail - density * h * (1 + integral)),
                    el_itv_around(density * (1 + ratio))};
}

/* For z >= TABLE_END, where Q(z) < 1e-17: density / (z + 1/z) < Q(z) < density / z. */
static el_jet from_mills_ratio(double z)
{
    const el_itv peak = {0x1.9884533d43650p-2, 0x1.9884533d43651p-2};
    el_itv exponent = el_itv_product(-0.5 * z, z);
    el_itv bell = {el_enclose_exp(exponent.lo).lo, el_enclose_exp(exponent.hi).hi};
    el_itv density = el_itv_mul_positive(peak, bell);
    return (el_jet){el_itv_div_positive(density, (el_itv){z, z + 1 / z}), density};
}

el_jet el_enclose_normal(double x)
{
    /* At 40 both lower ends are zero, so the enclosures hold from there on. */
    el_jet at = x >= -TABLE_END ? from_series(-x) : from_mills_ratio(el_lesser(-x, 40));
    at.value.hi = el_lesser(at.value.hi, 0.5);
    return at;
}

/* erf(x) = 1 - 2 Q(z), with z = x sqrt 2. Across the enclosure of z, which has width w, the density
 * falls by at most a share z w, and Q by at most w times the density. */
el_jet el_enclose_erf(double x)
{
    static const el_itv ROOT_TWO = {0x1.6a09e667f3bccp+0, 0x1.6a09e667f3bcdp+0};
    /* At 30 the enclosures reach 1 and 0, so they hold from there on. */
    double size = el_lesser(fabs(x), 30);
    el_itv z = el_itv_scale(ROOT_TWO, size);
    double width = z.hi - z.lo;
    el_jet tail = el_enclose_normal(-z.lo);
    tail.value.lo = el_greater(-(width * tail.slope.hi - tail.value.lo), 0);
    tail.slope.lo = -((z.hi * width - 1) * tail.slope.lo);
    el_itv value = el_itv_sub(el_itv_point(1), el_itv_scale(tail.value, 2));
    /* The slope is at most 2 / sqrt(pi) < 1.13. */
    value.hi = el_lesser(value.hi, 1.13 * size);
    return (el_jet){el_itv_signed(value, x),
                    el_itv_mul_positive(tail.slope, el_itv_scale(ROOT_TWO, 2))};
}
