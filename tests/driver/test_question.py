"""The question that is answered is the one that the user asked, or a message says otherwise."""

import warnings
from fractions import Fraction

import numpy as np
import pytest

from eran_driver.cli.flags import RELEASES, WITHOUT_EFFECT, parser
from eran_driver.plumbing.arguments import Parser
from tests.driver.support import MAIN_JOB, chain, dense, saved, vnnlib_file, written

PAIR = chain([2], dense(np.eye(2)))
ROWS = "0,0.75,0.25\n0,0.5,0.375\n0,0.75,0.25\n"


@pytest.fixture
def pair(folder):
    return "--netname", saved(PAIR), "--data", written("a.csv", ROWS)


def radii_of(ran):
    return [np.round(np.subtract(r["upper"], r["lower"]) / 2, 4).tolist() for r in ran.records]


def test_every_prefix_of_a_released_flag_keeps_its_meaning():
    ours, released = parser(), [f"--{name}" for name in RELEASES[0].split()]
    assert len(released) == 59 and set(released) <= set(ours.flags)
    for prefix in {flag[:end] for flag in released for end in range(3, len(flag) + 1)}:
        matches = [prefix] if prefix in released else [f for f in released if f.startswith(prefix)]
        assert ours.meanings(prefix) == matches, f"a newer flag has taken {prefix}"


def test_a_newer_flag_may_be_abbreviated_where_no_older_one_matches():
    made = Parser(releases=["quant_step"])
    for flag in ("--quant_step", "--quiet"):
        made.add_argument(flag)
    with pytest.warns(UserWarning, match="is taken for") as caught:
        assert vars(made.read(["--qu", "1", "--qui=2"])) == {"quant_step": "1", "quiet": "2"}
    assert len(caught) == 2


def test_an_abbreviation_draws_a_warning_with_the_full_name(eran, refused, pair):
    ran = eran(*pair, "--norm", "1", "--epsi=0.1")
    assert "--norm is taken for --normalized_region" in ran.err
    assert "--epsi is taken for --epsilon" in ran.err and radii_of(ran)[0] == [0.1, 0.1]
    assert "could match --epsilon, --epsfile" in refused(*pair, "--eps", "0.1")


@pytest.mark.parametrize("mean", ["-1e-3", "-1E-3", "-.1e-2", "-0.001", "-1/1000"])
def test_a_negative_number_is_a_value_however_it_is_written(mean):
    with warnings.catch_warnings(action="error"):
        flags = parser().read(["--mean", mean, mean, "--std", "1"])
    assert flags.mean == [Fraction(-1, 1000)] * 2


def test_each_flag_of_eran_that_does_nothing_says_so_even_at_its_default(eran, pair):
    flags = [word for flag, (_, usual) in WITHOUT_EFFECT.items() for word in (flag, usual)]
    said = eran(*pair, *flags, "--refine_neurons").err
    assert f"no effect: {', '.join(WITHOUT_EFFECT)}, --refine_neurons\n" in said


@pytest.mark.parametrize(
    ("others", "idle"),
    [
        ("", "--seed 0"),
        ("", "--timeout_final_milp 100"),
        ("--complete true", "--timeout_final_lp 5"),
        ("--complete true --timeout_complete 5", "--timeout_final_milp 5"),
        ("", "--elu_relaxation min_slope"),
        ("--domain deepzono", "--use_default_heuristic false"),
        ("--epsfile radii", "--epsilon 0"),
        ("--quiet", "--debug true"),
        ("", "--subset few"),
        ("--vnn_lib_spec spec.vnnlib", "--normalized_region true"),
        ("--vnn_lib_spec spec.vnnlib", "--data_scale raw"),
        ("--vnn_lib_spec spec.vnnlib", "--dataset cifar10"),
        ("--input_box box", "--feature_radii radii"),
    ],
)
def test_a_flag_that_changes_nothing_in_this_run_draws_a_warning(eran, pair, others, idle):
    vnnlib_file([0, 0], [1, 1], 2, "(>= Y_0 2)")
    written("radii", "0.1,0.1,0.1"), written("box", "[0, 1]\n[0, 1]")
    said = eran(*pair, *others.split(), *idle.split()).err.splitlines()
    assert [line for line in said if "warning: ignored" in line and idle.split()[0] in line]


