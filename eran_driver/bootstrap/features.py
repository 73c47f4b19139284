"""The frozen map from an image to its features, [positions, examples, components + 1].

The last component is 1 at the first position and 0 elsewhere. It gives each class a bias: centred
features alone force every class's mean score to 0, however rare the class.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eran_driver.bootstrap.backbone import Backbone
from eran_driver.bootstrap.checkpoints import Arrays, Checkpoints
from eran_driver.bootstrap.images import Images, scaled
from eran_driver.bootstrap.photos import Photos
from eran_driver.bootstrap.settings import Settings
from eran_driver.bootstrap.solver import Floats
from eran_driver.errors import InputError

Progress = Callable[[int], None]
"""Hears how many images are done."""

_SAMPLED_IMAGES = 2000
_SAMPLED_PATCHES = 20_000
_CACHED_VALUES = 1 << 17
_BATCH_VALUES = 1 << 18
_KEPT_IMAGES = 64
"""In one checkpoint of a backbone's outputs: a few seconds of work."""


def feature_shape(settings: Settings, grid: tuple[int, ...]) -> tuple[int, int]:
    """The positions and components (the bias included) of maps of shape `grid`."""
    height, width, channels = grid
    if settings.kernel == "linear":
        return height * width, channels + 1
    if min(height, width) < settings.patch_size:
        raise InputError(
            f"a patch of {settings.patch_size}x{settings.patch_size} does not fit an input of "
            f"height {height}, width {width} and {channels} channel(s); "
            'lower patch_size, or take kernel = "linear"'
        )
    pooled = (math.ceil((side - settings.patch_size + 1) / settings.pool) for side in grid[:2])
    return math.prod(pooled), settings.components + 1


def maps(backbone: Backbone | None, images: Images) -> Floats:
    """What patches are taken from: the images, or the backbone's output."""
    return scaled(images) if backbone is None else backbone.run(scaled(images))


