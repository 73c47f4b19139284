"""`--arithmetic float32`: the bounds hold for the network as any float32 runtime executes it."""

import numpy as np
import onnxruntime
import pytest

import eran_driver
from elina_ext import graph
from elina_ext.core import Network, Options
from elina_ext.search import search
from eran_driver import Settings
from eran_driver.loaders import load
from tests.driver.test_reference import ROWS, tallies
from tests.loaders.graphs import Graph, bounds_of
from tests.loaders.test_formulas import SPELLINGS

METHODS = [
    {},
    {"domain": "deepzono"},
    {"domain": "refinepoly"},
    {"complete": True},
]
LEVELS = list(onnxruntime.GraphOptimizationLevel.__members__.values())


def at_every_level(model, points):
    """[level, point, output], with onnxruntime's fusions off and on."""
    found = []
    for level in LEVELS:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.graph_optimization_level = level
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        shape = session.get_inputs()[0].shape
        feeds = ({"x": np.float32(point).reshape(shape)} for point in points)
        found.append([session.run(None, feed)[0].ravel() for feed in feeds])
    return np.array(found, dtype=np.float64)


def verdicts(model, lower, upper, claim, **method):
    """In real arithmetic and in float32."""
    network = eran_driver.load(model)
    real = network.verify(lower, upper, claim, Settings(**method))
    # A search may go on for ever, but a run that timed out with nothing to say shows nothing.
    for timeout in (0.15, 2, 60):
        settings = Settings(arithmetic="float32", timeout=timeout, **method)
        found = network.verify(lower, upper, claim, settings)
        if not found.timed_out or found.margin > -np.inf or found.note:
            return [real.verdict, found.verdict]
    raise AssertionError("no bound was reached")


def summed(terms, order, fused):
    """Adds exact products in float32: one after another, or as a tree for an `order` of None."""
    terms = terms if fused else np.float32(terms).astype(np.float64)
    if order is None:
        while terms.shape[-1] > 1:
            terms = np.pad(terms, [(0, 0), (0, terms.shape[-1] % 2)])
            terms = np.float32(terms[:, ::2] + terms[:, 1::2]).astype(np.float64)
        return terms[:, 0]
    total = np.zeros(len(terms))
    for column in np.take_along_axis(terms, order, axis=1).T:
        total = np.float32(total + column).astype(np.float64)
    return total


def executed(layers, x, rng):
    """A float32 run of dense ReLU layers, each in an order of its own."""
    for at, (weights, bias) in enumerate(layers):
        terms = np.c_[weights * (np.maximum(x, 0) if at else x), bias]
        keys = [terms, -terms, np.abs(terms), -np.abs(terms), rng.random(terms.shape)]
        orders = [None, *(np.argsort(key) for key in keys)]
        x = summed(terms, orders[rng.integers(len(orders))], fused=rng.random() < 0.5)
    return x


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize("inputs", [3, 12])
def test_a_backdoor_in_the_order_of_summation(inputs, method):
    """After Szász et al.: 2**24 + 1 + ... + 1 - 2**24 is zero only if summed from the left."""
    big = 2.0**24
    weights = np.array([big, *[1.0] * (inputs - 2), -big])
    assert summed(weights[None], np.arange(inputs)[None], fused=True) == 0
    g = Graph([1, inputs])
    ones = g.Relu(g.Gemm("x", np.zeros((inputs, inputs)), np.ones(inputs)))
    detector = g.Relu(g.MatMul(ones, weights[:, None]))
    model = g.model(g.Add(detector, g.MatMul(g.Relu("x"), np.full((inputs, 1), 0.01))))
    real, float32 = verdicts(model, -np.ones(inputs), np.ones(inputs), [[([1], -0.5)]], **method)
    assert real == "verified" != float32


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_a_margin_that_rounding_takes_away(method):
    """After Jia and Rinard: the bias is moved until only the exact network is robust."""
    rng = np.random.default_rng(0)
    weights, x = np.float32(rng.uniform(1, 2, (2, 64))).astype(np.float64)
    runs = [executed([(weights[None], np.zeros(1))], x, rng)[0] for _ in range(40)]
    threshold = (min(runs) + weights @ x) / 2
    assert min(runs) < threshold < weights @ x - 1e-6
    g = Graph([1, 64])
    model = g.model(g.Relu(g.MatMul("x", weights[:, None])))
    real, float32 = verdicts(model, x, x + 1e-6, [[([1], -threshold)]], **method)
    assert real == "verified" != float32
    assert verdicts(model, x, x + 1e-6, [[([1], 0.01 - threshold)]], **method) == ["verified"] * 2


