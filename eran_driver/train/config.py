"""The training config: a TOML file that names networks and says how to train each."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eran_driver.errors import InputError
from eran_driver.plumbing import config as takes

VERSION = 1
MOST_HIDDEN_LAYERS = 100
MOST_WIDTH = 8192

ONNX_OPERATORS = {
    "elu": "Elu",
    "gelu": "Gelu",
    "relu": "Relu",
    "selu": "Selu",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
    "tanh": "Tanh",
}
"""The activations that can be trained, by their names in Keras."""


@dataclass(frozen=True)
class Defence:
    pgd_weight: float = 1.0
    pgd_radius: float = 0.1
    pgd_steps: int = 16
    pgd_restarts: int = 2
    box_weight: float = 0.1
    box_radius: float = 0.05
    box_steps: int = 5
    box_ramp_epochs: float = 3.0


@dataclass(frozen=True)
class Recipe:
    """Everything, but for the data, that decides a trained network."""

    activation: str = "relu"
    hidden: tuple[int, ...] = (100, 100, 100, 100, 100)
    seed: int = 0
    epochs: int = 10
    batch_size: int = 100
    learning_rate: float = 1e-3
    mean: float = 0.0
    std: float = 1.0
    defence: Defence | None = None


def _activation(written: Any) -> str:
    return takes.one_of(ONNX_OPERATORS)(written.lower() if isinstance(written, str) else written)


def _widths(written: Any) -> tuple[int, ...]:
    fits = type(written) is list and len(written) <= MOST_HIDDEN_LAYERS
    if not (fits and all(type(width) is int and 1 <= width <= MOST_WIDTH for width in written)):
        raise ValueError(f"a list of up to {MOST_HIDDEN_LAYERS} widths from 1 to {MOST_WIDTH}")
    return tuple(written)


_TRAINING: dict[str, takes.Check[Any]] = {
    "activation": _activation,
    "hidden": _widths,
    "seed": takes.between(0, 2**31 - 1),
    "epochs": takes.between(1, 100_000),
    "batch_size": takes.between(1, 100_000),
    "learning_rate": takes.positive,
    "mean": takes.finite,
    "std": takes.positive,
    "defended": takes.flag,
}
_DEFENCE: dict[str, takes.Check[Any]] = {
    "pgd_weight": takes.radius,
    "pgd_radius": takes.share,
    "pgd_steps": takes.between(1, 1000),
    "pgd_restarts": takes.between(1, 100),
    "box_weight": takes.radius,
    "box_radius": takes.share,
    "box_steps": takes.between(1, 1000),
    "box_ramp_epochs": takes.radius,
}


def read_config(path: Path) -> dict[str, Recipe]:
    """The config's networks by name, in its order."""
    config = takes.read_config(path, version=VERSION)
    training = config.table("training").given(**_TRAINING)
    defence = Defence(**config.table("defence").given(**_DEFENCE))
    networks = config.table("networks")
    recipes: dict[str, Recipe] = {}
    for name in networks.keys():  # noqa: SIM118
        if not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise networks.error(repr(name), "cannot name a file; use letters, digits, _, . and -")
        if name.casefold() in map(str.casefold, recipes):
            raise networks.error(name, "differs from another network's name only in letter case")
        settings = training | networks.table(name).given(**_TRAINING)
        defended = settings.pop("defended", False)
        recipes[name] = Recipe(**settings, defence=defence if defended else None)
    config.finish()
    if not recipes:
        raise InputError(
            f'{path}: names no network; add [networks] with elu = {{ activation = "elu" }}'
        )
    return recipes
