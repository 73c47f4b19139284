"""Runs a model as its users do."""

from collections.abc import Callable
from typing import Any

import numpy as np

from elina_ext.graph import Floats
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto
from eran_driver.loaders.onnx.walk import STANDARD_DOMAINS, needed
from eran_driver.model import Runtime

# onnxruntime lags behind the onnx package. No supported operator has changed its meaning since
# these versions, so a newer model is also offered to it under their numbers.
_IR_VERSION = 10
_OPSETS = (24, 21)


def start(model: Any, feed: Any, shape: tuple[int, ...], batch: int) -> tuple[Runtime, list[str]]:
    """The runtime, and notes on it. A sample is the first of a fixed batch, and the rest is 0."""
    name, kind = feed.name, proto.dtype(feed.type.tensor_type.elem_type)
    _trim(model, name, feed.type.tensor_type.elem_type)

    def runner(session: Any) -> Runtime:
        def one(point: Floats) -> Floats:
            given = np.zeros((batch, point.size), kind)
            with np.errstate(all="ignore"):
                given[0] = point
                outputs = session.run(None, {name: given.reshape(shape)})
            return np.concatenate([np.reshape(part, (batch, -1))[0] for part in outputs])

        one(np.zeros(int(np.prod(shape)) // batch))
        return lambda points: np.array([one(point) for point in points], dtype=np.float64)

    try:
        return _onnxruntime(model, runner), []
    except Exception as error:  # onnxruntime's errors share no narrower base
        complaint = " ".join(str(error).split())[:300]
    try:
        from onnx.reference import ReferenceEvaluator

        run = runner(ReferenceEvaluator(model.SerializeToString()))
    except Exception:
        raise Unsupported(
            f"onnxruntime cannot run it, so the import cannot be checked: {complaint}"
        ) from None
    return run, [f"onnx's reference evaluator stands in for onnxruntime, which says: {complaint}"]


def _trim(model: Any, feed: str, kind: int) -> None:
    """Leaves only what the outputs need, with the weights no longer listed as inputs."""
    graph = model.graph
    nodes, _ = needed(graph.node, [output.name for output in graph.output])
    kept = [node.SerializeToString() for node in nodes]
    del graph.node[:]
    for data in kept:
        node = graph.node.add()
        node.ParseFromString(data)
        if node.op_type == "Erfc":
            _spell_erfc(graph, node, kind)
    for place in reversed(range(len(graph.input))):
        if graph.input[place].name != feed:
            del graph.input[place]
    model.ir_version = min(max(model.ir_version, 4), _IR_VERSION)


def _spell_erfc(graph: Any, node: Any, kind: int) -> None:
    """tf2onnx leaves TensorFlow's Erfc in a GELU, and ONNX has no such operator."""
    result = node.output[0]
    one, erf = f"{result}/spelt/one", f"{result}/spelt/erf"
    graph.initializer.add(
        name=one, data_type=kind, raw_data=np.ones(1, proto.dtype(kind)).tobytes()
    )
    node.op_type, node.output[0] = "Erf", erf
    graph.node.add(op_type="Sub", input=[one, erf], output=[result])


def _onnxruntime(model: Any, runner: Callable[[Any], Runtime]) -> Runtime:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    standard = next(entry for entry in model.opset_import if entry.domain in STANDARD_DOMAINS)
    stated = standard.version
    older = [version for version in _OPSETS if version < stated]
    while True:
        try:
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0
            )
            return runner(session)
        except Exception:
            standard.version = older[0] if older else stated
            if not older:
                raise
            del older[0]
