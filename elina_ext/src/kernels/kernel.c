/* Chooses a kernel at run time. */
#include "kernels/kernel.h"

#include <string.h>

extern const el_kernel el_portable_single, el_portable_double;

#ifdef __x86_64__
extern const el_kernel el_avx2_single, el_avx2_double, el_avx512_single, el_avx512_double;
#endif

/* The index-th kernel that this CPU runs, fastest first, or NULL. */
static const el_kernel *available(size_t index, el_type type)
{
    bool single = type == EL_SINGLE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && index-- == 0)
        return single ? &el_avx512_single : &el_avx512_double;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && index-- == 0)
        return single ? &el_avx2_single : &el_avx2_double;
#endif
    if (index == 0)
        return single ? &el_portable_single : &el_portable_double;
    return NULL;
}

const char *el_kernel_name(size_t index)
{
    const el_kernel *kernel = available(index, EL_SINGLE);
    return kernel ? kernel->name : NULL;
}

const el_kernel *el_kernel_find(const char *name, el_type type)
{
    for (size_t index = 0;; index++) {
        const el_kernel *kernel = available(index, type);
        if (!kernel || !name || strcmp(name, kernel->name) == 0)
            return kernel;
    }
}
