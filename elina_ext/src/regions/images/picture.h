/* One channel of a source image inside a border, and its bilinear interpolation. Points are in
 * pixels from the border's corner, and the outermost values go on for ever. Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_IMAGES_PICTURE_H
#define EL_REGIONS_IMAGES_PICTURE_H

#include "elina_ext_images.h"
#include "numbers/interval.h"

/* Bounds the error of a formula of at most 32 operations, as a share of the magnitudes of its
 * terms; and what underflow can add to that, even when later factors enlarge it. */
#define EL_FORMULA_ERROR 0x1p-46
#define EL_FORMULA_UNDERFLOW 0x1p-200

typedef struct {
    el_grid grid;
    bool planar;
    size_t border;
} el_frame;

/* What is known of some source pixels. Each has a middle, and is within `radius` of it. */
typedef struct {
    el_itv middles, range;
    double radius;
} el_texels;

typedef struct {
    size_t columns, rows;
    const double *middles;
    const el_texels *each, *all;
} el_picture;

static inline size_t el_frame_pixels(el_frame frame)
{
    return frame.grid.height * frame.grid.width;
}

static inline size_t el_frame_inputs(el_frame frame)
{
    return el_frame_pixels(frame) * frame.grid.channels;
}

static inline size_t el_input_of(el_frame frame, size_t pixel, size_t channel)
{
    return frame.planar ? channel * el_frame_pixels(frame) + pixel
                        : pixel * frame.grid.channels + channel;
}

static inline size_t el_pixel_of(el_frame frame, size_t input)
{
    return frame.planar ? input % el_frame_pixels(frame) : input / frame.grid.channels;
}

/* Whether its size is within the engine's limits, and it has both ends. Any rounding. */
bool el_image_fits(el_image image);

/* Pairs up ends. False unless each pair is in order, and no magnitude is above 2^bits. */
bool el_read_ranges(size_t count, const double *lower, const double *upper, int bits, el_itv *out);

/* The pictures of all channels lie in one block of memory, which holds no pointer. The border is
 * zero, or repeats the image's edge. */
size_t el_pictures_bytes(el_frame frame);
void el_pictures_fill(el_frame frame, const el_itv *source, bool repeat, void *memory);
el_picture el_picture_in(el_frame frame, const void *memory, size_t channel);

/* The pixels with any weight at a point of a rectangle or, if those are many, all. */
el_texels el_picture_under(const el_picture *picture, el_itv x, el_itv y);

/* The cell that a coordinate lies in, and exactly how far along it. */
typedef struct {
    size_t cell;
    double share;
} el_spot;

static inline el_spot el_locate(double x, size_t length)
{
    x = el_itv_clamp((el_itv){0, (double)(ptrdiff_t)length - 1}, x);
    ptrdiff_t cell = (ptrdiff_t)x < (ptrdiff_t)length - 1 ? (ptrdiff_t)x : (ptrdiff_t)length - 2;
    return (el_spot){(size_t)cell, x - (double)cell};
}

/* The interpolation of the middles, to within EL_FORMULA_ERROR of their greatest magnitude. */
static inline double el_interpolate(const el_picture *picture, el_spot x, el_spot y)
{
    const double *top = picture->middles + y.cell * picture->columns + x.cell;
    const double *bottom = top + picture->columns;
    double above = top[0] + x.share * (top[1] - top[0]);
    double below = bottom[0] + x.share * (bottom[1] - bottom[0]);
    return above + y.share * (below - above);
}

/* The weights of a cell's corners, row by row. */
static inline void el_corner_weights(double x, double y, double weights[4])
{
    weights[0] = (1 - x) * (1 - y);
    weights[1] = x * (1 - y);
    weights[2] = (1 - x) * y;
    weights[3] = x * y;
}

/* The ends of a range and the whole numbers between them, ascending. The range is of ordinary
 * size, and there is room for its width plus 3. Returns how many there are. */
static inline size_t el_knots(el_itv x, double *knots)
{
    size_t count = 0;
    knots[count++] = x.lo;
    for (double line = el_floor(x.lo) + 1; line < x.hi; line++)
        knots[count++] = line;
    knots[count++] = x.hi;
    return count;
}

#endif
