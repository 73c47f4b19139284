"""The network, the samples and the settings of a task, prepared as the `eran` command does."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from elina_ext.graph import Floats
from eran_driver import loaders
from eran_driver.bench.sources import Source, value_hash
from eran_driver.bench.tasks import LETTERS, TIMEOUT
from eran_driver.geometric.asked import transformed
from eran_driver.geometric.frames import frame_of
from eran_driver.geometric.transform import parse
from eran_driver.model import Model, Normalisation
from eran_driver.samples.reading import read_samples
from eran_driver.specs.eran_files import read_targets
from eran_driver.specs.lists import Rows
from eran_driver.verify import prepare
from eran_driver.verify.result import Result
from eran_driver.verify.robustness import Neighbourhoods
from eran_driver.verify.settings import Settings

if TYPE_CHECKING:
    from eran_driver.certify.calls import Certifier

T = TypeVar("T")

_latest: dict[str, tuple[str, Any]] = {}


def _remembered(source: Source, role: str, more: object, read: Callable[[], T]) -> T:
    """A worker's next task mostly has the files of its last."""
    key = value_hash([source.hashes, more])
    if role not in _latest or _latest[role][0] != key:
        found = read()
        source.check_unchanged()
        _latest[role] = key, found
    kept: T = _latest[role][1]
    return kept


def decimal(value: float | str) -> Fraction:
    """The number as the config has it, which is what the same flag would mean."""
    return Fraction(str(value))


def read_network(given: Mapping[str, Any], network: Source, size: int | None) -> Model:
    choices = {key: given.get(key) for key in ("input_shape", "output_name")}
    return _remembered(
        network, "file", [size, choices], lambda: loaders.load(network.path, size, **choices)
    )


def _rule(given: Mapping[str, Any], plain: Model) -> Normalisation:
    mean, std = (given.get(key) and [*map(decimal, given[key])] for key in ("mean", "std"))
    return prepare.choose(plain, prepare.explicit(mean, std), given.get("dataset"))


def open_certifier(given: Mapping[str, Any], network: Source, size: int) -> "Certifier":
    from eran_driver.certify.calls import Certifier
    from eran_driver.certify.subject import Subject

    plain = read_network(given, network, size)
    rule = _rule(given, plain)
    return _remembered(
        network, "certifier", repr(rule), lambda: Certifier(Subject.of(network.path, plain, rule))
    )


def open_subject(
    given: Mapping[str, Any], sources: Mapping[str, Source]
) -> tuple[Model, Neighbourhoods]:
    data, network = sources["data"], sources["netname"]
    scale, dataset = given.get("data_scale", "auto"), given.get("dataset")
    unlabelled = read_network(given, network, None).inputs if "tolerance" in given else None
    read = functools.partial(read_samples, data.path, scale=scale, unlabelled=unlabelled)
    every = _remembered(data, "data", [scale, unlabelled], read)
    plain = read_network(given, network, None if unlabelled else every.values.shape[1])
    stated = [given.get("mean"), given.get("std")]

    def normalise() -> tuple[Model, Floats]:
        rule = _rule(given, plain)
        return prepare.apply(plain, rule), prepare.radius_scale(plain, rule)

    model, factors = _remembered(
        network, "network", [_latest["file"][0], stated, dataset], normalise
    )
    first = given.get("from_test", 0)
    rows = slice(first, first + given["num_tests"])
    samples = prepare.arranged(every[rows], model, dataset)
    asked = Neighbourhoods(
        samples if unlabelled else prepare.labelled(samples, model)[0],
        radius_scale=None if given.get("normalized_region", True) else factors,
        norm=int(given["lp_norm"]) if "lp_norm" in given else None,
        threshold=decimal(given["threshold"]) if "threshold" in given else None,
        tolerance=decimal(given["tolerance"]) if "tolerance" in given else None,
    )
    if (radii := sources.get("feature_radii")) is not None:
        weights = prepare.feature_radii(radii.path, every, model, dataset)
        asked = replace(asked, feature_radii=weights)
        radii.check_unchanged()
    if (targets := sources.get("target")) is not None:
        listed = read_targets(targets.path, Rows(len(every), first + len(samples)))
        asked = replace(asked, targets=np.array(listed[rows]))
        targets.check_unchanged()
    if "transform" in given:
        transform = parse(given["transform"], "transform")
        asked = transformed(asked, frame_of(model, every, dataset), transform)
    return model, asked


def verifier_settings(given: Mapping[str, Any]) -> Settings:
    names = ("domain", "elu_relaxation", "arithmetic", "complete", "seed")
    same = {name: given[name] for name in names if name in given}
    return Settings(threads=1, timeout=given.get("timeout_complete"), **same)


def letters(results: Iterable[Result]) -> str:
    return "".join(TIMEOUT if one.timed_out else LETTERS[one.verdict] for one in results)
