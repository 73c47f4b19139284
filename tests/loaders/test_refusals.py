"""What is not read gets one message that names the cause."""

import contextlib
import gzip
from pathlib import Path

import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.loaders import limits, load
from tests.loaders.graphs import Graph, kinds

CASES = Path(__file__).resolve().parents[1] / "data/cases"


def refusal(source):
    with pytest.raises(InputError) as caught:
        load(source)
    return str(caught.value)


def test_one_message_lists_every_unsupported_node():
    g = Graph([1, 4])
    y = g.Relu(g.Hardmax("x"))
    y = g.dense(g.Exp(g.dense(g.Mul(y, g.Det(y)), 4, 4)), 4, 4)
    y = g.Elu(g.Fused(y, domain="vendor"), beta=2.0)
    first, *lines = refusal(g.model(g.Cos(y))).split("\n")
    assert "4 node(s)" in first
    assert [line.split()[0] for line in lines] == ["Hardmax", "Det", "Fused", "Elu"]
    assert "'hardmax0'" in lines[0] and "'vendor'" in lines[2] and "'beta'" in lines[3]


def test_the_list_sees_past_a_refused_node():
    g = Graph([1, 1, 2, 2])
    y = g.LRN(g.Relu(g.LRN("x", size=1)), size=1)
    y = g.Flatten(g.Hardmax(g.Mul(y, g.Sigmoid(y))))
    y = g.Reshape(g.MatMul(y, g.Transpose(g.Det(g.Pow(y, 2.0)))), g.Shape(y))
    lines = refusal(g.model(g.Softmax(g.Add(y, np.ones(8))))).split("\n")[1:]
    assert [line.split()[0] for line in lines] == ["LRN", "LRN", "Hardmax", "Det"]


def test_a_node_that_the_output_does_not_use_is_not_refused():
    g = Graph([1, 4])
    g.Unheard("x")
    assert kinds(g.load(g.Relu("x"))) == ["Relu"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda g: g.MatMul("x", np.full((4, 1), np.nan)), "MatMul.*not finite"),
        (lambda g: g.Add("x", np.inf), "Add.*not finite"),
        (lambda g: g.Div("x", [1.0, 0.0, 1.0, 1.0]), "Div.*divides by zero"),
        (lambda g: g.MatMul("x", "x"), r"MatMul.*shapes \[1, 4\] and \[1, 4\]"),
        (lambda g: g.Pow(-2.0, "x"), "Pow.*not positive"),
        (lambda g: g.Pow("x", g.Sqrt(2.0)), "Pow.*exponent is computed"),
        (lambda g: g.Add("x", -np.inf), "Add.*not finite"),
        (lambda g: g.Softmax(g.Add("x", -np.inf)), "Add.*not finite"),
        (lambda g: g.MatMul("x", np.ones((5, 1))), r"MatMul.*do not fit.*\[1, 4\]"),
        (lambda g: g.Elu("x", alpha=-1.0), r"Elu.*parameters \[-1.0\]"),
        (lambda g: g.PRelu("x", [0.0, np.nan, 0.0, 0.0]), "PRelu.*nan"),
        (lambda g: g.Gelu("x", approximate="fast"), "approximate='fast'"),
        (lambda g: g.Div(g.Cast("x", to=7), 2), "Div.*on integers"),
        (lambda g: g.Cast(g.Cast("x", to=10), to=1), "Cast.*float16"),
        (lambda g: g.Reshape("x", [3, -1]), "Reshape.*malformed"),
        (lambda g: g.Gather("x", [4], axis=1), "Gather.*malformed"),
        (lambda g: g.Dropout("x", 0.5, True), "training mode"),
        (lambda g: g.Relu("nothing"), "depends on 0 inputs"),
        (lambda g: g.Add("x", "nothing"), "'nothing', which nothing makes"),
        (lambda g: g.Add("x", "add0_0"), "cycle"),
        (lambda g: g.Expand("x", [10**9, 4]), "Expand.*past the limit"),
        (lambda g: g.Pad("x", [0, 0, 10**6, 10**6]), "Pad.*past the limit"),
        (lambda g: g.Tile("x", [10**6, 10**6]), "Tile.*past the limit"),
        (lambda g: g.Add("x", g.ConstantOfShape([10**12, 4])), "ConstantOfShape.*past the limit"),
        (lambda g: g.Gather("x", g.Range(0, 10**12, 1)), "Range.*past the limit"),
        (lambda g: g.Add(g.Expand("x", [10**5, 1, 4]), np.ones((10**5, 1))), "past the limit"),
        (lambda g: g.Conv(g.Unsqueeze("x", [0]), np.ones((1, 1, 1)), pads=[2**23] * 2), "limit"),
    ],
)
def test_a_refusal_names_its_cause(make, cause):
    g = Graph([1, 4])
    with pytest.raises(InputError, match=cause):
        g.load(make(g))


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda g: [g.Slice("x", [1], [1], [1])], "Slice 'slice0'.*empty"),
        (lambda g: [g.Mul(y := g.Slice("x", [1], [1], [1]), g.Sigmoid(y))], "'sigmoid1'.*empty"),
        (lambda g: [g.Add("x", "nothing")], "Add 'add0'.*nothing makes"),
        (lambda g: [g.Add("x", "add0_0")], "cycle, through Add 'add0'"),
        (lambda g: [g.Add("x", np.ones(1, np.complex64))], "the weight 'w0'.*complex64"),
    ],
)
def test_a_refusal_names_its_node(make, named):
    g = Graph([1, 4])
    with pytest.raises(InputError, match=named):
        g.load(*make(g))


