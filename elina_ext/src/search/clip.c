#include "search/clip.h"

/* One plane's cut lets the others cut more, but seldom after a third round. */
enum { ROUNDS = 3 };

double el_plane_greatest(el_planes planes, size_t k, const el_itv *box)
{
    const double *slopes = planes.slopes + k * planes.size;
    double most = planes.intercepts[k];
    for (size_t i = 0; i < planes.size; i++)
        if (slopes[i] != 0)
            most += slopes[i] * (slopes[i] > 0 ? box[i].hi : box[i].lo);
    return most;
}

/* At a point where a plane is >= 0, no coordinate can cost it more than its greatest value. */
bool el_clip_box(el_planes planes, el_itv *box)
{
    for (int round = 0; round < (planes.count > 1 ? ROUNDS : 1); round++)
        for (size_t k = 0; k < planes.count; k++) {
            const double *slopes = planes.slopes + k * planes.size;
            double slack = el_plane_greatest(planes, k, box);
            if (slack < 0)
                return false;
            for (size_t i = 0; slack < INFINITY && i < planes.size; i++) {
                if (slopes[i] > 0)
                    box[i].lo = el_greater(-(slack / slopes[i] - box[i].hi), box[i].lo);
                else if (slopes[i] < 0)
                    box[i].hi = el_lesser(box[i].lo + slack / -slopes[i], box[i].hi);
            }
        }
    return true;
}
