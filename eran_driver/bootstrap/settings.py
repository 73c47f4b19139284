"""The parameters of a CCNN."""

import math
import numbers
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eran_driver.errors import InputError


@dataclass(kw_only=True, eq=False)
class Settings:
    """docs/bootstrap.md describes each of these."""

    kernel: Literal["fourier", "nystroem", "linear"] = "fourier"
    patch_size: int = 5
    components: int = 32
    gamma: float = 0.2
    pool: int = 4
    radius: float = 40.0
    gap: float = 1e-3
    max_steps: int = 5000
    replicates: int = 100
    recipe: Literal["warm", "cold", "few_step"] = "warm"
    backbone: str | Path | None = None
    layer: str | None = None
    seed: int = 0
    workers: int | None = None

    def _check(self) -> None:
        check_choice("kernel", self.kernel, ("fourier", "nystroem", "linear"))
        check_choice("recipe", self.recipe, ("warm", "cold", "few_step"))
        for name in ("patch_size", "components", "pool", "max_steps"):
            check_whole(name, getattr(self, name), 1)
        for name in ("replicates", "seed"):
            check_whole(name, getattr(self, name), 0)
        if self.workers is not None:
            check_whole("workers", self.workers, 1)
        for name in ("gamma", "radius", "gap"):
            check_positive(name, getattr(self, name))
        if self.backbone is None and self.layer is not None:
            raise InputError("layer names a layer of the backbone, so give a backbone too")


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(choices)}")


def check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; give a whole number of at least {least}")


def check_positive(name: str, value: object) -> None:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and 0 < float(value) < math.inf):  # type: ignore[arg-type]
        raise InputError(f"{name} is {value!r}; give a positive number")
