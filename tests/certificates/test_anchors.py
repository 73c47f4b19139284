"""The checker's anchored planes, against exact values."""

from dataclasses import replace
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from eran_check import fixed, point, reader
from eran_check.anchors import Anchors, chord, cone, mirrors_of
from eran_check.bounds import Bounds, Rows, Tuned
from eran_check.certificate import Anchoring, Branching, Hints, Proof, Tree
from eran_check.functions import broken_line
from eran_check.graph import Unary
from eran_driver.certify.encoding import encode
from tests.certificates.support import KINDS, below, finding, network
from tests.certificates.test_arithmetic import DEFINITIONS, ONE, UNIT
from tests.loaders.graphs import Graph


@pytest.mark.parametrize("function", DEFINITIONS, ids=lambda function: function.name)
def test_a_cone_is_above_the_curve_for_each_anchor_and_close_to_it(function):
    random, count = np.random.default_rng(0), 24
    lower, upper = fixed.down(np.sort(random.normal(size=(2, count)) * 2, axis=0))
    near = fixed.down(random.normal(size=count) * 2)
    far = near + random.choice([0, UNIT // 8], count)
    a, b = random.integers(-ONE, ONE, (2, count))
    opening = random.integers(0, 2 * ONE, count)
    found = cone(broken_line(function), a, b, opening, (lower, upper), (near, far))
    rows = np.c_[a, b, opening, lower, upper, near, far, found].tolist()
    with gmpy2.context(precision=200):
        for own, slope, opened, low, high, first, last, most in rows:
            steps = [*np.linspace(low, high, 100).astype(int).tolist(), 0, first, last]
            places = [gmpy2.mpfr(min(max(x, low), high)) / UNIT for x in steps]
            greatest = max(
                own * DEFINITIONS[function](z) - slope * z - opened * abs(z - gmpy2.mpfr(c) / UNIT)
                for z in places
                for c in (first, last)
            )
            room = 2e-3 + 2 * (last - first) / UNIT
            assert greatest / ONE <= gmpy2.mpfr(most) / UNIT <= greatest / ONE + room


def test_a_chord_is_above_the_distance_and_touches_it_at_both_ends():
    random = np.random.default_rng(0)
    lower, anchor, upper = np.sort(random.integers(-UNIT, UNIT, (3, 300)), axis=0)
    anchor[:20], upper[:10] = lower[:20], lower[:10]
    a = random.integers(-ONE, ONE, 300)
    slopes, heights = chord(a, (lower, upper), anchor)
    for own, b, low, p, high, most in np.c_[a, slopes, lower, anchor, upper, heights].tolist():
        left, middle, right = (Fraction(own * abs(x - p) - b * x, ONE) for x in (low, p, high))
        assert max(left, middle, right) <= most
        assert own < 0 or most <= min(left, right) + UNIT // ONE + 2


def exactly(nodes, x):
    found = {
        nodes[0]: (np.array([gmpy2.mpq(int(one), UNIT) for one in x]), np.zeros(len(x), object))
    }
    for node in nodes[1:]:
        found[node] = point._step(node, found)
    return found[nodes[-1]]


@pytest.mark.parametrize("width", [1, UNIT // 1000, UNIT // 4])
@pytest.mark.parametrize("kind", KINDS)
def test_no_anchor_brings_a_bound_below_an_exact_value(kind, width):
    """Each lane is tried at its own anchor, where its planes are tightest, and far from it."""
    read, random, lanes = reader.read(network(kind)), np.random.default_rng(3), 6
    lower = fixed.down(random.uniform(-1, 1, read.nodes[0].size))
    mirrors = mirrors_of(read.nodes)
    nodes = [read.nodes[0], *mirrors.values(), *read.nodes[1:]]
    bounds = Bounds(nodes, (lower[None], lower[None] + width))
    bounds.analyse()
    assert [set(end[0]) for end in bounds.boxes[nodes[1]]] == [{0}, {width}]
    corners = random.integers(0, 2, (lanes, len(lower)))
    points = lower + corners * width
    points[0] = lower + width // 3
    there = Bounds(list(mirrors), (points, points))
    there.analyse(tighten=False)

    rows, functions = random.normal(size=(lanes, 3)), [n for n in nodes if isinstance(n, Unary)]
    tuned = {n: Tuned(bounds.boxes[n.source], np.arange(0), rows[:, :0]) for n in functions}
    sizes = 10.0 ** random.integers(-2, 2, (lanes, 1))
    openings = {
        n: random.uniform(-0.2, 1, (lanes, n.size)) * sizes
        for n in functions
        if n.source in mirrors
    }
    anchors = Anchors(there.boxes, openings, mirrors)
    most = bounds.most({nodes[-1]: [Rows(rows)]}, np.zeros(lanes, int), tuned, anchors)
    weights = np.frompyfunc(gmpy2.mpq, 1, 1)(rows)
    for x in [*points, *(lower + (1 - corners[:2]) * width)]:
        middle, radius = exactly(read.nodes, x)
        assert ((weights @ middle - abs(weights) @ radius) * UNIT <= most.astype(object)).all()


def ridge(layers=1):
    """On [-1, 1]^2, relu(x + y) + relu(x - y) is at most 2, and its chords reach 3."""
    g = Graph([1, 2])
    hidden = g.Relu(g.MatMul("x", np.array([[1.0, 1.0], [1.0, -1.0]])))
    hidden = g.Relu(hidden) if layers > 1 else hidden
    return g.model(g.MatMul(hidden, np.ones((2, 1))))


def leaf(anchoring):
    multipliers = [2 / 3 if anchoring else 1 / 2] * 2
    hints = Hints(np.ones((1, 1)), np.arange(2), np.array([multipliers]), anchoring)
    return encode(
        [Proof(None, [], [Branching(0, [], Tree(np.array([-1]), np.zeros(1), hints))], None)]
    )


EDGE = Anchoring(np.array([[1.0, 0.0]]), np.arange(2), np.full((1, 2), 1 / 3))
"""Each relu(z) is at most (1 + 2 z + |z - 1|) / 3, and the two add up to at most 8 / 3."""
SQUARE = np.full(2, -1.0), np.full(2, 1.0)


def test_an_anchor_proves_what_chords_cannot_and_no_more():
    assert finding(ridge(), below(*SQUARE, 2.99), leaf(None)).startswith("refused")
    assert finding(ridge(), below(*SQUARE, 2.667), leaf(EDGE)) == "proved"
    assert finding(ridge(), below(*SQUARE, 2.666), leaf(EDGE)).startswith("refused")


def test_a_negative_opening_counts_as_none():
    negative, zero = (leaf(replace(EDGE, openings=EDGE.openings * by)) for by in (-1, 0))
    said = finding(ridge(), below(*SQUARE, 2.667), negative)
    assert said.startswith("refused") and said == finding(ridge(), below(*SQUARE, 2.667), zero)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"anchored": np.array([0, 2])}, "not in a first layer"),
        ({"anchored": np.array([0, 4])}, "does not have"),
        ({"anchors": np.ones((1, 3))}, "another number of inputs"),
        ({"openings": np.ones((2, 2))}, "malformed"),
    ],
)
def test_anchors_that_do_not_fit_are_refused(change, words):
    assert words in finding(ridge(2), below(*SQUARE, 2.001), leaf(replace(EDGE, **change)))
