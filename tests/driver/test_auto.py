"""The passes of `--domain auto`, on networks whose exact range is known."""

from fractions import Fraction

import numpy as np
import pytest

import eran_driver
from eran_driver import Settings
from eran_driver.verify import passes
from tests.driver.support import chain, dense

exactly = np.frompyfunc(Fraction, 1, 1)


@pytest.fixture(params=["small", "large"])
def methods(request, monkeypatch):
    """The passes that were run, as (method, parallel lines, queries)."""
    seen, enclose = [], passes.enclose

    def recording(model, regions, wanted, options):
        seen.append((options.method, options.parallel_lines, len(regions)))
        return enclose(model, regions, wanted, options)

    monkeypatch.setattr(passes, "enclose", recording)
    if request.param == "large":
        monkeypatch.setattr(passes, "_LARGE_PASS", 0)
    return seen


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
def test_each_query_of_a_batch_keeps_its_own_bounds(methods, arithmetic):
    # Class 0 leads by 1/2 + relu(x) - relu(x) - relu(y) + relu(y - 9), which is 1/2 - relu(y).
    hidden = dense([[1, 0], [1, 0], [0, 1], [0, 1]], [0, 0, 0, -9])
    lead = dense([[1, -1, -1, 1], [0, 0, 0, 0]], [0.5, 0])
    network = eran_driver.load(chain((2,), hidden, ("Relu",), lead))
    points = np.array([[5, 0.5], [5, -3], [5, 0.25], [0, 0], [5, 0.25], [5, 0.25], [-5, 0.25]])
    radii = np.array([0, 0.125, 0.25, 0.125, 0, 0.24, 0.251])
    least = Fraction(1, 2) - np.maximum(exactly(points[:, 1]) + exactly(radii), 0)
    settings = Settings(domain="auto", arithmetic=arithmetic, threads=1)

    results = network.verify_samples(points, [0] * len(points), radii, settings, clip=False)

    assert [one.verdict == "verified" for one in results] == (least > 0).tolist()
    for one, true in zip(results[1:], least[1:], strict=True):
        assert one.margin <= true and one.lower[0] <= true
    assert ("backward", True) in {(method, parallel) for method, parallel, _ in methods}


@pytest.mark.parametrize("seed", range(4))
def test_auto_proves_all_that_deeppoly_does_and_nothing_that_an_attack_breaks(methods, seed):
    rng = np.random.default_rng(seed)
    first, second, third = (dense(rng.normal(size=shape)) for shape in [(12, 4), (12, 12), (3, 12)])
    network = eran_driver.load(chain((4,), first, ("Relu",), second, ("Elu",), third))
    points, radii = rng.random((40, 4)), np.append(0, np.geomspace(1e-3, 0.5, 39))
    labels = network.evaluate(points).argmax(axis=1)

    auto, plain, attacked = (
        np.array([one.verdict for one in network.verify_samples(points, labels, radii, settings)])
        for settings in (
            Settings(domain="auto", threads=1),
            Settings(threads=1),
            Settings(attack=True, threads=1),
        )
    )

    assert (auto[plain == "verified"] == "verified").all() and (plain == "verified").any()
    assert (auto[attacked == "unsafe"] == "unknown").all()
