"""Bounds on every neuron over a batch of boxes, by intervals and by back-substitution."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from eran_check import fixed
from eran_check.anchors import Anchors, chord, cone
from eran_check.ball import Cut
from eran_check.fixed import ROW_BITS, Box, Floats, Ints, owned
from eran_check.functions import broken_line
from eran_check.graph import STEEPEST, Distance, Input, Linear, Node, Unary
from eran_check.weights import Weights

LANES = 256
"""The rows of one walk: enough for quick products, and few enough to stay in the cache."""
_COEFFICIENTS = 1 << 16
"""A narrow network gets more rows, up to this many numbers for a node."""
_LARGE_BLOCK = 30 << 20
"""Once it has freed so many bytes at once, glibc reuses memory, which saves a third of the time."""
_ONE = 1 << ROW_BITS


class Rows(NamedTuple):
    """Coefficients[lanes, width] on the neurons of a node from `first` on."""

    values: Floats
    first: int = 0


class Tuned(NamedTuple):
    """What takes the place of a function's lines, lane by lane."""

    box: Box
    """On its input."""
    neurons: Ints
    multipliers: Floats
    """[lanes, neurons]: the coefficients to put on the inputs of those."""


def unit_rows(neurons: Ints, signs: Any) -> Rows:
    first = int(neurons.min())
    values = np.zeros((len(neurons), neurons.max() + 1 - first))
    values[np.arange(len(neurons)), neurons - first] = signs
    return Rows(values, first)


