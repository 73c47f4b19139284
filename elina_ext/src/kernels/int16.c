#include "kernels/int16.h"

#include "numbers/branchless.h"

#ifdef __x86_64__
#include <immintrin.h>

/* With the intrinsics' own types, whose elements have 64 bits, GCC copies each sum at each step. */
typedef int32_t words16 __attribute__((vector_size(64)));
typedef int32_t words8 __attribute__((vector_size(32)));

#define NAMED(name) vnni_##name
#define TARGET __attribute__((target("avx512f,avx512vnni")))
#define STRIP 4
#define words words16
#define floats __m512
#define add_products(sum, in, word)                                                                \
    (words) _mm512_dpwssd_epi32((__m512i)(sum), (__m512i)(in), _mm512_set1_epi32(word))
#define add_magnitude(total, sum, radius)                                                          \
    _mm512_fmadd_ps(_mm512_cvtepi32_ps(_mm512_abs_epi32((__m512i)(sum))), _mm512_set1_ps(radius),  \
                    total)
#include "kernels/int16_loop.h"

#define NAMED(name) avx2_##name
#define TARGET __attribute__((target("avx2,fma")))
#define STRIP 2
#define words words8
#define floats __m256
#define add_products(sum, in, word)                                                                \
    ((sum) + (words)_mm256_madd_epi16((__m256i)(in), _mm256_set1_epi32(word)))
#define add_magnitude(total, sum, radius)                                                          \
    _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_abs_epi32((__m256i)(sum))), _mm256_set1_ps(radius),  \
                    total)
#include "kernels/int16_loop.h"
#endif

el_int16_product el_int16_find(const el_kernel *kernel)
{
#ifdef __x86_64__
    if (kernel->type == EL_SINGLE && strcmp(kernel->name, "avx2") == 0)
        return avx2_product;
    if (kernel->type == EL_SINGLE && strcmp(kernel->name, "avx512") == 0 &&
        __builtin_cpu_supports("avx512vnni"))
        return vnni_product;
#endif
    (void)kernel;
    return NULL;
}
