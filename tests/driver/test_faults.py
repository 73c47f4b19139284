"""Each of upstream's 21 known faults, from the command line, with the right result."""

from pathlib import Path

import numpy as np
import pytest

from elina_ext.core import Network
from eran_driver.samples.lookup import dataset_samples
from tests.driver.support import (
    SAMPLES,
    UNNORMALISED,
    box_file,
    chain,
    dense,
    run_on_runtime,
    saved,
    vnnlib_file,
    written,
)

TINY = ("--netname", "tiny5.tf")
IDENTITY = chain([2], dense(np.eye(2)))
BOTH_DOMAINS = pytest.mark.parametrize("domain", ["deeppoly", "deepzono"])


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def test_1_vnnlib_assertions_describe_the_counterexample(eran):
    flags = ("--dataset", "acasxu", *UNNORMALISED, "--results_file", "result.txt")
    ran = eran(*TINY, "--vnn_lib_spec", "tiny5.vnnlib", *flags)
    assert "Verified correct" not in ran.out
    assert Path("result.txt").read_text().startswith("sat\n((X_0 ")


def test_1_acasxu_network_1_7_violates_property_3(eran, shared):
    there = shared / "vnncomp2021" / "acasxu"
    network, spec = there / "ACASXU_run2a_1_7_batch_2000.onnx", there / "prop_3.vnnlib.gz"
    ran = eran("--netname", network, "--vnn_lib_spec", spec, "--attack")
    assert run_on_runtime(network, [ran.records[0]["counterexample"]]).argmin() == 0
    ran = eran("--netname", network, "--dataset", "acasxu", "--specnumber", 3, "--complete", "t")
    assert "AcasXu property 3 Verified unsound (with adex) for Box 0 out of 1" in ran.lines


def test_2_vnnlib_keeps_exponents_and_is_not_normalised(eran):
    spec = vnnlib_file(["0"] * 5, ["1e-3"] * 5, 5, "(>= Y_0 2e-3)")
    network = saved(chain([5], dense(np.eye(5))))
    (record,) = eran("--netname", network, "--dataset", "acasxu", "--vnn_lib_spec", spec).records
    assert record["verdict"] == "verified"
    assert np.allclose([record["lower"], record["upper"]], [[0], [1e-3]], rtol=0, atol=1e-8)


@pytest.mark.parametrize("line", ["y0 >= 1000", "y0 <= y2"])
def test_3_no_constraint_line_vanishes(eran, line):
    constraints = written("wanted.txt", f"3\n{line}\n")
    ran = eran(*TINY, "--input_box", "tiny5_box.txt", "--output_constraints", constraints)
    assert ran.lines[-1] == "constraints hold for 0 out of 2 boxes"


def test_4_a_box_without_constraints_gets_bounds_and_no_verdict(eran):
    ran = eran(*TINY, "--input_box", "tiny5_box.txt")
    assert "constraints hold" not in ran.out and ran.verdicts == ["unknown"] * 2
    assert ran.lines[-2:] == [f"nlb  {ran.records[1]['lower']}", f"nub  {ran.records[1]['upper']}"]


def test_5_a_box_may_have_exponents(eran):
    box = written("box.txt", "[1e-3, 2E-3]\n[-1e2, 0]\n")
    (record,) = eran("--netname", saved(IDENTITY), "--input_box", box).records
    assert np.allclose([record["lower"], record["upper"]], [[1e-3, -100], [2e-3, 0]], atol=1e-4)


def test_6_any_class_may_win_on_a_zonotope(eran):
    flags = ("--netname", saved(chain([3], dense(np.eye(3)))), "--domain", "deepzono", "--zonotope")
    assert eran(*flags, written("z", "3 2\n0 1\n0 1\n0.5 1\n")).lines[-1] == "Verified"
    assert eran(*flags, written("z", "3 2\n0 1\n0 1\n0.5 0\n")).lines[-1] == "Failed"


