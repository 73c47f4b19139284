"""Holds examples out: for testing, and to choose the ball's radius."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap import solver
from eran_driver.bootstrap.solver import Doubles, Floats, Labels

RADII = tuple(2.5 * 2.0**doubling for doubling in range(13))
_FOLDS = 5
_ENOUGH_HELD_OUT = 500
"""With fewer examples in a fold, further folds are used, since the choice would be noise."""
_ROUGH_GAP = 0.01
"""Enough to rank radii: the true excess loss is far below the gap."""
_LEAST_GAIN = 0.002
"""Of held-out loss, for which a radius is doubled. Fits slow down as the ball grows."""


def places(labels: NDArray[Any], random: np.random.Generator) -> Doubles:
    """Each example's place, between 0 and 1, in a shuffle of its own class.

    Any range of places holds every class in proportion. A class's only example is at infinity, so
    that it is never held out.
    """
    found = np.empty(len(labels))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        found[rows] = (random.permutation(len(rows)) + 0.5) / len(rows) if len(rows) > 1 else np.inf
    return found


def best_radius(
    features: Floats,
    targets: Labels,
    classes: int,
    max_steps: int,
    random: np.random.Generator,
    progress: Callable[[int], None],
) -> float:
    """Doubles the radius while the cross-entropy of held-out examples falls."""
    fold_of = np.floor(places(targets, random) * _FOLDS)
    used = min(_FOLDS, math.ceil(_ENOUGH_HELD_OUT * _FOLDS / len(targets)))
    folds = [held for fold in range(used) if (held := fold_of == fold).any()]
    weights = np.zeros((len(folds), len(features), classes, features.shape[2]), np.float32)
    count = max(1, sum(map(np.count_nonzero, folds)))
    best, least, last_gain = RADII[0], math.log(classes), 0.0
    for tried, radius in enumerate(RADII):
        progress(tried)
        loss = 0.0
        for fold, held in enumerate(folds):
            problem = solver.Problem(features, targets, radius, (~held).astype(np.int64))
            weights[fold] = problem.solve(weights[fold], _ROUGH_GAP, max_steps).weights
            del problem  # It holds a copy of the features.
            logs = solver.log_softmax(solver.scores(weights[fold], features))
            loss -= logs[targets[held], held].sum() / count
        # With many classes the first gains are tiny, but they grow.
        gain = least - loss
        if gain <= 0 or (gain < _LEAST_GAIN and gain < last_gain):
            break
        best, least, last_gain = radius, loss, gain
    return best
