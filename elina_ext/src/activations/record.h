/* What an activation says about itself. Shared code derives everything else from this.
 * Rounding: FE_UPWARD, except for `estimate`. */
#ifndef EL_ACTIVATIONS_RECORD_H
#define EL_ACTIVATIONS_RECORD_H

#include "activations/activation.h"
#include "numbers/elementary.h"

/* The curve at one point. Value and slope are enclosures; the curvature only guides searches. */
typedef struct {
    double x;
    el_itv value, slope;
    double curvature;
} el_sample;

/* As numbers, these also name the side of the graph towards which a piece bulges. */
typedef enum { EL_CONVEX = -1, EL_AFFINE = 0, EL_CONCAVE = 1 } el_bend;

/* A closed interval on which the function is a line, or the record's curve bending one way. */
typedef struct {
    el_itv span;
    el_bend bend;
    el_line line;          /* if affine */
    el_sample left, right; /* the ends, filled in by shared code */
    el_sample touch;       /* if curved: the latest sample taken in the span, likewise */
} el_piece;

#define EL_MOST_PIECES 3

/* A function on one interval. At each t in x, f(t) lies in `limits`, and within `deviation` of some
 * piece whose span contains t. Every intercept rests on that statement alone. */
typedef struct {
    el_function f;
    el_itv x;
    size_t count;
    el_piece pieces[EL_MOST_PIECES]; /* from left to right */
    double deviation;                /* starts at zero */
    el_itv limits;                   /* starts as the whole line */
    bool increasing;                 /* no piece, and no step from one to the next, goes down */
    bool jumps;                      /* f may be discontinuous in x */
    bool centred;                    /* asks for the lines that are closest at the middle of x */
} el_outline;

typedef struct {
    double below, above;
} el_slopes;

typedef struct {
    double value, slope;
} el_guess;

struct el_activation {
    const char *name;
    size_t parameter_count;
    /* Optional; without it any finite parameters are accepted. */
    bool (*valid)(const double *parameters);
    /* Adds the pieces that cover outline->x, and sets whichever other fields apply. */
    void (*describe)(const double *parameters, el_outline *outline);
    /* Samples the curved pieces, if there are any. */
    el_sample (*curve)(const double *parameters, double x);
    /* Optional, for speed: about where the curve has this slope, on a piece with this bend. */
    double (*touch)(const double *parameters, double slope, el_bend bend);
    /* Optional; the default is el_choose_hull. Any slopes are sound. */
    el_slopes (*choose)(el_outline *outline, unsigned flags);
    /* See el_runtime_error. NULL if float32 runtimes are exact. */
    double (*runtime_error)(const double *parameters, el_itv x);
    /* See el_estimate. x is not NaN. */
    el_guess (*estimate)(const double *parameters, double x);
};

/* Adds a piece, whose span must lie in outline->x. */
static inline void el_outline_push(el_outline *outline, el_itv span, el_bend bend, el_line line)
{
    el_piece *piece = &outline->pieces[outline->count++];
    piece->span = span;
    piece->bend = bend;
    piece->line = line;
}

/* Adds the part of [from, to] that lies in outline->x. A part that is a single point is left to the
 * neighbouring piece, if there is one, which is right for a continuous function. */
static inline void el_outline_add(el_outline *outline, double from, double to, el_bend bend,
                                  el_line line)
{
    el_itv span = el_itv_meet((el_itv){from, to}, outline->x);
    bool only_point = outline->x.lo == outline->x.hi && outline->count == 0;
    if (span.lo < span.hi || (span.lo == span.hi && only_point))
        el_outline_push(outline, span, bend, line);
}

static inline void el_outline_line(el_outline *outline, double from, double to, double slope,
                                   double intercept)
{
    el_outline_add(outline, from, to, EL_AFFINE, (el_line){slope, intercept});
}

static inline void el_outline_curve(el_outline *outline, double from, double to, el_bend bend)
{
    el_outline_add(outline, from, to, bend, (el_line){0, 0});
}

/* Units for float32 allowances: half a unit in the last place of 1, and the least normal number. */
#define EL_FLOAT32_UNIT 0x1p-24
#define EL_FLOAT32_TINY 0x1p-126

#endif