KERNEL = normal(2, 2, 3, 3)
MISREAD = {
    "7_batch_norm": ([2, 3, 3], ("BatchNormalization", [2.0, -3], [1.0, 2], [0.5, 1], [4.0, 9])),
    "7_concat": ([3], ("Tanh",), ("Concat", "x", {"axis": 1})),
    "7_dilation": ([2, 7, 7], ("Conv", KERNEL, {"dilations": [2, 2]})),
    "7_groups": ([4, 5, 5], ("Conv", KERNEL, {"group": 2})),
    "7_auto_pad": ([2, 6, 6], ("Conv", KERNEL, {"auto_pad": "SAME_LOWER", "strides": [2, 2]})),
    "8_and_16_leaky_slope": ([6], dense(normal(6, 6)), ("LeakyRelu", {"alpha": 0.3})),
    "8_div_then_sub": ([3], ("Div", [0.25]), ("Sub", [2.0]), dense(normal(2, 3))),
    "10_flat_to_image": ([32], ("Reshape", np.array([1, 2, 4, 4])), ("Conv", KERNEL)),
    "11_same_padding": (
        [2, 7, 7],
        ("Conv", normal(3, 2, 4, 4), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ),
    "14_lone_sub": ([3], ("Sub", [1.0, 2, 3]), dense(normal(2, 3))),
    "15_lone_div": ([3], ("Div", [4.0]), dense(normal(2, 3))),
    "15_no_strides": ([2, 4, 4], ("Conv", KERNEL), ("Relu",)),
    "15_mul_after_a_layer": ([3], dense(normal(2, 3)), ("Mul", [2.0, -3])),
    "15_pad_before_a_pool": (
        [1, 4, 4],
        ("Pad", np.array([0, 0, 1, 1, 0, 0, 1, 1])),
        ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
    ),
}


@BOTH_DOMAINS
@pytest.mark.parametrize("fault", MISREAD)
def test_the_network_analysed_is_the_one_in_the_file(eran, fault, domain):
    shape, *steps = MISREAD[fault]
    model, point = chain(shape, *steps), normal(*shape).ravel()
    box = box_file(point - 1e-4, point + 1e-4)
    (record,) = eran("--netname", saved(model), "--input_box", box, "--domain", domain).records
    (real,) = run_on_runtime(model, [point])
    assert np.all((record["lower"] <= real) & (real <= record["upper"]))
    assert np.allclose(record["lower"], record["upper"], rtol=0, atol=0.02)


def test_9_a_dense_cifar_network_gets_its_pixels_in_planes(eran, folder):
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3))
    written(folder.parent / "data" / "cifar10_test.csv", ",".join(map(str, [0, *image.ravel()])))
    model = chain([3, 32, 32], ("Flatten",), dense(normal(10, 3072) / 50))
    (record,) = eran("--netname", saved(model), "--dataset", "cifar10").records
    given = (image / 255 - [0.4914, 0.4822, 0.4465]) / [0.2023, 0.1994, 0.2010]
    (real,) = run_on_runtime(model, [given.transpose(2, 0, 1)])
    assert np.allclose([record["lower"], record["upper"]], real, rtol=0, atol=1e-3)


def test_12_an_empty_line_does_not_end_a_text_network(eran):
    network = written("net.tf", "Affine\n[[1]]\n[0]\n\nAffine\n[[3]]\n[1]\n")
    (record,) = eran("--netname", network, "--input_box", box_file([2], [2])).records
    assert np.allclose([record["lower"], record["upper"]], 7)


def test_12_the_input_size_is_checked(refused):
    message = refused("--netname", saved(IDENTITY), "--dataset", "mnist")
    assert "784" in message and "takes 2" in message


def test_13_a_text_network_runs_no_code(refused):
    network = written("net.tf", "Affine\n[[open('ran', 'w').write('1')]]\n[0]\n")
    assert "net.tf" in refused("--netname", network, "--input_box", box_file([0], [1]))
    assert not Path("ran").exists()


def test_16_a_text_network_needs_no_final_newline(eran):
    network = written("net.tf", "LeakyRelu\n[[1]]\n[0]")
    flags = ("--input_box", box_file([-2], [-2]), "--domain", "deepzono")
    assert np.allclose(eran("--netname", network, *flags).records[0]["upper"], -0.02)


