"""Transformed and deformed images in rationals, straight from their definitions.

Only a sine and a cosine are rounded, to 400 bits, which no double's margin comes near.
"""

import gmpy2
import numpy as np
from gmpy2 import mpq

PARAMETERS = {"Translation": 2, "Brightness": 2}


def rational(values):
    return np.array(list(map(mpq, np.ravel(values).tolist())), object).reshape(np.shape(values))


def turn(degrees):
    if degrees % 90 == 0:
        return [(0, 1), (1, 0), (0, -1), (-1, 0)][int(degrees // 90) % 4]
    with gmpy2.context(precision=400):
        angle = gmpy2.const_pi() * degrees / 180
        return mpq(gmpy2.sin(angle)), mpq(gmpy2.cos(angle))


def interpolate(image, row, column, repeat=False):
    """image[height, width, channels] at a point in pixels; outside it is zero, or repeats."""
    height, width, _ = image.shape
    top, left, total = row.__floor__(), column.__floor__(), image[0, 0] * 0
    for r in (top, top + 1):
        for c in (left, left + 1):
            if repeat or (0 <= r < height and 0 <= c < width):
                pixel = image[int(min(max(r, 0), height - 1)), int(min(max(c, 0), width - 1))]
                total = total + pixel * ((1 - abs(row - r)) * (1 - abs(column - c)))
    return total


def split(steps, parameters):
    each = iter(rational(parameters))
    taken = [(step, [next(each) for _ in range(PARAMETERS.get(step, 1))]) for step in steps]
    return [(step, turn(*own) if step == "Rotation" else own) for step, own in taken]


def moved(steps, x, y):
    for step, p in steps:
        if step == "Rotation":
            x, y = x * p[1] - y * p[0], x * p[0] + y * p[1]
        elif step == "Scale":
            x, y = x * p[0], y * p[0]
        elif step == "Shear":
            x = x + y * p[0]
        elif step != "Brightness":
            x, y = x + p[0], y + p[-1]
    return x, y


def transformed(image, steps, parameters):
    image, steps = rational(image), split(steps, parameters)
    height, width, _ = image.shape
    out = np.empty_like(image)
    for r, c in np.ndindex(height, width):
        x, y = moved(steps, mpq(2 * c - width + 1), mpq(2 * r - height + 1))
        value = interpolate(image, (y + height - 1) / 2, (x + width - 1) / 2)
        for a, b in (own for step, own in steps if step == "Brightness"):
            value = np.array([min(max(a * v + b, 0), 1) for v in value], object)
        out[r, c] = value
    return out


def deformed(image, flows):
    image = rational(image)
    flows, out = rational(flows).reshape(*image.shape[:2], 2), np.empty_like(image)
    for r, c in np.ndindex(image.shape[:2]):
        out[r, c] = interpolate(image, r + flows[r, c, 1], c + flows[r, c, 0], repeat=True)
    return out


def crossings(shape, steps, ends, parameter, start, rng, count=3):
    """Parameters, a few floats apart, between which some pixel's point crosses a grid line."""
    height, width = shape[:2]
    for _ in range(count):
        r, c, axis = rng.integers(height), rng.integers(width), rng.integers(2)

        def cell(value, r=r, c=c, axis=axis):
            point = np.where(np.arange(len(start)) == parameter, value, start)
            x, y = mpq(int(2 * c - width + 1)), mpq(int(2 * r - height + 1))
            place = moved(split(steps, point), x, y)[axis] + (width, height)[axis] - 1
            return (place / 2).__floor__(), point

        low, high = ends[0][parameter], ends[1][parameter]
        first = cell(low)[0]
        if first != cell(high)[0]:
            for _ in range(52):
                middle = (low + high) / 2
                low, high = (middle, high) if cell(middle)[0] == first else (low, middle)
            yield from (cell(low)[1], cell(high)[1])
