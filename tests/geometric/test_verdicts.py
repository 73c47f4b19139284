"""Verdicts on transformed and deformed images, from the command, the API and the ERAN class."""

import sys
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import eran_driver as api
from elina_ext import images
from eran_driver import InputError, Settings
from eran_driver.bench.tasks import UNSAFE, VERIFIED
from eran_driver.geometric.transform import parse
from tests.bench.support import bench, verdicts, write_config
from tests.driver.support import ELU, chain, dense, reference_network, run_on_runtime, saved
from tests.geometric import oracle
from tests.geometric.test_regions import within
from tests.search.planted import PATIENCE

COMPLETE = Settings(complete=True, timeout=PATIENCE, threads=1)
DIGITS = ("--netname", ELU, "--dataset", "mnist", "--numproc", 1)
IMAGE = np.random.default_rng(0).integers(0, 65, (5, 6, 2)) / 64


def needle(centre, radius, tail=(), planar=True):
    """Class 1 wins just within `radius` of centre[height, width, channels], in the 1-norm."""
    laid = centre.transpose(2, 0, 1) if planar else centre
    both, flat = np.vstack([np.eye(laid.size), -np.eye(laid.size)]), laid.ravel()
    distance = dense([np.ones(len(both)), np.zeros(len(both))], [0, radius])
    steps = ("Flatten",), dense(both, np.append(-flat, flat)), ("Relu",), distance
    return chain(laid.shape, *steps, *tail)


def distance(image, centre):
    return abs(image - oracle.rational(np.float32(centre))).sum()


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize(
    "text, planted",
    [
        ("Rotation(-30,30)", [17.3]),
        ("Rotation(-30,30)", [-30]),
        ("Scale(0.5,1.5)", [0.77]),
        ("Translation(-3,3,-1,1)", [2, 0.31]),
        ("Shear(-0.3,0.3);Brightness(0.8,1.2,-0.1,0.1)", [0.21, 1.1, -0.07]),
    ],
)
def test_a_planted_counterexample_is_found_and_its_twin_proved(text, planted, arithmetic):
    transform, given = parse(text, ""), [IMAGE.transpose(2, 0, 1)]
    centre = oracle.transformed(IMAGE, transform.steps, planted).astype(float)
    settings = Settings(complete=True, timeout=PATIENCE, threads=1, arithmetic=arithmetic)
    networks = (api.load(needle(centre, radius)) for radius in (0.004, -0.001))

    broken, twin = (
        network.verify_samples(given, [0], settings=settings, transform=text)[0]
        for network in networks
    )

    assert (broken.verdict, twin.verdict, twin.margin > 0) == ("unsafe", "verified", True)
    found = broken.counterexample_parameters
    assert all(a <= Fraction(x) <= b for x, (a, b) in zip(found, transform.ranges, strict=True))
    true = oracle.transformed(IMAGE, transform.steps, found)
    assert distance(true, centre) <= 0.004 + 1e-5 * (arithmetic == "float32")
    assert np.allclose(broken.counterexample, true.transpose(2, 0, 1).astype(float).ravel())


def test_a_counterexample_just_outside_the_range_does_not_count():
    centre = oracle.transformed(IMAGE, ["Rotation"], [10.1]).astype(float)
    network = api.load(needle(centre, 0.004, [("Softmax",)], planar=False))

    def verdict(text):
        return network.verify_samples([IMAGE], [0], 0, COMPLETE, transform=text)[0].verdict

    assert [verdict("Rotation(-10,10)"), verdict("Rotation(-10,10.2)")] == ["verified", "unsafe"]


def linear(row, level, shape):
    """Class 0 wins while row . x > level."""
    return api.load(chain(shape, ("Flatten",), dense([row, 0 * row], [0, level])))


