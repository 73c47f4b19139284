"""`--certificate`, `eran check`, and the same in the API and in `eran bench`."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import eran_driver
from eran_check import certificate, proof, reader
from eran_check.query import Case, Condition
from eran_driver import InputError, Settings
from eran_driver.bench import gate
from eran_driver.bench.jobs import sweep
from eran_driver.bench.results import Record, Results
from eran_driver.bench.sources import Source
from eran_driver.certify import writer
from eran_driver.cli import main
from tests.bench.support import bench, write_config
from tests.certificates.support import KINDS, dense, network
from tests.driver.support import box_file, chain, saved, vnnlib_file, written
from tests.driver.support import dense as layer

QUERY = ("--netname", "net.onnx", "--data", "data.npz", "--numproc", "1")
SPEC = ("--netname", "net.onnx", "--vnn_lib_spec", "spec.vnnlib", "--numproc", "1")


def with_samples(model, count=4):
    loaded = eran_driver.load(saved(model))
    x = np.random.default_rng(0).uniform(0, 1, (count, *loaded.input_shape))
    labels = loaded.evaluate(x).argmax(axis=1)
    np.savez("data.npz", x=x, y=labels)
    return loaded, x, labels


@pytest.fixture
def check(folder, capsys):
    def run(*flags):
        """The exit status, and the word on each query."""
        status, (out, err) = main(["check", "proofs", *map(str, flags)]), capsys.readouterr()
        words = [line.split(": ")[1] for line in out.splitlines()[:-1]]
        return status, err if status == 2 else words

    return run


@pytest.fixture
def confirmed(eran, check):
    def run(*flags):
        """Each verdict must have the certificate that bears it out."""
        ran = eran(*flags, "--certificate", "proofs")
        words = {"verified": "proved", "unsafe": "refuted"}
        expected = [words.get(verdict, "without a certificate") for verdict in ran.verdicts]
        assert check(*flags) == (int(set(expected) != {"proved"}), expected)
        assert "no certificate was found" not in ran.err
        return ran

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_network_gets_certificates(confirmed, kind):
    with_samples(network(kind), 3)
    written("radii.txt", "0.002\n0.05\n0.1\n")
    ran = confirmed(*QUERY, "--epsfile", "radii.txt", "--complete", "true")
    assert "verified" in ran.verdicts and "unknown" not in ran.verdicts


@pytest.mark.parametrize(
    "flags",
    ["--domain " + name for name in ("auto", "deepzono", "interval", "crown_ibp", "refinepoly")]
    + ["--elu_relaxation min_slope", "--use_default_heuristic false"],
)
@pytest.mark.parametrize("inputs", [2, 10])
def test_each_domain_keeps_to_what_the_checker_knows(confirmed, flags, inputs):
    """At the very radius where its proofs give out. Few inputs would invite the forward pass."""
    model = dense("relu" if "heuristic" in flags else "elu", (inputs, 20, 20, 3))
    _, x, labels = with_samples(model, 1)
    np.savez("data.npz", x=x.repeat(16, axis=0), y=labels.repeat(16))
    written("radii.txt", "\n".join(map(str, np.geomspace(0.003, 0.6, 16))))
    ran = confirmed(*QUERY, "--epsfile", "radii.txt", *flags.split())
    assert set(ran.verdicts) == {"verified", "unknown"}


@pytest.mark.parametrize(
    ("asked", "harder"),
    [
        ("--epsilon 0.3 --lp_norm 2", "--epsilon 0.3"),
        ("--epsilon 0.5 --lp_norm 1", "--epsilon 0.5 --lp_norm 2"),
        ("--feature_radii first.txt", "--feature_radii all.txt"),
        ("--epsilon 0.3 --target near.txt", "--epsilon 0.3"),
        ("--epsilon 0.3 --mean 0.25 --std 2", "--epsilon 0.3 --mean 0.25 --std 0.5"),
        ("--epsilon 0.3 --std 0.5 --mean 0.25 --normalized_region false --lp_norm 2", ""),
    ],
)
def test_the_flags_of_a_region_are_honoured(confirmed, check, asked, harder):
    """Class 0 beats class 1 always, and class 2 while the sum of four inputs is above 1.2."""
    saved(chain([4], layer([[1] * 4, [0] * 4, [0] * 4], [0, -9, 1.2]), ("Elu",)))
    if "--std 2" in asked:
        saved(chain([4], layer([[1] * 4, [0] * 4], [0, -0.3]), ("Elu",)))
    np.savez("data.npz", x=np.full((1, 4), 0.5), y=[0])
    written("first.txt", "0.4 0 0 0")
    written("all.txt", "0.4 0.4 0.4 0.4")
    written("near.txt", "1")
    assert confirmed(*QUERY, *asked.split(), "--attack").verdicts == ["verified"]
    harder = harder or asked.removesuffix(" --lp_norm 2")
    assert check(*QUERY, *harder.split()) == (1, ["refused"])
    assert confirmed(*QUERY, *harder.split(), "--attack").verdicts == ["unsafe"]


@pytest.mark.parametrize("label", [0, 1])
def test_a_threshold_is_honoured(confirmed, check, label):
    sign = 2 * label - 1
    saved(chain([1], layer([[sign]]), ("Sigmoid",)))
    np.savez("data.npz", x=[[0.5]], y=[label])
    flags, tighter = (*QUERY, "--epsilon", "0.25"), ("--threshold", 0.5 + sign / 10)
    assert confirmed(*flags).verdicts == ["verified"]
    assert check(*flags, *tighter) == (1, ["refused"])
    assert confirmed(*flags, *tighter, "--attack").verdicts == ["unsafe"]


def test_boxes_and_specifications_get_certificates(confirmed, check):
    saved(chain([2], layer([[1, 1], [1, -1]]), ("Relu",)))
    boxes = "--input_box", box_file([0.5, 0.125], [1, 0.25]), "--output_constraints"
    wins = written("wins.txt", "2\ny0 max\n")
    assert confirmed("--netname", "net.onnx", *boxes, wins).verdicts == ["verified"]
    two = "(or (and (<= X_0 0.5) (>= Y_0 1.6)) (and (>= Y_0 1.6) (>= Y_1 0.6)))"
    vnnlib_file([0, 0], [1, 1], 2, two)
    assert confirmed(*SPEC, "--complete", "true").verdicts == ["verified"]
    vnnlib_file([0, 0], [1, 1], 2, two.replace("0.6", "0.3"))
    assert check(*SPEC) == (1, ["refused"])
    assert confirmed(*SPEC, "--complete", "true").verdicts == ["unsafe"]


def test_a_missing_or_stale_certificate_is_no_pass(confirmed, check):
    with_samples(dense(), 2)
    assert check(*QUERY)[0] == 2
    assert confirmed(*QUERY, "--epsilon", "0.001").verdicts == ["verified"] * 2
    Path("proofs/1.cert").unlink()
    assert check(*QUERY, "--epsilon", "0.001") == (1, ["proved", "without a certificate"])
    assert confirmed(*QUERY, "--epsilon", "1").verdicts == ["unknown"] * 2


def test_a_verdict_without_a_certificate_is_taken_back(eran):
    """The property holds by less than the checker's rounding."""
    saved(chain([1], layer([[1]]), ("Tanh",)))
    vnnlib_file([0], [0.5], 1, f"(>= Y_0 {np.tanh(0.5) + 1e-12})")
    assert eran(*SPEC).verdicts == ["verified"]
    ran = eran(*SPEC, "--certificate", "proofs", "--results_file", "answer.txt")
    assert ran.verdicts == ["unknown"] and Path("answer.txt").read_text() == "unknown\n"
    assert "constraints do NOT hold for box 1 out of 1" in ran.lines


