"""Both guarantees together: most replicates keep the label over a whole L-infinity ball.

The proof is about the exported file, which the verifier's own loader reads. That file holds the
fitted float32 numbers unchanged, with the centring and the scaling as operations of their own.
"""

import math
import tempfile
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap.backbone import Backbone, Heads
from eran_driver.bootstrap.images import Images, require_memory
from eran_driver.bootstrap.solver import Doubles, Labels
from eran_driver.bootstrap.storage import Fitted
from eran_driver.errors import InputError
from eran_driver.loaders import load
from eran_driver.model import Model
from eran_driver.plumbing.writing import drafted
from eran_driver.samples.regions import around
from eran_driver.samples.samples import Samples
from eran_driver.specs.form import Box, Property

_ROW_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Proof:
    verified: NDArray[np.bool_]
    """For each image, whether enough replicates are proved. False means unknown, not unsafe."""
    kept: NDArray[np.bool_]
    """[images, replicates]: whether that replicate provably gives the label all over the ball."""


def linear_backbone(fitted: Fitted) -> Backbone:
    mapping = fitted.features
    if mapping.backbone is None or mapping.settings.kernel != "linear" or len(fitted.weights) < 2:
        raise InputError('exports and proofs need a backbone, kernel = "linear" and replicates')
    return mapping.backbone


def export(fitted: Fitted, path: Path) -> None:
    backbone, arrays = linear_backbone(fitted), fitted.features.arrays
    if path.suffix != backbone.suffix:
        raise InputError(f"{path}: the network is in its backbone's format; use {backbone.suffix}")
    weights = np.concatenate(fitted.weights[1:].transpose(0, 2, 1, 3))
    mean = np.tile(arrays["mean"], (weights.shape[1], 1))
    heads = Heads(mean, arrays["scale"], weights[..., :-1], weights[:, 0, -1])
    with drafted(path) as draft:
        backbone.write(draft, fitted.shape, heads)


def as_network(fitted: Fitted) -> Model:
    """The backbone with all the heads, as the verifier reads it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"replicates{linear_backbone(fitted).suffix}")
        export(fitted, path)
        return load_exported(path)


def load_exported(path: Path) -> Model:
    try:
        return load(path)
    except InputError as error:
        reason = str(error).removeprefix(f"{path}: ")
        raise InputError(f"the verifier cannot analyse this backbone: {reason}") from None


def balls(fitted: Fitted, images: Images, epsilon: float | Fraction) -> Box:
    """The regions in the network's order, within [0, 1] if all the images are."""
    pixels = images.dtype == np.uint8
    clipped = pixels or bool(images.min() >= 0 and images.max() <= 1)
    inputs = linear_backbone(fitted).arrange(images)
    labels = np.zeros(len(images), np.int64)
    samples = Samples(inputs.reshape(len(images), -1), labels, inputs.shape[1:], pixels, clipped)
    return around(samples, epsilon)


def margin_rows(replicates: int, classes: int, targets: Labels) -> Doubles:
    """For each target, the rows that take every other class from it, replicate by replicate."""
    own = Property.label_wins(targets, classes).rows
    return np.stack([np.kron(np.eye(replicates), rows) for rows in own])


def row_values(replicates: int, classes: int) -> int:
    """The size of one image's rows. Refuses rows that memory cannot hold."""
    values = replicates**2 * classes * (classes - 1)
    require_memory(32 * values, "prove fewer replicates or classes")
    return values


def prove(
    fitted: Fitted, images: Images, labels: NDArray[Any], epsilon: float | Fraction, share: float
) -> Proof:
    if not 0 < share <= 1:
        raise InputError(f"share is {share!r}; give a number above 0 and at most 1")
    if len(labels) != len(images) or not np.isin(labels, fitted.classes).all():
        raise InputError(f"give each of the {len(images)} images one of the labels in classes_")
    targets = (labels[:, None] == fitted.classes).argmax(axis=1)
    box = balls(fitted, images, epsilon)
    replicates, classes = len(fitted.weights) - 1, len(fitted.classes)
    size = max(1, _ROW_VALUES // row_values(replicates, classes))
    network = as_network(fitted).network

    kept = np.empty((len(images), replicates), np.bool_)
    for start in range(0, len(images), size):
        part = slice(start, start + size)
        rows = margin_rows(replicates, classes, targets[part])
        found = network.bound(box.lower[part], box.upper[part], rows, outputs=False)
        kept[part] = (found.margins > 0).reshape(len(found.margins), replicates, -1).all(axis=2)
    # The share is the decimal that was typed: 0.9 of 30 is 27, though the float 0.9 exceeds 9/10.
    return Proof(kept.sum(axis=1) >= math.ceil(Fraction(str(share)) * replicates), kept)
