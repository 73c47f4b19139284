/* The vector operations of the portable kernels, in the compiler's generic 16-byte vectors. */
typedef real vec __attribute__((vector_size(16)));
enum { STRIP = 2 };

#define NAME "portable"
#define TARGET

static inline vec vec_splat(real x)
{
    /* Setting the lanes one by one would cost ARM several moves for each product. */
    typedef float floats __attribute__((vector_size(16)));
    typedef double doubles __attribute__((vector_size(16)));
    return _Generic(x, float: (floats){x, x, x, x}, double: (doubles){x, x});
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
