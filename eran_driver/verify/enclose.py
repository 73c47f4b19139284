"""Sound bounds on conditions over a model's outputs, through a Softmax tail if it has one."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from elina_ext.core import Options
from elina_ext.graph import Floats
from eran_driver.model import Model
from eran_driver.specs.form import Bools
from eran_driver.specs.numbers import enclose as floats_around
from eran_driver.tail import SMALLEST_LOG, SMALLEST_SHARE, Tail
from eran_driver.verify.settings import Settings

_MOST_DIFFERENCES = 1024


@dataclass(frozen=True)
class Enclosure:
    """The first axis is the query."""

    margins: Floats
    """Lower bounds on row . output + offset."""
    lower: Floats
    upper: Floats
    rows: Floats
    offsets: Floats
    """The conditions restated on the last node. Where one is positive, so is the original."""


def engine_options(settings: Settings, threads: int = 1) -> Options:
    zonotopes = settings.domain.endswith("zono")
    return Options(
        parallel_lines=zonotopes,
        min_slope=settings.elu_relaxation == "min_slope",
        flat_relu=not (settings.use_default_heuristic or zonotopes),
        float32_runtime=settings.arithmetic == "float32",
        threads=threads,
    )


def covered(lower: Floats, upper: Floats, options: Options) -> tuple[Floats, Floats]:
    """The box to analyse. A float32 runtime first rounds its input, which may leave the region."""
    if not options.float32_runtime:
        return lower, upper
    return -_up_to_float32(-lower), _up_to_float32(upper)


def _up_to_float32(values: Floats) -> Floats:
    """Past float32's range a value stays as it is: the engine then finds the overflow."""
    with np.errstate(over="ignore"):
        near = values.astype(np.float32)
        above = np.where(near < values, np.nextafter(near, np.float32(np.inf)), near)
    return np.where(np.isfinite(above), above, values)


def enclose(
    model: Model, lower: Floats, upper: Floats, rows: Floats, offsets: Floats, options: Options
) -> Enclosure:
    """Analyses the boxes lower[count, inputs] to upper, each with rows[count, atoms, outputs]."""
    box = covered(lower, upper, options)
    if model.tail is None:
        found = model.network.bound(*box, rows, offsets, options)
        return Enclosure(found.margins, found.lower, found.upper, rows, offsets)

    count, atoms = offsets.shape
    pairs = _differences(model.tail, model.outputs)
    more_rows = np.concatenate([rows, np.broadcast_to(pairs, (count, *pairs.shape))], axis=1)
    more_offsets = np.concatenate([offsets, np.zeros((count, len(pairs)))], axis=1)
    found = model.network.bound(*box, more_rows, more_offsets, options)
    gaps = found.margins[:, atoms:] if len(pairs) else None
    low, high, slack = model.tail.enclose(found.lower, found.upper, options.float32_runtime, gaps)
    direct = compares_logits(model.tail, rows, offsets)
    margins, restated = found.margins[:, :atoms], offsets
    if options.float32_runtime:
        if model.tail.name == "Softmax":
            direct &= ~((rows > 0) & (low[:, None] < SMALLEST_SHARE)).any(axis=-1)
        else:
            at_risk = (rows > 0) | ((rows < 0) & (offsets != 0)[..., None])
            direct &= ~(at_risk & (low[:, None] < SMALLEST_LOG)).any(axis=-1)
        direct &= np.isfinite(slack)
        with np.errstate(invalid="ignore"):
            allowance = 2 * slack * np.abs(rows).sum(axis=-1)
            margins, restated = np.nextafter([margins - allowance, offsets - allowance], -np.inf)
    margins, restated = margins.copy(), restated.copy()
    for query, atom in np.argwhere(~direct):
        least = least_value(rows[query, atom], offsets[query, atom], low[query], high[query])
        margins[query, atom] = least
        restated[query, atom] = least if math.isfinite(least) else -1.0
    return Enclosure(margins, low, high, rows * direct[..., None], restated)


def _differences(tail: Tail, outputs: int) -> Floats:
    """The rows of logit j minus logit i, by group, i and j; none if there would be too many."""
    if tail.groups.size * tail.groups.shape[1] > _MOST_DIFFERENCES:
        return np.empty((0, outputs))
    picks = np.eye(outputs)[tail.groups]
    return np.asarray(picks[:, None] - picks[:, :, None]).reshape(-1, outputs)


def compares_logits(tail: Tail, rows: Floats, offsets: Floats) -> Bools:
    """Which conditions have the same sign on the logits as after the tail.

    Those are the constant ones, and the comparisons of two members of one group.
    """
    group_of = np.empty(rows.shape[-1], dtype=np.intp)
    group_of[tail.groups] = np.arange(len(tail.groups))[:, None]
    terms = np.count_nonzero(rows, axis=-1)
    opposed = (terms == 2) & (rows.max(axis=-1) == -rows.min(axis=-1))
    together = group_of[rows.argmax(axis=-1)] == group_of[rows.argmin(axis=-1)]
    unshifted = (offsets == 0) | (tail.name == "LogSoftmax")
    return np.asarray((terms == 0) | (opposed & together & unshifted))


def least_value(row: Floats, offset: float, lower: Floats, upper: Floats) -> float:
    """The least row . y + offset over a box of y, exactly and then rounded down."""
    used = np.flatnonzero(row)
    ends = np.where(row[used] > 0, lower[used], upper[used])
    if not (np.isfinite(ends).all() and math.isfinite(offset)):
        return -math.inf
    terms = (Fraction(weight) * Fraction(end) for weight, end in zip(row[used], ends, strict=True))
    return floats_around(*sum(terms, Fraction(offset)).as_integer_ratio())[0]
