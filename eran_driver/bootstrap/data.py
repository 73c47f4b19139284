"""The training and test samples of a run, chosen from what `--data` holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap.held_out import places
from eran_driver.bootstrap.images import Images, as_images, scaled
from eran_driver.bootstrap.photos import survey
from eran_driver.bootstrap.scikit import other_columns
from eran_driver.bootstrap.solver import Labels
from eran_driver.bootstrap.sources import Labelled, read_source
from eran_driver.errors import InputError

Classes = list[int | str] | None


@dataclass(frozen=True)
class Data:
    """The config's [data]."""

    train: int | None = None
    test: int | None = None
    classes: Classes = None
    blur: float = 0.0
    test_share: float = 0.2
    seed: int = 0


@dataclass(frozen=True)
class Split:
    images: Images
    """Or the paths of photographs."""
    labels: NDArray[Any]
    rows: Labels
    """Where each image lies in its file, or among its folder's sorted files."""

    @property
    def in_files(self) -> bool:
        return self.images.dtype.kind == "O"


def read_data(path: Path, data: Data, ignored: Path | None = None) -> tuple[Split, Split]:
    """The training and the test samples. The folder `ignored` is no class."""
    train = read_source(path, "train", ignored)
    test = train if train.whole else read_source(path, "test", ignored)
    if train.columns and test.columns and train.columns != test.columns:
        raise InputError(f"{test.source}: {other_columns(test.columns, train.columns)}")
    names = _named(data.classes, train.labels)
    first = _choose(train, "train", names, data.train, data)
    second = _choose(test, "test", names, data.test, data)
    check_alike("test", second, first)
    return first, second


def check_alike(name: str, split: Split, train: Split) -> None:
    """Arrays must agree in shape. Photographs are resized."""
    shape, wanted = split.images.shape[1:], train.images.shape[1:]
    if not (train.in_files or split.in_files) and shape != wanted:
        raise InputError(
            f"the {name} images have the shape {shape}, and the training images {wanted}; "
            "resize them"
        )


def read_split(
    path: Path,
    split: str,
    classes: Classes = None,
    count: int | None = None,
    data: Data | None = None,
    ignored: Path | None = None,
) -> Split:
    """`count` samples, of `classes` alone, in the "train" or "test" split."""
    found = read_source(path, split, ignored)
    return _choose(found, split, _named(classes, found.labels), count, data or Data())


def _named(classes: Classes, labels: NDArray[Any]) -> Classes:
    """Where labels are names, a number that is not one of them counts them in sorted order."""
    if classes is None or labels.dtype.kind != "U":
        return classes
    names = np.unique(labels).tolist()
    counted = {place: name for place, name in enumerate(names) if str(place) not in names}
    return [counted.get(each, str(each)) if isinstance(each, int) else each for each in classes]


def _choose(found: Labelled, split: str, classes: Classes, count: int | None, data: Data) -> Split:
    source, values, labels = found.source, found.values, found.labels
    in_files, rows = values.dtype.kind == "O", np.arange(len(labels))
    if found.whole or in_files:
        # These are often sorted by class, so the first rows would be no fair sample.
        place = places(labels, np.random.default_rng([data.seed, 6]))
        rows = np.argsort(np.nan_to_num(place, posinf=0), kind="stable")
        if found.whole:
            rows = rows[(place[rows] < data.test_share) == (split == "test")]
    wanted = np.unique(labels).tolist() if classes is None else classes
    rows = rows[np.isin(labels[rows].astype(str), [str(each) for each in wanted])]
    if count is not None and count > len(rows):
        raise InputError(
            f"{source}: has {len(rows)} such images, and data.{split} asks for {count}; "
            "lower it, or leave it out to take all"
        )
    rows = np.sort(rows[:count])
    if len(rows) == 0 and found.whole and split == "test":
        raise InputError(f"{source}: has too few samples of each class to hold any out for testing")
    taken = set(map(str, np.unique(labels[rows])))
    absent = [each for each in wanted if str(each) not in taken]
    if absent and (split == "train" or len(rows) == 0):
        raise InputError(
            f"{source}: class {absent[0]} is absent from the {len(rows)} images taken; "
            "take more images, or list the classes to use in data.classes"
        )
    if in_files:
        survey(values[rows])  # Names a file that is no image before any work is done.
    elif values.ndim == 2 and values.dtype.kind in "iu":
        values = values[:, None, None]  # Whether these are pixels is for the model to say.
    else:
        values = as_images(values, f"{source}: the images")
    return Split(values if len(rows) == len(values) else values[rows], labels[rows], rows)


def blurred(images: Images, deviation: float) -> Images:
    """A Gaussian blur, whose weights are renormalised at the edges."""
    values = scaled(images).transpose(0, 3, 1, 2)
    blurs = []
    for side in images.shape[1:3]:
        weights = np.exp(-0.5 * ((np.arange(side)[:, None] - np.arange(side)) / deviation) ** 2)
        weights[weights < 1e-9] = 0
        blurs.append((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
    smooth = (blurs[0] @ values @ blurs[1].T).clip(values.min(), values.max())
    return np.asarray(smooth.transpose(0, 2, 3, 1))
