/* The loop of an el_int16_product. int16.c includes it once for each instruction set. */

EL_INLINE TARGET void NAMED(strip)(const int vectors, const el_int16_terms *t, size_t first,
                                   float *sums)
{
    floats total[STRIP] = {0};
    for (size_t top = 0; top < t->height; top += EL_INT16_BLOCK) {
        words sum[EL_INT16_BLOCK][STRIP] = {0};
        for (size_t k = 0; k < t->count; k++) {
            const words *in = (const words *)(t->rows + k * t->lanes + first);
            const int32_t *column = t->matrix + top * t->pitch + t->columns[k];
#pragma GCC unroll 6
            for (int j = 0; j < EL_INT16_BLOCK; j++)
#pragma GCC unroll 4
                for (int v = 0; v < vectors; v++)
                    sum[j][v] = add_products(sum[j][v], in[v], column[j * t->pitch]);
        }
#pragma GCC unroll 6
        for (int j = 0; j < EL_INT16_BLOCK; j++)
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                total[v] = add_magnitude(total[v], sum[j][v], t->radii[top + j]);
    }
    memcpy(sums + first, total, (size_t)vectors * sizeof *total);
}

static TARGET void NAMED(product)(const el_int16_terms *t, float *sums)
{
    const size_t width = sizeof(words) / sizeof(int32_t);
    for (size_t first = 0; first < t->lanes; first += STRIP * width) {
        size_t left = (t->lanes - first) / width;
        if (left >= STRIP)
            NAMED(strip)(STRIP, t, first, sums);
        else if (STRIP > 3 && left == 3)
            NAMED(strip)(STRIP - 1, t, first, sums);
        else if (STRIP > 2 && left == 2)
            NAMED(strip)(2, t, first, sums);
        else
            NAMED(strip)(1, t, first, sums);
    }
}

#undef NAMED
#undef TARGET
#undef STRIP
#undef words
#undef floats
#undef add_products
#undef add_magnitude
