"""ERAN's output constraints: the number of outputs, then lines that must all hold."""

import re
import warnings
from fractions import Fraction

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted
from eran_driver.specs.atoms import Atom, atom, beyond, to_property
from eran_driver.specs.form import Property
from eran_driver.specs.numbers import ratio
from eran_driver.specs.table import uncommented, with_point

MAX_OUTPUTS = 1_000_000
MAX_RANKED = 4096
MAX_COMPARISONS = 1_000_000

_LABEL = r"y_?(\d{1,9})\b"
_LINE = re.compile(
    r"(?P<labels>(?:y_?\d{1,9}\b[\s,]*+)++)"
    r"(?:(?P<no>not[ _]?)?(?P<extreme>max|min)|(?P<sign>[<>])(?P<equal>=?)\s*(?P<right>\S+))",
    re.ASCII,
)


def parse_constraints(text: str, name: str, outputs: int | None = None) -> Property:
    """`outputs`, if given, is the network's count, which the text must agree with."""
    lines = [(number, line.strip().strip('",;').lower()) for number, line in uncommented(text)]
    number, first = lines[0] if lines else (1, "")
    if not re.fullmatch(r"[0-9]{1,9}", first) or not 0 < int(first) <= MAX_OUTPUTS:
        raise InputError(
            f"{name}, line {number}: expected the number of outputs (1 to {MAX_OUTPUTS:,}), "
            f"found {quoted(first)}"
        )
    if outputs not in (None, int(first)):
        raise InputError(
            f"{name}, line {number}: is written for {first} outputs, but the network has {outputs}"
        )
    if len(lines) == 1:
        raise InputError(f"{name}: states no constraint; add a line such as 'y0 max'")

    clauses: list[list[Atom]] = []
    room = MAX_COMPARISONS
    try:
        for number, line in lines[1:]:
            where = f"{name}, line {number}"
            found = _clauses(" ".join(line.split()), int(first), room, where)
            room -= sum(map(len, found))
            clauses += found
        where = name
        return to_property(clauses, int(first))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def _clauses(line: str, outputs: int, room: int, where: str) -> list[list[Atom]]:
    parts = _LINE.fullmatch(line)
    if parts is None:
        raise ValueError(
            f"{quoted(line)} is no constraint; write labels such as y0, then max, min, notmax, "
            "notmin, or one of < <= > >= with a label or a number"
        )
    for label in re.findall(_LABEL, line):
        if int(label) >= outputs:
            raise ValueError(f"there is no y{label}; the outputs are y0 to y{outputs - 1}")
    labels = list(dict.fromkeys(map(int, re.findall(_LABEL, parts["labels"]))))
    if len(labels) * (outputs if parts["extreme"] else 1) > room:
        raise ValueError(f"the file is past the limit of {MAX_COMPARISONS:,} comparisons")

    if parts["extreme"] is None:
        sign, strict = (1 if parts["sign"] == ">" else -1), not parts["equal"]
        if right := re.fullmatch(_LABEL, parts["right"]):
            return [[beyond(label, int(right[1]), sign, strict) for label in labels]]
        bound = Fraction(*ratio(with_point(parts["right"], where)))
        return [[atom({label: Fraction(sign)}, -sign * bound, strict) for label in labels]]

    if outputs == 1:
        raise ValueError("a single output has no max or min; compare it with a number")
    if outputs > MAX_RANKED:
        raise ValueError(f"max and min have a limit of {MAX_RANKED:,} outputs; compare them singly")
    sign = 1 if parts["extreme"] == "max" else -1
    if not parts["no"]:
        others = sorted(set(range(outputs)) - set(labels))
        return [[beyond(label, other, sign) for label in labels] for other in others]
    label = labels[0]
    if len(labels) > 1:
        warnings.warn(
            f"{where}: as in ERAN, only y{label} is tested; give each label a line of its own",
            stacklevel=2,
        )
    return [[beyond(other, label, sign) for other in range(outputs) if other != label]]
