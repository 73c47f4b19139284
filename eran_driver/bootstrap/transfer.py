"""Backbones that stand in for one that never saw the training set (Du, Barut and Jin)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from eran_driver.bootstrap.checkpoints import Arrays, Checkpoints
from eran_driver.bootstrap.lenet import Trainer
from eran_driver.bootstrap.solver import Floats, Labels

Recipe = Literal["untrained", "trained", "forget", "flip", "perturb"]


@dataclass(frozen=True)
class Lessons:
    """What the backbones learn from."""

    images: Floats
    labels: Labels
    unrelated: tuple[Floats, Labels] | None
    noise: float
    seed: int


def backbone_weights(
    trainer: Trainer, recipe: Recipe, lessons: Lessons, root: Path | None
) -> tuple[list[Floats], float]:
    """A LeNet's weights after `recipe`, and the CPU seconds of all its phases.

    All recipes start from the same draw, and all but "untrained" share their first phase.
    """
    images, labels, seed = lessons.images, lessons.labels, lessons.seed
    fresh = trainer.fresh_weights(np.random.default_rng([seed, 2]))
    if recipe == "untrained":
        return fresh, 0.0

    def phase(start: list[Floats], images: Floats, labels: Labels) -> tuple[list[Floats], float]:
        def train() -> Arrays:
            weights = trainer.train(start, images, labels, np.random.default_rng([seed, 3]))
            return {str(position): weight for position, weight in enumerate(weights)}

        parts = [str(position) for position in range(len(start))]
        piece = Checkpoints(root, trainer, *start, images, labels, seed).get(
            "weights", train, parts
        )
        return [piece[part] for part in parts], float(piece["seconds"])

    trained, seconds = phase(fresh, images, labels)
    random = np.random.default_rng([seed, 4])
    if recipe == "trained":
        return trained, seconds
    if recipe == "perturb":
        noise = [random.normal(0, lessons.noise, weight.shape) for weight in trained]
        return [(w + n).astype(np.float32) for w, n in zip(trained, noise, strict=True)], seconds
    second = lessons.unrelated if recipe == "forget" else (images, random.permutation(labels))
    if second is None:
        raise ValueError("train-and-forget needs unrelated data")
    weights, more = phase(trained, *second)
    return weights, seconds + more
