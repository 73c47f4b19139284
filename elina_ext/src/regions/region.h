/* The record that describes one form of region. Nothing outside regions/ knows a form.
 * Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_REGION_H
#define EL_REGIONS_REGION_H

#include "graph/patch.h"

typedef struct {
    const char *name;

    /* Follows a change of the coordinates, and may narrow them: sets `box`, and whatever `own`
     * holds. False only if no point is left. Absent: the box is that of the coordinates. */
    bool (*update)(el_region *region);

    /* Adds to constant[lane] an upper bound on row . x over the region, or with `negate` on minus
     * that. Absent: the region is its whole box. */
    el_status (*concretise)(const el_region *region, el_workspace *space, const el_patch *rows,
                            bool negate, double *constant);
    /* Replaces rows by about the inputs at which they are greatest. Present with `concretise`. */
    el_status (*maximise)(const el_region *region, el_workspace *space, el_patch *rows);
    /* Moves coordinates that lie in their box to about the nearest point, which is whole where it
     * has to be. Absent: they are one, once they are rounded. */
    void (*project)(const el_region *region, double *point);
    /* Planes with slopes[k] . coordinates + intercepts[k] >= 0 at every point. Returns their
     * number, and with no arrays only counts. Absent: none. */
    size_t (*planes)(const el_region *region, double *slopes, double *intercepts);

    /* These three are absent where the coordinates are the inputs. The first makes rows b over the
     * coordinates c, and adds to constant[lane] so much that row . x <= b . c + constant. The
     * others give the inputs at a point, and turn a gradient there into one over c. */
    el_patch *(*pull_back)(const el_region *region, el_workspace *space, const el_patch *rows,
                           double *constant);
    void (*place)(const el_region *region, const double *point, double *inputs);
    void (*chain)(const el_region *region, const double *point, const double *gradient,
                  double *chained);
} el_region_form;

struct el_region {
    const el_region_form *form;
    size_t inputs, dimension;
    el_itv *coordinates;
    el_itv *box;       /* holds the inputs of every point */
    const bool *whole; /* for each coordinate: it is a whole number; or NULL */
    void *shared;      /* the form's, from aligned_alloc or malloc; parts only borrow it */
    void *own;         /* the form's, where it depends on the coordinates */
    size_t own_bytes;
    bool is_part;
};

/* For a form's maker: a region with coordinates that are yet to be set. It takes `shared` over. */
el_status el_region_make(const el_region_form *form, size_t inputs, size_t dimension, void *shared,
                         size_t own_bytes, const bool *whole, el_region **region);

/* Then checks the coordinates and follows them, in any environment. It frees the region unless
 * that and `status` are EL_OK. */
el_status el_region_finish(el_region **region, el_status status);

/* A part with the same coordinates, which its one user may move. */
el_status el_region_copy(const el_region *whole, el_region **part);

/* Sets the coordinates of a part, within those of the whole. False only if no point is left. */
bool el_region_move(el_region *part, const el_itv *coordinates);

static inline bool el_region_is_box(const el_region *region)
{
    return !region->form->concretise;
}

static inline size_t el_region_planes(const el_region *region, double *slopes, double *intercepts)
{
    return region->form->planes ? region->form->planes(region, slopes, intercepts) : 0;
}

/* The range of the whole numbers in x, whose ends cross if it has none; and one nearest to x. */
el_itv el_whole_part(el_itv x);
double el_nearest_whole(double x);

/* Holds one input of every point; see numbers/twofold.h. */
struct el_twofold el_region_twofold(const el_region *region, size_t input);

/* Splits a range of one coordinate into two that hold all its points. False if it cannot be. */
bool el_region_split(const el_region *region, size_t coordinate, el_itv range, el_itv halves[2]);

/* The form's members, or what stands for each. The first takes `rows` over. The second also moves
 * the point into the box of the coordinates, and to whole numbers. */
el_patch *el_pull_back(const el_region *region, el_workspace *space, el_patch *rows,
                       double *constant);
void el_project(const el_region *region, double *point);
void el_place(const el_region *region, const double *point, double *inputs);

/* Replaces rows by the corner of a box at which they are greatest. */
void el_maximise_box(const el_workspace *space, const el_itv *box, el_patch *rows);

/* Replaces rows over the coordinates by about the coordinates at which they are greatest. */
el_status el_maximise_coordinates(const el_region *region, el_workspace *space, el_patch *rows);

#endif
