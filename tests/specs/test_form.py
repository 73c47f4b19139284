import math
import random
from fractions import Fraction

import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.specs.atoms import atom, beyond, to_property
from eran_driver.specs.boxes import parse_input_box
from eran_driver.specs.form import Box, Property, rivals
from eran_driver.specs.numbers import enclose, exact
from eran_driver.specs.results import write_results
from tests.specs.oracle import assert_neighbours


def test_decimals_are_read_exactly_and_enclosed_by_their_neighbours():
    rng = random.Random(0)
    texts = ["0", "-0.0", ".5", "5.", "+1E3", "0.1", "1e-400", "-4.9e-324", "1.797e308"]
    for _ in range(2000):
        digits = rng.randrange(10 ** rng.randrange(1, 30))
        texts.append(f"{rng.choice('+-')}{rng.randrange(10)}.{digits}e{rng.randrange(-340, 300)}")
    for text in texts:
        assert exact(text, "here") == Fraction(text)
        assert_neighbours(*enclose(*Fraction(text).as_integer_ratio()), Fraction(text))


@pytest.mark.parametrize(
    "text",
    [
        "",
        ".",
        "e5",
        "nan",
        "inf",
        "1_0",
        "1/3",
        "0x1",
        "1.8e308",
        "1e999999999",
        "1e-999999999",
        "0." + "1" * 5000,
    ],
    ids=lambda text: text[:12],
)
def test_other_numbers_are_refused(text):
    with pytest.raises(InputError, match=r"^here: "):
        exact(text, "here")


@pytest.mark.parametrize(
    "weights", [("0.1",), ("0.1", "-0.3"), ("1e-30", "7e-28"), ("1/3", "2/7", "0"), ("1.5", "-2")]
)
def test_an_atom_is_a_positive_multiple_of_its_condition(weights):
    weights = dict(enumerate(map(Fraction, weights)))
    made = atom(weights, Fraction("0.123"), True)
    factor = Fraction(made.terms[0][1]) / weights[0]
    assert Fraction(1, 2) < factor < 2
    assert {i: Fraction(w) for i, w in made.terms} == {
        i: w * factor for i, w in weights.items() if w
    }
    assert_neighbours(*made.offset, Fraction("0.123") * factor)


def test_coefficients_that_cannot_be_exact_are_refused():
    with pytest.raises(ValueError, match="exact"):
        atom({0: Fraction("0.1234567890123456789"), 1: Fraction("0.7")}, Fraction(0), True)


def test_bounds_decide_by_clause_and_by_strictness():
    clauses = [[beyond(0, 1, 1), beyond(0, 2, 1)], [beyond(1, 2, 1, strict=False)]]
    prop = to_property(clauses, 3)
    bounds = [[1, -1, 0], [0, 0, 1], [-1, 1, -1e-300], [1, 1, 1]]
    assert prop.proved(bounds).tolist() == [True, False, False, True]
    assert prop.violated(bounds).tolist() == [False, True, True, False]
    assert prop.open_clauses(bounds[1]).tolist() == [True, False]
    assert prop.clause_margins([[3, 5, -2]]).tolist() == [[5, -2]]


@pytest.mark.parametrize("bound", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("strict", [False, True])
def test_a_bound_that_is_not_finite_decides_nothing(bound, strict):
    prop = to_property([[beyond(0, 1, 1, strict)]], 2)
    assert not prop.proved([bound]) and not prop.violated([bound])


def test_no_clause_is_true_and_an_empty_clause_is_false():
    true, false = to_property([], 2), to_property([[]], 2)
    assert true.proved([]) and not true.violated([])
    assert false.violated([]) and not false.proved([])
    assert false.clause_margins([]).tolist() == [-math.inf]


def test_a_label_must_beat_every_rival_or_its_target():
    outputs = np.array([1.0, 5.0, 5.0, 2.0])
    labels = np.array([0, 1, 3])
    prop = Property.label_wins(labels, 4)
    assert rivals(labels, 4).tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 2]]
    assert (prop.rows @ outputs + prop.offsets).tolist() == [[-4, -4, -1], [4, 0, 3], [1, -3, -3]]
    assert not prop[1].proved(prop[1].rows @ outputs)

    aimed = Property.label_wins(labels, 4, [0, 2, 0])
    assert aimed.proved(aimed.rows @ outputs + aimed.offsets).tolist() == [True, False, True]


@pytest.mark.parametrize("arguments", [([4], 4), ([-1], 4), ([0.5], 4), ([0], 4, [4]), ([0], 1)])
def test_a_class_that_the_network_lacks_is_refused(arguments):
    with pytest.raises(InputError, match="class"):
        Property.label_wins(*arguments)


def test_snap_prefers_float32_and_stays_inside():
    (box,) = parse_input_box("[0.1, 0.2]\n[0.7, 0.700000001]\n[0.3, 0.3]\n[0, 1e300]", "box")
    points, lower, upper = box.snap([[0, 0, 0, math.nan], [1, 1, 1, 1e301]])
    single = np.float32(0.1), np.nextafter(np.float32(0.2), np.float32(0))
    assert points[:, 0].tolist() == list(map(float, single))
    assert all(Fraction("0.7") <= Fraction(x) <= Fraction("0.700000001") for x in points[:, 1])
    assert points[:, 3].tolist() == [0, float(np.finfo(np.float32).max)]
    assert (lower == upper).tolist() == [[True, True, False, True]] * 2
    assert_neighbours(lower[0, 2], upper[0, 2], Fraction("0.3"))
    assert ((lower <= points) & (points <= upper)).all()


@pytest.mark.parametrize("ends", [([1], [0]), ([0], [math.inf]), ([math.nan], [0]), ([0], [0, 1])])
def test_an_exact_box_is_checked(ends):
    with pytest.raises(InputError):
        Box.exact(*ends)


def test_results_are_written_as_the_competition_reads_them(tmp_path):
    path = tmp_path / "out.txt"
    write_results(path, "sat", [[0.5, -1e-7]], [3.0])
    assert path.read_text() == "sat\n((X_0 0.5)\n (X_1 -0.0000001)\n (Y_0 3.0))\n"
    write_results(path, "unsat")
    assert path.read_text() == "unsat\n"
    with pytest.raises(InputError, match="cannot be written"):
        write_results(tmp_path / "absent" / "out.txt", "timeout")
