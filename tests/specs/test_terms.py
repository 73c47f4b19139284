"""Conditions that need more than a box and a row: mixed, non-linear, and long conjunctions."""

import itertools
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from eran_driver import Settings, load
from eran_driver.cli import main
from eran_driver.specs.numbers import nearest_single
from eran_driver.specs.vnnlib import formulas, parse_vnnlib
from tests.driver.support import chain, dense, saved, vnnlib_file
from tests.specs.queries import answer, boxed, network, query
from tests.specs.test_vnnlib import NAMES, value, written

pytestmark = pytest.mark.usefixtures("scratch")
COMPLETE = Settings(complete=True, timeout=20, threads=1)
WEIGHTS, BIAS = [[1, -0.5], [0.25, 1]], [0.25, -0.5]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outputs_at(x):
    sums = (sum(map(lambda w, v: Fraction(w) * v, row, x)) for row in WEIGHTS)
    return [max(total + Fraction(b), 0) for total, b in zip(sums, BIAS, strict=True)]


def random_term(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice([*NAMES, *NAMES, "0.3", "-0.7"])
    return [rng.choice("+-*"), *(random_term(rng, depth - 1) for _ in range(rng.choice([2, 2, 3])))]


def random_condition(rng, depth, head="and"):
    if depth == 0:
        bound = f"{rng.uniform(-1, 1):.3f}"
        return [rng.choice(["<", "<=", ">", ">="]), random_term(rng, 2), bound]
    parts = (
        random_condition(rng, rng.randrange(depth), "or" if head == "and" else "and")
        for _ in range(3)
    )
    return [head, *parts]


@pytest.mark.parametrize("expanded", [1, 256])
def test_random_formulas_are_decided_as_exact_arithmetic_has_it(monkeypatch, expanded):
    monkeypatch.setattr(formulas, "_EXPANDED", expanded)
    net, rng, verdicts = load(chain([2], dense(WEIGHTS, BIAS), ("Relu",))), random.Random(1), []
    grid = [[Fraction(a, 4), Fraction(b, 4)] for a in range(-4, 5) for b in range(-4, 5)]
    for _ in range(24):
        tree = random_condition(rng, 3)

        def holds(x, tree=tree):
            return value(tree, dict(zip(NAMES, [*x, *outputs_at(x)], strict=True)))

        found = net.verify_vnnlib(vnnlib_file([-1, -1], [1, 1], 2, written(tree)), COMPLETE)
        verdicts.append(found.verdict)
        assert found.lower.shape == (2,)
        if found.verdict == "unsafe":
            assert holds([Fraction(x) for x in found.counterexample]), written(tree)
        else:
            assert not any(map(holds, grid)), written(tree)
    assert "unknown" not in verdicts and 4 < verdicts.count("unsafe") < 20


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("(>= Y_0 (+ X_0 0.001))", "verified"),
        ("(>= Y_0 (- X_0 0.5001))", "unsafe"),
        ("(>= (* Y_0 Y_1) 1.0001)", "verified"),
        ("(>= (* Y_0 Y_1) 0.9999)", "unsafe"),
        ("(< (* Y_0 Y_0) (- X_0 1.0001))", "verified"),
        ("(< (* Y_0 Y_0) (- X_0 0.9999))", "unsafe"),
        ("(> (+ (* 0.1234567890123456789 Y_0) (* 1e-30 Y_1)) 0.2469136)", "verified"),
        ("(> (+ (* 0.1234567890123456789 Y_0) (* 1e-30 Y_1)) 0.2469135)", "unsafe"),
    ],
)
def test_a_threshold_just_past_the_extreme_is_proved_and_one_short_of_it_broken(condition, verdict):
    net = load(chain([1], dense([[0.5], [-0.5]], [0, 2])))  # The product peaks at x = 2.
    assert net.verify_vnnlib(vnnlib_file([1], [4], 2, condition), COMPLETE).verdict == verdict


@pytest.mark.parametrize(("gap", "verdict"), [(0.51, "verified"), (0.49, "unsafe")])
def test_many_disjunctions_are_not_multiplied_out(gap, verdict):
    count = 30  # Each clause can hold alone, and the last only if its input is near 0 or 1.
    net = load(chain([count], dense(np.eye(count))))
    clauses = [f"(or (<= Y_{at} 0.1) (>= Y_{at} 0.9))" for at in range(count)]
    clauses += [f"(or (<= (- Y_0 Y_1) {-2 * gap}) (>= (- Y_0 Y_1) {2 * gap}))"]
    found = net.verify_vnnlib(vnnlib_file([0] * count, [1] * count, count, *clauses), COMPLETE)
    assert found.verdict == verdict
    if verdict == "unsafe":
        assert (np.abs(found.counterexample - 0.5) >= 0.4).all()


