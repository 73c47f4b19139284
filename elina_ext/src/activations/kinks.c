/* Functions that are made of lines. */
#include "activations/outline.h"

bool el_hinge(el_function f, el_itv x, el_line above[2])
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    const el_piece *pieces = outline.pieces;
    if (outline.count != 2 || outline.jumps || pieces[0].bend != EL_AFFINE ||
        pieces[1].bend != EL_AFFINE || !(pieces[0].line.slope < pieces[1].line.slope))
        return false;
    for (int k = 0; k < 2; k++)
        above[k] = (el_line){pieces[k].line.slope, pieces[k].line.intercept + outline.deviation};
    return true;
}

size_t el_kinks(el_function f, double *at, el_line *lines)
{
    if (!f.kind->exact_lines)
        return SIZE_MAX;
    el_outline outline;
    el_outline_describe(&outline, f, (el_itv){-INFINITY, INFINITY});
    for (size_t i = 0; i < outline.count; i++) {
        lines[i] = outline.pieces[i].line;
        if (i > 0)
            at[i - 1] = outline.pieces[i].span.lo;
    }
    return outline.count - 1;
}
