"""RNN, GRU and LSTM, unrolled step by step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from operator import itemgetter

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.node import Item, Node, Table

TABLE = Table()
_SHARED = "activation_alpha activation_beta activations direction hidden_size layout"
_PARAMETERS = {
    "Sigmoid": (),
    "Tanh": (),
    "Relu": (),
    "Softsign": (),
    "LeakyRelu": ("alpha",),
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
}
_LENGTHS, _FIRST_STATE, _PEEPHOLES = 4, 5, 7
"""Places among the inputs."""

State = Sequence[Tensor]
"""The hidden values, and after them an LSTM's cells."""


@dataclass(frozen=True)
class _Function:
    name: str
    parameters: tuple[float, ...]
    clip: float

    def __call__(self, x: Tensor) -> Tensor:
        return build.activation(build.clip(x, -self.clip, self.clip), self.name, *self.parameters)


@dataclass(frozen=True)
class _Map:
    """Weights and biases, with a leading axis for the gates."""

    weights: Rounded
    bias: Rounded | None

    def __call__(self, x: Tensor, gates: slice = slice(None)) -> Tensor:
        """[gate, unit]"""
        weights = self.weights.moved(lambda values: np.concatenate(values[gates]))
        bias = self.bias and self.bias.moved(lambda values: values[gates].ravel())
        return build.dense(x, weights, bias).reshape(-1, self.weights.shape[1])


@dataclass(frozen=True)
class _Cell:
    """One direction of a layer."""

    of_input: _Map
    of_state: _Map
    functions: Sequence[_Function]
    peepholes: Rounded | None
    reset_last: bool

    def gates(self, x: Tensor, hidden: Tensor, which: slice = slice(None)) -> Tensor:
        return build.add(self.of_input(x, which), self.of_state(hidden, which))


def _rnn(cell: _Cell, x: Tensor, state: State) -> State:
    return [cell.functions[0](cell.gates(x, state[0])[0])]


def _gru(cell: _Cell, x: Tensor, state: State) -> State:
    (hidden,), (gate, squash), last = state, cell.functions, slice(2, 3)
    opened = gate(cell.gates(x, hidden, slice(2)))
    update, reset = opened[0], opened[1]
    if cell.reset_last:
        recalled = build.multiply(reset, cell.of_state(hidden, last))
    else:
        recalled = cell.of_state(build.multiply(reset, hidden), last)
    fresh = squash(build.add(cell.of_input(x, last), recalled)[0])
    if gate.name in ("Sigmoid", "HardSigmoid"):
        # One product is tighter than two. docs/float32.md shows that this covers both forms.
        return [build.add(fresh, build.multiply(update, build.subtract(hidden, fresh)))]
    kept = build.multiply(update, hidden)
    return [build.add(build.multiply(build.subtract(1.0, update), fresh), kept)]


def _lstm(cell: _Cell, x: Tensor, state: State) -> State:
    """The gates are stored as input, output, forget and candidate."""
    (hidden, memory), (gate, squash, emit) = state, cell.functions
    sums = cell.gates(x, hidden)
    together = gate(sums[:3]) if cell.peepholes is None else None

    def opened(place: int, seen: Tensor) -> Tensor:
        if together is not None:
            return together[place]
        assert cell.peepholes is not None
        peep = build.multiply(seen, cell.peepholes.moved(itemgetter(place)))
        return gate(build.add(sums[place], peep))

    written = build.multiply(opened(0, memory), squash(sums[3]))
    memory = build.add(build.multiply(opened(2, memory), memory), written)
    return [build.multiply(opened(1, memory), emit(memory)), memory]


@dataclass(frozen=True)
class _Kind:
    step: Callable[[_Cell, Tensor, State], State]
    gates: int
    states: int
    functions: list[str]
    """The defaults, for one direction."""


_KINDS = {
    "RNN": _Kind(_rnn, 1, 1, ["Tanh"]),
    "GRU": _Kind(_gru, 3, 1, ["Sigmoid", "Tanh"]),
    "LSTM": _Kind(_lstm, 4, 2, ["Sigmoid", "Tanh", "Tanh"]),
}


