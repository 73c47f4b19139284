/* Matrices, and the cover that groups neurons. */
#include "aux/error.h"
#include "fconv.h"

#include <stdint.h>
#include <string.h>

enum { LARGEST_GROUP = 5 };
/* The cover tries every subset, so this bounds its time. */
#define MOST_SUBSETS 2e8

MatDouble new_MatDouble(int rows, int cols, const double *data)
{
    double *copy = NULL;
    if (rows > 0 && cols > 0 && data)
        copy = elc_allocate((size_t)rows * (size_t)cols, sizeof *copy);
    else
        elc_report(__func__, "the matrix is empty or NULL");
    if (!copy)
        return (MatDouble){0, 0, NULL};
    return (MatDouble){rows, cols, memcpy(copy, data, (size_t)rows * (size_t)cols * sizeof *copy)};
}

void free_MatDouble(MatDouble matrix)
{
    free((void *)matrix.data);
}

void free_MatInt(MatInt matrix)
{
    free((void *)matrix.data);
}

static size_t binomial(size_t n, size_t k)
{
    size_t count = 1;
    for (size_t i = 0; i < k; i++)
        count = count * (n - i) / (i + 1);
    return count;
}

/* Two subsets share more than s members just when they share a part of s + 1. Looks up each such
 * part of `members` by its rank, and returns whether one was taken; `take` takes them. */
static bool visit_parts(const int *members, int k, int s, bool *taken, bool take)
{
    for (unsigned part = 0; part < 1u << k; part++) {
        if (__builtin_popcount(part) != s + 1)
            continue;
        size_t rank = 0, place = 0;
        for (int i = 0; i < k; i++)
            if (part >> i & 1)
                rank += binomial((size_t)members[i], ++place);
        if (taken[rank])
            return true;
        taken[rank] = take;
    }
    return false;
}

/* Steps to the next subset in lexicographic order, if there is one. */
static bool advance(int *members, int n, int k)
{
    int i = k - 1;
    while (i >= 0 && members[i] == n - k + i)
        i--;
    if (i < 0)
        return false;
    for (members[i++]++; i < k; i++)
        members[i] = members[i - 1] + 1;
    return true;
}

MatInt generate_sparse_cover(int n, int k, int s)
{
    double subsets = 1;
    for (int i = 0; i < k && i < LARGEST_GROUP; i++)
        subsets *= ((double)n - i) / (i + 1);
    if (n < 0 || k < 3 || k > LARGEST_GROUP || s < 1 || s >= k || subsets > MOST_SUBSETS) {
        elc_report(__func__, "this needs 3 <= k <= 5, 1 <= s < k, and at most 2e8 subsets of n");
        return (MatInt){0, 0, NULL};
    }
    size_t parts = binomial((size_t)n, (size_t)s + 1);
    size_t most = parts / binomial((size_t)k, (size_t)s + 1);
    bool *taken = elc_allocate(parts, sizeof *taken);
    int *data = elc_allocate(most * (size_t)k, sizeof *data), members[] = {0, 1, 2, 3, 4}, rows = 0;
    for (bool more = taken && data && n >= k; more; more = advance(members, n, k))
        if (!visit_parts(members, k, s, taken, false)) {
            visit_parts(members, k, s, taken, true);
            memcpy(data + (size_t)rows++ * (size_t)k, members, (size_t)k * sizeof *data);
        }
    free(taken);
    return (MatInt){rows, k, data};
}
