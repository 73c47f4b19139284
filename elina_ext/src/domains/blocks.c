#include "domains/blocks.h"

#include <stdlib.h>

/* Cuts the neurons from the end of the last block up to `end` into blocks of whole vectors. */
static void cut(el_blocks *blocks, const el_kernel *kernel, size_t rows, size_t end)
{
    size_t first = blocks->starts[blocks->count], in_vector = kernel->width / rows;
    size_t vectors = (end - first + in_vector - 1) / in_vector;
    size_t most = kernel->max_lanes / kernel->width, parts = (vectors + most - 1) / most;
    for (size_t part = 0; part < parts; part++) {
        first += (vectors / parts + (part < vectors % parts)) * in_vector;
        blocks->starts[++blocks->count] = (uint32_t)(first < end ? first : end);
    }
}

el_status el_blocks_make(el_blocks *blocks, const el_kernel *kernel, el_grid grid,
                         const bool *wanted, size_t rows)
{
    size_t size = el_grid_size(grid), count = 0;
    for (size_t i = 0; i < size; i++)
        count += wanted[i];
    *blocks = (el_blocks){.neurons = calloc(count + 1, sizeof(uint32_t)),
                          .starts = calloc(count + 1, sizeof(uint32_t))};
    if (!blocks->neurons || !blocks->starts)
        return EL_ERROR_MEMORY;

    /* The smallest tile of pixels that fills a vector and a half on average. */
    size_t height = 1, width = 1, pixels = grid.height * grid.width;
    while (count && 2 * count * rows * height * width < 3 * kernel->width * pixels) {
        if (width < grid.width && (width <= height || height >= grid.height))
            width *= 2;
        else if (height < grid.height)
            height *= 2;
        else
            break;
    }

    size_t end = 0;
    for (size_t top = 0; top < grid.height; top += height)
        for (size_t left = 0; left < grid.width; left += width) {
            size_t right = left + width < grid.width ? left + width : grid.width;
            for (size_t y = top; y < top + height && y < grid.height; y++)
                for (size_t i = (y * grid.width + left) * grid.channels;
                     i < (y * grid.width + right) * grid.channels; i++) {
                    blocks->neurons[end] = (uint32_t)i;
                    end += wanted[i];
                }
            cut(blocks, kernel, rows, end);
        }
    return EL_OK;
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

el_status el_blocks_fill(el_blocks *blocks, size_t size, el_grid grid, const bool *wanted)
{
    el_kernel tiling = {.width = size / 2, .max_lanes = size};
    el_status status = el_blocks_make(blocks, &tiling, grid, wanted, 1);
    size_t count = status == EL_OK ? blocks->starts[blocks->count] : 0;
    blocks->count = 0;
    for (size_t first = 0; first < count; first += size) {
        size_t end = first + size < count ? first + size : count;
        qsort(blocks->neurons + first, end - first, sizeof *blocks->neurons, ascending);
        blocks->starts[++blocks->count] = (uint32_t)end;
    }
    return status;
}

void el_blocks_free(el_blocks *blocks)
{
    free(blocks->neurons);
    free(blocks->starts);
}

el_patch *el_unit_rows(el_workspace *space, const uint32_t *neurons, size_t count, bool both)
{
    el_patch *rows = el_patch_new(space, count);
    if (!rows)
        return NULL;
    rows->count = count;
    el_patch_clear(space, rows);
    for (size_t j = 0; j < count; j++) {
        rows->neurons[j] = neurons[j];
        el_patch_set(space, rows, j, j, 1);
        if (both)
            el_patch_set(space, rows, j, count + j, -1);
    }
    return rows;
}