def test_flags_that_all_count_draw_no_warning(eran):
    flags = "--num_tests 1 --attack --seed 1 --elu_relaxation tight --data_scale pixels"
    search = "--domain refinepoly --timeout_final_lp 5 --use_default_heuristic true"
    assert "warning" not in eran(*MAIN_JOB, *flags.split(), *search.split()).err


def test_fashion_s_mean_is_named_where_accuracy_is_low(eran, folder):
    # Less 0.5, the second output is negative, and a ReLU makes it tie with the first.
    flags = ("--netname", saved(chain([2], ("Relu",))), "--dataset", "fashion", "--data")
    data = written("a.csv", "1,0.1,0.4\n" * 3 + "1,0.1,0.9\n" * 7)
    assert "the accuracy is low: 7 of 10" in (said := eran(*flags, data).err) and "--mean 0" in said
    assert "warning" not in eran(*flags, data, "--mean", 0).err


@pytest.mark.parametrize(
    "text",
    [
        "0\n0.01\n0.125\n0.2\n",
        ",0\n0,0.01\n1,0.125\n2,0.2\n",
        ",eps\n7,0.01\n3,0.125\n5,0.2\n",
        "\teps\n0\t0.01\n1\t0.125\n2\t0.2\n",
        "0,1,2\n0.01,0.125,0.2\n",
        ",0,1,2\n0,0.01,0.125,0.2\n",
        "1/100\n1 / 8\n51/255\n",
        "eps\n\n1/100, 1/8, 0.4/2\n",
    ],
)
@pytest.mark.parametrize("rows", [slice(0, 3), slice(1, 2)])
def test_each_row_gets_its_own_radius(eran, pair, text, rows):
    chosen = ("--from_test", rows.start, "--num_tests", rows.stop - rows.start)
    ran = eran(*pair, "--epsfile", written("radii", text), *chosen)
    assert radii_of(ran) == [[0.01] * 2, [0.125] * 2, [0.2] * 2][rows]


@pytest.mark.parametrize("flag", ["--epsfile", "--target"])
@pytest.mark.parametrize(
    ("text", "count", "cause"),
    [
        ("1\n1\n", 3, "has 2 values, but the data has 3 samples"),
        ("1,1,1,1", 3, "has 4 values, but the data has 3 samples"),
        ("1\n1\n1\n1\n1", 1, "has 5 values, but the data has 3 samples"),
        ("1\n\n1\n", 2, "line 2: is blank"),
        ("value\n\n1\n1\n", 2, "line 2: is blank"),
        ('1\n""\n1\n1', 3, "line 2: an empty cell"),
        (",0\n0,1\n1,\n2,1\n", 2, "line 3: an empty cell"),
        ("0\n1\n", 1, "pandas' header"),
        ("id,label,eps\n0,1,1\n1,1,1\n", 3, "columns"),
    ],
)
def test_a_list_that_may_be_shifted_is_refused(refused, pair, flag, text, count, cause):
    assert cause in refused(*pair, flag, written("list", text), "--num_tests", count)


def test_a_first_zero_that_the_count_needs_is_a_value(eran, pair):
    ran = eran(*pair, "--epsfile", written("radii", "0\n0.125\n0.2"))
    assert radii_of(ran)[0] == [0, 0] and "taken for the first radius" in ran.err


def test_a_fraction_is_taken_exactly(eran, refused, pair):
    assert parser().read(["--epsilon", "2/255"]).epsilon == Fraction(2, 255)
    assert radii_of(eran(*pair, "--epsilon", "1/8"))[0] == [0.125] * 2
    for bad in ("1/0", "2/-255", "1/2/3", "/3", "1e300/1e-300"):
        assert "--epsilon" in refused(*pair, f"--epsilon={bad}")


