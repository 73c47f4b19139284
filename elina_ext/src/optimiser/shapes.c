#include "optimiser/shapes.h"

#include <stdlib.h>

enum { KEPT_BITS = 13 };

typedef struct {
    size_t epoch, unit;
    el_part part;
    el_shape shape;
} entry;

struct el_shapes {
    entry entries[1 << KEPT_BITS];
};

el_shapes *el_shapes_new(void)
{
    return calloc(1, sizeof(el_shapes));
}

static bool same(el_part a, el_part b)
{
    return a.range.lo == b.range.lo && a.range.hi == b.range.hi && a.open_lo == b.open_lo &&
           a.open_hi == b.open_hi;
}

/* Fibonacci hashing. */
static size_t place_of(size_t unit, el_itv range)
{
    uint64_t words[2], hash = unit;
    memcpy(words, &range, sizeof words);
    for (int i = 0; i < 2; i++)
        hash = ((hash << 29 | hash >> 35) ^ words[i] ^ words[i] >> 32) * 0x9e3779b97f4a7c15;
    return hash >> (64 - KEPT_BITS);
}

const el_shape *el_shape_on(el_shapes *shapes, const el_units *units, size_t unit, el_part part)
{
    const el_unit_record *u = &units->all[unit];
    if (same(part, u->shape.part))
        return &u->shape;
    entry *e = &shapes->entries[place_of(unit, part.range)];
    if (e->epoch == units->epoch && e->unit == unit && same(e->part, part))
        return &e->shape;
    e->epoch = units->epoch;
    e->unit = unit;
    e->part = part;
    el_site site = el_unit_site(units, unit);
    if (!site.node->op->tuning->shape(&site, u->index, part, &e->shape)) {
        e->shape = u->shape;
        e->shape.exact = true;
    }
    return &e->shape;
}
