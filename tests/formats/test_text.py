import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Options
from eran_driver.errors import InputError
from eran_driver.loaders import limits, load
from eran_driver.loaders.text import syntax

SAMPLES = Path(__file__).parents[1] / "data/samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
RECORDED = [
    case
    for case in EXPECTED["cases"]
    if case["name"] == f"{case['flags'][1]}_deeppoly" and case["flags"][1].endswith((".tf", ".pyt"))
]
DENSE = "Affine\n[[1, 2], [3, 4]]\n[5, 6]\n"
CONV = (
    "Conv2D\nAffine, filters=2, kernel_size=[1, 1], input_shape=[1, 2, 1]\n[[[[1, 10]]]]\n[0, 0]\n"
)
FIRST_FOUR = f"Affine\n{np.eye(4).tolist()}\n[0, 0, 0, 0]\n"


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".tf"):
        path = tmp_path / f"net{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(path)

    return read


def run(model, points):
    return model.network.evaluate(np.atleast_2d(points), Options(precision="float64"))


def outputs_on(shared, name, dataset, rows):
    model = load(SAMPLES / name)
    images = np.loadtxt(shared / f"data/{dataset}_test.csv", delimiter=",")[rows, 1:] / 255
    if dataset == "cifar10" and model.planar:
        images = images.reshape(-1, 1024, 3).transpose(0, 2, 1).reshape(-1, 3072)
    if declared := model.declared_normalisation:
        model = model.normalised(declared.mean, declared.std)
    return run(model, images)


def test_every_text_sample_has_a_recorded_result():
    names = {path.name for path in SAMPLES.iterdir() if path.suffix in (".tf", ".pyt")}
    assert names == {case["flags"][1] for case in RECORDED} | {"mnist_elu.tf", "tiny5.tf"}


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["flags"][1])
def test_outputs_are_erans(shared, case):
    rows = [image["index"] for image in case["images"]]
    found = outputs_on(shared, case["flags"][1], case["flags"][5], rows)
    np.testing.assert_allclose(found, [image["concrete"] for image in case["images"]], atol=1e-8)


def test_elu_is_elu(shared):
    found = outputs_on(shared, "mnist_elu.tf", "mnist", slice(5))
    np.testing.assert_allclose(found, EXPECTED["elu"]["outputs"], atol=1e-10)


@pytest.mark.parametrize(
    ("keyword", "expected"),
    [
        ("Affine", [-2, 3]),
        ("ReLU", [0, 3]),
        ("ELU", [np.expm1(-2), 3]),
        ("Elu, alpha=1.5", [1.5 * np.expm1(-2), 3]),
        ("LeakyRelu", [-0.02, 3]),
        ("LeakyRelu alpha=0.2", [-0.4, 3]),
        ("Sigmoid", 1 / (1 + np.exp([2, -3]))),
        ("Tanh", np.tanh([-2, 3])),
        ("Sign", [-1, 1]),
    ],
)
def test_each_activation_is_dense_and_convolutional(read, keyword, expected):
    header = f"{keyword}, filters=1, kernel_size=[1, 1], input_shape=[1, 2, 1]"
    for text in [f"{keyword}\n[[1, 0], [0, 1]]\n[0, 0]", f"Conv2D\n{header}\n[[[[1]]]]\n[0]"]:
        np.testing.assert_allclose(run(read(text), [-2, 3])[0], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("suffix", "between", "expected"),
    [
        (".tf", "", [1, 10, 2, 20]),
        (".pyt", "", [1, 2, 10, 20]),
        (".pyt", "ParSum1\nParSum2\nParSumComplete\n", [2, 4, 20, 40]),
        (".pyt", "MaxPooling2D\npool_size=[1, 1], input_shape=[1, 2, 2]\n", [1, 10, 2, 20]),
    ],
)
def test_flatten_order(read, suffix, between, expected):
    assert run(read(CONV + between + FIRST_FOUR, suffix), [1, 2]).tolist() == [expected]