@pytest.mark.parametrize(
    "choice",
    [
        "(or (= {0} 0) (= {0} 1))",
        "(or (= {0} 0.1) (= {0} 0.9))",
        "(or (and (>= {0} 0) (<= {0} 0.1)) (and (>= {0} 0.9) (<= {0} 1)))",
        "(or (<= {0} 0.1) (>= {0} 0.9))",
    ],
)
@pytest.mark.parametrize(("reach", "verdict"), [(1.5, "verified"), (1.7, "unsafe")])
def test_either_or_inputs_keep_out_of_their_gaps(choice, reach, verdict):
    count = 20  # The output is the sum of four |x - 1/2|, which is 0 in the middle of the hull.
    net = load(chain([count], ("Sub", 0.5), ("Abs",), dense([np.arange(count) % 5 == 2])))
    reach += 0.4 * choice.startswith("(or (= {0} 0)")
    choices = [choice.format(f"X_{at}") for at in range(count)]
    path = vnnlib_file([0] * count, [1] * count, 1, *choices, f"(<= Y_0 {reach})")
    found = net.verify_vnnlib(path, COMPLETE)
    assert found.verdict == verdict
    if verdict == "unsafe":
        point = {f"X_{at}": Fraction(str(x)) for at, x in enumerate(found.counterexample)}
        assert all(min(x, 1 - x) <= Fraction("0.1") for x in point.values())


@pytest.mark.parametrize(("most", "verdict"), [(9.5, "verified"), (8.5, "unsafe")])
def test_one_hot_inputs(most, verdict):
    net, names = load(chain([10], dense([np.arange(10)]))), [f"X_{at}" for at in range(10)]
    choices = [f"(or (= {name} 0) (= {name} 1))" for name in names]
    path = vnnlib_file(
        [0] * 10, [1] * 10, 1, *choices, f"(= (+ {' '.join(names)}) 1)", f"(> Y_0 {most})"
    )
    assert net.verify_vnnlib(path, COMPLETE).verdict == verdict


@pytest.mark.parametrize(
    ("condition", "in_real"),
    [
        ("(== (+ Yf[0] 16777216.0) 16777216.0)", "unsat"),
        ("(<= (- (+ Yf[0] 100000000.0) 100000000.0) 0.0)", "unsat"),
        ("(<= (- (+ Xf[0] 100000000.0) 100000000.0) 0.0)", "unsat"),
        ("(<= (* (* Yf[0] 1e-30) (* Yf[0] 1e-30)) 0.0)", "unsat"),
        ("(>= Xf[0] 0.500000001)", "unsat"),
        ("(>= Yf[0] 0.500000001)", "unsat"),
    ],
)
def test_float32_terms_round_where_real_ones_do_not(capsys, condition, in_real):
    path = saved(chain([1], dense([[1]])))
    for kind, wanted in (("real", in_real), ("float32", "sat")):
        text = query(network("f", [1], [1], kind), *boxed("Xf", 1, 0.25, 0.5), condition)
        assert answer(capsys, text, f=path)[0] == wanted


def test_a_float32_network_is_held_to_its_own_rounding(capsys):
    path = saved(chain([1], ("Add", 1e8), ("Sub", 1e8)))
    for kind, wanted in (("real", "unsat"), ("float32", "sat")):
        text = query(network("f", [1], [1], kind), *boxed("Xf", 1, 1, 2), "(<= Yf[0] 0.5)")
        assert answer(capsys, text, f=path)[0] == wanted


@pytest.mark.parametrize("seed", range(20))
def test_a_float32_bound_is_the_last_value_that_meets_it(seed):
    rng = np.random.default_rng(seed)
    a, b, c = (np.float32(rng.normal() * 10.0 ** rng.integers(-3, 4)) for _ in range(3))
    text = query(network("f", [1], [1], "float32"), f"(< (- {b!s} (* {a!s} Xf[0])) {c!s})")
    box = parse_vnnlib(text).cases[0].region
    last = np.float32(box.lower[0] if a > 0 else box.upper[0])
    assert b - a * last < c and not b - a * np.nextafter(last, -a * np.float32(np.inf)) < c


def test_the_nearest_float32_is_not_rounded_twice():
    for low, power in itertools.product([1.0, 1 + 2.0**-23, 0.0], [0, -126, 100]):
        low, power = Fraction(low) * Fraction(2) ** power, power if low else -126
        unit, hair = Fraction(2) ** (power - 23), Fraction(1, 2**400)
        assert nearest_single(low + unit / 2 - hair) == low
        assert nearest_single(-low - unit / 2 - hair) == -low - unit
        assert nearest_single(low + unit / 2) == np.float32(float(low + unit / 2)).item()
    assert nearest_single(Fraction(2**128 - 2**103)) is None


def test_an_input_that_a_term_reads_is_written_in_full(capsys):
    text = query(network("f", [1], [1]), *boxed("Xf", 1, 0.3, 0.4), "(> Yf[0] Xf[0])")
    Path("q.vnnlib").write_text(text)
    assert main(["verify", "q.vnnlib", f"--network=f={saved(chain([1], dense([[2]])))}"]) == 0
    word = capsys.readouterr().out.splitlines()[2]
    assert Fraction(word) == float(word) and len(word) > 20