@pytest.mark.parametrize("limit, verdict", [(1.5, "verified"), (0.5, "unsafe")])
def test_17_vnnlib_may_have_or_and_constants_beside_any_dataset(eran, limit, verdict):
    spec = vnnlib_file([0, 0], [1, 1], 2, f"(or (<= Y_0 -1) (>= Y_1 {limit}))")
    flags = ("--dataset", "mnist", "--vnn_lib_spec", spec, "--attack")
    assert eran("--netname", saved(IDENTITY), *flags).verdicts == [verdict]


class Test18:
    ONE = ("--num_tests", 1, "--netname")

    def test_a_zonotope_without_a_dataset(self, eran):
        assert eran(*TINY, "--zonotope", "tiny5.zono", "--domain", "deepzono").verdicts == [
            "verified"
        ]

    def test_mean_without_std(self, eran):
        flags = ("--input_box", box_file([3, 4], [3, 4]), "--mean", 1, 3)
        assert np.allclose(eran("--netname", saved(IDENTITY), *flags).records[0]["lower"], [2, 1])

    def test_pyt_without_normalize(self, eran):
        network = written("net.pyt", (SAMPLES / "mnist_relu.tf").read_text())
        assert eran(*self.ONE, network, "--dataset", "mnist").verdicts == ["verified"]

    def test_fashion_with_a_text_network(self, eran):
        network = written("net.tf", f"Affine\n{np.eye(10, 784, 400).tolist()}\n{[0] * 10}\n")
        (record,) = eran(*self.ONE, network, "--dataset", "fashion").records
        pixels = dataset_samples("fashion")[0].points()[0, 400:410]
        assert np.allclose(record["lower"], pixels - 0.5, rtol=0, atol=1e-5)

    def test_pb_with_cifar(self, eran, folder):
        tf = pytest.importorskip("tensorflow").compat.v1
        with tf.Graph().as_default() as graph:
            weights = tf.constant(np.eye(3072, 2), tf.float32)
            tf.matmul(tf.placeholder(tf.float32, [1, 3072]), weights)
        Path("net.pb").write_bytes(graph.as_graph_def().SerializeToString())
        written(folder.parent / "data" / "cifar10_test.csv", "0,255" + ",0" * 3071)
        assert eran(*self.ONE, "net.pb", "--dataset", "cifar10").verdicts == ["verified"]

    def test_an_epsfile_with_one_value_a_line(self, eran):
        flags = ("--netname", "mnist_relu.tf", "--dataset", "mnist", "--num_tests", 2)
        ran = eran(*flags, "--epsfile", written("radii.txt", "0.001\n0.5\n"))
        assert ran.verdicts == ["verified", "unknown"]

    @pytest.mark.parametrize("top, verdict", [(4, "verified"), (6, "unknown")])
    def test_less_than_a_number(self, eran, top, verdict):
        flags = ("--input_box", box_file([0, 0], [top, 1]), "--output_constraints")
        ran = eran("--netname", saved(IDENTITY), *flags, written("wanted.txt", "2\ny0 < 5\n"))
        assert ran.verdicts == [verdict]


def test_19_a_false_property_is_not_split(eran):
    flags = ("--input_box", "tiny5_line.txt", "--output_constraints", "tiny5_false.txt")
    (record,) = eran(*TINY, "--dataset", "acasxu", *UNNORMALISED, *flags).records
    assert (record["verdict"], record["method"]) == ("unsafe", "attack")


def test_20_a_failed_image_is_analysed_once(eran, monkeypatch):
    analysed, bound = [], Network.bound_regions

    def counted(network, lower, *rest, **named):
        analysed.append(len(lower))
        return bound(network, lower, *rest, **named)

    monkeypatch.setattr(Network, "bound_regions", counted)
    ran = eran("--netname", "mnist_relu.tf", "--dataset", "mnist", "--epsilon", 1, "--num_tests", 3)
    assert ran.verdicts == ["unknown"] * 3 and sum(analysed) == 3


def test_21_deepzono_is_exact_where_pre_activations_are_zero(eran):
    model = chain([2, 4, 4], ("Conv", KERNEL), ("Relu",), ("Flatten",), dense(normal(3, 8)))
    flags = ("--input_box", box_file(np.zeros(32), np.zeros(32)), "--domain", "deepzono")
    (record,) = eran("--netname", saved(model), *flags).records
    assert np.allclose([record["lower"], record["upper"]], 0, rtol=0, atol=1e-20)
