/* The kernels for any 64-bit CPU, in double precision. */
#include "kernels/kernel.h"

typedef double real;

#define KERNEL el_portable_double

#include "kernels/portable.h"
#include "kernels/table.h"
