"""VNN-LIB 2.0, through the standard's own commands."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from eran_driver import load
from eran_driver.cli import main
from eran_driver.errors import InputError
from eran_driver.specs.networks import named_networks
from eran_driver.specs.vnnlib import parse_query, parse_vnnlib
from tests.driver.support import chain, dense, random_network, run_on_runtime, saved
from tests.loaders.graphs import Graph
from tests.specs.oracle import assert_box
from tests.specs.queries import answer, boxed, network, query

KINDS = pytest.mark.parametrize("kind", ["real", "float32"])
F = network("f", [2], [1])


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def adder(weights=(1, 1), path="adder.onnx"):
    return saved(chain([2], dense([weights])), path)


def same_inputs(*places):
    return [f"(== Xf[{at}] Xg[{at}])" for at in places]


def test_elements_are_in_row_major_order_however_they_are_spaced():
    text = """; a "comment" (
        ( vnnlib-version <2.0> ) (declare-network f ; more
        (declare-input X Real[2 , 2]) (declare-input S real []) (declare-output Y real [ ]))
        (assert (== X[0,1] 1)) (assert (== X [ 1 , 0 ] 2)) (assert (== X[1, 1] 3)) ; X[0,
        (assert (== X[0,
        0] 0)) (assert (and (>= S 4.0) (<= S 5.0))) (assert (!= Y 0))"""
    (case,) = parse_vnnlib(text).cases
    assert_box(case.region, [(0, 0), (1, 1), (2, 2), (3, 3), (4, 5)])
    assert case.property.lengths.tolist() == [1, 1]
    with pytest.raises(InputError, match=r"line 7: 'X\[2,0\]' is not declared"):
        parse_vnnlib(text + "\n(assert (< X[2,0] 0))")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (F, "vnnlib-version"),
        (query(F).replace("2.0", "3.0"), "version '<3.0>'"),
        (query(F.replace("real", "int32")), "element type 'int32'"),
        (query(F.replace("real", "float16")), "element type 'float16'"),
        (query(F.replace("real", "float32", 1)), "real throughout"),
        (query(F.replace("[2]", "[2] initialized")), "initialized"),
        (query(F.replace("[2]", "[1 2]")), "expected ,"),
        (query(F.replace("[2]", "[-1]")), "no size"),
        (query(F.replace("[2]", "[99999, 99999]")), "limit"),
        (query(F + F), "line 3: .* twice"),
        (query(F)[:-3], "never closed"),
        (query(F + network("g", [3], [1], extra="(equal-to f)")), "inputs and outputs of f"),
        (query(F + network("g", [2], [1], extra="(equal-to h)")), "earlier network"),
        (query(F + network("g", [2], [1], extra="(equal-to f)" * 2)), "only one"),
        (query(network("f", [2], [1], hidden="(declare-hidden H real [1])")), "in quotes"),
        (query(F, "(< Xf 0)"), "'Xf' is not declared"),
        (query(F, "(< Xf[0 1] 0)"), "not declared"),
        (query(F, "(< Xf[0] 0)") + network("g", [2], [1]), "cannot stand here"),
        (query(F.replace("real", "float32"), "(< (/ Yf[0] 3) 0)"), "float32 term"),
        (query(F.replace("real", "float32"), "(< Yf[0] 1e39)"), "too large for float32"),
        (query(F, f"(< (* {'Yf[0] ' * 300}) 0)"), "limit of 250"),
    ],
    ids=lambda text: text[-16:],
)
def test_a_bad_query_is_refused_by_name(text, cause):
    with pytest.raises(InputError, match=f"^spec.*{cause}"):
        parse_query(text, "spec")


@KINDS
def test_the_assignment_lists_every_variable_as_declared(capsys, kind):
    g = Graph([1, 2])
    g.node("Relu", ["x"], ['the "hidden"; (one)'])
    g.node("MatMul", ['the "hidden"; (one)', np.float32([[1], [2]])], ["y"])
    path = saved(g.model("y", g.Neg("x")))
    declared = f"""(declare-network f (declare-input X {kind} [1,2])
        (declare-hidden H {kind} [1,2] "the \\"hidden\\"; (one)")
        (declare-output Y {kind} []) (declare-output Z {kind} [2]))"""
    text = query(declared, "(== X[0,0] -0.1)", "(== X[0,1] 0.5)", "(> H[0,1] (+ H[0,0] {}))")
    assert answer(capsys, text.format(0.6), f=path)[0] == "unsat"

    Path("q.vnnlib").write_text(text.format(0.4))
    assert main(["verify", "q.vnnlib", "--network", f"f={path}"]) == 0
    tenth = "0.1" if kind == "float32" else repr(float(np.float32(0.1)))
    lines = f"sat|X {kind} [1,2]|-0.1|0.5|H {kind} [1,2]|0.0|0.5|Y {kind} []|1.0|Z {kind} [2]"
    assert capsys.readouterr().out.splitlines() == [*lines.split("|"), tenth, "-0.5"]

    assert answer(capsys, text.format(0.4), "--serialise-assignments=out", f=path) == ("sat", {})
    stored = {name: onnx.numpy_helper.to_array(onnx.load_tensor(f"out/{name}.pb")) for name in "XY"}
    assert stored["X"].dtype == (np.float32 if kind == "float32" else np.float64)
    assert stored["X"].tolist() == [[stored["X"].dtype.type(-0.1), 0.5]] and stored["Y"].shape == ()


@KINDS
@pytest.mark.parametrize(("apart", "wanted"), [(0.26, "unsat"), (0.24, "sat")])
def test_two_networks_on_one_input(capsys, kind, apart, wanted):
    both = network("f", [2], [1], kind) + network("g", [2], [1], kind, "(isomorphic-to f)")
    text = query(both, *boxed("Xf", 2), *same_inputs(0, 1), f"(> (- Yg[0] Yf[0]) {apart})")
    first, found = answer(capsys, text, f=adder(), g=adder((1.25, 0.5), "other.onnx"))
    assert first == wanted
    if found:
        assert found["Xf"].tolist() == found["Xg"].tolist()
        assert found["Yg"] == run_on_runtime("other.onnx", [found["Xg"]])[0] > found["Yf"] + apart


@KINDS
@pytest.mark.parametrize(("slope", "wanted"), [(1, "unsat"), (-1, "sat")])
def test_one_network_on_two_inputs(capsys, kind, slope, wanted):
    path = saved(chain([2], dense([[slope, 1], [0, -1]]), ("Relu",), dense([[1, 1]])))
    both = network("f", [2], [1], kind) + network("g", [2], [1], kind, "(equal-to f)")
    ties = [*boxed("Xf", 2, -1), *boxed("Xg", 2, -1), *same_inputs(1), "(> Xf[0] Xg[0])"]
    first, found = answer(capsys, query(both, *ties, "(< (+ Yf[0] 0.01) Yg[0])"), f=path)
    assert first == wanted
    if found:
        low, high = run_on_runtime(path, [found["Xf"], found["Xg"]])
        assert found["Xf"][0] > found["Xg"][0] and low + 0.01 < high


@KINDS
def test_a_network_differs_from_itself_by_exactly_nothing(capsys, kind):
    paths = [saved(random_network(0), name) for name in ("f.onnx", "g.onnx")]
    asserted = *boxed("Xf", 4), *same_inputs(0, 1, 2, 3), "(!= Yf[0] Yg[0])"
    for extra, files in (("(equal-to f)", {}), ("", {"g": paths[1]})):
        text = query(network("f", [4], [3], kind) + network("g", [4], [3], kind, extra), *asserted)
        assert answer(capsys, text, f=paths[0], **files)[0] == "unsat"


@KINDS
@pytest.mark.parametrize(("most", "wanted"), [(5.01, "unsat"), (4.99, "sat")])
def test_one_network_may_read_another(capsys, kind, most, wanted):
    both = network("g", [2], [1], kind) + network("f", [2], [1], kind)
    wires = "(== Xg[0] Yf[0])", "(== Xg[1] Xf[1])"
    text = query(both, *boxed("Xf", 2), *wires, f"(> Yg[0] {most})")
    first, found = answer(capsys, text, f=adder(), g=adder((2, 1), "other.onnx"))
    assert first == wanted and (not found or found["Xg"][0] == found["Yf"][0])


@pytest.mark.parametrize(("least", "wanted"), [(0.19, "unsat"), (0.2, "sat")])
def test_a_product_of_probabilities(capsys, least, wanted):
    path = saved(chain([1], dense([[1], [0]]), ("Softmax",)))  # At x = 1 it is 0.1966.
    text = query(network("f", [1], [2]), *boxed("Xf", 1), f"(< (* Yf[0] Yf[1]) {least})")
    assert answer(capsys, text, f=path)[0] == wanted


def test_the_files_must_fit_the_declarations(capsys):
    path, wide = adder(), Graph([1, 2], dtype=np.float64)
    wide = saved(wide.model(wide.MatMul("x", np.ones((2, 1)))), "wide.onnx")
    g = Graph([2, 3])
    image = saved(g.model(g.Relu("x")), "image.onnx")
    copy = F + network("g", [2], [1], extra="(equal-to f)")
    hidden = network("f", [2], [1], hidden='(declare-hidden H real [2] "{}")')
    for networks, files, cause in [
        (F, {}, "f has none"),
        (F, {"f": path, "h": path}, "no network 'h'"),
        (copy, {"f": path, "g": path}, "no file of its own"),
        (F.replace("real", "float32"), {"f": wide}, "another element type"),
        (network("f", [3], [1]), {"f": path}, "declared as [3]"),
        (network("f", [2], [2]), {"f": path}, "declared as [2]"),
        (network("f", [3, 2], [6]), {"f": image}, "declared as [3, 2]"),
        (hidden.format("nowhere"), {"f": path}, "no node has the output 'nowhere'"),
        (hidden.format("t0"), {"f": path}, "H is declared as [2]"),
        (F, {"f": "absent.onnx"}, "absent.onnx"),
    ]:
        assert cause in answer(capsys, query(networks), **files)[0]
    assert answer(capsys, query(F, *boxed("Xf", 2), "(> Yf[0] 3)"), f=wide)[0] == "unsat"


def test_an_open_axis_takes_the_declared_size(capsys):
    g = Graph(["batch", None])
    text = query(network("f", [2, 3], [2, 3]), "(< Yf[1,2] Xf[1,2])", "(< Xf[1,2] 1)")
    first, found = answer(capsys, text, f=saved(g.model(g.Neg("x"))))
    assert first == "sat" and 0 < found["Xf"][5] < 1


def test_no_time_is_a_timeout(capsys):
    text = query(network("f", [4], [3]), *boxed("Xf", 4), "(> Yf[0] 0.5)")
    assert answer(capsys, text, timeout=0, f=saved(random_network(0)))[0] == "timed-out"


def test_the_competitions_list_of_networks_and_its_results_file(capsys):
    both = network("f", [2], [1], "float32") + network("g", [2], [1], "float32", "(equal-to f)")
    text = query(both, *boxed("Xf", 2), *boxed("Xg", 2), "(> Yf[0] (+ Yg[0] 1.5))")
    Path("q.vnnlib").write_text(text)
    flags = ["--vnn_lib_spec=q.vnnlib", "--attack", "--results_file=out", "--json=lines"]
    assert main([f"--netname={[('f', adder()), ('g', adder())]}", *flags]) == 0
    assert "as a float32 runtime" in capsys.readouterr().err
    assert Path("out").read_text().splitlines()[:2] == ["sat", "Xf float32 [2]"]
    assert len(json.loads(Path("lines").read_text())["lower"]) == 2
    assert main([f"--netname={[('f', adder()), ('g', adder((1, 2), 'b.onnx'))]}", *flags]) == 2
    assert load(adder()).verify_vnnlib("q.vnnlib").verdict == "unknown"


def test_a_list_of_networks_is_data_and_nothing_else():
    assert named_networks("[net].onnx") is None
    assert named_networks("""[('f', "it's, a.onnx")]""") == {"f": "it's, a.onnx"}
    for text in ("[('f', print(1))]", "[('f',)]", "[('f', 'a'), 'gb']", "[('f', 'a'), ('f', 'b')]"):
        with pytest.raises(InputError):
            named_networks(text)


def test_every_capability_of_the_standard_is_answered(capsys):
    def said(name):
        assert main(["supports", f"--{name}"]) == 0
        return capsys.readouterr().out.splitlines()

    assert said("vnnlib-versions") == ["2.0", "2.0"]
    assert said("onnx-element-types") == ["float32", "real"]
    assert {"Gemm", "Relu", "Conv"} < set(said("onnx-operators"))
    assert int(said("onnx-opset-versions")[1]) > 20
    for name, widest in {
        "hidden-node": "H",
        "multiple-input-output": "MIO",
        "multiple-inputs-output": "MIO",
        "multiple-network": "MNET",
        "multiple-node-comparison": "MNC",
        "arithmetic-complexity": "POLY",
    }.items():
        assert said(f"{name}-theories")[-1] == widest
    assert said("optimised-disjunctive-reasoning") == said("serialise-assignments") == ["true"]
    assert main(["supports"]) == 2
