/* The kernels for AVX-512, in double precision. */
#include "kernels/kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

typedef double real;
typedef __m512d vec;
enum { STRIP = 4 };

#define KERNEL el_avx512_double
#define NAME "avx512"
#define TARGET __attribute__((target("avx512f")))
#define vec_splat _mm512_set1_pd
#define vec_fma _mm512_fmadd_pd
#define vec_max _mm512_max_pd
#define vec_min _mm512_min_pd
#define vec_if_above(a, b, yes, no)                                                                \
    _mm512_mask_mov_pd(no, _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ), yes)

#include "kernels/table.h"
#endif
