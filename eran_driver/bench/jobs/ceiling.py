"""The attack's ceiling at every radius of a sweep. It consults no proof, so it can expose one.

Regions are nested, so a counterexample at one radius is one at all greater radii. A short attack
on the likeliest rivals bisects the radii. A thorough one then steps down from there until the
sample stands.
"""

import time
from typing import Any

import numpy as np

from elina_ext.graph import Floats, Indices
from eran_driver.bench.jobs.subject import decimal, open_subject, verifier_settings
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import MISCLASSIFIED, UNKNOWN, UNSAFE, Answer
from eran_driver.specs.form import Bools
from eran_driver.verify.attack import Attack
from eran_driver.verify.confirm import confirm
from eran_driver.verify.enclose import engine_options

LIKELY_RIVALS = 3
THOROUGH_ROUNDS = 2


class _Search:
    """Radii are named by their positions, and `len(radii)` stands for none."""

    def __init__(self, given: dict[str, Any], sources: dict[str, Source]) -> None:
        self.model, self.asked = open_subject(given, sources)
        self.asked.check(self.model)
        self.samples = self.asked.samples
        settings, labels = verifier_settings(given), self.samples.labels
        self.options, self.seed = engine_options(settings), settings.seed
        self.radii = [decimal(radius) for radius in given["radii"]]
        self.wanted = self.asked.wanted(self.model, self.options)
        self.candidates: list[dict[int, Floats]] = [{} for _ in labels]

        seen = self.asked.classify(self.model, self.options)
        self.wrong = seen.wrong(labels)
        with np.errstate(all="ignore"):
            margins = self.wanted.clause_margins(self.wanted.values(seen.outputs))
        self.likely = np.argsort(margins).argsort() < LIKELY_RIVALS

    def _breaks(self, rows: Indices, places: Indices, clauses: Bools, rounds: int) -> Bools:
        sets = self.asked[rows].sets(self.model, [self.radii[place] for place in places])
        attack = Attack(self.model, sets, self.wanted[rows], clauses[rows], self.seed)
        for number in range(rounds):
            if (standing := np.flatnonzero(~(attack.margins <= 0))).size:
                attack.round(number, standing, self.options)
        for n in np.flatnonzero(attack.margins <= 0):
            self.candidates[rows[n]][places[n]] = attack.points[n]
        return attack.margins <= 0

    def hunt(self) -> None:
        untried = np.zeros(len(self.samples), np.intp)
        broken = np.where(self.wrong, 0, len(self.radii))
        while (rows := np.flatnonzero(untried < broken)).size:
            middles = (untried[rows] + broken[rows]) // 2
            hit = self._breaks(rows, middles, self.likely, rounds=1)
            broken[rows[hit]], untried[rows[~hit]] = middles[hit], middles[~hit] + 1
        rows, every = np.flatnonzero(broken), np.ones_like(self.likely)
        while rows.size:
            rows = rows[self._breaks(rows, broken[rows] - 1, every, THOROUGH_ROUNDS)]
            broken[rows] -= 1
            rows = rows[broken[rows] > 0]

    def least_broken(self, row: int) -> int:
        """The least radius at which a sample's candidate is confirmed."""
        for place, point in sorted(self.candidates[row].items()):
            (inputs,) = self.asked[row : row + 1].sets(self.model, [self.radii[place]])
            if confirm(self.model, inputs, self.wanted[row], point, self.options) is not None:
                return place
        return len(self.radii)


def run(settings: dict[str, Any], sources: dict[str, Source]) -> list[Answer]:
    search = _Search(settings, sources)
    start, count = time.monotonic(), len(search.radii)
    search.hunt()
    broken = np.array([search.least_broken(row) for row in range(len(search.samples))])
    each = (time.monotonic() - start) / count
    lines = (np.where(broken <= place, UNSAFE, UNKNOWN) for place in range(count))
    return [Answer("".join(np.where(search.wrong, MISCLASSIFIED, line)), each) for line in lines]
