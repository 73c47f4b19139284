"""A batched gradient search for points that break a property. It proposes; `confirm` decides.

A trial is a starting point and one clause, and descends the greatest of that clause's atoms.
Every query sees the same random numbers, so a result does not depend on the rest of its batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from elina_ext.activations import Function
from elina_ext.core import Analysis, Options
from elina_ext.graph import Floats, Indices
from elina_ext.regions import Region
from elina_ext.surrogates import Spreads, surrogate_gradient
from eran_driver.model import Model
from eran_driver.specs.form import Bools, Property, spread
from eran_driver.verify.enclose import compares_logits
from eran_driver.verify.passes import starves_attack
from eran_driver.verify.sets import InputSet

_FIRST_CLAUSES = 10
"""The opening rounds try this many clauses, the nearest to failing first."""
_CENTRE, _CORNERS, _POLISH, _RESTARTS = range(4)
"""The rounds, named for where their trials start. All from the last one on are restarts."""
_FEW_INPUTS = 32
"""Up to here, random points cover a box well enough to choose the starts among them."""
_POINTS_A_START = 128
_BLOCK_VALUES = 1 << 16
"""Trials descend in blocks of about this many numbers, which stay in the cache."""
_MOMENTUM = 0.5
"""The share of a step's direction that the next one keeps, which damps zigzags."""
_SPREAD_POINTS = 16
"""Random corners on which each neuron's spread is measured."""
_STEP_SOFTNESS, _SMOOTH_SOFTNESS = (1.0,), (0.0, 1.0, 0.0, 3.0)
"""The trials take these in turn: widths of the surrogate slopes, in spreads. Where a network has
steps it has no other gradient. Elsewhere the restarts use them, to see past small hollows."""


