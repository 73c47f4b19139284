"""A network with its constants folded encloses the whole one, and decides cases as that does."""

from fractions import Fraction

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Options
from eran_driver.compose.folded import can_fold, folded
from eran_driver.loaders import load
from eran_driver.model import Model
from eran_driver.specs.vnnlib import parse_vnnlib
from eran_driver.verify import regions
from eran_driver.verify.settings import Settings
from tests.loaders.graphs import Graph, runner

ROWS, WIDTH = 6, 5


def masked_mean(seed, last="Identity"):
    """One small network on each row of a set, and then the mean of the rows that count."""
    g = Graph([ROWS, WIDTH], seed=seed)
    rows, mask = g.Split("x", [WIDTH - 1, 1], axis=1, outputs=2)
    hidden = g.PRelu(g.dense(g.Relu(g.dense(rows, WIDTH - 1, 8)), 8, 8), g.random(8) / 4)
    mean = g.Div(g.ReduceSum(g.Mul(hidden, mask), [0]), g.ReduceSum(mask, [0]))
    return g.model(getattr(g, last)(g.dense(g.Relu(g.dense(mean, 8, 8)), 8, 2)))


def set_box(seed):
    """Two inputs vary, one of them in a row that may not count. The others are decimals."""
    random = np.random.default_rng(seed)
    lower = random.integers(1, 10, (ROWS, WIDTH)) / 10
    lower[:, -1] = [1, *random.integers(0, 2, ROWS - 1)]
    upper = lower.copy()
    upper[0, 1] += 1
    upper[2, 0] += 1
    return lower.ravel(), upper.ravel()


def exact(model, point):
    values = [[Fraction(x) for x in point]]
    for node, size in zip(model.nodes[1:], model.sizes[1:], strict=True):
        x, y = values[node.sources[0]], values[node.sources[-1]]
        if isinstance(node, graph.Dense):
            found = [
                sum(Fraction(w) * v for w, v in zip(row, x, strict=True)) for row in node.weights
            ]
        elif isinstance(node, graph.Sparse):
            terms = [Fraction(w) * x[at] for w, at in zip(node.weights, node.columns, strict=True)]
            found = [sum(terms[node.starts[i] : node.starts[i + 1]]) for i in range(size)]
        elif isinstance(node, graph.Product):
            pairs = zip(node.left_entries.flat, node.right_entries.flat, strict=True)
            found = [x[i] * y[j] for i, j in pairs]
        elif node.name == "Reciprocal":
            found = [1 / v for v in x]
        else:
            slopes = np.broadcast_to(
                np.ravel(node.parameters) if node.name != "Relu" else 0.0, size
            )
            found = [v if v > 0 else v * Fraction(s) for v, s in zip(x, slopes, strict=True)]
        if getattr(node, "bias", None) is not None:
            found = [v + Fraction(b) for v, b in zip(found, node.bias, strict=True)]
        values.append(found)
    return values[-1]


@pytest.mark.parametrize("seed", range(8))
def test_it_encloses_the_exact_values_closely(seed):
    model, (lower, upper) = load(masked_mean(seed)), set_box(seed)
    upper = np.where(np.arange(model.inputs) % WIDTH < WIDTH - 1, upper * (1 + 2.0**-40), upper)
    assert can_fold(model)
    small = folded(model, lower, upper)
    assert small.inputs.tolist() == ([1, 10] if lower[14] else [1])
    assert small.model.multiply_adds < model.multiply_adds / 2
    for corner in np.random.default_rng(seed).integers(0, 2, (6, model.inputs)):
        point = np.where(corner, lower, upper)
        own = point[None, small.inputs]
        found = small.model.network.bound(own, own, options=Options(precision="float64"))
        for low, value, high in zip(
            found.lower[0], exact(model, point), found.upper[0], strict=True
        ):
            assert Fraction(low) <= value <= Fraction(high) and high - low < 1e-9


def test_a_node_that_may_be_undefined_is_not_dropped():
    g = Graph([2])
    x, y = g.Split("x", [1, 1], outputs=2)
    model = g.load(g.Add(x, g.Mul(g.Log(x), y)))
    assert folded(model, np.array([1.0, 0]), np.array([2.0, 0])).inputs.tolist() == [0]
    assert folded(model, np.array([-1.0, 0]), np.array([2.0, 0])) is None


def test_a_certified_graph_or_a_matrix_product_is_left_whole(monkeypatch):
    g = Graph([2, 2])
    assert not can_fold(g.load(g.MatMul("x", g.Relu("x"))))
    monkeypatch.setattr(Model, "as_written", True)
    assert not can_fold(load(masked_mean(0)))


@pytest.mark.parametrize("last", ["Identity", "Softmax"])
@pytest.mark.parametrize("planted", [None, 7])
def test_many_cases_with_one_planted_counterexample(last, planted, monkeypatch):
    source, alternatives = masked_mean(1, last), []
    run, shares = runner(source), np.linspace(0, 1, 21)
    for at in range(12):
        lower, upper = set_box(at)
        points = np.tile(lower, (len(shares) ** 2, 1))
        points[:, [1, 10]] += np.stack(np.meshgrid(shares, shares), -1).reshape(-1, 2)
        most = run(points)[:, 0].max() + (-1e-4 if at == planted else 5e-3)
        ends = enumerate(zip(lower, upper, strict=True))
        box = " ".join(f"(>= X_{i} {low:.1f}) (<= X_{i} {high:.1f})" for i, (low, high) in ends)
        alternatives.append(f"(and {box} (>= Y_0 {most:.7f}))")
    names = [f"X_{i}" for i in range(ROWS * WIDTH)] + ["Y_0", "Y_1"]
    text = "".join(f"(declare-const {name} Real)\n" for name in names)
    asked = parse_vnnlib(f"{text}(assert (or {' '.join(alternatives)}))", "cases")
    made = []
    monkeypatch.setattr(regions, "folded", lambda *given: made.append(given) or folded(*given))

    found = regions.verify_cases(load(source), asked, Settings(complete=True, threads=1))

    assert len(made) > 7 and [one.index for one in found] == list(range(12))
    if planted is None:
        assert {one.verdict for one in found} == {"verified"}
    else:
        assert [one.index for one in found if one.verdict == "unsafe"] == [planted]
        assert len(found[planted].counterexample) == ROWS * WIDTH


def test_a_neuron_that_varies_by_its_error_alone_is_left_whole():
    none, zeros = np.zeros(0, np.intp), np.zeros(2, np.intp)
    common = {"grid": (1, 1, 1), "starts": zeros, "columns": none, "weights": np.zeros(0)}
    blur = graph.Sparse(source=0, bias=np.zeros(1), bias_error=np.ones(1), **common)
    nodes = graph.Input((1, 1, 1)), blur, graph.Sum(0, 1)
    model = Model(nodes=nodes, names=("x", "blur", "y"), input_shape=(1,))
    assert folded(model, np.zeros(1), np.ones(1)) is None
