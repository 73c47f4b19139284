"""Fits a model to its data: which normalisation applies, and in what order the values go."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np

from elina_ext.graph import Floats, Indices
from eran_driver.model import Model, Normalisation, Number
from eran_driver.samples.labels import numbered
from eran_driver.samples.order import arrange
from eran_driver.samples.samples import Samples
from eran_driver.specs.numbers import enclose_all
from eran_driver.verify.claims import class_count


def _decimals(mean: str, std: str) -> Normalisation:
    return Normalisation(tuple(map(Fraction, mean.split())), tuple(map(Fraction, std.split())))


IDENTITY = _decimals("0", "1")
DATASET_DEFAULTS = {
    "mnist": IDENTITY,
    "fashion": _decimals("0.5", "1"),
    "cifar10": _decimals("0.4914 0.4822 0.4465", "0.2023 0.1994 0.2010"),
    "acasxu": _decimals("19791.091 0 0 650 600", "60261 6.28318530718 6.28318530718 1100 1200"),
}
DATASET_INPUTS = {"mnist": 784, "fashion": 784, "cifar10": 3072, "acasxu": 5}


def explicit(mean: Sequence[Number] | None, std: Sequence[Number] | None) -> Normalisation | None:
    """What the user asked for, if anything. A missing mean is 0, and a missing std 1."""
    if mean is None and std is None:
        return None
    return Normalisation((0,) if mean is None else tuple(mean), (1,) if std is None else tuple(std))


def choose(model: Model, given: Normalisation | None, dataset: str | None) -> Normalisation:
    """What to put in front of the model. Nothing is, if its graph normalises."""
    if model.own_normalisation is not None:
        return IDENTITY
    return given or model.declared_normalisation or DATASET_DEFAULTS.get(dataset or "", IDENTITY)


def is_identity(rule: Normalisation) -> bool:
    return not any(rule.mean) and all(value == 1 for value in rule.std)


def apply(model: Model, rule: Normalisation) -> Model:
    per_input(model, rule)
    return model if is_identity(rule) else model.normalised(rule.mean, rule.std)


def per_input(model: Model, rule: Normalisation) -> tuple[Floats, Floats]:
    """The mean and the std of each input. Refuses lists that do not fit the model."""
    mean, std = (np.array([float(value) for value in part]) for part in (rule.mean, rule.std))
    return mean[model.spread(len(mean), "means")], std[model.spread(len(std), "std values")]


def input_order(model: Model, shape: tuple[int, ...], dataset: str | None) -> Indices:
    """For each input, the place of its value in a sample of this shape."""
    places = Samples(np.arange(model.inputs)[None], np.zeros(1, np.int64), shape, False, False)
    return np.asarray(arranged(places, model, dataset).values[0])


def feature_radii(
    path: str | Path, read: Samples, model: Model, dataset: str | None
) -> tuple[Floats, Floats]:
    """Floats below and above each input's radius, from a file in the order of the samples'."""
    from eran_driver.specs.eran_files import read_feature_radii

    radii = read_feature_radii(path, read.values.shape[1], read.features)
    order = input_order(model, read.shape, dataset)
    return enclose_all([radii[place].as_integer_ratio() for place in order])


def radius_scale(model: Model, rule: Normalisation) -> Floats:
    """What turns a radius in normalised units into one on the input, for each input."""
    return per_input(model, model.own_normalisation or rule)[1]


def labelled(samples: Samples, model: Model) -> tuple[Samples, str]:
    """The samples with the model's class numbers, and a sentence if that took any mapping."""
    return numbered(samples, class_count(model), model.classes)


def arranged(samples: Samples, model: Model, dataset: str | None) -> Samples:
    """The samples in the order of the model's input tensor."""
    return arrange(samples, model.input_shape, dataset, channels_last=not model.planar)
