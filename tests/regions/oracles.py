"""Where a row is least over a ball or a polytope, in exact arithmetic."""

import itertools

import numpy as np
from gmpy2 import mpq

from elina_ext import graph
from elina_ext.clauses import Clauses
from elina_ext.core import Network, Options


def exact(values):
    return np.vectorize(mpq, otypes=[object])(np.asarray(values, dtype=float))


def least_of_rows(region, rows, **options):
    """The engine's lower bounds."""
    network, asked = Network([graph.Input((1, 1, region.inputs))]), np.array([rows], float)
    return network.bound_regions([region], Clauses.of_matrix(asked), Options(**options)).margins[0]


def ball_size(point, norm, centre, radii):
    """At most 1 for a point of the ball."""
    gaps = zip(point - exact(centre), exact(radii), strict=True)
    return sum(abs(gap / radius) ** norm if radius else 2 * (gap != 0) for gap, radius in gaps)


def lowest_in_ball(row, lower, upper, norm, centre, radii):
    """A point of the region. For L2 it misses the best by 2^-70 of a radius, and for L1 by 0."""
    row, lower, upper, middle, axes = map(exact, (row, lower, upper, centre, radii))

    def boxed(point):
        return np.minimum(np.maximum(point, lower), upper)

    if norm == 1:
        point = boxed(middle)
        for i in sorted(range(len(row)), key=lambda i: -abs(row[i] * axes[i])):
            left = (1 - ball_size(point, 1, centre, radii)) * axes[i]
            point[i] += -left if row[i] > 0 else left
            point = boxed(point)
        return point

    def along(step):
        return boxed(middle - row * axes * axes * step)

    def inside(step):
        return sum((along(step) - middle)[axes != 0] ** 2 / axes[axes != 0] ** 2) <= 1

    power, step = -4096, 0
    for bit in range(12, -1, -1):
        power += 2**bit * inside(mpq(2) ** (power + 2**bit))
    for bit in range(70):
        step += mpq(2) ** (power - bit) * inside(step + mpq(2) ** (power - bit))
    return along(step)


def vertices(lower, upper, matrix, ranges):
    """Of the points of a box whose matrix @ x lies in ranges[constraints, 2]."""
    size = len(lower)
    rows = exact(np.vstack([np.eye(size), matrix]))
    ends = np.vstack([np.c_[lower, upper], ranges]).tolist()
    faces = [(row, mpq(e)) for row, two in zip(rows, ends, strict=True) for e in {*two} - _FAR]
    solved = (solve(chosen) for chosen in itertools.combinations(faces, size))
    return [
        np.array(point)
        for point in {point for point in solved if point is not None}
        if all(low <= at <= high for at, (low, high) in zip(rows @ point, ends, strict=True))
    ]


_FAR = {np.inf, -np.inf}


def solve(faces):
    """The one point on all the planes (row, end), or None."""
    table = [[*row, end] for row, end in faces]
    for k in range(len(table)):
        pivot = next((r for r in range(k, len(table)) if table[r][k]), None)
        if pivot is None:
            return None
        table[k], table[pivot] = table[pivot], table[k]
        table[k] = top = [value / table[k][k] for value in table[k]]
        for r, row in enumerate(table):
            if r != k and row[k]:
                table[r] = [a - row[k] * b for a, b in zip(row, top, strict=True)]
    return tuple(row[-1] for row in table)