def test_noise_is_on_the_source_and_reaches_as_far_as_it_can():
    image, row = 0.25 + IMAGE[..., :1] / 2, np.random.default_rng(1).integers(-4, 5, 30)
    basis = np.eye(30).reshape(30, 5, 6, 1)
    frame, steps = images.Frame((5, 6, 1)), (["Rotation"], ([-8], [8]))
    angles = np.linspace(-8, 8, 801)[:, None]
    maps = [images.transformed(frame, [one.ravel()] * 2, *steps).place(angles) for one in basis]
    pulled = np.stack(maps, axis=1) @ row
    least = (pulled @ image.ravel() - np.abs(pulled).sum(axis=1) / 64).min()

    held, broken = (
        linear(row, least + gap, (5, 6)).verify_samples(
            [image[..., 0]], [0], 1 / 64, COMPLETE, transform="Rotation(-8,8)"
        )[0]
        for gap in (-0.03, 0.01)
    )

    assert (held.verdict, broken.verdict) == ("verified", "unsafe")
    angle, *source = broken.counterexample_parameters
    assert np.abs(source - image.ravel()).max() <= 1 / 64
    true = oracle.transformed(np.reshape(source, (5, 6, 1)), ["Rotation"], [angle])
    assert row.astype(object) @ true.ravel() <= mpq(float(np.float32(least + 0.01)))


@pytest.mark.parametrize("t_norm", [1, 2, np.inf])
@pytest.mark.parametrize("channels, gamma", [(1, np.inf), (1, 0.125), (2, np.inf), (2, 0)])
def test_the_flows_of_a_counterexample_are_allowed_and_break_it(t_norm, channels, gamma):
    image = IMAGE[..., :channels]
    row = np.random.default_rng(2).integers(-4, 5, image.size)
    level, attack = row @ image.ravel() - 0.5, Settings(attack=True)
    network = linear(row, level, image.shape)

    broken, held = (
        network.verify_spatial([image], [0], delta, attack, t_norm=t_norm, gamma=gamma)[0]
        for delta in (0.75, 0.001)
    )

    assert (broken.verdict, held.verdict) == ("unsafe", "verified")
    flows = broken.counterexample_parameters
    assert within(flows.reshape(5, 6, 2), str(t_norm), 0.75, gamma)
    true = oracle.deformed(image, flows).ravel()
    assert row.astype(object) @ true <= level
    assert np.allclose(broken.counterexample, true.astype(float))


@pytest.mark.parametrize("domain, complete", [("refinepoly", False), ("deeppoly", True)])
@pytest.mark.parametrize("gamma", [np.inf, 0.05])
def test_no_search_proves_what_a_planted_flow_breaks(domain, complete, gamma):
    image = IMAGE[:, :2]
    flows = np.stack([np.add.outer(np.arange(5) / 25, [0, 0.04]), np.full((5, 2), -0.2)], -1)
    network = api.load(needle(oracle.deformed(image, flows).astype(float), 1e-4, planar=False))
    settings = Settings(domain=domain, complete=complete, timeout=0.3, threads=1)

    (result,) = network.verify_spatial([image], [0], 0.3, settings, t_norm=2, gamma=gamma)

    assert result.verdict != "verified" and result.margin <= 0


def test_digits_are_decided_and_agree_with_sampled_angles(eran):
    flags = ("--transform", "Rotation(-30,30)", "--complete", "true", "--num_tests", 4)
    ran = eran(*DIGITS, *flags, "--save_counterexamples", "out", "--draw_counterexamples", "out")

    assert ran.verdicts[:3] == ["verified", "unsafe", "unsafe"] and "unknown" not in ran.verdicts
    stored = np.load("out/1.npz")
    (angle,) = stored["parameters"]
    assert f"img 1 is broken by Rotation({angle:.7g})" in ran.lines and abs(angle) <= 30
    true = oracle.transformed(stored["original"].reshape(28, 28, 1), ["Rotation"], [angle])
    assert np.allclose(stored["counterexample"].ravel(), true.astype(float).ravel())
    assert run_on_runtime(reference_network("elu"), [true.astype(float)]).argmax() != 2
    assert "28 rows, 28 columns and 1 channel" in ran.err


def test_the_certified_share_brackets_a_known_limit():
    image = np.full((8, 8), 0.5)
    network = linear(np.ones(64) / 64, 0.4, (8, 8))

    def shares(**more):
        text = "Brightness(0.5,1.25,0,0)"
        (result,) = network.certified_radius([image], [0], transform=text, **more)
        assert result.counterexample_parameters[0] >= 1 - result.broken_radius / 2
        return result.proved_radius, result.broken_radius

    assert shares() == (0.399, 0.4)
    proved, broken = shares(noise="0.05")
    assert 0.2 < proved < 2 / 9 < broken < 0.225


