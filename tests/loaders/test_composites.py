"""Products, functions, softmax, attention and normalisation, against gmpy2 and onnxruntime."""

import gmpy2
import numpy as np
import pytest

import eran_driver
from eran_driver import Settings
from eran_driver.loaders import load
from tests.engine.test_process import on_x86_linux
from tests.loaders.graphs import Graph, agrees, bounds_of, kinds, outputs_of
from tests.loaders.test_differential import runs_of

SHAPE = [1, 3, 4]
CAUSAL = np.tri(3, dtype=bool)
EPSILON = float(np.float32(1e-5))


def mixed(g, x, outputs=4):
    return g.Add(g.MatMul(x, g.random(4, outputs) / 2), g.random(outputs))


def joined_masks(g):
    """A causal mask and one of padding, as PyTorch's tracer writes them."""
    return g.Mul(g.Add(np.where(CAUSAL, 0, -np.inf), np.array([0, 0, -np.inf])), 1.0)


def attention(g, x, mask=lambda scores: scores):
    scores = g.MatMul(mixed(g, x), g.Transpose(mixed(g, x), perm=[0, 2, 1]))
    return g.MatMul(g.Softmax(mask(g.Div(scores, g.Sqrt(4.0)))), mixed(g, x))


def spelt_layer_norm(g, x):
    d = g.Sub(x, g.ReduceMean(x, [-1]))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(d, 2.0), [-1]), EPSILON))
    return g.Add(g.Mul(g.Div(d, deviation), np.ones(4)), np.zeros(4))


def spelt_rms_norm(g, x):
    return g.Mul(x, g.Reciprocal(g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), [-1]), EPSILON))))


def spelt_unit_length(g, x):
    return g.Div(x, g.Expand(g.Clip(g.ReduceL2(x, [2]), 1e-12), SHAPE))


def positive(g, x):
    return g.Add(g.Mul(x, x), 0.5)


NORMALISED = {
    "layer": (lambda g, x: g.LayerNormalization(x, np.ones(4)), 3**0.5),
    "spelt_layer": (spelt_layer_norm, 3**0.5),
    "rms": (lambda g, x: g.RMSNormalization(x, np.ones(4)), 2),
    "spelt_rms": (spelt_rms_norm, 2),
    "instance": (lambda g, x: g.InstanceNormalization(x, np.ones(3), np.zeros(3)), 3**0.5),
    "group": (lambda g, x: g.GroupNormalization(x, np.ones(3), np.zeros(3), num_groups=1), 11**0.5),
    "spelt_unit": (spelt_unit_length, 1),
}
"""Each with the greatest size of its values."""
GRAPHS = {name: make for name, (make, _) in NORMALISED.items()} | {
    "gate": lambda g, x: g.Mul(mixed(g, x), g.Sigmoid(mixed(g, x, 1))),
    "quotient": lambda g, x: g.Div(mixed(g, x), positive(g, x)),
    "gram": lambda g, x: g.MatMul(g.Transpose(x, perm=[0, 2, 1]), mixed(g, x, 2)),
    "gemm": lambda g, x: g.Gemm(
        y := g.Squeeze(x, [0]), g.Tanh(y), g.random(3), transB=1, alpha=0.3
    ),
    "einsum": lambda g, x: g.Einsum(x, mixed(g, x, 2), equation="...ti,...tj->...j"),
    "powers": lambda g, x: g.Sum(g.Pow(x, 3.0), g.Pow(1.5, x), g.Pow(positive(g, x), g.Tanh(x))),
    "waves": lambda g, x: g.Sum(g.Sin(x), g.Cos(mixed(g, x)), g.Atan(x), g.Erf(x)),
    "roots": lambda g, x: g.Add(g.Log(positive(g, x)), g.Sqrt(positive(g, mixed(g, x)))),
    "choice": lambda g, x: g.Where(
        g.And(g.Less(x, 0.6), g.Greater(x, -0.4)), g.Sin(x), mixed(g, x)
    ),
    "constant_choice": lambda g, x: g.Where(np.tri(3, 4, dtype=bool), g.Tanh(x), mixed(g, x)),
    "softmax_across": lambda g, x: mixed(g, g.Softmax(x, axis=1)),
    "log_softmax": lambda g, x: mixed(g, g.LogSoftmax(x)),
    "log_of_softmax": lambda g, x: mixed(g, g.Log(g.Softmax(x))),
    "exp_of_log_softmax": lambda g, x: mixed(g, g.Exp(g.LogSoftmax(x))),
    "log_sum_exp": lambda g, x: g.ReduceLogSumExp(x, [1]),
    "attention": attention,
    "causal": lambda g, x: attention(g, x, lambda s: g.Where(CAUSAL, s, -np.inf)),
    "added_mask": lambda g, x: attention(g, x, lambda s: g.Add(s, np.where(CAUSAL, 0.5, -np.inf))),
    "least_float": lambda g, x: attention(g, x, lambda s: g.Add(s, ~CAUSAL * -3.4e38)),
    "joined_masks": lambda g, x: attention(g, x, lambda s: g.Add(s, joined_masks(g))),
    "finite_mask": lambda g, x: attention(g, x, lambda s: g.Where(~CAUSAL, -1e9, s)),
    "operator": lambda g, x: g.Attention(
        mixed(g, x), mixed(g, x, 2), mixed(g, x, 2), q_num_heads=2, kv_num_heads=1, is_causal=1
    ),
    "unit": lambda g, x: g.LpNormalization(x),
}


