"""Balls around samples, through the command and the API."""

import math
from fractions import Fraction

import numpy as np
import pytest

import eran_driver
from eran_driver import InputError, Settings
from eran_driver.samples.regions import balls
from eran_driver.samples.samples import Samples
from eran_driver.verify.sets import BallSet
from tests.driver.support import ELU, chain, dense, random_network, run_on_runtime, saved, written

every_norm = pytest.mark.parametrize("norm", [1, 2])
DOMAINS = ("deeppoly", "deepzono", "interval", "crown_ibp", "refinepoly")


def rivals(weights, level):
    """Class 0 wins while weights . x stays below the level."""
    return saved(chain([len(weights)], dense([[0] * len(weights), weights], [level, 0])))


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize(
    ("norm", "row", "more", "edge"),
    [
        (2, "0,0,0", ["--data_scale", "raw"], Fraction(1, 5)),
        (1, "0,0,0", ["--data_scale", "raw"], Fraction(1, 4)),
        (2, "0,0,0", ["--std", "2", "--normalized_region", "false"], Fraction(1, 5)),
    ],
)
def test_the_verdict_turns_at_the_exact_radius(eran, domain, norm, row, more, edge):
    flags = ["--netname", rivals([3, 4], 1), "--data", written("a.csv", row), "--lp_norm", norm]

    def verdict(share):
        return eran(*flags, *more, "--domain", domain, "--attack", "--epsilon", edge * share)

    assert verdict(1 - Fraction(1, 10**6)).verdicts == ["verified"]
    assert verdict(1).verdicts != ["verified"]
    assert verdict(Fraction(101, 100)).verdicts == ["unsafe"]


@pytest.mark.parametrize("domain", ["interval", "crown_ibp"])
def test_intervals_start_from_the_ball_and_not_from_its_box(domain):
    network = eran_driver.load(chain([2], dense([[3, 4]], [9]), ("Relu",), dense([[1]]), ("Abs",)))
    (result,) = network.verify_samples(
        [[0, 0]], [1], 1, Settings(domain=domain), clip=False, lp_norm=2
    )
    assert [*result.lower, *result.upper] == pytest.approx([4, 14], abs=1e-4)


@pytest.mark.parametrize(("norm", "edge"), [(1, 0.375), (2, 0.2795)])
def test_clipping_widens_the_certified_radius(eran, norm, edge):
    """Class 1 needs 1.25 more. The second input has 1/8 left, so the first must move by 1/4."""
    data = "--data", written("a.csv", "0,0.0,0.875"), "--lp_norm", norm
    (line,) = eran("--netname", rivals([3, 4], 4.75), *data, "--certified_radius").records

    assert edge - 0.0011 <= line["proved_radius"] <= edge <= line["broken_radius"] <= edge + 0.003
    assert max(line["counterexample"]) <= 1


@pytest.mark.parametrize(("norm", "edge"), [(1, 0.25), (2, 0.2)])
def test_feature_radii_stretch_a_ball(eran, norm, edge):
    radii = "--feature_radii", written("radii.txt", "3\n1/2\n0.0\n"), "--lp_norm", norm
    data = "--data", written("a.csv", "0,0.0,0.0,0.1"), "--data_scale", "raw"
    network = "--netname", rivals([1, 8, 10], 2)
    (line,) = eran(*network, *data, *radii, "--certified_radius").records

    assert edge - 0.0011 <= line["proved_radius"] <= edge <= line["broken_radius"] <= edge + 0.003
    assert line["counterexample"][2] == 0.1


@every_norm
@pytest.mark.parametrize("radius", ["1/3", "1e-6", "1e-12", "1e-30", "0"])
@pytest.mark.parametrize("pixels", [False, True])
def test_a_witness_holds_a_point_of_the_true_ball(norm, radius, pixels):
    rng, radius = np.random.default_rng(0), Fraction(radius)
    levels = np.r_[0, 255, rng.integers(256, size=8)]
    centre = np.array([Fraction(int(level), 255 if pixels else 1000) for level in levels])
    values = levels.astype(np.uint8) if pixels else levels / 1000
    samples = Samples(values[None], np.zeros(1, int), (10,), pixels, True, decimal=not pixels)
    model = eran_driver.load(chain([10], dense(np.eye(10))))._model
    inputs = BallSet(balls(samples, norm, radius)[0], model)

    for candidate in centre.astype(float) + rng.normal(size=(20, 10)) * float(radius):
        witness = inputs.witness(candidate)
        lower, upper = (np.array(list(map(Fraction, end))) for end in witness.around.enclosure())
        nearest = np.minimum(np.maximum(centre, lower), upper)
        size = sum(abs(nearest - centre) ** norm)
        assert size <= radius**norm and min(nearest) >= 0 and max(nearest) <= 1
        assert radius < 1e-9 or size > (radius / 3) ** norm
        assert (lower <= witness.point).all() and (witness.point <= upper).all()


@every_norm
@pytest.mark.parametrize("arithmetic", ["real", "float32"])
def test_the_search_decides_balls_that_one_pass_leaves_open(norm, arithmetic):
    model = random_network(3, activation="Relu")
    network, points = eran_driver.load(model), np.random.default_rng(0).random((12, 4))
    labels, radius = network.evaluate(points).argmax(axis=1), 0.6 / norm
    settings = Settings(complete=True, timeout=20, arithmetic=arithmetic, threads=1)

    results = network.verify_samples(points, labels, radius, settings, lp_norm=norm)

    assert {"branching", "attack"} <= {one.method for one in results}
    moves = np.random.default_rng(1).normal(size=(100, 4)) ** 3
    moves *= radius / np.linalg.norm(moves, norm, axis=1, keepdims=True)
    for point, label, one in zip(points, labels, results, strict=True):
        if one.verdict == "verified":
            assert (network.evaluate((point + moves).clip(0, 1)).argmax(axis=1) == label).all()
        else:
            pairs = zip(one.counterexample, point, strict=True)
            size = sum(abs(Fraction(a) - Fraction(b)) ** norm for a, b in pairs)
            assert size <= Fraction(radius) ** norm
            assert run_on_runtime(model, [one.counterexample]).argmax() != label


@pytest.mark.parametrize(("norm", "radius", "least"), [(2, 2, 15), (1, 20, 10)])
def test_the_attack_breaks_images_within_a_ball(eran, norm, radius, least):
    flags = "--dataset", "mnist", "--num_tests", 20, "--lp_norm", norm, "--epsilon", radius
    assert eran("--netname", ELU, *flags, "--attack").verdicts.count("unsafe") >= least


def test_what_cannot_be_a_ball_is_refused(refused):
    flags = "--netname", rivals([3, 4], 1), "--data", written("a.csv", "0,0,0"), "--lp_norm"
    assert "--quant_step" in refused(*flags, 2, "--quant_step", 0.1)
    network = eran_driver.load(flags[1])
    with pytest.raises(InputError, match="choose 1, 2 or"):
        network.verify_samples([[0, 0]], [0], 0.1, lp_norm=3)
    with pytest.raises(InputError, match="feature_radii needs 2"):
        network.verify_samples([[0, 0]], [0], 0.1, lp_norm=math.inf, feature_radii=[1, -1])
