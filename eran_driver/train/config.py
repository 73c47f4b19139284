"""The training config: a TOML file that names networks and says how to train each."""

import math
import re
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from eran_driver.errors import InputError

VERSION = 1
MOST_CONFIG_BYTES = 1 << 20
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


Rule = tuple[str, Callable[[Any], bool]]


def _whole(least: int, most: int) -> Rule:
    return f"a whole number from {least} to {most}", lambda v: type(v) is int and least <= v <= most


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -math.inf < value < math.inf


def _are_widths(value: Any) -> bool:
    _, is_width = _whole(1, MOST_WIDTH)
    return type(value) is list and len(value) <= MOST_HIDDEN_LAYERS and all(map(is_width, value))


_POSITIVE: Rule = "a number above 0", lambda v: _is_number(v) and v > 0
_UNSIGNED: Rule = "a number, 0 or more", lambda v: _is_number(v) and v >= 0
_RADIUS: Rule = "a number from 0 to 1", lambda v: _is_number(v) and 0 <= v <= 1
_RULES: dict[str, Rule] = {
    "activation": (f"one of {', '.join(ONNX_OPERATORS)}", lambda v: v in list(ONNX_OPERATORS)),
    "hidden": (f"a list of up to {MOST_HIDDEN_LAYERS} widths from 1 to {MOST_WIDTH}", _are_widths),
    "seed": _whole(0, 2**31 - 1),
    "epochs": _whole(1, 100_000),
    "batch_size": _whole(1, 100_000),
    "learning_rate": _POSITIVE,
    "mean": ("a number", _is_number),
    "std": _POSITIVE,
    "defended": ("true or false", lambda v: type(v) is bool),
    "pgd_weight": _UNSIGNED,
    "pgd_radius": _RADIUS,
    "pgd_steps": _whole(1, 1000),
    "pgd_restarts": _whole(1, 100),
    "box_weight": _UNSIGNED,
    "box_radius": _RADIUS,
    "box_steps": _whole(1, 1000),
    "box_ramp_epochs": _UNSIGNED,
}
_DEFENCE_KEYS = [field.name for field in fields(Defence)]
_TRAINING_KEYS = [key for key in _RULES if key not in _DEFENCE_KEYS]


def read_config(path: Path) -> dict[str, Recipe]:
    """The config's networks by name, in its order."""
    try:
        if path.stat().st_size > MOST_CONFIG_BYTES:
            raise InputError(f"it is larger than the limit of {MOST_CONFIG_BYTES} bytes")
        return _recipes(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error


def _recipes(config: dict[str, Any]) -> dict[str, Recipe]:
    if config.get("version") != VERSION:
        found = f"version {config['version']!r}" if "version" in config else "no version"
        raise InputError(f"it has {found}; this release reads `version = {VERSION}`")
    _refuse_unknown(config, ["version", "training", "defence", "networks"], "the top level")
    training = _settings(config.get("training", {}), _TRAINING_KEYS, "[training]")
    defence = Defence(**_settings(config.get("defence", {}), _DEFENCE_KEYS, "[defence]"))
    networks = config.get("networks")
    if not isinstance(networks, dict) or not networks:
        raise InputError('it names no network; add [networks] with elu = { activation = "elu" }')
    recipes: dict[str, Recipe] = {}
    for name, table in networks.items():
        if not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise InputError(f"{name!r} cannot name a file; use letters, digits, _, . and -")
        if name.casefold() in map(str.casefold, recipes):
            raise InputError(f"{name!r} differs from another network's name only in letter case")
        settings = training | _settings(table, _TRAINING_KEYS, f"[networks.{name}]")
        defended = settings.pop("defended", False)
        recipes[name] = Recipe(**settings, defence=defence if defended else None)
    return recipes


def _settings(table: Any, keys: Collection[str], place: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{place} must be a table")
    _refuse_unknown(table, keys, place)
    settings = {}
    for key, written in table.items():
        value = written.lower() if isinstance(written, str) else written
        expected, holds = _RULES[key]
        if not holds(value):
            raise InputError(f"{key} in {place} must be {expected}, not {written!r}")
        settings[key] = tuple(value) if isinstance(value, list) else value
    return settings


def _refuse_unknown(table: dict[str, Any], keys: Collection[str], place: str) -> None:
    if unknown := [repr(key) for key in table if key not in keys]:
        raise InputError(
            f"unknown key {', '.join(unknown)} in {place}; the keys are {', '.join(keys)}"
        )
