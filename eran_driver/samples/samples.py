"""Labelled samples, and the rule that says whether their values are pixels."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eran_driver.errors import InputError

Scale = Literal["auto", "pixels", "unit", "raw"]
SCALES = ("auto", "pixels", "unit", "raw")


@dataclass(frozen=True)
class Samples:
    values: NDArray[Any]
    """[count, size], in the narrowest type at hand."""
    labels: NDArray[np.int64]
    shape: tuple[int, ...]
    """The shape of one sample."""
    pixels: bool
    """The sample is values / 255."""
    clipped: bool
    """Regions stay within [0, 1]."""
    decimal: bool = False
    """The values are the floats nearest to decimals, which are the true sample."""
    first: int = 0
    """The row of the file that values[0] came from."""
    source: str = "the samples"
    total: int | None = None
    """The number of rows in the file."""
    features: tuple[str, ...] = ()
    """What a table's header calls each value."""
    label_column: str | None = None
    class_names: tuple[str, ...] | None = None
    """Set where the file's labels are no class numbers: all of them, sorted. `labels` then holds
    places in this list, until `labels.numbered` fits them to a network."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: slice | NDArray[np.intp] | NDArray[np.bool_]) -> "Samples":
        """Some of the samples. `first` follows a slice only."""
        skipped = which.indices(len(self))[0] if isinstance(which, slice) else 0
        values, labels = self.values[which], self.labels[which]
        return replace(self, values=values, labels=labels, first=self.first + skipped)

    def points(self) -> NDArray[np.float64]:
        """The samples, to the nearest float."""
        values = self.values.astype(np.float64)
        return values / 255 if self.pixels else values

    @property
    def note(self) -> str:
        """How the values were taken, for the summary."""
        taken = "pixels, divided by 255" if self.pixels else "taken as they are"
        regions = "clipped to [0, 1]" if self.clipped else "not clipped"
        return f"Sample values are {taken}; regions are {regions} (--data_scale changes this)."


@dataclass
class Survey:
    """What all of a file's values are like, so that every choice of rows is scaled alike."""

    source: str
    least: float = np.inf
    most: float = -np.inf
    whole: bool = True
    rows: int = 0

    def add(self, values: NDArray[Any]) -> None:
        least, most = float(values.min()), float(values.max())
        if not np.isfinite([least, most]).all():
            row = self.rows + int(np.isfinite(values).all(axis=1).argmin())
            raise InputError(f"{self.source}: sample {row} holds NaN or infinity; remove it")
        if values.dtype.kind in "iu" and max(-least, most) >= 2**53:
            raise InputError(f"{self.source}: holds integers too large for a 64-bit float")
        self.least, self.most = min(self.least, least), max(self.most, most)
        if self.whole and values.dtype.kind == "f":
            self.whole = bool((values == np.rint(values)).all())
        self.rows += len(values)

    def decide(self, scale: Scale, doubt: str | None = None) -> tuple[bool, bool]:
        """Whether the values are pixels, and whether regions are clipped.

        `doubt` says why the samples do not look like images, if they do not.
        """
        if scale not in SCALES:
            raise InputError(f"the scale {scale!r} is none of {', '.join(SCALES)}")
        if scale == "auto":
            unit = self.least >= 0 and self.most <= 1
            scale = "unit" if unit else "pixels" if self.whole else "raw"
            if scale == "pixels" and doubt:
                raise InputError(
                    f"{self.source}: holds whole numbers, as images do, but {doubt}; give "
                    "--data_scale raw to take them as they are, or --data_scale pixels to divide "
                    "them by 255"
                )
        top = 255 if scale == "pixels" else 1
        if scale != "raw" and (self.least < 0 or self.most > top):
            raise InputError(
                f"{self.source}: its values run from {self.least:g} to {self.most:g}, but pixels "
                f"lie in 0 to {top}; correct them, or take them as they are with --data_scale raw"
            )
        return scale == "pixels", scale != "raw"


def class_numbers(labels: NDArray[Any], source: str, first: int = 0) -> NDArray[np.int64]:
    """The labels as integers. `first` is the row of labels[0]."""
    with np.errstate(invalid="ignore"):
        wide = labels.astype(np.float64)
        valid = (wide >= 0) & (wide < 2**31) & (wide == np.rint(wide))
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(
            f"{source}: the label of sample {first + row} is {labels[row]}, but a label is a class "
            "number from 0, or a name (in a CSV file, the first column, or the one named `label`)"
        )
    return wide.astype(np.int64)
