"""A convexified CNN with bootstrap intervals, in the manner of a scikit-learn classifier."""

import dataclasses
import math
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eran_driver.bootstrap import joint, metrics, solver, storage
from eran_driver.bootstrap.backbone_files import open_backbone
from eran_driver.bootstrap.checkpoints import Arrays, Checkpoints
from eran_driver.bootstrap.features import FeatureMap, feature_shape, maps
from eran_driver.bootstrap.images import Images, as_images, memory_limit, require_memory
from eran_driver.bootstrap.settings import Settings
from eran_driver.bootstrap.solver import Doubles, Floats, Labels
from eran_driver.errors import InputError
from eran_driver.verify.settings import cpu_count

Progress = Callable[[str, int, int], None]
"""Hears the stage, how much of it is done, and how much there is."""

_PREDICTED_VALUES = 1 << 22


class CCNN(Settings):
    """Softmax regression on frozen patch features, refitted on bootstrap resamples.

    Images are [count, height, width] or [count, height, width, channels]. Integers are pixels and
    are divided by 255; floats are taken as they are.
    """

    classes_: NDArray[Any]
    """The labels, in the order of the columns of every prediction."""
    gaps_: Doubles
    """The Frank-Wolfe gap of the fit to all the data, and then of each replicate."""
    steps_: Labels
    seconds_: Doubles
    """Solver steps and CPU seconds, in the same order; the first time includes the features."""

    _fitted: storage.Fitted | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Changes what the next `fit` does; a fitted model predicts as before."""
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"a CCNN has no parameter {min(unknown)}")
        vars(self).update(params)
        return self

    def fit(
        self,
        images: ArrayLike,
        labels: ArrayLike,
        *,
        unlabelled: ArrayLike | None = None,
        checkpoints: str | Path | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fits the features (to `unlabelled`, if given), the model, and its replicates.

        Each solution is kept in the folder `checkpoints`, where a later fit finds it.
        """
        self._check()
        settings = Settings(**self.get_params())
        tell = progress or (lambda stage, done, total: None)
        training = as_images(images, "the training images")
        classes, targets = _encode(labels, len(training))
        basis = training if unlabelled is None else as_images(unlabelled, "the unlabelled images")
        _check_shape(basis, training.shape[1:])
        backbone = None if self.backbone is None else open_backbone(self.backbone, self.layer)
        grid = maps(backbone, training[:1]).shape[1:]
        workers = plan(settings, grid, max(training, basis, key=len), len(classes))

        started = time.process_time()
        report = partial(tell, "features")
        mapping, features = FeatureMap.fit(
            settings, backbone, basis, lambda done: report(done, len(basis))
        )
        if basis is not training:
            del features
            features = mapping.transform(training, lambda done: report(done, len(training)))
        feature_seconds = time.process_time() - started

        root = None if checkpoints is None else Path(checkpoints)
        pieces = []
        for piece in _solutions(settings, features, targets, len(classes), root, workers):
            pieces.append(piece)
            tell("fits", len(pieces), settings.replicates + 1)
        solved = {name: np.stack([piece[name] for piece in pieces]) for name in pieces[0]}
        solved["seconds"][0] += feature_seconds
        self._adopt(storage.Fitted(mapping, training.shape[1:], classes, **solved))

        required = self.gaps_[:1] if self.recipe == "few_step" else self.gaps_
        if (short := np.count_nonzero(~(required <= self.gap))) > 0:
            warnings.warn(
                f"{short} fit(s) stopped at max_steps = {self.max_steps} with a gap of up to "
                f"{required.max():.2g}, above {self.gap:g}; raise max_steps or lower radius",
                stacklevel=2,
            )
        return self

    def predict_proba(self, images: ArrayLike) -> Doubles:
        """[images, classes], from the fit to all the data."""
        return np.concatenate([batch[0] for batch in self._probabilities(images, slice(1))])

    def predict(self, images: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(images).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, images: ArrayLike, labels: ArrayLike) -> float:
        """The accuracy."""
        predicted = self.predict(images)
        return float(np.mean(predicted == np.reshape(labels, predicted.shape)))

    def predict_replicates(self, images: ArrayLike) -> Doubles:
        """Each replicate's probabilities: [replicates, images, classes]."""
        return np.concatenate(list(self._probabilities(images, slice(1, None))), axis=1)

    def predict_interval(self, images: ArrayLike, level: float = 0.95) -> tuple[Doubles, Doubles]:
        """The lower and upper ends of the percentile intervals, each [images, classes]."""
        batches = self._probabilities(images, slice(1, None))
        lower, upper = np.concatenate([metrics.interval(each, level) for each in batches], axis=1)
        return lower, upper

    def prove(
        self, images: ArrayLike, labels: ArrayLike, epsilon: float | Fraction, share: float = 0.95
    ) -> joint.Proof:
        """Proves that `share` of the replicates give each image's label all over its ball."""
        checked = as_images(images)
        _check_shape(checked, self._state().shape)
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
        model = cls(**vars(fitted.features.settings))
        model._adopt(fitted)
        return model

    def _adopt(self, fitted: storage.Fitted) -> None:
        self._fitted, self.classes_ = fitted, fitted.classes
        self.gaps_, self.steps_, self.seconds_ = fitted.gaps, fitted.steps, fitted.seconds

    def _state(self) -> storage.Fitted:
        if self._fitted is None:
            raise InputError("this CCNN is not fitted; call fit or CCNN.load first")
        return self._fitted

    def _probabilities(self, given: ArrayLike, which: slice) -> Iterator[Doubles]:
        """[models, images, classes], for a batch of the images at a time."""
        fitted, images = self._state(), as_images(given)
        _check_shape(images, fitted.shape)
        if len(fitted.weights[which]) == 0:
            raise InputError("this CCNN has no replicates; fit it with replicates = 100, say")
        size = max(1, _PREDICTED_VALUES // fitted.weights[0, :, 0].size)
        for start in range(0, len(images), size):
            features = fitted.features.transform(images[start : start + size])
            logs = [solver.log_softmax(solver.scores(w, features)) for w in fitted.weights[which]]
            yield np.exp(logs).transpose(0, 2, 1)


def plan(settings: Settings, grid: tuple[int, ...], images: Images, classes: int) -> int:
    """How many replicates to solve at once, for maps of shape `grid`. Refuses too large a job."""
    positions, components = feature_shape(settings, grid)
    features, weights = (4 * positions * components * count for count in (len(images), classes))
    needed = images.nbytes + features + 2 * weights * (settings.replicates + 1)
    if settings.kernel != "linear":
        patch = settings.patch_size**2 * grid[2]
        needed += 32 * patch * (patch + 20_000) + 8 * math.prod(grid[:2]) * (patch + components)
        needed += 32 * components**2 * (settings.kernel == "nystroem")
    solving = 16 * weights + 64 * classes * len(images)
    if settings.replicates:
        solving += features * 2 // 3  # A resample holds 63% of the examples, as a copy.
    require_memory(
        needed + solving,
        "lower the number of training images, components or replicates, or raise pool",
    )
    return max(1, min(settings.workers or cpu_count(), (memory_limit() - needed) // solving // 2))


def _solutions(
    settings: Settings,
    features: Floats,
    targets: Labels,
    classes: int,
    root: Path | None,
    workers: int,
) -> Iterator[Arrays]:
    """The fit to all the data, and then each replicate, which depends on no other replicate."""
    radius, gap, limit = settings.radius, settings.gap, settings.max_steps
    kept = Checkpoints(root, features, targets, radius, gap, limit)
    zero = np.zeros((len(features), classes, features.shape[2]), np.float32)

    def timed(solve: Callable[[], solver.Solution]) -> Arrays:
        started = time.thread_time()
        found = solve()
        return {
            "weights": found.weights,
            "gaps": np.array(found.gap),
            "steps": np.array(found.steps),
            "seconds": np.array(time.thread_time() - started),
        }

    whole = partial(solver.solve_whole, zero, features, targets, radius, gap, limit)
    first = kept.get("fit", lambda: timed(whole))
    yield first

    def solve(index: int) -> solver.Solution:
        random, size = np.random.default_rng([settings.seed, 1, index]), len(targets)
        if settings.recipe == "few_step":
            return solver.few_steps(first["weights"], features, targets, radius, random)
        draws = np.bincount(random.integers(size, size=size), minlength=size)
        start = first["weights"] if settings.recipe == "warm" else zero
        return solver.Problem(features, targets, radius, draws).solve(start, gap, limit)

    def replicate(index: int) -> Arrays:
        name = f"{settings.recipe}-{settings.seed}-{index}"
        return kept.get(name, lambda: timed(partial(solve, index)))

    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(replicate, range(settings.replicates))
    finally:
        pool.shutdown(cancel_futures=True)


def _encode(given: ArrayLike, count: int) -> tuple[NDArray[Any], Labels]:
    """The classes, and each label's position among them."""
    labels = np.asarray(given)
    if labels.dtype.kind == "O":
        labels = np.array(labels.tolist())
    if labels.shape not in ((count,), (count, 1)) or labels.dtype.kind not in "biufU":
        raise InputError(
            f"the labels hold {labels.dtype} in the shape {labels.shape}; give one number or name "
            f"for each of the {count} images"
        )
    if labels.dtype.kind == "f" and not (labels == np.rint(labels)).all():
        raise InputError("the labels hold NaN or fractions; give each image its class")
    classes, targets = np.unique(labels.ravel(), return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"every class but {classes[0]} is absent from the training labels")
    return classes, targets.astype(np.int64)


def _check_shape(images: Images, shape: tuple[int, ...]) -> None:
    if images.shape[1:] != shape:
        raise InputError(
            f"these images have height, width and channels {images.shape[1:]}, but the training "
            f"images have {shape}"
        )
