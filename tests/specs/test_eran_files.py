import itertools
from fractions import Fraction

import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.specs import acasxu
from eran_driver.specs.constraints import parse_constraints
from eran_driver.specs.eran_files import (
    read_constraints,
    read_epsfile,
    read_input_box,
    read_targets,
    read_zonotope,
)
from eran_driver.specs.vnnlib import read_vnnlib
from tests.specs.oracle import assert_box, assert_neighbours, holds


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "spec.txt").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "spec.txt"

    return save


@pytest.mark.parametrize(
    ("lines", "meaning"),
    [
        ("y0 max", lambda y: y[0] > max(y[1:])),
        ("y2 min", lambda y: y[2] < min(y[:2])),
        ("y0 y1 max", lambda y: max(y[:2]) > y[2]),
        ("y0 y2 min", lambda y: min(y[0], y[2]) < y[1]),
        ("y1 notmax", lambda y: y[1] < max(y)),
        ("y1 notmin", lambda y: y[1] > min(y)),
        ("y0 > y1\ny2 < y1", lambda y: y[0] > y[1] > y[2]),
        ("y0 y1 > y2", lambda y: max(y[:2]) > y[2]),
        ("y0 <= y2", lambda y: y[0] <= y[2]),
        ("y0 >= y2", lambda y: y[0] >= y[2]),
        ("y0 > y0", lambda y: False),
        ("y0 >= 1000", lambda y: False),
        ("y0 >= 1", lambda y: y[0] >= 1),
        ("y0 < 1", lambda y: y[0] < 1),
        ("y0 y1 <= 1e0", lambda y: min(y[:2]) <= 1),
        ("Y_1>-1.5e-0 # tight\r\n\r\n\tY0  MAX\r\n", lambda y: y[0] > max(y[1:])),
    ],
)
def test_each_constraint_means_what_it_says(lines, meaning):
    prop = parse_constraints(f"3\n{lines}", "file")
    for outputs in itertools.product(range(3), repeat=3):
        assert holds(prop, outputs) == meaning(outputs), outputs


def test_a_bound_that_is_no_float_is_rounded_both_ways():
    prop = parse_constraints("1\ny0 <= 3.99", "file")
    assert prop.rows.tolist() == [[-1]]
    assert_neighbours(prop.offsets[0], prop.offsets_up[0], Fraction("3.99"))


def test_notmin_tests_its_first_label_and_says_so():
    with pytest.warns(UserWarning, match="only y0"):
        prop = parse_constraints("3\ny0 y1 notmin", "file")
    assert holds(prop, (1, 0, 2)) and not holds(prop, (0, 1, 2))


def test_boxes_combine_with_the_last_line_fastest(saved):
    boxes = read_input_box(saved("[0, 1e-3][2,3]\n[-1.5E+2, 0.1]\n[4, 5] [6, 7], [8, 8]"))
    lines = [("0", "1e-3"), (2, 3)], [(-150, "0.1")], [(4, 5), (6, 7), (8, 8)]
    for box, intervals in zip(boxes, itertools.product(*lines), strict=True):
        assert_box(box, intervals)
    assert len(boxes) == 6 and boxes[-1].lower[2] == 8 and len(boxes[1:3]) == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff[0.1, 0.2]\r\n\r\n[-1, 1]\r\n",
        "# bounds\n  [ 0.1 ; 0.2 ]\n[-1\t1]",
        '"[0.1, 0.2]"\n,,\n"[-1, 1]"',
        "[0,1; 0,2]\r[-1; +1]",
    ],
)
def test_a_box_reads_the_same_however_it_was_saved(saved, text):
    (box,) = read_input_box(saved(text))
    assert_box(box, [("0.1", "0.2"), (-1, 1)])


def test_a_zonotope_accounts_for_its_decimals(saved):
    rows = [["0.1", "-1e-3", "0.3"], ["0.5", "0", "-2"], ["1e-400", "1e10", "1.1"]]
    zonotope = read_zonotope(saved("3, 3\r\n" + "\r\n".join(" ".join(row) for row in rows)))
    table = np.column_stack([zonotope.centre, zonotope.generators])
    assert table.tolist() == [list(map(float, row)) for row in rows]
    for row, slack in zip(rows, zonotope.slack, strict=True):
        assert sum(abs(Fraction(x) - Fraction(float(x))) for x in row) <= Fraction(slack) < 1e-15
    assert zonotope.slack[1] == 0


@pytest.mark.parametrize(
    "text",
    [
        "0.001,0.01,0.5",
        "1e-3\n0.01\n\n.5\n",
        "\ufeffepsilon\r\n0.001\r\n0.01\r\n0.5",
        "eps0;eps1;eps2\n0,001;0,01;0,5;\n",
        '"0.001", "0.01", "0.5"',
        '"0,001"\n"0,01"\n"0,5"',
        "0.001 0.01 0.5",
    ],
)
def test_radii_come_as_a_row_or_a_column(saved, text):
    assert read_epsfile(saved(text)) == [Fraction(1, 1000), Fraction(1, 100), Fraction(1, 2)]


