/* The kernels for AVX2 with FMA, in double precision. */
#include "kernels/kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

typedef double real;
typedef __m256d vec;
enum { STRIP = 2 };

#define KERNEL el_avx2_double
#define NAME "avx2"
#define TARGET __attribute__((target("avx2,fma")))
#define vec_splat _mm256_set1_pd
#define vec_fma _mm256_fmadd_pd
#define vec_max _mm256_max_pd
#define vec_min _mm256_min_pd
#define vec_if_above(a, b, yes, no) _mm256_blendv_pd(no, yes, _mm256_cmp_pd(a, b, _CMP_GT_OQ))

#include "kernels/table.h"
#endif
