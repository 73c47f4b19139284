"""Upstream's recorded runs: we prove all that it proves, and say so in the same lines."""

import json
import re

import numpy as np
import pytest

from tests.driver.support import SAMPLES

CASES = json.loads((SAMPLES / "expected.json").read_text())["cases"]
PROGRESS = re.compile(
    r"progress: \d+/(\d+|None), correct:  \d+/\d+, verified: \d+/\d+, unsafe: \d+/\d+,  "
    r"time: \d+\.\d{3}; \d+\.\d{3}; \d+\.\d{3}"
)


def cases(*, images):
    chosen = [case for case in CASES if ("images" in case) == images and case["name"] != "vnnlib"]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


def numbers(line):
    return [json.loads(found) for found in re.findall(r"\[.*?\]", line)]


@cases(images=True)
def test_images(case, eran, request):
    if "cifar10" in case["flags"]:
        request.getfixturevalue("cifar")
    if case["flags"][1].endswith((".pb", ".meta")):
        pytest.importorskip("tensorflow")
    ran = eran(*case["flags"])

    blocks = re.findall(r"^concrete .*?^progress[^\n]*", ran.out, re.M | re.S)
    assert len(blocks) == len(case["images"])
    for block, theirs, record in zip(blocks, case["images"], ran.records, strict=True):
        concrete, *bounds, verdict, progress = block.splitlines()
        assert PROGRESS.fullmatch(progress)
        assert np.allclose(numbers(concrete)[0], theirs["concrete"], rtol=0, atol=1e-4)
        index, label, wanted = theirs["index"], record["label"], theirs["verdict"]
        if wanted.endswith("Failed"):
            assert verdict in (wanted, f"img {index} Verified {label}")
        elif "unsafe" in wanted:
            assert re.fullmatch(
                re.sub(r"against label  \d", r"against label  \\d", wanted), verdict
            )
        elif "MILP" in wanted:
            assert verdict in (wanted, f"img {index} Verified {label}")
        else:
            assert verdict == wanted
        if record["verdict"] == "misclassified":
            assert not bounds
        else:
            assert re.fullmatch(r"nlb  \[.*\]  nub  \[.*\] adv labels  (None|\[.*\])", bounds[0])
            assert numbers(bounds[0])[:2] == [record["lower"], record["upper"]]

    correct = case["result_lines"][0].split()[-1]
    assert ran.lines[-1] == f"analysis precision  {ran.verdicts.count('verified')} /  {correct}"


@cases(images=False)
def test_specifications(case, eran):
    ran = eran(*case["flags"])
    told = [line for line in ran.lines if line.startswith(("constraints", "AcasXu", "Verified"))]
    assert told == case["result_lines"]
    if "nlb" in case:
        assert np.allclose(numbers(ran.out)[-2:], [case["nlb"], case["nub"]], rtol=0, atol=1e-4)


def test_a_users_script_can_split_the_progress_line(eran):
    ran = eran("--netname", "mnist_relu.tf", "--dataset", "mnist", "--num_tests", 3)
    last = [line for line in ran.lines if line.startswith("progress")][-1]
    fields = dict(field.strip().split(":") for field in last.split(","))
    assert fields["verified"] == " 3/3"
    assert len([float(time) for time in fields["time"].split(";")]) == 3


def test_the_header(eran):
    ran = eran("--netname", "mnist_subdiv.onnx", "--dataset", "mnist", "--num_tests", 1)
    start = next(at for at, line in enumerate(ran.lines) if line.startswith("netname  "))
    assert ran.lines[0].startswith("{'") and ran.lines[start - 1].endswith("}")
    assert ran.lines[start + 1 : start + 5] == [
        "Mean of [0.125] extracted from network",
        "Std of [0.5] extracted from network",
        "This network has 16 neurons.",
        "Only the first 100 samples are available.",
    ]
