import gzip

import onnx
import pytest

from eran_driver.bench.plans.instances import read_instances
from eran_driver.errors import InputError
from tests.bench.support import bench, write_config
from tests.specs.queries import boxed, network, query

CLEAN = "a.onnx,p.vnnlib,60,unsat\nb.onnx,q.vnnlib,0.5,sat\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        "My instances\n,,,\n# note\n" + CLEAN.replace("\n", "\n\n"),
        "a.onnx;p.vnnlib;60;UNSAT\nb.onnx;q.vnnlib;0,5;Violated\n",
        CLEAN.replace(",", "\t"),
        '"a.onnx", "p.vnnlib", "60", holds\nb.onnx ,q.vnnlib,5e-1,sat,\n',
        "Timeout,Expected,ONNX,tools,VNNLIB\n60,unsat,a.onnx,3,p.vnnlib\n.5,sat,b.onnx,2,q.vnnlib\n",
    ],
)
def test_a_table_as_users_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())

    found = [
        (i.network, i.property, i.timeout, i.expected) for i in read_instances(tmp_path / "t.csv")
    ]

    assert found == [("a.onnx", "p.vnnlib", 60, "unsat"), ("b.onnx", "q.vnnlib", 0.5, "sat")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no instances"),
        ("a.onnx,p.vnnlib\n" + CLEAN, "line 1: expected a network, a property and a timeout"),
        (CLEAN + "a.onnx,p.vnnlib,nan", "line 3: the timeout 'nan'"),
        ("a.onnx,p.vnnlib,1 min", "line 1: the timeout '1 min'"),
        ("a.onnx;p.vnnlib;1,200", "decimals or thousands"),
        ("a.onnx;p.vnnlib;1.200", "decimals or thousands"),
        ("a.onnx,p.vnnlib,5,perhaps", "expected is 'perhaps'"),
        ("x,y,z\n" + CLEAN, "line 1: name the columns"),
    ],
)
def test_a_bad_table_is_refused_by_its_line(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_instances(tmp_path / "t.csv")


@pytest.fixture
def benchmark(tmp_path):
    """y = relu(x) on [-1, 1], which reaches 0.5 but not 2."""
    folder = tmp_path / "tiny"
    folder.mkdir()
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 13]> '
        "net (float[1, 1] x) => (float[1, 1] y) { y = Relu(x) }"
    )
    (folder / "net.onnx.gz").write_bytes(gzip.compress(model.SerializeToString()))
    (folder / "broken.onnx").write_text("not a network")
    for name, reach in (("holds", 2), ("fails", 0.5)):
        (folder / f"{name}.vnnlib").write_text(
            "(declare-const X_0 Real) (declare-const Y_0 Real) "
            f"(assert (>= X_0 -1)) (assert (<= X_0 1)) (assert (>= Y_0 {reach}))"
        )
    return folder


def test_instances_are_run_and_compared_with_what_is_expected(benchmark, tmp_path, capsys):
    table = "broken.onnx,holds.vnnlib,90\nnet.onnx,holds.vnnlib,90,{}\nnet.onnx,fails.vnnlib,20,sat"
    (benchmark / "instances.csv").write_text(table.format("unsat"))
    config = write_config(tmp_path, kind="instances", timeout=30, benchmarks=["$at/tiny", "gone"])
    flags = [f"--location=at={tmp_path}", "--only=tiny"]

    status, results = bench(config, tmp_path / "out", *flags)

    broken, holds, fails = results["records"]
    assert status == 0
    assert (broken["verdicts"], holds["verdicts"], fails["verdicts"]) == ("E", "V", "U")
    assert "broken.onnx" in broken["note"]
    assert (holds["figures"]["limit_s"], fails["figures"]["limit_s"]) == (30, 20)
    assert holds["figures"]["peak_mb"] > 1
    assert (tmp_path / "out/cactus.png").read_bytes().startswith(b"\x89PNG")

    (benchmark / "instances.csv").write_text(table.format("sat").partition("\n")[2])
    assert bench(config, tmp_path / "out", *flags)[0] == 1
    assert "verified, but sat is expected" in capsys.readouterr().err


def test_the_timeout_flag_takes_the_place_of_the_configs(benchmark, tmp_path, no_plots):
    (benchmark / "instances.csv").write_text("net.onnx,holds.vnnlib,90\n")
    config = write_config(tmp_path, kind="instances", timeout=30, benchmarks="tiny")

    status, results = bench(config, tmp_path / "out", "--timeout", "40.5")

    (record,) = results["records"]
    assert (status, record["verdicts"], record["figures"]["limit_s"]) == (0, "V", 40.5)


def test_an_instance_that_overruns_is_killed(benchmark, tmp_path, no_plots):
    (benchmark / "instances.csv").write_text("net.onnx,holds.vnnlib,0.001\n" * 2)
    config = write_config(tmp_path, kind="instances", grace=0.001, benchmarks="tiny")

    status, results = bench(config, tmp_path / "out")

    assert status == 0
    assert [(r["verdicts"], r["note"]) for r in results["records"]] == [
        ("T", "killed after 0.002 s")
    ] * 2


def test_a_table_of_2026_names_its_networks(benchmark, tmp_path, no_plots):
    folder = tmp_path / "pairs/2.0"
    folder.parent.mkdir()
    benchmark.rename(folder)
    both = network("f", [1], [1], "float32") + network("g", [1], [1], "float32", "(equal-to f)")
    text = query(both, *boxed("Xf", 1), *boxed("Xg", 1), "(> Yf[0] (+ Yg[0] 0.5))")
    (folder / "p.vnnlib").write_text(text)
    (folder / "instances.csv").write_text(
        "\"[('f', 'net.onnx'), ('g', 'net.onnx')]\",./p.vnnlib,100\n"
    )
    config = write_config(tmp_path, kind="instances", benchmarks="pairs/2.0")

    status, results = bench(config, tmp_path / "out", "--only=pairs-2.0")

    assert (status, [one["verdicts"] for one in results["records"]]) == (0, ["U"])
