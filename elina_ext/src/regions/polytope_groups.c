/* Sorts constraints into groups, and lays out the memory to work on them. */
#include "numbers/simplex.h"
#include "regions/polytope.h"

#include <stdlib.h>
#include <string.h>

/* The simplex method serves a group if one row then costs at most about this many steps. */
static const double SIMPLEX_WORK = 0x1p17;

/* An infinite end is stood in for by this multiple of the group's other numbers: far enough to lie
 * past the vertices, and near enough to leave them ten digits. */
static const double FAR = 0x1p20;

/* For each input. The tallies are those of its group, and are kept at the group's root. */
typedef struct {
    uint32_t parent, place;
    size_t size, count, terms;
    el_group *group;
} member;

static member *root_of(member *all, size_t input)
{
    while (all[input].parent != input)
        input = all[input].parent = all[all[input].parent].parent;
    return &all[input];
}

static void join_and_tally(member *all, size_t inputs, el_constraints c)
{
    for (size_t i = 0; i < inputs; i++)
        all[i].parent = (uint32_t)i;
    for (size_t k = 0; k < c.count; k++)
        for (size_t t = c.starts[k] + 1; t < c.starts[k + 1]; t++) {
            uint32_t first = root_of(all, c.columns[c.starts[k]])->parent;
            root_of(all, c.columns[t])->parent = first;
        }
    for (size_t i = 0; i < inputs; i++)
        all[i].place = (uint32_t)root_of(all, i)->size++;
    for (size_t k = 0; k < c.count; k++) {
        member *root = root_of(all, c.columns[c.starts[k]]);
        root->count++;
        root->terms += c.starts[k + 1] - c.starts[k];
    }
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t most(size_t a, size_t b)
{
    return a > b ? a : b;
}

static bool suits_simplex(const member *root)
{
    double size = (double)root->size, pivots = (double)least(root->size, root->count);
    return root->count > 1 && size * (size + pivots * (double)root->count) <= SIMPLEX_WORK;
}

/* Hands out arrays from a block. With no block it only adds up their sizes. */
typedef struct {
    char *block;
    size_t used;
} arena;

static void *take(arena *from, size_t count, size_t size)
{
    size_t at = from->used;
    from->used += (count * size + 7) / 8 * 8;
    return from->block ? from->block + at : NULL;
}

static el_polytope lay_out(member *all, size_t inputs, arena *from)
{
    el_polytope p = {0};
    size_t groups = 0;
    for (size_t i = 0; i < inputs; i++)
        groups += all[i].count > 0;
    take(from, 1, sizeof p);
    p.groups = take(from, groups, sizeof *p.groups);
    for (member *root = all; root < all + inputs; root++) {
        if (!root->count)
            continue;
        el_group g = {.size = root->size};
        g.inputs = take(from, g.size, sizeof *g.inputs);
        g.columns = take(from, root->terms, sizeof *g.columns);
        g.starts = take(from, root->count + 1, sizeof *g.starts);
        g.weights = take(from, root->terms, sizeof *g.weights);
        g.ranges = take(from, root->count, sizeof *g.ranges);
        if (suits_simplex(root)) {
            g.normals = take(from, 2 * root->count * g.size, sizeof *g.normals);
            g.offsets = take(from, 2 * root->count, sizeof *g.offsets);
            p.table = most(p.table, g.size);
        }
        p.widest = most(p.widest, g.size);
        p.most = most(p.most, root->count);
        if (from->block)
            *(root->group = &p.groups[p.count++]) = g;
    }
    return p;
}

static void add_constraint(el_group *g, const member *all, el_constraints c, size_t k)
{
    size_t at = g->starts[g->count];
    double *normals = g->normals ? (double *)g->normals + 2 * g->count * g->size : NULL;
    for (size_t t = c.starts[k]; t < c.starts[k + 1]; t++, at++) {
        uint32_t j = ((uint32_t *)g->columns)[at] = all[c.columns[t]].place;
        ((double *)g->weights)[at] = c.weights[t];
        if (normals) {
            normals[j] = -c.weights[t];
            normals[g->size + j] = c.weights[t];
        }
    }
    if (normals)
        memcpy((double *)g->offsets + 2 * g->count, (double[]){c.most[k], -c.least[k]},
               2 * sizeof(double));
    ((el_itv *)g->ranges)[g->count] = (el_itv){c.least[k], c.most[k]};
    ((size_t *)g->starts)[++g->count] = at;
}

el_polytope *el_polytope_pack(size_t inputs, el_constraints c)
{
    member *all = calloc(inputs, sizeof *all);
    if (!all)
        return NULL;
    join_and_tally(all, inputs, c);
    arena needed = {0};
    lay_out(all, inputs, &needed);
    el_polytope *p = calloc(1, needed.used);
    if (p) {
        *p = lay_out(all, inputs, &(arena){(char *)p, 0});
        for (size_t i = 0; i < inputs; i++)
            if (root_of(all, i)->group)
                ((uint32_t *)root_of(all, i)->group->inputs)[all[i].place] = (uint32_t)i;
        for (size_t k = 0; k < c.count; k++)
            add_constraint(root_of(all, c.columns[c.starts[k]])->group, all, c, k);
    }
    free(all);
    return p;
}

static el_bench furnish(const el_polytope *p, arena *from)
{
    el_bench b = {0};
    b.box = take(from, p->widest, sizeof *b.box);
    b.finite = take(from, p->widest, sizeof *b.finite);
    b.rest = take(from, p->widest, sizeof *b.rest);
    b.row = take(from, p->widest, sizeof *b.row);
    b.point = take(from, p->widest, sizeof *b.point);
    b.guess = take(from, p->widest + 1, sizeof *b.guess);
    b.knots = take(from, p->widest, sizeof *b.knots);
    b.multipliers = take(from, p->most, sizeof *b.multipliers);
    b.numbers = take(from, EL_SIMPLEX_NUMBERS(p->table, p->table), sizeof *b.numbers);
    b.indices = take(from, EL_SIMPLEX_INDICES(p->table, p->table) + p->table + 1, sizeof(size_t));
    return b;
}

size_t el_bench_bytes(const el_polytope *polytope)
{
    arena needed = {0};
    furnish(polytope, &needed);
    return needed.used;
}

el_bench el_bench_in(const el_polytope *polytope, void *memory)
{
    return furnish(polytope, &(arena){memory, 0});
}

static double greatest_finite(double so_far, el_itv x)
{
    so_far = isfinite(x.lo) ? el_greater(fabs(x.lo), so_far) : so_far;
    return isfinite(x.hi) ? el_greater(fabs(x.hi), so_far) : so_far;
}

void el_bench_trim(el_bench *b)
{
    double scale = 1;
    for (size_t j = 0; j < b->group->size; j++)
        scale = greatest_finite(scale, b->box[j]);
    for (size_t k = 0; k < b->group->count; k++)
        scale = greatest_finite(scale, b->group->ranges[k]);
    double far = el_lesser(FAR * scale, DBL_MAX);
    for (size_t j = 0; j < b->group->size; j++)
        b->finite[j] = el_itv_meet(b->box[j], (el_itv){-far, far});
}

void el_bench_load(el_bench *b, const el_group *group, const el_itv *box)
{
    b->group = group;
    for (size_t j = 0; j < group->size; j++)
        b->box[j] = box[group->inputs[j]];
    el_bench_trim(b);
}
