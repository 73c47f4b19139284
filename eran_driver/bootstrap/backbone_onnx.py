"""Backbones in ONNX files."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from eran_driver.bootstrap.backbone import Backbone, Heads, Normalisation, no_such_layer
from eran_driver.bootstrap.solver import Floats
from eran_driver.errors import InputError

_CHANNELS_FIRST = ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool")


class OnnxBackbone(Backbone):
    """`layer` names a tensor or a node."""

    suffix = ".onnx"

    def __init__(
        self,
        path: Path,
        layer: str | None,
        normalisation: Normalisation | None = None,
        threads: int | None = None,
        model: onnx.ModelProto | None = None,
    ) -> None:
        """With a `model`, the path is only its name in messages."""
        self._threads = threads
        try:
            self._model = _cut(model or onnx.load(path, format="protobuf"), path, layer)
            self._read_input(path)
            self._channels_first = _ends_channels_first(self._model.graph)
            if normalisation is not None:
                self._prepend(self._model.graph, *normalisation)
            self._start()
        except InputError:
            raise
        except Exception as error:  # Neither library has a base class for its errors.
            raise InputError(f"{path}: is not a usable ONNX model ({error})") from None

    def _read_input(self, path: Path) -> None:
        graph = self._model.graph
        inputs = [value.type.tensor_type for value in graph.input]
        if [each.elem_type for each in inputs] != [onnx.TensorProto.FLOAT] or (
            len(inputs[0].shape.dim) < 2
        ):
            raise InputError(f"{path}: a backbone has one float32 input, with a batch axis first")
        self._input: str = graph.input[0].name
        sizes = (axis.dim_value if axis.dim_value > 0 else None for axis in inputs[0].shape.dim)
        self._batch, *rest = sizes
        self.input_shape = tuple(rest)

    def _prepend(self, graph: onnx.GraphProto, mean: Any, std: Any) -> None:
        """Inside the graph, the normalisation is saved, exported and proved with the rest."""
        flow, self._input = self._input, f"{self._input}/pixels"
        graph.input[0].name, centred = self._input, f"{flow}/centred"
        steps = [("Div", centred, flow, "std", std), ("Sub", self._input, centred, "mean", mean)]
        for operator, source, result, name, values in steps:
            operand = numpy_helper.from_array(self._per_channel(name, values), f"{flow}/{name}")
            graph.initializer.append(operand)
            graph.node.insert(0, helper.make_node(operator, [source, operand.name], [result]))

    def _start(self) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = self._threads or 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(self._model.SerializeToString(), options)

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled or copied."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    def digest(self) -> str:
        return hashlib.sha256(self._model.SerializeToString()).hexdigest()

    def _run(self, inputs: Floats) -> Floats:
        size = self._batch or len(inputs)
        parts = []
        for start in range(0, len(inputs), size):
            batch = np.resize(inputs[start : start + size], (size, *inputs.shape[1:]))
            try:
                parts.append(self._session.run(None, {self._input: batch})[0])
            except Exception as error:
                raise InputError(f"the backbone fails on these images ({error})") from None
            if parts[-1].shape[:1] != (size,):
                raise InputError("the backbone's layer has no batch axis; name another layer")
        output = np.concatenate(parts)[: len(inputs)]
        return output.transpose(0, 2, 3, 1) if output.ndim == 4 and self._channels_first else output

    def write(self, path: Path, image: tuple[int, ...], heads: Heads | None = None) -> None:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        example = self.arrange(np.zeros((1, *image), np.float32))
        given = next(value for value in model.graph.input if value.name == self._input)
        for axis, size in zip(given.type.tensor_type.shape.dim[1:], example.shape[1:], strict=True):
            axis.dim_value = size
        if heads is not None:
            self._append(model.graph, heads)
        onnx.save(model, path, format="protobuf")

    def _append(self, graph: onnx.GraphProto, heads: Heads) -> None:
        mean, weights = heads.mean, heads.weights
        if self._channels_first:
            mean, weights = mean.T, weights.transpose(0, 2, 1)
        steps = {
            "Sub": mean.ravel(),
            "Mul": heads.scale,
            "MatMul": weights.reshape(len(weights), -1).T,
            "Add": heads.bias,
        }
        flow = "replicates/Flatten"
        graph.node.append(helper.make_node("Flatten", [graph.output[0].name], [flow], flow))
        for operator, operand in steps.items():
            name = f"replicates/{operator}"
            graph.initializer.append(numpy_helper.from_array(operand, f"{name}/operand"))
            graph.node.append(helper.make_node(operator, [flow, f"{name}/operand"], [name], name))
            flow = name
        shape = [self._batch, len(weights)]
        graph.output[0].CopyFrom(helper.make_tensor_value_info(flow, onnx.TensorProto.FLOAT, shape))


def _cut(model: onnx.ModelProto, path: Path, layer: str | None) -> onnx.ModelProto:
    graph = model.graph
    computed = [node for node in graph.node if node.op_type != "Constant"]
    tensors = {node.name: node.output[0] for node in computed}
    tensors |= {name: name for node in computed for name in node.output}
    if layer is None:
        layer = graph.output[0].name
    if not layer or layer not in tensors:
        raise no_such_layer(path, layer, [node.output[0] for node in computed])
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value.name for value in graph.input if value.name not in constants]
    inferred = onnx.shape_inference.infer_shapes(model)
    cut = onnx.utils.Extractor(inferred).extract_model(inputs, [tensors[layer]])
    cut.ir_version = max(cut.ir_version, 4)  # Before 4, every constant had to be an input too.
    return cut


def _ends_channels_first(graph: onnx.GraphProto) -> bool:
    """Whether the output is an image as ONNX's convolutions lay it out.

    Only the grouping of values into positions rests on this, never their order in a proof.
    """
    makers = {name: node for node in graph.node for name in node.output}
    node = makers.get(graph.output[0].name)
    while node is not None and node.op_type not in _CHANNELS_FIRST:
        if node.op_type == "Transpose":
            return [list(attribute.ints) for attribute in node.attribute] == [[0, 3, 1, 2]]
        node = next((makers[name] for name in node.input if name in makers), None)
    return node is not None
