/* The kernels for any 64-bit CPU, in single precision. */
#include "kernels/kernel.h"

typedef float real;

#define KERNEL el_portable_single

#include "kernels/portable.h"
#include "kernels/table.h"
