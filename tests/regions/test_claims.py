"""Networks with one output, and regression."""

import sys

import numpy as np
import pytest

import eran_driver
from eran_driver import InputError, Settings
from tests.bench.support import bench, verdicts, write_config
from tests.driver.support import chain, dense, random_network, run_on_runtime, saved, written

RAW = "--data_scale", "raw", "--attack"


def difference(*tail):
    return "--netname", saved(chain([2], dense([[1, -1]]), *tail))


@pytest.mark.parametrize("tail", [(), (("Sigmoid",),)], ids=["logit", "sigmoid"])
def test_one_output_is_compared_with_its_usual_threshold(eran, tail):
    data = written("a.csv", "1,0.5,0\n0,0,0.5\n1,0.1,0\n0,0,0.1\n0,0.5,0\n1,0.5,0.5\n")

    ran = eran(*difference(*tail), "--data", data, *RAW, "--epsilon", 0.1)

    assert ran.verdicts == 2 * ["verified"] + 2 * ["unsafe"] + 2 * ["misclassified"]
    assert [line["predicted"] for line in ran.records] == [1, 0, 1, 0, 1, 0]
    assert ran.records[0]["margin"] == pytest.approx(0.0744 if tail else 0.3, abs=1e-4)
    assert "img 3 Verified unsafe against label  1 correct label  0" in ran.lines


def test_a_tie_with_the_threshold_is_class_0():
    network = eran_driver.load(chain([1], dense([[1]])))

    def verdicts(threshold):
        asked = [[0.75], [0.25]], [1, 0], 0.25, Settings(attack=True)
        return [one.verdict for one in network.verify_samples(*asked, threshold=threshold)]

    assert verdicts(0.5) == ["unsafe", "verified"]
    assert verdicts("0.49999999999999999999")[1] != "verified"
    assert verdicts("0.50000000000000000001") == ["unsafe", "verified"]


def test_text_labels_serve_one_output(eran):
    data = written("a.csv", "u,v,label\n0.5,0,yes\n0,0.5,no\n")
    assert eran(*difference(), "--data", data, "--threshold=-1/4").verdicts == ["verified"] * 2


@pytest.mark.parametrize(
    "table",
    [
        "2.5,1.5\n",
        "-17.25,2.5,1.5\n",
        "u,v\n2.5,1.5\n",
        ",u,v,target\n0,2.5,1.5,-17.25\n",
        "u;v\n2,5;1,5\n",
    ],
)
def test_a_table_for_regression_may_have_targets_or_not(eran, table):
    flags = *difference(), "--data", written("a.csv", table), *RAW, "--epsilon", 0.125

    (line,) = eran(*flags, "--tolerance", 0.2501).records
    broken = eran(*flags, "--tolerance", 0.2499)

    assert line["verdict"] == "verified" and "label" not in line
    assert [*line["lower"], *line["upper"]] == pytest.approx([0.75, 1.25], abs=1e-5)
    assert "img 0 Verified unsafe" in broken.lines


@pytest.mark.parametrize("targets", [{}, {"y": [[0.5, -3.5]]}])
def test_arrays_for_regression_may_have_targets_or_not(eran, targets):
    np.savez("a.npz", x=[[2.5, 1.5]], **targets)
    flags = "--data", "a.npz", "--tolerance", "1/4", "--certified_radius"
    (line,) = eran(*difference(), *flags).records
    assert (line["proved_radius"], line["broken_radius"]) == (0.124, 0.126)


@pytest.mark.parametrize("tail", [(), (("Softmax",),)], ids=["plain", "softmax"])
@pytest.mark.parametrize("arithmetic", ["real", "float32"])
def test_a_tolerance_is_decided_near_the_true_change(tail, arithmetic):
    model = random_network(2, (2, 8, 8, 3), "Tanh", tail)
    network, centre = eran_driver.load(model), np.array([0.25, 0.5])
    grid = centre + np.mgrid[-1:1:41j, -1:1:41j].reshape(2, -1).T / 2
    change = abs(network.evaluate(grid) - network.evaluate([centre])).max()
    asked = [centre], None, 0.5, Settings(complete=True, timeout=20, arithmetic=arithmetic)

    def result(share):
        return network.verify_samples(*asked, clip=False, tolerance=change * share)[0]

    proof, failure = result(1.01), result(0.99)
    assert (proof.verdict, failure.verdict) == ("verified", "unsafe") and proof.margin >= 0
    ends = run_on_runtime(model, [centre, failure.counterexample])
    assert abs(ends[1] - ends[0])[list(failure.unproved)].max() > change * 0.99


def test_an_output_that_is_undefined_at_the_sample_is_unknown():
    network = eran_driver.load(chain([1], ("Log",)))
    asked = [[-1.0], [1.0]], None, 0.01, Settings(complete=True, timeout=0.2)
    results = network.verify_samples(*asked, clip=False, tolerance=1)
    assert [one.verdict for one in results] == ["unknown", "verified"]


def test_a_question_that_does_not_fit_is_refused(refused):
    flags = "--data", written("a.csv", "2,0.5,0\n")
    assert "classes are 0 to 1" in refused(*difference(), *flags)
    assert "drop one" in refused(*difference(), *flags, "--threshold", 0, "--tolerance", 1)
    assert "several outputs" in refused(*difference(), *flags, "--target", written("t.csv", "0\n"))
    table = "--data", written("b.csv", "u,v,price\n0.5,0.5,1.5\n"), "--tolerance", 1
    assert "name it `target`" in refused(*difference(), *table)
    wide = saved(chain([2], dense(np.ones((3, 2)))))
    assert "this one has 3" in refused("--netname", wide, *flags, "--threshold", 0)
    with pytest.raises(InputError, match="give labels"):
        eran_driver.load(wide).verify_samples([[0, 0]], None, 0)


def test_a_sweep_asks_each_kind_of_question(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    saved(chain([2], dense([[3, 4]])))
    written("a.csv", "1,0.25,0.25\n")
    written("radii.txt", "1\n0.0\n")
    kinds = {
        "box": "lp_norm = inf",
        "round": "lp_norm = 2",
        "sharp": "lp_norm = 1",
        "one": "feature_radii = 'radii.txt'",
        "high": "threshold = 1.5",
        "steady": "tolerance = '5/2'",
    }
    entries = (
        f"[[networks]]\npath = 'net.onnx'\nname = '{k}'\n{own}\n" for k, own in kinds.items()
    )
    keys = {"data": "a.csv", "data_scale": "raw", "domains": "crown_ibp"}
    config = write_config(folder, **keys, radii=[0.2, 0.3, 0.4, 0.55], raw="".join(entries))

    status, results = bench(config, folder / "out", "--numproc", 1)

    lines = {}
    for (name, domain, *_), letter in verdicts(results).items():
        lines[name, domain] = lines.get((name, domain), "") + letter
    proofs = {"box": 1, "round": 2, "sharp": 3, "one": 4, "high": 0, "steady": 2}
    assert status == 0 and len({record["question"] for record in results["records"]}) == 24
    for name, count in proofs.items():
        assert lines.pop((name, "crown_ibp")) == "V" * count + "?" * (4 - count)
        assert lines.pop((name, "attack")) == "?" * count + "U" * (4 - count)