def test_of_several_rows_the_last_counts_with_a_warning(saved):
    with pytest.warns(UserWarning, match="last"):
        assert read_targets(saved("1,1,1\n3,2.0,0\n")) == [3, 2, 0]


@pytest.mark.parametrize(
    ("reader", "text", "cause"),
    [
        (read_constraints, "3\ny0 max\ny0 == y1", "line 3: .* is no constraint"),
        (read_constraints, "3\ny0 > y1 + 1", "line 2: .* is no constraint"),
        (read_constraints, "3\ny0 < five", "line 2: 'five' is not a number"),
        (read_constraints, "3\ny0 < 1,500", "line 2: .* thousands"),
        (read_constraints, "3\ny0 > y3", "no y3"),
        (read_constraints, "3\n", "no constraint"),
        (read_constraints, "1\ny0 max", "single output"),
        (read_constraints, "y0 max", "number of outputs"),
        (read_constraints, "100000\ny0 max", "limit"),
        (lambda path: read_constraints(path, 10), "3\ny0 max", "the network has 10"),
        (read_input_box, "[0, 1]\n[0, 1", "line 2: expected intervals"),
        (read_input_box, "[0, 1] 2, 3", "expected intervals"),
        (read_input_box, "[0,1, 0,2]", "two numbers"),
        (read_input_box, "[0.10000000000000000001, 0.1]", "empty"),
        (read_input_box, "[0, inf]", "not a number"),
        (read_input_box, "[0, 1][1, 2]\n" * 784, "line 20: .* limit"),
        (read_input_box, "\n", "no interval"),
        (read_input_box, "[0, 1]".encode("utf-16"), "UTF-8"),
        (read_zonotope, "2 2\n0 1\n0", "3 numbers follow"),
        (read_zonotope, "0.5 2", "two counts"),
        (read_zonotope, "1 2\n0 nan", "line 2: 'nan'"),
        (read_epsfile, "0,01\n0,02", "commas"),
        (read_epsfile, "0,01", "commas"),
        (read_epsfile, "index,eps\n0,0.1\n1,0.2", "columns"),
        (read_epsfile, "0.1,,0.2", "not a number"),
        (read_epsfile, "0.O1\n0.02", "line 1: .* not a number"),
        (read_epsfile, "nan\n0.02", "line 1: .* not a number"),
        (read_epsfile, "0.1\n-0.1", "line 2: .* negative"),
        (read_epsfile, "#N/A\n0.02", "line 1: .* not a number"),
        (read_epsfile, "eps", "no number"),
        (read_targets, "1\n2.5", "line 2: .* no class"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_not_understood_is_refused_with_its_cause(saved, reader, text, cause):
    with pytest.raises(InputError, match=rf"spec\.txt.*{cause}"):
        reader(saved(text))


@pytest.mark.parametrize("number", range(1, 11))
def test_acasxu_properties_agree_with_the_competition(shared, tmp_path, monkeypatch, number):
    monkeypatch.chdir(tmp_path)
    cases = read_vnnlib(shared / f"vnncomp2021/acasxu/prop_{number}.vnnlib.gz").cases
    prop = acasxu.acasxu_property(number)
    for box, case in zip(acasxu.acasxu_boxes(number), cases, strict=True):
        ours = (np.array([box.lower, box.upper]) - acasxu.MEAN) / acasxu.STD
        assert ours == pytest.approx(np.array([case.region.lower, case.region.upper]), abs=1e-8)
        for outputs in np.random.default_rng(number).uniform(0, 8, (200, 5)):
            verdicts = [
                one.proved(one.rows @ outputs + one.offsets) for one in (prop, case.property)
            ]
            assert verdicts[0] == verdicts[1]


def test_erans_acasxu_files_go_first(tmp_path, monkeypatch):
    specs = tmp_path / "data/acasxu/specs"
    specs.mkdir(parents=True)
    (specs / "acasxu_prop_3_input_prenormalized.txt").write_text("[1, 2]\n" * 5)
    (specs / "acasxu_prop_3_constraints.txt").write_text("5\ny0 > y1")
    monkeypatch.chdir(tmp_path / "data")
    assert acasxu.acasxu_boxes(3)[0].upper.tolist() == [2] * 5
    assert acasxu.acasxu_property(3).rows.tolist() == [[1, -1, 0, 0, 0]]
    assert acasxu.acasxu_boxes(4)[0].lower[[0, 2, 3, 4]].tolist() == [1500, 0, 1000, 700]
    with pytest.raises(InputError, match="1 to 10"):
        acasxu.acasxu_boxes(11)
