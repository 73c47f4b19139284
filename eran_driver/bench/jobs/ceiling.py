"""The attack's ceiling at every radius of a sweep.

Regions are nested, so a counterexample at one radius is one at all greater radii. Each sample is
therefore attacked at a few radii only, chosen by bisection.
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from eran_driver.bench.jobs.subject import decimal, open_subject, verifier_settings
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import MISCLASSIFIED, UNKNOWN, UNSAFE, Answer
from eran_driver.verify.robustness import verify_samples


def run(settings: dict[str, Any], sources: dict[str, Source]) -> list[Answer]:
    model, samples = open_subject(settings, sources)
    radii = [decimal(radius) for radius in settings["radii"]]
    attack = replace(verifier_settings(settings), attack=True)
    start = time.monotonic()

    # A sample stood at the radius before `untried`, and is broken from the radius `broken` on.
    untried, broken = np.zeros(len(samples), np.intp), np.full(len(samples), len(radii))
    wrong = np.zeros(len(samples), bool)
    while (rows := np.flatnonzero((untried < broken) & ~wrong)).size:
        middles = (untried[rows] + broken[rows]) // 2
        results = verify_samples(model, samples[rows], [radii[n] for n in middles], attack)
        for row, middle, result in zip(rows, middles, results, strict=True):
            wrong[row] = result.verdict == "misclassified"
            if result.verdict == "unsafe":
                broken[row] = middle
            else:
                untried[row] = middle + 1

    each = (time.monotonic() - start) / len(radii)
    lines = (np.where(broken <= n, UNSAFE, UNKNOWN) for n in range(len(radii)))
    return [Answer("".join(np.where(wrong, MISCLASSIFIED, line)), each) for line in lines]
