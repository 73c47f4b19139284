"""Runs a model that onnxruntime cannot take whole, one node at a time.

onnxruntime lacks many float64 kernels, and most before opset 7. The onnx package's reference
evaluator has them all, but misreads old BatchNormalizations and Softmaxes, and several pools. So
each node goes to onnxruntime if it can, and only the rest to the reference.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import opsets
from eran_driver.loaders.onnx.arithmetic import FIRST_SELU
from eran_driver.loaders.onnx.walk import label_of, reads

Values = dict[str, Any]
Step = Callable[[Values], Sequence[Any]]

_POOLS = ("MaxPool", "AveragePool", "GlobalMaxPool")
_POOL_OPSET = 19
"""Its pools have every attribute of the earlier ones, and mean the same by them."""


class Stepwise:
    """Has the `run` of a session. `open_session` makes onnxruntime's for a model."""

    def __init__(self, model: Any, open_session: Callable[[Any], Any]) -> None:
        self._model = onnx.ModelProto.FromString(model.SerializeToString())
        self._open = open_session
        self._weights = {w.name: numpy_helper.to_array(w) for w in self._model.graph.initializer}
        self._steps: dict[int, Step] = {}

    def run(self, names: Sequence[str], feed: Mapping[str, Any]) -> list[Any]:
        values = self._weights | dict(feed)
        for place, node in enumerate(self._model.graph.node):
            given = {name: values[name] for name in reads(node) if name in values}
            if place in self._steps:
                results = self._steps[place](given)
            else:
                self._steps[place], results = self._first_that_runs(node, given)
            values.update(zip(filter(None, node.output), results, strict=True))
        return [values[name] for name in names]

    def _first_that_runs(self, node: Any, given: Values) -> tuple[Step, Sequence[Any]]:
        complaints = []
        for make in self._ways(node):
            try:
                step = make(node, given)
                return step, step(given)
            except Exception as error:  # Neither runtime's errors share a narrower base.
                complaints.append(" ".join(str(error).split())[:300])
        raise Unsupported(
            f"{label_of(node)}: onnxruntime cannot run it, so the import cannot be checked: "
            + complaints[0]
        )

    def _ways(self, node: Any) -> Iterator[Callable[[Any, Values], Step]]:
        yield self._on_onnxruntime
        pool = node.op_type in _POOLS
        yield self._in_float32 if pool else self._on_reference
        yield self._on_reference if pool else self._in_float32

    def _on_onnxruntime(self, node: Any, given: Values) -> Step:
        session = self._open(self._alone(node, given))
        return lambda values: session.run(None, values)

    def _on_reference(self, node: Any, given: Values) -> Step:
        evaluator = ReferenceEvaluator(self._alone(node, given))
        return lambda values: [_as_value(part) for part in evaluator.run(None, values)]

    def _in_float32(self, node: Any, given: Values) -> Step:
        def narrowed(values: Values) -> Values:
            return {name: _retyped(part, np.float64, np.float32) for name, part in values.items()}

        if not any(part.dtype == np.float64 for part in given.values()):
            raise TypeError("it has no float64 input")
        step = self._on_onnxruntime(node, narrowed(given))
        return lambda values: [_retyped(r, np.float32, np.float64) for r in step(narrowed(values))]

    def _alone(self, node: Any, given: Values) -> Any:
        """A model of this node."""
        inputs = [_described(name, value) for name, value in given.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in filter(None, node.output)]
        model = helper.make_model(
            helper.make_graph([node], "step", inputs, outputs),
            ir_version=self._model.ir_version,
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
        )
        if node.op_type == "Selu" and opsets.imported(model) < 6:
            # The reference knows only the newest defaults.
            stated = model.graph.node[0].attribute
            missing = FIRST_SELU.keys() - {attribute.name for attribute in stated}
            stated.extend(helper.make_attribute(key, FIRST_SELU[key]) for key in missing)
        for entry in model.opset_import:
            if entry.domain in opsets.STANDARD_DOMAINS and node.op_type in _POOLS:
                entry.version = max(entry.version, _POOL_OPSET)
        return model


def _described(name: str, value: Any) -> Any:
    if isinstance(value, list):
        kind = helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return helper.make_tensor_sequence_value_info(name, kind, None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)


def _as_value(result: Any) -> Any:
    return result if isinstance(result, list) else np.asarray(result)


def _retyped(array: Any, old: type, new: type) -> Any:
    return array.astype(new) if array.dtype == old else array
