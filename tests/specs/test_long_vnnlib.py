"""Disjunctions of plain conjunctions, which have a quick way through the reader."""

import gzip
import itertools
import random
import re
import tracemalloc
from fractions import Fraction

import pytest

from eran_driver.errors import InputError
from eran_driver.specs.form import Interval
from eran_driver.specs.numbers import enclose
from eran_driver.specs.vnnlib import cases, parse_vnnlib, read_vnnlib, scope, syntax
from tests.specs.oracle import assert_box, assert_neighbours

DECLARED = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "X_2", "Y_0")) + "\n"
BOXED = DECLARED + "(assert (<= -9 X_0 9))(assert (<= -9 X_1 9))(assert (<= -9 X_2 9))\n"
# Several of these are equal, or lie between the same two floats.
NUMBERS = [
    "-1",
    "0",
    "-0.0",
    "1e-400",
    "2e-400",
    "0.1",
    "1e-1",
    "0.10000000000000000001",
    "0.5",
    "2",
]


def random_alternative(rng):
    ends = sorted(rng.choices(NUMBERS, k=2), key=Fraction)
    found = [
        (rng.choice([">=", ">=", ">"]), "X_0", ends[0]),
        (rng.choice(["<=", "<"]), "X_0", ends[1]),
    ]
    for _ in range(rng.randrange(5)):
        name = rng.choice(["X_0", "X_1", "X_1", "Y_0"])
        found.append((rng.choice(["<", "<=", ">", ">="]), name, rng.choice(NUMBERS)))
    return rng.sample(found, len(found))


def meaning(alternatives):
    """For each box that is not empty, the sets of output conditions that are asserted on it."""
    found = {}
    for comparisons in alternatives:
        box = []
        for name in ("X_0", "X_1", "X_2"):
            own = [(order, Fraction(text)) for order, other, text in comparisons if other == name]
            low, low_open = max([(-9, False), *((v, o == ">") for o, v in own if ">" in o)])
            high, closed = min([(9, True), *((v, o == "<=") for o, v in own if "<" in o)])
            box.append(Interval(low, high, low_open, not closed))
        if all(
            i.low < i.high or (i.low == i.high and not (i.low_open or i.high_open)) for i in box
        ):
            outputs = [
                (order, Fraction(text)) for order, name, text in comparisons if name == "Y_0"
            ]
            found.setdefault(tuple(box), []).append(outputs)
    return found


def atom_of(order, value):
    """To rule out `Y_0 order value`, prove weight * Y_0 + offset > 0, or >= 0 if not strict."""
    weight = -1 if ">" in order else 1
    below, above = enclose(*(-weight * value).as_integer_ratio())
    return weight, below, above, "=" in order


@pytest.mark.parametrize("space", ["", " ", "\r\n\t; (or\n"])
@pytest.mark.parametrize("seed", range(8))
def test_each_case_is_what_its_alternatives_say(monkeypatch, seed, space):
    monkeypatch.setattr(cases, "_BLOCK_LITERALS", 16)
    monkeypatch.setattr(syntax, "_BLOCK_CHARACTERS", 16)
    rng = random.Random(seed)
    alternatives = [random_alternative(rng) for _ in range(60)]

    def written(order, name, text):
        term = f"(+ {text})" if rng.random() < 0.05 else text  # This one goes the general way.
        return f"({space * (seed % 2)}{order} {name} {term}){space}"

    parts = (
        f"({space}and{space}{''.join(written(*one) for one in all_)})" for all_ in alternatives
    )
    found = parse_vnnlib(f"{BOXED}(assert (or {space.join(parts)}))").cases
    wanted = meaning(alternatives)

    assert len(found) == len(wanted) > 10
    for case, (box, conjunctions) in zip(found, wanted.items(), strict=True):
        assert tuple(map(case.exact, range(3))) == box
        for place, (low, high, *_) in enumerate(box):
            region = case.region
            assert region.lower[place] == enclose(*low.as_integer_ratio())[0]
            assert region.upper[place] == enclose(*high.as_integer_ratio())[1]
            assert (
                low <= Fraction(region.inner_lower[place])
                and Fraction(region.inner_upper[place]) <= high
            )
        prop = case.property
        atoms = list(zip(prop.rows[:, 0], prop.offsets, prop.offsets_up, prop.strict, strict=True))
        clauses = {
            frozenset(atoms[at] for at in prop.members[a:b])
            for a, b in itertools.pairwise(prop.starts)
        }
        assert clauses == {frozenset(atom_of(*one) for one in some) for some in conjunctions}


