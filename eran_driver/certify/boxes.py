"""A search that halves inputs. It closes its leaves with the bounds of the checker itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eran_check import fixed
from eran_check.bounds import Bounds, Rows, Tuned
from eran_check.certificate import LEAF, MOST_BOUNDS, MOST_DEPTH, Hints, Tree
from eran_check.fixed import Floats, Ints
from eran_check.functions import broken_line
from eran_check.graph import Linear, Node, Term, Unary
from eran_check.proof import Claim

_MIXING_STEPS = 24
"""Of the weights on a violation's conditions. More of them close hardly any more boxes."""
_OWN_RISE = 0.1
"""What the plane's rise along an input counts for, beside what the lines lose by it."""


class _Watched(Bounds):
    """Remembers the rows of its latest walk."""

    seen: dict[Node, Floats]

    def _settle(
        self, node: Node, parts: list[Rows], owners: Ints, hint: Tuned | None
    ) -> tuple[Rows, Ints, Ints]:
        rows, exponents, lost = super()._settle(node, parts, owners, hint)
        if hasattr(self, "seen"):
            whole = self.seen[node] = np.zeros((len(owners), node.size))
            whole[:, rows.first :][:, : rows.values.shape[1]] = np.ldexp(
                rows.values, exponents[:, None]
            )
        return rows, exponents, lost


@dataclass
class _Batch:
    bounds: _Watched
    names: Ints
    """Of its nodes, in the order of their making."""
    depth: int


def split_inputs(claim: Claim, stopped: Callable[[], bool]) -> Tree | None:
    """None if it is stopped, or meets a box that it can neither close nor halve."""
    search, made = _Search(claim), 1
    stack = [_Batch(_Watched(claim.nodes, claim.region), np.zeros(1, np.int64), 0)]
    found = []
    while stack:
        batch = stack.pop()
        if stopped() or made > MOST_BOUNDS or batch.depth >= MOST_DEPTH:
            return None
        weights, chosen, inputs = search.examine(batch.bounds)
        lower, upper = (end[chosen, inputs] for end in batch.bounds.boxes[claim.nodes[0]])
        if (upper - lower < 2).any():
            return None
        points = (lower + upper >> 1) / 2**fixed.POINT
        for half, places in claim.halves(batch.bounds, chosen, inputs, fixed.down(points)):
            stack.append(_Batch(half, made + places, batch.depth + 1))
        children = made + 2 * np.arange(len(chosen))
        found.append((batch.names, weights, batch.names[chosen], inputs, points, children))
        made += 2 * len(chosen)
    return _by_level(*(np.concatenate(part) for part in zip(*found, strict=True)))


def _by_level(names: Ints, weights: Floats, split: Ints, *of_splits: Any) -> Tree:
    variables, points, children = np.full(len(names), LEAF), np.zeros(len(names)), 0 * names
    variables[split], points[split], children[split] = of_splits
    levels: list[Any] = [np.zeros(1, np.int64)]
    while len(inner := levels[-1][variables[levels[-1]] != LEAF]):
        levels.append((children[inner, None] + [0, 1]).ravel())
    order = np.concatenate(levels)
    kept = weights[np.argsort(names)[order[variables[order] == LEAF]]]
    return Tree(variables[order], points[order], Hints(kept, np.zeros(0), kept[:, :0]))


class _Search:
    def __init__(self, claim: Claim) -> None:
        self._claim, self._input = claim, claim.nodes[0]
        self._varying = np.flatnonzero(claim.region[1][0] - claim.region[0][0] > 1)

    def examine(self, bounds: _Watched) -> tuple[Any, Ints, Ints]:
        """The weights for each box, the boxes that stay open, and the input to halve in each."""
        claim = self._claim
        claim.analyse(bounds)
        weights = np.zeros((len(bounds.empty), claim.last.size), np.float32)
        owners, violations = np.nonzero(claim.open(bounds))
        if not len(owners):
            return weights, owners, owners
        for violation in np.unique(violations):
            own, places = owners[violations == violation], range(*claim.starts[violation:][:2])
            weights[own[:, None], places] = self._mix(bounds, own, places) if places[1:] else 1
        bounds.seen = {}
        most = claim.combine(bounds, owners, violations, weights[owners])
        order = np.lexsort((-most, owners))
        worst = order[np.unique(owners[order], return_index=True)[1]]
        worst = worst[most[worst] >= 0]
        scores = self._scores(bounds, owners[worst], {n: a[worst] for n, a in bounds.seen.items()})
        return weights, owners[worst], scores.argmax(axis=1)

    def _mix(self, bounds: _Watched, owners: Ints, places: range) -> Any:
        """Weights that make the sum of the conditions' planes about least over each box."""
        bounds.seen, count = {}, len(places)
        rows = Rows(np.tile(np.eye(count), (len(owners), 1)), places[0])
        most = bounds.most({self._claim.last: [rows]}, owners.repeat(count))
        lower, upper = bounds.boxes[self._input]
        slopes = bounds.seen[self._input].reshape(len(owners), count, -1)
        rises = slopes * ((upper - lower) / 2)[owners, None]
        centres = most.reshape(-1, count) - np.abs(rises).sum(axis=2)
        best = np.eye(count)[most.reshape(-1, count).argmin(axis=1)]
        least, logs = most.reshape(-1, count).min(axis=1).astype(float), np.zeros(best.shape)
        for step in range(_MIXING_STEPS):
            weights = np.exp(logs - logs.max(axis=1, keepdims=True))
            weights /= weights.sum(axis=1, keepdims=True)
            corner = np.sign(np.einsum("bc,bci->bi", weights, rises))
            values = centres + np.einsum("bci,bi->bc", rises, corner)
            better = (total := (weights * values).sum(axis=1)) < least
            best[better], least[better] = weights[better], total[better]
            gaps = values - total[:, None]
            spread = (weights * np.abs(gaps)).sum(axis=1, keepdims=True) + 1
            logs -= (gaps / spread).clip(-2, 2) * 0.85**step
        return best

    def _scores(self, bounds: _Watched, owners: Ints, rows: dict[Node, Floats]) -> Any:
        """For each input: its share in what the lines lose, and in the plane's own rise."""
        lower, upper = bounds.boxes[self._input]
        widths = (upper - lower)[owners].astype(float)
        scores = _OWN_RISE * np.abs(rows[self._input]) * widths + 1e-9 * widths
        if not len(owners):
            return scores
        # [boxes, varying inputs, neurons]: how far each input moves each neuron, along the chords.
        moves = {self._input: widths[:, None] * np.eye(self._input.size)[self._varying]}
        for node in bounds.nodes[1:-1]:
            if isinstance(node, Linear):
                moves[node] = sum(_applied(term, moves[term.source]) for term in node.terms)
            elif isinstance(node, Unary):
                low, high = (end[owners] for end in bounds.boxes[node.source])
                line, reach = broken_line(node.function), np.abs(moves[node.source])
                left, right, middle = (line.value(x) for x in (low, high, low + high >> 1))
                gaps = np.abs(rows[node] * (left + right - 2 * middle))
                shares = gaps / (reach.sum(axis=1) + 1e-300)
                scores[:, self._varying] += np.einsum("bin,bn->bi", reach, shares)
                chords = (right - left) / np.maximum(high - low, 1)
                moves[node] = moves[node.source] * chords[:, None]
        return scores


def _applied(term: Term, values: Floats) -> Any:
    if len(term.columns) == 1:
        return values[..., term.columns[0]] @ term.weights.T
    return (values[..., term.columns] * term.weights).sum(axis=-1)
