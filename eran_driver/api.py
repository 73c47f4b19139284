"""The public Python API. docs/api.md has examples, which the tests run."""

import contextlib
import math
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVarTuple

import numpy as np
from numpy.typing import ArrayLike

from elina_ext.environment import default_environment
from elina_ext.graph import Floats, Indices
from elina_ext.images import Frame
from eran_driver import loaders
from eran_driver.errors import InputError
from eran_driver.model import Model, Normalisation
from eran_driver.samples.lookup import resolve_network
from eran_driver.samples.samples import Samples, class_numbers
from eran_driver.specs.form import Box, Case, Property
from eran_driver.specs.numbers import quotient
from eran_driver.verify import prepare, regions
from eran_driver.verify.confirm import evaluate
from eran_driver.verify.enclose import engine_options
from eran_driver.verify.layers import LayerBounds as LayerBounds
from eran_driver.verify.layers import analysis, layer_bounds
from eran_driver.verify.radius import certified_radii
from eran_driver.verify.ranges import output_ranges
from eran_driver.verify.result import Result
from eran_driver.verify.robustness import Neighbourhoods, verify_samples
from eran_driver.verify.schedule import Results
from eran_driver.verify.settings import Settings
from eran_driver.verify.workers import heartbeat

if TYPE_CHECKING:
    from eran_driver.certify.calls import Certifier

Condition = tuple[ArrayLike, float]
"""(row, offset) stands for row . outputs + offset > 0."""
Progress = Callable[[int, int], object]
"""Is told how many of a call's results are in, and how many there will be."""
Exact = float | Fraction | str
"""A float stands for its own value, and a text such as "2/255" for what it says."""
Folder = str | os.PathLike[str]

_Ts = TypeVarTuple("_Ts")
_Origin = tuple[object, Model, Normalisation, Mapping[str, object]]
_DEFAULTS = Settings()


@dataclass(frozen=True, eq=False)
class Bounds:
    """Proved bounds, which it unpacks to, and the values that were met if any were sought."""

    lower: Floats
    upper: Floats
    reached_lower: Floats | None = None
    reached_upper: Floats | None = None

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.lower, self.upper))


@dataclass(frozen=True, eq=False)
class LinearBounds:
    """lower_slopes @ x + lower_offsets <= outputs <= upper_slopes @ x + upper_offsets."""

    lower_slopes: Floats
    lower_offsets: Floats
    upper_slopes: Floats
    upper_offsets: Floats


@default_environment()
def load(
    source: object,
    example: object = None,
    *,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    input_shape: Sequence[int] | None = None,
    output_name: str | Sequence[str] | None = None,
) -> "Network":
    """Reads a network from a path, an `onnx.ModelProto`, a Keras model or a PyTorch module.

    A module needs an `example` batch of inputs, or an `input_shape`.
    With `mean` or `std` it receives (x - mean) / std, unless its graph already normalises.
    """
    if isinstance(source, str | os.PathLike):
        source = resolve_network(os.fspath(source))
    model = loaders.load(source, example=example, input_shape=input_shape, output_name=output_name)
    lists = (None if part is None else _array(part, "mean or std").ravel() for part in (mean, std))
    given = prepare.explicit(*(None if part is None else part.tolist() for part in lists))
    notes = list(model.notes)
    if given is not None and model.own_normalisation is not None:
        notes.append("the graph normalises its own input, so mean and std are ignored")
    for note in notes:
        warnings.warn(note, stacklevel=3)  # One level is the decorator.
    rule = prepare.choose(model, given, None)
    chosen = {"input_shape": input_shape, "output_name": output_name}
    if isinstance(source, Path):
        source = source.absolute()
    elif type(source).__name__ != "ModelProto":
        source = None  # The checker cannot read it, so it need not be kept alive.
    return Network(prepare.apply(model, rule), (source, model, rule, chosen))


