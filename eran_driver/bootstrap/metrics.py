"""Percentile intervals, and the figures by which methods are compared."""

import numpy as np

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
