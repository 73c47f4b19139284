"""A linear node in integers: dense tiles of rounded weights, and bounds on what that left out."""

from typing import Any, NamedTuple

import numpy as np

from eran_check import fixed
from eran_check.fixed import Box, Floats, Ints
from eran_check.graph import ROUNDING, Linear, Term

_TILE = 128
"""The neurons of a sparse node that share one dense product."""
_LOOSE_BITS = 4


class _Tile(NamedTuple):
    neurons: slice
    columns: Ints
    whole: Floats
    """[neurons, columns]: each true weight is this, in units of the matrix..."""
    loose: Floats
    """...to within so many 2**-_LOOSE_BITS of a unit. One of those covers `ROUNDING`."""


class Matrix:
    """One term of a node."""

    def __init__(self, term: Term, rounded: bool) -> None:
        self.source, size = term.source, len(term.weights)
        columns, sizes = np.broadcast_to(term.columns, term.weights.shape), np.abs(term.weights)
        largest = max(sizes.sum(axis=1).max(), np.bincount(columns.ravel(), sizes.ravel()).max())
        # The room is for rounding each weight away from zero.
        room = 1 + 2.0 ** (2 - fixed.WEIGHT_BITS) * sizes.size
        self.exponent = int(fixed.bits(largest * room)) - fixed.WEIGHT_BITS
        scaled = np.ldexp(term.weights, -self.exponent)
        whole = np.rint(scaled)
        loose = np.ceil(np.abs(whole - scaled) * 2**_LOOSE_BITS) + (rounded & (scaled != 0))

        self._tiles, step = [], size if len(term.columns) == 1 else _TILE
        for first in range(0, size, step):
            neurons = slice(first, min(first + step, size))
            used, places = np.unique(columns[neurons], return_inverse=True)
            count = neurons.stop - first
            places = (places.reshape(count, -1) + len(used) * np.arange(count)[:, None]).ravel()
            dense: Any = (
                np.bincount(places, x[neurons].ravel(), count * len(used)) for x in (whole, loose)
            )
            self._tiles.append(_Tile(neurons, used, *(x.reshape(count, -1) for x in dense)))
        self._size = size

    def enclose(self, box: Box) -> tuple[Ints, Ints, Ints]:
        """Bounds on the rounded term, and on how far the true one is from it."""
        found = np.zeros((3, len(box[0]), self._size), np.int64)
        for neurons, columns, whole, loose in self._tiles:
            lower, upper = box[0][:, columns], box[1][:, columns]
            ends = np.hstack([upper, -lower])
            rising, falling = np.maximum(whole.T, 0), np.maximum(-whole.T, 0)
            both = np.block([[falling, rising], [rising, falling]])
            found[0, :, neurons], found[1, :, neurons] = np.hsplit(
                fixed.product_up(ends, both, self.exponent), 2
            )
            sizes = fixed.magnitude((lower, upper))
            found[2, :, neurons] = fixed.product_up(sizes, loose.T, self.exponent - _LOOSE_BITS)
        return -found[0], found[1], found[2]

    def backward(self, rows: Floats, first: int) -> tuple[Floats, int]:
        """Integer rows from neuron `first` on, times the integer weights; and where those start."""
        end = first + rows.shape[1]
        tiles = [t for t in self._tiles if t.neurons.start < end and t.neurons.stop > first]
        start, stop = min(t.columns[0] for t in tiles), max(t.columns[-1] for t in tiles) + 1
        total = np.zeros((len(rows), stop - start))
        for neurons, columns, whole, _ in tiles:
            low, high = max(neurons.start, first), min(neurons.stop, end)
            part = rows[:, low - first : high - first] @ whole[low - neurons.start :][: high - low]
            if columns[-1] - columns[0] + 1 == len(columns):
                total[:, columns[0] - start : columns[-1] + 1 - start] += part
            else:
                total[:, columns - start] += part
        return total, int(start)


class Weights:
    def __init__(self, node: Linear) -> None:
        self.matrices = [Matrix(term, node.rounded) for term in node.terms]
        doubt = fixed.up(np.abs(node.bias) * ROUNDING * 2) * node.rounded
        self._bias = fixed.down(node.bias) - doubt, fixed.up(node.bias) + doubt

    @classmethod
    def of(cls, node: Linear) -> "Weights":
        if "weights" not in node.cache:
            node.cache["weights"] = cls(node)
        made: Weights = node.cache["weights"]
        return made

    def enclose(self, boxes: list[Box]) -> tuple[Box, Box]:
        """From a box for each term: bounds on the node, and on the node less its rounded terms."""
        lower = upper = slack = np.zeros(1, np.int64)
        for matrix, box in zip(self.matrices, boxes, strict=True):
            more = zip((lower, upper, slack), matrix.enclose(box), strict=True)
            lower, upper, slack = (fixed.checked(old + new) for old, new in more)
        rest = fixed.checked(self._bias[0] - slack), fixed.checked(self._bias[1] + slack)
        return (fixed.checked(lower + rest[0]), fixed.checked(upper + rest[1])), rest
