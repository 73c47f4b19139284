"""One node, as the code for its operator sees it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elina_ext.graph import Floats, Indices
from eran_driver.loaders import build, limits
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.formulas import Formula, Formulas, Operand
from eran_driver.loaders.limits import Unsupported


@dataclass(frozen=True, eq=False)
class Fixed:
    """A constant of the graph, in its own type."""

    array: NDArray[Any]
    error: float = 0.0
    """Bounds |exact - array| / |array|, for one computed from others. It may be infinite."""
    drift: Floats | None = None
    """For such a one, bounds |any runtime's value - array|, element by element."""
    settled: bool = True
    """Whether the file's types leave a runtime no choice about its value."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def exact(self) -> bool:
        return not self.error and self.drift is None

    def moved(self, move: Callable[[NDArray[Any]], Any]) -> "Fixed":
        """After any numpy operation that only moves, drops or repeats elements."""
        drift = None if self.drift is None else np.asarray(move(self.drift))
        return Fixed(np.asarray(move(self.array)), self.error, drift, self.settled)

    def for_layer(self) -> build.Constant:
        if not self.error < 0.5:
            raise Unsupported("a constant that it reads is lost in the rounding of its subgraph")
        if self.exact:
            return self.array
        return Rounded(self.array.astype(np.float64), self.error, self.drift)


@dataclass(frozen=True, eq=False)
class Cases:
    """A value, perhaps of another shape, for each setting of some indices."""

    which: Indices
    """The case of each setting. The last axis belongs to the first of `Context.indices`."""
    values: Sequence[Fixed | Tensor | None]
    """None where a runtime fails."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """That of the most cases."""
        shapes = Counter(value.shape for value in self.values if value is not None)
        return max(shapes, key=lambda shape: (prod(shape) > 0, shapes[shape]))


Item = Fixed | Tensor | Formula | Cases

MALFORMED = (ValueError, IndexError, TypeError, AttributeError, ArithmeticError)
"""How numpy and Python answer shapes, axes and attributes that make no sense."""


class Hidden(Exception):
    """The node cannot be examined further, for it needs the shape of a refused node's result."""


@dataclass(frozen=True)
class Context:
    """What all the nodes of a model share."""

    input: Tensor
    dtype: np.dtype[Any]
    """The input's."""
    opset: int
    batch: int
    """The fixed batch of the file, where one sample of it is analysed; otherwise 1."""
    formulas: Formulas = field(default_factory=Formulas)
    sequences: dict[Item, list[Item]] = field(default_factory=dict)
    """The tensors of each sequence, under the empty constant that stands for it."""
    hidden: set[Item] = field(default_factory=set)
    """Stand-ins for what follows a refused node. Their shapes mean nothing."""
    types: dict[Item, np.dtype[Any]] = field(default_factory=dict)
    """Of the values that are computed from the input."""
    indices: dict[tuple[int, int], int] = field(default_factory=dict)
    """For each node and neuron that is enumerated, the number of its values."""
    makers: dict[Item, "Node"] = field(default_factory=dict)
    """Of the short lists of integers that are computed from indices."""

    def type_of(self, item: Item) -> np.dtype[Any]:
        return item.array.dtype if isinstance(item, Fixed) else self.types.get(item, self.dtype)

    def sequence(self, items: Sequence[Item]) -> Fixed:
        """The empty constant that stands for these tensors."""
        limits.require(len(items), limits.ROUNDS, "tensors in one sequence")
        handle = Fixed(np.empty(0))
        self.sequences[handle] = list(items)
        return handle

    def inherit_types(self, inputs: Sequence[Item | None], results: Sequence[Item]) -> None:
        """Results that were given no type have that of the first real input."""
        kinds = [self.type_of(item) for item in inputs if item is not None]
        for item in results:
            if not isinstance(item, Fixed) and item is not self.input:
                self.types.setdefault(item, next((k for k in kinds if k.kind == "f"), kinds[0]))


