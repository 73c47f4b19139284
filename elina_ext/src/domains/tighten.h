/* Bounds by back-substitution: on the neurons of a node, and on rows over it. The forward pass
 * takes them where a relaxation depends on them. Rounding: FE_UPWARD. */
#ifndef EL_DOMAINS_TIGHTEN_H
#define EL_DOMAINS_TIGHTEN_H

#include "domains/walk.h"

/* Analyses the next node. If `known` is not NULL, it holds bounds on that node to start from. */
el_status el_analysis_step(el_analysis *analysis, const el_itv *known);

/* Analyses the nodes up to and including `node`. */
el_status el_analysis_reach(el_analysis *analysis, size_t node);

/* Starts anew and analyses every node. `known` is NULL, or bounds as el_save_bounds lays them out
 * that hold on this region; those of the input are not read. */
el_status el_analysis_run(el_analysis *analysis, const el_region *region, const el_itv *known);

/* The same, from the bounds of forward mode where that pays. It does not within a cone. */
el_status el_analysis_run_screened(el_analysis *analysis, const el_region *region);

/* Narrows the bounds of every neuron of an analysed node. */
el_status el_tighten(el_analysis *analysis, size_t node);

/* least[r] <= rows[r] . node, for an analysed node. `noise` is NULL, or gets an estimate of what
 * rounding cost each row. */
el_status el_minimise(el_analysis *analysis, size_t node, size_t count, el_rows rows, double *least,
                      double *noise);

/* Bounds minus one of the rows from above, on a box. */
double el_negated_over_box(el_rows rows, size_t row, const el_itv *box);

#endif
