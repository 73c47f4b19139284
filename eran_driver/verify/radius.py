"""The certified radius: for each sample, the largest radius proved and the smallest broken."""

import math
import time
from dataclasses import replace
from fractions import Fraction

import numpy as np

from elina_ext.graph import Indices
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.verify.queries import Job
from eran_driver.verify.result import Result
from eran_driver.verify.robustness import Neighbourhoods
from eran_driver.verify.schedule import Results, scheduled
from eran_driver.verify.settings import Settings

_DECADES = 7
"""How far below the limit the search looks, before 0."""


def certified_radii(
    model: Model, asked: Neighbourhoods, limit: Fraction, settings: Settings
) -> Results:
    """Each result is that of the query at `limit`, with the two radii added.

    The radii have three significant digits, and each was itself proved or broken.
    """
    asked.check(model)
    if not 1e-300 < limit < 1e300:
        raise InputError(f"the largest radius to try is {float(limit)}, but must be above 0")
    radii = _ladder(limit)

    def work(job: Job, chunk: range) -> list[Result]:
        return _bisect(job, asked[chunk.start : chunk.stop], radii)

    return scheduled(model, settings, len(asked.samples), work)


def _ladder(limit: Fraction) -> list[Fraction]:
    """0, the decimals of three digits below the limit, and the limit."""
    top = math.floor(math.log10(limit))
    units = (Fraction(10) ** (power - 2) for power in range(top - _DECADES, top + 1))
    steps = (digits * unit for unit in units for digits in range(100, 1000))
    return [Fraction(0), *(step for step in steps if step < limit), limit]


def _bisect(job: Job, asked: Neighbourhoods, radii: list[Fraction]) -> list[Result]:
    started = time.monotonic()
    hunting = replace(job, settings=replace(job.settings, attack=True))
    results = asked.decide(hunting, radii[-1])
    verdicts = np.array([result.verdict for result in results])
    correct, top = verdicts != "misclassified", len(radii) - 1
    proved = np.where(verdicts == "verified", top, -1)
    broken = np.where(verdicts == "unsafe", top, top + 1)

    def narrow(job: Job, low: Indices, high: Indices) -> None:
        """Closes in on the step at which a proof, or if `hunting` a counterexample, appears."""
        while (rows := np.flatnonzero(correct & (high - low > 1))).size:
            middles = (low[rows] + high[rows]) // 2
            tried = asked[rows].decide(job, [radii[step] for step in middles])
            for row, step, result in zip(rows, middles, tried, strict=True):
                if result.verdict == "verified":
                    proved[row] = max(proved[row], step)
                elif result.verdict == "unsafe" and step < broken[row]:
                    broken[row] = step
                    results[row] = replace(
                        results[row],
                        verdict="unsafe",
                        method=result.method,
                        timed_out=False,
                        counterexample=result.counterexample,
                        counterexample_outputs=result.counterexample_outputs,
                        counterexample_parameters=result.counterexample_parameters,
                    )
                above = result.verdict == "unsafe" if job is hunting else step != proved[row]
                (high if above else low)[row] = step

    narrow(
        replace(job, settings=replace(job.settings, attack=False)),
        proved.copy(),
        np.full_like(proved, top),
    )
    if not job.settings.complete:
        hunting = replace(job, settings=replace(hunting.settings, domain="deeppoly"))
    narrow(hunting, proved.copy(), broken.clip(max=top))

    seconds = (time.monotonic() - started) / len(results)
    return [
        replace(
            result,
            seconds=seconds,
            proved_radius=float(radii[low]) if low >= 0 else None,
            broken_radius=float(radii[high]) if high <= top else None,
        )
        for result, low, high in zip(results, proved, broken, strict=True)
    ]