class Network:
    """Made by `load`. It never changes, and threads may share it.

    An input is flat or has `input_shape`. Outputs, bounds and counterexamples are flat.
    """

    def __init__(self, model: Model, origin: _Origin | None = None) -> None:
        self._model, self._origin = model, origin
        self._engine = model.network

    @cached_property
    def _certifier(self) -> "Certifier":
        from eran_driver.certify.calls import Certifier

        if self._origin is None:
            raise InputError("certificates need a network that load() made")
        return Certifier.of_earlier(*self._origin)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Without the batch axis."""
        return self._model.input_shape

    @property
    def outputs(self) -> int:
        return self._model.outputs

    @default_environment()
    def evaluate(self, inputs: ArrayLike) -> Floats:
        """The outputs [count, outputs] for a batch of inputs, in plain float64 arithmetic."""
        return evaluate(self._model, self._batch(inputs), engine_options(_DEFAULTS))

    @default_environment()
    def verify(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        wanted: int | Sequence[Sequence[Condition]],
        settings: Settings = _DEFAULTS,
        *,
        certificate: Folder | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """Proves on a box that class `wanted` wins, or that each clause has a true condition."""
        box = self._box(lower, upper)
        claim = (
            int(wanted)
            if isinstance(wanted, int | np.integer)
            else conditions(wanted, self.outputs)
        )
        if certificate is not None:
            return _alone(progress, self._certifier.box, box, claim, settings, certificate)
        if isinstance(claim, int):
            return _alone(progress, regions.verify_class, self._model, box, claim, settings)
        return _alone(progress, regions.verify_case, self._model, Case(box, claim), settings)

    @default_environment()
    def verify_vnnlib(
        self,
        path: str | os.PathLike[str],
        settings: Settings = _DEFAULTS,
        *,
        certificate: Folder | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """`verified` is VNN-COMP's unsat, and `unsafe` its sat."""
        from eran_driver.compose.query import read_query

        if certificate is not None:
            return _alone(progress, self._certifier.vnnlib, path, settings, certificate)
        started = time.monotonic()
        model, asked = read_query(os.fspath(path), self._model)
        return _alone(
            progress,
            regions.verify_specification,
            model,
            asked,
            settings,
            time.monotonic() - started,
        )

    @default_environment()
    def verify_samples(
        self,
        inputs: ArrayLike,
        labels: ArrayLike | None,
        epsilon: ArrayLike | Exact | None = None,
        settings: Settings = _DEFAULTS,
        *,
        clip: bool = True,
        targets: ArrayLike | None = None,
        lp_norm: float = math.inf,
        feature_radii: ArrayLike | None = None,
        threshold: Exact | None = None,
        tolerance: Exact | None = None,
        transform: str | None = None,
        certificate: Folder | None = None,
        progress: Progress | None = None,
    ) -> list[Result]:
        """Proves that each input keeps its label within `epsilon`: one radius, or one each.

        The inputs are taken as they are. `clip` keeps the regions within [0, 1]. Each
        radius is a multiple of the `feature_radii`. With a `tolerance`, the labels may be None.
        With a `transform`, such as "Rotation(-10,10)", the radius is noise on the source image.
        """
        verify: Callable[..., Results] = partial(verify_samples, self._model)
        if certificate is not None:
            self._certifier.refuse(tolerance=tolerance, transform=transform)
            verify = partial(self._certifier.samples, folder=certificate)
        asked = self._neighbourhoods(inputs, None if tolerance is not None else labels, clip)
        asked = _asking(asked, labels, lp_norm, feature_radii, threshold, tolerance)
        if targets is not None:
            asked = replace(asked, targets=_classes(targets, "targets", len(asked.samples)))
        if transform is not None:
            asked = self._of_images(asked, inputs, transform)
        elif epsilon is None:
            raise InputError("give epsilon, or a transform")
        each = np.asarray(0 if epsilon is None else epsilon, dtype=object)
        radii = [_exact(one, "epsilon") for one in each.ravel()]
        found = verify(asked, radii if each.ndim else radii[0], settings)
        return _gathered(found, len(asked.samples), progress)

    @default_environment()
    def certified_radius(
        self,
        inputs: ArrayLike,
        labels: ArrayLike | None,
        settings: Settings = _DEFAULTS,
        *,
        clip: bool = True,
        limit: Exact = 1.0,
        lp_norm: float = math.inf,
        feature_radii: ArrayLike | None = None,
        threshold: Exact | None = None,
        tolerance: Exact | None = None,
        transform: str | None = None,
        noise: Exact = 0,
        progress: Progress | None = None,
    ) -> list[Result]:
        """Finds each input's `proved_radius` and `broken_radius`, up to `limit`.

        With a `transform` they are shares of its ranges, and `noise` is on the source image.
        """
        asked = self._neighbourhoods(inputs, None if tolerance is not None else labels, clip)
        asked = _asking(asked, labels, lp_norm, feature_radii, threshold, tolerance)
        largest, beside = _exact(limit, "limit"), _exact(noise, "noise")
        if transform is not None and largest > 1:
            raise InputError("with a transform, limit is a share of its ranges, and at most 1")
        if transform is not None:
            asked = self._of_images(asked, inputs, transform, beside)
        elif beside:
            raise InputError("noise goes with a transform")
        found = certified_radii(self._model, asked, largest, settings)
        return _gathered(found, len(asked.samples), progress)

    @default_environment()
    def verify_spatial(
        self,
        inputs: ArrayLike,
        labels: ArrayLike,
        delta: Exact,
        settings: Settings = _DEFAULTS,
        *,
        t_norm: float = math.inf,
        gamma: Exact = math.inf,
        progress: Progress | None = None,
    ) -> list[Result]:
        """Proves that each image keeps its label when every pixel moves by up to `delta` pixels.

        The moves of neighbours differ by at most `gamma`.
        """
        from eran_driver.geometric.asked import Deformed
        from eran_driver.geometric.flows import Flows

        smooth = None if gamma == math.inf else _exact(gamma, "gamma")
        flows = Flows(str(t_norm).removesuffix(".0"), _exact(delta, "delta"), smooth)
        values = self._batch(inputs)
        plain = self._neighbourhoods(values, labels, bool(((values >= 0) & (values <= 1)).all()))
        asked = Deformed.around(plain, frame=self._frame(plain, inputs), flows=flows)
        found = verify_samples(self._model, asked, flows.delta, settings)
        return _gathered(found, len(asked.samples), progress)

    @default_environment()
    def bounds(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        rows: ArrayLike | None = None,
        settings: Settings | None = None,
        *,
        progress: Progress | None = None,
    ) -> Bounds:
        """Bounds `rows @ outputs`, or the outputs, over one box or a batch of them.

        They are as tight as the settings make them. A batch may have a matrix for each box.
        """
        low, high = (_array(end, "a box") for end in (lower, upper))
        batch = low.size != self._model.inputs or (low.ndim > len(self.input_shape))
        boxes = Box.exact(*(self._batch(end if batch else end[None]) for end in (low, high)))
        count, matrix = len(boxes.lower), None if rows is None else _array(rows, "rows")
        if matrix is not None:
            matrix = np.atleast_2d(matrix)
            if matrix.shape[-1] != self.outputs or matrix.shape[:-2] not in ((), (count,)):
                raise InputError(
                    f"got rows of shape {matrix.shape}, but they need (rows, {self.outputs}), "
                    f"or ({count}, rows, {self.outputs}) for a matrix a box"
                )
        each = [boxes[at] for at in range(count)]
        found = _gathered(
            output_ranges(self._model, each, settings or _DEFAULTS, matrix), count, progress
        )
        width = self.outputs if matrix is None else matrix.shape[-2]
        names = [field.name for field in fields(Bounds)]
        names = names[: 4 if found and found[0].reached_lower is not None else 2]
        shape = (count, width) if batch else (width,)
        return Bounds(*(np.reshape([getattr(one, name) for one in found], shape) for name in names))

    @default_environment()
    def layer_bounds(
        self, lower: ArrayLike, upper: ArrayLike, settings: Settings = _DEFAULTS
    ) -> list[LayerBounds]:
        """Bounds over a box on every step of the network, from the input to the outputs."""
        return layer_bounds(self._model, self._box(lower, upper), settings)

    @default_environment()
    def linear_bounds(
        self, lower: ArrayLike, upper: ArrayLike, settings: Settings = _DEFAULTS
    ) -> LinearBounds:
        """Planes below and above each output over a box; before a final Softmax, its logits."""
        each = np.eye(self.outputs)
        planes = analysis(self._model, self._box(lower, upper), settings)
        slopes, offsets = planes.linear(np.vstack([each, -each]))
        count = self.outputs
        return LinearBounds(slopes[:count], offsets[:count], -slopes[count:], -offsets[count:])

    def _batch(self, inputs: ArrayLike) -> Floats:
        values, model = _array(inputs, "an input"), self._model
        have, want = (
            [n for n in shape if n != 1] for shape in (values.shape[1:], self.input_shape)
        )
        fits = have == want or (math.prod(have) == model.inputs and 1 in (len(have), len(want)))
        if not (values.ndim and fits):
            raise InputError(
                f"got inputs of shape {values.shape[1:]}, but the network takes "
                f"{self.input_shape}, or {model.inputs} flat values"
            )
        return values.reshape(len(values), model.inputs)

    def _frame(self, asked: Neighbourhoods, inputs: ArrayLike) -> Frame:
        from eran_driver.geometric.frames import frame_of

        return frame_of(self._model, replace(asked.samples, shape=np.shape(inputs)[1:]))

    def _of_images(
        self, asked: Neighbourhoods, inputs: ArrayLike, text: str, noise: Fraction | None = None
    ) -> Neighbourhoods:
        from eran_driver.geometric.asked import transformed
        from eran_driver.geometric.transform import parse

        return transformed(asked, self._frame(asked, inputs), parse(str(text), "transform"), noise)

    def _box(self, lower: ArrayLike, upper: ArrayLike) -> Box:
        return Box.exact(*(self._batch(_array(end, "a box")[None])[0] for end in (lower, upper)))

    def _neighbourhoods(
        self, inputs: ArrayLike, labels: ArrayLike | None, clip: bool
    ) -> Neighbourhoods:
        values = self._batch(inputs)
        if clip and values.size and not (values.min() >= 0 and values.max() <= 1):
            raise InputError(
                f"the inputs run from {values.min():g} to {values.max():g}, outside [0, 1]; "
                "divide pixels by 255, or pass clip=False"
            )
        count = len(values)
        classes = np.zeros(count, np.intp) if labels is None else _classes(labels, "labels", count)
        return Neighbourhoods(Samples(values, classes, self.input_shape, False, clip))