class Bounds:
    """Each array has a line for each box of the batch, and holds at every point of that box that
    is still of interest. A box with no such point may be marked `empty`, and then means nothing.
    """

    def __init__(self, nodes: list[Node], region: Box, cut: Cut | None = None) -> None:
        np.empty(_LARGE_BLOCK, np.uint8)
        self.nodes, self._cut = nodes, cut
        self.boxes: dict[Node, Box] = {nodes[0]: region}
        self.empty = np.zeros(len(region[0]), bool)
        self.slopes: dict[Node, tuple[Floats, Floats]] = {}
        """Of the lines below and above each function."""
        self.rests: dict[Node, Box] = {}
        """Bounds on a node less its rounded terms; for a function, the intercepts of its lines."""

    def fork(self) -> Self:
        """A copy to narrow. No array is ever changed in place."""
        made = copy.copy(self)
        made.boxes, made.slopes, made.rests = {**self.boxes}, {**self.slopes}, {**self.rests}
        return made

    def meet(self, node: Node, lower: Ints, upper: Ints) -> None:
        if node in self.boxes:
            lower = np.maximum(lower, self.boxes[node][0])
            upper = np.minimum(upper, self.boxes[node][1])
        self.empty = self.empty | (lower > upper).any(axis=1)
        self.boxes[node] = fixed.checked(lower), fixed.checked(np.maximum(lower, upper))

    def narrow(self, node: Node, owners: Ints, neurons: Ints, signs: Ints, most: Ints) -> None:
        """Takes in that signs * neurons <= most."""
        ends = np.stack([-self.boxes[node][0], self.boxes[node][1]])
        np.minimum.at(ends, ((signs > 0).astype(int), owners, neurons), most)
        self.meet(node, -ends[0], ends[1])

    def analyse(self, slopes: Floats | None = None, *, tighten: bool = True) -> None:
        """One pass. `slopes` are a certificate's. Without `tighten`, it uses only intervals."""
        for node in self.nodes[1:]:
            if isinstance(node, Linear):
                sources = [self.boxes[source] for source in node.sources]
                box, self.rests[node] = Weights.of(node).enclose(sources)
                self.meet(node, *box)
            elif isinstance(node, Distance):
                lower, upper = self.boxes[node.source]
                self.meet(node, 0 * lower, upper - lower)
            elif isinstance(node, Unary):
                if tighten and (self._cut or not _is_tight(node.source)):
                    bends = broken_line(node.function).bends(self.boxes[node.source])
                    self.tighten(node.source, bends, (-1, 1))
                self._relax(node, None if slopes is None else slopes[node.numbers])

    def _relax(self, node: Unary, given: Floats | None) -> None:
        line, box = broken_line(node.function), self.boxes[node.source]
        if given is None:
            # The chord on one side, and on the other the slope at the middle.
            (lower, upper), middle = box, box[0] + box[1] >> 1
            left, right, tangent = line.value(lower), line.value(upper), line.slope(middle)
            chord = np.where(upper > lower, (right - left) / np.maximum(upper - lower, 1), tangent)
            chosen = np.where(
                2 * line.value(middle) <= left + right, [tangent, chord], [chord, tangent]
            )
        else:
            chosen = given.T[:, None]
        below, above = np.rint(chosen.clip(-STEEPEST, STEEPEST) * _ONE).astype(np.int64)
        a = np.array([-_ONE, _ONE, -_ONE, _ONE])[:, None, None]
        found = line.most(a, np.stack([-below, above, 0 * below, 0 * below]), box)
        self.slopes[node] = below / _ONE, above / _ONE
        self.rests[node] = fixed.checked(-found[0]), fixed.checked(found[1])
        self.meet(node, -found[2], found[3])

    def tighten(self, node: Node, wanted: Any, sides: tuple[int, ...]) -> None:
        """Narrows those sides of the neurons that are wanted[boxes, neurons]."""
        chosen = np.nonzero(wanted & ~self.empty[:, None])
        owners, neurons = (np.repeat(part, len(sides)) for part in chosen)
        signs, most = np.tile(sides, len(chosen[0])), np.zeros(len(owners), np.int64)
        step = max(LANES, _COEFFICIENTS // max(one.size for one in self.nodes))
        for first in range(0, len(owners), step):
            lanes = slice(first, first + step)
            most[lanes] = self.most(
                {node: [unit_rows(neurons[lanes], signs[lanes])]}, owners[lanes]
            )
        self.narrow(node, owners, neurons, signs, most)

    def most(
        self,
        waiting: dict[Node, list[Rows]],
        owners: Ints,
        tuned: Mapping[Node, Tuned] = {},
        anchors: Anchors | None = None,
    ) -> Ints:
        """Bounds the sum of the waiting rows from above, in each lane, on the box that owns it.

        Throughout, that sum is at most `constant` plus the sum of the rows that still wait.
        """
        constant, least = np.zeros(len(owners), np.int64), np.full(len(owners), fixed.LIMIT)
        for node in reversed(self.nodes):
            if node not in waiting:
                continue
            box, hint = self.boxes[node], tuned.get(node)
            (values, first), exponents, lost = self._settle(node, waiting.pop(node), owners, hint)
            rows, scales = values.astype(np.int64), np.ldexp(1.0, exponents)[:, None]
            window, constant = slice(first, first + rows.shape[1]), fixed.checked(constant + lost)
            if isinstance(node, Input) and self._cut:
                least = np.minimum(least, constant + self._cut.most(rows, exponents, box, first))
            if not waiting and not isinstance(node, Linear):
                least = np.minimum(
                    least, constant + fixed.most(rows, exponents, box, owners, first)
                )
            if isinstance(node, Input):
                break
            if isinstance(node, Distance):
                assert anchors
                anchor = anchors.values[node.source][0][:, window]
                b, heights = chord(rows, _part(self.boxes[node.source], window), anchor)
                constant = constant + _total(heights, exponents)
                waiting.setdefault(node.source, []).append(Rows(scales * b, first))
                continue
            if not hint:
                constant = constant + fixed.most(rows, exponents, self.rests[node], owners, first)
            if isinstance(node, Linear):
                for matrix in Weights.of(node).matrices:
                    product, start = matrix.backward(values, first)
                    product *= scales * 2.0**matrix.exponent
                    waiting.setdefault(matrix.source, []).append(Rows(product, start))
                continue
            below, above = (owned(part[:, window], owners) for part in self.slopes[node])
            product = values * below + np.maximum(values, 0) * (above - below)
            if hint:
                product[:, hint.neurons - first] = hint.multipliers / scales
                product = np.rint(product).clip(-STEEPEST * _ONE, STEEPEST * _ONE)
                line, b = broken_line(node.function), product.astype(np.int64)
                if anchors and node in anchors.openings:
                    room = (STEEPEST * _ONE - np.abs(b)) * scales
                    given = anchors.openings[node][:, window].clip(0, room)
                    opening = np.rint(given / scales).astype(np.int64)
                    near = _part(anchors.values[node.source], window)
                    heights = cone(line, rows, b, opening, _part(hint.box, window), near)
                    mirror = anchors.mirrors[node.source]
                    waiting.setdefault(mirror, []).append(Rows(opening * scales, first))
                else:
                    heights = line.most(rows, b, _part(hint.box, window))
                constant = constant + _total(heights, exponents)
            waiting.setdefault(node.source, []).append(Rows(product * scales, first))
        return fixed.checked(least)

    def _settle(
        self, node: Node, parts: list[Rows], owners: Ints, hint: Tuned | None
    ) -> tuple[Rows, Ints, Ints]:
        """The sum of the parts as integers, their exponents, and a bound on what rounding lost."""
        if hint and len(hint.neurons):
            # The multipliers share the exponents and the window of the rows.
            first = int(hint.neurons.min())
            parts = [*parts, Rows(np.zeros((len(owners), hint.neurons.max() + 1 - first)), first)]
        largest = np.sum([np.abs(part.values).max(axis=1) for part in parts], axis=0)
        if hint:
            largest = np.maximum(largest, np.abs(hint.multipliers).max(axis=1, initial=0) / 2)
        exponents = fixed.row_exponents(largest * (1 + len(parts) * 2.0**-20))
        first = min(part.first for part in parts)
        end = max(part.first + part.values.shape[1] for part in parts)
        total, lost = np.zeros((len(owners), end - first)), np.zeros(len(owners), np.int64)
        lower, upper = (end[owners.min() : owners.max() + 1] for end in self.boxes[node])
        sizes, owners = fixed.magnitude((lower, upper)), owners - owners.min()
        for values, start in parts:
            scaled = values * np.ldexp(1.0, -exponents)[:, None]
            whole = np.rint(scaled)
            total[:, start - first :][:, : whole.shape[1]] += whole
            scaled -= whole
            scaled *= _ONE
            left = np.ceil(np.abs(scaled, out=scaled), out=scaled).astype(np.int64)
            lost = fixed.checked(
                lost + fixed.dot_up(left, exponents - ROW_BITS, sizes, owners, start)
            )
        return Rows(total, first), exponents, lost


def _part(box: Box, window: slice) -> Box:
    return box[0][:, window], box[1][:, window]


def _total(heights: Ints, exponents: Ints) -> Ints:
    """The sum of each lane's heights, in the units of its row, rounded up."""
    fixed.checked(np.abs(heights).sum(axis=1, dtype=np.float64))
    return fixed.scale_up(heights.sum(axis=1), exponents + ROW_BITS)


def _is_tight(node: Node) -> bool:
    """Whether intervals already give the best bounds on a node. A wrong answer costs no rigour."""
    while isinstance(node, Linear) and len(node.terms) == 1:
        node = node.terms[0].source
        if isinstance(node, Linear) and node.terms[0].columns.shape != (node.size, 1):
            return False
    return isinstance(node, Input)
