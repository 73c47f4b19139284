"""Einsum, as moves and matrix products."""

import re
from collections import Counter
from math import prod
from typing import Any

import numpy as np

from eran_driver.loaders import build, limits
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.node import Item, Node, Table

TABLE = Table()

Labels = list[str | int]
"""A letter for each axis or, within an ellipsis, its place from the end."""
Term = tuple[Tensor | Rounded, Labels]


@TABLE.add("Einsum", "equation")
def _einsum(node: Node) -> Item:
    shapes = [node.shape(place) for place in range(len(node.inputs))]
    inputs, output = _parsed(node.get("equation").replace(" ", ""), shapes)
    sizes: dict[str | int, int] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        for label, length in zip(labels, shape, strict=True):
            (sizes[label],) = np.broadcast_shapes(sizes.get(label, 1), length)
    first = next((place for place in range(len(shapes)) if node.varies(place)), 0)
    found = _diagonal(node.tensor(first), inputs[first])
    others = [place for place in range(len(shapes)) if place != first]
    # A runtime may take three operands in any order, and so sum what cancels in ours.
    node.context.input.draft.erratic |= len(others) > 1
    for done, place in enumerate(others, 1):
        value = node.tensor(place) if node.varies(place) else node.weights(place)
        wanted = {*output, *(label for later in others[done:] for label in inputs[later])}
        found = _contracted(found, _diagonal(value, inputs[place]), wanted, sizes)
    x, labels = found
    assert isinstance(x, Tensor)
    if summed := [axis for axis, label in enumerate(labels) if label not in output]:
        x, labels = build.reduce_sum(x, summed), [label for label in labels if label in output]
    return x.transpose(*map(labels.index, output))


def _parsed(equation: str, shapes: list[tuple[int, ...]]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.partition("->")

    def labels(term: str, hidden: int) -> Labels:
        if not re.fullmatch(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*", term):
            raise Unsupported(f"its equation {equation!r} is malformed")
        before, dots, after = term.partition("...")
        return [*before, *range(-hidden if dots else 0, 0), *after]

    terms = zip(left.split(","), shapes, strict=True)
    inputs = [labels(term, len(shape) - len(term) + 3) for term, shape in terms]
    counts = Counter(label for term in inputs for label in term)
    if not arrow:
        once = [label for label, count in counts.items() if isinstance(label, str) and count == 1]
        right = "..." + "".join(sorted(once))
    output = labels(right, sum(isinstance(label, int) for label in counts))
    if len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise Unsupported(f"its equation {equation!r} is malformed")
    return inputs, output


def _diagonal(value: Tensor | Rounded, labels: Labels) -> Term:
    """With each label once."""
    distinct = list(dict.fromkeys(labels))
    numbers = [distinct.index(label) for label in labels]

    def diagonal(array: Any) -> Any:
        return np.einsum(array, numbers, list(range(len(distinct))))

    return value.moved(diagonal), distinct


def _contracted(a: Term, b: Term, wanted: set[str | int], sizes: dict[str | int, int]) -> Term:
    """One sum for each result, over all the other labels: that covers any order of summation."""
    every = list(dict.fromkeys([*a[1], *b[1]]))
    inner = [label for label in every if label not in wanted]
    stack = [label for label in a[1] if label in wanted and label in b[1]]
    rows = [label for label in a[1] if label in wanted and label not in stack]
    columns = [label for label in b[1] if label in wanted and label not in stack]

    def matrices(term: Term, *groups: Labels) -> Tensor | Rounded:
        value, labels = term
        order = [label for group in groups for label in group]
        full = [sizes[label] for label in order]
        limits.require(prod(full), limits.LINKS, "values in one factor")
        padded = [*labels, *(label for label in order if label not in labels)]
        shape = [prod(sizes[label] for label in group) for group in groups]

        def move(array: Any) -> Any:
            array = array.reshape(*array.shape, *[1] * (len(padded) - len(labels)))
            array = array.transpose([padded.index(label) for label in order])
            return np.broadcast_to(array, full).reshape(shape)

        return value.moved(move)

    left, right = matrices(a, stack, rows, inner), matrices(b, stack, inner, columns)
    labels = [*stack, *rows, *columns]
    found = build.matmul(left, right) if inner else build.multiply(left, right)
    return found.reshape(*(sizes[label] for label in labels)), labels
