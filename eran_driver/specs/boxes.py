"""ERAN's input boxes: a line for each input, holding one or more intervals."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import overload

import numpy as np

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted
from eran_driver.specs.form import Box, Interval
from eran_driver.specs.numbers import Ratio, enclose, ratio
from eran_driver.specs.table import cells, separator_of, uncommented, with_point

MAX_BOXES = 1_000_000

_INTERVAL = re.compile(r"\[([^\[\]]*+)\]")
Ends = tuple[Ratio, Ratio]


class Combinations(Sequence[Box]):
    """Every choice of an interval for each input, made on demand; the last varies fastest."""

    def __init__(self, choices: list[list[Ends]], count: int) -> None:
        self._first = np.array([_floats(intervals[0]) for intervals in choices]).T
        self._varying = [(place, some) for place, some in enumerate(choices) if len(some) > 1]
        self._choices, self._count = choices, count

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Box: ...
    @overload
    def __getitem__(self, index: slice) -> list[Box]: ...
    def __getitem__(self, index: int | slice) -> Box | list[Box]:
        if isinstance(index, slice):
            return [self[one] for one in range(self._count)[index]]
        ends = self._first.copy()
        for place, chosen in self._chosen(index).items():
            ends[:, place] = _floats(chosen)
        return Box(*ends)

    def exact(self, index: int, place: int) -> Interval:
        """The true interval of one input of one box."""
        low, high = self._chosen(index).get(place, self._choices[place][0])
        return Interval(Fraction(*low), Fraction(*high))

    def _chosen(self, index: int) -> dict[int, Ends]:
        rest, chosen = range(self._count)[index], {}
        for place, intervals in reversed(self._varying):
            rest, choice = divmod(rest, len(intervals))
            chosen[place] = intervals[choice]
        return chosen


def _floats(ends: Ends) -> tuple[float, float, float, float]:
    """In the order of a Box."""
    (lower, inner_lower), (inner_upper, upper) = enclose(*ends[0]), enclose(*ends[1])
    return lower, upper, inner_lower, inner_upper


def parse_input_box(text: str, name: str) -> Combinations:
    choices, count = [], 1
    for number, line in uncommented(text):
        where = f"{name}, line {number}"
        if re.search(r'[^\s,;"]', _INTERVAL.sub("", line)):
            raise InputError(
                f"{where}: expected intervals such as [0.1, 0.2], found {quoted(line.strip())}; "
                "start a comment with #"
            )
        choices.append([_interval(inside, where) for inside in _INTERVAL.findall(line)])
        count *= len(choices[-1])
        if count > MAX_BOXES:
            raise InputError(
                f"{where}: the combinations are past the limit of {MAX_BOXES:,} boxes; "
                "give each input one line, with fewer intervals"
            )
    if not choices:
        raise InputError(f"{name}: holds no interval; write one [low, high] for each input")
    return Combinations(choices, count)


def _interval(inside: str, where: str) -> Ends:
    ends = cells(inside, separator_of(inside))
    if len(ends) != 2:
        raise InputError(
            f"{where}: {quoted(f'[{inside}]')} must hold two numbers with decimal points, "
            "as in [0.1, 0.2]"
        )
    ends = [with_point(end, where) for end in ends]
    try:
        low, high = map(ratio, ends)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if low[0] * high[1] > high[0] * low[1]:
        raise InputError(f"{where}: {quoted(f'[{inside}]')} is empty; put its lower end first")
    return low, high
