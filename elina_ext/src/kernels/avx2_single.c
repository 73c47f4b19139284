/* The kernels for AVX2 with FMA, in single precision. */
#include "kernels/kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

typedef float real;
typedef __m256 vec;
enum { STRIP = 2 };

#define KERNEL el_avx2_single
#define NAME "avx2"
#define TARGET __attribute__((target("avx2,fma")))
#define vec_splat _mm256_set1_ps
#define vec_fma _mm256_fmadd_ps
#define vec_max _mm256_max_ps
#define vec_min _mm256_min_ps
#define vec_if_above(a, b, yes, no) _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_GT_OQ))

#include "kernels/table.h"
#endif
