"""Exact readings of the form, for the tests to compare with the meaning of a file."""

import math
from fractions import Fraction


def holds(prop, outputs):
    """Whether a property with exact offsets holds at these outputs."""
    assert (prop.offsets == prop.offsets_up).all()
    values = [
        sum(Fraction(w) * Fraction(y) for w, y in zip(row, outputs, strict=True)) + Fraction(offset)
        for row, offset in zip(prop.rows, prop.offsets, strict=True)
    ]
    signs = [float((value > 0) - (value < 0)) for value in values]
    assert prop.proved(signs) != prop.violated(signs)
    return bool(prop.proved(signs))


def assert_neighbours(below, above, value):
    """The two floats are the nearest on each side of the exact value."""
    assert Fraction(below) <= value <= Fraction(above)
    assert above == (below if Fraction(below) == value else math.nextafter(below, math.inf))


def assert_box(box, intervals):
    assert len(box.lower) == len(intervals)
    for place, (low, high) in enumerate(intervals):
        assert_neighbours(box.lower[place], box.inner_lower[place], Fraction(low))
        assert_neighbours(box.inner_upper[place], box.upper[place], Fraction(high))
