"""A model's inputs, as parts of one flat vector in the file's order."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from elina_ext.graph import Floats, Indices
from eran_driver.loaders import build
from eran_driver.loaders.choices import Choices


@dataclass(frozen=True)
class Feed:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """As the runtime takes it."""
    places: slice
    """Its part of one sample."""

    def given(self, point: Floats, batch: int = 1) -> Any:
        """For the runtime. The point is the first of the batch, and the rest is 0."""
        values = point[self.places]
        given = np.zeros((batch, values.size), self.dtype)
        with np.errstate(all="ignore"):
            given[0] = values if self.dtype.kind == "f" else np.rint(values)
        return given.reshape(self.shape)


def fitted_feeds(
    names: Sequence[str],
    kinds: Sequence[np.dtype[Any]],
    stated: Sequence[Sequence[int] | None],
    choices: Choices,
    *,
    fixed_batch: bool = False,
) -> tuple[list[Feed], int, list[str]]:
    """The inputs, the batch of which one sample is analysed (1, unless `fixed_batch`), and notes.

    A stated shape has 0 for each open axis.
    """
    unsettled = [len(names) == 1 or shape is None or 0 in shape[1:] for shape in stated]
    # The inputs with open axes share what the others leave of the data.
    rest = choices.input_size
    if rest is not None and any(unsettled):
        fixed = (shape for shape, is_open in zip(stated, unsettled, strict=True) if not is_open)
        rest = (rest - sum(prod(filter(None, shape or ())) for shape in fixed)) // sum(unsettled)
    shared = dataclasses.replace(choices, input_size=rest and max(rest, 0))
    shapes, notes = [], []
    for name, shape, is_open in zip(names, stated, unsettled, strict=True):
        fitted, remarks = (shared if is_open else Choices()).fitted(shape, name)
        shapes.append(fitted)
        notes += remarks
    batch = shapes[0][0] if all(len(s) > 1 and s[0] == shapes[0][0] for s in shapes) else 1
    if fixed_batch and batch > 1 and sum(prod(shape[1:]) for shape in shapes) == choices.input_size:
        notes.append(f"the model has a fixed batch of {batch}; it is analysed for one sample")
    else:
        batch = 1
    feeds, start = [], 0
    for name, kind, size in zip(names, kinds, shapes, strict=True):
        places = slice(start, start := start + prod(size) // batch)
        feeds.append(Feed(name, kind, size, places))
    if len(feeds) > 1:
        listed = ", ".join(names)
        notes.append(f"the model's inputs ({listed}) are flattened and joined in that order")
    return feeds, batch, notes


def start(feeds: Sequence[Feed], batch: int = 1) -> tuple[build.Tensor, list[build.Tensor]]:
    """The input of a new network, and each feed's part of it."""
    shapes = [(1, *feed.shape[1:]) if batch > 1 else feed.shape for feed in feeds]
    x = build.start(shapes[0] if len(feeds) == 1 else [feeds[-1].places.stop])
    x.draft.names[0] = ", ".join(feed.name for feed in feeds)
    pairs = zip(feeds, shapes, strict=True)
    return x, [x.reshape(-1)[feed.places].reshape(*shape) for feed, shape in pairs]


def real_type(feeds: Sequence[Feed]) -> np.dtype[Any]:
    return next((feed.dtype for feed in feeds if feed.dtype.kind == "f"), np.dtype(np.float32))


def integer_places(feeds: Sequence[Feed]) -> Indices | None:
    whole = [np.r_[feed.places] for feed in feeds if feed.dtype.kind != "f"]
    return np.concatenate(whole) if whole else None
