#include "regions/images/picture.h"

#include "graph/network.h"

/* Past this many pixels under a rectangle, their range is nearly that of the whole picture. */
enum { MOST_UNDER = 1024 };

bool el_image_fits(el_image image)
{
    el_grid grid = image.grid;
    double size = (double)grid.height * (double)grid.width * (double)grid.channels;
    return image.lower && image.upper && size >= 1 && size <= EL_MAX_NEURONS / 2;
}

bool el_read_ranges(size_t count, const double *lower, const double *upper, int bits, el_itv *out)
{
    double limit = (double)((uint64_t)1 << bits);
    for (size_t i = 0; i < count; i++) {
        out[i] = (el_itv){lower[i], upper[i]};
        if (!(-limit <= lower[i] && lower[i] <= upper[i] && upper[i] <= limit))
            return false;
    }
    return true;
}

static size_t area_of(el_frame frame)
{
    return (frame.grid.height + 2 * frame.border) * (frame.grid.width + 2 * frame.border);
}

static size_t channel_bytes(el_frame frame)
{
    return sizeof(el_texels) + area_of(frame) * (sizeof(el_texels) + sizeof(double));
}

size_t el_pictures_bytes(el_frame frame)
{
    return frame.grid.channels * channel_bytes(frame);
}

el_picture el_picture_in(el_frame frame, const void *memory, size_t channel)
{
    const el_texels *all = (const void *)((const char *)memory + channel * channel_bytes(frame));
    return (el_picture){frame.grid.width + 2 * frame.border, frame.grid.height + 2 * frame.border,
                        (const double *)(all + 1 + area_of(frame)), all + 1, all};
}

static el_texels join(el_texels a, el_texels b)
{
    return (el_texels){el_itv_join(a.middles, b.middles), el_itv_join(a.range, b.range),
                       el_greater(a.radius, b.radius)};
}

/* The line of the image that is nearest to a line of the picture. */
static size_t nearest_line(size_t line, size_t border, size_t length)
{
    return line < border ? 0 : line - border < length ? line - border : length - 1;
}

void el_pictures_fill(el_frame frame, const el_itv *source, bool repeat, void *memory)
{
    for (size_t channel = 0; channel < frame.grid.channels; channel++) {
        el_picture picture = el_picture_in(frame, memory, channel);
        el_texels *each = (el_texels *)picture.each, *all = (el_texels *)picture.all;
        double *middles = (double *)picture.middles;
        for (size_t y = 0, at = 0; y < picture.rows; y++)
            for (size_t x = 0; x < picture.columns; x++, at++) {
                size_t row = nearest_line(y, frame.border, frame.grid.height);
                size_t column = nearest_line(x, frame.border, frame.grid.width);
                el_itv range = {0, 0};
                if (repeat || (row + frame.border == y && column + frame.border == x))
                    range = source[el_input_of(frame, row * frame.grid.width + column, channel)];
                double middle = middles[at] = el_itv_middle(range);
                each[at] = (el_texels){el_itv_point(middle), range,
                                       el_greater(range.hi - middle, middle - range.lo)};
                *all = at ? join(*all, each[at]) : each[at];
            }
    }
}

static void lines_under(el_itv x, size_t length, size_t *first, size_t *last)
{
    el_spot from = el_locate(x.lo, length), to = el_locate(x.hi, length);
    *first = from.cell + (from.share == 1);
    *last = to.cell + (to.share > 0);
}

el_texels el_picture_under(const el_picture *picture, el_itv x, el_itv y)
{
    size_t left, right, top, bottom;
    lines_under(x, picture->columns, &left, &right);
    lines_under(y, picture->rows, &top, &bottom);
    if ((right - left + 1) * (bottom - top + 1) > MOST_UNDER)
        return *picture->all;
    el_texels found = picture->each[top * picture->columns + left];
    for (size_t row = top; row <= bottom; row++)
        for (size_t column = left; column <= right; column++)
            found = join(found, picture->each[row * picture->columns + column]);
    return found;
}
