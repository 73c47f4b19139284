"""Anchored planes: a first layer's neuron is bounded by its input and its distance from an anchor.

For any point p, a neuron z that is affine in the inputs x has |z(x) - z(p)| <= |W| |x - p|. Its
*mirror* is that right side, as a node of the network, so the ordinary walk bounds it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from eran_check import fixed
from eran_check.fixed import ROW_BITS, Box, Floats, Ints, times_down
from eran_check.functions import BrokenLine
from eran_check.graph import Distance, Linear, Node, Term


def mirrors_of(nodes: list[Node]) -> dict[Node, Node]:
    """For the input and each node that is affine in it, in order."""
    made: dict[Node, Node] = {nodes[0]: Distance(nodes[0])}
    for node in nodes:
        if isinstance(node, Linear) and all(source in made for source in node.sources):
            terms = [Term(made[one.source], one.columns, np.abs(one.weights)) for one in node.terms]
            made[node] = Linear(terms, np.zeros(node.size), node.rounded)
    return made


class Anchors(NamedTuple):
    """Each array has a line for each lane."""

    values: Mapping[Node, Box]
    """Of the nodes that have a mirror, at the anchor. The anchor is a point of the region's box."""
    openings: Mapping[Node, Floats]
    """For some functions of those nodes: the coefficients to put on the mirror."""
    mirrors: Mapping[Node, Node]


def cone(line: BrokenLine, a: Ints, b: Ints, opening: Ints, box: Box, anchor: Box) -> Ints:
    """As `line.most`, for a f(z) - b z - opening |z - c|, whichever c in `anchor` is meant.

    Needs 0 <= opening <= STEEPEST * 2**ROW_BITS - |b|.
    """
    nearest = np.clip(anchor[0], *box)
    left = line.most(a, b - opening, (box[0], nearest)) - times_down(nearest, opening, ROW_BITS)
    right = line.most(a, b + opening, (nearest, box[1])) - times_down(nearest, -opening, ROW_BITS)
    # In the box, |z - c| >= |z - nearest| + further.
    further = fixed.checked(np.abs(nearest - anchor[0]) - (anchor[1] - anchor[0]))
    return np.asarray(np.maximum(left, right) - times_down(further, opening, ROW_BITS))


def chord(a: Ints, box: Box, anchor: Ints) -> tuple[Ints, Ints]:
    """b, and the greatest (a |x - anchor| - b x) / 2**ROW_BITS in a box that holds the anchor."""
    a, (lower, upper) = np.maximum(a, 0), box  # So the function is convex, and greatest at an end.
    b = np.rint(a * ((lower + upper - 2 * anchor) / np.maximum(upper - lower, 1))).astype(np.int64)
    ends = (-times_down(np.abs(x - anchor), -a, ROW_BITS) - times_down(x, b, ROW_BITS) for x in box)
    return b, np.maximum(*ends)