def test_an_input_past_the_limit_is_refused():
    g = Graph([1, 10**6, 10**6])
    assert "neurons in one layer are past the limit of 8,388,608" in refusal(g.model(g.Relu("x")))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("net.onnx", b"", "truncated"),
        ("net.onnx", b"<html>Not found</html>", "not an ONNX model"),
        ("net.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("net.onnx.gz", b"plain", "not a whole gzip file"),
        ("net.onnx.gz", gzip.compress(bytes(1000))[:-9], "not a whole gzip file"),
        ("net.pth", b"", "torch.onnx.export"),
    ],
    ids=["empty", "html", "lfs pointer", "not gzip", "cut gzip", "pytorch"],
)
def test_a_bad_file_is_named(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    message = refusal(tmp_path / name)
    assert message.startswith(str(tmp_path / name)) and cause in message


def test_what_is_no_file_is_named(tmp_path):
    assert "no such network file" in refusal(tmp_path / "absent.onnx")
    assert "a folder" in refusal(tmp_path)
    assert "from a dict" in refusal({})


def test_sizes_are_limited_before_and_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    (tmp_path / "big.onnx").write_bytes(bytes(10_001))
    (tmp_path / "big.onnx.gz").write_bytes(gzip.compress(bytes(10_001)))
    assert "10,001 bytes are past the limit" in refusal(tmp_path / "big.onnx")
    assert "decompressed, it is past the limit" in refusal(tmp_path / "big.onnx.gz")


def test_every_truncation_is_refused(tmp_path):
    data = (CASES / "div_then_sub.onnx").read_bytes()
    for length in range(0, len(data), 7):
        (tmp_path / "net.onnx").write_bytes(data[:length])
        assert "truncated" in refusal(tmp_path / "net.onnx")


@pytest.mark.parametrize("name", ["conv_batchnorm_signed_scale", "torch_gelu_as_erf"])
def test_a_damaged_file_loads_or_is_refused(tmp_path, name):
    data, rng = (CASES / f"{name}.onnx").read_bytes(), np.random.default_rng(0)
    loaded = 0
    for _ in range(150):
        damaged = bytearray(data)
        damaged[rng.integers(len(data))] = rng.integers(256)
        (tmp_path / "net.onnx").write_bytes(damaged)
        with contextlib.suppress(InputError):
            loaded += load(tmp_path / "net.onnx").outputs > 0
    assert 0 < loaded < 150
