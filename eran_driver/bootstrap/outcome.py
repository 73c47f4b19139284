"""What one method predicts for the test samples, and the figures that follow from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap import metrics
from eran_driver.bootstrap.solver import Doubles, Labels

Figures = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    figures: Figures
    probabilities: Doubles
    ends: Doubles | None
    """The intervals: [2, samples, classes]."""
    right: NDArray[np.bool_]
    curves: dict[str, Doubles]
    """For each measure of doubt, the accuracy on the 1, 2, ... samples that it doubts least."""


def judge(models: Doubles, unrelated: Doubles | None, truth: Labels, level: float) -> Outcome:
    """From [1 + replicates, samples, classes], with the prediction itself first."""
    replicates = models[1:] if len(models) > 1 else None
    right = models[0].argmax(axis=1) == truth
    figures: Figures = metrics.summarise(models[0], replicates, truth, level)
    figures["accuracy_error"] = metrics.standard_error(right)
    ends, doubts = _doubts(models, level)
    curves = {name: metrics.kept_accuracy(right, doubt) for name, doubt in doubts.items()}
    figures["mean_kept_accuracy"] = {name: float(curve.mean()) for name, curve in curves.items()}
    if unrelated is not None:
        other_ends, others = _doubts(unrelated, level)
        length = None if other_ends is None else float(np.diff(other_ends, axis=0).mean())
        areas = {name: metrics.auroc(doubts[name], others[name]) for name in doubts}
        figures["unrelated"] = {"interval_length": length, "auroc": areas}
    return Outcome(figures, models[0], ends, right, curves)


def _doubts(models: Doubles, level: float) -> tuple[Doubles | None, dict[str, Doubles]]:
    """The intervals, and how unsure each measure is of each sample."""
    # The other classes' sum tells apart probabilities that round to 1.
    doubts = {"softmax": np.sort(models[0], axis=1)[:, :-1].sum(axis=1)}
    if len(models) == 1:
        return None, doubts
    ends = metrics.interval(models[1:], level)
    return ends, {"length": (ends[1] - ends[0]).max(axis=1), **doubts}


def gain(right: NDArray[np.bool_], control: NDArray[np.bool_]) -> Figures:
    """In accuracy over a control on the same samples, with the paired standard error."""
    differences = right.astype(np.float64) - control
    return {"accuracy": float(differences.mean()), "error": metrics.standard_error(differences)}
