"""Turns a flat graph into a `Model`, or lists every node that it cannot take."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import tensorflow as tf

from eran_driver.loaders import build, limits
from eran_driver.loaders.choices import Choices
from eran_driver.loaders.feeds import fitted_feeds, integer_places, real_type, start
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.integers import typed_input
from eran_driver.loaders.onnx.loops import VARYING_COUNT
from eran_driver.loaders.onnx.node import Context, Fixed, Item, Node
from eran_driver.loaders.tensorflow import flat, fusions, images, lists, operators, runtime
from eran_driver.model import Model

OPERATIONS = operators.TABLE | images.TABLE | lists.TABLE
_LOOPS, _BRANCHES = ("While", "StatelessWhile"), ("If", "StatelessIf")
_INPUT_TYPES = (tf.float32, tf.float64, tf.bool, tf.uint8, tf.int8, tf.int16, tf.int32, tf.int64)
_MALFORMED = (ValueError, LookupError, TypeError, ArithmeticError)
"""How numpy and Python answer shapes, axes and attributes that make no sense."""


def translate(frozen: flat.Frozen, choices: Choices) -> Model:
    ports = _inputs(frozen, choices.input_size)
    if frozen.runner:  # Keras has been traced with the chosen shape.
        choices = Choices()
    names, kinds = [port.name for port in ports], list(map(_type, ports))
    feeds, _, notes = fitted_feeds(names, kinds, list(map(_stated_shape, ports)), choices)
    x, parts = start(feeds)
    context = Context(x, real_type(feeds), operators.OPSET, 1)
    given = {
        feed.name: typed_input(context, feed.name, part, feed.dtype)
        for feed, part in zip(feeds, parts, strict=True)
    }
    walk = _Walk(frozen, context, given)
    output = walk.output()
    # The values inside a function cannot be fetched from the graph that calls it.
    values = {
        key: value for key, value in walk.tensors.items() if not frozen.runner or "//" not in key[0]
    }
    with limits.concerning(f"its output {frozen.output[0]!r}"):
        model, taps = build.finish_with_taps(output, values)
    frozen = dataclasses.replace(frozen, nodes=walk.unrolled)
    indexed = any(getattr(node, "name", None) == "Within" for node in model.nodes)
    return dataclasses.replace(
        model,
        runtime=runtime.start(frozen, feeds, taps, indexed=indexed),
        notes=(*notes, *frozen.notes),
        integer_inputs=integer_places(feeds),
    )


def _inputs(frozen: flat.Frozen, size: int | None) -> Sequence[flat.Node]:
    """Where only one input is read, the others count only if the data has room for them."""
    used = {n.name for n in frozen.nodes if n.op == "Placeholder"} - frozen.values.keys()
    declared = [port for port in frozen.inputs if port.op == "Placeholder"]
    unfed = used - {port.name for port in declared}
    switches = [p.name for p in declared if p.name in used and not p.attributes["shape"].shape.dim]
    if unfed or not used or (len(used) > 1 and switches):
        names = ", ".join(map(repr, sorted(unfed or switches)[:8]))
        raise Unsupported(
            f"its output {frozen.output[0]!r} depends on "
            + (f"placeholders that are no shaped inputs ({names})" if used else "no input")
            + "; export the graph for inference, without its loss, optimiser or dropout rate"
        )
    axes = (port.attributes["shape"].shape.dim for port in declared)
    total = sum(prod(max(axis.size, 1) for axis in each) for each in axes)
    return declared if len(used) > 1 or total == size else [p for p in declared if p.name in used]


def _type(port: flat.Node) -> np.dtype[Any]:
    number = getattr(port.attributes.get("dtype"), "type", None)
    kind = next((kind for kind in _INPUT_TYPES if kind.as_datatype_enum == number), None)
    if kind is None:
        raise Unsupported(f"its input {port.name!r} must be float32, float64 or an integer")
    found: np.dtype[Any] = np.dtype(kind.as_numpy_dtype)
    return found


def _stated_shape(port: flat.Node) -> list[int] | None:
    """With 0 for each open axis."""
    shape = port.attributes["shape"].shape
    if any(axis.size == 0 for axis in shape.dim):
        raise Unsupported(f"its input {port.name!r} is empty")
    # Before TensorFlow 1.2, a placeholder of unknown shape was saved as one without axes.
    return [max(axis.size, 0) for axis in shape.dim] or None


class _Walk:
    def __init__(self, frozen: flat.Frozen, context: Context, inputs: Mapping[str, Item]) -> None:
        self._frozen, self._context, self._inputs = frozen, context, inputs
        self._nodes: dict[str, flat.Node] = {}
        self._items: dict[flat.Output, Item] = {}
        self._skipped: set[str] = set()
        """The nodes that are refused, or read one that is."""
        self._refusals: dict[str, str] = {}
        self._constants = 0

    @property
    def tensors(self) -> dict[flat.Output, build.Tensor]:
        """After `output`: the results that are neurons."""
        return {key: item for key, item in self._items.items() if isinstance(item, build.Tensor)}

    @property
    def unrolled(self) -> list[flat.Node]:
        """After `output`: the graph in order, with the rounds of each loop in its place."""
        return list(self._nodes.values())

    def output(self) -> build.Tensor:
        end = flat.Node(self._frozen.output[0], "(output)", [self._frozen.output])
        for node in [*self._frozen.nodes, end]:
            self._visit(node)
        if self._refusals:
            lines = "".join(f"\n  {label}: {why}" for label, why in self._refusals.items())
            raise Unsupported(
                f"{len(self._refusals)} node(s) cannot be analysed; export the model without "
                f"them (docs/formats.md lists what is supported):{lines}"
            )
        found = self._items[end.name, 0]
        if not isinstance(found, build.Tensor):
            raise Unsupported(f"its output {end.name!r} does not depend on its input")
        return found

    def _visit(self, node: flat.Node) -> None:
        label, found = f"{node.op} {node.name!r}", None
        try:
            if node.op in (*_LOOPS, *_BRANCHES) and self._is_reached(node):
                results = self._loop(node) if node.op in _LOOPS else self._branch(node)
                node = flat.Node(node.name, "IdentityN", results)
            if node.op != "(output)" and self._nodes.setdefault(node.name, node) is not node:
                raise Unsupported("the graph is damaged: another node has this name")
            found = self._run(node, label)
        except _MALFORMED as error:
            known = isinstance(error, Unsupported)
            self._refusals[label] = str(error) if known else f"it is malformed ({error})"
        if found is None:
            self._skipped.add(node.name)
        for place, item in enumerate(found or ()):
            self._items[node.name, place] = item
            if isinstance(item, Fixed) and item.array.base is None and node.op in OPERATIONS:
                self._constants += item.array.size
        limits.require(self._constants, 2 * limits.WEIGHTS, "constants")
        limits.require(len(self._nodes), limits.NODES, "nodes")

    def _is_reached(self, node: flat.Node) -> bool:
        return not any(name in self._skipped for name, _ in node.inputs)

    def _call(
        self, node: flat.Node, key: str, turn: int, inputs: list[flat.Output]
    ) -> list[flat.Output]:
        """Visits one call of a loop's or a branch's function, and returns its results."""
        *steps, end = flat.called(node, key, f"{node.name}//{key}_{turn}", inputs)
        for step in (*steps, end):
            self._visit(step)
        return end.inputs

    def _holds(self, condition: flat.Output, otherwise: str) -> bool:
        """A condition that a refused node hides ends a loop, and picks either branch."""
        if condition[0] in self._skipped:
            return False
        if not isinstance(found := self._items[condition], Fixed):
            raise Unsupported(otherwise)
        return bool(found.array.reshape(()))

    def _loop(self, node: flat.Node) -> list[flat.Output]:
        state, refused = node.inputs, len(self._refusals)
        for turn in itertools.count():
            (going,) = self._call(node, "cond", turn, state)
            if len(self._refusals) > refused or not self._holds(going, VARYING_COUNT):
                break
            limits.require(turn + 1, limits.ROUNDS, "rounds of one loop")
            state = self._call(node, "body", turn, state)
        return state

    def _branch(self, node: flat.Node) -> list[flat.Output]:
        taken = self._holds(node.inputs[0], "its condition depends on the input")
        return self._call(node, "then_branch" if taken else "else_branch", 0, node.inputs[1:])

    def _run(self, node: flat.Node, label: str) -> Sequence[Item] | None:
        if node.name in self._frozen.values:
            return [_numbers(self._frozen.values[node.name])]
        if node.op == "Const":
            return [self._constant(node.attributes["value"].tensor)]
        if node.op in ("Placeholder", "NoOp"):
            return [self._inputs[node.name]] if node.op == "Placeholder" else []
        if node.op in OPERATIONS:
            _refuse_unread_attributes(node)
        elif node.op not in (*flat.IDENTITIES, *_LOOPS, *_BRANCHES, "(output)"):
            raise Unsupported("the operation is not supported")
        if not self._is_reached(node):
            return None
        for name, place in set(node.inputs) - self._items.keys():
            raise Unsupported(f"it reads result {place + 1} of {name!r}, which is not supported")
        node = fusions.fused(node, self._nodes, self._items)
        inputs = [self._items[source] for source in node.inputs]
        if node.op in flat.IDENTITIES:
            return inputs
        self._context.input.draft.name = node.name.replace("//", "/")
        attributes = {key: _decoded(value) for key, value in node.attributes.items()}
        step = Node(node.op, label, inputs, attributes, 1, self._context)
        found = OPERATIONS[node.op].run(step) if node.op in OPERATIONS else step.item()
        results = found if isinstance(found, Sequence) else [found]
        self._context.inherit_types(inputs, results)
        return results

    def _constant(self, tensor: Any) -> Fixed:
        size = prod(abs(axis.size) for axis in tensor.tensor_shape.dim)
        limits.require(size, limits.WEIGHTS, "weights")
        self._constants += size
        return _numbers(tf.make_ndarray(tensor))


def _numbers(array: Any) -> Fixed:
    if array.dtype.kind not in "fiub":
        raise Unsupported(f"it holds values of the type {array.dtype}")
    return Fixed(array)


def _refuse_unread_attributes(node: flat.Node) -> None:
    """Types aside, an attribute that the operation's code does not read must have its default."""
    defaults = flat.defaults(node.op)
    for key, value in node.attributes.items():
        read = key in OPERATIONS[node.op].attributes or value.HasField("type")
        if not read and value != defaults.get(key):
            raise Unsupported(f"its attribute {key!r} is not supported")


def _decoded(value: Any) -> Any:
    match value.WhichOneof("value"):
        case "list":
            return list(value.list.i)
        case "s":
            return value.s.decode()
        case "type":
            return tf.as_dtype(value.type).as_numpy_dtype
        case kind:
            return getattr(value, kind)
