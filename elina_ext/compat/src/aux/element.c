#define _GNU_SOURCE
#include "aux/element.h"

#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

bool elc_require(elc_element *e, bool condition, const char *format, ...)
{
    if (elc_ok(e) && !condition) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(e->error, sizeof e->error, format, arguments);
        va_end(arguments);
        elc_report(e->call, e->error);
    }
    return elc_ok(e);
}

bool elc_check(elc_element *e, el_status status)
{
    return elc_require(e, status == EL_OK, "%s", el_status_text(status));
}

void *elc_zeros(elc_element *e, size_t count, size_t size)
{
    void *memory = elc_ok(e) ? calloc(count ? count : 1, size) : NULL;
    elc_require(e, memory, "out of memory");
    return memory;
}

void *elc_duplicate(const void *items, size_t count, size_t size)
{
    void *copy = elc_allocate(count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

static void graph_release(elc_graph *graph)
{
    if (!graph || --graph->references)
        return;
    el_analysis_free(graph->analysis);
    el_region_free(graph->region);
    el_network_free(graph->network);
    free(graph->noise);
    free(graph);
}

/* ELINA_NUM_THREADS if that is a positive number, else the CPUs that this process may use. */
static size_t thread_count(void)
{
    const char *asked = getenv("ELINA_NUM_THREADS");
    long count = asked ? strtol(asked, NULL, 10) : 0;
#ifdef __linux__
    cpu_set_t cpus;
    if (count <= 0 && !sched_getaffinity(0, sizeof cpus, &cpus))
        count = CPU_COUNT(&cpus);
#endif
    if (count <= 0)
        count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}

/* Takes the region over. */
static bool start_analysis(elc_element *e, el_region *region)
{
    el_options options = {.relaxation = e->handle.man->relaxation,
                          .precision = EL_FLOAT64,
                          .threads = thread_count()};
    el_analysis_free(e->graph->analysis);
    el_region_free(e->graph->region);
    e->graph->analysis = NULL;
    e->graph->region = region;
    return elc_check(e, el_analysis_new(e->graph->network, &options, region, &e->graph->analysis));
}

bool elc_start_graph(elc_element *e, size_t size, const double *lower, const double *upper)
{
    graph_release(e->graph);
    elc_graph *graph = e->graph = elc_zeros(e, 1, sizeof *graph);
    if (!graph)
        return false;
    graph->references = 1;
    if (!elc_require(e, size && lower && upper, "the box is empty or NULL") ||
        !elc_check(e, el_network_new((el_grid){1, 1, size}, &graph->network)))
        return false;
    for (size_t i = 0; i < size; i++)
        if (!(lower[i] <= upper[i] && lower[i] < INFINITY && upper[i] > -INFINITY))
            return elc_require(e, false, "input %zu has the empty range [%g, %g]", i, lower[i],
                               upper[i]);
    el_region *box = NULL;
    return elc_check(e, el_region_new_box(size, lower, upper, NULL, &box)) &&
           start_analysis(e, box);
}

bool elc_start_between(elc_element *e, const el_given_planes *given)
{
    el_region *region = NULL;
    return elc_ok(e) && el_region_new_between(given, &region) == EL_OK && start_analysis(e, region);
}

elc_element *elc_element_new(elina_manager_t *man, elina_manager_t *domain, size_t state_size,
                             const char *call)
{
    elc_element *e = elc_allocate(1, sizeof *e);
    void *state = elc_allocate(1, state_size);
    if (!e || !state) {
        free(e);
        free(state);
        return NULL;
    }
    *e = (elc_element){.handle = {state, domain}, .call = call};
    elc_require(e, man == domain, "this needs a %s manager", domain->name);
    return e;
}

elc_element *elc_enter(elina_manager_t *man, elina_abstract0_t *handle, elina_manager_t *domain,
                       const char *call)
{
    elc_element *e = (elc_element *)handle;
    if (!e) {
        elc_report(call, "the element is NULL");
        return NULL;
    }
    if (!elc_ok(e)) {
        char message[ELC_MESSAGE_SIZE + 40];
        snprintf(message, sizeof message, "an earlier error spoiled this element: %s", e->error);
        elc_report(call, message);
    }
    e->call = call;
    elc_require(e, handle->man == domain, "this needs a %s element, not a %s one", domain->name,
                handle->man->name);
    elc_require(e, man == domain, "this needs a %s manager", domain->name);
    return handle->man == domain ? e : NULL;
}

bool elc_is_greater(elina_manager_t *man, elina_abstract0_t *handle, size_t y, size_t x)
{
    elc_element *e = elc_enter(man, handle, handle ? handle->man : man, "is_greater");
    return elc_ok(e) && man->is_greater(handle, y, x) && elc_ok(e);
}

void elina_manager_free(elina_manager_t *man)
{
    (void)man;
}

elina_abstract0_t *elina_abstract0_copy(elina_manager_t *man, elina_abstract0_t *element)
{
    elc_element *e = elc_enter(man, element, element ? element->man : man, __func__);
    elc_element *copy = elc_ok(e) ? elc_duplicate(e, 1, sizeof *e) : NULL;
    if (!copy || !(copy->handle.value = man->copy(element->value))) {
        free(copy);
        return NULL;
    }
    copy->graph->references++;
    return &copy->handle;
}

void elina_abstract0_free(elina_manager_t *man, elina_abstract0_t *element)
{
    (void)man;
    if (!element)
        return;
    element->man->release(element->value);
    graph_release(((elc_element *)element)->graph);
    free(element);
}

const char *elina_abstract0_error(elina_abstract0_t *element)
{
    elc_element *e = (elc_element *)element;
    return !e ? "the element is NULL" : elc_ok(e) ? NULL : e->error;
}

void elina_abstract0_spoil(elina_abstract0_t *element, const char *reason)
{
    elc_element *e = (elc_element *)element;
    if (elc_ok(e))
        snprintf(e->error, sizeof e->error, "%s", reason && *reason ? reason : "no reason given");
}
