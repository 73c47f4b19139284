"""No file of an earlier run passes for this run's, and no failure loses one."""

from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import eran_driver
from eran_driver.cli import main
from eran_driver.errors import InputError
from eran_driver.specs.results import write_results
from tests.driver.support import chain, dense, saved, vnnlib_file, written
from tests.plumbing.support import contents, full_disk

PAIR = chain([2], dense(np.eye(2)))
FOLDERS = ("--save_counterexamples", "found", "--draw_counterexamples", "found")


@pytest.fixture
def samples(folder):
    data = written("a.csv", "0,0.6,0.5\n0,0.9,0.1\n")
    return "--netname", saved(PAIR), "--data", data


@pytest.mark.parametrize(
    "fault", ["--netname absent.onnx", "--no_such_flag", "--epsilon -1", "--time 3", "--geometric"]
)
def test_a_refused_run_leaves_no_earlier_answer(folder, fault):
    spec = vnnlib_file([0, 0], [1, 1], 2, "(>= Y_0 2)")
    flags = ["--netname", saved(PAIR), "--vnn_lib_spec", spec, "--res=out", "--json", "lines"]
    assert main(flags) == 0
    Path("out").chmod(0o600)
    before, lines = contents(folder), Path("lines").read_text()

    for _ in range(2):
        assert main([*fault.split(), *flags, *fault.split()]) == 2
        assert (Path("out").read_text(), Path("lines").read_text()) == ("error\n", "")
        assert Path("out.previous").read_text() == "unsat\n"
        assert Path("lines.previous").read_text() == lines

    assert main(flags) == 0
    assert contents(folder).keys() == before.keys() and Path("out").read_text() == "unsat\n"
    assert Path("out").stat().st_mode & 0o777 == 0o600


def test_an_earlier_run_s_counterexamples_go_and_the_user_s_files_stay(eran, samples):
    pytest.importorskip("matplotlib")
    eran(*samples, "--epsilon", 0.1, *FOLDERS)
    assert {path.name for path in Path("found").iterdir()} == {"0.npz", "0.png"}
    np.savez("found/7.npz", mine=[1])
    Path("found/7.png").write_text("mine")
    eran(*samples, "--epsilon", 0.01, *FOLDERS)
    assert {path.name for path in Path("found").iterdir()} == {"7.npz", "7.png"}


@pytest.mark.parametrize(("flag", "name"), [(FOLDERS[0], "0.npz"), (FOLDERS[2], "0.png")])
def test_a_counterexample_that_fails_halfway_leaves_the_earlier_one(eran, samples, flag, name):
    pytest.importorskip("matplotlib")
    eran(*samples, "--epsilon", 0.1, flag, "found")
    earlier = Path("found", name).read_bytes()
    with full_disk(len(earlier) // 2):
        said = eran(*samples, "--epsilon", 0.2, flag, "found", status=2).err
    assert f"{name}: cannot be written" in said
    assert contents(Path("found")) == {Path("found", f"{name}.previous"): earlier}


def test_json_lines_that_fail_halfway_are_whole_and_leave_the_earlier_ones(samples):
    flags = [*samples, "--json", "lines"]
    assert main(flags) == 0
    earlier = Path("lines").read_text()
    with full_disk(len(earlier) * 3 // 4):
        assert main([*flags, "--quiet"]) == 2
    assert Path("lines.previous").read_text() == earlier
    assert Path("lines").read_text().endswith("}\n") and Path("lines").read_text().count("\n") == 1


def test_a_log_that_fails_halfway_keeps_what_it_had(eran, samples):
    eran(*samples, "--logname", "run")
    earlier = Path("run.log").read_text()
    with full_disk(len(earlier) + 50):
        eran(*samples, "--logname", "run", status=2)
    assert Path("run.log").read_text() == earlier


def test_a_results_file_that_fails_halfway_leaves_the_old_one(tmp_path):
    write_results(tmp_path / "out", "unsat")
    with pytest.raises(InputError, match="cannot be written"), full_disk(200):
        write_results(tmp_path / "out", "sat", np.zeros(100), [1])
    assert contents(tmp_path) == {tmp_path / "out": b"unsat\n"}


def test_a_library_that_fails_halfway_leaves_the_old_tree(folder):
    assert main(["elina-tree", "tree"]) == 0
    earlier = contents(folder)
    with full_disk(20_000):
        assert main(["elina-tree", "tree"]) == 2
    assert contents(folder) == earlier


def witness():
    word, *pairs = Path("out").read_text().splitlines()
    assert word == "sat"
    return [pair.split()[1].rstrip(")") for pair in pairs if "X_" in pair]


TENTH = str(Decimal(float(np.float32(0.1))))
ENDS = [
    ("0.3", "0.3"),
    ("-0.7", "-0.7"),
    ("1e-400", "1e-400"),
    ("123456789.123456789123", "123456789.123456789123"),
    ("0.30000000000000001", "0.30000000000000002"),
    ("0.300000000000000042", "0.30000000000000005"),
    ("0.1", "0.1000000000000000056"),
    (TENTH, TENTH),
    ("0", TENTH),
    ("0.1", "0.2"),
]


@pytest.mark.parametrize(("low", "high"), ENDS)
@pytest.mark.parametrize("kind", ["vnnlib", "box"])
def test_a_witness_lies_inside_the_region_as_written(eran, kind, low, high):
    if kind == "vnnlib":
        region = ("--vnn_lib_spec", vnnlib_file([0, low], [1, high], 1, "(>= Y_0 0.5)"))
    else:
        box, wanted = written("box", f"[0, 1]\n[{low}, {high}]"), written("wanted", "1\ny0 < 0.5")
        region = ("--input_box", box, "--output_constraints", wanted)
    network = saved(chain([2], dense([[1, 2.0**-100]])))
    (record,) = eran("--netname", network, *region, "--attack", "--results_file", "out").records
    assert Fraction(low) <= Fraction(witness()[1]) <= Fraction(high)
    assert record["counterexample"] == list(map(float, witness()))


def test_a_witness_keeps_off_an_excluded_end(eran):
    spec = vnnlib_file([0, 0], [1, 1], 2, "(< 0.5 X_1 0.50000000000000001)", "(>= Y_0 0.5)")
    eran("--netname", saved(PAIR), "--vnn_lib_spec", spec, "--attack", "--results_file", "out")
    assert Fraction("0.5") < Fraction(witness()[1]) < Fraction("0.50000000000000001")


def test_a_witness_on_the_edge_of_a_zonotope_is_inside_it(eran):
    region = ("--zonotope", written("z", "2 2\n0.1 0.2\n0.7 -0.1"), "--output_constraints")
    flags = (*region, written("wanted", "2\ny0 < 0.29"), "--attack", "--results_file", "out")
    eran("--netname", saved(PAIR), *flags)
    assert witness() == ["0.3", "0.6"]


def test_the_api_gives_the_float_nearest_to_a_fixed_input(folder):
    spec = vnnlib_file([0, "0.3"], [1, "0.3"], 2, "(>= Y_0 0.5)")
    result = eran_driver.load(PAIR).verify_vnnlib(spec, eran_driver.Settings(attack=True))
    assert result.counterexample[1] == 0.3