@pytest.mark.parametrize("negation", ["(not {})", "(=> {} false)", "(not (or false {}))"])
def test_a_negated_conjunction_is_not_read_as_asserted(negation):
    condition = negation.format("(and (>= X_0 0) (<= X_0 1))")
    below, above = parse_vnnlib(f"{BOXED}(assert {condition})").cases
    assert (below.exact(0), above.exact(0)) == ((-9, 0, False, True), (1, 9, True, False))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("(<= X_0 1) junk (<= X_1 1)", "'junk'"),
        ("(<= X_0 1) (<= X_7 1)", "line 53: 'X_7' is not declared"),
        ("(<= X_0 1) (>= X_1 0,5)", "line 53: .* not a number"),
        ("(<= X_0 1) (>=X_1 0)", ">=X_1"),
        ("(<= X_0 1) (>= X_1)", "1 operands"),
        ("(<= X_0 1) ()", "expected a condition"),
        ("(<= X_0 1 (<= X_1 1)", "never closed"),
    ],
)
def test_nothing_in_a_long_disjunction_goes_unread(damage, cause):
    good = "(and (>= X_0 0) (<= X_0 1) (<= X_1 1))\n" * 50
    with pytest.raises(InputError, match=cause):
        parse_vnnlib(f"{BOXED}(assert (or {good}(and {damage})\n{good}))")


def test_an_input_that_one_alternative_leaves_open_is_unbounded_there():
    text = DECLARED + "(assert (<= 0 X_0 1))(assert (<= 0 X_1 1))(assert (or (<= 0 X_2 1) {}))"
    assert len(parse_vnnlib(text.format("(and (<= X_2 1) (> X_0 1))")).cases) == 1
    found = parse_vnnlib(text.format("(and (<= X_2 1) (> X_0 0))")).cases
    assert [case.region.lower[2] for case in found] == [0, float("-inf")]


@pytest.mark.parametrize(("module", "limit"), [(cases, "MAX_INTERVALS"), (scope, "MAX_LITERALS")])
def test_the_limits_are_stated(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 20)
    alternatives = "".join(f"(and (<= X_0 0.{n}))" for n in range(30))
    with pytest.raises(InputError, match="limit of 20 "):
        parse_vnnlib(f"{BOXED}(assert (or {alternatives}))")


def test_repeated_bounds_take_less_memory_than_twice_their_text():
    declared = "".join(f"(declare-const X_{n} Real)" for n in range(300))
    fixed = "".join(f"(>= X_{n} 0.0) (<= X_{n} 1.0) " for n in range(300))
    alternatives = "".join(f"(and {fixed}(<= X_0 0.{n}1) (<= Y_0 0))\n" for n in range(600))
    text = f"{declared}(declare-const Y_0 Real)(assert (or {alternatives}))"
    tracemalloc.start()
    found = parse_vnnlib(text).cases
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 600 and peak < 2 * len(text)


def test_the_longest_property_of_nn4sys_is_read_exactly(shared):
    path = shared / "vnncomp2024/nn4sys/cardinality_1_4780_128_dual.vnnlib.gz"
    text = gzip.decompress(path.read_bytes()).decode()
    lines = list(dict.fromkeys(line for line in text.splitlines() if line.startswith("(and")))
    found = read_vnnlib(path).cases
    assert len(found) == len(lines) > 4000
    for case, line in zip(found[::400], lines[::400], strict=True):
        ends = [re.findall(rf"\({order} X_\d+ ([^)]+)", line) for order in (">=", "<=")]
        assert_box(case.region, list(zip(*ends, strict=True)))
        assert_neighbours(*case.property.offsets, *case.property.offsets_up, Fraction("1e-5"))