def source_of(name):
    g = Graph(SHAPE, opset=23, seed=3)
    return g.model(GRAPHS[name](g, "x"))


@pytest.mark.parametrize("name", GRAPHS)
def test_bounds_hold_and_are_nearly_those_of_the_linearised_network(name):
    model = agrees(source_of(name), radius=0.02)
    x, step = np.random.default_rng(1).uniform(-1, 1, 12), 1e-3
    moves = step * np.eye(12)
    linearised = np.abs(outputs_of(model, x + moves) - outputs_of(model, x - moves)).sum()
    for runtime, excess in ((False, 1.05), (True, 1.5)):
        lower, upper = bounds_of(model, x - step, x + step, float32_runtime=runtime)
        assert (upper - lower).sum() < excess * linearised


@on_x86_linux
@pytest.mark.parametrize("name", GRAPHS)
def test_no_runtime_leaves_the_float32_bounds(name):
    """Large offsets make a variance cancel, and large scales make a softmax underflow."""
    source, rng = source_of(name), np.random.default_rng(2)
    sizes = [
        (1, 0),
        (1e-3, 0),
        (1e-22, 0),
        (30, 0),
        (1e4, 0),
        (1e19, 0),
        (1, 30),
        (1e-2, 1),
        (1, 3e3),
    ]
    points = np.float32([rng.normal(size=12) * scale + shift for scale, shift in sizes * 3])
    model, runs = load(source), np.array(runs_of(source, points))
    for place, point in enumerate(points):
        lower, upper = bounds_of(model, point, point, float32_runtime=True)
        inside = (lower <= runs[:, place]) & (runs[:, place] <= upper)
        assert (inside | (upper - lower == np.inf)).all(), sizes[place % len(sizes)]


def normalised(row, centre=True, epsilon=EPSILON):
    d = [x - centre * sum(row) / len(row) for x in row]
    return [x / gmpy2.sqrt(sum(y * y for y in d) / len(d) + epsilon) for x in d]


def shares(row, kept):
    powers = [gmpy2.exp(x - max(row)) * int(keep) for x, keep in zip(row, kept, strict=True)]
    return [x / sum(powers) for x in powers]


MASK = np.tri(3, 4, 1, dtype=bool)
EXACT = {
    "layer": (GRAPHS["layer"], lambda row, _: normalised(row)),
    "rms": (GRAPHS["rms"], lambda row, _: normalised(row, False)),
    "unit": (GRAPHS["unit"], lambda row, _: [x / 2 for x in normalised(row, False, 0)]),
    "masked": (lambda g, x: g.Softmax(g.Where(MASK, x, -np.inf)), lambda r, i: shares(r, MASK[i])),
    "power": (lambda g, x: g.Pow(1.5, x), lambda row, _: [1.5**x for x in row]),
}


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_an_expansion_encloses_the_exact_value(name, precision):
    (make, exact), g, rng = EXACT[name], Graph(SHAPE, opset=23), np.random.default_rng(0)
    model = g.load(make(g, "x"))
    for scale, shift, radius in np.ndindex(4, 3, 3):
        x = rng.normal(size=12) * 30.0 ** (scale - 2) + (0, 1, -300)[shift]
        reach = (0, 1e-6, 0.3)[radius]
        lower, upper = bounds_of(model, x - reach, x + reach, precision=precision)
        with gmpy2.context(precision=400):
            rows = (x + reach * rng.choice([-1, 1], 12)).reshape(3, 4)
            values = [y for i, row in enumerate(rows) for y in exact([*map(gmpy2.mpfr, row)], i)]
            assert all(a <= y <= b for a, y, b in zip(lower, values, upper, strict=True))


@pytest.mark.parametrize("name", NORMALISED)
def test_a_normalised_value_is_bounded_whatever_its_input(name):
    lower, upper = bounds_of(load(source_of(name)), [-1e6] * 12, [1e6] * 12)
    np.testing.assert_allclose([-lower, upper], NORMALISED[name][1], rtol=1e-5)


