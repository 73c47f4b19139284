/* The error of the calling thread. */
#ifndef ELC_AUX_ERROR_H
#define ELC_AUX_ERROR_H

#include "elina_aux.h"

enum { ELC_MESSAGE_SIZE = 320 };

/* Sets the error to "function: message", unless one is already waiting to be taken. */
void elc_report(const char *function, const char *message);

/* calloc, which reports a failure, and takes a count of 0. */
void *elc_allocate(size_t count, size_t size);

#endif
