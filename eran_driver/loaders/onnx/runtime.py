"""Runs a model as its users do."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from elina_ext.graph import Floats
from eran_driver.loaders.build import Tap
from eran_driver.loaders.feeds import Feed
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto
from eran_driver.loaders.onnx.opsets import STANDARD_DOMAINS
from eran_driver.loaders.onnx.walk import needed
from eran_driver.model import Runtime, Trace, Traced

# onnxruntime lags behind the onnx package. No supported operator has changed its meaning since
# these versions, so a newer model is also offered to it under their numbers.
_IR_VERSION = 10
_OPSETS = (24, 21)
_FED_WEIGHTS = 2**21
"""A weight this large is fed to each run, since a session would copy it three times."""


def start(
    model: Any, feeds: Sequence[Feed], batch: int, taps: Mapping[str, Tap], *, indexed: bool
) -> tuple[Runtime, list[str]]:
    """The runtime, and notes on it. A sample is the first of a fixed batch, and the rest is 0.

    A model that is `indexed` by its inputs gives NaN where it fails.
    """
    doubles = any(feed.dtype == np.float64 for feed in feeds)
    _trim(model, {feed.name for feed in feeds}, proto.DOUBLE if doubles else proto.FLOAT)
    ends = [output.name for output in model.graph.output]
    for hidden in taps:
        if hidden not in ends:
            model.graph.output.add(name=hidden)

    weights = _as_inputs(model.graph)

    def runner(session: Any) -> Runtime:
        blanks: dict[str, Any] = {}

        def fetch(points: Floats, names: list[str]) -> dict[str, list[Any]]:
            found: dict[str, list[Any]] = {key: [] for key in names}
            for point in points:
                try:
                    with np.errstate(all="ignore"):
                        given = {feed.name: feed.given(point, batch) for feed in feeds}
                        values = session.run(list(found), given | weights)
                except Exception:  # An index out of range: the model has no value there.
                    if not blanks:
                        raise
                    values = [blanks[key] for key in found]
                for key, value in zip(found, values, strict=True):
                    cut_short = key in blanks and blanks[key].shape != np.shape(value)
                    found[key].append(blanks[key] if cut_short else np.asarray(value))
            return found

        def joined(found: dict[str, list[Any]], count: int) -> Floats:
            parts = [np.reshape(found[end], (count, batch, -1))[:, 0] for end in ends]
            return np.concatenate(parts, axis=1, dtype=np.float64)

        def trace(points: Floats) -> Trace:
            found = fetch(points, [*ends, *taps])
            hidden = {}
            for key, tap in taps.items():
                if batch == 1:
                    hidden[tap.node] = tap.neurons(found[key])
                elif _has_batch_first(found[key][0].shape, tap.index.shape, batch):
                    hidden[tap.node] = tap.neurons([value[0] for value in found[key]])
            return Trace(hidden, joined(found, len(points)))

        first = fetch(np.zeros((1, feeds[-1].places.stop)), [*ends, *taps] if indexed else ends)
        if indexed:
            blanks.update({key: np.full(value.shape, np.nan) for key, (value,) in first.items()})
        return Traced(lambda points: joined(fetch(points, ends), len(points)), trace)

    try:
        return runner(_session(model)), []
    except Exception as error:  # onnxruntime's errors share no narrower base
        complaint = " ".join(str(error).split())[:300]
    from eran_driver.loaders.onnx.stepwise import Stepwise

    try:
        run = runner(Stepwise(model, _session))
    except Unsupported:
        raise
    except Exception:  # The onnx package, on a damaged weight that no node reads.
        raise Unsupported(
            f"onnxruntime cannot run it, so the import cannot be checked: {complaint}"
        ) from None
    return run, [
        "it is checked node by node, and onnx's reference evaluator stands in where needed for "
        f"onnxruntime, which says: {complaint}"
    ]


def values_at(model: Any, given: Mapping[str, Any]) -> list[Any]:
    """The outputs in one run of a model that is otherwise left alone."""
    model = proto.copied(model)
    model.ir_version = min(max(model.ir_version, 4), _IR_VERSION)
    try:
        return list(_session(model).run(None, given))
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise Unsupported(
            f"onnxruntime cannot run it: {' '.join(str(error).split())[:300]}"
        ) from None


def _has_batch_first(theirs: tuple[int, ...], ours: tuple[int, ...], batch: int) -> bool:
    return ours[:1] == (1,) and theirs == (batch, *ours[1:])


def _trim(model: Any, feeds: set[str], kind: int) -> None:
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
        if graph.input[place].name not in feeds:
            del graph.input[place]
    model.ir_version = min(max(model.ir_version, 4), _IR_VERSION)


def _as_inputs(graph: Any) -> dict[str, Any]:
    """Turns the largest float32 weights into inputs, and returns their values."""
    values = {}
    for place, weight in reversed(list(enumerate(graph.initializer))):
        if weight.data_type == proto.FLOAT and prod(weight.dims) >= _FED_WEIGHTS:
            try:
                values[weight.name] = proto.array(weight)
            except Unsupported:  # It is damaged, and no node reads it.
                continue
            kind = graph.input.add(name=weight.name).type.tensor_type
            kind.elem_type = proto.FLOAT
            for length in weight.dims:
                kind.shape.dim.add(dim_value=length)
            del graph.initializer[place]
    return values


def _spell_erfc(graph: Any, node: Any, kind: int) -> None:
    """tf2onnx leaves TensorFlow's Erfc in a GELU, and ONNX has no such operator."""
    result = node.output[0]
    one, erf = f"{result}/spelt/one", f"{result}/spelt/erf"
    graph.initializer.add(
        name=one, data_type=kind, raw_data=np.ones(1, proto.dtype(kind)).tobytes()
    )
    node.op_type, node.output[0] = "Erf", erf
    graph.node.add(op_type="Sub", input=[one, erf], output=[result])


def _session(model: Any) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    standard = next(entry for entry in model.opset_import if entry.domain in STANDARD_DOMAINS)
    stated = standard.version
    version, *older = stated, *(version for version in _OPSETS if version < stated)
    while True:
        standard.version = version
        try:
            return onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0
            )
        except Exception:
            if not older:
                raise
        finally:
            standard.version = stated
        version = older.pop(0)