def test_skipcat_keeps_both_branches(read):
    model = read(f"SkipNet1\n{DENSE}SkipNet2\nSkipCat dim=1\n{FIRST_FOUR}", ".pyt")
    assert run(model, [1, -2]).tolist() == [[2, 1, 1, -2]]


def test_a_residual_block_may_begin_at_the_input(read):
    assert run(read(f"ParSum1\nParSum2\n{DENSE}ParSumReLU"), [1, -2]).tolist() == [[3, 0]]


@pytest.mark.parametrize("shape", [(7, 7, 2), (7, 6, 2), (5, 8, 3)])
@pytest.mark.parametrize(("kernel", "stride"), [((4, 4), (2, 2)), ((3, 2), (2, 3))])
@pytest.mark.parametrize("padding", [0, 1])
def test_windows_are_tensorflows(read, shape, kernel, stride, padding):
    import tensorflow as tf

    random = np.random.default_rng(0)
    image, filters = random.normal(size=(1, *shape)), random.normal(size=(*kernel, shape[2], 3))
    rest = f"{list(kernel)}, input_shape={list(shape)}, stride={list(stride)}, padding={padding}"
    conv = read(f"Conv2D\nAffine, filters=3, kernel_size={rest}\n{filters.tolist()}\n[0, 0, 0]")
    pool = read(f"MaxPooling2D\npool_size={rest}")
    mode = ["VALID", "SAME"][padding]
    for model, wanted in [
        (conv, tf.nn.conv2d(image, filters, stride, mode)),
        (pool, tf.nn.max_pool2d(image, kernel, stride, mode)),
    ]:
        np.testing.assert_allclose(run(model, image.ravel())[0], np.ravel(wanted), atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        DENSE * 2,
        (DENSE * 2).rstrip(),
        f"\n{DENSE}\n \n# the last layer\n{DENSE}\n\n",
        "\ufeff" + (DENSE * 2).replace("\n", " \r\n").upper(),
        (DENSE * 2).replace("\n", "\r"),
        DENSE + "\taffine\n[ [+1.,2e0,] ,[.3E1,\t4.00], ]\n[5,6,]",
    ],
)
def test_spelling_and_empty_lines_change_nothing(read, text):
    assert run(read(text), [1, 1]).tolist() == [[39, 82]]


def test_bounds_hold_for_the_decimals_and_not_just_their_floats(read):
    model = read("Affine\n[[0.1, -0.3]]\n[0.7]")
    (dense,) = (node for node in model.nodes if isinstance(node, graph.Dense))
    for stored, true in zip(dense.weights[0], ["0.1", "-0.3"], strict=True):
        assert 0 < abs(Fraction(stored) - Fraction(true)) <= abs(stored) * dense.weight_error
    assert 0 < abs(Fraction(0.7) - Fraction("0.7")) <= dense.bias_error[0] < 1e-15
    found = model.network.bound([[3e9, 1e9]], [[3e9, 1e9]], options=Options(precision="float64"))
    assert found.lower[0, 0] <= Fraction("0.7") <= found.upper[0, 0] < found.lower[0, 0] + 1e-5


def test_only_inexact_decimals_are_charged(read):
    assert syntax.array("[[1, 0.5], [-0.0, 0e-999]]", 2).error == 0
    assert syntax.array("[[0.1, 1], [1, 1]]", 2).error > 0
    assert syntax.array("[[1, 1], [1, 1.00000000000000000001]]", 2).error > 0
    assert read("Elu alpha=0.3\n[[1]]\n[0]").nodes[-1].weight_error > 0


def test_normalize_counts_in_pyt_only(read):
    text = "Normalize mean=[0.1] std=[0.3]\n" + DENSE
    declared = read(text, ".pyt").declared_normalisation
    assert (declared.mean, declared.std) == ((Fraction(1, 10),), (Fraction(3, 10),))
    assert read(text).declared_normalisation is None and "ignored" in read(text).notes[0]
    assert read(DENSE, ".pyt").declared_normalisation is None


