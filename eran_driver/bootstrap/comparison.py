"""The methods that a CCNN is compared with, each run on the same data."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from eran_driver._tensorflow import require_tensorflow
from eran_driver.bootstrap import baselines
from eran_driver.bootstrap.config import Config
from eran_driver.bootstrap.data import Split
from eran_driver.bootstrap.estimator import CCNN, Progress
from eran_driver.bootstrap.fits import plan
from eran_driver.bootstrap.images import require_memory, scaled
from eran_driver.bootstrap.intake import Intake, plain_intake
from eran_driver.bootstrap.lenet import CUT, LeNet, Trainer
from eran_driver.bootstrap.outcome import Outcome, gain, judge
from eran_driver.bootstrap.outputs import Outputs
from eran_driver.bootstrap.solver import Floats
from eran_driver.bootstrap.transfer import Lessons, backbone_weights
from eran_driver.errors import InputError


class Comparison:
    """Making one checks that every method can run; the work starts with `fit` and `others`.

    `splits` has "train" and "test". It may have "unrelated", samples of another kind to predict,
    and "forget", those that train-and-forget learns.
    """

    def __init__(self, config: Config, splits: dict[str, Split], out: Outputs) -> None:
        self._config, self._splits, self._out, self._root = config, splits, out, out.checkpoints
        train, test = splits["train"], splits["test"]
        classes, self._targets = np.unique(train.labels, return_inverse=True)
        places = {str(label): place for place, label in enumerate(classes)}
        if absent := {str(label) for label in test.labels} - places.keys():
            raise InputError(
                f"class {min(absent)} is in the test images but absent from the training images; "
                "add examples of it, or list the classes to use in data.classes"
            )
        self._classes = len(classes)
        self._truth = np.array([places[str(label)] for label in test.labels])
        self._asked = [name for name in ("test", "unrelated") if name in splits]

        lenets = list(config.baselines.lenets.values())
        lenets += [config.baselines.ensemble_lenet] if config.baselines.ensemble else []
        lenets += [config.transfer.lenet] if config.transfer.recipes else []
        for lenet in lenets:
            if lenet.filters:
                self._check_lenet(lenet)
        if config.transfer.recipes:
            head = replace(config.transfer.head, backbone=out.folder)
            grid = config.transfer.lenet.grid(self._pixels["train"].shape[1:])
            plan(head._resolved(grid, False), grid, self._pixels["train"], self._classes)
        if lenets:
            require_tensorflow("each baseline and transfer recipe")
        self._trainers: dict[LeNet, Trainer] = {}

    def _check_lenet(self, lenet: LeNet) -> None:
        shape = self._intake.shape
        if min(grid := lenet.grid(shape)) < 1:
            raise InputError(f"images of shape {shape} are too small for {lenet}; see [lenets]")
        weights = math.prod(grid) * lenet.hidden
        batch = self._config.training.batch_size * math.prod(shape[:2]) * sum(lenet.filters)
        images = math.prod(shape) * sum(len(split.labels) for split in self._splits.values())
        needed = 20 * (weights + batch) + 8 * images
        require_memory(needed, "lower the sizes in [lenets], or training.batch_size")

    @cached_property
    def _intake(self) -> Intake:
        return plain_intake(self._splits["train"].images, self._config.ccnn)

    @cached_property
    def _pixels(self) -> dict[str, Floats]:
        """What a LeNet reads."""
        return {name: scaled(self._intake(s.images)[:]) for name, s in self._splits.items()}

    @cached_property
    def _features(self) -> dict[str, Floats]:
        """What a dense network reads: the fitted CCNN's features, each with variance 1."""
        fitted, found = self._config.ccnn._state(), {}
        for name in ("train", *self._asked):
            images = fitted.intake(self._splits[name].images)
            features = fitted.features.transform(images, root=self._root)[..., :-1]
            found[name] = features.transpose(1, 0, 2).reshape(len(images), 1, 1, -1)
        mean, deviation = found["train"].mean(axis=0), found["train"].std(axis=0)
        deviation[deviation == 0] = 1
        return {name: (features - mean) / deviation for name, features in found.items()}

    def _trainer(self, lenet: LeNet, images: Floats) -> Trainer:
        trainer = Trainer(lenet, self._config.training, images.shape[1:], self._classes)
        return self._trainers.setdefault(lenet, trainer)

    def fit(
        self, model: CCNN, progress: Progress, inputs: dict[str, Floats] | None = None
    ) -> Outcome:
        """Fits `model`, to the splits as they were read unless there are `inputs`, and tests it."""
        given = inputs or {name: split.images for name, split in self._splits.items()}
        labels = self._splits["train"].labels
        model.fit(given["train"], labels, checkpoints=self._root, progress=progress)
        batches = partial(
            model._probabilities, which=slice(None), root=self._root, progress=progress
        )
        found = {name: np.concatenate(list(batches(given[name])), axis=1) for name in self._asked}
        outcome = judge(found["test"], found.get("unrelated"), self._truth, self._config.level)
        used = model._state().features.settings
        outcome.figures.update(
            replicates=model.replicates,
            recipe=model.recipe,
            kernel=used.kernel,
            scaling=used.scaling,
            radius=model.radius_,
            cpu_seconds=float(model.seconds_.sum()),
            largest_gap=float(model.gaps_.max()),
            fit_steps=int(model.steps_[0]),
            replicate_steps=float(model.steps_[1:].mean()) if model.replicates else None,
        )
        return outcome

    def others(self, progress: Progress) -> Iterator[tuple[str, Outcome]]:
        """The name and the outcome of each method but the config's own CCNN."""
        wanted = self._config.baselines

        def about(name: str) -> Progress:
            return lambda stage, done, total: progress(f"{name}: {stage}", done, total)

        if wanted.few_step:
            few = replace(self._config.ccnn, recipe="few_step")
            yield "ccnn_few_step", self.fit(few, about("ccnn_few_step"))
        recipes = {f"transfer_{recipe}": recipe for recipe in self._config.transfer.recipes}
        transfers = {name: self._transfer(recipe, about(name)) for name, recipe in recipes.items()}
        control = transfers.get("transfer_untrained")
        for name, outcome in transfers.items():
            if control is not None and outcome is not control:
                outcome.figures["over_untrained"] = gain(outcome.right, control.right)
            yield name, outcome
        runs = {
            f"lenet_{name}": partial(self._networks, lenet, wanted.replicates, resample=True)
            for name, lenet in wanted.lenets.items()
        }
        if wanted.ensemble:
            lenet = wanted.ensemble_lenet
            runs["ensemble"] = partial(self._networks, lenet, wanted.ensemble, resample=False)
        for name, run in runs.items():
            yield name, run(progress=about(name))

    def _networks(self, lenet: LeNet, count: int, *, resample: bool, progress: Progress) -> Outcome:
        inputs, pieces = self._pixels if lenet.filters else self._features, []
        progress("networks", 0, count)
        for piece in baselines.members(
            self._trainer(lenet, inputs["train"]),
            inputs["train"],
            self._targets,
            np.concatenate([inputs[name] for name in self._asked]),
            count=count,
            resample=resample,
            seed=self._config.seed,
            root=self._root,
        ):
            pieces.append(piece)
            progress("networks", len(pieces), count)
        members = np.array([piece["probabilities"] for piece in pieces], np.float64)
        models = np.concatenate([members.mean(axis=0)[None], members])
        test, rest = np.split(models, [len(self._truth)], axis=1)
        outcome = judge(test, rest if rest.size else None, self._truth, self._config.level)
        seconds = sum(float(piece["seconds"]) for piece in pieces)
        outcome.figures.update(replicates=count, cpu_seconds=seconds)
        return outcome

    def _transfer(self, recipe: Any, progress: Progress) -> Outcome:
        config, pixels, unrelated = self._config, self._pixels, None
        trainer = self._trainer(config.transfer.lenet, pixels["train"])
        if "forget" in self._splits:
            ranks = np.unique(self._splits["forget"].labels, return_inverse=True)[1]
            unrelated = pixels["forget"], ranks % self._classes
        noise = config.transfer.noise
        lessons = Lessons(pixels["train"], self._targets, unrelated, noise, config.seed)
        progress("backbone", 0, 1)
        weights, seconds = backbone_weights(trainer, recipe, lessons, self._root)
        own = trainer.predict(weights, pixels["test"]).argmax(axis=1) == self._truth
        path = self._out.path(f"backbone_{recipe}.keras")
        trainer.save(weights, path)
        progress("backbone", 1, 1)
        head = replace(config.transfer.head, backbone=path, layer=CUT)
        outcome = self.fit(head, progress, pixels)
        outcome.figures["cpu_seconds"] += seconds
        outcome.figures["backbone_accuracy"] = float(own.mean())
        outcome.figures["over_backbone"] = gain(outcome.right, own)
        return outcome
