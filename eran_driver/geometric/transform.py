"""A transformation such as `Scale(0.9,1.1);Rotation(-5,5)`, and the ranges of its parameters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

from elina_ext.images import LARGEST_PARAMETER, MAX_PARAMETERS, STEPS
from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted
from eran_driver.specs.form import Box
from eran_driver.specs.numbers import enclose_all, exact

Range = tuple[Fraction, Fraction]

_STEP = re.compile(r"(\w+)\s*\(([^()]*)\)")
_NAMES = {name.lower(): name for name in STEPS}
_NEUTRAL = {"Scale": (1,), "Brightness": (1, 0)}
"""The parameters that change nothing, where those are not all 0."""
_FORMS = {"Translation": "xlo,xhi,ylo,yhi", "Brightness": "alo,ahi,blo,bhi"}


@dataclass(frozen=True)
class Transform:
    steps: tuple[str, ...]
    ranges: tuple[Range, ...]
    """Of the steps' parameters, in turn. Angles are in degrees."""

    def box(self) -> Box:
        (lower, inner_lower), (inner_upper, upper) = (
            enclose_all([end.as_integer_ratio() for end in ends])
            for ends in zip(*self.ranges, strict=True)
        )
        return Box(lower, upper, inner_lower, inner_upper)

    def shrunk(self, share: Fraction) -> "Transform":
        """This share of each range, around its value that changes the image least."""
        neutral = (one for step in self.steps for one in _NEUTRAL.get(step, (0,) * STEPS[step][1]))
        ranges = []
        for value, (low, high) in zip(neutral, self.ranges, strict=True):
            pivot = min(max(Fraction(value), low), high)
            ranges.append((pivot + share * (low - pivot), pivot + share * (high - pivot)))
        return replace(self, ranges=tuple(ranges))

    def at(self, parameters: Sequence[float]) -> str:
        """One member, such as `Rotation(7.25)`. Any further numbers are left out."""
        return self._spelled([f"{value:.7g}" for value in parameters[: len(self.ranges)]])

    def __str__(self) -> str:
        return self._spelled([f"{float(low):.12g},{float(high):.12g}" for low, high in self.ranges])

    def _spelled(self, texts: list[str]) -> str:
        each = iter(texts)
        return ";".join(f"{step}({','.join(islice(each, STEPS[step][1]))})" for step in self.steps)


def parse(text: str, where: str) -> Transform:
    """`where` opens any message."""
    steps: list[str] = []
    ranges: list[Range] = []
    for part in text.strip().removesuffix(";").split(";"):
        step, own = _step(part.strip(), where)
        steps.append(step)
        ranges += own
        if len(ranges) > MAX_PARAMETERS:
            raise InputError(f"{where}: is past the limit of {MAX_PARAMETERS} parameters in all")
    return Transform(tuple(steps), tuple(ranges))


def _step(text: str, where: str) -> tuple[str, list[Range]]:
    if (found := _STEP.fullmatch(text)) is None:
        raise InputError(
            f"{where}: {quoted(text)} is no transformation; write one like Rotation(-10,10), "
            "and join several with ;"
        )
    if (step := _NAMES.get(found[1].lower())) is None:
        raise InputError(f"{where}: {quoted(found[1])} is none of {', '.join(STEPS)}")
    numbers, wanted = found[2].split(","), 2 * STEPS[step][1]
    if len(numbers) != wanted:
        raise InputError(
            f"{where}: {quoted(text)} needs {wanted} numbers: {step}({_FORMS.get(step, 'lo,hi')})"
        )
    ends = [exact(number.strip(), where, fractions=True) for number in numbers]
    if max(map(abs, ends)) > LARGEST_PARAMETER:
        raise InputError(f"{where}: {quoted(text)} is past the limit of {LARGEST_PARAMETER:,}")
    ranges = list(zip(ends[::2], ends[1::2], strict=True))
    if any(low > high for low, high in ranges):
        raise InputError(f"{where}: {quoted(text)} has an empty range; put the lower end first")
    return step, ranges
