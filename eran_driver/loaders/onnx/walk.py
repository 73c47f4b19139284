"""Runs a graph on symbolic tensors, and collects every node that it cannot take."""

import collections
import dataclasses
import functools
import graphlib
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from math import prod
from typing import Any

import numpy as np

from eran_driver.loaders import limits
from eran_driver.loaders.build import Tensor
from eran_driver.loaders.formulas import Formula
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import (
    arithmetic,
    attention,
    einsum,
    enumerated,
    folding,
    integers,
    layers,
    loops,
    ml,
    normalisation,
    opsets,
    positions,
    proto,
    recurrent,
    resize,
    shapes,
    windows,
)
from eran_driver.loaders.onnx.node import (
    MALFORMED,
    Cases,
    Context,
    Fixed,
    Hidden,
    Item,
    Node,
    Operator,
)
from eran_driver.loaders.onnx.opsets import ML_DOMAIN, STANDARD_DOMAINS

OPERATORS = (
    arithmetic.TABLE
    | layers.TABLE
    | attention.TABLE
    | einsum.TABLE
    | integers.TABLE
    | normalisation.TABLE
    | shapes.TABLE
    | windows.TABLE
    | resize.TABLE
    | positions.TABLE
    | recurrent.TABLE
    | loops.TABLE
)

_NESTING = 32

Scope = MutableMapping[str, Item | None]
"""None stands for a constant that could not be computed."""


def run(node: Node, table: Mapping[str, Operator] = OPERATORS) -> Sequence[Item]:
    """The results of one of the table's operators."""
    return enumerated.run(node, lambda case: _run_plainly(case, table))


def _run_plainly(node: Node, table: Mapping[str, Operator]) -> Sequence[Item]:
    folds = node.constant and node.operator in folding.ELEMENTWISE
    found = folding.elementwise(node) if folds else table[node.operator].run(node)
    results = found if isinstance(found, Sequence) else [found]
    node.context.inherit_types(node.inputs[node.operator == "Where" :], results)
    return results


def label_of(message: Any) -> str:
    """How a message names a node."""
    return f"{message.op_type} {message.name or next(filter(None, message.output), '')!r}"