class Attack:
    """The state of the search on a batch of queries. Later rounds cost more, up to a point."""

    def __init__(
        self,
        model: Model,
        sets: Sequence[InputSet],
        wanted: Property,
        open_clauses: Bools,
        seed: int,
    ) -> None:
        self._model, self._wanted, self._seed = model, wanted, seed
        self._regions = [one.region for one in sets]
        self._sets = sets
        self._plain = all(one.is_box for one in sets)
        self._lower, self._upper = map(np.stack, zip(*(one.reach() for one in sets), strict=True))
        self._open = open_clauses
        self._costly_corners = starves_attack(model)
        """Each set of corners takes a pass of its own."""
        functions = filter(None, (node.function for node in model.nodes))
        self.jumps = any(Function(*one).steps(0, 0) is not None for one in functions)
        self._spreads: dict[int, Spreads] = {}
        self._atoms = _atom_table(wanted)
        tail = model.tail
        on_logits = tail is None or compares_logits(tail, wanted).all()
        self._tail = None if on_logits else tail
        self._lowest = np.full(open_clauses.shape, np.inf)
        """[queries, clauses]: the least margin met so far."""
        self.points = self._lower / 2 + self._upper / 2
        self.margins = np.full(len(self.points), np.inf)
        """Each query's candidate, and its margin: a violation if negative."""

    def trials(self, number: int) -> int:
        """How many trials a query gets in round `number`."""
        if number < _RESTARTS:
            return 2 if number == _POLISH else _FIRST_CLAUSES
        return 4 << min(number - _RESTARTS, 6)

    def round(self, number: int, queries: Indices, options: Options) -> None:
        options = replace(options, precision="float32", float32_runtime=False)
        with np.errstate(all="ignore"):
            if number == _CENTRE:
                self._lowest[queries] = self._clause_margins(queries, self.points[queries], options)
            plans = [self._plan(number, query, options) for query in queries]
            owners = np.repeat(queries, [len(clauses) for clauses, _ in plans])
            clauses, points = (np.concatenate(parts) for parts in zip(*plans, strict=True))
            margins = np.empty(len(owners))
            softness = np.concatenate([self._softness(number, len(own)) for own, _ in plans])
            size = max(_BLOCK_VALUES // points.shape[1], 8 * options.threads)
            for start in range(0, len(owners), size):
                block = slice(start, start + size)
                margins[block], points[block] = self._descend(
                    owners[block], clauses[block], points[block], softness[block], number, options
                )
        np.fmin.at(self._lowest, (owners, clauses), margins)
        for query in queries:
            own = np.flatnonzero(owners == query)
            best = own[margins[own].argmin()]
            if number >= _RESTARTS or margins[best] < self.margins[query]:
                self.points[query], self.margins[query] = points[best], margins[best]

    def polish(self, query: int, point: Floats, options: Options) -> Floats:
        """A deeper violation, if there is one near a point that only just fails."""
        queries = np.array([query])
        with np.errstate(all="ignore"):
            self._lowest[queries] = self._clause_margins(queries, point[None], options)
        self.points[query], self.margins[query] = point, np.inf
        self.round(_POLISH, queries, options)
        return np.asarray(self.points[query])

    def _plan(self, number: int, query: int, options: Options) -> tuple[Indices, Floats]:
        """The clause and the start of each of a query's trials."""
        candidates = np.flatnonzero(self._open[query])
        ranked = candidates[np.argsort(self._lowest[query, candidates], kind="stable")]
        count = self.trials(number)
        if number < _RESTARTS:
            clauses = ranked[:count]
            if number == _CORNERS and not self._costly_corners:
                rows = self._rows((query, self._atoms[clauses])).sum(axis=1)
                return clauses, self._corners(query, rows, -1, options)
            return clauses, np.tile(self.points[query], (len(clauses), 1))

        lower, upper = self._lower[query], self._upper[query]
        random = np.random.default_rng((self._seed, number))
        sifted = np.count_nonzero(upper > lower) <= _FEW_INPUTS and len(lower) <= 4 * _FEW_INPUTS
        shape = (count * _POINTS_A_START if sifted else count, len(lower))
        # Violations gather on a box's faces, so many coordinates are drawn there.
        shares = random.uniform(-0.25, 1.25, shape).clip(0, 1)
        points = lower * (1 - shares) + upper * shares
        clauses = np.resize(ranked[: (count + 1) // 2], count)
        if not sifted:
            if number > _RESTARTS and not self._costly_corners:
                points[1::2] = self._waking(query, count // 2, random, options)
            return clauses, points
        # The best of each small group, and not the best overall, keeps the starts varied.
        margins = self._clause_margins(np.array([query]), points, options)
        groups = margins.reshape(count, _POINTS_A_START, -1)[np.arange(count), :, clauses]
        return clauses, points[np.arange(count) * _POINTS_A_START + groups.argmin(axis=1)]

    def _softness(self, number: int, count: int) -> Floats:
        if not self.jumps and number < _RESTARTS:
            return np.zeros(count)
        return np.resize(_STEP_SOFTNESS if self.jumps else _SMOOTH_SOFTNESS, count)

    def _spreads_of(self, query: int, options: Options) -> Spreads:
        if query not in self._spreads:
            lower, upper, region = self._lower[query], self._upper[query], self._regions[query]
            high = np.random.default_rng(self._seed).random((_SPREAD_POINTS, len(lower))) < 0.5
            inputs = region.place(region.project(np.where(high, upper, lower)))
            self._spreads[query] = Spreads(self._model.network, inputs, options)
        return self._spreads[query]

    def _corners(self, query: int, rows: Floats, node: int, options: Options) -> Floats:
        """The corners where the linear lower bounds on rows . node are least.

        Unlike a gradient, such a bound sees past neurons that are flat at the centre.
        """
        lower, upper = self._lower[query], self._upper[query]
        region = self._regions[query]
        slopes, _ = Analysis(self._model.network, region, options=options).linear(rows, node)
        slopes = region.chain(np.tile(lower / 2 + upper / 2, (len(rows), 1)), slopes)
        return np.asarray(np.where(slopes > 0, lower, upper))

    def _waking(
        self, query: int, count: int, random: "np.random.Generator", options: Options
    ) -> Floats:
        """Corners that each drive up a few random neurons of the last hidden layer."""
        nodes = self._model.nodes
        hidden = [node.sources[0] for node in nodes[:-1] if node.function]
        node = hidden[-1] if hidden else 0
        rows = np.zeros((count, self._model.sizes[node]))
        np.put_along_axis(rows, random.integers(rows.shape[1], size=(count, 3)), -1.0, axis=1)
        return self._corners(query, rows, node, options)

    def _rows(self, atoms: tuple[int | Indices, Indices]) -> Floats:
        return spread(
            self._wanted.columns[atoms], self._wanted.weights[atoms], self._wanted.outputs
        )

    def _each(self, move: Callable[..., Floats], owners: Indices, *arrays: Floats) -> Floats:
        """A method of `Region`, on each trial's own. The trials of one query are consecutive."""
        if self._plain:
            return arrays[-1]
        queries, firsts = np.unique(owners, return_index=True)
        parts = zip(queries, *(np.split(array, firsts[1:]) for array in arrays), strict=True)
        return np.concatenate([move(self._regions[query], *own) for query, *own in parts])

    def _outputs(self, points: Floats, options: Options) -> Floats:
        logits = self._model.network.evaluate(points, options)
        return logits if self._tail is None else self._tail.apply(logits)

    def _clause_margins(self, queries: Indices, points: Floats, options: Options) -> Floats:
        owners = np.broadcast_to(queries, len(points))
        inputs = self._each(Region.place, owners, self._each(Region.project, owners, points))
        values = self._wanted[queries].values(self._outputs(inputs, options))
        return self._wanted.clause_margins(values)

    def _descend(
        self,
        owners: Indices,
        clauses: Indices,
        points: Floats,
        softness: Floats,
        number: int,
        options: Options,
    ) -> tuple[Floats, Floats]:
        """Signed gradient steps of shrinking size. Returns each trial's best margin and point."""
        lower, upper = self._lower[owners], self._upper[owners]
        atoms = owners[:, None], self._atoms[clauses]
        rows, offsets = self._rows(atoms), self._wanted.offsets_up[atoms]
        reach = upper / 2 - lower / 2
        if points.shape[1] <= _FEW_INPUTS:
            rates = np.geomspace(0.5 if number < _POLISH else 0.05, 2e-4, 50)
        elif self.jumps:
            rates = np.geomspace(1, 0.1, 40)
        elif number < _POLISH:
            rates = np.geomspace(1, 0.15, 7)
        else:
            rates = np.geomspace(0.5 if number == _POLISH else 1.5, 0.02, 30)

        least, best = np.full(len(points), np.inf), points.copy()
        velocity, step = np.zeros_like(points), np.empty_like(points)
        for done, rate in enumerate((*rates, 0.0)):
            # Where there is a true gradient, the last third of the steps follow it.
            soft = softness * (1 if self.jumps else max(1 - 1.5 * done / len(rates), 0))
            points = self._each(Region.project, owners, points)
            inputs = self._each(Region.place, owners, points)
            margins, gradients = self._slope(owners, inputs, soft, rows, offsets, options)
            gradients = self._each(Region.chain, owners, points, gradients)
            better = margins < least
            least[better], best[better] = margins[better], points[better]
            velocity *= _MOMENTUM
            velocity += gradients
            if not self._plain:
                points = self._step(owners, points, velocity, rate)
                continue
            # Unlike a sign, this stays finite where the gradient is not.
            np.copysign(reach, velocity, out=step)
            step *= rate
            points -= step
            np.minimum(np.maximum(points, lower, out=points), upper, out=points)
        return least, best

    def _step(self, owners: Indices, points: Floats, gradients: Floats, rate: float) -> Floats:
        own = ((query, owners == query) for query in np.unique(owners))
        return np.concatenate([self._sets[at].step(points[s], gradients[s], rate) for at, s in own])

    def _gradient(
        self, owners: Indices, points: Floats, softness: Floats, rows: Floats, options: Options
    ) -> tuple[Floats, Floats]:
        network = self._model.network
        if not softness.any():
            return network.gradient(points, rows, options)
        spreads = [self._spreads_of(query, options) for query in owners.tolist()]
        return surrogate_gradient(network, points, rows, spreads, softness, options)

    def _slope(
        self,
        owners: Indices,
        points: Floats,
        softness: Floats,
        rows: Floats,
        offsets: Floats,
        options: Options,
    ) -> tuple[Floats, Floats]:
        """The greatest of each point's atoms, and a direction in which it grows."""
        if rows.shape[1] == 1 and self._tail is None:
            outputs, gradients = self._gradient(owners, points, softness, rows[:, 0], options)
            return np.einsum("to,to->t", rows[:, 0], outputs) + offsets[:, 0], gradients

        outputs = self._outputs(points, options)
        values = np.einsum("tao,to->ta", rows, outputs) + offsets
        margins = values.max(axis=1)
        # Following the greatest atom alone zigzags, so those near it share in the direction.
        nearness = (values - margins[:, None]) / (np.abs(margins[:, None]) / 2 + 1e-30)
        weights = np.exp(nearness)
        row = np.einsum("ta,tao->to", weights / weights.sum(axis=1, keepdims=True), rows)
        if self._tail is not None:
            groups, logarithms = self._tail.groups, self._tail.name == "LogSoftmax"
            shares = np.exp(outputs[:, groups]) if logarithms else outputs[:, groups]
            pulled = row[:, groups] if logarithms else row[:, groups] * shares
            row[:, groups] = pulled - shares * pulled.sum(axis=-1, keepdims=True)
        return margins, self._gradient(owners, points, softness, np.nan_to_num(row), options)[1]


def _atom_table(wanted: Property) -> Indices:
    """[clauses, most atoms in one]: each clause's atoms, repeated to fill its line."""
    places = np.arange(wanted.lengths.max(initial=1)) % wanted.lengths.clip(min=1)[:, None]
    return np.asarray(np.append(wanted.members, 0)[wanted.starts[:-1, None] + places])


def work_of_a_trial(model: Model) -> int:
    """Roughly the multiply-adds of one restart, to size an attack without reading a clock."""
    return 100 * (50 * sum(model.sizes) + model.multiply_adds)
