"""A convexified CNN with bootstrap intervals, in the manner of a scikit-learn classifier."""

import contextlib
import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eran_driver.bootstrap import fits, joint, metrics, scaling, scikit, solver, storage
from eran_driver.bootstrap.backbone import Backbone
from eran_driver.bootstrap.backbone_files import open_backbone
from eran_driver.bootstrap.features import FeatureMap, maps
from eran_driver.bootstrap.intake import Intake
from eran_driver.bootstrap.photos import Photos
from eran_driver.bootstrap.settings import Settings
from eran_driver.bootstrap.solver import Doubles, Labels
from eran_driver.errors import InputError

Progress = Callable[[str, int, int], None]
"""Hears the stage, how much of it is done, and how much there is."""

_PREDICTED_VALUES = 1 << 22


def _silent(stage: str, done: int, total: int) -> None:
    pass


class CCNN(Settings):
    """Softmax regression on frozen patch features, refitted on bootstrap resamples.

    Images are an array, with the channels last or first, or a list of files or of images of any
    size. Their integers are pixels and are divided by 255; floats are taken as they are. A table
    is [count, columns].
    """

    classes_: NDArray[Any]
    """The labels, in the order of the columns of every prediction."""
    n_features_in_: int
    """The values of one sample."""
    feature_names_in_: NDArray[Any]
    """Only after a fit to a DataFrame."""
    radius_: float
    """The radius that was used."""
    gaps_: Doubles
    """The Frank-Wolfe gap of the fit to all the data, and then of each replicate."""
    steps_: Labels
    seconds_: Doubles
    """Solver steps and CPU seconds, in the same order; the first time includes the features."""

    _fitted: storage.Fitted | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self._values()

    def set_params(self, **params: Any) -> Self:
        """Changes what the next `fit` does; a fitted model predicts as before."""
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"a CCNN has no parameter {min(unknown)}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        return scikit.tags()

    def fit(
        self,
        images: Any,
        y: ArrayLike | None = None,
        *,
        labels: ArrayLike | None = None,
        unlabelled: Any = None,
        checkpoints: str | Path | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fits the features (to `unlabelled`, if given), the model, and its replicates.

        The labels are `y`, as scikit-learn calls them, or `labels`. Each solution is kept in the
        folder `checkpoints`, where a later fit finds it.
        """
        self._check()
        tell, root = progress or _silent, None if checkpoints is None else Path(checkpoints)
        backbone = self._open_backbone()
        intake = Intake.of(images, self, backbone)
        training = intake(images, "the training images")
        classes, targets = scikit.encode(labels if y is None else y, len(training))
        basis = training if unlabelled is None else intake(unlabelled, "the unlabelled images")
        grid = maps(backbone, training[:1]).shape[1:]
        settings = self._resolved(grid, backbone is not None and backbone.resize is not None)
        workers = fits.plan(settings, grid, max(training, basis, key=len), len(classes))

        started = time.process_time()
        mapping, features = FeatureMap.fit(
            settings, backbone, basis, lambda done: tell("features", done, len(basis)), root
        )
        factors = scaling.basis(settings.scaling, features)
        if basis is not training:
            del features
            features = mapping.transform(
                training, lambda done: tell("features", done, len(training)), root
            )
        scaling.change(features, factors)
        feature_seconds = time.process_time() - started

        task = features, targets, len(classes), root
        radius, radius_seconds = fits.radius_for(settings, *task, tell)
        mapping.settings = settings = replace(settings, radius=radius)
        pieces = []
        with contextlib.closing(fits.solutions(settings, *task, workers)) as solutions:
            for piece in solutions:
                pieces.append(piece)
                tell("fits", len(pieces), settings.replicates + 1)
        solved = {name: np.stack([piece[name] for piece in pieces]) for name in pieces[0]}
        solved["seconds"][0] += feature_seconds + radius_seconds
        scaling.change(solved["weights"].reshape(len(pieces), -1, features.shape[2]), factors)
        self._adopt(storage.Fitted(Settings(**self._values()), mapping, intake, classes, **solved))

        required = self.gaps_[:1] if self.recipe == "few_step" else self.gaps_
        if (short := np.count_nonzero(~(required <= self.gap))) > 0:
            warnings.warn(
                f"{short} fit(s) stopped at max_steps = {self.max_steps} with a gap of up to "
                f"{required.max():.2g}, above {self.gap:g}; raise max_steps or lower radius",
                stacklevel=2,
            )
        return self

    def predict_proba(self, images: Any) -> Doubles:
        """[images, classes], from the fit to all the data."""
        return np.concatenate([batch[0] for batch in self._probabilities(images, slice(1))])

    def predict(self, images: Any) -> NDArray[Any]:
        best = self.predict_proba(images).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(
        self, images: Any, y: ArrayLike | None = None, *, labels: ArrayLike | None = None
    ) -> float:
        """The accuracy."""
        predicted = self.predict(images)
        truth = np.ravel(np.asarray(labels if y is None else y))
        if truth.shape != predicted.shape:
            raise InputError(f"give one label for each of the {len(predicted)} images")
        return float(np.mean(predicted == truth))

    def predict_replicates(self, images: Any) -> Doubles:
        """Each replicate's probabilities: [replicates, images, classes]."""
        return np.concatenate(list(self._probabilities(images, slice(1, None))), axis=1)

    def predict_interval(self, images: Any, level: float = 0.95) -> tuple[Doubles, Doubles]:
        """The lower and upper ends of the percentile intervals, each [images, classes]."""
        batches = self._probabilities(images, slice(1, None))
        lower, upper = np.concatenate([metrics.interval(each, level) for each in batches], axis=1)
        return lower, upper

    def prove(
        self, images: Any, labels: ArrayLike, epsilon: float | Fraction, share: float = 0.95
    ) -> joint.Proof:
        """Proves that `share` of the replicates give each image's label all over its ball."""
        checked = self._state().intake(images)[:]
        return joint.prove(self._state(), checked, np.ravel(labels), epsilon, share)

    def export(self, path: str | Path) -> None:
        """Writes the backbone and every replicate's head as one network, in the backbone's format.

        Output b * classes + k is replicate b's score for class k.
        """
        joint.export(self._state(), Path(path))

    def save(self, path: str | Path) -> None:
        """Writes one file, backbone included."""
        storage.write(Path(path), self._state())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        fitted = storage.read(Path(path))
        model = cls(**vars(fitted.asked))
        model._adopt(fitted)
        return model

    def _adopt(self, fitted: storage.Fitted) -> None:
        self._fitted, self.classes_ = fitted, fitted.classes
        self.gaps_, self.steps_, self.seconds_ = fitted.gaps, fitted.steps, fitted.seconds
        self.radius_ = float(fitted.features.settings.radius)
        self.n_features_in_ = math.prod(fitted.shape)
        vars(self).pop("feature_names_in_", None)
        if fitted.intake.columns:
            self.feature_names_in_ = np.array(fitted.intake.columns, object)

    def _open_backbone(self) -> Backbone | None:
        if self.backbone is None:
            return None
        side, mean, std, threads = self.image_size, self.mean, self.std, self.workers
        return open_backbone(
            self.backbone, self.layer, side=side, mean=mean, std=std, threads=threads
        )

    def _state(self) -> storage.Fitted:
        if self._fitted is None:
            raise scikit.not_fitted()
        return self._fitted

    def _probabilities(
        self, given: Any, which: slice, root: Path | None = None, progress: Progress = _silent
    ) -> Iterator[Doubles]:
        """[models, images, classes], for a batch of the images at a time."""
        fitted = self._state()
        images = fitted.intake(given)
        if len(fitted.weights[which]) == 0:
            raise InputError("this CCNN has no replicates; fit it with replicates = 100, say")
        size = max(1, _PREDICTED_VALUES // fitted.weights[0, :, 0].size)
        for start in range(0, len(images), size):
            part = slice(start, start + size)
            some = images.some(part) if isinstance(images, Photos) else images[part]

            def tell(done: int, before: int = start) -> None:
                progress("predictions", before + done, len(images))

            features = fitted.features.transform(some, tell, root)
            logs = [solver.log_softmax(solver.scores(w, features)) for w in fitted.weights[which]]
            yield np.exp(logs).transpose(0, 2, 1)