def reads(node: Any) -> Iterator[str]:
    """The values that a node reads, those within its subgraphs included."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from (output.name for output in attribute.g.output)
            for inner in attribute.g.node:
                yield from reads(inner)


def needed(nodes: Sequence[Any], outputs: Iterable[str]) -> tuple[list[Any], set[str]]:
    """The nodes behind the outputs, each after those that it reads, and the names that they use."""
    limits.require(len(nodes), limits.NODES, "nodes")
    makers: dict[str, int] = {}
    for place, node in enumerate(nodes):
        for name in filter(None, node.output):
            if makers.setdefault(name, place) != place:
                raise Unsupported(f"two nodes make the value {name!r}")
    names, earlier = set(outputs), dict[int, list[int]]()
    queue = [makers[name] for name in names if name in makers]
    for place in queue:
        if place not in earlier:
            used = list(reads(nodes[place]))
            names.update(used)
            earlier[place] = [makers[name] for name in used if name in makers]
            queue += earlier[place]
    order = sorted(earlier)
    if any(source >= place for place in order for source in earlier[place]):
        try:
            order = list(graphlib.TopologicalSorter({p: earlier[p] for p in order}).static_order())
        except graphlib.CycleError as error:
            member = label_of(nodes[error.args[1][0]])
            raise Unsupported(f"its graph has a cycle, through {member}") from None
    return [nodes[place] for place in order], names


class Walk:
    def __init__(self, model: Any, x: Tensor, dtype: np.dtype[Any], batch: int) -> None:
        self._model = model
        self._context = Context(x, dtype, opsets.imported(model), batch)
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._refusals: dict[str, str] = {}
        self._places: dict[str, int] = {}
        self._nodes = self._values = self._depth = 0
        self._scope: Scope = {}
        self._rectified: set[Item] = set()

    @property
    def tensors(self) -> dict[str, Tensor]:
        """After `outputs`: the values of the main graph that are neurons."""
        named = ((name, item) for name, item in self._scope.items() if name)
        return {name: item for name, item in named if isinstance(item, Tensor)}

    def outputs(self, feeds: Mapping[str, tuple[Tensor, np.dtype[Any]]]) -> list[Tensor]:
        """The graph's outputs. Raises one `Unsupported` that lists every refused node."""
        for name, (x, kind) in feeds.items():
            self._scope[name] = integers.typed_input(self._context, name, x, kind)
        found = self._graph(self._model.graph, self._scope, {})
        tensors = []
        for entry, item in zip(self._model.graph.output, found, strict=True):
            if isinstance(item, Fixed):
                raise Unsupported(f"its output {entry.name!r} does not depend on its input")
            tensors += [] if item is None else [self._resolved(item)]
        if self._refusals:
            refused = sorted(self._refusals, key=self._places.__getitem__)
            lines = "".join(f"\n  {label}: {self._refusals[label]}" for label in refused)
            raise Unsupported(
                f"{len(self._refusals)} node(s) cannot be analysed; export the model without "
                f"them (docs/networks.md lists what is supported):{lines}"
            )
        return tensors

    def _graph(self, graph: Any, scope: Scope, given: Mapping[str, Any]) -> list[Item | None]:
        outputs = [output.name for output in graph.output]
        _, names = needed(graph.node, outputs)
        for tensor in graph.initializer:
            if tensor.name in names:
                with limits.concerning(f"the weight {tensor.name!r}"):
                    scope[tensor.name] = Fixed(proto.array(tensor))
        return self._body(graph.node, outputs, scope, given)

    def _body(
        self, nodes: Sequence[Any], outputs: Sequence[str], scope: Scope, given: Mapping[str, Any]
    ) -> list[Item | None]:
        """Runs a graph or a function; `given` holds the attributes of the function's call."""
        self._depth += 1
        limits.require(self._depth, _NESTING, "levels of functions and subgraphs")
        order, names = needed(nodes, outputs)
        for message in order:
            self._nodes += 1
            limits.require(self._nodes, limits.NODES, "nodes")
            label = label_of(message)
            limits.require(self._values, limits.WEIGHTS, f"values, in the results before {label},")
            self._places.setdefault(label, self._nodes)
            results = self._step(message, label, scope, given)
            for place, output in enumerate(message.output):
                if (place >= len(results) or results[place] is ml.LABEL) and output in names:
                    self._refusals[label] = f"its output {place + 1} is not supported"
                scope[output] = results[place] if place < len(results) else None
        self._depth -= 1
        return [_look_up(scope, name) for name in outputs]

    def _step(
        self, message: Any, label: str, scope: Scope, given: Mapping[str, Any]
    ) -> Sequence[Item | None]:
        with limits.concerning(label):
            inputs = [_look_up(scope, name) if name else None for name in message.input]
        offered = {
            entry.name: given.get(entry.ref_attr_name) if entry.ref_attr_name else entry
            for entry in message.attribute
        }
        attributes = {name: entry for name, entry in offered.items() if entry is not None}
        if function := self._functions.get((message.domain, message.op_type, message.overload)):
            return self._call(function, message, inputs, attributes)
        standard = message.domain in STANDARD_DOMAINS
        if standard and message.op_type == "If" and inputs and isinstance(inputs[0], Fixed):
            branch = attributes.get("then_branch" if inputs[0].array.any() else "else_branch")
            if branch is not None:
                return self._graph(branch.g, collections.ChainMap({}, scope), given)
        try:
            if not standard and message.domain != ML_DOMAIN:
                raise Unsupported(f"operators of the domain {message.domain!r} are not supported")
            bodies = {
                name: functools.partial(self._round, entry.g, scope, given)
                for name, entry in attributes.items()
                if entry.HasField("g")
            }
            return self._operator(message, label, inputs, attributes, bodies)
        except Hidden:
            pass
        except MALFORMED as error:
            self._refusals[label] = _cause(error)
        varying = [item for item in inputs if isinstance(item, Tensor | Formula | Cases)]
        if not varying or message.op_type in ("Shape", "Size"):
            return [None] * len(message.output)
        for item in varying:
            self._resolved(item)
        return [self._stand_in() for _ in message.output]

    def _call(
        self, function: Any, message: Any, inputs: list[Item | None], attributes: dict[str, Any]
    ) -> list[Item | None]:
        """A function that the model defines. An input that the call omits is omitted inside."""
        pairs = zip(function.input, message.input, inputs, strict=False)
        scope: Scope = {inner: item for inner, outer, item in pairs if outer}
        omitted = set(function.input) - set(scope)
        body = type(function).FromString(function.SerializeToString())
        for node in body.node:
            node.input[:] = ["" if name in omitted else name for name in node.input]
        defaults = {entry.name: entry for entry in function.attribute_proto}
        outer = self._context
        self._context = dataclasses.replace(outer, opset=opsets.imported(function, outer.opset))
        found = self._body(body.node, function.output, scope, defaults | attributes)
        self._context = outer
        return found

    def _round(
        self, graph: Any, outer: Scope, given: Mapping[str, Any], inputs: Sequence[Item]
    ) -> list[Item]:
        """Runs the body of a loop once."""
        bound: Scope = dict(zip((entry.name for entry in graph.input), inputs, strict=True))
        found = self._graph(graph, collections.ChainMap(bound, outer), given)
        known = [item for item in found if item is not None and item not in self._context.hidden]
        if len(known) < len(found):
            raise Hidden
        context = self._context
        return [enumerated.settled(context, x) if isinstance(x, Cases) else x for x in known]

    def _operator(
        self,
        message: Any,
        label: str,
        inputs: list[Item | None],
        attributes: dict[str, Any],
        bodies: Mapping[str, loops.Body],
    ) -> Sequence[Item]:
        name, table = message.op_type, ml.TABLE if message.domain == ML_DOMAIN else OPERATORS
        if name not in table:
            raise Unsupported("the operator is not supported")
        if table is OPERATORS:
            opsets.require_known(name, self._context.opset)
        if unknown := sorted(map(str, set(attributes) - table[name].attributes)):
            raise Unsupported(f"its attribute {unknown[0]!r} is not supported")
        if any(item is None and source for item, source in zip(inputs, message.input, strict=True)):
            raise Hidden
        values = {key: proto.attribute(entry) for key, entry in attributes.items()} | {**bodies}
        self._context.input.draft.name = str(message.name or message.output[0])
        outputs = sum(map(bool, message.output)) if name != "Split" else len(message.output)
        results = run(Node(name, label, inputs, values, outputs, self._context), table)
        if name == "Relu" and isinstance(results[0], Fixed):
            self._rectified.update(results)
        if name == "Clip" and not self._rectified.isdisjoint(inputs[1:]):
            # onnxruntime's fusion of Relu with Clip drops the Relu even where it makes an end.
            self._context.input.draft.erratic = True
        if not self._context.hidden.isdisjoint(inputs):
            self._context.hidden.update(results)
        self._values += sum(prod(item.shape) for item in results)
        return results

    def _resolved(self, item: Tensor | Formula | Cases) -> Tensor:
        if isinstance(item, Cases):
            return enumerated.settled(self._context, item)
        try:
            return self._context.formulas.resolve(item)
        except MALFORMED as error:
            assert isinstance(item, Formula)
            self._refusals[item.label] = _cause(error)
        return self._stand_in()

    def _stand_in(self) -> Tensor:
        """Lets the nodes after a refused one be examined too."""
        found = self._context.input.reshape(-1)[0]
        self._context.hidden.add(found)
        return found


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, Unsupported) else f"it is malformed ({error})"


def _look_up(scope: Scope, name: str) -> Item | None:
    if name not in scope:
        raise Unsupported(f"it reads the value {name!r}, which nothing makes")
    return scope[name]
