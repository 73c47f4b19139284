#include "search/boxes.h"

#include "domains/blocks.h"
#include "domains/tighten.h"
#include "search/clip.h"

#include <stdlib.h>

el_status el_examiner_make(el_examiner *e, const el_problem *problem)
{
    size_t size = problem->region->dimension;
    size_t rows = problem->network->nodes[el_last_node(problem->network)]->size;
    *e = (el_examiner){.rows = calloc(rows, sizeof *e->rows),
                       .slopes = calloc(rows * size, sizeof(double)),
                       .intercepts = calloc(rows, sizeof(double)),
                       .noise = calloc(rows, sizeof(double)),
                       .guess = calloc(size, sizeof(double)),
                       .clipped = calloc(size, sizeof(el_itv)),
                       .kept = calloc(size, sizeof(el_itv))};
    size_t own = el_region_planes(problem->region, NULL, NULL);
    if (own && el_planes_fit(own, size) &&
        !(e->joined = malloc((rows + own) * (size + 1) * sizeof(double))))
        return EL_ERROR_MEMORY;
    return e->rows && e->slopes && e->intercepts && e->noise && e->guess && e->clipped && e->kept
               ? el_region_copy(problem->region, &e->part)
               : EL_ERROR_MEMORY;
}

void el_examiner_free(el_examiner *e)
{
    for (int type = 0; type < EL_TYPE_COUNT; type++)
        el_analysis_free(e->analyses[type]);
    el_region_free(e->part);
    free(e->joined);
    void *parts[] = {e->rows, e->slopes, e->intercepts, e->noise, e->guess, e->clipped, e->kept};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
}

/* Planes above `count` of the rows from `first` on, which fit one block. Each is on a v of its own,
 * and those ascend. */
static el_status bound_rows(el_examiner *e, el_analysis *analysis, size_t first, size_t count)
{
    size_t last = el_last_node(analysis->network), size = e->part->dimension;
    el_walk walk;
    el_patch *rows = NULL;
    el_walk_begin(&walk, analysis, 0, last, count);
    walk.measure = analysis->kernel->type == EL_SINGLE;
    el_status status =
        el_walk_add(&walk, last, el_unit_rows(walk.space, e->rows + first, count, false));
    if (status == EL_OK)
        status = el_walk_to_coordinates(&walk, &rows);
    for (size_t k = 0; status == EL_OK && k < count; k++) {
        double *slopes = e->slopes + (first + k) * size;
        e->intercepts[first + k] = walk.constants.upper[k];
        e->noise[first + k] = walk.noise[k];
        memset(slopes, 0, size * sizeof *slopes);
        for (size_t s = 0; walk.constants.upper[k] < INFINITY && s < rows->count; s++)
            slopes[rows->neurons[s]] = el_patch_get(walk.space, rows, s, k);
    }
    return status;
}

static el_status bound_open_rows(el_examiner *e, const el_problem *problem, el_analysis *analysis,
                                 const bool *open)
{
    size_t count = 0, most = analysis->kernel->max_lanes;
    for (size_t c = 0; c < problem->property->clause_count; c++) {
        el_clause clause = el_problem_clause(problem, c);
        for (size_t r = clause.first; open[c] && r < clause.end; r++)
            e->rows[count++] = (uint32_t)r;
    }
    /* The planes know only the box of the coordinates, and the walk the region itself. */
    el_status status = el_region_is_box(e->part) || e->part->form->pull_back
                           ? EL_OK
                           : el_tighten(analysis, el_last_node(analysis->network));
    for (size_t first = 0; status == EL_OK && first < count; first += most)
        status = bound_rows(e, analysis, first, count - first < most ? count - first : most);
    return status;
}

static bool is_bounded(size_t size, const el_itv *box)
{
    for (size_t i = 0; i < size; i++)
        if (!el_itv_is_bounded(box[i]))
            return false;
    return true;
}

/* The planes, and after them those of the part, which has no more than the whole region. */
static el_planes with_region(el_examiner *e, el_planes planes)
{
    size_t own = e->joined ? el_region_planes(e->part, NULL, NULL) : 0, size = planes.size;
    if (!own)
        return planes;
    double *slopes = e->joined, *intercepts = slopes + (planes.count + own) * size;
    memcpy(slopes, planes.slopes, planes.count * size * sizeof *slopes);
    memcpy(intercepts, planes.intercepts, planes.count * sizeof *intercepts);
    el_region_planes(e->part, slopes + planes.count * size, intercepts + planes.count);
    return (el_planes){planes.count + own, size, slopes, intercepts};
}

/* Whether a clause, whose planes start at `first`, stays open. If so, e->clipped holds the points
 * that may break it, and *best is the plane of its most hopeful row. */
