"""Compares an imported network with the model's own runtime."""

import dataclasses

import numpy as np

from elina_ext.core import Options
from elina_ext.graph import Floats
from eran_driver.loaders.limits import Unsupported
from eran_driver.model import Model

_CLOSE = 2.0**-17
"""Agreement within this share of the largest output needs no explanation."""
_PROBES = ((0.0, 1.0), (0.0, 1.0), (-1.0, 1.0), (-4.0, 4.0))
_UNBOUNDED = (
    "the model's runtime gives other values than exact arithmetic on a test input, where its "
    "rounding has no bound; only --arithmetic float32 speaks for the runtime"
)


def check(model: Model) -> Model:
    """Raises `Unsupported` where the runtime differs by more than float32 rounding explains.

    Where it differs and its rounding has no bound, the model comes back with a note.
    """
    assert model.runtime is not None
    points = _probes(model.inputs)
    theirs = model.runtime(points)
    if theirs.shape[1] != model.outputs:
        raise Unsupported(
            f"it was read with {model.outputs} outputs, but its runtime gives {theirs.shape[1]}"
        )
    ours = model.network.evaluate(points, Options(precision="float64"))
    if model.tail is not None:
        ours = model.tail.apply(ours)
    notes: list[str] = []
    for point, got, wanted in zip(points, ours, theirs, strict=True):
        if not np.isfinite(wanted).all():
            continue
        if np.abs(got - wanted).max() <= _CLOSE * np.abs(wanted).max():
            continue
        lower, upper = _enclosure(model, point)
        for output in np.flatnonzero((wanted < lower) | (wanted > upper))[:1]:
            raise Unsupported(
                f"the imported network disagrees with its runtime beyond float32 rounding: on a "
                f"test input, output {output} is {got[output]:.9g} here and {wanted[output]:.9g} "
                "there, so it is not analysed; please report this model"
            )
        if (upper == np.inf).any():
            notes = [_UNBOUNDED]
    return dataclasses.replace(model, notes=(*model.notes, *notes)) if notes else model


def _probes(size: int) -> Floats:
    """Fixed, scattered float32 points. A hash is used because numpy.random is slow to import."""
    state = np.arange(1, len(_PROBES) * size + 1, dtype=np.uint64)
    for _ in range(3):
        state *= np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    unit = (state >> np.uint64(44)).reshape(len(_PROBES), size) * 2.0**-20
    low, high = np.array(_PROBES).T[:, :, None]
    points: Floats = low + (high - low) * unit
    return points


def _enclosure(model: Model, point: Floats) -> tuple[Floats, Floats]:
    """What any float32 runtime may give at the point."""
    options = Options(float32_runtime=True, precision="float64")
    found = model.network.bound(point[None], point[None], options=options)
    lower, upper = found.lower, found.upper
    if model.tail is not None:
        lower, upper, _ = model.tail.enclose(lower, upper, float32=True)
    return lower[0], upper[0]