def _classes(given: ArrayLike, name: str, count: int) -> Indices:
    numbers = _array(given, name)
    if numbers.shape != (count,):
        raise InputError(f"got {name} of shape {numbers.shape} for {count} inputs")
    return class_numbers(numbers, name).astype(np.intp)


def _asking(
    asked: Neighbourhoods,
    labels: ArrayLike | None,
    lp_norm: float,
    feature_radii: ArrayLike | None,
    threshold: Exact | None,
    tolerance: Exact | None,
) -> Neighbourhoods:
    if labels is None and tolerance is None:
        raise InputError("give labels or, for regression, a tolerance")
    if lp_norm not in (1, 2, math.inf):
        raise InputError(f"lp_norm is {lp_norm!r}; choose 1, 2 or math.inf")
    if feature_radii is not None:
        radii, size = _array(feature_radii, "feature_radii").ravel(), asked.samples.values.shape[1]
        if len(radii) != size or (radii < 0).any():
            raise InputError(f"feature_radii needs {size} numbers, each 0 or more")
        asked = replace(asked, feature_radii=(radii, radii))
    return replace(
        asked,
        norm=None if lp_norm == math.inf else int(lp_norm),
        threshold=None if threshold is None else _exact(threshold, "threshold"),
        tolerance=None if tolerance is None else _exact(tolerance, "tolerance"),
    )


