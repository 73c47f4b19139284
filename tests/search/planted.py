"""Properties that fail only in a tiny part of a box, and their twins that hold."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from gmpy2 import mpq

from elina_ext import graph
from elina_ext.clauses import Clauses
from elina_ext.core import Network, Options, Stop
from elina_ext.regions import Region
from elina_ext.search import Search
from tests.activations.oracles import USUAL
from tests.engine.graphs import Exact, exact_dot

PATIENCE = 60
"""Seconds after which a search that should succeed is taken to hang."""


def layered(seed, sizes, name="Relu", gain=1.5):
    """Dense layers with an activation between them. Log gets positive inputs."""
    rng, nodes = np.random.default_rng(seed), [graph.Input((1, 1, sizes[0]))]
    for inputs, outputs in pairwise(sizes):
        weights = rng.normal(size=(outputs, inputs)) * gain / np.sqrt(inputs)
        bias = rng.normal(size=outputs) / 4
        if name == "Log":
            bias = np.abs(weights).sum(axis=1) * (1 if len(nodes) == 1 else 3) + 0.3
        nodes.append(graph.Dense(source=len(nodes) - 1, weights=weights, bias=bias))
        parameters = (-0.5, 0.5) if name == "Clip" else USUAL.get(name, ())
        nodes.append(graph.Activation(len(nodes) - 1, name, parameters))
    return nodes[:-1]


@dataclass
class Clause:
    """An "or" of rows . y + offset > 0. It is broken at `point`, but holds by `gap` more."""

    rows: np.ndarray
    offsets: np.ndarray
    gap: float
    point: np.ndarray

    def eased(self):
        return replace(self, offsets=self.offsets + self.gap)

    def scaled(self, power_of_two):
        return replace(self, rows=self.rows * power_of_two, offsets=self.offsets * power_of_two)


class Problem:
    def __init__(self, nodes, radius=1.0, without=("input_trial",)):
        """Without that trial, the number of inputs alone says what is split first."""
        self.without = without
        self.nodes, self.network, self.exact = nodes, Network(nodes), Exact(nodes)
        self.upper = np.full(self.network.inputs, radius)
        self.lower = -self.upper

    def lowest(self, score):
        """Where `score` of the outputs is about least, and its spread over the box."""
        rng, width = np.random.default_rng(0), self.upper - self.lower
        points = self.lower + width * rng.uniform(-0.5, 1.5, (1500, len(width)))
        spread = None
        for step in 0.5 * 0.8 ** np.arange(36):
            points = points.clip(self.lower, self.upper)
            scores = score(self.network.evaluate(points, Options(precision="float64")))
            spread = spread or np.ptp(scores)
            best = points[np.argsort(scores)[:30]]
            moves = rng.normal(size=(300, len(width))) * (rng.random((300, len(width))) < 0.6)
            points = np.concatenate([best, np.tile(best, (10, 1)) + step * width * moves])
        return best[0], spread

    def plant(self, rows, share=0.01):
        """Offsets for which the best point found breaks the clause by one rounding error."""
        rows = np.array(rows, dtype=float, ndmin=2)
        centre = self.network.evaluate([(self.lower + self.upper) / 2])[0]
        point, spread = self.lowest(lambda outputs: ((outputs - centre) @ rows.T).max(axis=1))
        values = [exact_dot(row, self.exact(point)[-1]) for row in rows]
        levels = rows @ centre
        top = max(float(value) - level for value, level in zip(values, levels, strict=True))
        offsets = -(levels + top)
        while any(value + mpq(at) > 0 for value, at in zip(values, offsets, strict=True)):
            offsets = np.nextafter(offsets, -np.inf) - 1e-16 * spread
        return Clause(rows, offsets, share * spread, point)

    def start(self, clauses, **options):
        rows, offsets = (
            np.concatenate([getattr(clause, part) for clause in clauses])
            for part in ("rows", "offsets")
        )
        starts = np.cumsum([0, *(len(clause.rows) for clause in clauses)])
        region = Region.box(self.lower, self.upper)
        asked = Clauses.of_matrix(rows, offsets, starts)
        return Search(self.network, region, asked, Options(**options))

    def search(self, clauses, seconds=PATIENCE, branch=True, hunt=False, **options):
        search = self.start(clauses, **options)
        return search.run(Stop(seconds), branch=branch, hunt=hunt, without=self.without)

    def check(self, broken, others=(), **options):
        """Proves the eased clause. The broken one must then survive several times the branches,
        or all that the search can think of, with a finite margin that its point does not refute.

        `others` are true clauses that go with it. Returns the outcome of the proof.
        """
        proof = self.search([*others, broken.eased()], **options)
        assert proof.proved.all()
        attempt, seconds = self.start([*others, broken], **options), 0.004
        failure = attempt.run(None, branch=False, hunt=False)
        while seconds == 0.004 or (failure.timed_out and failure.branches <= 3 * proof.branches):
            assert seconds < PATIENCE
            seconds *= 1.5
            failure = attempt.run(Stop(seconds), branch=True, hunt=False, without=self.without)
        assert not failure.proved[-1] and failure.point is None
        outputs = self.exact(broken.point)[-1]
        rows = zip(broken.rows, broken.offsets, strict=True)
        values = [exact_dot(row, outputs) + mpq(offset) for row, offset in rows]
        assert -np.inf < failure.clause_margins[-1] <= max(values)
        for value, margin in zip(values, failure.margins[-len(values) :], strict=True):
            assert -np.inf < margin <= value
        return proof
