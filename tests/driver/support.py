"""Small networks and files for the driver's tests."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from tests.loaders.graphs import Graph

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "tests" / "data" / "samples"
ELU = "mnist_5x100_elu.onnx"
MAIN_JOB = ("--netname", ELU, "--dataset", "mnist", "--epsilon", "0.015")
UNNORMALISED = ("--mean", "0", "--std", "1")


def reference_network(name):
    if name == "elu":
        return ROOT / "eran_driver" / "data" / ELU
    return ROOT / "configs" / "nets" / f"mnist_5x100_{name}.onnx"


def chain(shape, *steps):
    """A model of steps (operator, constants..., attributes), each reading the one before it.

    A string among the constants names a tensor: "x", or "t0" for the first step's output.
    """
    g, current = Graph([1, *shape], opset=17), "x"
    for at, (operator, *rest) in enumerate(steps):
        attributes = rest.pop() if rest and isinstance(rest[-1], dict) else {}
        g.node(operator, [current, *rest], [f"t{at}"], **attributes)
        current = f"t{at}"
    return onnx.shape_inference.infer_shapes(g.model(current, ir_version=8))


def saved(model, path="net.onnx"):
    onnx.save(model, path)
    return path


def dense(weights, bias=None):
    """A step for `chain`: weights is [outputs, inputs]."""
    weights = np.asarray(weights, dtype=np.float32)
    bias = np.zeros(len(weights)) if bias is None else np.asarray(bias, dtype=np.float32)
    return "Gemm", weights, bias, {"transB": 1}


def random_network(seed, sizes=(4, 12, 12, 3), activation="Elu", tail=()):
    random, steps = np.random.default_rng(seed), []
    for inputs, outputs in pairwise(sizes):
        weights = random.normal(size=(outputs, inputs)) * 1.5 / np.sqrt(inputs)
        steps += [dense(weights, random.normal(size=outputs) / 4), (activation,)]
    return chain([sizes[0]], *steps[:-1], *tail)


def run_on_runtime(model, points):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source)
    given = session.get_inputs()[-1]
    shape = [length if isinstance(length, int) else 1 for length in given.shape]
    feeds = ({given.name: np.float32(point).reshape(shape)} for point in points)
    return np.array([session.run(None, feed)[0].ravel() for feed in feeds], dtype=np.float64)


def written(path, text):
    Path(path).write_bytes(text.encode())
    return path


def box_file(lower, upper, path="box.txt"):
    ends = zip(np.ravel(lower).tolist(), np.ravel(upper).tolist(), strict=True)
    return written(path, "".join(f"[{low}, {high}]\n" for low, high in ends))


def vnnlib_file(lower, upper, outputs, *assertions, path="spec.vnnlib"):
    lines = [f"(declare-const X_{at} Real)" for at in range(len(lower))]
    lines += [f"(declare-const Y_{at} Real)" for at in range(outputs)]
    for at, (low, high) in enumerate(zip(lower, upper, strict=True)):
        lines += [f"(assert (>= X_{at} {low}))", f"(assert (<= X_{at} {high}))"]
    return written(path, "\n".join([*lines, *(f"(assert {text})" for text in assertions)]))
