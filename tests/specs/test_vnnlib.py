import gzip
import itertools
import math
import operator
import random
import re
from fractions import Fraction

import pytest

from eran_driver.errors import InputError
from eran_driver.specs import files
from eran_driver.specs.vnnlib import parse_vnnlib, read_vnnlib
from tests.specs.oracle import assert_box, assert_neighbours, holds

NAMES = ("X_0", "X_1", "Y_0", "Y_1")
DECLARED = "".join(f"(declare-const {name} Real)" for name in NAMES) + "\n"
BOXED = DECLARED + "(assert (<= -1 X_0 1)) (assert (>= X_1 -1)) (assert (<= X_1 1))\n"
ORDERS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
}


def random_term(rng, names, depth):
    if depth == 0 or rng.random() < 0.4:
        return rng.choice([*names, *names, "0", "-1", "0.5", "5e-1"])
    head = rng.choice("+-*/")
    if head in "+-":
        return [head, *(random_term(rng, names, depth - 1) for _ in range(rng.randint(1, 3)))]
    parts = [random_term(rng, names, depth - 1), rng.choice(["2", ["-", "0.5"]])]
    return [head, *(parts if head == "/" else rng.sample(parts, 2))]


def random_condition(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        names = rng.choice([["X_0"], ["X_1"], ["Y_0", "Y_1"], ["Y_0", "Y_1"]])
        sides = [random_term(rng, names, 2) for _ in range(rng.choice([2, 2, 2, 3]))]
        return rng.choice([[rng.choice(list(ORDERS)), *sides]] * 20 + ["true", "false"])
    head = rng.choice(["and", "or", "or", "not", "=>"])
    count = {"not": 1, "=>": 2}.get(head, rng.randint(1, 3))
    return [head, *(random_condition(rng, depth - 1) for _ in range(count))]


def written(tree):
    return tree if isinstance(tree, str) else f"({' '.join(map(written, tree))})"


def value(tree, point):
    """The meaning that SMT-LIB gives an expression."""
    if isinstance(tree, str):
        known = point | {"true": True, "false": False}
        return known[tree] if tree in known else Fraction(tree)
    head, parts = tree[0], [value(part, point) for part in tree[1:]]
    if head in ORDERS:
        return all(itertools.starmap(ORDERS[head], itertools.pairwise(parts)))
    return {
        "and": all,
        "or": any,
        "not": lambda p: not p[0],
        "=>": lambda p: not p[0] or p[1],
        "+": sum,
        "-": lambda p: p[0] - sum(p[1:]) if p[1:] else -p[0],
        "*": math.prod,
        "/": lambda p: p[0] / p[1],
    }[head](parts)


@pytest.mark.parametrize("seed", range(6))
def test_the_cases_fail_exactly_where_the_assertions_hold(seed):
    rng = random.Random(seed)
    seen = []
    for _ in range(40):
        tree = random_condition(rng, 3)
        cases = parse_vnnlib(f"{BOXED}(assert {written(tree)})").cases
        for _ in range(12):
            point = [Fraction(rng.randint(-2, 2), 2) for _ in NAMES]
            inputs = list(map(float, point[:2]))
            found = any(
                ((case.region.inner_lower <= inputs) & (inputs <= case.region.inner_upper)).all()
                and not holds(case.property, point[2:])
                for case in cases
            )
            assert found == value(tree, dict(zip(NAMES, point, strict=True))), written(tree)
            seen.append(found)
    assert 0.2 < sum(seen) / len(seen) < 0.8


def test_the_assertions_describe_the_counterexample():
    (case,) = parse_vnnlib(f"{BOXED}(assert (>= Y_0 Y_1))").cases
    assert [holds(case.property, y) for y in ((0, 1), (1, 1), (2, 1))] == [True, False, False]


def test_decimals_and_exponents_are_rounded_both_ways():
    text = """(set-logic QF_LRA) (assert (>= X_0 (- 1e-3))) (assert (<= X_0 2)) ; (a comment
        (assert\r\n(<=\tX_0 1.1E+0))(assert (<= 1 (* 3 X_1) 2)) (assert (> (* 0.1 Y_1) 0.03))
        (check-sat)"""
    (case,) = parse_vnnlib(DECLARED + text).cases
    assert_box(case.region, [("-1e-3", "1.1"), ("1/3", "2/3")])
    prop = case.property
    assert prop.rows[0, 0] == 0 > prop.rows[0, 1] and not prop.strict[0]
    offset = -Fraction("0.3") * Fraction(prop.rows[0, 1])
    assert_neighbours(prop.offsets[0], prop.offsets_up[0], offset)


def test_a_strict_bound_is_kept_from_counterexamples():
    (case,) = parse_vnnlib(f"{BOXED}(assert (> X_0 -1)) (assert (< X_0 0.5))").cases
    assert (case.region.lower[0], case.region.upper[0]) == (-1, 0.5)
    inner = case.region.inner_lower[0], case.region.inner_upper[0]
    assert inner == (math.nextafter(-1, 0), math.nextafter(0.5, 0))


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("(<= 0.1 X_0 0.1)", 1),
        ("(and (< X_0 0.1) (>= X_0 0.1))", 0),
        ("(<= 0.10000000000000000001 X_0 0.1)", 0),
        ("(or (> X_0 1) (< X_0 0) (> X_1 0))", 2),
        ("(or (and (< X_0 0) (< Y_0 0)) (and (< X_0 0) (< Y_1 0)))", 1),
    ],
)
def test_there_is_a_case_for_each_box_that_is_not_empty(condition, count):
    assert len(parse_vnnlib(f"{BOXED}(assert {condition})").cases) == count


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOXED + "(assert (<= (/ 1 Y_1) 0))", "divides by a variable"),
        (BOXED + "(assert (<= (/ Y_1 0) 0))", "zero"),
        (BOXED + "(assert (<= (abs Y_1) 0))", "abs"),
        (BOXED + "(assert (xor true false))", "xor"),
        (BOXED + "(assert (<= Y_2 0))", "'Y_2' is not declared"),
        (BOXED + "(assert (<= X_0 0,5))", "not a number"),
        (BOXED + "(assert (<= X_0 1e999999999))", "exponent"),
        (BOXED + "(assert (<= Y_0 (* 1e300 1e300)))", "too large"),
        (BOXED + f"(assert (<= Y_0 (* {'1e300 ' * 1000})))", "bits"),
        (BOXED + "(assert (<= Y_0 0) (<= Y_1 0))", "not a command"),
        (BOXED + "(declare-network f)", "declare-network"),
        (BOXED + "(declare-const Y_2 Int)", "Int"),
        (BOXED + "(declare-const Y_999999999 Real)", "Y_2 is not declared"),
        (BOXED + "(assert (<= Y_0 0)", "line 3: .* never closed"),
        (BOXED + ")", "line 3: .* outside"),
        (BOXED + "(assert " + "(not " * 100_000, "nested"),
        ("", "X_0 is not declared"),
    ],
    ids=lambda text: text[-20:],
)
def test_what_is_not_supported_is_refused_by_name(text, cause):
    with pytest.raises(InputError, match=f"^spec.*{cause}"):
        parse_vnnlib(text, "spec")


