"""The ten ACAS Xu properties of Katz, Barrett, Dill, Julian and Kochenderfer (Reluplex, 2017).

The inputs are the intruder's distance (ft), bearing and heading (rad), then the speeds of the
ownship and the intruder (ft/s). The outputs score clear of conflict, weak left, weak right, strong
left and strong right; the least score is the advisory. An input that a property leaves free takes
the whole range of the networks.
"""

from collections.abc import Sequence
from pathlib import Path

from eran_driver.errors import InputError
from eran_driver.specs.boxes import Combinations, parse_input_box
from eran_driver.specs.constraints import parse_constraints
from eran_driver.specs.eran_files import read_constraints, read_input_box
from eran_driver.specs.form import Property

MEAN = (19791.091, 0.0, 0.0, 650.0, 600.0)
STD = (60261.0, 6.28318530718, 6.28318530718, 1100.0, 1200.0)

_ERAN_SPECS = Path("..", "data", "acasxu", "specs")
_ANY = "[-3.14159265359, 3.14159265359]"
_TURN = "[-3.141592, 3.141592]"
_WITHIN_5 = "[-3.141592, -3.136592]"
_WITHIN_10 = "[-3.141592, -3.131592]"
_DISTANT_AND_SLOW = ("[55947.691, 60760]", _ANY, _ANY, "[1145, 1200]", "[0, 60]")
_AHEAD = ("[1500, 1800]", "[-0.06, 0.06]")
_EITHER_SIDE = "[0.7, 3.141592] [-3.141592, -0.7]"

_PROPERTIES = {
    # A score of 1500 is (1500 - 7.5188840201005975) / 373.94992 on the networks' scale.
    1: (_DISTANT_AND_SLOW, "y0 <= 3.991125645861615"),
    2: (_DISTANT_AND_SLOW, "y0 notmax"),
    3: ((*_AHEAD, "[3.1, 3.14159265359]", "[980, 1200]", "[960, 1200]"), "y0 notmin"),
    4: ((*_AHEAD, "[0, 0]", "[1000, 1200]", "[700, 800]"), "y0 notmin"),
    5: (("[250, 400]", "[0.2, 0.4]", _WITHIN_5, "[100, 400]", "[0, 400]"), "y4 min"),
    6: (("[12000, 62000]", _EITHER_SIDE, _WITHIN_5, "[100, 1200]", "[0, 1200]"), "y0 min"),
    7: (("[0, 60760]", _TURN, _TURN, "[100, 1200]", "[0, 1200]"), "y3 notmin\ny4 notmin"),
    8: (
        ("[0, 60760]", "[-3.141592, -2.356194]", "[-0.1, 0.1]", "[600, 1200]", "[600, 1200]"),
        "y0 y1 min",
    ),
    9: (("[2000, 7000]", "[-0.4, -0.14]", _WITHIN_10, "[100, 150]", "[0, 150]"), "y3 min"),
    10: (("[36000, 60760]", "[0.7, 3.141592]", _WITHIN_10, "[900, 1200]", "[600, 1200]"), "y0 min"),
}


def acasxu_boxes(number: int) -> Combinations:
    """The property's boxes, before normalisation. ERAN's file goes first, where it exists."""
    path = _ERAN_SPECS / f"acasxu_prop_{number}_input_prenormalized.txt"
    if path.is_file():
        return read_input_box(path)
    return parse_input_box("\n".join(_published(number)[0]), f"ACAS Xu property {number}")


def acasxu_property(number: int) -> Property:
    """What it asks of the outputs. ERAN's file goes first, where it exists."""
    path = _ERAN_SPECS / f"acasxu_prop_{number}_constraints.txt"
    if path.is_file():
        return read_constraints(path)
    return parse_constraints(f"5\n{_published(number)[1]}", f"ACAS Xu property {number}")


def _published(number: int) -> tuple[Sequence[str], str]:
    if number not in _PROPERTIES:
        raise InputError(f"--specnumber {number}: the ACAS Xu properties are 1 to 10")
    return _PROPERTIES[number]
