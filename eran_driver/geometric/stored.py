"""The regions and the attacks that DeepG wrote into a folder: `i.csv` and `attack_i.csv`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from elina_ext.graph import Floats, Indices
from eran_driver.errors import InputError
from eran_driver.geometric.planes import Planes
from eran_driver.plumbing.reading import quoted, read_text
from eran_driver.specs.numbers import DECIMAL

MAX_BYTES = 1 << 30
_END = "SPEC_FINISHED"


class _Lines:
    """A file's lines that are not blank, with their places for messages."""

    def __init__(self, path: Path) -> None:
        stripped = (line.strip() for line in read_text(path, MAX_BYTES).splitlines())
        self._path, self._at = path, 0
        self._lines = [(number, line) for number, line in enumerate(stripped, 1) if line]

    def __bool__(self) -> bool:
        return self._at < len(self._lines)

    def error(self, text: str) -> InputError:
        """About the line that was read last."""
        return InputError(f"{self._path}, line {self._lines[self._at - 1][0]}: {text}")

    def next(self, wanted: str) -> str:
        if not self:
            raise InputError(f"{self._path}: ends where {wanted} should follow; make it again")
        self._at += 1
        return self._lines[self._at - 1][1]

    def before_commas(self) -> int:
        return next((at for at, (_, line) in enumerate(self._lines) if "," in line), 0)

    def numbers(self, words: list[str], count: int, wanted: str) -> list[float]:
        if len(words) != count:
            raise self.error(f"has {len(words)} numbers where {wanted} takes {count}")
        for word in words:
            if not DECIMAL.fullmatch(word):
                raise self.error(f"{quoted(word)} is not a number")
        return list(map(float, words))

    def intervals(self, count: int, wanted: str) -> Floats:
        """[2, count]"""
        words = self.next(wanted).replace(",", " ").split()
        ends = np.reshape(self.numbers(words, 2 * count, wanted), (count, 2)).T
        if not (ends[0] <= ends[1]).all():
            raise self.error("an interval is empty; its lower end comes first")
        return ends

    def planes(self, parameters: int) -> list[list[float]]:
        sides = self.next("a pixel's planes").split("|")
        if len(sides) != 2:
            raise self.error("expected a pixel's two planes, with | between them")
        return [self.numbers(side.split(), 1 + parameters, "a plane") for side in sides]


@dataclass(frozen=True)
class Folder:
    path: Path
    order: Indices
    """For each input of the network, the place of its pixel in the files."""
    parameters: int
    """Or 0, for as many as each file has."""

    def find(self, stem: str) -> Path | None:
        paths = (self.path / f"{stem}{suffix}" for suffix in (".csv", ".csv.gz"))
        return next((path for path in paths if path.is_file()), None)

    def chunks(self, index: int) -> list[Planes]:
        path = self.find(str(index)) or self.path / f"{index}.csv"
        lines, size = _Lines(path), len(self.order)
        if not (count := lines.before_commas()):
            raise InputError(f"{path}: does not start with the ranges of parameters, as DeepG's do")
        if self.parameters not in (0, count):
            raise InputError(
                f"{path}: has {count} parameters, but --num_params is {self.parameters}"
            )
        columns, found = np.tile(np.arange(count), (size, 1)), []
        while lines:
            ranges = np.hstack([lines.intervals(1, "a parameter's range") for _ in range(count)])
            box = lines.intervals(size, "the box of this network's pixels")[:, self.order]
            planes = np.array([lines.planes(count) for _ in range(size)])[self.order].swapaxes(0, 1)
            if lines.next(_END) != _END:
                raise lines.error(f"expected {_END}")
            found.append(Planes(box, ranges, planes[..., 0], planes[..., 1:], columns))
        return found

    def attacks(self, index: int, parameters: int) -> Iterator[tuple[Floats, Floats]]:
        """The parameters of each, and an image. With noise, its least and its greatest."""
        if (path := self.find(f"attack_{index}")) is None:
            return
        lines, wanted = _Lines(path), "a parameter's value"
        while lines:
            values = [
                lines.numbers(lines.next(wanted).split(), 1, wanted) for _ in range(parameters)
            ]
            ends = lines.intervals(len(self.order), "an attack's image")[:, self.order]
            for image in np.unique(ends, axis=0):
                yield np.ravel(values), image
