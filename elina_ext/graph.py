"""The one form of a network: a list of nodes, each a flat vector computed from earlier ones.

Node 0 is an `Input`, `source` is a position in the list, and the last node is the output. Stored
numbers are float64. Where one differs from the true number (1/3, a decimal in a text file), the
node says by how much, and the engine's bounds cover the difference.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf, prod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

Grid = tuple[int, int, int]
"""Height, width and channels, with channels varying fastest. A plain vector is (1, 1, n).

Only `Conv` gives it a meaning. Elsewhere it affects speed alone: back-substitution keeps a row
as a patch for as long as it passes through nodes whose grids follow the image.
"""


@dataclass(frozen=True, eq=False)
class _Node:
    READS: ClassVar[tuple[str, ...]] = ("source",)
    """The fields that name a source."""

    limits: tuple[float, float] = field(default=(-inf, inf), kw_only=True)
    """A range that, as the maker vouches, no neuron leaves in exact arithmetic, on any input."""

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(getattr(self, name) for name in self.READS)

    @property
    def function(self) -> tuple[str, Sequence[float]] | None:
        """Where each neuron is a function of one other: its name, and the first's parameters."""
        return None

    def multiply_adds(self, size: int) -> int:
        """Of its weights, for one point, given its own size."""
        return 0

    def renumbered(self, place: Callable[[int], int]) -> Self:
        """This node, reading place(source) for each of its sources."""
        moved = {name: place(getattr(self, name)) for name in self.READS}
        return replace(self, **moved)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Input(_Node):
    READS = ()

    grid: Grid


@dataclass(frozen=True, eq=False, kw_only=True)
class Drift:
    """How a float32 runtime's numbers may differ from the true ones, where it computes them.

    Any of these may be infinite, which leaves the node with no float32 guarantee.
    """

    bias: Floats | None = None
    """Bounds |the runtime's - true| for each bias."""
    relative: float = 0.0
    absolute: float = 0.0
    """For every weight, that is at most relative * |stored| + absolute."""
    gain: float = 0.0
    """Bounds the product of any of the factors that make one weight or bias."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Affine(_Node):
    """What `Dense`, `Conv` and `Sparse` share."""

    source: int
    bias: Floats | None = None
    """One for each neuron (not each channel)."""
    bias_error: Floats | None = None
    """Bounds |true - stored| for each bias."""
    weight_error: float = 0.0
    """Bounds |true - stored| / |stored| for every weight."""
    drift: Drift = Drift()


@dataclass(frozen=True, eq=False, kw_only=True)
class Dense(Affine):
    weights: Floats
    """[outputs, inputs]"""

    def multiply_adds(self, size: int) -> int:
        return self.weights.size


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(Affine):
    """Output y reads input y * stride - pad + k * dilation on each axis, and zero outside."""

    filters: Floats
    """[kernel height, kernel width, input channels / groups, output channels]"""
    input_grid: Grid
    grid: Grid
    strides: tuple[int, int] = (1, 1)
    dilations: tuple[int, int] = (1, 1)
    pads: tuple[int, int] = (0, 0)
    """Top and left; `grid` settles the other two."""
    groups: int = 1

    def multiply_adds(self, size: int) -> int:
        return size * self.filters[..., 0].size


@dataclass(frozen=True, eq=False, kw_only=True)
class Sparse(Affine):
    """A matrix in compressed rows: scaling, shifting, reordering, padding, averaging.

    A chain of these that only rescales and reorders the input costs back-substitution nothing.
    """

    grid: Grid
    starts: Indices
    columns: Indices
    weights: Floats
    weight_tails: Floats | None = None
    bias_tails: Floats | None = None
    """Each true number is the stored one plus its tail, to within 2**-100 of the stored one."""

    def multiply_adds(self, size: int) -> int:
        return self.weights.size


@dataclass(frozen=True, eq=False, kw_only=True)
class Max(_Node):
    """Neuron i is the greatest of source[columns[starts[i] : starts[i + 1]]]."""

    source: int
    grid: Grid
    starts: Indices
    columns: Indices


@dataclass(frozen=True, eq=False)
class Sum(_Node):
    """Two nodes of one size, added neuron by neuron."""

    READS = ("left", "right")

    left: int
    right: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(_Node):
    """A batch of matrix products, whose entries are neurons of two nodes (or of one).

    Its neurons are the results, as [batch, rows, columns]. With one row, one column and one term
    in each, it multiplies element by element.
    """

    READS = ("left", "right")

    left: int
    right: int
    left_entries: Indices
    """[batch, rows, inner]"""
    right_entries: Indices
    """[batch, inner, columns]"""
    grid: Grid


@dataclass(frozen=True, eq=False)
class LogSoftmax(_Node):
    """x - log(sum of exp(x)), in each run of `members` consecutive neurons.

    Its bounds are tighter if the mean of each run has been taken from the source.
    """

    source: int
    members: int


@dataclass(frozen=True, eq=False)
class Probabilities(_Node):
    """A copy of a source whose neurons are not negative, and add up to 1 in each run.

    The maker vouches for that, as after Exp of a `LogSoftmax`, and later bounds make use of it.
    """

    source: int
    members: int


@dataclass(frozen=True, eq=False)
class Capped(_Node):
    """A copy of a source that, as the maker vouches, is nowhere larger in size than `cap`."""

    READS = ("source", "cap")

    source: int
    cap: int
    runtime_slack: float = inf
    """By how much that may fail on a float32 runtime."""


@dataclass(frozen=True)
class Spelling:
    """How a float32 runtime fares on the several operators that an activation stands for.

    For an input x in [lower, upper] it is off by at most absolute + relative * |x|.
    """

    lower: float
    upper: float
    absolute: float
    relative: float


@dataclass(frozen=True, eq=False)
class Activation(_Node):
    source: int
    name: str
    parameters: tuple[float, ...] | Floats = ()
    """One set for the whole node, or [neurons, parameters]."""
    spelling: Spelling | None = None

    @property
    def function(self) -> tuple[str, Sequence[float]]:
        return self.name, np.atleast_2d(self.parameters)[0].tolist()


Node = (
    Input
    | Dense
    | Conv
    | Sparse
    | Max
    | Sum
    | Activation
    | Product
    | LogSoftmax
    | Probabilities
    | Capped
)


def sizes(nodes: Sequence[Node]) -> list[int]:
    """The number of neurons in each node."""
    found: list[int] = []
    for node in nodes:
        if isinstance(node, Dense):
            found.append(len(node.weights))
        else:
            found.append(prod(node.grid) if hasattr(node, "grid") else found[node.sources[0]])
    return found
