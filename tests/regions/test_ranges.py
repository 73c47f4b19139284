"""Bounds on outputs and on rows of them, and how they tighten."""

import numpy as np
import pytest

import eran_driver
from eran_driver import InputError, Settings
from tests.driver.support import box_file, chain, dense, random_network, saved

BOX = [-1, -1], [1, 1]
GRID = np.mgrid[-1:1:201j, -1:1:201j].reshape(2, -1).T
ROWS = np.array([[1, -1, 0], [0.5, 2, -3], [0, 0, 0]])


@pytest.mark.parametrize("rows", [None, ROWS], ids=["outputs", "rows"])
@pytest.mark.parametrize(
    ("activation", "tail"), [("Relu", None), ("Tanh", "Softmax"), ("Elu", "LogSoftmax")]
)
def test_each_effort_tightens_bounds_that_hold(rows, activation, tail):
    network = eran_driver.load(
        random_network(1, (2, 10, 10, 3), activation, [(tail,)] * bool(tail))
    )
    values = network.evaluate(GRID) @ (np.eye(3) if rows is None else rows).T
    least, most = values.min(axis=0), values.max(axis=0)
    efforts = [{"domain": name} for name in ("interval", "deeppoly", "refinepoly")]

    found = [
        network.bounds(*BOX, rows, Settings(**effort, timeout=30, threads=1))
        for effort in (*efforts, {"complete": True})
    ]

    assert all((lower <= least).all() and (most <= upper).all() for lower, upper in found)
    widths = [(upper - lower).sum() for lower, upper in found]
    assert widths == sorted(set(widths), reverse=True)
    best, slack = found[-1], (most - least) / 100 + 1e-300
    assert (abs(best.reached_lower - least) < slack).all() and found[1].reached_lower is None
    assert (abs(best.reached_upper - most) < slack).all()
    assert (best.upper - best.reached_upper < slack / 100).all()
    assert (best.reached_lower - best.lower < slack / 100).all()


def test_a_batch_has_the_bounds_of_its_boxes_and_reports_progress():
    network, rng = eran_driver.load(random_network(1, (2, 10, 3))), np.random.default_rng(0)
    lower, rows, seen = rng.normal(size=(5, 2)), rng.normal(size=(5, 4, 3)), []

    found = network.bounds(lower, lower + 1, rows, progress=lambda *counts: seen.append(counts))

    alone = [network.bounds(low, low + 1, own).upper for low, own in zip(lower, rows, strict=True)]
    assert np.array_equal(found.upper, alone)
    assert {*seen} - {(0, 5)} == {(n, 5) for n in range(1, 6)}
    assert network.bounds(lower[:1], lower[:1]).lower.shape == (1, 3)
    assert network.bounds(lower[:0], lower[:0], ROWS[:2]).lower.shape == (0, 2)
    for wrong in (rows[:4], rows[..., :2]):
        with pytest.raises(InputError, match="got rows of shape"):
            network.bounds(lower, lower + 1, wrong)


def test_a_progress_callback_can_stop_the_work():
    def stop(done, total):
        if done:
            raise KeyboardInterrupt(done, total)

    network = eran_driver.load(random_network(1, (2, 10, 3)))
    for call, more in ((network.verify_samples, [0.1]), (network.certified_radius, [])):
        with pytest.raises(KeyboardInterrupt, match="1, 3"):
            call(np.zeros((3, 2)), [0, 1, 2], *more, progress=stop)


def test_progress_is_reported_within_one_long_query(monkeypatch):
    monkeypatch.setattr("eran_driver.verify.workers.HEARTBEAT_SECONDS", 0.01)
    network, seen = eran_driver.load(random_network(0, (30, 60, 60, 1), "Relu")), []
    box, settings = (-np.ones(30), np.ones(30)), Settings(complete=True, timeout=600)

    def stop(*counts):
        seen.append(counts)
        if len(seen) == 3:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        network.bounds(*box, settings=settings, progress=stop)
    network.verify(*box, [[([1], 1e6)]], progress=lambda *counts: seen.append(counts))
    assert seen[:3] == [(0, 1)] * 3 and seen[-1] == (1, 1)


def test_the_command_reports_what_it_reached_when_the_time_runs_out(eran):
    files = "--netname", saved(random_network(0, (30, 60, 60, 1), "Relu")), "--input_box"
    flags = *files, box_file(-np.ones(30), np.ones(30))
    (plain,), (attacked,) = eran(*flags).records, eran(*flags, "--attack").records

    ran = eran(*flags, "--complete", "true", "--timeout_complete", 1)

    (line,) = ran.records
    assert "reached_lower" not in plain and attacked["lower"] == plain["lower"]
    assert attacked["reached_lower"] < attacked["reached_upper"] < attacked["upper"]
    assert plain["lower"] <= line["lower"] < line["reached_lower"] and line["timed_out"]
    assert f"most reached  {line['reached_upper']}" in ran.lines and "warning" not in ran.err


def test_an_output_with_no_bound_keeps_none():
    network = eran_driver.load(chain([1], dense([[1]], [0.3]), ("Reciprocal",)))
    lower, upper = network.bounds([-1], [1], settings=Settings(complete=True, timeout=0.3))
    assert (lower, upper) == (-np.inf, np.inf)
