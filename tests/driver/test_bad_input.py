"""Bad input gets one message that names the cause, and status 2."""

from pathlib import Path

import numpy as np
import pytest

from eran_driver.cli import main
from tests.driver.support import (
    MAIN_JOB,
    box_file,
    chain,
    dense,
    reference_network,
    saved,
    vnnlib_file,
    written,
)


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--epsilon -0.1", "--epsilon"),
        ("--epsilon nan", "--epsilon"),
        ("--epsilon inf", "--epsilon"),
        ("--epsilon 1e999999999", "--epsilon"),
        ("--epsilon 0,01", "--epsilon"),
        ("--std 0", "--std"),
        ("--mean nan", "--mean"),
        ("--quant_step 0", "--quant_step"),
        ("--quant_step 1e-400", "--quant_step"),
        ("--domain boxes", "deeppoly"),
        ("--dataset imagenet", "cifar10"),
        ("--dataset cifar10", "--data"),
        ("--dataset acasxu", "--specnumber"),
        ("--specnumber 11", "--specnumber"),
        ("--specnumber 3", "acasxu"),
        ("--complete maybe", "true or false"),
        ("--timeout_complete nan", "seconds"),
        ("--numproc 0", "--numproc"),
        ("--num_tests -1", "--num_tests"),
        ("--from_test 100", "100"),
        ("--subset none", "mnist_test_none.csv"),
        ("--geometric", "--geometric takes one of --geometric_config"),
        ("-g", "--geometric takes one of --geometric_config"),
        ("--no_such_flag", "--no_such_flag"),
        ("--netname absent.onnx", "absent.onnx"),
        ("--netname tiny5.tf", "784"),
        ("--netname mnist_relu.tf --mean 1 2 3", "3 means"),
        ("--data absent.csv", "absent.csv"),
        ("--epsfile eps.csv", "has 5 values"),
        ("--target target.csv", "has 5 values"),
        ("--input_box tiny5_box.txt", "has 5 inputs"),
        ("--zonotope tiny5.zono", "has 5 inputs"),
        ("--vnn_lib_spec tiny5.vnnlib", "has 5 inputs"),
        ("--input_box mnist0_box.txt --output_constraints tiny5_max.txt", "tiny5_max.txt"),
        ("--input_box mnist0_box.txt --results_file out", "--output_constraints"),
        ("--results_file out", "--json"),
        ("--json absent/out.jsonl", "absent/out.jsonl"),
        ("--logdir eps.csv", "--logdir"),
    ],
)
def test_a_bad_flag(refused, flags, cause):
    assert cause in refused(*MAIN_JOB, *flags.split())


def test_no_flags(refused):
    assert "--netname" in refused()
    assert "--dataset" in refused("--netname", "tiny5.tf")


@pytest.mark.parametrize("kept", [0, 10, 100_000])
def test_a_truncated_network(refused, kept):
    Path("cut.onnx").write_bytes(reference_network("elu").read_bytes()[:kept])
    assert "cut.onnx" in refused("--netname", "cut.onnx", "--dataset", "mnist")


@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_a_weight_that_is_not_finite(refused, weight):
    network = saved(chain([1], dense([[weight]])))
    assert "net.onnx" in refused("--netname", network, "--input_box", box_file([0], [1]))


def test_a_label_or_target_that_is_no_class(refused):
    flags = ("--netname", saved(chain([2], dense(np.eye(2)))), "--data_scale", "pixels", "--data")
    assert "label of sample 1 is 2" in refused(*flags, written("a.csv", "0,9,3\n2,3,9\n"))
    flags = (*flags, written("a.csv", "0,9,3\n1,3,9\n"), "--target", written("t.csv", "1,5"))
    assert "target of sample 1 is 5" in refused(*flags)


def test_no_output_file_replaces_an_input(refused):
    network, spec = saved(chain([1], dense([[1]]))), vnnlib_file([0], [1], 1, "(>= Y_0 2)")
    before = Path(spec).read_text()
    for flag in ("--json", "--results_file"):
        assert "--vnn_lib_spec" in refused("--netname", network, "--vnn_lib_spec", spec, flag, spec)
    assert Path(spec).read_text() == before


def test_a_subcommand_reports_bad_input_the_same_way(folder, capsys):
    assert main(["bench", "absent.toml", "--out", "results"]) == 2
    message = capsys.readouterr().err
    assert "absent.toml" in message and message.count("\n") == 1
