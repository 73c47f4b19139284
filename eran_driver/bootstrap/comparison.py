"""The methods that a CCNN is compared with, each run on the same data."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eran_driver._tensorflow import require_tensorflow
from eran_driver.bootstrap import baselines, metrics
from eran_driver.bootstrap.config import Config
from eran_driver.bootstrap.data import Split
from eran_driver.bootstrap.estimator import CCNN, Progress, plan
from eran_driver.bootstrap.images import require_memory, scaled
from eran_driver.bootstrap.lenet import CUT, LeNet, Trainer
from eran_driver.bootstrap.solver import Doubles
from eran_driver.bootstrap.transfer import Lessons, backbone_weights
from eran_driver.errors import InputError

Figures = dict[str, Any]


class Comparison:
    """Making one checks that every method can run; the work starts with `fit` and `others`."""

    def __init__(
        self, config: Config, train: Split, test: Split, unrelated: Split | None, out: Path
    ) -> None:
        self._config, self._train, self._test, self._unrelated = config, train, test, unrelated
        self._out, self._root = out, out / "checkpoints"
        classes, self._targets = np.unique(train.labels, return_inverse=True)
        self._classes, self._truth = len(classes), np.searchsorted(classes, test.labels)
        shape = train.images.shape[1:]
        if len(absent := np.setdiff1d(test.labels, classes)) > 0:
            raise InputError(
                f"class {absent[0]} is in the test images but absent from the training images; "
                "add examples of it, or list the classes to use in data.classes"
            )
        for name, split in (("test", test), ("unrelated", unrelated)):
            if split is not None and split.images.shape[1:] != shape:
                raise InputError(
                    f"the {name} images have the shape {split.images.shape[1:]}, and the training "
                    f"images {shape}; resize them"
                )

        lenets = list(config.baselines.lenets.values())
        lenets += [config.baselines.ensemble_lenet] if config.baselines.ensemble else []
        lenets += [config.transfer.lenet] if config.transfer.recipes else []
        for lenet in lenets:
            if min(grid := lenet.grid(shape)) < 1:
                raise InputError(f"images of shape {shape} are too small for {lenet}; see [lenets]")
            weights = math.prod(grid) * lenet.hidden
            batch = config.training.batch_size * math.prod(shape[:2]) * sum(lenet.filters)
            needed = 20 * (weights + batch) + 8 * (train.images.size + test.images.size)
            require_memory(needed, "lower the sizes in [lenets], or training.batch_size")
        if config.transfer.recipes:
            grid = config.transfer.lenet.grid(shape)
            plan(config.transfer.head, grid, train.images, self._classes)
        if lenets:
            require_tensorflow("each baseline and transfer recipe")
        self._trainers = {
            lenet: Trainer(lenet, config.training, shape, self._classes) for lenet in lenets
        }

    def fit(self, model: CCNN, progress: Progress) -> tuple[Figures, Doubles, Doubles | None]:
        """Fits `model`: its figures, its test probabilities, and those of its replicates."""
        model.fit(self._train.images, self._train.labels, checkpoints=self._root, progress=progress)
        probabilities = model.predict_proba(self._test.images)
        replicates = model.predict_replicates(self._test.images) if model.replicates else None
        figures = metrics.summarise(probabilities, replicates, self._truth, self._config.level) | {
            "replicates": model.replicates,
            "recipe": model.recipe,
            "cpu_seconds": float(model.seconds_.sum()),
            "largest_gap": float(model.gaps_.max()),
            "fit_steps": int(model.steps_[0]),
            "replicate_steps": float(model.steps_[1:].mean()) if model.replicates else None,
        }
        return figures, probabilities, replicates

    def others(self, progress: Progress) -> Iterator[tuple[str, Figures]]:
        """The name and the figures of each method but the config's own CCNN."""
        wanted = self._config.baselines

        def about(name: str) -> Progress:
            return lambda stage, done, total: progress(f"{name}: {stage}", done, total)

        if wanted.few_step:
            few = replace(self._config.ccnn, recipe="few_step")
            yield "ccnn_few_step", self.fit(few, about("ccnn_few_step"))[0]
        for recipe in self._config.transfer.recipes:
            yield f"transfer_{recipe}", self._transfer(recipe, about(f"transfer_{recipe}"))
        runs = {
            f"lenet_{name}": partial(self._networks, lenet, wanted.replicates, resample=True)
            for name, lenet in wanted.lenets.items()
        }
        if wanted.ensemble:
            lenet = wanted.ensemble_lenet
            runs["ensemble"] = partial(self._networks, lenet, wanted.ensemble, resample=False)
        for name, run in runs.items():
            yield name, run(progress=about(name))

    def _networks(self, lenet: LeNet, count: int, *, resample: bool, progress: Progress) -> Figures:
        pieces = []
        progress("networks", 0, count)
        for piece in baselines.members(
            self._trainers[lenet],
            scaled(self._train.images),
            self._targets,
            scaled(self._test.images),
            count=count,
            resample=resample,
            seed=self._config.seed,
            root=self._root,
        ):
            pieces.append(piece)
            progress("networks", len(pieces), count)
        members = np.array([piece["probabilities"] for piece in pieces], np.float64)
        figures = metrics.summarise(members.mean(axis=0), members, self._truth, self._config.level)
        seconds = sum(float(piece["seconds"]) for piece in pieces)
        return figures | {"replicates": count, "cpu_seconds": seconds}

    def _transfer(self, recipe: Any, progress: Progress) -> Figures:
        config, other = self._config, self._unrelated
        trainer, unrelated = self._trainers[config.transfer.lenet], None
        if other is not None:
            ranks = np.unique(other.labels, return_inverse=True)[1]
            unrelated = scaled(other.images), ranks % self._classes
        images = scaled(self._train.images)
        lessons = Lessons(images, self._targets, unrelated, config.transfer.noise, config.seed)
        progress("backbone", 0, 1)
        weights, seconds = backbone_weights(trainer, recipe, lessons, self._root)
        own = trainer.predict(weights, scaled(self._test.images)).argmax(axis=1)
        path = self._out / f"backbone_{recipe}.keras"
        trainer.save(weights, path)
        progress("backbone", 1, 1)
        figures = self.fit(replace(config.transfer.head, backbone=path, layer=CUT), progress)[0]
        figures["cpu_seconds"] += seconds
        return figures | {"backbone_accuracy": float(np.mean(own == self._truth))}
