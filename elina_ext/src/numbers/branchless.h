/* Exact operations without branches, so that loops over them vectorise. Any rounding. */
#ifndef EL_NUMBERS_BRANCHLESS_H
#define EL_NUMBERS_BRANCHLESS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define EL_INLINE static inline __attribute__((always_inline))

/* Compiles a function for AVX2 as well, where the loader can choose between the two. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define EL_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define EL_VECTORISED
#endif

EL_INLINE uint64_t el_bits(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

EL_INLINE double el_from_bits(uint64_t bits)
{
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* As ?:, which compilers would turn into a branch, since arithmetic on either arm might trap. */
EL_INLINE double el_select(bool condition, double yes, double no)
{
    uint64_t mask = -(uint64_t)condition;
    return el_from_bits((el_bits(yes) & mask) | (el_bits(no) & ~mask));
}

/* The greater; b if a is NaN. */
EL_INLINE double el_most(double a, double b)
{
    return el_select(a > b, a, b);
}

/* From here on every double is whole. */
#define EL_ALL_WHOLE 0x1p52

/* The greatest whole number up to x. The sum rounds to a whole number on one side of x or the
 * other, and nothing else rounds. */
EL_INLINE double el_floor(double x)
{
    double shift = copysign(EL_ALL_WHOLE, x), whole = (x + shift) - shift;
    return el_select(fabs(x) < EL_ALL_WHOLE, whole - el_select(whole > x, 1, 0), x);
}

#endif
