/* What an activation says about itself. Shared code derives everything else from this.
 * Rounding: FE_UPWARD, except for `estimate` and `surrogate`. */
#ifndef EL_ACTIVATIONS_RECORD_H
#define EL_ACTIVATIONS_RECORD_H

#include "activations/activation.h"
#include "numbers/elementary.h"
#include "numbers/quick.h"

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

/* A wave needs three at each end of a wide interval. */
#define EL_MOST_PIECES 6

/* Rising and falling need not be strict. A valley falls and then rises. */
typedef enum { EL_ANY_TREND, EL_RISING, EL_FALLING, EL_VALLEY } el_trend;

/* A function on one interval. For each t in x, f(t) lies in `limits`, and within `deviation` of a y
 * for which (t, y) is in the convex hull of the pieces. Every intercept rests on that alone.
 *
 * The first piece starts at x.lo and the last ends at x.hi. Most outlines cover all of x between,
 * but a function that repeats itself may leave out its middle. */
typedef struct {
    el_function f;
    el_itv x;
    size_t count;
    el_piece pieces[EL_MOST_PIECES]; /* from left to right */
    double deviation;                /* starts at zero */
    el_itv limits;                   /* starts as the whole line */
    /* For a curved piece that runs to -infinity, and to +infinity: the limit k of its slope, and
     * that of f(t) - k t, rounded the way that the piece bulges. Either may be infinite. */
    el_line asymptotes[2];
    el_trend trend; /* of the function that the pieces trace */
    double bottom;  /* for a valley: at most its least value */
    bool jumps;     /* f may be discontinuous in x */
    bool coarse;    /* the pieces are no likeness of f, and say nothing of its slope */
    bool centred;   /* asks for the lines that are closest at the middle of x */
} el_outline;

typedef struct {
    double below, above;
} el_slopes;

/* A longest interval on which a step function is constant. Either end may belong to a neighbour. */
typedef struct {
    double from, to, level;
} el_stair;

/* Within this distance of zero, the rounding of a tangent's slope moves its line by under 2^-30. */
#define EL_ORDINARY_REACH 0x1p16

struct el_activation {
    const char *name;
    size_t parameter_count;
    /* Optional; without it any finite parameters are accepted. */
    bool (*valid)(const double *parameters);
    /* See el_is_defined. NULL if f is defined everywhere. The members below see no other x. */
    bool (*defined)(const double *parameters, el_itv x);
    /* Adds the pieces for outline->x, and sets whichever other fields apply. */
    void (*describe)(const double *parameters, el_outline *outline);
    /* Samples the curved pieces, if there are any, at a finite x. */
    el_sample (*curve)(const double *parameters, double x);
    /* For a step function alone: the stair that holds x. See stairs.h. */
    el_stair (*stair)(const double *parameters, double x);
    /* Widens the slopes that the pieces have to those that f has. Without it, an outline with a
     * deviation says nothing of them. */
    el_itv (*true_slopes)(const el_outline *outline, el_itv of_pieces);
    /* Whether el_kinks answers. `describe` must then round nothing. */
    bool exact_lines;

    /* Optional, for speed: see el_range. */
    el_itv (*range)(const double *parameters, el_itv x);
    /* Optional, for speed: el_relax without EL_RELAX_PARALLEL, for an x of some width within
     * EL_ORDINARY_REACH. It proves its own lines, or returns false to leave them to the outline. */
    bool (*relax)(const double *parameters, unsigned flags, el_itv x, el_relaxation *lines);
    /* Optional, for speed: about where the curve has this slope, on this piece. Newton's method
     * goes on from there if it must. */
    double (*touch)(const double *parameters, double slope, const el_piece *piece);
    /* Optional; the default is el_choose_hull. Any slopes are sound. */
    el_slopes (*choose)(el_outline *outline, unsigned flags);
    /* Optional: the part of a finite x in which to look for a split. The default is near zero. */
    el_itv (*bending)(el_itv x);

    /* See el_evaluation_error; x is finite. NULL if float32 runtimes are exact. */
    double (*runtime_error)(const double *parameters, el_itv x);
    /* Whether f is so steep at zero that flushing its argument matters. Implied by `stair`. */
    bool steep_at_zero;

    /* See el_estimate, and el_guess_each below. */
    void (*estimate)(const double *parameters, size_t count, const double *x, double *values,
                     double *slopes);
    /* For a step function alone: see el_surrogate. */
    double (*surrogate)(double x, double scale);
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

/* The whole outline of a function that is only known to stay within `deviation` of a line. */
static inline void el_outline_band(el_outline *outline, el_line line, double deviation)
{
    el_outline_push(outline, outline->x, EL_AFFINE, line);
    outline->deviation = deviation;
    outline->coarse = true;
}

static inline void el_outline_asymptotes(el_outline *outline, el_line left, el_line right)
{
    outline->asymptotes[0] = left;
    outline->asymptotes[1] = right;
}

/* The pieces of a rising function that bends one way up to zero, and the other way from there. */
static inline void el_outline_s_curve(el_outline *outline, el_bend first)
{
    el_outline_curve(outline, -INFINITY, 0, first);
    el_outline_curve(outline, 0, INFINITY, (el_bend)-first);
    outline->trend = EL_RISING;
}

/* The same for one that tends to the ends of `limits`, which are rounded outward. */
static inline void el_outline_saturating(el_outline *outline, el_itv limits)
{
    el_outline_s_curve(outline, EL_CONVEX);
    el_outline_asymptotes(outline, (el_line){0, limits.lo}, (el_line){0, limits.hi});
    outline->limits = limits;
}

/* For a function that falls to no less than `bottom` at a point of `turn`, and then rises. */
static inline void el_outline_valley(el_outline *outline, el_itv turn, double bottom)
{
    el_itv x = outline->x;
    outline->trend = x.lo >= turn.hi ? EL_RISING : x.hi <= turn.lo ? EL_FALLING : EL_VALLEY;
    outline->bottom = bottom;
}

/* A record's `bending`, for a curve that has no scale of its own. */
static inline el_itv el_bends_throughout(el_itv x)
{
    return x;
}

typedef struct {
    double value, slope;
} el_guess;

/* The body of a record's `estimate`. It vectorises if `guess` is inline and has no branch. What
 * that makes of NaN is ignored. */
EL_INLINE void el_guess_each(el_guess (*guess)(const double *, double), const double *parameters,
                             size_t count, const double *x, double *restrict values,
                             double *restrict slopes)
{
    if (!slopes) {
        for (size_t i = 0; i < count; i++)
            values[i] = el_select(x[i] == x[i], guess(parameters, x[i]).value, x[i]);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        el_guess at = guess(parameters, x[i]);
        values[i] = el_select(x[i] == x[i], at.value, x[i]);
        slopes[i] = el_select(x[i] == x[i], at.slope, x[i]);
    }
}

/* Units for float32 allowances: half a unit in the last place of 1, and the least normal number. */
#define EL_FLOAT32_UNIT 0x1p-24
#define EL_FLOAT32_TINY 0x1p-126
/* A float32 exponential overflows a little above this. */
#define EL_FLOAT32_LARGEST_EXPONENT 88.0

#endif
