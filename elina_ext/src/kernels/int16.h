/* A product in 16-bit integers, whose sums are exact. Rounding: FE_UPWARD. */
#ifndef EL_KERNELS_INT16_H
#define EL_KERNELS_INT16_H

#include "kernels/kernel.h"

/* The matrix's rows come in blocks of this many. */
enum { EL_INT16_BLOCK = 6 };

/* Two terms share a word: the even one has its low half. No sum may leave 32 bits. */
typedef struct {
    size_t height, pitch;
    const int32_t *matrix; /* [height][pitch] */
    const float *radii;    /* [height], none negative */
    size_t count, lanes;
    const uint32_t *columns; /* those of the matrix that take part */
    const int32_t *rows;     /* [count][lanes], aligned as a patch is */
} el_int16_terms;

/* sums[lane] >= the sum over j of radii[j] |matrix[j] . the lane's row|. */
typedef void (*el_int16_product)(const el_int16_terms *terms, float *sums);

/* The product that goes with a kernel, or NULL where it would be no faster than that kernel. */
el_int16_product el_int16_find(const el_kernel *kernel);

#endif
