"""Awkward random graphs against onnxruntime, with its fusions and its flushing off and on.

For a longer run: ERAN_AWKWARD_GRAPHS=20000 pytest tests/loaders/test_differential.py
"""

import os
import re
import warnings

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import eran_driver
from eran_driver import Settings
from eran_driver.errors import InputError
from tests.engine.test_process import ENVIRONMENTS, environment, on_x86_linux
from tests.loaders.awkward_graphs import AwkwardGraph

COUNT = int(os.environ.get("ERAN_AWKWARD_GRAPHS", "200"))
BATCH = 50
LEVELS = onnxruntime.GraphOptimizationLevel
FLOAT32 = Settings(arithmetic="float32", threads=1)
PERMITTED = [
    "onnxruntime and the standard",
    "is lost in the rounding",
    "lies at a step",
    "a weight is not finite",
    "divides by zero",
    "overflows, underflows or cancels",
    "lies wholly in the padding",
    "does not fit an axis",
    "cannot be analysed with the parameters",
]
"""Refusals by name that these graphs earn. A disagreement with the runtime is never one."""


def runs_of(source, points):
    """[point, output] for each way of running. Some kernels are missing, and some fusions fail."""
    kind = helper.tensor_dtype_to_np_dtype(source.graph.input[0].type.tensor_type.elem_type)
    found, given = [], points.astype(kind)
    for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL):
        for bits in (0, ENVIRONMENTS["flushing"]):
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 4
            options.graph_optimization_level = level
            with environment(bits):
                try:
                    session = onnxruntime.InferenceSession(source.SerializeToString(), options)
                except Exception:  # onnxruntime's errors share no narrower base
                    assert kind == np.float64 or level == LEVELS.ORT_ENABLE_ALL
                    continue
                shape = session.get_inputs()[0].shape
                found.append([session.run(None, {"x": x.reshape(shape)})[0] for x in given])
    return [np.reshape(run, (len(points), -1)).astype(np.float64) for run in found]


def outcome(seed):
    """How far the graph got, if nothing is wrong with it."""
    graph = AwkwardGraph(seed)
    source = graph.build()
    try:
        with warnings.catch_warnings(action="ignore"):
            network = eran_driver.load(source)
    except InputError as error:
        causes = str(error).split("\n")[1:] or [str(error)]
        assert all(re.search("|".join(PERMITTED), cause) for cause in causes), str(error)
        return "refused"
    lower, upper, points = graph.region()
    boxes = [(lower, upper), *((point, point) for point in points[:2])]
    ends = [network.layer_bounds(*box, FLOAT32)[-1] for box in boxes]
    runs = np.array([*runs_of(source, points), network._model.runtime(points)])
    for bounds, values in zip(ends, [runs, runs[:, 0], runs[:, 1]], strict=True):
        inside = (bounds.lower <= values) & (values <= bounds.upper)
        assert (inside | (bounds.upper - bounds.lower == np.inf)).all(), "outside the bounds"
    if not np.isfinite([ends[0].lower, ends[0].upper]).all():
        return "unbounded"

    # The claims that the extreme runs just break, for the search to try.
    row = np.eye(network.outputs)[seed % network.outputs]
    search = Settings(arithmetic="float32", domain="refinepoly", threads=1)
    for sign in (1, -1):
        claim = [[(sign * row, -(sign * runs @ row).min())]]
        assert network.verify(lower, upper, claim, search).verdict != "verified", "a false proof"
    width = (ends[1].upper - ends[1].lower).max()
    return "tight" if width <= 1e-3 * np.abs(runs).max() else "bounded"


@on_x86_linux
@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
def test_no_runtime_leaves_the_float32_bounds_of_an_import(first):
    outcomes, faults = [], {}
    for seed in range(first, first + BATCH):
        try:
            outcomes.append(outcome(seed))
        except (AssertionError, InputError) as error:
            faults[seed] = str(error)
    assert faults == {}
    # Only bounds that are tight at a point can show a wrong import.
    assert outcomes.count("tight") >= BATCH // 3