@pytest.mark.parametrize("scale", [1, 1e-21, 1e9])
@pytest.mark.parametrize("seed", range(6))
def test_bounds_contain_every_order_of_summation(seed, scale):
    rng = np.random.default_rng(seed)

    def draw(*shape):
        cancelling = rng.choice([-1e3, 1e3], shape) * (seed % 2)
        return np.float32((cancelling + rng.normal(size=shape)) * scale).astype(np.float64)

    layers = [(draw(n, m), draw(n) * scale) for m, n in [(40, 12), (12, 3)]]
    nodes = [graph.Input((1, 1, 40))]
    for weights, bias in layers:
        nodes.append(graph.Dense(source=len(nodes) - 1, weights=weights, bias=bias))
        nodes.append(graph.Activation(len(nodes) - 1, "Relu"))
    network, x = Network(nodes[:-1]), draw(40) / scale
    runs = np.array([executed(layers, x, rng) for _ in range(40)])
    box = x, np.nextafter(x, np.inf)
    options = Options(float32_runtime=True, parallel_lines=seed > 3)
    found = network.bound(box[:1], box[1:], options=options)
    assert (found.lower <= runs).all() and (runs <= found.upper).all()
    assert np.isfinite([found.lower, found.upper]).all()

    rows, offsets = np.r_[np.eye(3), -np.eye(3)], np.r_[-runs.min(axis=0), runs.max(axis=0)]
    outcome = search(network, *box, rows, offsets, range(7), options, branch=False)
    assert not outcome.proved.any() and (outcome.margins <= 0).all()


def contains_every_level(model, points):
    loaded = load(model)
    for point, runs in zip(points, at_every_level(model, points).swapaxes(0, 1), strict=True):
        lower, upper = bounds_of(loaded, point, point, float32_runtime=True)
        assert (lower <= runs).all() and (runs <= upper).all()
        assert np.isfinite([lower, upper]).all()


@pytest.mark.parametrize("mean", [1, 1e4])
@pytest.mark.parametrize("channels", [3, 16])
def test_bounds_contain_a_fused_residual_block(channels, mean):
    g = Graph([1, channels, 4, 4], seed=channels)

    def block(x):
        filters, bias = g.random(channels, channels, 3, 3), mean + g.random(channels)
        scale, shift, spread = g.random(3, channels)
        x = g.Conv(x, filters, bias, pads=[1] * 4)
        return g.BatchNormalization(x, scale, shift, mean + spread, 0.1 + spread**2)

    first = g.Relu(block("x"))
    model = g.model(g.Relu(g.Add(block(first), first)))
    contains_every_level(model, np.float32(g.random(4, 16 * channels)).astype(np.float64))


def test_bounds_contain_a_long_chain_of_folded_scales():
    """Each fold rounds the first weight up and the second down, and the two products cancel."""
    rng, scales = np.random.default_rng(0), []
    weights = folded = np.float32([1.1, -1.2])
    for _ in range(60):
        tries = np.float32(rng.uniform(1.01, 1.6, 400) / folded[0])
        rounding = (tries[:, None] * folded - tries[:, None] * np.float64(folded)).sum(axis=1)
        scales.append(tries[rounding.argmax()])
        folded = folded * scales[-1]
    g = Graph([1, 2, 1, 1])
    x = g.Conv("x", weights.reshape(1, 2, 1, 1))
    for scale in scales:
        x = g.Mul(x, np.full((1, 1, 1), scale))
    point = np.float64(np.abs(weights[::-1]))
    contains_every_level(g.model(x), [point])
    lower, upper = bounds_of(g.load(x), point, point, float32_runtime=True)
    assert lower <= folded @ point <= upper


def masked(g, x):
    above = g.Cast(g.Greater(x, 0.0), to=1)
    return g.Add(g.Mul(above, x), g.Mul(g.Sub(1.0, above), g.Sub(g.Exp(x), 1.0)))


def there_and_back(g, x):
    for _ in range(3):
        x = g.Div(g.Mul(x, 3.0), 3.0)
    return x


STRAYING = {
    "softplus": (lambda g, x: g.Log(g.Add(1.0, g.Exp(x))), 100),
    "zero times infinity": (masked, 100),
    "overflow": (lambda g, x: g.Div(g.Mul(g.Mul(x, 2.0**100), g.Sigmoid(x)), 2.0**100), 2**30),
    "underflow": (lambda g, x: g.Div(g.Mul(g.Mul(x, 2.0**-140), g.Sigmoid(x)), 2.0**-70), 1.3),
    "a lost sign": (lambda g, x: g.Where(g.Greater(g.Mul(x, 2.0**-149), 0.0), x, 0.0), 0.2),
    "rounding": (lambda g, x: g.Where(g.Greater(x, 0.0), there_and_back(g, x), 0.0), 1.4),
}


