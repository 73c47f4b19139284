"""The difference of two like networks, bounded layer by layer."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Network, Options, available_kernels
from eran_driver import Settings, load, loaders
from eran_driver.cli import main
from eran_driver.compose import twins
from tests.driver.support import chain, dense, random_network, saved, vnnlib_file
from tests.loaders.graphs import Graph, runner
from tests.specs.queries import answer, boxed, network, query

ACTIVATIONS = ["Relu", "Tanh", "Sigmoid", "LeakyRelu", "Elu"]


def layers_of(seed, sizes, noise):
    """For each layer: the weights and the bias of a network, and then those of its copy."""
    rng, found = np.random.default_rng(seed), []
    for inputs, outputs in pairwise(sizes):
        own = rng.normal(size=(outputs, inputs + 1)) * 1.5 / inputs**0.5
        both = np.float32([own, own + noise * rng.normal(size=own.shape)])
        found.append([(one[:, :-1], one[:, -1]) for one in both])
    return found


def side_by_side(layers, activation):
    g = Graph([1, layers[0][0][0].shape[1]])
    ends = []
    for copy in range(2):
        x = "x"
        for at, layer in enumerate(layers):
            x = g.Gemm(getattr(g, activation)(x) if at else x, *layer[copy], transB=1)
        ends.append(x)
    return g.model(g.Sub(*ends))


def interleaved(layers, activation):
    """One chain of layers, in which the neurons of the two networks alternate."""
    steps = []
    for at, ((w, b), (v, c)) in enumerate(layers):
        weights = np.stack([w, v], axis=1)
        if at:
            weights = weights[..., None] * np.eye(2)[None, :, None]
        steps += [dense(weights.reshape(2 * len(w), -1), np.ravel([b, c], "F")), (activation,)]
    return chain([layers[0][0][0].shape[1]], *steps[:-1], dense([[1, -1]]))


@pytest.mark.parametrize("merged", [side_by_side, interleaved])
def test_a_network_minus_itself_is_bounded_by_rounding_alone(merged):
    net = load(merged(layers_of(0, (16, 24, 24, 24, 1), 0), "Relu"))
    found = net.bounds(np.zeros(16), np.ones(16))
    assert -1e-10 < found.lower[0] <= 0 <= found.upper[0] < 1e-10
    assert net.bounds(np.zeros(16), np.ones(16), settings=Settings(domain="crown_ibp")).upper > 1


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("merged", [side_by_side, interleaved])
def test_the_bounds_hold_the_difference_and_are_far_tighter(merged, activation):
    rng = np.random.default_rng(0)
    for seed, noise in enumerate([1e-5, 1e-3, 1e-2]):
        source = merged(layers_of(seed, (6, 12, 12, 1), noise), activation)
        model, lower = loaders.load(source), np.float32(rng.uniform(-2, 0, 6)).astype(float)
        upper = np.float32(lower + 2).astype(float)
        paired = twins.twinned(model, lower, upper)
        points = np.float32(lower + 2 * rng.uniform(-0.5, 1.5, (400, 6)).clip(0, 1)).clip(
            lower, upper
        )
        exact, run = (
            model.network.evaluate(points, Options(precision="float64")),
            runner(source)(points),
        )
        for options in (
            {},
            {"precision": "float32"},
            {"parallel_lines": True},
            {"float32_runtime": True},
        ):
            ours, plain = (
                one.network.bound([lower], [upper], options=Options(**options))
                for one in (paired, model)
            )
            values = run if "float32_runtime" in options else exact
            assert ours.lower[0] <= values.min() and values.max() <= ours.upper[0]
            if noise < 1e-2 and (activation == "Relu" or "float32_runtime" not in options):
                assert 4 * (ours.upper - ours.lower) < plain.upper - plain.lower


@pytest.mark.parametrize("seed", range(6))
def test_a_planted_difference_is_found_and_never_proved_away(seed, tmp_path):
    layers = layers_of(seed, (8, 10, 10, 1), 1e-3)
    net, rng = load(side_by_side(layers, "Relu")), np.random.default_rng(seed)
    most = float(net.evaluate(rng.integers(0, 2, (500, 8))).max())
    bound = float(net.bounds(np.zeros(8), np.ones(8)).upper[0])
    for level, settings, verdict in [
        (most - 1e-5, Settings(domain="refinepoly", timeout=20), "unknown"),
        (most - 1e-5, Settings(complete=True, timeout=20), "unsafe"),
        (bound - (bound - most) / 20, Settings(complete=True, timeout=20), "verified"),
    ]:
        path = vnnlib_file([0] * 8, [1] * 8, 1, f"(>= Y_0 {level})", path=tmp_path / "spec")
        assert net.verify_vnnlib(path, settings).verdict == verdict


def test_an_ordinary_network_is_left_alone():
    model = loaders.load(random_network(0, (4, 40, 40, 3), "Relu"))
    assert twins.twinned(model, np.zeros(4), np.ones(4)) is model


@pytest.mark.parametrize("kernel", available_kernels())
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_the_caps_lines_hold_exactly_at_their_ends(kernel, precision):
    """The source is |h| or -|h| at the cap's ends, but is made to look far wider."""
    rng = np.random.default_rng(0)
    for _ in range(60):
        low, high = np.sort(rng.normal(size=2) * 10.0 ** rng.integers(-6, 6, 2))
        wide = 100 * max(-low, high)
        nodes = [graph.Input((1, 1, 2))]
        nodes += [graph.Dense(source=0, weights=np.eye(2)[[at]]) for at in range(2)]
        nodes.append(graph.Capped(1, 2))
        nodes.append(graph.Dense(source=3, weights=np.array([[a := rng.normal()]])))
        nodes.append(graph.Dense(source=2, weights=np.array([[b := rng.normal()]])))
        options = Options(kernel=kernel, precision=precision)
        found = Network([*nodes, graph.Sum(4, 5)]).bound(
            [[-wide, low]], [[wide, high]], options=options
        )
        ends = [Fraction(h) * (Fraction(b) + s * Fraction(a)) for h in (low, high) for s in (1, -1)]
        assert Fraction(found.lower[0, 0]) <= min(ends) and max(ends) <= Fraction(found.upper[0, 0])
        assert found.upper[0, 0] - max(ends) < 1e-6 * wide * (abs(a) + abs(b))


