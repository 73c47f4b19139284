#include "activations/intercepts.h"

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
