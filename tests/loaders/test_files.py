"""Whole models, as exporters write them."""

import dataclasses
import gzip
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from eran_driver.errors import InputError
from eran_driver.loaders import load
from eran_driver.loaders.check import check
from eran_driver.loaders.onnx.walk import OPERATORS
from tests.loaders.graphs import Graph, agrees, kinds, outputs_of, runner

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/data/cases"
MODELS = sorted([*(ROOT / "tests/data").rglob("*.onnx"), *ROOT.glob("[ce]*/[nd]*/*.onnx")])
BENCHMARKS = ["acasxu", "cifar10_resnet", "eran", "mnistfc", "test", "verivital"]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_committed_model_agrees_with_onnxruntime(path):
    assert agrees(path, radius=0.01).notes == ()


@pytest.mark.parametrize("benchmark_name", BENCHMARKS)
def test_the_competition_models_agree_with_onnxruntime(shared, benchmark_name):
    paths = sorted((shared / "vnncomp2021" / benchmark_name).glob("*.onnx"))
    assert paths
    for path in paths:
        agrees(path, radius=0.001, samples=6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("clamp_as_min_max", "Dense Clip Dense"),
        ("keras_cnn_softmax", "Conv Elu Max Dense Elu Dense"),
        ("maxpool_oblong_regression", "Sparse Conv Elu Max Dense"),
        ("rank1_matmul", "Dense Tanh Dense"),
        ("torch_gelu_as_erf", "Dense GeluErfDivided Dense"),
        ("torch_silu_as_product", "Dense Silu Dense"),
    ],
)
def test_moves_and_biases_cost_no_nodes(name, expected):
    assert kinds(load(CASES / f"{name}.onnx")) == expected.split()


def test_residual_blocks_and_concatenations_stay_images():
    g = Graph([1, 2, 6, 5])
    a = g.Relu(g.Conv("x", g.random(3, 2, 3, 3), pads=[1] * 4))
    b = g.Add(g.Mul(a, g.random(3, 1, 1)), g.Conv(a, g.random(3, 3, 1, 1)))
    c = g.Pad(g.Concat(a, b, axis=1), [0, 0, 1, 1, 0, 0, 1, 1])
    model = agrees(g.model(g.Flatten(g.GlobalAveragePool(g.Conv(c, g.random(2, 6, 3, 3))))))
    grids = [node.grid for node in model.nodes[1:] if hasattr(node, "grid")]
    assert grids == [(6, 5, 2), *[(6, 5, 3)] * 3, *[(6, 5, 6)] * 2, (8, 7, 6), (6, 5, 2), (1, 1, 2)]


@pytest.mark.parametrize("name", ["NET.ONNX", "net.onnx.gz", "a b.Onnx.GZ"])
def test_letter_case_and_compression_change_nothing(tmp_path, name):
    data = (CASES / "rank1_matmul.onnx").read_bytes()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.lower().endswith("gz") else data)
    point = np.ones((1, 5))
    clean = outputs_of(load(CASES / "rank1_matmul.onnx"), point)
    assert np.array_equal(outputs_of(load(str(tmp_path / name)), point), clean)


def test_loading_leaves_the_slow_onnx_package_alone_and_usable():
    script = (
        "import sys; from eran_driver.loaders import load; path = sys.argv[1]; load(path)\n"
        "assert not {'onnx', 'ml_dtypes'} & set(sys.modules)\n"
        "import onnx; model = onnx.load(path); onnx.checker.check_model(model); load(model)\n"
        "assert isinstance(model.graph, onnx.GraphProto)"
    )
    subprocess.run(
        [sys.executable, "-c", script, CASES / "div_then_sub.onnx"], cwd=ROOT, check=True
    )


def test_a_model_in_memory_is_not_changed():
    source = onnx.load(CASES / "gemm_square_scaled.onnx")
    before = source.SerializeToString()
    load(source)
    assert source.SerializeToString() == before


def test_weights_may_be_listed_as_inputs_and_nodes_be_unsorted():
    g = Graph([1, 3], opset=8)
    source = g.model(g.dense(g.Relu(g.dense("x", 3, 4)), 4, 2))
    wanted = runner(source)(np.ones((1, 3)))
    source.ir_version = 3
    for weight in source.graph.initializer:
        source.graph.input.insert(
            0, onnx.helper.make_tensor_value_info(weight.name, 1, weight.dims)
        )
    source.graph.node.reverse()
    assert np.allclose(outputs_of(load(source), np.ones((1, 3))), wanted, atol=1e-5)


def test_the_newest_opset_is_checked_by_onnxruntime():
    g = Graph([1, 3], opset=onnx.defs.onnx_opset_version())
    source = g.model(g.Elu(g.dense("x", 3, 4)))
    source.ir_version = onnx.IR_VERSION
    assert load(source).notes == ()


def test_a_model_that_onnxruntime_cannot_run_is_checked_by_the_reference():
    g = Graph([1, 1, 5, 5])
    y = g.Conv("x", np.ones((1, 1, 2, 2)), dilations=[2, 2], auto_pad="SAME_UPPER")
    model = g.load(y)
    assert outputs_of(model, np.ones((1, 25)))[0, :7].tolist() == [1, 2, 2, 2, 1, 2, 4]


