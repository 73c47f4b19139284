"""The network, the samples and the settings of a task, prepared as the `eran` command does."""

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any

from elina_ext.graph import Floats
from eran_driver import loaders
from eran_driver.bench.sources import Source, value_hash
from eran_driver.bench.tasks import LETTERS, TIMEOUT
from eran_driver.model import Model
from eran_driver.samples.reading import read_samples
from eran_driver.samples.samples import Samples
from eran_driver.verify import prepare
from eran_driver.verify.result import Result
from eran_driver.verify.robustness import Neighbourhoods
from eran_driver.verify.settings import Settings

_latest: dict[str, tuple[str, Any]] = {}


def _remembered(source: Source, role: str, more: object, read: Callable[[], Any]) -> Any:
    """A worker's next task mostly has the files of its last."""
    key = value_hash([source.hashes, more])
    if role not in _latest or _latest[role][0] != key:
        found = read()
        source.check_unchanged()
        _latest[role] = key, found
    return _latest[role][1]


def decimal(value: float | str) -> Fraction:
    """The number as the config has it, which is what the same flag would mean."""
    return Fraction(str(value))


def open_subject(
    given: Mapping[str, Any], sources: Mapping[str, Source]
) -> tuple[Model, Neighbourhoods]:
    data, network = sources["data"], sources["netname"]
    scale, dataset = given.get("data_scale", "auto"), given.get("dataset")
    every: Samples = _remembered(data, "data", scale, lambda: read_samples(data.path, scale=scale))
    size, asked = every.values.shape[1], [given.get("mean"), given.get("std")]

    def load() -> tuple[Model, Floats]:
        model = loaders.load(network.path, size)
        mean, std = (values and [*map(decimal, values)] for values in asked)
        rule = prepare.choose(model, prepare.explicit(mean, std), dataset)
        return prepare.apply(model, rule), prepare.radius_scale(model, rule)

    model, factors = _remembered(network, "network", [size, asked, dataset], load)
    first = given.get("from_test", 0)
    samples = prepare.arranged(every[first : first + given["num_tests"]], model, dataset)
    factors = None if given.get("normalized_region", True) else factors
    return model, Neighbourhoods(prepare.labelled(samples, model)[0], radius_scale=factors)


def verifier_settings(given: Mapping[str, Any]) -> Settings:
    names = ("domain", "elu_relaxation", "arithmetic", "complete", "seed")
    same = {name: given[name] for name in names if name in given}
    return Settings(threads=1, timeout=given.get("timeout_complete"), **same)


def letters(results: Iterable[Result]) -> str:
    return "".join(TIMEOUT if one.timed_out else LETTERS[one.verdict] for one in results)