def test_a_proof_that_is_to_be_certified_uses_the_graph_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = saved(side_by_side(layers_of(0, (4, 6, 1), 1e-3), "Relu"))
    flags = ["--netname", path, "--vnn_lib_spec", vnnlib_file([0] * 4, [1] * 4, 1, "(>= Y_0 9)")]
    assert main([*flags, "--certificate", "proofs"]) == 0
    assert main(["check", "proofs", *flags]) == 0


@pytest.mark.parametrize(("first", "wanted"), [(1, "unsat"), (-1, "sat")])
def test_monotonicity_in_one_of_many_inputs(first, wanted, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (w, b), (v, c), (u, d) = (layer[0] for layer in layers_of(0, (12, 24, 24, 1), 0))
    w[:, 0] = first * np.abs(w[:, 0])
    v, u = np.abs(v), np.abs(u)
    steps = dense(w, b), ("Relu",), dense(v, c - v.sum(axis=1) / 2), ("Relu",), dense(u, d)
    both = network("f", [12], [1]) + network("g", [12], [1], extra="(equal-to f)")
    ties = [f"(== Xf[{at}] Xg[{at}])" for at in range(1, 12)]
    asserted = *boxed("Xf", 12), *boxed("Xg", 12), *ties, "(<= Xf[0] Xg[0])"
    text = query(both, *asserted, "(< (+ Yg[0] 0.001) Yf[0])")
    assert answer(capsys, text, f=saved(chain([12], *steps)))[0] == wanted
