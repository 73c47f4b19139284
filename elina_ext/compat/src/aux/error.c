#include "aux/error.h"

#include <stdatomic.h>

static _Thread_local char first[ELC_MESSAGE_SIZE + 80];
static _Thread_local bool waiting;
static atomic_bool is_quiet;

void elc_report(const char *function, const char *message)
{
    if (!waiting)
        snprintf(first, sizeof first, "%s: %s", function, message);
    waiting = true;
    if (!is_quiet)
        fprintf(stderr, "%s: %s\n", function, message);
}

const char *elina_error_take(void)
{
    const char *text = waiting ? first : NULL;
    waiting = false;
    return text;
}

void elina_error_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

void *elc_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        elc_report("libelinaux", "out of memory");
    return memory;
}
