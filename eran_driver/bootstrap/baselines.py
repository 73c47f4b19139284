"""What the CCNN is compared with: bootstrapped LeNets and a deep ensemble."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from eran_driver.bootstrap.checkpoints import Arrays, Checkpoints
from eran_driver.bootstrap.lenet import Trainer
from eran_driver.bootstrap.solver import Floats, Labels


def members(
    trainer: Trainer,
    images: Floats,
    labels: Labels,
    test_images: Floats,
    *,
    count: int,
    resample: bool,
    seed: int,
    root: Path | None,
) -> Iterator[Arrays]:
    """The test "probabilities" and CPU "seconds" of `count` networks, each from fresh weights.

    With `resample`, each sees its own n draws with replacement (the bootstrap). Without, all see
    the whole training set (a deep ensemble).
    """
    kept = Checkpoints(root, trainer, images, labels, test_images, resample, seed)

    def member(index: int) -> Arrays:
        random = np.random.default_rng([seed, resample, index])
        size = len(images)
        draws = np.bincount(random.integers(size, size=size), minlength=size) if resample else None
        weights = trainer.train(trainer.fresh_weights(random), images, labels, random, draws)
        return {"probabilities": trainer.predict(weights, test_images)}

    for index in range(count):
        yield kept.get(f"member-{index}", partial(member, index), ["probabilities"])