def _gathered(results: Results, total: int, progress: Progress | None) -> list[Result]:
    """An exception in the callback stops the work."""
    found: list[Result] = []

    def report() -> None:
        if progress is not None:
            progress(len(found), total)

    earlier = heartbeat.set(progress and report)
    try:
        with contextlib.closing(results):
            for result in results:
                found.append(result)
                report()
    finally:
        heartbeat.reset(earlier)
    return found


def _alone(progress: Progress | None, query: Callable[[*_Ts], Result], *arguments: *_Ts) -> Result:
    def results() -> Results:
        yield query(*arguments)

    return _gathered(results(), 1, progress)[0]


def _exact(value: object, name: str) -> Fraction:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, str):
            return quotient(value)
        exact = value if isinstance(value, Fraction) else Fraction(float(value))  # type: ignore[arg-type]
        float(exact)
        return exact
    raise InputError(f"{name} holds {value!r}, which is NaN, infinity or no number")


def conditions(clauses: Sequence[Sequence[Condition]], outputs: int) -> Property:
    """The property that every clause has a condition that holds."""
    try:
        atoms = [(at, row, offset) for at, clause in enumerate(clauses) for row, offset in clause]
        rows = np.array([row for _, row, _ in atoms], dtype=np.float64).reshape(len(atoms), outputs)
    except (TypeError, ValueError):
        raise InputError(
            f"give a class, or a list of clauses, each a list of (row of {outputs} numbers, offset)"
        ) from None
    offsets = _array([offset for _, _, offset in atoms], "an offset")
    members: list[list[int]] = [[] for _ in clauses]
    for place, (at, _, _) in enumerate(atoms):
        members[at].append(place)
    return Property.of_matrix(_array(rows, "a row"), offsets, members)


def _array(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity")
    return array
