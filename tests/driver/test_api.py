"""The public Python API, its documented examples, and upstream's ERAN class."""

import doctest
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import eran_driver
from eran_driver import ERAN, InputError, Settings
from tests.driver.support import ROOT, SAMPLES, chain, dense, random_network, run_on_runtime

BOX = np.full(4, 0.2), np.full(4, 0.8)
INSIDE = np.random.default_rng(0).uniform(*BOX, (200, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def network():
    return eran_driver.load(random_network(3))


def test_the_documented_examples(folder):
    flags = doctest.NORMALIZE_WHITESPACE
    ran = doctest.testfile(str(ROOT / "docs" / "api.md"), module_relative=False, optionflags=flags)
    assert ran.attempted > 20 and not ran.failed


def test_every_public_name_is_documented():
    page = (ROOT / "docs" / "api.md").read_text()
    methods = [name for name in vars(eran_driver.Network) if not name.startswith("_")]
    fields = [*eran_driver.Result.__annotations__, *Settings.__annotations__]
    assert all(getattr(eran_driver, name) for name in eran_driver.__all__)
    assert [name for name in (*eran_driver.__all__, *methods, *fields) if name not in page] == []


def test_layer_bounds_contain_every_layer(network):
    layers = network.layer_bounds(*BOX)
    model = random_network(3)
    assert np.array_equal([layers[0].lower, layers[0].upper], BOX) and len(layers) == 6
    for depth, layer in enumerate(layers[1:]):
        model.graph.output[0].name = f"t{depth}"
        model.graph.output[0].type.tensor_type.ClearField("shape")
        values = run_on_runtime(model, INSIDE)
        assert np.all((layer.lower <= values) & (values <= layer.upper))
        assert np.sum(layer.upper - layer.lower) < 4 * np.ptp(values, axis=0).sum()


@pytest.mark.parametrize("domain", ["deeppoly", "deepzono"])
def test_linear_bounds_enclose_the_outputs(network, domain):
    planes, outputs = network.linear_bounds(*BOX, Settings(domain=domain)), network.evaluate(INSIDE)
    below = INSIDE @ planes.lower_slopes.T + planes.lower_offsets
    above = INSIDE @ planes.upper_slopes.T + planes.upper_offsets
    assert np.all((below <= outputs) & (outputs <= above))
    assert np.mean(above - below) < np.ptp(outputs, axis=0).mean()


def test_a_keras_model_in_memory():
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(6, "elu"), keras.layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input([4]), *layers])
    result, outputs = eran_driver.load(model).verify(*BOX, []), np.asarray(model(INSIDE))
    assert np.all((result.lower <= outputs) & (outputs <= result.upper))
    assert np.all(result.upper - result.lower < 3 * np.ptp(outputs, axis=0))


def test_threads_get_the_serial_results(network):
    def call(seed):
        centre = np.random.default_rng(seed).normal(size=4)
        label = int(network.evaluate([centre]).argmax())
        result = network.verify(centre - 0.1, centre + 0.1, label, Settings(attack=True))
        layers = network.layer_bounds(centre - 0.1, centre + 0.1)
        return result.verdict, repr(result.counterexample), layers[-1].upper.tobytes()

    serial = list(map(call, range(16)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(16))) == serial
    assert {verdict for verdict, _, _ in serial} >= {"verified", "unsafe"}


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda net: net.verify([0] * 3, [1] * 3, 0), "shape"),
        (lambda net: net.verify([1] * 4, [0] * 4, 0), "lower <= upper"),
        (lambda net: net.verify([0] * 4, [np.nan] * 4, 0), "NaN"),
        (lambda net: net.verify(*BOX, 3), "no class"),
        (lambda net: net.verify(*BOX, [[([1, 0], 0)]]), "row of 3"),
        (lambda net: net.verify(*BOX, [([1, 0, 0], 0)]), "list of clauses"),
        (lambda net: net.evaluate(np.zeros(4)), "shape"),
        (lambda net: net.verify_samples(INSIDE * 255, [0] * 200, 0.1), "255"),
        (lambda net: net.verify_samples(INSIDE, [0], 0.1), "labels"),
        (lambda net: net.verify_samples(INSIDE[:2], [0, 0], -1), "negative"),
        (lambda net: net.verify_samples(INSIDE[:2], [0, 0], [1, 2, 3]), "3 radii"),
        (lambda net: net.certified_radius(INSIDE[:1], [0], limit=0), "above 0"),
        (lambda _: Settings(domain="boxes"), "deeppoly"),
        (lambda _: Settings(timeout=np.nan), "timeout"),
        (lambda _: eran_driver.load(42), "path"),
    ],
)
def test_bad_arguments_name_their_cause(network, call, cause):
    with pytest.raises(InputError, match=cause):
        call(network)


class TestERAN:
    SOLVER = (1, 1, True)

    def test_analyze_box(self, capsys):
        eran = ERAN(
            chain([2], dense(np.eye(2)), ("Relu",), dense([[1, 0], [0, 1], [0, -1]])), None, True
        )
        assert capsys.readouterr().out == "This network has 2 neurons.\n"

        winner, _, nlb, nub, failed, point = eran.analyze_box(
            [-1, 2], [1, 3], "deepzono", 1, 1, True
        )
        assert (winner, failed, point, len(nlb)) == (1, None, None, 3)
        assert np.allclose([nlb[0], nub[0]], [[-1, 2], [1, 3]]) and np.isclose(nub[-1][2], -2)

        overlapping = [1, 2], [2.5, 3], "deeppoly", *self.SOLVER
        found = eran.analyze_box(*overlapping, label=1, terminate_on_failure=False)
        assert (found[0], found[4]) == (-1, [0])
        assert eran.analyze_box(*overlapping, label=1, prop=2)[0] == 1
        assert eran.analyze_box(*overlapping, [[(0, 1, 0), (0, 2, 0)], [(1, -1, 3.1)]])[0] is True
        assert eran.analyze_box(*overlapping, [[(1, -1, 3)]])[0] is False
        first, second = eran.analyze_box(*overlapping, label=1, complete=True)[5]
        assert 2 <= second <= first <= 2.5

    def test_a_convolutions_input_is_taken_pixel_after_pixel(self):
        eran = ERAN(chain([2, 1, 3], ("Conv", np.array([1.0, 10]).reshape(1, 2, 1, 1))))
        pixels = [1, 2, 3, 4, 5, 6]
        nlb = eran.analyze_box(pixels, pixels, "deeppoly", *self.SOLVER)[2]
        assert np.allclose(nlb[-1], [21, 43, 65])

    def test_analyze_zonotope_gives_upstreams_bounds(self):
        cases = json.loads((SAMPLES / "expected.json").read_text())["cases"]
        (theirs,) = (case for case in cases if case["name"] == "zonotope")
        zonotope = np.loadtxt(SAMPLES / "tiny5.zono", skiprows=1)
        found = ERAN(SAMPLES / "tiny5.tf").analyze_zonotope(zonotope, "deepzono", *self.SOLVER)
        assert found[0] == 0
        assert np.allclose([found[2][-1], found[3][-1]], [theirs["nlb"], theirs["nub"]])
