/* What planes over the coordinates prove of a box. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_BOXES_H
#define EL_SEARCH_BOXES_H

#include "search/problem.h"

/* One thread's memory for examining boxes. Starts as all zeros. */
typedef struct {
    el_region *part;
    el_analysis *analyses[EL_TYPE_COUNT];
    uint32_t *rows;              /* the v of the open clauses */
    double *slopes, *intercepts; /* v[rows[k]] <= slopes[k] . coordinates + intercepts[k] */
    double *noise, *guess;
    double *joined; /* room for a clause's planes with the region's own, or NULL */
    el_itv *clipped, *kept; /* boxes: of one clause, and round those of all */
} el_examiner;

el_status el_examiner_make(el_examiner *examiner, const el_problem *problem);
void el_examiner_free(el_examiner *examiner);

typedef struct {
    el_itv *coordinates;
    el_itv *known; /* bounds on it, as el_save_bounds lays them out */
    bool *open;    /* for each clause */
} el_box;

/* What is left of a box. */
typedef struct {
    bool open;
    double bound;          /* of the worst open clause */
    el_analysis *analysis; /* NULL if it has no planes */
    uint32_t v;            /* that clause's most hopeful row, */
    const double *slopes;  /* and the plane above it */
} el_leftover;

/* Analyses a box, closes the clauses that this proves, and shrinks the box to what the others need.
 * `point` gets the coordinates at which the worst clause seems most broken. */
el_status el_examine(el_examiner *examiner, const el_problem *problem, el_box box, double *point,
                     el_leftover *left);

/* A float64 analysis of a box that el_examine has left open. */
el_status el_examine_widely(el_examiner *examiner, const el_problem *problem, el_box box,
                            el_analysis **analysis);

/* Whether the network may be undefined even at one point, so that no proof can ever cover it. */
el_status el_is_spoiled_at(el_examiner *examiner, const el_problem *problem, const double *point,
                           bool *spoiled);

#endif
