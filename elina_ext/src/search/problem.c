#include "search/problem.h"

#include "domains/cone.h"
#include "domains/property.h"
#include "domains/tighten.h"
#include "support/parallel.h"

#include <stdlib.h>

bool el_v_holds(const el_problem *problem, size_t v, double bound)
{
    return el_row_holds(problem->property, problem->property->members[v], -bound);
}

size_t el_count_open(const el_problem *problem)
{
    size_t open = 0;
    for (size_t c = 0; c < problem->property->clause_count; c++)
        open += !problem->proved[c];
    return open;
}

double el_worst_bound(const el_problem *problem)
{
    double worst = -1;
    for (size_t c = 0; c < problem->property->clause_count; c++)
        worst = problem->proved[c] ? worst : el_greater(problem->bounds[c], worst);
    return worst;
}

static void drop_units(el_problem *problem)
{
    for (size_t i = 0; problem->optimisers && i < el_thread_count(&problem->options); i++) {
        el_optimiser_free(&problem->optimisers[i]);
        problem->optimisers[i] = (el_optimiser){.units = &problem->units,
                                                .anchors = &problem->anchors,
                                                .worker = i,
                                                .keeps = problem->keeps};
    }
    el_anchors_free(&problem->anchors);
    el_units_free(&problem->units);
}

/* What no row depends on needs no tight bounds. */
static el_status focus(el_analysis *analysis)
{
    size_t rows = analysis->network->nodes[el_last_node(analysis->network)]->size;
    double *ones = malloc(rows * sizeof *ones);
    if (!ones)
        return EL_ERROR_MEMORY;
    for (size_t r = 0; r < rows; r++)
        ones[r] = 1;
    el_status status = el_cone_of(analysis->network, &analysis->desks[0].space,
                                  (el_rows){rows, NULL, ones}, 1, &analysis->cone);
    free(ones);
    return status;
}

static el_status replace_analysis(el_problem *problem, el_type type)
{
    drop_units(problem);
    el_analysis_free(problem->analysis);
    problem->analysis = NULL;
    el_status status =
        el_analysis_make(problem->network, &problem->options, type, &problem->analysis);
    return status == EL_OK && !problem->keeps ? focus(problem->analysis) : status;
}

el_status el_problem_widen(el_problem *problem)
{
    el_status status = replace_analysis(problem, EL_DOUBLE);
    return status == EL_OK ? el_problem_restore(problem) : status;
}

el_status el_problem_analyse(el_problem *problem, el_type type, const el_itv *known)
{
    el_status status = replace_analysis(problem, type);
    if (status == EL_OK)
        status = known || problem->keeps
                     ? el_analysis_run(problem->analysis, problem->region, known)
                     : el_analysis_run_screened(problem->analysis, problem->region);
    return status == EL_OK ? el_tighten(problem->analysis, el_last_node(problem->network)) : status;
}

static el_status anchor(el_problem *problem, el_status status)
{
    if (status != EL_OK || problem->without & EL_SEARCH_NO_ANCHORS)
        return status;
    return el_anchors_make(&problem->anchors, &problem->units, problem->keeps);
}

el_status el_problem_refresh(el_problem *problem, size_t node)
{
    return anchor(problem, el_units_refresh(&problem->units, node));
}

el_status el_problem_choose_units(el_problem *problem)
{
    drop_units(problem);
    return anchor(problem, el_units_make(&problem->units, problem->analysis));
}

el_status el_problem_restore(el_problem *problem)
{
    el_analysis *analysis = problem->analysis;
    const el_itv *saved = problem->root;
    el_status status = EL_OK;
    el_analysis_start(analysis, problem->region);
    for (size_t n = 1; status == EL_OK && n < problem->network->count; n++, analysis->analysed++) {
        el_open_node(analysis, saved += problem->network->nodes[n - 1]->size);
        status = el_enclose_node(analysis, n);
    }
    return status;
}

/* A float32 number in the range next to x, or x itself if there is none. */
static double to_float(double x, el_itv range)
{
    double above = (float)x, below = -(double)(float)-x;
    return above <= range.hi && above < INFINITY    ? above
           : below >= range.lo && below > -INFINITY ? below
                                                    : x;
}

/* The greatest, over the open clauses, of their least v; and whether one of them is broken. */
static double nearness_of(const el_problem *problem, const double *v, bool *broken)
{
    double nearest = -INFINITY;
    *broken = false;
    for (size_t c = 0; c < problem->property->clause_count; c++) {
        el_clause clause = el_problem_clause(problem, c);
        double least = INFINITY;
        bool holds = problem->proved[c];
        for (size_t r = clause.first; !problem->proved[c] && r < clause.end; r++) {
            least = isnan(v[r]) ? -INFINITY : el_lesser(v[r], least);
            holds |= isnan(v[r]) || el_v_holds(problem, r, v[r]);
        }
        nearest = problem->proved[c] ? nearest : el_greater(least, nearest);
        *broken |= !holds;
    }
    return nearest;
}

static void move_into(const el_region *region, double *point)
{
    el_project(region, point);
    /* A runtime can replay only float32 inputs, so those are tried. */
    for (size_t i = 0; i < region->dimension; i++)
        point[i] = to_float(point[i], region->coordinates[i]);
}

el_status el_problem_try(el_problem *problem, size_t count, double *points, double *nearness)
{
    const el_region *region = problem->region;
    size_t rows = problem->network->nodes[el_last_node(problem->network)]->size;
    double *v = calloc(count * (rows + region->inputs) + 1, sizeof *v);
    if (!v)
        return EL_ERROR_MEMORY;
    double *inputs = v + count * rows;
    for (size_t p = 0; p < count; p++) {
        move_into(region, points + p * region->dimension);
        el_place(region, points + p * region->dimension, inputs + p * region->inputs);
    }
    el_options plain = {.kernel = problem->options.kernel, .stop = problem->options.stop};
    el_status status = el_evaluate(problem->network, &plain, count, inputs, v, NULL, NULL);
    for (size_t p = 0; status == EL_OK && p < count; p++) {
        bool broken;
        double near = nearness_of(problem, v + p * rows, &broken);
        if (nearness)
            nearness[p] = near;
        if (problem->hunt && !atomic_flag_test_and_set(&problem->noting)) {
            if (near > problem->nearness)
                memcpy(problem->suspect, points + p * region->dimension,
                       region->dimension * sizeof *points);
            problem->nearness = el_greater(near, problem->nearness);
            atomic_flag_clear(&problem->noting);
        }
        if (problem->hunt && broken && !atomic_exchange(&problem->found, true)) {
            memcpy(problem->point, points + p * region->dimension,
                   region->dimension * sizeof *points);
            problem->pause = true;
        }
    }
    free(v);
    return status;
}

void el_problem_free(el_problem *problem)
{
    drop_units(problem);
    el_analysis_free(problem->analysis);
    el_recorder_free(problem->recorder);
    free(problem->optimisers);
    free(problem->root);
    free(problem->proved);
    free(problem->bounds);
    free(problem->point);
    free(problem->suspect);
}
