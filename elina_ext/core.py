"""The engine as Python sees it. `include/elina_ext.h` states the contract of each call.

Every call releases the GIL. Bad arguments raise ValueError, and a reached `Stop` raises `Stopped`.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elina_ext import _nodes, graph
from elina_ext._call import Stopped, check, floats, pointer
from elina_ext._engine import ffi, lib
from elina_ext.clauses import Clauses
from elina_ext.graph import Floats, Indices
from elina_ext.regions import Region

__all__ = ["Analysis", "Bounds", "Network", "Options", "Stop", "Stopped", "available_kernels"]


def available_kernels() -> list[str]:
    """The kernels that this CPU can run, fastest first."""
    names = itertools.takewhile(bool, map(lib.el_kernel_name, itertools.count()))
    return [ffi.string(name).decode() for name in names]


class Stop:
    """Ends the calls that carry it in their options: after `seconds`, or on `request`."""

    def __init__(self, seconds: float = math.inf) -> None:
        made = ffi.new("el_stop **")
        check(lib.el_stop_new(seconds, made))
        self.handle = ffi.gc(made[0], lib.el_stop_free)

    def request(self) -> None:
        lib.el_stop_request(self.handle)

    @property
    def reached(self) -> bool:
        return bool(lib.el_stop_reached(self.handle))


@dataclass(frozen=True, kw_only=True)
class Options:
    parallel_lines: bool = False
    """DeepZ in place of DeepPoly."""
    min_slope: bool = False
    """ELU's `min_slope` lines in place of the tight ones."""
    flat_relu: bool = False
    """ReLU's lower line always has slope 0."""
    method: Literal["backward", "crown_ibp", "interval", "forward", "twofold"] = "backward"
    precision: Literal["auto", "float32", "float64"] = "auto"
    float32_runtime: bool = False
    """Bounds also hold for the network as a float32 runtime executes it."""
    threads: int = 1
    kernel: str | None = None
    stop: Stop | None = None
    hurry: Stop | None = None
    """Once it is reached, intervals bound the neurons that are left, and the pass still ends."""
    replayable: bool = False
    """Every bound is one that plain back-substitution finds with the same lines."""
    focused: bool = False
    """In `Network.bound`, intervals may bound the neurons that no row depends on, outputs too."""
    coarse: bool = False
    """A first dense layer may be multiplied in 16-bit integers: faster, and a little looser."""

    def __post_init__(self) -> None:
        if self.precision not in ("auto", "float32", "float64"):
            raise ValueError(f"precision must be auto, float32 or float64, not {self.precision!r}")
        if self.threads < 0:
            raise ValueError(f"threads must not be negative, and is {self.threads}")

    def for_engine(self) -> Any:
        """An `el_options *`, valid while these options live."""
        made = ffi.new("el_options *")
        made.relaxation = (
            lib.EL_RELAX_PARALLEL * self.parallel_lines
            | lib.EL_RELAX_MIN_SLOPE * self.min_slope
            | lib.EL_RELAX_FLAT * self.flat_relu
            | lib.EL_RELAX_COARSE * self.coarse
        )
        made.method = getattr(lib, f"EL_METHOD_{self.method.upper()}")
        made.precision = getattr(lib, f"EL_{self.precision.upper()}")
        made.float32_runtime = self.float32_runtime
        made.threads = self.threads
        if self.kernel is not None:
            made.kernel = lib.el_kernel_name(available_kernels().index(self.kernel))
        if self.stop is not None:
            made.stop = self.stop.handle
        if self.hurry is not None:
            made.hurry = self.hurry.handle
        made.replayable = self.replayable
        made.focused = self.focused
        return made


DEFAULTS = Options()


@dataclass(frozen=True)
class Bounds:
    """What `Network.bound` found; the first axis is the query."""

    margins: Floats
    """Lower bounds on row . output + offset."""
    lower: Floats
    upper: Floats
    """Bounds on the outputs; infinite if they were not asked for."""
    seconds: Floats
    undefined: Indices
    """The first node that may be undefined, or that a float32 runtime may fail in; else 0."""
    slopes: NDArray[np.float32]
    """[count, the network's `reported` neurons, 2]: of the lines below and above each."""