def test_attention_stays_near_the_range_of_its_values():
    g = Graph(SHAPE)
    shares = g.Softmax(g.MatMul(g.Mul("x", 50.0), g.Transpose("x", perm=[0, 2, 1])))
    lower, upper = bounds_of(g.load(g.MatMul(shares, g.Add("x", 10.0))), [-1] * 12, [1] * 12)
    assert (lower > 6).all() and (upper < 14).all()  # Three free shares would allow 0 to 33.


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda g: g.Mul(y := g.Tanh("x"), g.Identity(y)), ["Tanh", "Square"]),
        (lambda g: g.Pow("x", 2.0), ["Square"]),
        (lambda g: g.Einsum("x", "x", equation="abc,abc->ab"), ["Square", "Sparse"]),
        (lambda g: g.Log(g.Sigmoid("x")), ["LogSigmoid"]),
        (lambda g: g.Div("x", g.Add(g.Abs("x"), 1.0)), ["Softsign"]),
        (lambda g: g.Mul("x", g.Slice("x", [-1], [-9], [2], [-1])), ["Product"]),
    ],
)
def test_what_is_one_function_becomes_one_node(make, expected):
    g = Graph(SHAPE)
    assert kinds(agrees(g.model(make(g)))) == expected


def over_root(g, top, d, axes=(-1,), keep=1, epsilon=EPSILON):
    return g.Div(top, g.Sqrt(g.Add(g.ReduceMean(g.Pow(d, 2.0), axes, keepdims=keep), epsilon)))


@pytest.mark.parametrize(
    "make",
    [
        lambda g: over_root(g, "x", g.Sub("x", g.ReduceMean("x", [-1]))),
        lambda g: over_root(g, d := g.Sub("x", g.ReduceMean("x", [0])), d),
        lambda g: over_root(g, d := g.Sub("x", g.ReduceMean("x", [-1], keepdims=0)), d),
        lambda g: over_root(g, d := g.Sub("x", g.ReduceMean(g.Tanh("x"), [-1])), d),
        lambda g: over_root(g, "x", "x", keep=0),
        lambda g: over_root(g, g.Transpose("x"), "x"),
        lambda g: over_root(g, "x", "x", epsilon=[0.1, 0.2, 0.3]),
        lambda g: g.Div("x", g.Add(g.Abs(g.Transpose("x")), 1.0)),
    ],
)
def test_what_only_resembles_a_normalisation_is_analysed_as_written(make):
    g = Graph([3, 3])
    agrees(g.model(make(g)), radius=0.01)


@pytest.mark.parametrize("name", ["gate", "gram", "attention", "causal", "layer", "choice"])
@pytest.mark.parametrize("arithmetic", ["real", "float32"])
def test_a_planted_counterexample_is_found_and_its_twin_is_proved(name, arithmetic):
    source, rng = source_of(name), np.random.default_rng(4)
    network, model = eran_driver.load(source), load(source)
    centre, radius = np.float32(rng.uniform(-1, 1, 12)).astype(float), 2.0**-5
    row, signs = rng.normal(size=network.outputs), np.zeros(12)
    for place in [*range(12)] * 2:  # Descends to a corner at which the row is low.
        tries = np.tile(signs, (2, 1))
        tries[:, place] = -1, 1
        values = outputs_of(model, centre + radius * tries) @ row
        signs = tries[values.argmin()]
    least = values.min()
    spread = outputs_of(model, [centre])[0] @ row - least
    settings = Settings(complete=True, arithmetic=arithmetic, threads=1, timeout=60)
    for offset, verdict in ((-1e-3 * spread, "unsafe"), (0.25 * spread, "verified")):
        claim = [[(row, offset - least)]]
        assert network.verify(centre - radius, centre + radius, claim, settings).verdict == verdict


@pytest.mark.parametrize("operator", ["Log", "Sqrt", "Reciprocal", "Tan", "Asin"])
def test_outside_a_domain_the_verdict_is_unknown_and_names_the_node(operator):
    g = Graph([1, 2])
    network = eran_driver.load(g.model(g.Tanh(getattr(g, operator)(g.Mul("x", 2.0)))))
    claim, settings = [[([1, 0], 2.0)]], Settings(complete=True, threads=1, timeout=60)
    assert network.verify([0.1, 0.1], [0.4, 0.4], claim, settings).verdict == "verified"
    found = network.verify([-1, 0.1], [1, 0.4], claim, Settings(threads=1))
    assert found.verdict == "unknown" and f"'{operator.lower()}1'" in found.note


def test_a_score_that_could_outweigh_its_mask_is_not_dropped():
    g = Graph([2])
    model = g.load(g.Neg(g.Softmax(g.Add("x", [0.0, -1e31]))))
    lower, upper = bounds_of(model, [0, 2e31], [0, 2e31])
    assert lower[1] <= -1 <= upper[1]


def test_three_factors_in_one_einsum_have_no_float32_guarantee():
    g = Graph([1, 2])
    network = eran_driver.load(g.model(g.Einsum("x", np.eye(2), "x", equation="bi,ij,bj->b")))
    question = [0, 0], [1, 1], [[([1], 1.0)]]
    assert network.verify(*question).verdict == "verified"
    found = network.verify(*question, Settings(arithmetic="float32"))
    assert found.verdict == "unknown" and "no float32 guarantee" in found.note