@pytest.fixture
def table(folder):
    data = written("a.csv", ",age,hours,target\n0,52.5,40,old\n1,20,47,young\n")
    return "--netname", saved(PAIR), "--data", data


def test_a_table_is_taken_as_it_is_and_the_summary_says_how(eran, table):
    ran = eran(*table, "--epsilon", 2)
    assert ran.verdicts == ["verified"] * 2 and radii_of(ran) == [[2, 2]] * 2
    assert "column 4 ('target')" in ran.err and "sorted order: 'old' is 0, 'young' is 1" in ran.err


def test_whole_numbers_that_are_no_image_need_a_scale(eran, refused, folder):
    flags = ("--netname", saved(PAIR), "--data", written("a.csv", "label,age,hours\n0,52,47"))
    assert "--data_scale" in refused(*flags)
    assert eran(*flags, "--data_scale", "raw", "--epsilon", 2).verdicts == ["verified"]


@pytest.mark.parametrize(
    "text",
    [
        "0,12.75",
        "0.0\n51/4\n",
        "0\n0.0\n12.75",
        "hours,age\n12.75,0",
        ",0\nhours,12.75\nage,0.0\n",
        "feature;radius\nage;0\nhours;12,75\n",
    ],
)
def test_each_feature_has_its_own_radius(eran, table, text):
    ran = eran(*table, "--feature_radii", written("radii", text), "--attack")
    assert radii_of(ran) == [[0, 12.75]] * 2 and ran.verdicts == ["unsafe", "verified"]
    assert ran.records[0]["counterexample"][0] == 52.5


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("1,2,3", "", "has 3 values, but the data has 2 values in a sample"),
        ("age,weight\n1,2", "", "named 'hours'"),
        ("1,-2", "", "negative"),
        ("1,2", "--epsilon 0.1", "drop one"),
    ],
)
def test_feature_radii_that_do_not_fit_are_refused(refused, table, text, flags, cause):
    assert cause in refused(*table, "--feature_radii", written("radii", text), *flags.split())


def test_feature_radii_move_with_the_channels(eran, folder):
    np.savez("a.npz", x=np.full((1, 2, 2, 3), 0.5), y=[0])
    radii = np.arange(12) / 100
    flags = ("--data", "a.npz", "--feature_radii", written("radii", ",".join(map(str, radii))))
    ran = eran("--netname", saved(chain([3, 2, 2], ("Flatten",), dense(np.eye(12)))), *flags)
    assert radii_of(ran) == [radii.reshape(2, 2, 3).transpose(2, 0, 1).ravel().tolist()]


def test_the_certified_radius_is_a_multiple_of_the_feature_radii(eran, table):
    flags = ("--feature_radii", written("radii", "0,30"), "--certified_radius", "--num_tests", 1)
    (record,) = eran(*table, *flags).records
    assert (record["proved_radius"], record["broken_radius"]) == (0.416, 0.417)


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        ("--data a.csv", "analysis precision  3 /  3"),
        ("--vnn_lib_spec spec.vnnlib", "VNN-LIB result: unsat"),
        ("--input_box box --output_constraints wanted", "constraints hold for 1 out of 1 boxes"),
        ("--zonotope zonotope", "Verified"),
    ],
)
def test_quiet_leaves_the_closing_line_and_the_summary(eran, pair, flags, line):
    vnnlib_file([0, 0], [1, 1], 2, "(>= Y_0 2)")
    written("box", "[0, 1]\n[0, 1]"), written("wanted", "2\ny0 < 2")
    written("zonotope", "2 2\n1 0.1\n0 0.1")
    ran = eran(*pair[:2], *flags.split(), "--quiet")
    assert ran.lines == [line] and ran.err.startswith("Summary: ") and ran.records
