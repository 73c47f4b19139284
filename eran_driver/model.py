"""A loaded network, whatever its file's format."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

import numpy as np

from elina_ext import graph
from elina_ext.graph import Floats, Indices
from eran_driver.errors import InputError
from eran_driver.tail import Tail

if TYPE_CHECKING:
    from elina_ext.core import Network

Layout = Literal["channels_first", "channels_last", "flat"]
Number = float | Fraction
"""Either stands for its exact value: pass Fraction("0.1307") for a decimal."""
Runtime = Callable[[Floats], Floats]
"""Runs points[count, inputs] on the model's own runtime, tail included: [count, outputs]."""


class Trace(NamedTuple):
    """What a runtime computed at some points."""

    hidden: dict[int, Floats]
    """Its values[count, size] of some of the model's nodes."""
    outputs: Floats


@dataclass(frozen=True)
class Traced:
    """A runtime that can show hidden values too."""

    run: Runtime
    trace: Callable[[Floats], Trace]

    def __call__(self, points: Floats) -> Floats:
        return self.run(points)


def traced(runtime: Runtime, points: Floats) -> Trace:
    return runtime.trace(points) if isinstance(runtime, Traced) else Trace({}, runtime(points))


def fed_by(
    runtime: Runtime | None, prepare: Callable[[Floats], Floats], nodes: int
) -> Runtime | None:
    """The runtime of a model behind so many new nodes, which compute `prepare`."""
    if runtime is None:
        return None

    def trace(points: Floats) -> Trace:
        inputs = prepare(points)
        hidden, outputs = traced(runtime, inputs)
        moved = {node + nodes: values for node, values in hidden.items()}
        return Trace({nodes: inputs} | moved, outputs)

    return Traced(lambda points: runtime(prepare(points)), trace)


@dataclass(frozen=True)
class Normalisation:
    """(x - mean) / std. Each has one value, one for each channel, or one for each input."""

    mean: tuple[Number, ...]
    std: tuple[Number, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    nodes: tuple[graph.Node, ...]
    """From the file's input to its output (or to the tail's logits), each flattened as it lies."""
    names: tuple[str, ...]
    """One for each node. Several nodes may come from one layer of the file, and share its name."""
    input_shape: tuple[int, ...]
    """Without the batch axis."""
    layout: Layout = "flat"
    """How the first convolution or pool reads the input or, failing that, what its shape shows."""
    channels: int | None = None
    """None if the layout is flat."""
    tail: Tail | None = None
    own_normalisation: Normalisation | None = None
    """What the graph does to its input. It is part of `nodes`; these values are for display."""
    declared_normalisation: Normalisation | None = None
    """What the file asks its reader to do to the input. It is not part of `nodes`."""
    runtime: Runtime | None = None
    index_inputs: Indices | None = None
    """The inputs that are read only after truncation, so that whole values stand for all."""
    integer_inputs: Indices | None = None
    """The inputs whose type has only whole values. Any other is read as the nearest of those."""
    classes: tuple[str, ...] | None = None
    """The file's names for its classes, in order. A model with one output has two."""
    notes: tuple[str, ...] = ()
    """Warnings for the user."""
    as_written: ClassVar[bool] = False
    """A proof must be about these very nodes, and not about an equal graph."""

    @cached_property
    def network(self) -> "Network":
        from elina_ext.core import Network

        return Network(self.nodes)

    @cached_property
    def sizes(self) -> list[int]:
        return graph.sizes(self.nodes)

    @property
    def inputs(self) -> int:
        return self.sizes[0]

    @property
    def outputs(self) -> int:
        return self.sizes[-1]

    @property
    def neurons(self) -> int:
        """As ERAN counts them: the outputs of activations and max-pools."""
        counted = (graph.Activation, graph.Max)
        pairs = zip(self.nodes, self.sizes, strict=True)
        return sum(size for node, size in pairs if isinstance(node, counted))

    @cached_property
    def multiply_adds(self) -> int:
        """Of the affine nodes, for one point."""
        pairs = zip(self.nodes, self.sizes, strict=True)
        return sum(node.multiply_adds(size) for node, size in pairs)

    @property
    def convolutional(self) -> bool:
        return any(isinstance(node, graph.Conv) for node in self.nodes)

    @property
    def planar(self) -> bool:
        """Whether an image goes in channel after channel, and not pixel after pixel."""
        if self.layout == "flat":
            return not self.convolutional
        return self.layout == "channels_first"

    def spread(self, count: int, what: str = "values") -> Indices:
        """For each input, which of `count` values is its own: one, per channel or per input."""
        per_channel = count > 0 and self.inputs % count == 0 and self.channels in (None, count)
        if count not in (1, self.inputs) and not per_channel:
            channels = f" in {self.channels} channel(s)" if self.channels else ""
            raise InputError(
                f"{count} {what} do not fit a network with {self.inputs} inputs{channels}: "
                "give one, one for each channel, or one for each input"
            )
        positions = np.arange(self.inputs)
        return positions // (self.inputs // count) if self.planar else positions % count

    def normalised(self, mean: Sequence[Number], std: Sequence[Number]) -> "Model":
        """This model behind an exact (x - mean) / std. Its nodes move two places down."""
        try:
            shifts, shift_errors, shift_tails = _nearest([-Fraction(value) for value in mean])
            scales, scale_errors, scale_tails = _nearest([1 / Fraction(value) for value in std])
        except (ArithmeticError, ValueError):
            raise InputError("each mean and std must be finite, and no std may be 0") from None
        if np.abs(scales).min(initial=1.0) < np.finfo(np.float64).tiny:
            raise InputError("a std is too large to divide by")
        mean_of, std_of = self.spread(len(mean), "means"), self.spread(len(std), "std values")
        shifts, scales = shifts[mean_of], scales[std_of]

        first = self.nodes[0]
        assert isinstance(first, graph.Input)
        starts = np.arange(self.inputs + 1)
        shift = graph.Sparse(
            source=0,
            grid=first.grid,
            starts=starts,
            columns=starts[:-1],
            weights=np.ones(self.inputs),
            bias=shifts,
            bias_error=shift_errors[mean_of] if shift_errors.any() else None,
            bias_tails=None if shift_tails is None else shift_tails[mean_of],
        )
        scale = graph.Sparse(
            source=1,
            grid=first.grid,
            starts=starts,
            columns=starts[:-1],
            weights=scales,
            weight_error=2.0**-52 if scale_errors.any() else 0.0,
            weight_tails=None if scale_tails is None else scale_tails[std_of],
        )
        later = (node.renumbered(lambda source: source + 2) for node in self.nodes[1:])
        return dataclasses.replace(
            self,
            nodes=(first, shift, scale, *later),
            names=(self.names[0], "mean", "std", *self.names[1:]),
            declared_normalisation=None,
            index_inputs=None,
            integer_inputs=None,
            runtime=fed_by(self.runtime, lambda points: (points + shifts) * scales, 2),
        )


def _nearest(exact: list[Fraction]) -> tuple[Floats, Floats, Floats | None]:
    """The nearest floats, bounds on how far they are, and their tails unless one is too small."""
    values = [float(number) for number in exact]
    pairs = list(zip(values, exact, strict=True))
    errors = [0.0 if value == number else math.ulp(value) for value, number in pairs]
    tails = np.array([float(number - Fraction(value)) for value, number in pairs])
    ordinary = all(number == 0 or abs(value) > 2.0**-900 for value, number in pairs)
    return np.array(values), np.array(errors), tails if ordinary else None
