"""What may be called verified or unsafe, at the edges where rounding decides."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import eran_driver
from elina_ext import graph
from eran_driver import Settings
from eran_driver.model import Model
from tests.driver.support import (
    box_file,
    chain,
    dense,
    random_network,
    run_on_runtime,
    saved,
    vnnlib_file,
    written,
)

COPY = chain([1], dense([[1]]))
ATTACK = Settings(attack=True)


def verdict(eran, model, ends, assertion, *flags):
    spec = vnnlib_file(*zip(*ends, strict=True), 1, assertion)
    (record,) = eran("--netname", saved(model), "--vnn_lib_spec", spec, "--attack", *flags).records
    return record


def test_a_counterexample_is_a_float32_inside_the_decimal_region(eran):
    record = verdict(eran, COPY, [("0", "0.1")], "(>= Y_0 0.09)")
    (point,) = record["counterexample"]
    assert (
        float(np.float32(point)) == point and point >= 0.09 and Fraction(point) <= Fraction("0.1")
    )


def test_a_violation_just_outside_the_region_is_none(eran):
    # The float64 and the float32 nearest to 0.1 both lie above this threshold, and above 0.1.
    record = verdict(eran, COPY, [("0", "0.1")], "(>= Y_0 0.100000000000000001)")
    assert record["verdict"] != "unsafe"


def test_a_violation_at_the_decimal_edge_is_not_verified(eran):
    # The float64 nearest to 0.3 lies below it.
    assert verdict(eran, COPY, [("0", "0.3")], "(>= Y_0 0.3)")["verdict"] != "verified"


def test_a_region_without_a_float_can_still_be_unsafe(eran):
    assert verdict(eran, COPY, [("0.1", "0.1")], "(>= Y_0 0.05)")["verdict"] == "unsafe"


def test_branching_on_a_region_without_a_float(eran):
    halves = dense([[1, 1], [1, 1], [-1, -1]]), ("Relu",)
    distance = chain([2], *halves, dense([[2, -1, 1]]))
    given, search = (distance, [("0.1", "0.1"), ("-1", "2")]), ("--complete", "true")
    record = verdict(eran, *given, "(<= Y_0 -0.001)", *search)
    assert (record["verdict"], record["method"]) == ("verified", "branching")
    assert verdict(eran, *given, "(<= Y_0 0.001)", *search)["verdict"] == "unsafe"


def test_float32_covers_the_rounding_of_the_input(eran):
    given = COPY, [("0.1", "0.1")], "(>= Y_0 0.100000001)"
    assert verdict(eran, *given)["verdict"] == "verified"
    assert verdict(eran, *given, "--arithmetic", "float32")["verdict"] == "unsafe"


ABSORBING = chain([1], dense([[1]], [2**30]), ("Relu",), dense([[1]], [-(2**30)]))
"""The identity, but for a float32 runtime, which gives 0 on [1, 2]."""


def test_a_runtimes_rounding_is_unsafe_only_under_float32(eran):
    given = ABSORBING, [(1, 2)], "(<= Y_0 0.5)"
    assert verdict(eran, *given)["verdict"] == "verified"
    assert verdict(eran, *given, "--arithmetic", "float32")["verdict"] == "unsafe"


def test_a_violation_that_does_not_replay_is_unknown(eran):
    assert verdict(eran, ABSORBING, [(1, 2)], "(>= Y_0 0.5)")["verdict"] == "unknown"


def test_a_replay_alone_is_not_unsafe_under_real_arithmetic(eran):
    # The runtime's 0 breaks this. The exact network only touches it, at 1 - 2**-30, outside.
    record = verdict(eran, ABSORBING, [(1, 2)], "(<= Y_0 0.999999999999999999)")
    assert record["verdict"] != "unsafe"


def test_overflow_is_unknown_with_null_bounds(eran):
    network = written(
        "net.tf",
        "Affine\n[[1e300], [-1e300]]\n[0, 0]\n" + "Affine\n[[1e300, 0], [0, 1e300]]\n[0, 0]\n",
    )
    (record,) = eran(
        "--netname",
        network,
        "--data",
        written("a.csv", "1,200"),
        "--data_scale",
        "pixels",
        "--attack",
    ).records
    assert record["verdict"] == "unknown" and record["upper"][0] is None


def test_no_time_means_a_timeout(eran, folder):
    flags = ("--timeout_complete", 0, "--complete", "true", "--results_file", "out")
    record = verdict(eran, random_network(0, (2, 9, 9, 1)), [(0, 1)] * 2, "(>= Y_0 99)", *flags)
    assert (record["verdict"], record["timed_out"]) == ("unknown", True)
    assert (folder / "out").read_text() == "timeout\n"


@pytest.mark.parametrize("domain", ["deeppoly", "deepzono"])
@pytest.mark.parametrize("seed", range(12))
def test_random_properties_agree_with_sampling(seed, domain):
    random, model = np.random.default_rng(seed), random_network(seed)
    network, centre = eran_driver.load(model), random.normal(size=4)
    lower, upper = centre - 0.2, centre + 0.2
    outputs = network.evaluate(random.uniform(lower, upper, (2000, 4)))
    rows = random.normal(size=(2, 2, 3))
    least = np.einsum("cao,no->nca", rows, outputs).max(axis=2).min()

    def result(offset):
        clauses = [[(row, offset) for row in clause] for clause in rows]
        return network.verify(lower, upper, clauses, Settings(domain=domain, attack=True))

    assert result(20 - least).verdict == "verified"
    broken = result(-1e-3 - least)
    assert broken.verdict == "unsafe"
    assert np.all((lower <= broken.counterexample) & (broken.counterexample <= upper))
    (replayed,) = run_on_runtime(model, [broken.counterexample])
    assert (rows @ replayed).max(axis=1).min() <= least + 1e-3


def test_no_clause_is_true_and_an_empty_clause_is_false():
    network = eran_driver.load(COPY)
    assert network.verify([0], [1], [], ATTACK).verdict == "verified"
    assert network.verify([0], [1], [[]], ATTACK).verdict == "unsafe"
    assert network.verify([0], [1], [[([1], 5)], []]).verdict == "unknown"


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize("tail", ["Softmax", "LogSoftmax"])
class TestTails:
    BOX = np.full(4, 0.4), np.full(4, 0.5)

    def sampled(self, model):
        return run_on_runtime(model, np.random.default_rng(0).uniform(*self.BOX, (200, 4)))

    @pytest.mark.parametrize("classes", [3, 40])
    def test_bounds_are_on_the_files_outputs(self, tail, arithmetic, classes):
        model = random_network(1, (4, 12, classes), tail=[(tail,)])
        outputs = self.sampled(model)
        result = eran_driver.load(model).verify(*self.BOX, [], Settings(arithmetic=arithmetic))
        assert np.all((result.lower <= outputs) & (outputs <= result.upper))
        assert (
            np.sum(result.upper - result.lower)
            < (2 if classes == 3 else 4) * np.ptp(outputs, axis=0).sum()
        )

    def test_classes_are_compared_on_the_logits(self, tail, arithmetic):
        # The logits move together by far more than the gap between them.
        model = chain([1], dense([[10], [10], [0]], [0.01, 0, -1]), (tail,))
        network, settings = eran_driver.load(model), Settings(arithmetic=arithmetic, attack=True)
        assert network.verify([0], [1], 0, settings).verdict == "verified"
        assert network.verify([0], [1], 1, settings).verdict == "unsafe"

    def test_a_threshold_is_on_the_share(self, tail, arithmetic):
        model = random_network(1, tail=[(tail,)])
        first = self.sampled(model)[:, 0]
        network, settings = eran_driver.load(model), Settings(arithmetic=arithmetic, attack=True)
        for limit, wanted in [(first.min() - np.ptp(first), "verified"), (first.min(), "unsafe")]:
            assert network.verify(*self.BOX, [[([1, 0, 0], -limit)]], settings).verdict == wanted


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize("tail", ["Softmax", "LogSoftmax"])
def test_a_condition_on_shares_gets_branches(tail, arithmetic):
    model = random_network(1, (2, 12, 3), tail=[(tail,)])
    network, box = eran_driver.load(model), (np.full(2, -1.0), np.ones(2))
    grid = np.mgrid[-1:1:101j, -1:1:101j].reshape(2, -1).T
    row, settings = np.array([1, -0.5, 0]), Settings(complete=True, arithmetic=arithmetic)
    values = run_on_runtime(model, grid) @ row
    true, false = ([[(row, gap * np.ptp(values) - values.min())]] for gap in (0.01, -0.001))

    assert network.verify(*box, true).verdict == "unknown"
    proof, refutation = (network.verify(*box, claim, settings) for claim in (true, false))
    assert (proof.verdict, refutation.verdict) == ("verified", "unsafe")
    assert refutation.margin < 0 < proof.margin <= 0.01 * np.ptp(values)


def test_shares_that_underflow_tie_under_float32():
    network = eran_driver.load(chain([1], dense([[1], [0], [0]], [500, 1, 0]), ("Softmax",)))
    second_beats_third = [[([0, 1, -1], 0)]]
    assert network.verify([0], [1], second_beats_third).verdict == "verified"
    settings = Settings(arithmetic="float32", attack=True)
    assert network.verify([0], [1], second_beats_third, settings).verdict == "unsafe"


def test_a_zonotopes_counterexample_is_one_of_its_inputs(eran):
    flags = ("--zonotope", written("z", "2 2\n1 2\n0 -1\n"), "--attack", "--output_constraints")
    network = saved(chain([2], dense(np.eye(2))))
    (record,) = eran("--netname", network, *flags, written("wanted", "2\ny0 max\n")).records
    first, second = record["counterexample"]
    assert first <= second <= 1 and first == 1 - 2 * second


def test_a_box_is_normalised_and_its_counterexample_is_not(eran):
    flags = ("--input_box", box_file([10], [20]), "--mean", 10, "--std", 5, "--attack")
    wanted = written("wanted", "1\ny0 < 1.9\n")
    (record,) = eran("--netname", saved(COPY), *flags, "--output_constraints", wanted).records
    assert np.allclose([record["lower"], record["upper"]], [[0], [2]], atol=1e-5)
    assert 19.5 <= record["counterexample"][0] <= 20


def test_an_input_outside_a_domain_names_the_node():
    nodes = graph.Input((1, 1, 1)), graph.Activation(0, "Log"), graph.Activation(1, "Tanh")
    network = eran_driver.Network(Model(nodes=nodes, names=("x", "ln", "y"), input_shape=(1,)))
    outside, inside = (
        network.verify([least], [2], [[([1], 2)]], Settings(complete=True)) for least in (-1, 0.1)
    )
    assert (outside.verdict, outside.timed_out, inside.verdict) == ("unknown", False, "verified")
    assert "'ln' (Log) reach outside its domain" in outside.note
    assert inside.note is None and inside.margin > 1


def test_a_margin_of_millionths_under_a_softmax_is_proved_in_float64():
    """One long sum, whose charge in float32 is far above the margin."""
    weights = np.random.default_rng(0).normal(size=(1, 600)).astype(np.float32)
    least = -np.abs(weights, dtype=np.float64).sum()
    rival = np.nextafter(np.float32(least), np.float32(-np.inf))
    model = chain([600], dense(np.r_[weights, 0 * weights], [0, rival]), ("Softmax",))
    result = eran_driver.load(model).verify(np.full(600, -1.0), np.ones(600), 0)
    assert result.verdict == "verified" and result.margin == pytest.approx(least - rival, rel=1e-3)


def test_memory_is_linear_in_the_classes():
    classes = 20_000
    bias = np.r_[5, np.zeros(classes - 1)]
    model = chain([2], dense(np.ones((classes, 2)), bias), ("Softmax",))
    tracemalloc.start()
    result = eran_driver.load(model).verify([0, 0], [1, 1], 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.verdict == "verified" and result.upper.max() < 0.1
    assert peak < classes**2 / 8
