/* The kernels for AVX-512, in single precision. */
#include "kernels/kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

typedef float real;
typedef __m512 vec;
enum { STRIP = 4 };

#define KERNEL el_avx512_single
#define NAME "avx512"
#define TARGET __attribute__((target("avx512f")))
#define vec_splat _mm512_set1_ps
#define vec_fma _mm512_fmadd_ps
#define vec_max _mm512_max_ps
#define vec_min _mm512_min_ps
#define vec_if_above(a, b, yes, no)                                                                \
    _mm512_mask_mov_ps(no, _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), yes)

#include "kernels/table.h"
#endif
