import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import log_softmax, softmax

from eran_driver.bootstrap import metrics, solver
from eran_driver.bootstrap.outcome import gain


def nuclear(weights):
    return np.linalg.norm(weights.reshape(-1, weights.shape[-1]).astype(float), "nuc")


def problem(seed, count=300):
    random = np.random.default_rng(seed)
    features = random.normal(size=(4, count, 5)).astype(np.float32)
    logits = np.einsum("pkm,pnm->nk", random.normal(size=(4, 3, 5)), features)
    return features, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def loss_and_gap(weights, features, labels, radius):
    logits = np.einsum("pkm,pnm->nk", weights.astype(float), features.astype(float))
    residuals = (softmax(logits, axis=1) - np.eye(3)[labels]) / len(labels)
    gradient = np.einsum("nk,pnm->pkm", residuals, features)
    gap = np.vdot(gradient, weights) + radius * np.linalg.norm(gradient.reshape(12, 5), 2)
    return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean(), gap


@pytest.mark.parametrize("shape", [(4, 3, 5), (1, 3, 20), (2, 2, 4)])
@pytest.mark.parametrize("share", [0.05, 0.7])
def test_projection_shrinks_the_singular_values(shape, share):
    weights = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    left, values, right = np.linalg.svd(weights.reshape(-1, shape[2]), full_matrices=False)
    radius = share * values.sum()
    cut = brentq(lambda cut: (values - cut).clip(0).sum() - radius, 0, values[0])

    expected = (left * (values - cut).clip(0)) @ right

    assert solver.project(weights, radius) == pytest.approx(expected.reshape(shape), abs=1e-5)
    assert solver.project(weights, 1.01 * values.sum()) is weights


@pytest.mark.parametrize("radius", [1.0, 8.0, 100.0])
def test_the_reported_gap_is_the_true_one_and_bounds_the_excess_loss(radius):
    features, labels = problem(0)
    task, zero = solver.Problem(features, labels, radius), np.zeros((4, 3, 5), np.float32)

    rough, fine = task.solve(zero, 3e-2, 5000), task.solve(zero, 2e-4, 5000)

    loss, gap = loss_and_gap(rough.weights, features, labels, radius)
    assert rough.gap == pytest.approx(gap, abs=2e-5)
    assert rough.gap <= 3e-2 and fine.gap <= 2e-4 and rough.steps < fine.steps
    assert nuclear(rough.weights) <= radius * (1 + 1e-5)
    assert loss - loss_and_gap(fine.weights, features, labels, radius)[0] <= rough.gap


def test_draws_count_as_repeated_examples():
    features, labels = problem(2)
    drawn = np.random.default_rng(3).integers(300, size=300)
    weighted = solver.Problem(features, labels, 5.0, np.bincount(drawn, minlength=300))

    found = weighted.solve(np.zeros((4, 3, 5), np.float32), 1e-3, 5000)

    assert loss_and_gap(found.weights, features[:, drawn], labels[drawn], 5.0)[1] <= 1.01e-3


def test_a_start_from_a_subsample_still_ends_at_the_gap_of_the_whole():
    features, labels = problem(4, 17_000)
    found = solver.solve_whole(np.zeros((4, 3, 5), np.float32), features, labels, 5.0, 1e-3, 500)
    assert loss_and_gap(found.weights, features, labels, 5.0)[1] <= 1.01e-3


def test_metrics_of_a_worked_example():
    first = np.array([[0.9, 0.2], [0.7, 0.2], [0.5, 0.2]])
    replicates = np.stack([first, (1 - first) / 2, (1 - first) / 2], axis=2)

    figures = metrics.summarise(replicates[1], replicates, np.array([0, 0]), 0.5)

    total = np.log([0.9, 0.7, 0.5]).mean() + np.log(0.2)
    assert figures == pytest.approx(
        {
            "accuracy": 0.5,
            "log_likelihood": total,
            "log_likelihood_per_image": total / 2,
            "interval_length": (0.2 + 0.1 + 0.1) / 6,
            "true_class_interval_length": 0.1,
        }
    )


def test_selection_and_detection_in_a_worked_example():
    right, doubt = np.array([False, True, True, False]), np.array([0.9, 0.1, 0.5, 0.5])
    assert metrics.kept_accuracy(right, doubt) == pytest.approx([1, 1.5 / 2, 2 / 3, 2 / 4])
    assert metrics.auroc(doubt, np.array([0.5, 1.0])) == (2 + 4) / 8
    assert gain(right, np.array([False, True, False, False])) == pytest.approx(
        {"accuracy": 0.25, "error": (0.25 * 0.75 / 4) ** 0.5}
    )
