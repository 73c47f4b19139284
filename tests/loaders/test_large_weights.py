"""Matrices that are stored sparse, and weights that are fed to onnxruntime as inputs."""

from fractions import Fraction

import numpy as np
import pytest

import eran_driver
from eran_driver import Settings
from eran_driver.errors import InputError
from eran_driver.loaders import load
from eran_driver.loaders.onnx import runtime
from tests.engine.variants import VARIANTS
from tests.loaders.graphs import Graph, agrees, bounds_of, kinds, runner
from tests.loaders.test_differential import runs_of

INPUTS, OUTPUTS = 160, 120
exactly = np.frompyfunc(Fraction, 1, 1)


def mostly_zero(seed=0):
    """[OUTPUTS, INPUTS], with empty rows, and entries in the first and the last column."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(OUTPUTS, INPUTS)) * (rng.random((OUTPUTS, INPUTS)) < 0.015)
    matrix[0], matrix[1, 0], matrix[2, -1], matrix[3, 5] = 0, 3, -2, 1e-40
    return np.float32(matrix).astype(float)


def spelt(name, matrix):
    """A model, and the exact matrix and bias that it applies to its flat input."""
    g, bias = Graph([1, 10, 16]), np.float32(np.linspace(-1, 1, OUTPUTS)).astype(float)
    x, true = g.Flatten("x"), exactly(matrix)
    if name == "reordered":
        x = g.Flatten(g.Transpose("x", perm=[0, 2, 1]))
        true = true.reshape(-1, 16, 10).transpose(0, 2, 1).reshape(true.shape)
    if name == "gemm":
        y, true = (
            g.Gemm(x, matrix, bias, transB=1, alpha=0.3),
            true * Fraction(float(np.float32(0.3))),
        )
    elif name == "left":
        y = g.Add(g.MatMul(matrix, g.Reshape(x, np.array([INPUTS]))), bias)
    else:
        y = g.Add(g.MatMul(x, matrix.T), bias)
    return g.model(y), true, exactly(bias)


@pytest.mark.parametrize("name", ["matmul", "gemm", "left", "reordered"])
def test_a_sparse_matrix_holds_its_exact_range(name):
    source, matrix, bias = spelt(name, mostly_zero())
    lower = np.random.default_rng(1).normal(size=INPUTS)
    upper = lower + 0.1
    ends = matrix * exactly(lower), matrix * exactly(upper)
    least, most = (pick(*ends).sum(axis=1) + bias for pick in (np.minimum, np.maximum))

    model = load(source)

    assert "Dense" not in kinds(model)
    for variant in VARIANTS:
        low, high = map(exactly, bounds_of(model, lower, upper, **variant))
        assert (low <= least).all() and (most <= high).all()
        assert ((high - low) - (most - least)).max() < 1e-4


def test_a_counterexample_through_one_entry_is_found_and_its_twin_proved():
    g, matrix = Graph([1, INPUTS]), np.zeros((OUTPUTS, INPUTS))
    matrix[1, -1], matrix[2:, 3] = 2, -1
    network = eran_driver.load(g.model(g.Gemm("x", matrix, np.eye(OUTPUTS)[0], transB=1)))
    settings = Settings(attack=True, threads=1)

    verdicts = [
        network.verify(np.zeros(INPUTS), np.full(INPUTS, top), 0, settings).verdict
        for top in (0.5001, 0.4999)
    ]

    assert verdicts == ["unsafe", "verified"]


@pytest.mark.parametrize(
    "matrix", [mostly_zero(), np.eye(INPUTS)[::-1], np.zeros((OUTPUTS, INPUTS))], ids=range(3)
)
@pytest.mark.parametrize("size", [1e-40, 1, 1e30])
def test_a_sparse_matrix_holds_what_a_float32_runtime_computes(matrix, size):
    g = Graph([1, INPUTS])
    source = g.model(g.MatMul("x", matrix.T))
    point = np.float32(g.random(INPUTS) * size).astype(float)

    model = load(source)
    lower, upper = bounds_of(model, point, point, float32_runtime=True)

    runs = np.array(runs_of(source, point[None]))
    assert "Dense" not in kinds(model) and np.isfinite([lower, upper]).all()
    assert ((lower <= runs) & (runs <= upper)).all()


def test_a_matrix_stays_dense_if_one_row_is_full_or_a_runtime_computes_its_zeros():
    full, computed, matrix = Graph([1, INPUTS]), Graph([1, INPUTS]), mostly_zero()
    matrix[7] = 1
    sources = (
        full.model(full.MatMul("x", matrix.T)),
        computed.model(computed.MatMul("x", computed.Tanh(mostly_zero().T.round(2)))),
    )

    assert [kinds(agrees(source)) for source in sources] == [["Dense"]] * 2


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_sparse_matrix_must_be_finite(value):
    g, matrix = Graph([1, INPUTS]), mostly_zero()
    matrix[9, 9] = value

    with pytest.raises(InputError, match="not finite"):
        load(g.model(g.MatMul("x", matrix.T)))


@pytest.fixture
def fed(monkeypatch):
    """The names of the weights that were fed. Any from 12 numbers up is."""
    names, as_inputs = [], runtime._as_inputs

    def recording(graph):
        weights = as_inputs(graph)
        names.extend(weights)
        return weights

    monkeypatch.setattr(runtime, "_FED_WEIGHTS", 12)
    monkeypatch.setattr(runtime, "_as_inputs", recording)
    return names


@pytest.mark.parametrize("listed", [False, True], ids=["initializer", "input too"])
def test_fed_weights_give_the_files_own_values(fed, listed):
    g = Graph([1, 2, 4, 4])
    x = g.Flatten(g.Relu(g.Conv("x", g.random(1, 2, 3, 3))))
    twice = g.constant(g.random(4, 4))
    source = g.model(g.MatMul(g.Tanh(g.Gemm(x, twice, g.random(4))), twice))
    points = np.float32(g.random(5, 32)).astype(float)
    theirs = runner(source)(points)
    if listed:
        source.graph.input.add(name=twice).type.tensor_type.elem_type = 1
    before = source.SerializeToString()

    model = load(source)

    assert sorted(fed) == ["w0", twice] and source.SerializeToString() == before
    assert np.allclose(model.runtime(points), theirs, rtol=0, atol=1e-6)


def test_fed_weights_reach_a_model_that_runs_node_by_node(fed):
    g = Graph([1, 4], dtype=np.float64)
    weights = g.Cast(np.float32(matrix := g.random(4, 4)), to=11)
    source, points = g.model(g.Selu(g.MatMul("x", weights))), g.random(3, 4)
    source.opset_import[0].version = 6

    outputs = load(source).runtime(points)

    sums = points @ np.float32(matrix)
    assert fed and np.allclose(
        outputs, 1.050701 * np.where(sums > 0, sums, 1.673263 * np.expm1(sums)), atol=1e-5
    )


def test_a_counterexample_is_replayed_with_weights_of_the_size_that_is_fed():
    g, matrix = Graph([1, 2048]), np.full((2048, 1024), -(2.0**-11))
    matrix[:, 0], matrix[:, 1] = 0, 2.0**-11
    network = eran_driver.load(g.model(g.Gemm("x", matrix, np.eye(1024)[0] / 2)))
    settings = Settings(attack=True, threads=1)

    broken, twin = (
        network.verify(np.zeros(2048), np.full(2048, top), 0, settings) for top in (0.501, 0.499)
    )

    assert matrix.size >= runtime._FED_WEIGHTS
    assert (broken.verdict, twin.verdict) == ("unsafe", "verified")
    assert np.allclose(broken.counterexample_outputs[:2], [0.5, broken.counterexample.mean()])
