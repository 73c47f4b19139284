"""The parameters of a CCNN."""

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from eran_driver.errors import InputError


@dataclass(kw_only=True, eq=False)
class Settings:
    """docs/bootstrap.md describes each of these."""

    kernel: Literal["auto", "fourier", "nystroem", "linear"] = "auto"
    patch_size: int = 5
    components: int = 32
    gamma: float = 0.2
    pool: int = 4
    scaling: Literal["auto", "common", "columns", "whitened"] = "auto"
    radius: float | Literal["auto"] = 40.0
    gap: float = 1e-3
    max_steps: int = 5000
    replicates: int = 100
    recipe: Literal["warm", "cold", "few_step"] = "warm"
    backbone: str | Path | None = None
    layer: str | None = None
    image_size: int | None = None
    mean: Sequence[float] | float | None = None
    std: Sequence[float] | float | None = None
    seed: int = 0
    workers: int | None = None

    def _values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _resolved(self, grid: tuple[int, ...], pretrained: bool) -> "Settings":
        """With a kernel and a scaling for maps of shape `grid`. The radius needs the features."""
        kernel, scaling = self.kernel, "common"
        if kernel == "auto":
            fits = min(grid[:2]) >= self.patch_size
            if self.backbone is not None and (pretrained or not fits):
                kernel = "linear"
            elif grid[:2] == (1, 1) and not fits:
                kernel, scaling = "linear", "columns"
            else:
                kernel = "fourier"
        chosen: Any = scaling if self.scaling == "auto" else self.scaling
        return replace(Settings(**self._values()), kernel=kernel, scaling=chosen)

    def _check(self) -> None:
        check_choice("kernel", self.kernel, ("auto", "fourier", "nystroem", "linear"))
        check_choice("scaling", self.scaling, ("auto", "common", "columns", "whitened"))
        check_choice("recipe", self.recipe, ("warm", "cold", "few_step"))
        for name in ("patch_size", "components", "pool", "max_steps"):
            check_whole(name, getattr(self, name), 1)
        for name in ("replicates", "seed"):
            check_whole(name, getattr(self, name), 0)
        for name in ("workers", "image_size"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), 1)
        for name in ("gamma", "gap"):
            check_positive(name, getattr(self, name))
        if self.radius != "auto":
            check_positive("radius", self.radius, ', or "auto"')
        for name, least in (("mean", -math.inf), ("std", 0)):
            if getattr(self, name) is not None:
                check_channels(name, getattr(self, name), least)
        for name in ("layer", "mean", "std"):
            if self.backbone is None and getattr(self, name) is not None:
                raise InputError(f"{name} belongs to a backbone, so give a backbone too")


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(choices)}")


def check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; give a whole number of at least {least}")


def _above(value: Any, least: float) -> bool:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return real and least < float(value) < math.inf


def check_positive(name: str, value: object, otherwise: str = "") -> None:
    if not _above(value, 0):
        raise InputError(f"{name} is {value!r}; give a positive number{otherwise}")


def check_channels(name: str, value: Any, least: float) -> None:
    each = list(value) if isinstance(value, Iterable) else [value]
    if not (each and all(_above(number, least) for number in each)):
        kind = "a positive number" if least == 0 else "a number"
        raise InputError(f"{name} is {value!r}; give {kind}, or one for each channel")
