"""DeepG's `config.txt`, which `--geometric_config` names."""

import warnings
from dataclasses import dataclass, replace
from fractions import Fraction

from elina_ext.images import STEPS
from eran_driver.errors import InputError
from eran_driver.geometric.transform import Transform, parse
from eran_driver.plumbing.reading import quoted, read_text
from eran_driver.specs.numbers import exact

MOST_CHUNKS = 100_000
MOST_ATTACKS = 100_000
"""For one image."""

_DATASETS = ("mnist", "fashion", "cifar10", "imagenet")
_TRANSFORMS = ("spatial_transform", "pixel_transform")
_USED = ("dataset", "set", "num_tests", "noise", "chunks", "num_attacks", *_TRANSFORMS)
_OF_THE_SOLVER = (
    *("inside_splits", "method", "ub_estimate", "poly_eps", "num_threads", "max_coeff"),
    *("lp_samples", "num_poly_check", "poly_degree", "split_mode", "debug"),
)


@dataclass(frozen=True)
class Config:
    transform: Transform
    dataset: str | None
    subset: str
    num_tests: int | None
    noise: Fraction
    chunks: int
    """The pieces into which each parameter's range is cut."""
    attacks: int


class _Entries:
    def __init__(self, path: str) -> None:
        self.values: dict[str, str] = {}
        self.places: dict[str, str] = {}
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if not (words := line.partition("#")[0].split(None, 1)):
                continue
            key, where = words[0], f"{path}, line {number}"
            if key not in (*_USED, *_OF_THE_SOLVER):
                raise InputError(f"{where}: {quoted(key)} is none of the keys {', '.join(_USED)}")
            if key in self.values or len(words) == 1:
                fault = "has no value" if len(words) == 1 else "is given twice"
                raise InputError(f"{where}: {key} {fault}")
            self.values[key], self.places[key] = words[1].strip(), where

    def count(self, key: str, default: int, least: int, most: int = 1 << 31) -> int:
        if key not in self.values:
            return default
        value = exact(self.values[key], self.places[key])
        if value.denominator != 1 or not least <= value <= most:
            raise InputError(f"{self.places[key]}: {key} takes a whole number, {least} to {most:,}")
        return int(value)


def read_config(path: str) -> Config:
    entries = _Entries(path)
    values, places = entries.values, entries.places
    texts = {key: values[key] for key in _TRANSFORMS if key in values}
    if not texts:
        raise InputError(f"{path}: has no spatial_transform, such as Rotation(-10,10)")
    parts = {key: parse(text, places[key]) for key, text in texts.items()}
    transform = parse(";".join(text.removesuffix(";") for text in texts.values()), path)

    if values.get("dataset", "mnist") not in _DATASETS:
        raise InputError(f"{places['dataset']}: the dataset is none of {', '.join(_DATASETS)}")
    noise = exact(values.get("noise", "0"), places.get("noise", path), fractions=True)
    if noise < 0:
        raise InputError(f"{places['noise']}: noise must be 0 or more")
    chunks = entries.count("chunks", 1, 1, MOST_CHUNKS)
    if chunks ** sum(low < high for low, high in transform.ranges) > MOST_CHUNKS:
        raise InputError(
            f"{places['chunks']}: makes over {MOST_CHUNKS:,} chunks an image; take fewer, and "
            "--complete true to split where it is needed"
        )
    count = entries.count("num_tests", 0, 0) if "num_tests" in values else None
    attacks = entries.count("num_attacks", 0, 0, MOST_ATTACKS)

    if idle := [key for key in values if key in _OF_THE_SOLVER]:
        warnings.warn(
            f"settings of DeepG's solver, with no effect: {', '.join(idle)}", stacklevel=1
        )
    if "spatial_transform" in parts:
        _compare_readings(parts["spatial_transform"])
    named = values.get("dataset"), values.get("set", "test")
    return Config(transform, *named, count, noise, chunks, attacks)


def _compare_readings(ours: Transform) -> None:
    """DeepG's parser has doubled Translation1d and inverted compositions, though not always."""
    each = iter(ours.ranges)
    steps = [(step, [next(each) for _ in range(STEPS[step][1])]) for step in ours.steps]
    if "Brightness" in ours.steps:
        return
    steps = [
        (step, [(2 * low, 2 * high) for low, high in own] if step == "Translation1d" else own)
        for step, own in steps
    ]
    if len(steps) > 1:
        if any(step == "Scale" and own[0][0] <= 0 for step, own in steps):
            return
        steps = [
            (step, [(1 / b, 1 / a) if step == "Scale" else (-b, -a) for a, b in own])
            for step, own in reversed(steps)
        ]
    ranges = tuple(one for _, own in steps for one in own)
    theirs = replace(ours, steps=tuple(step for step, _ in steps), ranges=ranges)
    if theirs != ours:
        warnings.warn(
            f"spatial_transform is taken as written; for the images that DeepG's latest version "
            f"makes of it, write {theirs}",
            stacklevel=1,
        )