@dataclass(frozen=True)
class Node:
    operator: str
    label: str
    inputs: Sequence[Item | None]
    attributes: dict[str, Any]
    outputs: int
    context: Context

    def has(self, place: int) -> bool:
        return place < len(self.inputs) and self.inputs[place] is not None

    def _input(self, place: int) -> Item:
        found = self.inputs[place] if self.has(place) else None
        if found is None:
            raise Unsupported(f"its input {place + 1} is missing")
        return found

    def shape(self, place: int = 0) -> tuple[int, ...]:
        if self._input(place) in self.context.hidden:
            raise Hidden
        return self._input(place).shape

    def item(self, place: int = 0) -> Fixed | Tensor:
        self.shape(place)
        found = self._input(place)
        assert not isinstance(found, Cases)
        if not isinstance(found, Formula):
            return found
        built = self.context.formulas.resolve(found)
        self.context.inherit_types([found], [built])
        return built

    def varies(self, place: int) -> bool:
        return not isinstance(self._input(place), Fixed)

    def value(self, place: int = 0) -> build.Value:
        found = self.item(place)
        return found.for_layer() if isinstance(found, Fixed) else found

    def operand(self, place: int = 0) -> Operand:
        """An input of an elementwise operator. Where all are constant, the first is a tensor."""
        found = self._input(place)
        assert not isinstance(found, Cases)
        if place == 0 and self.constant:
            return self.tensor()
        return found.for_layer() if isinstance(found, Fixed) else found

    def tensor(self, place: int = 0) -> Tensor:
        """An input as neurons, even if it is constant."""
        found = self.item(place)
        if isinstance(found, Tensor):
            return found
        if found.array.dtype not in (np.float32, np.float64):
            raise Unsupported(f"it is not supported on constants of the type {found.array.dtype}")
        return build.constant(self.context.input, found.for_layer())

    def type(self, place: int = 0) -> np.dtype[Any]:
        return self.context.type_of(self._input(place))

    def fixed(self, place: int) -> Fixed:
        found = self._input(place)
        if not isinstance(found, Fixed):
            raise Unsupported(f"its input {place + 1} must be constant, but depends on the input")
        return found

    def weights(self, place: int) -> Rounded:
        return build.rounding.rounded(self.fixed(place).for_layer())

    @property
    def constant(self) -> bool:
        return all(item is None or isinstance(item, Fixed) for item in self.inputs)

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute, which is required if it has no default. A float default is a float32."""
        if name in self.attributes:
            return self.attributes[name]
        if default is None:
            raise Unsupported(f"its attribute {name!r} is missing")
        return float(np.float32(default)) if isinstance(default, float) else default

    def choice(self, name: str, *known: Any) -> Any:
        """An attribute with a few known values, the default first."""
        found = self.get(name, known[0])
        if found not in known:
            raise Unsupported(f"{name}={found!r} is not supported")
        return found

    def integers(self, place: int, name: str = "") -> list[int] | None:
        """A list that is an input or, in older opsets, an attribute."""
        if self.has(place):
            limits.require(self.fixed(place).array.size, limits.NODES, "entries in a list")
            return [int(number) for number in self.fixed(place).array.ravel()]
        found = self.attributes.get(name)
        return None if found is None else [int(number) for number in found]

    def required(self, place: int, name: str = "") -> list[int]:
        found = self.integers(place, name)
        if found is None:
            raise Unsupported(f"its input {place + 1} is missing")
        return found

    def axis(self, default: int | None = None) -> int:
        """The `axis` attribute, counted from 0 in the first input."""
        return range(len(self.shape()))[int(self.get("axis", default))]

    def reserve(self, shape: Sequence[int]) -> None:
        """Refuses a result of this shape if it is too large."""
        limit = limits.LINKS if self.constant else limits.LAYER_NEURONS
        limits.require(prod(shape), limit, "values in its result")

    def apply(self, operator: str, *operands: Operand) -> Tensor | Formula:
        return self.context.formulas.apply(operator, *operands, label=self.label)


Run = Callable[[Node], Item | Sequence[Item]]


@dataclass(frozen=True)
class Operator:
    run: Run
    attributes: frozenset[str]
    """Any other is refused."""


class Table(dict[str, Operator]):
    """Operators by name."""

    def add(self, names: str, attributes: str = "") -> Callable[[Run], Run]:
        def register(run: Run) -> Run:
            self.update(dict.fromkeys(names.split(), Operator(run, frozenset(attributes.split()))))
            return run

        return register
