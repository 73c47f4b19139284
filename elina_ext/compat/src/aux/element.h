/* What an element of either domain is: a view of nodes in one growing network.
 *
 * Failure is sticky. Once an element is spoiled, every function that takes it does nothing and
 * returns false, NULL or ELC_NO_NODE, so a caller may check once, at the end. */
#ifndef ELC_AUX_ELEMENT_H
#define ELC_AUX_ELEMENT_H

#include "aux/values.h"
#include "elina_ext_images.h"

#define ELC_NO_NODE SIZE_MAX

/* A manager holds no state, so each domain has just one. */
struct elina_manager_t {
    const char *name;
    unsigned relaxation;              /* that an analysis starts with */
    void *(*copy)(const void *state); /* NULL if memory runs out */
    void (*release)(void *state);
    /* Both libraries export is_greater, so either must serve a client that links the two. */
    bool (*is_greater)(elina_abstract0_t *element, size_t y, size_t x);
};

/* Copies of an element share a graph. That is safe because a node never changes once another
 * element can see it: only a node that the same call has just added is ever restricted. */
typedef struct {
    size_t references;
    el_network *network;
    el_region *region;
    el_analysis *analysis;
    struct elc_noise *noise; /* zonoml/forms.c keeps one block from malloc here */
} elc_graph;

typedef struct {
    elina_abstract0_t handle; /* `value` is the state of the domain */
    elc_graph *graph;
    const char *call; /* the exported function that is running */
    char error[ELC_MESSAGE_SIZE];
} elc_element;

/* An element with `state_size` bytes of zeros as its state and no graph, or NULL. It is spoiled if
 * `man` is not `domain`. */
elc_element *elc_element_new(elina_manager_t *man, elina_manager_t *domain, size_t state_size,
                             const char *call);

/* Gives an element a new graph, whose node 0 is the box. */
bool elc_start_graph(elc_element *e, size_t size, const double *lower, const double *upper);

/* Makes node 0 of a new graph the inputs between planes. False if the engine has no such region,
 * which leaves the box and spoils nothing. */
bool elc_start_between(elc_element *e, const el_given_planes *given);

/* Begins an exported call. Reports an error and returns NULL if the handle is NULL or of another
 * domain; reports one and still returns the element if it is spoiled. */
elc_element *elc_enter(elina_manager_t *man, elina_abstract0_t *handle, elina_manager_t *domain,
                       const char *call);

bool elc_is_greater(elina_manager_t *man, elina_abstract0_t *handle, size_t y, size_t x);

static inline bool elc_ok(const elc_element *e)
{
    return e && !e->error[0];
}

/* Spoils the element with this message unless `condition` holds, then returns elc_ok. */
bool elc_require(elc_element *e, bool condition, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool elc_check(elc_element *e, el_status status);

/* Zeroed memory, or NULL if the element is spoiled or becomes so. */
void *elc_zeros(elc_element *e, size_t count, size_t size);

/* A copy of `count` items from malloc, or NULL if memory runs out. */
void *elc_duplicate(const void *items, size_t count, size_t size);

#endif
