"""The passes that come before any search, cheapest first, each only for what is still open."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

import numpy as np

from elina_ext.core import Options
from elina_ext.regions import Region
from eran_driver.model import Model
from eran_driver.specs.form import Bools, Property
from eran_driver.verify.enclose import Enclosure, enclose

_LARGE_PASS, _STARVING_PASS = 1e11, 5e12
"""Neurons times multiply-adds. From the first, a pass may take a second; from the other, many."""
_POINT_SHARE = 2.0**-40
"""A region narrower than this share of its magnitude is about a point."""
_OUTPUTS_A_TERM = 8
"""A property with fewer terms than this share of the outputs may read a part of the image."""
_NEURON_WORK, _INTERVAL_RATE = 600, 2.5e9
"""An interval pass does about so many multiply-adds a second, and counts so many for a neuron."""


def is_large(model: Model) -> bool:
    return model.neurons * model.multiply_adds > _LARGE_PASS


def starves_attack(model: Model) -> bool:
    """Whether one pass may take so long that a round of attack should come first."""
    return model.neurons * model.multiply_adds > _STARVING_PASS


def interval_seconds(model: Model) -> float:
    """About what a pass still needs once it is told to hurry."""
    return (model.multiply_adds + _NEURON_WORK * model.neurons) / _INTERVAL_RATE


def is_point(region: Region) -> bool:
    lower, upper = region.enclosure()
    with np.errstate(invalid="ignore", over="ignore"):
        return bool((upper - lower).max() <= _POINT_SHARE * np.abs(lower).max() < np.inf)


def passes(
    model: Model,
    regions: Sequence[Region],
    wanted: Property,
    options: Options,
    *,
    auto: bool,
    searching: bool,
    broken: Bools,
) -> Iterator[Enclosure]:
    """The best enclosure so far, after each pass. The last pass is the one that `options` names.

    A query that is known to be `broken` takes part in one pass only.
    """
    everything, large = np.ones(len(regions), bool), is_large(model)
    if large and (auto or searching) and model.tail is None and not options.replayable:
        options = replace(options, focused=wanted.weights[0].size * _OUTPUTS_A_TERM < model.outputs)
    ladder: list[tuple[Options, Bools]] = []
    if options.method == "backward" and not (options.replayable or model.network.reported):
        if large and not options.float32_runtime:
            points = np.array([is_point(region) for region in regions])
            ladder.append((replace(options, method="twofold"), points))
        if auto and large:  # On a small network, intervals seldom repay their cost.
            ladder.append((replace(options, method="interval"), everything))
        if auto:
            quick = replace(options, parallel_lines=True, flat_relu=False, min_slope=False)
            ladder.append((replace(quick, coarse=True), everything))
    ladder.append((options, everything))

    best, left = None, everything
    for step, suited in ladder:
        if not (chosen := np.flatnonzero(left & suited)).size:
            continue
        found = enclose(model, [regions[at] for at in chosen.tolist()], wanted[chosen], step)
        if best is None and len(chosen) == len(regions):
            best = found
        else:
            best = _improved(best or Enclosure.of_nothing(wanted), chosen, found)
        yield best
        if step is options or (options.hurry is not None and options.hurry.reached):
            return
        left = left & ~wanted.proved(best.margins) & ~(broken & suited)


def _improved(best: Enclosure, chosen: np.ndarray, found: Enclosure) -> Enclosure:
    merged = Enclosure(*(getattr(best, field.name).copy() for field in fields(best)))
    for field in fields(best):
        getattr(merged, field.name)[chosen] = getattr(found, field.name)
    merged.margins[chosen] = np.fmax(best.margins[chosen], found.margins)
    merged.lower[chosen] = np.fmax(best.lower[chosen], found.lower)
    merged.upper[chosen] = np.fmin(best.upper[chosen], found.upper)
    return merged
