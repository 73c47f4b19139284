"""A TensorFlow graph with its function calls expanded."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from numpy.typing import NDArray
from tensorflow.python.framework import op_def_registry

from eran_driver.loaders import limits
from eran_driver.loaders.limits import Unsupported

Output = tuple[str, int]
"""A node's name, and which of its results."""

Runner = Callable[[Mapping[str, Any]], Sequence[Any]]
"""From the placeholders' values to the output, followed by some other results."""

VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
IDENTITIES = (
    "CheckNumerics",
    "EnsureShape",
    "Identity",
    "IdentityN",
    "PlaceholderWithDefault",
    "PreventGradient",
    "ReadVariableOp",
    "Snapshot",
    "StopGradient",
)
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_DEEPEST_CALL = 64


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    inputs: list[Output]
    attributes: dict[str, Any] = field(default_factory=dict)
    """`AttrValue`s, with the defaults filled in."""
    after: list[str] = field(default_factory=list)
    """The nodes that must run first, for their effects."""
    functions: Mapping[str, Any] = field(default_factory=dict)
    """Those that its attributes may name, as a loop's do."""


@dataclass(frozen=True)
class Frozen:
    nodes: list[Node]
    """Those that the output needs, each after its inputs."""
    output: Output
    values: dict[str, NDArray[Any]] = field(default_factory=dict)
    """What the variables hold, by node."""
    inputs: Sequence[Node] = ()
    """The placeholders that the file declares as inputs, in its order."""
    runner: Callable[[Sequence[Output]], Runner] | None = None
    """Starts one that gives these results too, if there is a better one than running `nodes`."""
    notes: tuple[str, ...] = ()


def output_of(reference: str) -> Output:
    name, _, place = reference.partition(":")
    if place and not (place.isascii() and place.isdigit() and len(place) < 9):
        raise Unsupported(f"the graph is damaged: it refers to {reference!r}")
    return name, int(place or 0)


def flatten(graph_def: Any) -> dict[str, Node]:
    """Each call becomes an IdentityN of the function's results, which come in as new nodes."""
    expansion = _Expansion({f.signature.name: f for f in graph_def.library.function})
    for message in graph_def.node:
        expansion.add(message, "", output_of, 0)
    return expansion.nodes


def called(owner: Node, key: str, name: str, inputs: list[Output]) -> list[Node]:
    """One call of the function that an attribute names, in order. The last node has its results."""
    expansion, wanted = _Expansion(owner.functions), owner.attributes[key].func.name
    if wanted not in owner.functions:
        raise Unsupported(f"the graph is damaged: it has no function {wanted!r}")
    expansion.call(owner.functions[wanted], name, inputs, [], name.count("//"))
    outside = {source: Node(source, "NoOp", []) for source, _ in inputs}
    return [node for node in needed(outside | expansion.nodes, [name]) if node.name not in outside]


class _Expansion:
    def __init__(self, functions: Mapping[str, Any]) -> None:
        self._functions = functions
        self.nodes: dict[str, Node] = {}

    def add(self, message: Any, prefix: str, resolve: Callable[[str], Output], depth: int) -> None:
        name, op = prefix + message.name, message.op
        attributes = _attributes(message)
        inputs = [resolve(text) for text in message.input if not text.startswith("^")]
        after = [resolve(text[1:])[0] for text in message.input if text.startswith("^")]
        callee = self._functions.get(message.attr["f"].func.name if op in _CALLS else op)
        if callee is None:
            self._keep(Node(name, op, inputs, attributes, after, self._functions))
        else:
            self.call(callee, name, inputs, after, depth)

    def call(
        self, function: Any, name: str, inputs: list[Output], after: list[str], depth: int
    ) -> None:
        limits.require(depth + 1, _DEEPEST_CALL, "nested function calls")
        inner = _scope(function, f"{name}//", inputs)
        for part in function.node_def:
            self.add(part, f"{name}//", inner, depth + 1)
        results = [inner(function.ret[result.name]) for result in function.signature.output_arg]
        effects = [inner(effect)[0] for effect in function.control_ret.values()]
        self._keep(Node(name, "IdentityN", results, {}, after + effects))

    def _keep(self, node: Node) -> None:
        if node.name in self.nodes:
            raise Unsupported(f"the graph is damaged: two nodes are named {node.name!r}")
        limits.require(len(self.nodes) + 1, limits.NODES, "nodes")
        self.nodes[node.name] = node


def defaults(op: str) -> dict[str, Any]:
    known = getattr(op_def_registry.get(op), "attr", ())
    return {item.name: item.default_value for item in known if item.HasField("default_value")}


def _attributes(message: Any) -> dict[str, Any]:
    """Those that begin with an underscore are hints on where and how to run."""
    return defaults(message.op) | {k: value for k, value in message.attr.items() if k[:1] != "_"}


def _scope(function: Any, prefix: str, given: list[Output]) -> Callable[[str], Output]:
    """Inside a function, a reference is an argument, or node:result:place."""
    names = [argument.name for argument in function.signature.input_arg]
    if len(names) != len(given):
        raise Unsupported(f"the graph is damaged: a call does not fit {function.signature.name!r}")
    arguments = dict(zip(names, given, strict=True))
    ops = {message.name: message.op for message in function.node_def}

    def resolve(reference: str) -> Output:
        name, _, rest = reference.partition(":")
        if name in arguments:
            return arguments[name]
        result, _, place = rest.partition(":")
        declared = getattr(op_def_registry.get(ops.get(name, "")), "output_arg", ())
        # No operation that is read has a list of results before another result.
        first = next((i for i, item in enumerate(declared) if item.name == result), 0)
        return prefix + name, first + output_of(f":{place}")[1]

    return resolve


def needed(nodes: dict[str, Node], roots: Iterable[str]) -> list[Node]:
    """The nodes that must run for the roots, in order. Assertions change no value, and stay out."""
    earlier: dict[str, list[str]] = {}
    waiting = list(roots)
    while waiting:
        name = waiting.pop()
        if name not in nodes:
            raise Unsupported(f"the graph is damaged: it has no node {name!r}")
        if name not in earlier:
            node = nodes[name]
            effects = [one for one in node.after if one not in nodes or nodes[one].op != "Assert"]
            earlier[name] = [source for source, _ in node.inputs] + effects
            waiting += earlier[name]
    try:
        return [nodes[name] for name in TopologicalSorter(earlier).static_order()]
    except CycleError as error:
        raise Unsupported(
            f"the graph has a loop of TensorFlow 1's kind, through {error.args[1][0]!r}; give a "
            "SavedModel of TensorFlow 2, or freeze it with lower_control_flow=False"
        ) from None


def origin(nodes: dict[str, Node], output: Output) -> tuple[Node, int]:
    """Looks through identities. The output must have been through `needed`."""
    node, place = nodes[output[0]], output[1]
    while node.op in IDENTITIES and place < len(node.inputs):
        name, place = node.inputs[place]
        node = nodes[name]
    return node, place
