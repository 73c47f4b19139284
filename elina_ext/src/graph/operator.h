/* The record that describes one kind of node. Nothing outside operators/ names a kind.
 *
 * `in` and `out` have one patch for each source. A patch that a member makes belongs to its caller,
 * and NULL for one means that memory ran out. Rounding: FE_UPWARD wherever a site is given. */
#ifndef EL_GRAPH_OPERATOR_H
#define EL_GRAPH_OPERATOR_H

#include "activations/activation.h"
#include "graph/boxwise.h"
#include "graph/layer.h"
#include "graph/tuning.h"
#include "numbers/twofold.h"

/* Alpha, beta and splits. The operator numbers its readings; `units` gives the unit of each, or
 * EL_NO_UNIT where the relaxation of one pass stays. */
typedef struct {
    size_t (*readings)(const el_node *node);
    /* False if that reading needs no unit on the present bounds. */
    bool (*reading)(const el_site *site, size_t index, el_reading *found);
    /* Its relaxation on a finite part of its neuron's bounds. False after an overflow. */
    bool (*shape)(const el_site *site, size_t index, el_part part, el_shape *shape);

    /* As `backward`, but it adds the whole constant itself, intercepts included. The result holds
     * wherever each unit's neuron is in the range of its polygon, whatever the parameters. */
    void (*backward)(const el_site *site, el_tuner *tuner, const uint32_t *units,
                     const el_patch *rows, el_patch *out[], double *constant);
    /* As `follow`, and it takes a step on the parameters. */
    el_status (*follow)(const el_site *site, el_tuner *tuner, const uint32_t *units,
                        const el_patch *const in[], el_patch *rows);

    /* About what a shape adds to a lane's bound, given the lane's EL_WEIGHT and EL_POSITION. It is
     * at most 2 |weight| times the shape's gap on that side. */
    double (*gain)(const el_site *site, size_t index, const el_shape *shape, double weight,
                   double position);
    /* Parts that cover a shape that is not exact, at most `most`; returns how many. */
    size_t (*split)(const el_site *site, size_t index, const el_shape *shape, size_t most,
                    el_part parts[]);
} el_tuning;

struct el_operator {
    const char *name;
    bool affine; /* it has no relaxation */

    /* Sets all the values in `out` from all those of the sources, in plain arithmetic. This and
     * the next may be given the kernel for a single point, which has few members. */
    el_status (*evaluate)(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out);
    /* The chain rule at those values; an affine operator is given none. */
    void (*gradient)(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[]);

    /* Marks the neurons of source k whose bounds the relaxation depends on. Absent: none. */
    void (*depends)(const el_site *site, size_t k, bool *wanted);
    /* Marks the neurons of the one source whose bounds give the `wanted` neurons better ones than
     * rows through this node could. Absent or false: the node needs rows of its own. */
    bool (*defers)(const el_node *node, const bool *wanted, bool *source_wanted);

    /* Narrows the layer's bounds, and sets its relaxation, from the bounds of the sources. This
     * establishes the inequality at el_layer. */
    el_status (*enclose)(const el_site *site);
    /* The backward step of that inequality. The walk itself adds intercepts and underflow. */
    void (*backward)(const el_site *site, const el_patch *rows, el_patch *out[],
                     el_constants *constants);

    /* For a source that is a box, in place of `backward` and that box: adds a bound on the exact
     * rows over it to the constants. Absent or false: nothing was done. */
    bool (*over_box)(const el_site *site, const el_patch *rows, el_constants *constants);
    /* The forward step: sets the neurons that `out` lists to the linear part of the relaxation
     * above, applied to `in`. A neuron that `in` lacks counts as zero. */
    el_status (*forward)(const el_site *site, const el_patch *const in[], el_patch *out);
    /* A patch, with no values set, of all the neurons that the forward step can make other than
     * zero. An operator that has it and is not affine scales one source neuron for each of its own.
     * Absent: forward mode ends before the node. */
    el_patch *(*touched)(el_workspace *space, const el_node *node, const el_patch *const in[]);
    /* Encloses the neurons first <= i < end, which are whole pixels, from finite enclosures of the
     * sources; with an infinite radius where one may be undefined. Absent: `enclose` serves. */
    el_status (*twofold)(el_workspace *space, const el_node *node, const el_twofold *const in[],
                         size_t first, size_t end, el_twofold *out);
    /* Replaces rows by the value at `in` of the line or plane that each used. No bound depends on
     * it. Absent: the forward step, plus the middle of the intercepts. */
    el_status (*follow)(const el_site *site, const el_patch *const in[], el_patch *rows);
    /* For a coefficient on a neuron: about what its relaxation costs, shared out among the source
     * neurons to blame. `blame` is told of each. Absent: nothing. */
    void (*blame)(const el_site *site, size_t neuron, double coefficient,
                  void (*blame)(void *context, el_reading reading, double cost), void *context);

    /* Absent: the relaxation of one pass is all that there is. */
    const el_tuning *tuning;
    /* Absent: boxes are analysed one at a time for as long as its relaxation is open. */
    const el_boxwise *boxwise;
    /* For an operator with no tuning: appends nodes that have it, the last of which equals this one
     * within the present bounds of `source`, on a runtime too. It may append none. */
    el_status (*expand)(const el_site *site, el_network *network, size_t source);

    /* Present if each neuron is a function of the same neuron of the source. The second bounds how
     * far a float32 runtime may be from that function, for an input in x. */
    el_function (*function)(const el_node *node, size_t neuron);
    double (*runtime_error)(const el_node *node, size_t neuron, el_itv x);
};

/* An operator's `follow`, or what stands for it. */
el_status el_follow_lines(const el_site *site, const el_patch *const in[], el_patch *rows);

#endif
