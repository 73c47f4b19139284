/* A group of neurons whose inputs lie in an octahedron.
 *
 * The octahedron is cut into pieces, on each of which every output lies between two proved lines.
 * Rows are suggested in plain arithmetic (lifted.h); prove.c alone makes them sound.
 * Rounding: FE_UPWARD. */
#ifndef ELC_FCONV_GROUP_H
#define ELC_FCONV_GROUP_H

#include "activations/activation.h"

#pragma GCC visibility push(hidden)

enum { GROUP_MOST = 4, GROUP_MOST_SIDES = 80, GROUP_MOST_PIECES = 27 };

/* v[0] + (v[1], v[2], ...) . (inputs, outputs) >= 0 */
typedef struct {
    double v[1 + 2 * GROUP_MOST];
} group_row;

/* `rows` is from malloc. Starts as all zeros. */
typedef struct {
    group_row *rows;
    size_t count, capacity;
    bool out_of_memory;
} group_rows;

void group_push(group_rows *list, group_row row);

/* A smaller octahedron, with the same normals. */
typedef struct {
    double offsets[GROUP_MOST_SIDES];
    el_itv box[GROUP_MOST];
    struct {
        size_t input;
        el_line below, above;
    } outputs[GROUP_MOST];
} group_piece;

typedef struct {
    size_t inputs, outputs, sides, piece_count;
    double normals[GROUP_MOST_SIDES][GROUP_MOST]; /* side s is offsets[s] + normals[s] . x >= 0 */
    group_piece whole, pieces[GROUP_MOST_PIECES];
    el_itv ranges[GROUP_MOST]; /* of the outputs */
} group;

/* The side whose normal is `sign` times unit vector i. */
static inline size_t group_side(const group *g, size_t i, int sign)
{
    size_t step = 1;
    while (++i < g->inputs)
        step *= 3;
    return sign > 0 ? g->sides / 2 - step : g->sides / 2 + step - 1;
}

/* Appends rows of the hull, without offsets, to the single-neuron ones in `found`, until it has at
 * most `most`. If `thorough`, every facet that a longer search finds follows those. */
void group_suggest(const group *g, size_t most, bool thorough, group_rows *found);

/* An offset with which the row holds on the whole group. It may be infinite or NaN. */
double group_prove(const group *g, const group_row *row);

#pragma GCC visibility pop

#endif
