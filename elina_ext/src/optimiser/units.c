#include "optimiser/units.h"

#include "domains/cone.h"

#include <stdlib.h>

typedef struct {
    size_t node;
    uint32_t neuron, unit;
} read_neuron;

static int compare(const void *left, const void *right)
{
    const read_neuron *a = left, *b = right;
    return a->node != b->node       ? (a->node > b->node) - (a->node < b->node)
           : a->neuron != b->neuron ? (a->neuron > b->neuron) - (a->neuron < b->neuron)
                                    : (a->unit > b->unit) - (a->unit < b->unit);
}

/* Numbers the units of one node. With `read`, it also describes them. */
static el_status list_node(el_units *units, size_t index, read_neuron *read)
{
    el_site site = el_site_of(units->analysis, index, NULL, EL_NONE);
    const el_tuning *tuning = site.node->op->tuning;
    const bool *cone = site.node->op->function ? el_cone_at(units->analysis, index) : NULL;
    for (size_t i = 0, count = tuning ? tuning->readings(site.node) : 0; i < count; i++) {
        el_reading r;
        if ((cone && !cone[i]) || !tuning->reading(&site, i, &r) ||
            !el_itv_is_bounded(site.sources[r.source]->bounds[r.neuron]))
            continue;
        uint32_t **of_node = &units->of_node[index];
        if (!*of_node && (*of_node = malloc(count * sizeof **of_node)))
            memset(*of_node, -1, count * sizeof **of_node);
        if (!*of_node || units->count == EL_NO_UNIT)
            return EL_ERROR_MEMORY;
        uint32_t unit = (*of_node)[i] = (uint32_t)units->count++;
        if (read) {
            units->all[unit] = (el_unit_record){.node = index, .index = i};
            read[unit] = (read_neuron){site.node->sources[r.source], r.neuron, unit};
        }
    }
    return EL_OK;
}

static el_status list(el_units *units, read_neuron *read)
{
    el_status status = EL_OK;
    units->count = 0;
    for (size_t n = 1; status == EL_OK && n < units->analysis->network->count; n++)
        status = list_node(units, n, read);
    return status;
}

static void group_by_neuron(el_units *units, read_neuron *read)
{
    qsort(read, units->count, sizeof *read, compare);
    for (size_t at = 0; at < units->count; at++) {
        if (!at || read[at].node != read[at - 1].node || read[at].neuron != read[at - 1].neuron)
            units->unstable[units->unstable_count++] =
                (el_unstable){read[at].node, read[at].neuron, at, at};
        units->readers[units->unstable[units->unstable_count - 1].end++] = read[at].unit;
        units->all[read[at].unit].unstable = units->unstable_count - 1;
    }
}

/* A shape never outlasts the bounds that it was made for, as its operator's charges rest on them.
 */
static void update_shapes(el_units *units)
{
    for (size_t unit = 0; unit < units->count; unit++) {
        el_unit_record *u = &units->all[unit];
        el_itv x = *el_unstable_bounds(units, u->unstable), old = u->shape.part.range;
        if (u->usable && x.lo == old.lo && x.hi == old.hi)
            continue;
        el_site site = el_unit_site(units, unit);
        u->usable = el_itv_is_bounded(x) &&
                    site.node->op->tuning->shape(&site, u->index, (el_part){.range = x}, &u->shape);
        units->start[unit] = u->shape.alpha;
    }
    units->epoch++;
}

el_status el_units_make(el_units *units, el_analysis *analysis)
{
    *units = (el_units){.analysis = analysis, .epoch = units->epoch, .generation = units->epoch + 1,
                        .of_node = calloc(analysis->network->count, sizeof(void *))};
    el_status status = units->of_node ? list(units, NULL) : EL_ERROR_MEMORY;
    size_t room = units->count + 1;
    read_neuron *read = malloc(room * sizeof *read);
    units->all = malloc(room * sizeof *units->all);
    units->start = malloc(room * sizeof *units->start);
    units->unstable = malloc(room * sizeof *units->unstable);
    units->readers = malloc(room * sizeof *units->readers);
    if (status == EL_OK)
        status = read && units->all && units->start && units->unstable && units->readers
                     ? list(units, read)
                     : EL_ERROR_MEMORY;
    if (status == EL_OK) {
        group_by_neuron(units, read);
        update_shapes(units);
    }
    free(read);
    return status;
}

void el_units_free(el_units *units)
{
    for (size_t n = 0; units->of_node && n < units->analysis->network->count; n++)
        free(units->of_node[n]);
    free(units->of_node);
    free(units->all);
    free(units->start);
    free(units->unstable);
    free(units->readers);
    *units = (el_units){.epoch = units->epoch};
}

el_status el_units_refresh(el_units *units, size_t node)
{
    el_analysis *analysis = units->analysis;
    el_status status = EL_OK;
    for (size_t n = node + 1; status == EL_OK && n < analysis->network->count; n++)
        status = el_enclose_node(analysis, n);
    update_shapes(units);
    return status;
}

size_t el_find_unstable(const el_units *units, size_t node, uint32_t neuron)
{
    size_t first = 0, end = units->unstable_count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        const el_unstable *u = &units->unstable[middle];
        if (u->node == node && u->neuron == neuron)
            return middle;
        if (u->node < node || (u->node == node && u->neuron < neuron))
            first = middle + 1;
        else
            end = middle;
    }
    return EL_NONE;
}
