/* Splits a box by the value of a step function. Halving never frees a box of a jump that crosses
 * it, so a proof on boxes has to take each side of the last few in turn. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_JUMPS_H
#define EL_SEARCH_JUMPS_H

#include "search/handover.h"

typedef struct {
    bool any;    /* some step function jumps within the box */
    bool held;   /* all of those have been split */
    bool splits; /* the one below is worth a split */
    size_t node, neuron;
} el_jumps;

/* From the analysis that el_examine left, or NULL. */
el_jumps el_find_jumps(const el_box_layout *layout, const el_branch *branch,
                       const el_analysis *analysis);

/* Makes a child for each value of the neuron, which its known bounds then hold it to. */
el_status el_split_at_jump(const el_box_layout *layout, el_jumps jumps, el_branch *branch,
                           el_branch **made);

#endif
