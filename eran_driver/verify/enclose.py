"""Sound bounds on conditions over a model's outputs, through a Softmax tail if it has one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from elina_ext.core import Options
from elina_ext.graph import Floats, Indices
from elina_ext.regions import Region
from eran_driver.model import Model
from eran_driver.specs.form import Bools, Property
from eran_driver.specs.numbers import enclose as floats_around
from eran_driver.tail import SMALLEST_LOG, SMALLEST_SHARE, Tail
from eran_driver.verify.settings import Settings

_MOST_DIFFERENCES = 1024
"""Up to this many pairs of logits get rows of their own, for tighter bounds after a tail."""
_METHODS: dict[str, Literal["interval", "crown_ibp"]] = {
    "interval": "interval",
    "crown_ibp": "crown_ibp",
}


@dataclass(frozen=True)
class Enclosure:
    """The first axis is the query."""

    margins: Floats
    """Lower bounds on the atoms. For one that compares classes under a tail, on the logits."""
    lower: Floats
    upper: Floats
    undefined: Indices
    """The first node of which nothing could be claimed, or 0."""
    direct: Bools
    offsets: Floats
    """The atoms that hold wherever they do on the last node, with these offsets."""
    slopes: NDArray[np.float32]
    """As `Network.bound_regions` reports them."""

    @classmethod
    def of_nothing(cls, wanted: Property) -> "Enclosure":
        count = len(wanted.offsets)
        widest, unknown = np.full((count, wanted.outputs), np.inf), wanted.offsets - np.inf
        defined, slopes = np.zeros(count, np.intp), np.zeros((count, 0, 2), np.float32)
        return cls(unknown, -widest, widest, defined, unknown > 0, unknown, slopes)

    def __getitem__(self, query: int) -> "Enclosure":
        return Enclosure(*(getattr(self, field.name)[query] for field in fields(self)))


def engine_options(settings: Settings, threads: int = 1) -> Options:
    zonotopes = settings.domain.endswith("zono")
    return Options(
        parallel_lines=zonotopes,
        min_slope=settings.elu_relaxation == "min_slope",
        flat_relu=not (settings.use_default_heuristic or zonotopes),
        method=_METHODS.get(settings.domain, "backward"),
        float32_runtime=settings.arithmetic == "float32",
        threads=threads,
    )


def enclose(
    model: Model, regions: Sequence[Region], wanted: Property, options: Options
) -> Enclosure:
    """Analyses each region, with its own rows of a batch of properties."""
    tail, atoms = model.tail, len(wanted.strict)
    direct = np.ones(wanted.offsets.shape, bool) if tail is None else compares_logits(tail, wanted)
    asked = (
        wanted if tail is None else _with_differences(tail, wanted, np.asarray(direct.all(axis=0)))
    )
    found = model.network.bound_regions(regions, asked.for_proof(), options)
    if tail is None:
        known = found.margins, found.lower, found.upper, found.undefined
        return Enclosure(*known, direct, wanted.offsets, found.slopes)

    gaps = found.margins[:, atoms:] if len(asked.strict) > atoms else None
    low, high, slack = tail.enclose(found.lower, found.upper, options.float32_runtime, gaps)
    margins, restated = found.margins[:, :atoms].copy(), wanted.offsets
    if options.float32_runtime:
        direct &= np.isfinite(slack) & ~_may_underflow(tail, wanted, low)
        with np.errstate(invalid="ignore"):
            allowance = 2 * slack * np.abs(wanted.weights).sum(axis=-1)
            margins, restated = np.nextafter([margins - allowance, restated - allowance], -np.inf)
    for query, atom in np.argwhere(~direct):
        margins[query, atom] = least_value(wanted[query], atom, low[query], high[query])
    spoiled = found.undefined > 0
    low[spoiled], high[spoiled], margins[spoiled] = -np.inf, np.inf, -np.inf
    return Enclosure(margins, low, high, found.undefined, direct, restated, found.slopes)


def _with_differences(tail: Tail, wanted: Property, direct: Bools) -> Property:
    """The atoms, and then logit j minus logit i, by group, i and j, unless there are too many.

    Only the clauses of `direct` atoms are kept, since only those tell what rounding decides.
    """
    kept = wanted.only(wanted.clause_margins(direct) > 0, direct)
    if tail.groups.size * tail.groups.shape[1] > _MOST_DIFFERENCES:
        return kept
    ends = np.broadcast_arrays(tail.groups[:, None, :], tail.groups[:, :, None])
    pairs = np.stack(ends, axis=-1).reshape(-1, 2)
    signs = (pairs[:, :1] != pairs[:, 1:]) * np.array([1.0, -1.0])
    count, atoms, width = wanted.weights.shape

    def joined(own: Floats | Indices, more: Floats | Indices) -> Floats:
        both = np.zeros((count, atoms + len(more), max(width, 2)), more.dtype)
        both[:, :atoms, :width], both[:, atoms:, :2] = own, more
        return both

    offsets = np.pad(wanted.offsets, ((0, 0), (0, len(pairs))))
    return replace(
        kept,
        columns=joined(wanted.columns, pairs).astype(np.intp),
        weights=joined(wanted.weights, signs),
        offsets=offsets,
        offsets_up=offsets,
        strict=np.append(wanted.strict, np.ones(len(pairs), bool)),
    )


def _may_underflow(tail: Tail, wanted: Property, low: Floats) -> Bools:
    """Which atoms rest on an output that a float32 runtime may take for nothing."""
    least = np.take_along_axis(low[:, None], wanted.columns, axis=-1)
    if tail.name == "Softmax":
        return np.asarray(((wanted.weights > 0) & (least < SMALLEST_SHARE)).any(axis=-1))
    at_risk = (wanted.weights > 0) | ((wanted.weights < 0) & (wanted.offsets != 0)[..., None])
    return np.asarray((at_risk & (least < SMALLEST_LOG)).any(axis=-1))


def compares_logits(tail: Tail, wanted: Property) -> Bools:
    """Which atoms have the same sign on the logits as after the tail.

    Those are the constant ones, and the comparisons of two members of one group.
    """
    group_of = np.empty(wanted.outputs, dtype=np.intp)
    group_of[tail.groups] = np.arange(len(tail.groups))[:, None]
    weights, groups = wanted.weights, group_of[wanted.columns]
    used = weights != 0
    terms = used.sum(axis=-1)
    opposed = (terms == 2) & (weights.max(axis=-1, initial=0) == -weights.min(axis=-1, initial=0))
    first = groups.min(axis=-1, where=used, initial=len(tail.groups))
    together = first == groups.max(axis=-1, where=used, initial=0)
    unshifted = ((wanted.offsets == 0) & (wanted.offsets_up == 0)) | (tail.name == "LogSoftmax")
    return np.asarray((terms == 0) | (opposed & together & unshifted))


def least_value(wanted: Property, atom: int, lower: Floats, upper: Floats) -> float:
    """The least of one atom over a box of outputs, exactly and then rounded down."""
    used = wanted.weights[atom] != 0
    columns, weights = wanted.columns[atom, used], wanted.weights[atom, used]
    ends = np.where(weights > 0, lower[columns], upper[columns])
    if not (np.isfinite(ends).all() and math.isfinite(wanted.offsets[atom])):
        return -math.inf
    terms = (Fraction(weight) * Fraction(end) for weight, end in zip(weights, ends, strict=True))
    return floats_around(*sum(terms, Fraction(wanted.offsets[atom])).as_integer_ratio())[0]
