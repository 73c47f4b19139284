"""The parts that several kinds of config have. Settings are the `eran` flags of the same names."""

import contextlib
import fnmatch
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

from eran_driver.bench.sources import Source, value_hash
from eran_driver.errors import InputError
from eran_driver.geometric.transform import parse
from eran_driver.plumbing import config as takes
from eran_driver.plumbing.config import Table
from eran_driver.samples.idx import labels_beside
from eran_driver.samples.lookup import PACKAGED, dataset_samples
from eran_driver.samples.reading import read_samples
from eran_driver.samples.samples import SCALES, Scale
from eran_driver.specs.numbers import quotient

DOMAINS = ("deeppoly", "deepzono", "refinepoly", "refinezono", "auto", "interval", "crown_ibp")
RELAXATIONS = ("tight", "min_slope")
ARITHMETICS = ("real", "float32")
T = TypeVar("T")


def radius(written: Any) -> Fraction:
    """A number as its decimals say, or a text such as "2/255"."""
    with contextlib.suppress(ValueError):
        value = quotient(written if isinstance(written, str) else repr(takes.radius(written)))
        if value >= 0:
            return value
    raise ValueError('a finite number, 0 or more, or a fraction such as "2/255"')


def level(written: Any) -> Fraction:
    """Likewise, of either sign."""
    with contextlib.suppress(ValueError):
        return quotient(written if isinstance(written, str) else repr(takes.finite(written)))
    raise ValueError('a finite number, or a fraction such as "1/3"')


def norm(written: Any) -> str:
    """As --lp_norm has it. TOML's inf needs no quotes."""
    if str(written) not in ("inf", "2", "1"):
        raise ValueError("inf, 2 or 1")
    return str(written)


def stored(value: Fraction) -> float | str:
    """A radius for a task's settings: a float wherever its shortest decimal is the radius."""
    return float(value) if Fraction(repr(float(value))) == value else str(value)


def amount(written: Any) -> int | Fraction:
    """A count of queries or, written with a point, a share of them."""
    with contextlib.suppress(ValueError):
        whole = type(written) is int
        return takes.whole(written) if whole else Fraction(repr(takes.share(written)))
    raise ValueError("a count such as 90, or a share from 0.0 to 1.0")


def normalisation(table: Table) -> dict[str, Any]:
    lists = table.given(mean=takes.many(takes.finite), std=takes.many(takes.positive))
    return lists | table.given(normalized_region=takes.flag)


def subject(table: Table) -> dict[str, Any]:
    """How a network is read, and what is asked of it."""
    numbers = table.given(threshold=level, tolerance=radius)
    reading = table.given(input_shape=takes.many(takes.count), output_name=takes.many(takes.text))
    stated = {key: stored(value) for key, value in numbers.items()}
    if (text := table.get("transform", takes.text, None)) is not None:
        parse(text, f"{table.file}: transform")
        stated["transform"] = text
    return stated | reading | table.given(lp_norm=norm)


def network_path(table: Table, written: str) -> Path:
    """As with --netname, a bare name may be that of the packaged network."""
    path, packaged = table.locate(written), PACKAGED / written
    return packaged if "/" not in written and not path.exists() and packaged.is_file() else path


def chosen(named: Iterable[tuple[str, T]], only: list[str], config: Path) -> Mapping[str, T]:
    """Those that `--only` asks for."""
    every: dict[str, T] = {}
    for name, item in named:
        if name in every:
            raise InputError(f"{config}: two entries are named {name}; give each its own name")
        every[name] = item
    wanted: set[str] = set()
    for pattern in only:
        matches = [pattern] if pattern in every else fnmatch.filter(every, pattern)
        if not matches:
            raise InputError(f"--only {pattern}: {config} has no such name; use {', '.join(every)}")
        wanted.update(matches)
    return {name: item for name, item in every.items() if name in wanted or not only}


@dataclass(frozen=True)
class Data:
    """The samples that a table names."""

    path: Path | None
    dataset: str | None
    scale: Scale
    first: int
    count: int | None

    @classmethod
    def read(cls, table: Table) -> "Data":
        written = table.get("data", takes.text, None)
        dataset = table.get("dataset", takes.one_of(("mnist", "cifar10", "fashion")), None)
        if not (written or dataset):
            raise table.error("data", "is missing; name a file of samples, or a dataset")
        scale: Any = table.get("data_scale", takes.one_of(SCALES), "auto")
        first, count = (
            table.get("from_test", takes.whole, 0),
            table.get("num_tests", takes.count, None),
        )
        return cls(table.locate(written) if written else None, dataset, scale, first, count)

    def open(self, unlabelled: int | None = None) -> tuple[Source, range]:
        """Their file, and their rows in it. `unlabelled` is as for `read_samples`."""
        if self.path:
            samples = read_samples(
                self.path,
                first=self.first,
                count=self.count,
                scale=self.scale,
                images=bool(self.dataset),
                unlabelled=unlabelled,
            )
        else:
            samples, _ = dataset_samples(str(self.dataset), first=self.first, count=self.count)
        path = Path(samples.source).absolute()
        beside = []
        with contextlib.suppress(InputError):  # Only IDX has its labels in another file.
            beside.append(labels_beside(path))
        return Source.of(path, *beside), range(self.first, self.first + len(samples))

    @property
    def settings(self) -> dict[str, Any]:
        return {"data_scale": self.scale} | ({"dataset": self.dataset} if self.dataset else {})


def question(sources: Mapping[str, Source], settings: Mapping[str, Any]) -> str:
    """A hash of what decides the truth, which leaves out the method and the files' names."""
    deciding = ("dataset", "data_scale", "mean", "std", "epsilon", "arithmetic")
    files = {role: list(source.hashes.values()) for role, source in sources.items()}
    # A key that version 1 did not have counts only where it is set, so that its hashes still hold.
    added = "normalized_region lp_norm threshold tolerance input_shape output_name transform"
    later = {key: settings[key] for key in added.split() if key in settings}
    return value_hash([files, {key: settings.get(key) for key in deciding} | later])[:16]
