"""Checks a certificate against a query: each bound again, for each leaf of each tree."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from eran_check import fixed, point
from eran_check.anchors import Anchors, mirrors_of
from eran_check.ball import Cut
from eran_check.bounds import LANES, Bounds, Rows, Tuned, unit_rows
from eran_check.certificate import LEAF, Certificate, Counterexample, Hints, Narrowing, Proof, Tree
from eran_check.errors import Refused, Unsupported
from eran_check.fixed import Box, Floats, Ints
from eran_check.graph import Network, Node, Unary
from eran_check.query import Case

BOXES = 256
"""Of an input tree, analysed together."""


def check(network: Network, cases: Sequence[Case], certificate: Certificate) -> bool:
    """True if the certificate proves every case, False if it refutes one; else it is `Refused`."""
    if any(len(case.outer[0]) != network.nodes[0].size for case in cases):
        raise Unsupported("the property and the network differ in their number of inputs")
    if isinstance(certificate, Counterexample):
        if certificate.case >= len(cases):
            raise Refused(f"the query has no case {certificate.case}")
        point.confirm(network, cases[certificate.case], certificate.point)
        return False
    if len(certificate) != len(cases):
        raise Refused(f"the query has {len(cases)} cases, and the certificate {len(certificate)}")
    for number, (case, proof) in enumerate(zip(cases, certificate, strict=True)):
        try:
            if case.violations:
                Claim(network, case).check(proof)
        except Refused as refusal:
            raise Refused(f"case {number}: " * (len(cases) > 1) + str(refusal)) from None
    return True


def _failed(place: str, bound: Any) -> Refused:
    return Refused(f"{place}: the bound is {bound / 2**fixed.POINT:.6g}, and must be below 0")


class Claim:
    """One case. The network gets a last node with the conditions of each violation in turn."""

    def __init__(self, network: Network, case: Case) -> None:
        conditions = [one for violation in case.violations for one in violation]
        if not all(case.violations):
            raise Refused("every input violates the property")
        self.last = network.conditions(conditions)
        self.nodes = [*network.nodes, self.last]
        self.region = fixed.down(case.outer[0])[None], fixed.up(case.outer[1])[None]
        self.starts = np.cumsum([0, *map(len, case.violations)])
        self._strict = np.array([one.strict for one in conditions])
        self._cut = Cut(case.ball) if case.ball else None
        self._mirrors: dict[Node, Node] = {}
        self._functions = [node for node in network.nodes if isinstance(node, Unary)]
        # For each number that a certificate may use: the function, if any, and its neuron there.
        self._function_of, self._neuron_of = np.full((2, network.neurons), -1)
        for at, node in enumerate(self._functions):
            self._function_of[node.numbers], self._neuron_of[node.numbers] = at, range(node.size)

    def open(self, bounds: Bounds) -> Any:
        """[boxes, violations]: those of which no condition is ruled out."""
        possible = bounds.boxes[self.last][1] >= self._strict
        return np.minimum.reduceat(possible, self.starts[:-1], axis=1) & ~bounds.empty[:, None]

    def analyse(self, bounds: Bounds, slopes: Any = None) -> None:
        bounds.analyse(slopes)
        bounds.tighten(self.last, self.open(bounds).repeat(np.diff(self.starts), axis=1), (1,))

    def check(self, proof: Proof) -> None:
        if proof.boxes is not None:
            return self._check_boxes(proof.boxes)
        self._mirrors = mirrors_of(self.nodes) if proof.has_anchors else {}
        nodes = [self.nodes[0], *self._mirrors.values(), *self.nodes[1:]]
        bounds = Bounds(nodes, self.region, self._cut)
        if proof.slopes is not None and len(proof.slopes) != len(self._function_of):
            raise Refused(f"the slopes are for a network of {len(proof.slopes)} neurons")
        self.analyse(bounds, proof.slopes)
        if self.open(bounds).any() and (proof.narrowings or proof.branchings):
            bounds.analyse(tighten=False)
            for narrowing in proof.narrowings:
                self._narrow(bounds, narrowing, slice(0, 0))
        branchings = {one.violation: one for one in proof.branchings}
        for violation in np.flatnonzero(self.open(bounds)).tolist():
            own, assumed = bounds.fork(), slice(*self.starts[violation : violation + 2])
            branching = branchings.get(violation)
            for narrowing in branching.narrowings if branching else ():
                self._narrow(own, narrowing, assumed)
            if not self.open(own)[0, violation]:
                continue
            if branching is None or branching.tree is None:
                most = own.boxes[self.last][1][0, assumed].min()
                raise _failed(f"violation {violation}, leaf 0", most)
            self._check_neurons(own, branching.tree, assumed, f"violation {violation}")

    def _known(self, numbers: Ints) -> Ints:
        inside = ((numbers >= 0) & (numbers < len(self._function_of))).all()
        if not inside or (self._function_of[numbers] < 0).any():
            raise Refused("the certificate names a neuron that the network does not have")
        return np.asarray(self._function_of[numbers])

    def _tuned(self, hints: Hints, lanes: Any, boxes: list[Box]) -> dict[Node, Tuned]:
        functions, multipliers = self._known(hints.units), hints.multipliers[lanes].astype(float)
        return {
            node: Tuned(box, self._neuron_of[hints.units[own]], multipliers[:, own])
            for at, (node, box) in enumerate(zip(self._functions, boxes, strict=True))
            for own in [functions == at]
        }

    def _anchors(self, bounds: Bounds, hints: Hints, lanes: Any) -> Anchors | None:
        if (given := hints.anchoring) is None:
            return None
        lower, upper = bounds.boxes[self.nodes[0]]
        if given.anchors.shape[1] != lower.size:
            raise Refused("the anchors are for another number of inputs")
        shares = (given.anchors[lanes].astype(float).clip(-1, 1) + 1) / 2
        points = (lower + (shares * (upper - lower)).astype(np.int64)).clip(lower, upper)
        there = Bounds(list(self._mirrors), (points, points))
        there.analyse(tighten=False)
        functions, openings = self._known(given.anchored), dict[Node, Floats]()
        for at in np.unique(functions).tolist():
            if (node := self._functions[at]).source not in self._mirrors:
                raise Refused("the certificate anchors a neuron that is not in a first layer")
            own, openings[node] = functions == at, np.zeros((len(points), node.size))
            openings[node][:, self._neuron_of[given.anchored[own]]] = given.openings[lanes][:, own]
        return Anchors(there.boxes, openings, self._mirrors)

    def weighted(self, weights: Any, conditions: slice) -> dict[Node, list[Rows]]:
        """Rows that are not negative wherever those conditions are met."""
        if weights.shape[1] != conditions.stop - conditions.start:
            raise Refused(f"there are {weights.shape[1]} weights for another number of conditions")
        return {self.last: [Rows(weights.astype(float), conditions.start)]} if weights.size else {}

    def _narrow(self, bounds: Bounds, step: Narrowing, assumed: slice) -> None:
        functions = self._known(step.neurons)
        for at in np.unique(functions).tolist():
            chosen, source = np.flatnonzero(functions == at), self._functions[at].source
            for lanes in np.split(chosen, range(LANES, len(chosen), LANES)):
                neurons, signs = self._neuron_of[step.neurons[lanes]], step.signs[lanes]
                waiting = self.weighted(step.hints.weights[lanes], assumed)
                waiting[source] = [unit_rows(neurons, signs)]
                boxes = [bounds.boxes[node.source] for node in self._functions]
                owners = np.zeros(len(lanes), np.int64)
                tuned = self._tuned(step.hints, lanes, boxes)
                most = bounds.most(waiting, owners, tuned, self._anchors(bounds, step.hints, lanes))
                bounds.narrow(source, owners, neurons, signs, most)
        bounds.analyse(tighten=False)

    def _check_neurons(self, bounds: Bounds, tree: Tree, assumed: slice, place: str) -> None:
        inner, leaves = tree.inner, np.flatnonzero(tree.variables == LEAF)
        self._known(tree.variables[inner])
        whole = np.zeros((2, len(self._function_of)), np.int64)
        for node in self._functions:
            whole[:, node.numbers] = np.vstack(bounds.boxes[node.source])
        cuts = fixed.down(tree.points)
        for first in range(0, len(leaves), LANES):
            lanes = slice(first, first + LANES)
            nodes = leaves[lanes].copy()
            lower, upper = whole[:, None].repeat(len(nodes), axis=1)
            while len(rising := np.flatnonzero(nodes)):
                left, parents = nodes[rising] % 2 == 1, inner[(nodes[rising] - 1) // 2]
                at, cut = (rising, tree.variables[parents]), cuts[parents]
                upper[at] = np.where(left, np.minimum(upper[at], cut), upper[at])
                lower[at] = np.where(left, lower[at], np.maximum(lower[at], cut))
                nodes[rising] = parents
            empty, upper = (lower > upper).any(axis=1), np.maximum(lower, upper)
            boxes = [(lower[:, node.numbers], upper[:, node.numbers]) for node in self._functions]
            waiting = self.weighted(tree.hints.weights[lanes], assumed)
            tuned = self._tuned(tree.hints, lanes, boxes)
            most = bounds.most(waiting, 0 * nodes, tuned, self._anchors(bounds, tree.hints, lanes))
            for lane in np.flatnonzero((most >= 0) & ~empty)[:1]:
                raise _failed(f"{place}, leaf {first + lane}", most[lane])

    def halves(self, bounds: Bounds, chosen: Ints, inputs: Ints, cuts: Ints) -> Iterator[Any]:
        """The two halves of some boxes, with their parents' bounds, as batches of at most BOXES.

        Each comes with its places in the list of halves.
        """
        for first in range(0, 2 * len(chosen), BOXES):
            places = np.arange(first, min(first + BOXES, 2 * len(chosen)))
            parents, signs = chosen[places // 2], 1 - 2 * (places % 2)
            boxes = {node: (low[parents], up[parents]) for node, (low, up) in bounds.boxes.items()}
            half = type(bounds)(self.nodes, boxes[self.nodes[0]])
            half.boxes = boxes
            most = signs * cuts[places // 2]
            half.narrow(self.nodes[0], places - first, inputs[places // 2], signs, most)
            yield half, places

    def combine(self, bounds: Bounds, owners: Ints, violations: Ints, weights: Any) -> Ints:
        """For pairs of a box and a violation: a bound on its conditions, summed with weights."""
        places = np.arange(self.last.size)
        own = (places >= self.starts[violations, None]) & (
            places < self.starts[violations + 1, None]
        )
        return bounds.most(self.weighted(weights * own, slice(0, self.last.size)), owners)

    def _check_boxes(self, tree: Tree) -> None:
        variables, cuts = tree.variables, fixed.down(tree.points)
        if not ((variables >= LEAF) & (variables < self.nodes[0].size)).all():
            raise Refused("the tree splits an input that the network does not have")
        if tree.hints.weights.shape[1] != self.last.size:
            raise Refused("the tree's weights are for another number of conditions")
        before = np.cumsum(variables != LEAF) - (variables != LEAF)
        stack = [(Bounds(self.nodes, self.region), np.zeros(1, np.int64))]
        while stack:
            bounds, nodes = stack.pop()
            self.analyse(bounds)
            is_leaf, leaves = variables[nodes] == LEAF, nodes - before[nodes]
            owners, violations = np.nonzero(self.open(bounds) & is_leaf[:, None])
            if len(owners):
                most = self.combine(bounds, owners, violations, tree.hints.weights[leaves[owners]])
                for at in np.flatnonzero(most >= 0)[:1]:
                    raise _failed(
                        f"violation {violations[at]}, leaf {leaves[owners[at]]}", most[at]
                    )
            chosen = np.flatnonzero(~is_leaf & ~bounds.empty)
            split = nodes[chosen]
            for half, places in self.halves(bounds, chosen, variables[split], cuts[split]):
                stack.append((half, 2 * before[split[places // 2]] + 1 + places % 2))