def test_float64_models_keep_every_bit():
    g = Graph([1, 1], dtype=np.float64)
    model = g.load(g.MatMul("x", [[0.1]]))
    assert model.nodes[1].weights[0, 0] == model.runtime(np.ones((1, 1)))[0, 0] == 0.1


def test_functions_of_the_model_are_inlined():
    g = Graph([1, 3])
    y = g.Block(g.dense("x", 3, 3), slope=0.3, domain="mine")
    source = g.model(g.Block(y, domain="mine"))
    body = onnx.helper.make_node("LeakyRelu", ["a"], ["b"])
    body.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    default = onnx.helper.make_attribute("slope", 0.5)
    source.functions.append(
        onnx.helper.make_function(
            "mine", "Block", ["a"], ["b"], [body], source.opset_import, attribute_protos=[default]
        )
    )
    source.opset_import.add(domain="mine", version=1)
    assert [node.parameters for node in agrees(source).nodes[2:]] == [(np.float32(0.3),), (0.5,)]


def test_a_branch_on_a_shape_is_followed():
    def branch(operator):
        output = onnx.helper.make_tensor_value_info(operator, 1, None)
        node = onnx.helper.make_node(operator, ["x"], [operator])
        return onnx.helper.make_graph([node], operator, [], [output])

    g = Graph(["batch", 3])
    single = g.Equal(g.Gather(g.Shape("x"), 0), 1)
    source = g.model(g.If(single, then_branch=branch("Tanh"), else_branch=branch("Sin")))
    assert kinds(agrees(source)) == ["Tanh"]


def test_a_fixed_batch_is_analysed_for_one_sample():
    g = Graph([8, 1, 2, 2])
    source = g.model(g.dense(g.Reshape("x", [8, -1]), 4, 3))
    model, whole = load(source, 4), load(source)
    assert (model.inputs, model.outputs, whole.inputs, whole.outputs) == (4, 3, 32, 24)
    assert "fixed batch of 8" in model.notes[0]


def test_a_fixed_batch_whose_samples_mix_is_refused():
    g = Graph([8, 4])
    with pytest.raises(InputError, match="disagrees with its runtime"):
        load(g.model(g.Sub("x", g.ReduceMean("x", [0]))), 4)


def test_a_log_of_a_subnormal_softmax_passes_the_import_check():
    def keeping_subnormals(points):
        powers = np.exp(np.float32(points) - np.float32([0, 99]))
        return np.log(powers / powers.sum(axis=1, keepdims=True)).astype(np.float64)

    g = Graph([1, 2])
    model = g.load(g.Log(g.Softmax(g.Add("x", [0.0, -99.0]))))
    assert check(dataclasses.replace(model, runtime=keeping_subnormals)).notes == ()


def test_a_difference_that_has_no_bound_draws_a_warning():
    g = Graph([1, 4])
    lossy = g.Div(g.Mul(g.Mul("x", 2.0**-146), g.Sigmoid("x")), 2.0**-73)
    (note,) = g.load(lossy).notes
    assert "other values than exact arithmetic" in note


def test_the_data_settles_open_axes():
    g = Graph(["batch", 3, "height", "width"])
    source = g.model(g.GlobalAveragePool("x"))
    assert load(source, 3072).input_shape == (3, 32, 32)
    for size in (None, 784):
        with pytest.raises(InputError, match=r"open shape \[1, 3, \?, \?\]"):
            load(source, size)


@pytest.fixture
def side_file(tmp_path):
    (tmp_path / "model").mkdir()
    for path in CASES.glob("torch_side_file_weights.*"):
        shutil.copyfile(path, tmp_path / "model" / path.name)
    return tmp_path / "model/torch_side_file_weights.onnx.data"


def test_a_missing_or_short_side_file_is_named(side_file):
    side_file.write_bytes(side_file.read_bytes()[:100])
    with pytest.raises(InputError, match=r"weights\.onnx\.data.*is truncated"):
        load(side_file.with_suffix(""))
    side_file.unlink()
    with pytest.raises(InputError, match=r"weights\.onnx\.data.*is missing"):
        load(side_file.with_suffix(""))


@pytest.mark.parametrize("how", ["relative", "absolute", "link"])
def test_a_side_file_must_lie_in_the_folder_of_its_model(side_file, tmp_path, how):
    outside = side_file.rename(tmp_path / "outside.data")
    side_file.symlink_to(outside)
    location = {"relative": "../outside.data", "absolute": str(outside), "link": side_file.name}
    path = side_file.with_suffix("")
    source = onnx.load(path, load_external_data=False)
    for weight in source.graph.initializer:
        for entry in weight.external_data:
            entry.value = location[how] if entry.key == "location" else entry.value
    path.write_bytes(source.SerializeToString())
    with pytest.raises(InputError, match="outside the model's folder"):
        load(path)


def test_the_manual_names_every_operator():
    words = set(re.findall(r"\w+", (ROOT / "docs/networks.md").read_text(encoding="utf-8")))
    assert set(OPERATORS) <= words
