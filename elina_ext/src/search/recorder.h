/* Keeps the record of elina_ext_record.h. Threads may share a recorder. With NULL for one, each
 * function does nothing. */
#ifndef EL_SEARCH_RECORDER_H
#define EL_SEARCH_RECORDER_H

#include "elina_ext_record.h"
#include "optimiser/optimiser.h"
#include "search/tree.h"

typedef struct el_recorder el_recorder;

el_recorder *el_recorder_new(size_t most_numbers);
void el_recorder_free(el_recorder *recorder);
const el_record *el_recorded(const el_recorder *recorder);

/* After a run on the whole region: notes each lane that narrowed its neuron or closed its clause.
 */
el_status el_record_run(el_recorder *recorder, const el_optimiser *optimiser);

/* Notes a new branch, which is the lower part of its split if `part` is 0, and the bound in `lane`
 * if that closed it. */
el_status el_record_branch(el_recorder *recorder, const el_optimiser *optimiser, size_t lane,
                           const el_branch *branch, size_t part);

/* Notes that the multipliers in `lane` close a branch. The recorder is not NULL. */
el_status el_record_closed(el_recorder *recorder, const el_optimiser *optimiser, size_t lane,
                           const el_branch *branch);

#endif