def test_the_deepest_nesting_allowed_is_read():
    term = "(+ " * 190 + "Y_0" + ")" * 190
    nested = "(and (or " * 95 + "(< Y_0 0)" + "))" * 95
    (case,) = parse_vnnlib(f"{BOXED}(assert (< {term} 0))(assert {nested})").cases
    assert case.property.rows.tolist() == [[1, 0]]


def test_damaged_files_are_read_or_refused():
    rng = random.Random(0)
    spares = ["(", ")", "()", ";", "-", ".", "and", "not", "X_9", "1e400", "\0", "assert", "é", ""]
    refused = 0
    for _ in range(1000):
        text = f"{BOXED}(assert {written(random_condition(rng, 2))})"
        tokens = re.findall(r"[()]|[^\s()]+", text)
        for _ in range(rng.randint(1, 2)):
            tokens[rng.randrange(15, len(tokens))] = rng.choice(spares + tokens)
        try:
            cases = parse_vnnlib(" ".join(tokens)).cases
        except InputError:
            refused += 1
        else:
            assert all((case.region.lower <= case.region.upper).all() for case in cases)
    assert 100 < refused < 980


def test_gzip_is_read_within_the_limit(tmp_path, monkeypatch):
    path = tmp_path / "spec.vnnlib.gz"
    packed = gzip.compress(f"\ufeff{BOXED}".encode())
    path.write_bytes(packed)
    assert_box(read_vnnlib(path).cases[0].region, [(-1, 1)] * 2)
    path.write_bytes(packed[:-12])
    with pytest.raises(InputError, match="gzip"):
        read_vnnlib(path)
    path.write_bytes(packed)
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 50)
    with pytest.raises(InputError, match="limit"):
        read_vnnlib(path)


@pytest.mark.parametrize("benchmark", ["cifar10_resnet", "eran", "mnistfc", "verivital"])
def test_the_competitions_image_files_are_read_exactly(shared, benchmark):
    path = min((shared / "vnncomp2021" / benchmark).glob("*.vnnlib.gz"))
    text = gzip.decompress(path.read_bytes()).decode()
    ends = [re.findall(rf"\({order} X_\d+ ([^)]+)", text) for order in (">=", "<=")]
    (case,) = read_vnnlib(path).cases
    assert_box(case.region, list(zip(*ends, strict=True)))
    assert case.property.rows.shape == (9, 10) and len(case.property.members) == 9