def test_a_file_is_never_evaluated(read, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    for text in [f"Affine\n[[{code}]]\n[0]", CONV.replace("filters=2", f"filters={code}")]:
        with pytest.raises(InputError, match="line 2"):
            read(text)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no layer"),
        ("Elu alpha=-1", "not negative"),
        (DENSE.encode("utf-16"), "UTF-8"),
        (DENSE + "Softmax", "line 4: unknown keyword 'Softmax'"),
        (DENSE + "[1, 2]", r"line 4: cannot read '\[1, 2\]'"),
        ("ReLU alpha=2", "unknown setting 'alpha'"),
        ("Elu alpha=nan", "line 1: 'nan' is outside"),
        ("Affine\n[[1, 2]]", "ends before the bias"),
        ("Affine\n[[1, 2]]\n[1, 2]", "line 3: the bias has 2 numbers, for 1"),
        (DENSE + FIRST_FOUR, r"line 5: .* shape \[4\], .* gives \[2\]"),
        ("Affine\n[[1, 2], [3]]", "row 2 has 1 numbers"),
        ("Affine\n[[1 2]]", "'1 2' is not a number"),
        ("Affine\n[[1,, 2]]", "'' is not a number"),
        ("Affine\n[[]]", "'' is not a number"),
        ("Affine\n[[1, nan]]", "found 'nan"),
        ("Affine\n[[1e999]]", "outside the range"),
        ("Affine\n[[1e-999]]", "outside the range"),
        ("Affine\n[1, 2]", "2 axes, but it has 1"),
        ("Affine\n[[1, 2],\n[3, 4]]", "on one line"),
        ("Affine\n[[1], 2]", "rectangular"),
        ("Affine\n[2[1]]", "rectangular"),
        pytest.param("Affine\n" + "[" * 10**5 + "1" + "]" * 10**5, "rectangular", id="deep"),
        (CONV.replace("Affine", "Swish"), "must start with one of"),
        (CONV.replace("filters=2", "filters=3"), "line 3: the filters have the shape"),
        (CONV.replace("filters=2", "filters=2, filters=2"), "given twice"),
        (CONV.replace("filters=2", "filters=2, dilation=2"), "unknown setting 'dilation'"),
        (CONV.replace("filters=2", "filters=2, stride=[0, 1]"), "stride must be"),
        (CONV.replace("filters=2, ", ""), "filters is missing"),
        (CONV.replace("[1, 2, 1]", "[99999, 99999, 1]"), "past the limit"),
        (CONV + CONV.replace("[1, 2, 1]", "[2, 2, 1]"), r"gives \[1, 2, 2\]"),
        ("MaxPooling2D\npool_size=[1, 1], input_shape=[1, 1, 1], padding=2", "0 .* or 1"),
        (DENSE + "ParSum1\nParSumReLU", "ParSum2 must come before"),
        (DENSE + "ParSum1\nParSum1", "line 5: ParSum1 is out of place"),
        (DENSE + "ParSum1\n" + DENSE, "ends inside a ParSum"),
        (f"ParSum1\n{CONV}ParSum2\nParSumComplete", "cannot add"),
        (f"SkipNet1\n{CONV}SkipNet2\nSkipCat", "end each branch with a dense"),
        ("Normalize mean=[0]\n" + DENSE, "std is missing"),
        ("Normalize mean=[0] std=[0]\n" + DENSE, "line 1: .* no std may be 0"),
        ("Normalize mean=[0, 0, 0] std=[1]\n" + DENSE, "line 1: 3 means do not fit"),
        ("Normalize mean=[x] std=[1]\n" + DENSE, "line 1: mean"),
        (DENSE + "Normalize mean=[0] std=[1]", "must come first"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(read, text, message):
    with pytest.raises(InputError, match=rf"net\.pyt: .*{message}"):
        read(text, ".pyt")


def test_too_many_weights_are_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "WEIGHTS", 3)
    with pytest.raises(InputError, match="line 2: 4 weights are past the limit of 3"):
        read(DENSE)
