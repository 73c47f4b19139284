/* The vector operations of the portable kernels, in the compiler's generic 16-byte vectors. */
typedef real vec __attribute__((vector_size(16)));
enum { STRIP = 2 };

#define NAME "portable"
#define TARGET

static inline vec vec_splat(real x)
{
    vec all = {0};
    for (size_t i = 0; i < sizeof(vec) / sizeof(real); i++)
        all[i] = x;
    return all;
}

/* Two roundings, which every caller allows for. */
static inline vec vec_fma(vec a, vec b, vec c)
{
    return a * b + c;
}

static inline vec vec_if_above(vec a, vec b, vec yes, vec no)
{
    typedef __typeof__(a > b) mask;
    mask above = a > b;
    return (vec)((above & (mask)yes) | (~above & (mask)no));
}

static inline vec vec_max(vec a, vec b)
{
    return vec_if_above(a, b, a, b);
}

static inline vec vec_min(vec a, vec b)
{
    return vec_if_above(a, b, b, a);
}