class Network:
    """An immutable network with its weights packed. Threads may share it."""

    def __init__(self, nodes: Sequence[graph.Node], *, report_slopes: bool = False) -> None:
        self.handle = _nodes.build(nodes)
        self.sizes: list[int] = [
            lib.el_network_node_size(self.handle, node) for node in range(len(nodes))
        ]
        self.inputs, self.outputs = self.sizes[0], self.sizes[-1]
        functions = [isinstance(node, graph.Activation) and report_slopes for node in nodes]
        self.reported = sum(itertools.compress(self.sizes, functions))

    def evaluate(self, points: ArrayLike, options: Options = DEFAULTS) -> Floats:
        """The outputs at points[count, inputs], in plain arithmetic."""
        return self._run(floats(points, -1, self.inputs), None, None, options)

    def replay(
        self, known: Mapping[int, ArrayLike], options: Options = DEFAULTS
    ) -> tuple[dict[int, Floats], Floats]:
        """What each known node computes from the known nodes before it, and then the outputs.

        `known` holds another run's values[count, size] of some nodes, the input among them.
        """
        count = len(floats(known[0], -1, self.inputs))
        found = {at: floats(part, count, self.sizes[at]).copy() for at, part in known.items()}
        arrays = [pointer(found.get(node)) for node in range(len(self.sizes))]
        outputs = np.empty((count, self.outputs))
        check(lib.el_replay(self.handle, options.for_engine(), count, arrays, pointer(outputs)))
        return found, outputs

    def gradient(
        self, points: ArrayLike, rows: ArrayLike, options: Options = DEFAULTS
    ) -> tuple[Floats, Floats]:
        """The outputs, and the gradient of rows[i] . output at each points[i]."""
        points = floats(points, -1, self.inputs)
        gradients = np.empty_like(points)
        outputs = self._run(points, floats(rows, len(points), self.outputs), gradients, options)
        return outputs, gradients

    def _run(
        self, points: Floats, rows: Floats | None, gradients: Floats | None, options: Options
    ) -> Floats:
        outputs = np.empty((len(points), self.outputs))
        arrays = map(pointer, (points, outputs, rows, gradients))
        check(lib.el_evaluate(self.handle, options.for_engine(), len(points), *arrays))
        return outputs

    def bound(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        rows: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        options: Options = DEFAULTS,
        *,
        outputs: bool = True,
    ) -> Bounds:
        """Analyses the boxes lower[count, inputs] to upper, each with rows[count, r, outputs].

        A box of zero width gives a sound enclosure at a point.
        """
        lower = floats(lower, -1, self.inputs)
        upper = floats(upper, len(lower), self.inputs)
        if rows is None:
            rows = np.empty((len(lower), 0, self.outputs))
        clauses = Clauses.of_matrix(floats(rows, len(lower), -1, self.outputs), offsets)
        boxes = [Region.box(*ends) for ends in zip(lower, upper, strict=True)]
        return self.bound_regions(boxes, clauses, options, outputs=outputs)

    def bound_regions(
        self,
        regions: Sequence[Region],
        clauses: Clauses,
        options: Options = DEFAULTS,
        *,
        outputs: bool = True,
    ) -> Bounds:
        """Analyses each region, with its own rows of a batch of clauses."""
        count = len(regions)
        wanted = clauses.for_engine(count)
        widest = np.full((count, self.outputs), np.inf)
        margins = np.empty((count, wanted.row_count))
        slopes = np.zeros((count, self.reported, 2), np.float32)
        found = Bounds(margins, -widest, widest, np.empty(count), np.zeros(count, np.intp), slopes)
        ends = (found.lower, found.upper) if outputs else (None, None)
        arrays = [pointer(array) for array in (margins, *ends, found.seconds)]
        arrays.append(ffi.from_buffer("size_t[]", found.undefined))
        arrays.append(ffi.from_buffer("float[]", slopes) if slopes.size else ffi.NULL)
        handles = ffi.new("el_region const *[]", [region.handle for region in regions])
        queries = ffi.new("el_queries *", (count, handles, wanted[0]))
        answers = ffi.new("el_answers *", arrays)
        check(lib.el_bound(self.handle, options.for_engine(), queries, answers))
        return found


class Analysis:
    """One region, or the box between two ends, with questions about any node.

    It is for one thread at a time.
    """

    def __init__(
        self,
        network: Network,
        lower: ArrayLike | Region,
        upper: ArrayLike = (),
        options: Options = DEFAULTS,
    ) -> None:
        self._network, self._options = network, options
        self._region = lower if isinstance(lower, Region) else Region.box(lower, upper)
        made = ffi.new("el_analysis **")
        check(lib.el_analysis_new(network.handle, options.for_engine(), self._region.handle, made))
        self._handle = ffi.gc(made[0], lib.el_analysis_free)

    def _locate(self, node: int) -> tuple[int, int]:
        """The position and size of a node, which may be counted from the end."""
        return range(len(self._network.sizes))[node], self._network.sizes[node]

    def bounds(self, node: int = -1) -> tuple[Floats, Floats]:
        node, size = self._locate(node)
        lower, upper = np.empty(size), np.empty(size)
        check(lib.el_analysis_bounds(self._handle, node, pointer(lower), pointer(upper)))
        return lower, upper

    def minimise(self, rows: ArrayLike, node: int = -1) -> Floats:
        """Lower bounds on rows[r] . node."""
        node, size = self._locate(node)
        rows = floats(rows, -1, size)
        least = np.empty(len(rows))
        check(
            lib.el_analysis_minimise(self._handle, node, len(rows), pointer(rows), pointer(least))
        )
        return least

    def linear(self, rows: ArrayLike, node: int = -1, target: int = 0) -> tuple[Floats, Floats]:
        """Planes with slopes[r] . target + intercepts[r] <= rows[r] . node over the region."""
        node, size = self._locate(node)
        target, width = self._locate(target)
        rows = floats(rows, -1, size)
        slopes, intercepts = np.empty((len(rows), width)), np.empty(len(rows))
        arrays = map(pointer, (rows, slopes, intercepts))
        check(lib.el_analysis_linear(self._handle, node, target, len(rows), *arrays))
        return slopes, intercepts