def test_a_far_sample_is_checked_before_its_certificate_is_written(eran):
    saved(chain([1], layer([[1]]), ("Tanh",), layer([[1], [0]])))
    np.savez("data.npz", x=[[1.0], [1e9]], y=[0, 0])
    ran = eran(*QUERY, "--data_scale", "raw", "--certificate", "proofs")
    assert ran.verdicts == ["verified", "unknown"] and "largest number" in ran.err


@pytest.mark.parametrize("way", ["bias", "gain"])
def test_large_hidden_values_are_checked_before_a_certificate_is_written(eran, way):
    """Each weight, the inputs and the outputs are of ordinary size."""
    layers = [layer([[1]], [1e9])] if way == "bias" else [layer([[100]]), ("Relu",)] * 4
    saved(chain([1], *layers, ("Tanh",), layer([[1], [0]])))
    np.savez("data.npz", x=[[0.5]], y=[0])
    ran = eran(*QUERY, "--certificate", "proofs")
    assert ran.verdicts == ["unknown"] and "largest number" in ran.err


VERSION_2 = """(vnnlib-version <2.0>)
(declare-network f (declare-input X real [1, 10]) (declare-output Y real [1, 3]))"""


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        *(
            ((*QUERY, *flags.split()), flags.split()[0])
            for flags in (
                *("--output_name y", "--input_shape 10", "--tolerance 0", "--quant_step 0.1"),
                *("--transform Rotation(0,1)", "--geometric", "--spatial", "--certified_radius"),
                *("--arithmetic float32", "--zonotope z.txt", "--output_constraints c.txt"),
            )
        ),
        *(
            ((*SPEC, *flags.split()), flags.split()[0])
            for flags in ("--lp_norm 2", "--feature_radii r.txt", "--threshold 0", "--epsilon 1")
        ),
        (("--netname", "net.onnx", "--input_box", "box.txt", "--lp_norm", "1"), "--lp_norm"),
        (("--netname", "net.onnx", "--input_box", "box.txt"), "--output_constraints"),
        (("--netname", "f=net.onnx", "--vnn_lib_spec", "two.vnnlib"), "VNN-LIB 2.0"),
        (("--netname", "net.onnx", "--vnn_lib_spec", "product.vnnlib"), "'*', 'Y_0', 'Y_1'"),
        (("--netname", "net.onnx", "--vnn_lib_spec", "joined.vnnlib"), "joins an input"),
        (("--netname", "softplus.onnx", *QUERY[2:]), "Softplus"),
        (("--netname", "softmax.onnx", *SPEC[2:]), "after a Softmax"),
        (("--netname", "net.tf", *QUERY[2:]), "only ONNX"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_out_of_scope_is_refused_by_name(refused, check, flags, words):
    with_samples(dense(), 1)
    for name in ("Softplus", "Softmax"):
        saved(chain([10], layer(np.eye(3, 10)), (name,)), f"{name.lower()}.onnx")
    written("net.tf", f"Affine\n{np.eye(3, 10).tolist()}\n[0, 0, 0]\n")
    written("two.vnnlib", VERSION_2)
    box = [0] * 10, [1] * 10
    box_file(*box)
    assertions = {"spec": "(>= Y_0 9)", "product": "(>= (* Y_0 Y_1) 9)", "joined": "(>= Y_0 X_0)"}
    for name, text in assertions.items():
        vnnlib_file(*box, 3, text, path=f"{name}.vnnlib")
    assert words in refused(*flags, "--certificate", "proofs")
    Path("proofs").mkdir()
    status, message = check(*flags)
    assert status == 2 and words in message


def test_the_api_writes_what_the_checker_confirms(check):
    loaded, x, labels = with_samples(dense("elu"))
    found = loaded.verify_samples(x, labels, "1/500", lp_norm=2, certificate="proofs")
    assert all(one.verdict == "verified" and one.slopes is None for one in found)
    assert check(*QUERY, "--epsilon", "1/500", "--lp_norm", "2") == (0, ["proved"] * 4)

    spec = vnnlib_file([0] * 10, [1] * 10, 3, "(>= Y_0 50)")
    assert loaded.verify_vnnlib(spec, certificate="proofs").verdict == "verified"
    assert check(*SPEC) == (0, ["proved"])

    box = x[0] - 0.001, x[0] + 0.001
    assert loaded.verify(*box, labels[0], certificate="box").verdict == "verified"
    case = Case(box, box, [[Condition({at: 1, labels[0]: -1})] for at in {0, 1, 2} - {labels[0]}])
    assert proof.check(reader.read("net.onnx"), [case], certificate.read("box/0.cert"))


def test_the_api_refuses_by_name(folder):
    loaded, x, labels = with_samples(model := dense())
    for keywords in ({"tolerance": 1}, {"transform": "Rotation(0,1)"}):
        with pytest.raises(InputError, match=f"do not cover {next(iter(keywords))}"):
            loaded.verify_samples(x, labels, 0, certificate="proofs", **keywords)
    with pytest.raises(InputError, match="arithmetic float32"):
        loaded.verify(x[0], x[0], 0, Settings(arithmetic="float32"), certificate="proofs")
    with pytest.raises(InputError, match=r"VNN-LIB 2\.0"):
        loaded.verify_vnnlib(written("two.vnnlib", VERSION_2), certificate="proofs")
    with pytest.raises(InputError, match="output_name"):
        eran_driver.load(model, output_name="gemm0_0").verify(x[0], x[0], 0, certificate="proofs")
    earlier = eran_driver.load("net.onnx")
    saved(dense(seed=1))
    with pytest.raises(InputError, match="has changed"):
        earlier.verify(x[0], x[0], 0, certificate="proofs")
    assert not Path("proofs").exists()


def test_a_sweep_checks_and_keeps_certificates(folder, check, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with_samples(dense("elu"))
    keys = {"networks": ["net.onnx"], "data": "data.npz", "radii": [0.001, 0.002], "ceiling": False}
    config = write_config(folder, **keys, certificates=[0.002])
    flags = "--certificate", "kept", "--numproc", "1"
    status, results = bench(config, folder / "out", *flags)
    assert status == 0 and "| net | 4 | 0 |" in capsys.readouterr().out
    assert [one["figures"].get("confirmed") for one in results["records"]] == [None, 4]
    shutil.move("kept/net/deeppoly/tight/0.002", "proofs")
    assert check(*QUERY, "--epsilon", "0.002") == (0, ["proved"] * 4)
    _, again = bench(config, folder / "out", *flags)
    assert again["provenance"]["tasks"] == {"run": 1, "reused": 1}
    with pytest.raises(InputError, match="do not cover tolerance"):
        bench(write_config(folder, **keys, certificates=True, tolerance=1), folder / "out")


def test_an_instance_has_its_certificate_checked(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    saved(dense("relu", (2, 6, 1)))
    vnnlib_file([0, 0], [1, 1], 1, "(>= Y_0 9)")
    written("instances.csv", "net.onnx,spec.vnnlib,60\n")
    config = write_config(folder, kind="instances", benchmarks=["instances.csv"], certificates=True)
    status, results = bench(config, folder / "out", "--numproc", "1")
    assert status == 0 and results["records"][0]["figures"]["confirmed"] == 1


def test_a_refused_certificate_fails_the_gate(folder, monkeypatch):
    with_samples(dense("elu"), 2)
    monkeypatch.setattr(writer, "write_bytes", lambda path, data, **_: path.write_bytes(data[:-1]))
    settings = {"num_tests": 2, "epsilon": 0.001, "certificates": True}
    sources = {"netname": Source.of(folder / "net.onnx"), "data": Source.of(folder / "data.npz")}
    (answer,) = sweep.run(settings, sources)
    record = Record({"network": "net"}, "", 0, answer.verdicts, 0, "", answer.figures, answer.note)
    (found,) = gate.judge(Results("sweep", "", {}, [record]), None)
    assert found.fails and found.detail.startswith("query 0 is verified, but refused")