def test_certified_radius_from_the_command(eran):
    flags = (*DIGITS, "--num_tests", 1, "--certified_radius")
    (share,) = eran(*flags, "--transform", "Translation1d(-8,8)").records
    ran = eran(*flags, "--spatial", "--delta", 1, "--t-norm", 1)

    assert 0 < share["proved_radius"] < share["broken_radius"] < 1
    assert abs(share["counterexample_parameters"][0]) <= 8 * share["broken_radius"]
    assert 0.05 < ran.records[0]["proved_radius"] < ran.records[0]["broken_radius"] < 1
    assert ran.lines[-1].startswith("mean proved radius")


def test_spatial_prints_upstreams_lines_and_gamma_proves_more(eran):
    flags = ("--netname", reference_network("relu"), "--dataset", "mnist", "--num_tests", 3)
    free, smooth = (eran(*flags, "--spatial", "--delta", 0.1, "--gamma", g) for g in ("inf", 0.01))

    assert {"img 1 Failed", "img 2 verified 1"} < set(free.lines) and "warning" not in free.err
    assert free.lines[-1] == "analysis precision 1 / 3"
    assert smooth.lines[-1] == "analysis precision 3 / 3"


@pytest.mark.parametrize("network_planar", [False, True])
@pytest.mark.parametrize("data_planar", [False, True])
def test_colour_images_are_laid_as_the_network_takes_them(eran, network_planar, data_planar):
    centre = oracle.transformed(IMAGE, ["Rotation"], [90]).astype(float)
    np.savez("a.npz", x=[IMAGE.transpose(2, 0, 1) if data_planar else IMAGE], y=[0])
    flags = ("--netname", saved(needle(centre, 0.01, planar=network_planar)), "--data", "a.npz")

    ran = eran(*flags, "--transform", "rotation( 80, 100 );", "--complete", "true")

    assert ran.records[0]["counterexample_parameters"] == [pytest.approx(90, abs=0.1)]
    assert "5 rows, 6 columns and 2 channels" in ran.err


def test_the_eran_class_takes_expressions_and_spatial_constraints():
    # Two pixels, each within 0.01 of its own first flow. Class 0 wins while they differ by < 0.5.
    upstream = api.ERAN(chain([2], dense([[1, -1], [0, 0]], [0.5, 0])))
    box = [-1] * 6, [1] * 6
    weights, dims, gap = (
        [1, 0] * 2 + [0] * 8,
        [2, 3, 4, 5] + [0] * 8,
        np.array([0.01] * 2 + [1] * 4),
    )

    def ask(dims=dims, **more):
        sides = weights, -gap, dims, weights, gap, dims
        return upstream.analyze_box(*box, "deeppoly", 1, 1, True, None, *sides, 2, **more)

    def tied(gamma):
        return ask(spatial_constraints={"gamma": gamma, "indices": [0], "neighbors": [1]})[0]

    assert (ask()[0], tied(0.3), tied(0.49)) == (-1, 0, -1)
    label, _, lower, upper, *_ = ask([2, 3, 2, 3] + [0] * 8)
    assert label == 0 and np.allclose([lower[-1][0], upper[-1][0]], [0.48, 0.52], atol=1e-5)
    with pytest.raises(InputError, match="lexpr_dim needs whole numbers from 0 to 5"):
        ask([6] * 12)


def test_a_batch_may_mix_radii_that_are_zero_with_others():
    network, given = linear(np.ones(30), 14, (5, 6)), np.full((8, 5, 6), 0.5)
    settings = Settings(attack=True, threads=1)

    found = network.verify_samples(given, [0] * 8, [0, 0.2] * 4, settings, transform="Scale(0.9,1)")

    assert [result.verdict for result in found] == ["verified", "unsafe"] * 4


def test_a_sweep_takes_a_transformation(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    keys = {"dataset": "mnist", "num_tests": 2, "complete": True, "timeout": PATIENCE}
    raw = f'networks = ["{ELU}", {{path = "{ELU}", name = "far", transform = "Rotation(-90,90)"}}]'
    config = write_config(folder, **keys, transform="Rotation(-4,4)", raw=raw)

    status, results = bench(config, folder / "out", "--numproc", 1)

    found = {labels[0]: line for labels, line in verdicts(results).items() if "deeppoly" in labels}
    assert status == 0 and found == {"mnist_5x100_elu": VERIFIED * 2, "far": UNSAFE * 2}