@pytest.mark.parametrize("name", STRAYING)
def test_what_goes_wrong_inside_a_spelt_out_activation_is_seen(name):
    formula, start = STRAYING[name]
    g = Graph([1, 16])
    model = g.model(formula(g, "x"))
    x = np.float32(start * np.linspace(1, 1.3, 16)).astype(np.float64)
    runs, loaded = at_every_level(model, [x]), load(model)
    lower, upper = bounds_of(loaded, x, x, precision="float64")
    assert not ((lower <= runs) & (runs <= upper)).all()
    lower, upper = bounds_of(loaded, x, x, float32_runtime=True)
    assert (((lower <= runs) & (runs <= upper)) | (upper - lower == np.inf)).all()


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_an_overflow_inside_an_activation_is_never_verified(method):
    g = Graph([1, 1])
    model, claim = g.model(masked(g, "x")), [[([1], 2.0)]]
    assert verdicts(model, [-5], [80], claim, **method) == ["verified"] * 2
    real, float32 = verdicts(model, [-5], [100], claim, **method)
    assert real == "verified" != float32


@pytest.mark.parametrize("formula", [formula for _, formula in SPELLINGS])
def test_usual_spellings_are_contained_and_cost_little(formula):
    g = Graph([1, 4])
    model = g.model(formula(g, "x"))
    points = np.float32(g.random(12, 4) * np.geomspace(1e-6, 12, 12)[:, None]).astype(np.float64)
    found = load(model).network.bound(points, points, options=Options(float32_runtime=True))
    runs = at_every_level(model, points)
    assert (found.lower <= runs).all() and (runs <= found.upper).all()
    assert (found.upper - found.lower < 3e-5 * (1 + np.abs(points))).all()


def test_the_log_of_a_softmax_that_underflows():
    """Both lesser outputs come out as minus infinity, so neither exceeds the other."""
    g = Graph([1, 3])
    model, claim = g.model(g.Log(g.Softmax("x"))), [[([0, 1, -1], 0.0)]]
    near, far = np.array([0.0, -20, -30]), np.array([0.0, -200, -300])
    assert verdicts(model, near, near + 1, claim) == ["verified"] * 2
    assert verdicts(model, far, far + 1, claim) == ["verified", "unknown"]


@pytest.mark.parametrize("name", ROWS)
def test_the_guarantee_loses_at_most_two_images_a_row(name):
    radii = ROWS[name][0]
    real, float32 = (
        np.array([tally["verified"] for tally in tallies(name, radii, arithmetic=arithmetic)])
        for arithmetic in ("real", "float32")
    )
    assert (real - float32 <= 2).all(), (real, float32)


def test_a_fusion_may_put_one_half_for_a_constant_near_it():
    g = Graph([1, 1])
    doubled = g.Mul("x", g.Add(g.Erf(g.Div("x", 2**0.5)), 1.0))
    model = g.model(g.Identity(g.Mul(doubled, 0.500004)))
    contains_every_level(model, [np.array([8.0])])
    assert verdicts(model, [8], [9], [[([1], -8.00002)]]) == ["verified", "unknown"]


@pytest.mark.filterwarnings("ignore:.*its rounding has no bound")
@pytest.mark.parametrize(("scales", "float32"), [(1, "verified"), (14, "unknown")])
def test_scales_that_an_activation_absorbs_could_be_folded_too(scales, float32):
    g = Graph([1, 2, 1, 1])
    x = g.Conv("x", np.array([1.1, -1.2]).reshape(1, 2, 1, 1))
    for _ in range(scales):
        x = g.Mul(x, 1.25)
    back = 1.25**-scales
    inner = g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715 * back**2))
    gate = g.Add(g.Tanh(g.Mul(inner, (2 / np.pi) ** 0.5 * back)), 1.0)
    model = g.model(g.Mul(g.Mul(x, gate), 0.5 * back))
    assert verdicts(model, [0, 0], [1, 1], [[([1], 5.0)]]) == ["verified", float32]


def test_two_layers_in_one_sum_round_each_other():
    """The small layer's terms vanish if they are added between two terms that cancel."""
    count, big = 400, 2.0**24
    g = Graph([1, count])
    large = g.MatMul(g.Relu(g.Slice("x", [0], [2], [1])), np.array([[big], [-big]]))
    loaded = g.load(g.Add(large, g.MatMul(g.Relu("x"), np.ones((count, 1)))))
    terms = np.r_[big, np.ones(count), -big][None]
    run = summed(terms, np.arange(count + 2)[None], fused=True)
    lower, upper = bounds_of(loaded, np.ones(count), np.ones(count), float32_runtime=True)
    assert lower <= run == 0 and count <= upper < 20 * count


@pytest.mark.parametrize("tail", ["Softmax", "LogSoftmax"])
def test_a_tail_after_an_overflow_is_never_verified(tail):
    g = Graph([1, 2])
    model = g.model(getattr(g, tail)(g.Mul(g.Mul("x", 1e30), 1e30)))
    assert np.isnan(at_every_level(model, [[1, 2]])).all()
    assert verdicts(model, [1, 1], [2, 2], [[([-1, 0], 1.01)]]) == ["verified", "unknown"]
