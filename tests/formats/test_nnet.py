"""The .nnet format, against its definition in exact arithmetic."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from elina_ext.core import Options
from eran_driver.errors import InputError
from eran_driver.loaders import load

SIZES = (3, 5, 4, 2)
MEANS, RANGES = ("0.3", "-1.1", "650", "7.5"), ("0.7", "2.1", "1100", "373.9")
ENDS = {
    "narrow": (("-0.1", "-3.141593", "100"), ("0.9", "3.141593", "1200")),
    "float32's": (("-3.4028235e38",) * 3, ("3.4028235e38",) * 3),
    "none": (("-inf", "-1", "-inf"), ("inf", "inf", "800")),
}


def layers():
    random = np.random.default_rng(0)
    for width, height in pairwise(SIZES):
        yield [np.char.mod("%.5e", random.normal(size=(height, n))).tolist() for n in (width, 1)]


def lines(ends=ENDS["narrow"]):
    rows = [[3, 3, 2, 5], SIZES, [0], *ends, MEANS, RANGES]
    rows += [row for weights, biases in layers() for row in weights + biases]
    return ["// A comment, with commas", *("".join(f"{n}," for n in row) for row in rows)]


def exactly(point, ends, scaled=True):
    low, high = ([float(n) if "inf" in n else Fraction(n) for n in end] for end in ends)
    x = [
        (min(max(Fraction(value), low[at]), high[at]) - Fraction(MEANS[at])) / Fraction(RANGES[at])
        for at, value in enumerate(point)
    ]
    for depth, (weights, biases) in enumerate(layers()):
        x = [max(value, 0) for value in x] if depth else x
        x = [
            sum(Fraction(w) * value for w, value in zip(row, x, strict=True)) + Fraction(bias)
            for row, (bias,) in zip(weights, biases, strict=True)
        ]
    return [y * Fraction(RANGES[-1]) + Fraction(MEANS[-1]) for y in x] if scaled else x


@pytest.fixture
def read(tmp_path):
    def read(text, **choices):
        (tmp_path / "net.nnet").write_bytes(text.encode())
        return load(tmp_path / "net.nnet", **choices)

    return read


@pytest.mark.parametrize("output", [None, "unscaled"])
@pytest.mark.parametrize("kind", ENDS)
def test_bounds_at_a_point_hold_the_decimals_value_tightly(read, kind, output):
    model = read("\n".join(lines(ENDS[kind])), output_name=output)
    points = np.random.default_rng(1).normal([0.4, 0, 650], [1, 3, 700], (20, 3))
    points[0] = [-0.1, 3.141593, 100]
    found = model.network.bound(points, points, options=Options(precision="float64"))
    for point, lower, upper in zip(points, found.lower, found.upper, strict=True):
        wanted = exactly(point, ENDS[kind], output is None)
        assert all(a <= y <= b for a, y, b in zip(lower, wanted, upper, strict=True))
    assert (found.upper - found.lower).max() < 1e-8
    assert model.own_normalisation.mean == (0.3, -1.1, 650)


def test_a_file_from_another_editor_is_the_same_network(read):
    edited = "\ufeff" + "\r\n\r\n".join(line.rstrip(",").replace(",", ", ") for line in lines())
    point = [[0.2, 1, 400]]
    found = [read(text).network.evaluate(point) for text in (edited, "\n".join(lines()))]
    assert np.array_equal(*found)


@pytest.mark.parametrize(
    ("place", "line", "message"),
    [
        (1, "3,4,2,5,", "line 3: the sizes must run from 4 to 2"),
        (2, "3,5,2,", "line 3: expected 4 number"),
        (3, "1,", "line 4: the flag must be 0"),
        (4, "1,1,1,", "least value is above its greatest"),
        (7, "1,0,1,1,", "line 8: a range is 0"),
        (8, "1,2,nan,", "line 9: 'nan'"),
        (9, "1,5,2,5,3,5,", "line 10: expected 3 number"),
        (-1, "", "the file ends before the biases of layer 3"),
        (-1, "1,\n2,", "more numbers follow"),
    ],
)
def test_a_damaged_file_is_refused_at_its_line(read, place, line, message):
    text = lines()
    text[place] = line
    with pytest.raises(InputError, match=message):
        read("\n".join(text))
