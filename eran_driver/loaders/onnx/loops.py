"""Loop and Scan, unrolled, and the sequences that loops fill."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from operator import itemgetter

import numpy as np

from eran_driver.loaders import limits
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import shapes
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table

TABLE = Table()

Body = Callable[[Sequence[Item]], Sequence[Item]]
"""Runs a subgraph once. The walk puts one in the place of each attribute that is a graph."""
VARYING_COUNT = "its number of rounds depends on the input; export it with a constant one"


def _all_inputs(node: Node, first: int = 0) -> list[Item]:
    return [node.item(place) for place in range(first, len(node.inputs))]


@TABLE.add("Loop", "body")
def _loop(node: Node) -> list[Item]:
    body: Body = node.get("body")
    if any(node.has(place) and node.varies(place) for place in (0, 1)):
        raise Unsupported(VARYING_COUNT)
    state, rows = _all_inputs(node, 2), list[Sequence[Item]]()
    going: Item = node.fixed(1) if node.has(1) else Fixed(np.array(True))
    for turn in range(node.required(0)[0]) if node.has(0) else itertools.count():
        if not isinstance(going, Fixed):
            raise Unsupported(VARYING_COUNT)
        if not going.array.item():
            if not node.has(1):
                raise Unsupported(
                    "onnxruntime and the standard differ on whether its body may stop it; "
                    "give it a first condition"
                )
            break
        limits.require(turn + 1, limits.ROUNDS, "rounds of one loop")
        going, *results = body([Fixed(np.array(turn, np.int64)), going, *state])
        state, row = results[: len(state)], results[len(state) :]
        rows.append(row)
    return [*state, *(stacked(node, column, 0) for column in zip(*rows, strict=True))]


@TABLE.add(
    "Scan",
    "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
    "scan_output_directions",
)
def _scan(node: Node) -> list[Item]:
    if node.context.opset < 9:
        raise Unsupported("before opset 9 it has a batch axis; export it with a later one")
    body: Body = node.get("body")
    given, held = _all_inputs(node), len(node.inputs) - node.get("num_scan_inputs")

    def ways(side: str, count: int) -> list[tuple[int, int]]:
        """For each scanned value, its axis and the step along it."""
        axes, flips = (
            node.get(f"scan_{side}_{key}", [0] * count) for key in ("axes", "directions")
        )
        return [(axis, -1 if flip else 1) for axis, flip in zip(axes, flips, strict=True)]

    scanned = zip(range(held, len(given)), ways("input", len(given) - held), strict=True)
    columns = [unstacked(node, place, axis)[::step] for place, (axis, step) in scanned]
    state, rows = given[:held], []
    for slices in zip(*columns, strict=True):
        results = list(body([*state, *slices]))
        state, row = results[:held], results[held:]
        rows.append(row)
    made = list(zip(*rows, strict=True))
    pairs = zip(made, ways("output", len(made)), strict=True)
    return [*state, *(stacked(node, column[::step], axis) for column, (axis, step) in pairs)]


def unstacked(node: Node, place: int, axis: int) -> list[Item]:
    """The slices of one input."""
    rows = node.item(place).moved(lambda array: np.moveaxis(array, axis, 0))
    limits.require(rows.shape[0], limits.ROUNDS, "rounds of one loop")
    found: list[Item] = [rows.moved(itemgetter(at)) for at in range(rows.shape[0])]
    node.context.inherit_types([node.inputs[place]], found)
    return found


def stacked(node: Node, items: Sequence[Item], axis: int) -> Item:
    """Joined along a new axis."""
    each = dataclasses.replace(node, inputs=items)
    parts = [each.item(at).moved(lambda a: np.expand_dims(a, axis)) for at in range(len(items))]
    return _joined(node, parts, axis, items[0])


def _joined(node: Node, parts: Sequence[Item], axis: int, like: Item) -> Item:
    step = dataclasses.replace(node, inputs=parts, attributes={"axis": axis})
    found = shapes.TABLE["Concat"].run(step)
    assert not isinstance(found, Sequence)
    node.context.inherit_types([like], [found])
    return found


def members(node: Node) -> list[Item]:
    """Of the sequence that is the first input."""
    if node.item() not in node.context.sequences:
        raise Unsupported("its first input is not a sequence that the graph has made")
    return node.context.sequences[node.item()]


@TABLE.add("SequenceEmpty SequenceConstruct", "dtype")
def _new_sequence(node: Node) -> Item:
    return node.context.sequence(_all_inputs(node))


@TABLE.add("SequenceInsert")
def _insert(node: Node) -> Item:
    items = members(node)
    (place,) = node.integers(2) or [len(items)]
    if abs(place) > len(items):
        raise Unsupported(f"the place {place} is outside its sequence")
    return node.context.sequence([*items[:place], node.item(1), *items[place:]])


@TABLE.add("SequenceAt")
def _member(node: Node) -> Item:
    return members(node)[node.required(1)[0]]


@TABLE.add("SequenceLength")
def _length(node: Node) -> Item:
    return Fixed(np.array(len(members(node)), np.int64))


@TABLE.add("ConcatFromSequence", "axis new_axis")
def _concat(node: Node) -> Item:
    items, axis = members(node), node.get("axis")
    return (
        stacked(node, items, axis)
        if node.get("new_axis", 0)
        else _joined(node, items, axis, items[0])
    )
