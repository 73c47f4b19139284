#include "search/recorder.h"

#include <pthread.h>
#include <stdlib.h>

struct el_recorder {
    el_record record;
    size_t note_room, number_room, neuron_room, most_numbers;
    size_t generation, first_neuron; /* of the units whose neurons were listed last */
    pthread_mutex_t lock;
};

el_recorder *el_recorder_new(size_t most_numbers)
{
    el_recorder *made = malloc(sizeof *made);
    if (made)
        *made = (el_recorder){.most_numbers = most_numbers, .lock = PTHREAD_MUTEX_INITIALIZER};
    return made;
}

void el_recorder_free(el_recorder *recorder)
{
    if (!recorder)
        return;
    free(recorder->record.notes);
    free(recorder->record.numbers);
    free(recorder->record.neurons);
    free(recorder);
}

const el_record *el_recorded(const el_recorder *recorder)
{
    return recorder ? &recorder->record : NULL;
}

/* The array with room for `count` items, or the old one and *failed. */
static void *grown(void *array, size_t *room, size_t count, size_t bytes, bool *failed)
{
    void *larger = count <= *room ? array : realloc(array, 2 * count * bytes);
    *failed |= count > *room && !larger;
    *room = count > *room && larger ? 2 * count : *room;
    return larger ? larger : array;
}

static bool add_numbers(el_recorder *recorder, const el_optimiser *optimiser, size_t lane,
                        el_note *note)
{
    el_record *r = &recorder->record;
    const el_units *units = optimiser->units;
    size_t members = (size_t)note->members, count = units->unstable_count;
    size_t rest = el_multiplier_count(optimiser) - optimiser->longest;
    bool failed = r->number_count + members + rest > recorder->most_numbers;
    r->numbers = grown(r->numbers, &recorder->number_room, r->number_count + members + rest + 1,
                       sizeof *r->numbers, &failed);
    r->neurons = grown(r->neurons, &recorder->neuron_room, r->neuron_count + count + 1,
                       2 * sizeof *r->neurons, &failed);
    if (failed)
        return false;
    if (recorder->generation != units->generation) {
        recorder->generation = units->generation;
        recorder->first_neuron = r->neuron_count;
        for (size_t at = 0; at < count; at++, r->neuron_count++) {
            r->neurons[2 * r->neuron_count] = (uint32_t)units->unstable[at].node;
            r->neurons[2 * r->neuron_count + 1] = units->unstable[at].neuron;
        }
    }
    note->first_number = (int64_t)r->number_count;
    note->first_neuron = (int64_t)recorder->first_neuron;
    note->count = (int64_t)count;
    note->anchored = (int64_t)optimiser->anchored;
    note->inputs = (int64_t)(rest - count - optimiser->anchored);
    const float *kept = optimiser->multipliers + lane * el_multiplier_count(optimiser);
    memcpy(r->numbers + r->number_count, kept, members * sizeof *kept);
    memcpy(r->numbers + r->number_count + members, kept + optimiser->longest, rest * sizeof *kept);
    r->number_count += members + rest;
    return true;
}

static el_status add(el_recorder *recorder, const el_optimiser *optimiser, size_t lane,
                     el_note note)
{
    el_record *r = &recorder->record;
    el_clause clause = optimiser->goal.clauses[lane];
    note.first_member = (int64_t)clause.first;
    note.members = (int64_t)(clause.end - clause.first);
    pthread_mutex_lock(&recorder->lock);
    bool failed = note.kind != EL_NOTE_SPLIT && !add_numbers(recorder, optimiser, lane, &note);
    r->notes = grown(r->notes, &recorder->note_room, r->note_count + 1, sizeof note, &failed);
    if (!failed)
        r->notes[r->note_count++] = note;
    pthread_mutex_unlock(&recorder->lock);
    return failed ? EL_ERROR_MEMORY : EL_OK;
}

el_status el_record_run(el_recorder *recorder, const el_optimiser *optimiser)
{
    const el_goal *goal = &optimiser->goal;
    el_status status = EL_OK;
    for (size_t lane = 0; recorder && status == EL_OK && lane < goal->count; lane++) {
        el_note note = {.kind = EL_NOTE_CLOSED};
        double bar = 0;
        if (goal->neurons) {
            note = (el_note){.kind = EL_NOTE_NARROWED, .node = (int64_t)goal->node,
                             .neuron = goal->neurons[lane % (goal->count / 2)],
                             .sign = lane < goal->count / 2 ? 1 : -1};
            el_itv known = optimiser->units->analysis->layers[goal->node].bounds[note.neuron];
            bar = note.sign > 0 ? known.hi : -known.lo;
        }
        if (optimiser->best[lane] < bar)
            status = add(recorder, optimiser, lane, note);
    }
    return status;
}

el_status el_record_branch(el_recorder *recorder, const el_optimiser *optimiser, size_t lane,
                           const el_branch *branch, size_t part)
{
    if (!recorder)
        return EL_OK;
    el_split split = branch->split;
    el_note note = {.kind = EL_NOTE_SPLIT, .branch = (intptr_t)branch,
                    .parent = (intptr_t)branch->parent};
    if (split.node != EL_NO_SPLIT) {
        note.node = (int64_t)split.node;
        note.neuron = split.neuron;
        note.sign = part ? -1 : 1;
        note.point = part ? split.part.range.lo : split.part.range.hi;
    }
    el_status status = add(recorder, optimiser, lane, note);
    return status == EL_OK && branch->fate == EL_CLOSED
               ? el_record_closed(recorder, optimiser, lane, branch)
               : status;
}

el_status el_record_closed(el_recorder *recorder, const el_optimiser *optimiser, size_t lane,
                           const el_branch *branch)
{
    el_note note = {.kind = EL_NOTE_CLOSED, .branch = (intptr_t)branch};
    return add(recorder, optimiser, lane, note);
}
