"""Subgraphs whose shapes depend on an index, such as a slice at a position that is an input.

Such a subgraph is folded once for each value of its indices. Where a layer reads its result, that
becomes a sum over the cases, each times whether it holds.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from elina_ext import graph
from eran_driver.loaders import build, limits
from eran_driver.loaders.build import Rounded, Tensor, indices
from eran_driver.loaders.build.tensor import ABSENT
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import folding, integers, shapes
from eran_driver.loaders.onnx.node import MALFORMED, Cases, Context, Fixed, Item, Node

Run = Callable[[Node], Sequence[Item]]

_JOINT_VALUES = 2**20
_CASES = 2**13
"""Of one node. Each is a fold of its own, of some 50 microseconds."""
_REPLAYED = 8
"""A longer list of integers is no position, so its own making is not followed."""
_MOVES = frozenset({*shapes.TABLE, "Range", "ScatterND"})
"""These round nothing."""


def run(node: Node, plainly: Run) -> Sequence[Item]:
    """The results of any node. `plainly` runs one that has no cases among its inputs."""
    places = range(len(node.inputs))
    whole = [integers.is_integer(node, place) for place in places]
    if node.operator == "Slice" and any(whole[1:]):
        return _folded(node, plainly, max(node.shape(), default=0))
    if any(isinstance(item, Cases) for item in node.inputs):
        known = all(item is None or isinstance(item, Fixed | Cases) for item in node.inputs)
        exact = all(not node.has(place) or node.type(place).kind != "f" for place in places)
        if known and (node.operator in _MOVES or (exact and node.operator in folding.ELEMENTWISE)):
            return _folded(node, plainly, 0)
        inputs = [settled(node.context, x) if isinstance(x, Cases) else x for x in node.inputs]
        node = dataclasses.replace(node, inputs=inputs)
    if not any(whole):
        return plainly(node)
    integers.require_known(node)
    results = [integers.checked(node, item) for item in plainly(node)]
    node.context.inherit_types(node.inputs, results)
    varying = [place for place in places if node.has(place) and node.varies(place)]
    short = all(whole[place] and prod(node.shape(place)) <= _REPLAYED for place in varying)
    if short and len(results) == 1 and _derives(node, results[0]):
        node.context.makers[results[0]] = node
    return results


def _derives(node: Node, result: Item) -> bool:
    """Whether the node can be folded, and does more than pick among indices that stand alone."""
    first = node.inputs[0]
    if result is first or node.operator not in _MOVES | folding.ELEMENTWISE:
        return False
    picks = isinstance(first, Tensor) and isinstance(result, Tensor) and first.node == result.node
    return not picks or first in node.context.makers


def _cases_of(node: Node, place: int, plainly: Run, most: int) -> Cases:
    """An input as cases. An index that is new takes the values from 0 to `most`."""
    item, context = node.inputs[place], node.context
    if isinstance(item, Cases):
        return item
    if item is None or not integers.is_integer(node, place):
        return Cases(np.zeros((), np.intp), [node.item(place) if node.has(place) else None])
    if item in context.makers:
        return _folded(context.makers[item], plainly, most)[0]
    x = node.tensor(place)
    limits.require(x.size, _REPLAYED, "indices in one list")
    axes, counts = [], []
    for neuron in x.index.flat:
        key = x.source, int(neuron)
        counts.append(context.indices.setdefault(key, max(most, 1) + 1))
        axes.append(list(context.indices).index(key))
    limits.require(prod(counts), _CASES, "joint values of its indices")
    grids = [np.arange(n).reshape(-1, *[1] * axis) for n, axis in zip(counts, axes, strict=True)]
    lists = itertools.product(*map(range, counts))
    values = [Fixed(np.array(each, node.type(place)).reshape(x.shape)) for each in lists]
    return Cases(np.ravel_multi_index(np.broadcast_arrays(*grids), counts), values)


def _folded(node: Node, plainly: Run, most: int) -> list[Cases]:
    parts = [_cases_of(node, place, plainly, most) for place in range(len(node.inputs))]
    joint = np.broadcast_shapes(*(part.which.shape for part in parts))
    limits.require(prod(joint), _JOINT_VALUES, "joint values of its indices")
    which, choices = np.zeros((), np.intp), np.zeros((1, 0), np.intp)
    for part in parts:  # Only the combinations of the parts' cases that occur.
        codes = which * len(part.values) + part.which
        occurring, which = np.unique(codes, return_inverse=True)
        earlier, own = np.divmod(occurring, len(part.values))
        which, choices = which.reshape(codes.shape), np.column_stack([choices[earlier], own])
    limits.require(len(choices), _CASES, "cases of its indices")
    outcomes: list[Sequence[Item | None]] = []
    fault: Exception = Unsupported("it fails at every value of its indices")
    held = 0
    for choice in choices:
        inputs = [part.values[case] for part, case in zip(parts, choice, strict=True)]
        outcomes.append([None] * node.outputs)
        try:
            if all(item is not None or not node.has(at) for at, item in enumerate(inputs)):
                outcomes[-1] = plainly(dataclasses.replace(node, inputs=inputs))
        except MALFORMED as error:
            fault = error
        held += sum(prod(item.shape) for item in outcomes[-1] if item is not None)
        limits.require(held, limits.WEIGHTS // 4, "values in the cases of its indices")
    if all(outcome[0] is None for outcome in outcomes):
        raise fault
    found = [_merged(which, values) for values in zip(*outcomes, strict=False)]
    for cases in found:
        node.context.types[cases] = node.context.type_of(next(filter(None, cases.values)))
    return found


def _merged(which: np.ndarray, values: Sequence[Any]) -> Cases:
    """With equal constants as one case."""
    places: dict[Any, tuple[int, Any]] = {}
    moved = []
    for value in values:
        plain = isinstance(value, Fixed) and value.exact
        key = (value.shape, value.array.tobytes()) if plain else value
        moved.append(places.setdefault(key, (len(places), value))[0])
    return Cases(np.array(moved)[which], [value for _, value in places.values()])


def settled(context: Context, cases: Cases) -> Tensor:
    """As neurons. The network is undefined in a case that fails, or that has an unusual shape."""
    usable = np.array([value is not None and value.shape == cases.shape for value in cases.values])
    values: list[Any] = list(itertools.compress(cases.values, usable))
    holds = _holding(context, np.where(usable, usable.cumsum() - 1, ABSENT)[cases.which])
    if all(isinstance(value, Tensor) for value in values):
        rows = build.concat([value.reshape(1, -1) for value in values], 0)
        found = build.matmul(holds, rows).reshape(*cases.shape)
    elif all(isinstance(value, Fixed) and value.exact for value in values):
        found = _table(holds, [value.array.ravel() for value in values]).reshape(*cases.shape)
    else:
        raise Unsupported("it selects from a constant that is computed with rounding")
    context.types[found] = context.type_of(cases)
    return found


def _holding(context: Context, which: np.ndarray) -> Tensor:
    """For each case, whether the indices give it. They must give one."""
    joint = build.constant(context.input, np.ones(1))
    for ((node, neuron), count), axis in zip(
        context.indices.items(), range(-1, -which.ndim - 1, -1), strict=False
    ):
        if which.shape[axis] == 1:
            continue
        index = indices.within(Tensor(joint.draft, node, np.array(neuron)), 0, count - 1)
        which, kinds = np.unique(which, axis=axis, return_inverse=True)
        alike = _sums(indices.one_hot(index, range(count)), kinds.ravel(), which.shape[axis])
        joint = build.multiply(alike[:, None], joint).reshape(-1)
    totals = _sums(joint, which.ravel() + 1, which.max() + 2)
    # The first is that of the cases that fail. As it is zero, adding it changes nothing.
    return build.add(totals[1:], indices.within(totals[:1], 0, 0))


def _sums(x: Tensor, owners: np.ndarray, count: int) -> Tensor:
    """For each of `count` owners, the sum of its elements of x."""
    return _weighted(
        x, owners, np.arange(len(owners)), Rounded(np.ones(len(owners))), np.zeros(count)
    )


def _table(holds: Tensor, rows: list[np.ndarray]) -> Tensor:
    """The first row, plus the changes that the case makes to it: for a patch, they are few."""
    base = build.rounding.rounded(rows[0]).values
    changed = [np.flatnonzero(row != base) for row in rows]
    limits.require(sum(map(len, changed)), limits.LINKS, "links in one layer")
    places = np.concatenate(changed)
    new = np.concatenate([row[at] for row, at in zip(rows, changed, strict=True)])
    cases = np.arange(len(rows)).repeat([len(at) for at in changed])
    return _weighted(holds, places, cases, build.rounding.total(new, -base[places]), base)


def _weighted(
    x: Tensor, results: np.ndarray, terms: np.ndarray, weights: Rounded, bias: np.ndarray
) -> Tensor:
    """bias[r], plus weights[t] * x[terms[t]] for each t with results[t] = r."""
    order = np.argsort(results, kind="stable")
    starts = np.searchsorted(results[order], np.arange(len(bias) + 1))
    node = graph.Sparse(
        source=x.source,
        grid=(1, 1, len(bias)),
        starts=starts,
        columns=x.index[terms[order]],
        weights=weights.values[order],
        weight_error=weights.error,
        bias=bias,
    )
    return Tensor(x.draft, x.draft.extend([node]), np.arange(len(bias)))
