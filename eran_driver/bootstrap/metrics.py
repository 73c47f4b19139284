"""Percentile intervals, and the figures by which methods are compared."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap.solver import Doubles, Labels
from eran_driver.errors import InputError


def interval(replicates: Doubles, level: float) -> Doubles:
    """The lower and upper percentiles of [replicates, images, classes]: [2, images, classes]."""
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}; give a share between 0 and 1, such as 0.95")
    return np.asarray(np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=0))


def summarise(
    probabilities: Doubles, replicates: Doubles | None, truth: Labels, level: float
) -> dict[str, float | None]:
    """The accuracy of `probabilities`, and the likelihood and spread of the replicates.

    Without replicates, the likelihood is that of `probabilities`, and there are no lengths.
    """
    images = np.arange(len(truth))
    models = probabilities[None] if replicates is None else replicates
    likelihoods = models[:, images, truth].astype(np.float64).clip(np.finfo(np.float32).tiny)
    total = float(np.log(likelihoods).sum(axis=1).mean())
    figures: dict[str, float | None] = {
        "accuracy": float(np.mean(probabilities.argmax(axis=1) == truth)),
        "log_likelihood": total,
        "log_likelihood_per_image": total / len(truth),
        "interval_length": None,
        "true_class_interval_length": None,
    }
    if replicates is not None:
        lengths = np.diff(interval(replicates, level), axis=0)[0]
        figures["interval_length"] = float(lengths.mean())
        figures["true_class_interval_length"] = float(lengths[images, truth].mean())
    return figures


def standard_error(values: NDArray[Any]) -> float:
    """Of their mean."""
    return float(values.std() / np.sqrt(len(values)))


def kept_accuracy(right: NDArray[np.bool_], doubt: Doubles) -> Doubles:
    """The accuracy on the 1, 2, ... least doubted samples, averaged over the orders of any ties."""
    _, ranks, sizes = np.unique(doubt, return_inverse=True, return_counts=True)
    expected = np.repeat(np.bincount(ranks, right) / sizes, sizes)
    return np.asarray(np.cumsum(expected) / np.arange(1, len(right) + 1))


def auroc(usual: Doubles, unusual: Doubles) -> float:
    """The chance that an unusual sample is doubted more than a usual one. A tie counts half."""
    ordered = np.sort(usual)
    below = np.searchsorted(ordered, unusual, "left") + np.searchsorted(ordered, unusual, "right")
    return float(below.mean() / (2 * len(usual)))