def _all_maps(backbone: Backbone | None, images: Images | Photos) -> Iterator[Floats]:
    batch = max(1, _BATCH_VALUES // math.prod(images.shape[1:]))
    return (maps(backbone, images[at : at + batch]) for at in range(0, len(images), batch))


def _kept_maps(backbone: Backbone, photos: Photos, root: Path) -> Iterator[Floats]:
    """The same, but no photograph goes through the backbone twice, in this run or a later one."""
    kept = Checkpoints(root, backbone.digest())

    def run(part: slice) -> Arrays:
        return {"maps": np.concatenate(list(_all_maps(backbone, photos.some(part))))}

    for start in range(0, len(photos), _KEPT_IMAGES):
        part = slice(start, start + _KEPT_IMAGES)
        yield kept.get(f"maps-{photos.digest(part)[:32]}", partial(run, part), ["maps"])["maps"]


@dataclass
class FeatureMap:
    settings: Settings
    backbone: Backbone | None
    arrays: dict[str, Floats]
    """All that was fitted. "projection" and "shift" take a patch to the argument of the cosine or
    the exponential; Nyström adds "whitening", "centre" and "mixing". Last come "mean" and "scale".
    """

    @classmethod
    def fit(
        cls,
        settings: Settings,
        backbone: Backbone | None,
        images: Images | Photos,
        progress: Progress,
        root: Path | None,
    ) -> tuple["FeatureMap", Floats]:
        """The map fitted to `images`, and their features."""
        made = cls(settings, backbone, {})
        if settings.kernel != "linear":
            made._fit_kernel(images, np.random.default_rng([settings.seed, 0]))
        features = made._raw(images, progress, root)
        values = features[..., :-1]
        mean = sum(position.mean(axis=0, dtype=np.float64) for position in values) / len(values)
        made.arrays["mean"] = np.asarray(mean, np.float32)
        rows = (row for position in values for row in np.array_split(position, 16))
        power = sum(np.square(row - mean).sum() for row in rows) / math.prod(values.shape[:2])
        if not 1e-30 < power < 1e60:
            raise InputError("the features do not vary: the images, or the backbone, are constant")
        made.arrays["scale"] = np.array(power**-0.5, np.float32)
        return made, made._standardised(features)

    def transform(
        self,
        images: Images | Photos,
        progress: Progress = lambda done: None,
        root: Path | None = None,
    ) -> Floats:
        """The features. `root` is the folder of checkpoints."""
        return self._standardised(self._raw(images, progress, root))

    def _standardised(self, features: Floats) -> Floats:
        features[..., :-1] -= self.arrays["mean"]
        features[..., :-1] *= self.arrays["scale"]
        features[0, :, -1] = 1
        return features

    def _batches(self, images: Images | Photos, root: Path | None = None) -> Iterator[Floats]:
        """The maps of the images, so few at a time that their patches stay in the cache."""
        if root is not None and self.backbone is not None and isinstance(images, Photos):
            batches = _kept_maps(self.backbone, images, root)
        else:
            batches = _all_maps(self.backbone, images)
        for found in batches:
            widest = max(self.settings.components, self.settings.patch_size**2 * found.shape[3])
            size = math.ceil(_CACHED_VALUES / (math.prod(found.shape[1:3]) * widest))
            size = max(size, math.ceil(256 / math.prod(found.shape[1:3])))
            yield from (found[at : at + size] for at in range(0, len(found), size))

    def _patches(self, batch: Floats) -> Floats:
        """Contrast-normalised, as [images, rows, columns, values]."""
        windows = sliding_window_view(batch, (self.settings.patch_size,) * 2, axis=(1, 2))
        patches: Floats = np.array(windows, order="C").reshape(*windows.shape[:3], -1)
        size = patches.shape[-1]
        flat = patches.reshape(-1, size)
        flat -= (flat @ np.full(size, 1 / size, np.float32))[:, None]
        flat *= (1 / (np.sqrt(np.einsum("ij,ij->i", flat, flat)) + np.float32(0.1)))[:, None]
        return patches

    def _fit_kernel(self, images: Images | Photos, random: np.random.Generator) -> None:
        chosen = images[random.permutation(len(images))[:_SAMPLED_IMAGES]]
        parts = []
        for batch in self._batches(chosen):
            patches = self._patches(batch)
            patches = patches.reshape(-1, patches.shape[-1])
            share = math.ceil(_SAMPLED_PATCHES * len(batch) / len(chosen))
            parts.append(patches[random.permutation(len(patches))[:share]])
        sample = np.concatenate(parts).astype(np.float64)
        centre = sample.mean(axis=0)
        sample -= centre
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        channels = len(centre) // self.settings.patch_size**2
        whitening = (axes / np.sqrt((variances + 0.1) * channels)) @ axes.T

        gamma, count = self.settings.gamma, self.settings.components
        if self.settings.kernel == "fourier":
            projection = whitening @ random.normal(0, math.sqrt(2 * gamma), (len(centre), count))
            shift = random.uniform(0, 2 * math.pi, count) - centre @ projection
            fitted = {"projection": projection, "shift": shift}
        else:
            distinct = np.unique(random.permutation(sample)[: 20 * count], axis=0)
            landmarks = np.resize(random.permutation(distinct), (count, len(centre))) @ whitening
            norms = np.square(landmarks).sum(axis=1)
            gram = np.exp(gamma * (2 * landmarks @ landmarks.T - norms - norms[:, None]))
            values, vectors = np.linalg.eigh(gram)
            inverse_roots = (values > 1e-5 * values[-1]) / np.sqrt(values.clip(1e-12))
            fitted = {
                "centre": centre,
                "whitening": whitening,
                "projection": 2 * gamma * landmarks.T,
                "shift": -gamma * norms,
                "mixing": vectors * inverse_roots,
            }
        self.arrays.update({name: array.astype(np.float32) for name, array in fitted.items()})

    def _raw(self, images: Images | Photos, progress: Progress, root: Path | None) -> Floats:
        positions, components = feature_shape(
            self.settings, maps(self.backbone, images[:1]).shape[1:]
        )
        features = np.zeros((positions, len(images), components), np.float32)
        done = 0
        for batch in self._batches(images, root):
            values = batch if self.settings.kernel == "linear" else self._convolve(batch)
            values = values.reshape(len(batch), positions, -1)
            features[:, done : done + len(batch), :-1] = values.transpose(1, 0, 2)
            done += len(batch)
            progress(done)
        return features

    def _convolve(self, batch: Floats) -> Floats:
        """The pooled kernel features, short of a constant factor that "scale" makes up for."""
        arrays, patches = self.arrays, self._patches(batch)
        count, rows, columns, size = patches.shape
        flat = patches.reshape(-1, size)
        if self.settings.kernel == "fourier":
            values = flat @ arrays["projection"]
            values += arrays["shift"]
            np.cos(values, out=values)
        else:
            white = (flat - arrays["centre"]) @ arrays["whitening"]
            values = white @ arrays["projection"] + arrays["shift"]
            values -= np.float32(self.settings.gamma) * np.einsum("ij,ij->i", white, white)[:, None]
            np.exp(values, out=values)
        pooled = self._averaging(rows) @ values.reshape(count, rows, -1)
        pooled = self._averaging(columns) @ pooled.reshape(-1, columns, values.shape[-1])
        return pooled @ arrays["mixing"] if "mixing" in arrays else pooled

    def _averaging(self, length: int) -> Floats:
        """The matrix that averages blocks of `pool`, the last of which may be shorter."""
        block = np.arange(length) // self.settings.pool
        member = block == np.arange(block[-1] + 1)[:, None]
        return np.asarray(member / member.sum(axis=1, keepdims=True), np.float32)
