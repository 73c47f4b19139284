/* What the files of the sanitizers' client share. */
#ifndef CLIENT_H
#define CLIENT_H

#include "elina_ext.h"

#define CHECK(claim) ((claim) ? (void)0 : fail(__FILE__, __LINE__, #claim))
#define OK(call) CHECK((call) == EL_OK)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A region round a point. It lasts until the end of the round. */
typedef struct {
    double *point;
    el_region *region;
    double *inside; /* coordinates, if a projected point may miss the region by its rounding */
} box;

void fail(const char *file, int line, const char *claim);
size_t below(size_t end);
size_t volume(el_grid grid);

/* Memory of exactly this size, so that any overrun shows. It lasts until the end of the round. */
void *hold(size_t bytes);
double *numbers(size_t count, double scale);
void hold_region(el_region *region);

/* A point, a ball or a polytope. */
box random_shape(el_grid grid, double radius);
/* The point is the image at the coordinates nearest to zero. */
box random_images(el_grid grid, double radius);

#endif