static bool stays_open(el_examiner *e, const el_problem *problem, const el_analysis *analysis,
                       size_t first, size_t count, size_t *best, double *least)
{
    size_t size = e->part->dimension;
    const el_itv *box = e->part->coordinates, *v = el_bounds_of_v(analysis);
    el_planes planes = {count, size, e->slopes + first * size, e->intercepts + first};
    *least = INFINITY;
    *best = first;
    for (size_t k = 0; k < count; k++) {
        double bound = el_lesser(el_plane_greatest(planes, k, box), v[e->rows[first + k]].hi);
        if (el_v_holds(problem, e->rows[first + k], bound))
            return false;
        *best = bound < *least ? first + k : *best;
        *least = el_lesser(bound, *least);
    }
    for (size_t i = 0; i < size; i++) {
        e->clipped[i] = box[i];
        e->guess[i] = e->slopes[*best * size + i] > 0 ? box[i].hi : box[i].lo;
    }
    planes = with_region(e, planes);
    return el_clip_box(planes, e->clipped) && !(planes.count > 1 && is_bounded(size, e->clipped) &&
                                                el_planes_exclude(planes, e->clipped, e->guess));
}

/* Returns the plane of the worst open clause's most hopeful row. */
static size_t close_clauses(el_examiner *e, const el_problem *problem, el_box box, double *point,
                            el_leftover *left)
{
    size_t size = e->part->dimension, worst = 0;
    left->open = false;
    for (size_t c = 0, first = 0; c < problem->property->clause_count; c++) {
        if (!box.open[c])
            continue;
        el_clause clause = el_problem_clause(problem, c);
        size_t count = clause.end - clause.first, best;
        double least;
        box.open[c] = stays_open(e, problem, left->analysis, first, count, &best, &least);
        first += count;
        if (!box.open[c])
            continue;
        for (size_t i = 0; i < size; i++)
            e->kept[i] = left->open ? el_itv_join(e->kept[i], e->clipped[i]) : e->clipped[i];
        if (!left->open || least >= left->bound) {
            *left =
                (el_leftover){true, least, left->analysis, e->rows[best], e->slopes + best * size};
            memcpy(point, e->guess, size * sizeof *point);
            worst = best;
        }
    }
    if (left->open)
        memcpy(box.coordinates, e->kept, size * sizeof *e->kept);
    return worst;
}

static el_status analyse(el_examiner *e, const el_problem *problem, el_type type,
                         const el_itv *known)
{
    el_options options = problem->options;
    options.threads = 1;
    el_status status = e->analyses[type]
                           ? EL_OK
                           : el_analysis_make(problem->network, &options, type, &e->analyses[type]);
    return status == EL_OK ? el_analysis_run(e->analyses[type], e->part, known) : status;
}

el_status el_examine_widely(el_examiner *e, const el_problem *problem, el_box box,
                            el_analysis **analysis)
{
    el_region_move(e->part, box.coordinates);
    el_status status = analyse(e, problem, EL_DOUBLE, box.known);
    *analysis = e->analyses[EL_DOUBLE];
    return status;
}

el_status el_is_spoiled_at(el_examiner *e, const el_problem *problem, const double *point,
                           bool *spoiled)
{
    for (size_t i = 0; i < e->part->dimension; i++)
        e->clipped[i] = el_itv_point(point[i]);
    el_type type = problem->options.precision == EL_FLOAT32 ? EL_SINGLE : EL_DOUBLE;
    *spoiled = el_region_move(e->part, e->clipped);
    el_status status = *spoiled ? analyse(e, problem, type, NULL) : EL_OK;
    *spoiled = *spoiled && status == EL_OK && e->analyses[type]->spoiled != EL_NONE;
    return status;
}

/* Returns with *rough set if float64 might do better. */
static el_status examine_in(el_examiner *e, const el_problem *problem, el_box box, el_type type,
                            double *point, el_leftover *left, bool *rough)
{
    el_status status = analyse(e, problem, type, box.known);
    el_analysis *analysis = e->analyses[type];
    *left = (el_leftover){.open = true, .bound = INFINITY};
    *rough = true;
    if (status != EL_OK || analysis->spoiled != EL_NONE)
        return status;
    /* The known bounds hold on the region, so they contradict these only where it has no point. */
    left->open = !analysis->empty;
    if (left->open && (status = bound_open_rows(e, problem, analysis, box.open)) == EL_OK) {
        el_save_bounds(analysis, box.known);
        left->analysis = analysis;
        size_t worst = close_clauses(e, problem, box, point, left);
        *rough = analysis->strained || left->bound < e->noise[worst];
    }
    return status;
}

el_status el_examine(el_examiner *e, const el_problem *problem, el_box box, double *point,
                     el_leftover *left)
{
    *left = (el_leftover){0};
    for (size_t c = 0; c < problem->property->clause_count; c++)
        left->open |= box.open[c] &= !problem->proved[c];
    if (!left->open || !(left->open = el_region_move(e->part, box.coordinates)))
        return EL_OK;
    memcpy(box.coordinates, e->part->coordinates, e->part->dimension * sizeof(el_itv));
    for (size_t i = 0; i < e->part->dimension; i++)
        point[i] = box.coordinates[i].hi;
    el_precision precision = problem->options.precision;
    el_type type = el_first_type(precision, e->part);
    bool rough;
    el_status status = examine_in(e, problem, box, type, point, left, &rough);
    if (status == EL_OK && left->open && rough && type == EL_SINGLE && precision == EL_AUTO)
        status = examine_in(e, problem, box, EL_DOUBLE, point, left, &rough);
    return status;
}