@TABLE.add("RNN", f"{_SHARED} clip")
@TABLE.add("GRU", f"{_SHARED} clip linear_before_reset")
@TABLE.add("LSTM", f"{_SHARED} input_forget")
def _layer(node: Node) -> list[Item]:
    """Each sample of the batch is run alone, for its own number of steps."""
    node.choice("input_forget", 0)
    if node.context.opset < 7:
        raise Unsupported(
            "before opset 7 its weights may be transposed; export it with a later one"
        )
    kind, batch_first = _KINDS[node.operator], node.choice("layout", 0, 1)
    direction = node.choice("direction", "forward", "reverse", "bidirectional")
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    cells = _cells(node, kind, len(backwards))

    def batch_major(place: int) -> Tensor:
        return node.tensor(place) if batch_first else node.tensor(place).transpose(1, 0, 2)

    x, size = batch_major(0), node.shape(2)[-1]
    batch, steps, _ = x.shape
    lengths = node.integers(_LENGTHS) or [steps] * batch
    if len(lengths) != batch or not 1 <= min(lengths) <= max(lengths) <= steps:
        raise Unsupported(f"its lengths {lengths[:8]} do not fit {batch} x {steps} steps")
    shape = (batch, len(cells), size)
    node.reserve((steps, *shape))
    starts = [
        batch_major(place) if node.has(place) else build.constant(x, np.zeros(shape))
        for place in range(_FIRST_STATE, _FIRST_STATE + kind.states)
    ]
    if any(start.shape != shape for start in starts):
        raise Unsupported(f"its first state does not fit (batch, directions, units) = {shape}")

    history: list[build.Value] = []
    ends: list[State] = []
    for sample, length in enumerate(lengths):
        for place, (cell, backward) in enumerate(zip(cells, backwards, strict=True)):
            state: State = [start[sample, place] for start in starts]
            hidden: list[build.Value] = [np.zeros(size)] * steps
            for step in range(length)[:: -1 if backward else 1]:
                state = kind.step(cell, x[sample, step], state)
                hidden[step] = state[0]
            history += hidden
            ends.append(state)
    every = build.concat(history, 0).reshape(batch, len(cells), steps, size)
    lasts = [build.concat(parts, 0).reshape(*shape) for parts in zip(*ends, strict=True)]
    if batch_first:
        return [every.transpose(0, 2, 1, 3), *lasts]
    return [every.transpose(2, 1, 0, 3), *(last.transpose(1, 0, 2) for last in lasts)]


def _cells(node: Node, kind: _Kind, count: int) -> list[_Cell]:
    size, gates = node.get("hidden_size", node.shape(2)[-1]), kind.gates
    functions, each = _functions(node, kind.functions * count), len(kind.functions)

    def stored(place: int, direction: int, *shape: int) -> Rounded:
        if node.shape(place)[0] != count:
            raise Unsupported(f"its input {place + 1} does not hold {count} direction(s)")
        return node.weights(place).moved(lambda values: values[direction].reshape(shape))

    def cell(at: int) -> _Cell:
        both = stored(3, at, 2, gates, size) if node.has(3) else None
        biases = [both and both.moved(itemgetter(side)) for side in (0, 1)]
        return _Cell(
            of_input=_Map(stored(1, at, gates, size, node.shape()[-1]), biases[0]),
            of_state=_Map(stored(2, at, gates, size, size), biases[1]),
            functions=functions[at * each : (at + 1) * each],
            peepholes=stored(_PEEPHOLES, at, 3, size) if node.has(_PEEPHOLES) else None,
            reset_last=bool(node.get("linear_before_reset", 0)),
        )

    return list(map(cell, range(count)))


def _functions(node: Node, defaults: list[str]) -> list[_Function]:
    """Each takes the parameters that it needs from the front of their lists."""
    names = [name.decode(errors="replace") for name in node.get("activations", [])] or defaults
    clip = node.get("clip", inf)
    if node.operator == "RNN" and len(names) == 2:  # The standard's default has two, in any case.
        names = names[: len(defaults)]
    if len(names) != len(defaults) or not clip > 0:
        raise Unsupported(f"it needs {len(defaults)} activations, and a positive clip if any")
    spellings = {name.lower(): name for name in _PARAMETERS}
    given = {key: list(node.get(f"activation_{key}", [])) for key in ("alpha", "beta")}
    found = []
    for stated in names:
        if (name := spellings.get(stated.lower())) is None:
            raise Unsupported(f"its activation {stated!r} is not supported")
        if not all(given[key] for key in _PARAMETERS[name]):
            raise Unsupported(f"runtimes differ on the defaults of its {name}; state them")
        found.append(_Function(name, tuple(given[key].pop(0) for key in _PARAMETERS[name]), clip))
    if any(function.parameters for function in found) and any(given.values()):
        raise Unsupported("it has more alphas or betas than its activations take")
    return found
