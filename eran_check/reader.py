"""Reads an ONNX file into the checker's graph. What it does not know, it refuses by name."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from eran_check import graph, protobuf
from eran_check.errors import Unsupported
from eran_check.fixed import Floats, Ints
from eran_check.graph import Function, Linear, Tensor, Term, combined, in_order, linear, ordinary
from eran_check.query import Number

_OPSETS = range(7, 26)
_FLOATS = (protobuf.FLOAT, protobuf.DOUBLE)
_PARAMETERS: dict[str, dict[str, float]] = {
    "Relu": {},
    "Sigmoid": {},
    "Tanh": {},
    "LeakyRelu": {"alpha": 0.01},
    "Elu": {"alpha": 1.0},
    "Selu": {"alpha": 1.6732632, "gamma": 1.050701},
}
"""The defaults are the float32 numbers nearest to these."""
_PADDING = -1
_MISREADINGS = ValueError, TypeError, LookupError, ArithmeticError, AttributeError


class Convolution(NamedTuple):
    """The `origin` of a node that Conv made."""

    source: Tensor
    filters: Floats
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[int]
    groups: int
    shape: tuple[int, ...]


def read(
    source: Any,
    normalisation: tuple[Sequence[Number], Sequence[Number]] | None = None,
) -> graph.Network:
    """From a path or a `ModelProto`. With a mean and a std for each input, the network receives
    (x - mean) / std."""
    model = protobuf.load(os.fspath(source)) if isinstance(source, str | os.PathLike) else source
    opsets = [one.version for one in model.opset_import if one.domain in ("", "ai.onnx")]
    if len(opsets) != 1 or opsets[0] not in _OPSETS or model.functions:
        raise Unsupported(f"only opsets {_OPSETS[0]} to {_OPSETS[-1]} are read, with no functions")
    values: dict[str, Any] = {one.name: protobuf.array(one) for one in model.graph.initializer}
    if len(values) != len(model.graph.initializer):
        raise Unsupported("two constants have one name")
    inputs = [one for one in model.graph.input if one.name not in values]
    if len(inputs) != 1 or len(model.graph.output) != 1:
        raise Unsupported("the network must have one input and one output")
    kind = inputs[0].type.tensor_type
    shape = [max(axis.dim_value, int(at == 0)) for at, axis in enumerate(kind.shape.dim)]
    if kind.elem_type not in _FLOATS or not shape or min(shape) < 1:
        raise Unsupported("the input must hold floats, and fix the size of each axis but the first")
    x = Tensor(graph.Input(math.prod(shape)), in_order(shape))
    values[inputs[0].name] = graph.normalised(x, *normalisation) if normalisation else x

    reader, last = _Reader(opsets[0]), model.graph.output[0].name
    for node in model.graph.node:
        try:
            if not node.output[0] or node.output[0] in values:
                raise Unsupported("its output has no name of its own")
            operands = [values[name] if name else None for name in node.input]
            values[node.output[0]] = reader.apply(node, operands, node.output[0] == last)
        except (Unsupported, *_MISREADINGS) as error:
            cause = error if isinstance(error, Unsupported) else f"it is not understood ({error!r})"
            raise Unsupported(f"node {node.name!r} ({node.op_type}): {cause}") from None
    if not isinstance(y := values.get(last), Tensor):
        raise Unsupported("the output does not depend on the input")
    return graph.Network(graph.needed_for(y.node), y.places.ravel(), reader.neurons, reader.softmax)


def _variable(x: Any) -> Tensor:
    if not isinstance(x, Tensor):
        raise Unsupported("an operand that must depend on the input does not")
    return x


def _fixed(x: Any) -> Any:
    if isinstance(x, Tensor):
        raise Unsupported("an operand that must be constant depends on the input")
    return x


def _rearranged(x: Any, move: Callable[[Any], Any]) -> Any:
    return Tensor(x.node, move(x.places)) if isinstance(x, Tensor) else move(x)


def _channels_last(shape: Sequence[int]) -> Ints:
    """Neurons that are near in an image get near places, so that rows stay short."""
    return np.moveaxis(in_order([shape[0], *shape[2:], shape[1]]), -1, 1)


def _padded(source: graph.Node, columns: Ints, weights: Any) -> Term:
    """A column that is _PADDING reads zero."""
    inside, spare = columns != _PADDING, columns.max(axis=-1, keepdims=True).clip(min=0)
    return Term(source, np.where(inside, columns, spare), weights * inside)


class _Reader:
    """A method for each operator, whose keywords are the attributes that it knows."""

    def __init__(self, opset: int) -> None:
        self._opset, self.neurons, self.softmax = opset, 0, False

    def apply(self, node: Any, operands: list[Any], last: bool) -> Any:
        name, given = node.op_type, protobuf.attributes(node)
        if node.domain not in ("", "ai.onnx"):
            raise Unsupported(f"the domain {node.domain!r} is outside the checker's scope")
        if any(node.output[1:]) and name != "Dropout":
            raise Unsupported("it has more outputs than one, as in training")
        if name in _PARAMETERS and given.keys() <= _PARAMETERS[name].keys():
            chosen = (float(np.float32(value)) for value in (_PARAMETERS[name] | given).values())
            return self._unary(*operands, function=Function(name, tuple(chosen)))
        if name in ("Softmax", "LogSoftmax") and last:
            return self._softmax(*operands, **given)
        if not (name[:1].isupper() and hasattr(self, name)):
            raise Unsupported("the operator is outside the checker's scope")
        return getattr(self, name)(*operands, **given)

    def _unary(self, x: Any, *, function: Function) -> Tensor:
        x = _variable(x)
        numbers = self.neurons + np.argsort(x.places, axis=None)
        self.neurons += len(numbers)
        return Tensor(graph.Unary(x.node, function, numbers), x.places)

    def _softmax(self, x: Any, *, axis: int | None = None) -> Tensor:
        axis = (1 if self._opset < 13 else -1) if axis is None else axis
        if _variable(x).shape[axis] != x.places.size:
            raise Unsupported("it must span all the outputs")
        self.softmax = True
        return _variable(x)

    def Gelu(self, x: Any, *, approximate: bytes = b"none") -> Tensor:
        return self._unary(
            x, function=Function({b"none": "Gelu", b"tanh": "GeluTanh"}[approximate])
        )

    def Constant(self, *, value: Any) -> Any:
        return protobuf.array(value)

    def Identity(self, x: Any) -> Any:
        return x

    def Dropout(self, x: Any, _: Any = None, training: Any = None, **unused: Any) -> Any:
        if _fixed(training) or unused.keys() - {"ratio", "seed"}:
            raise Unsupported("it is set for training")
        return x

    def Shape(self, x: Any, *, start: int = 0, end: int | None = None) -> Any:
        return np.array(x.shape[start:end], np.int64)

    def Gather(self, x: Any, indices: Any, *, axis: int = 0) -> Any:
        return np.asarray(np.take(_fixed(x), _fixed(indices), axis))

    def Flatten(self, x: Any, *, axis: int = 1) -> Any:
        return _rearranged(x, lambda a: a.reshape(math.prod(a.shape[:axis]), -1))

    def Reshape(self, x: Any, shape: Any, *, allowzero: int = 0) -> Any:
        sizes = [n if n or allowzero else x.shape[at] for at, n in enumerate(_fixed(shape))]
        return _rearranged(x, lambda a: a.reshape(sizes))

    def Transpose(self, x: Any, *, perm: Sequence[int] | None = None) -> Any:
        return _rearranged(x, lambda a: a.transpose(perm))

    def Squeeze(self, x: Any, given: Any = None, *, axes: Any = None) -> Any:
        axes = axes if given is None else _fixed(given)
        if axes is not None and not len(axes):
            raise Unsupported("an empty list of axes may mean none of them, or all")
        return _rearranged(x, lambda a: a.squeeze(None if axes is None else tuple(axes)))

    def Unsqueeze(self, x: Any, given: Any = None, *, axes: Any = None) -> Any:
        return _rearranged(x, lambda a: np.expand_dims(a, tuple(axes or np.ravel(_fixed(given)))))

    def Concat(self, *parts: Any, axis: int) -> Any:
        if not any(isinstance(part, Tensor) for part in parts):
            return np.concatenate(parts, axis)
        terms = []
        for at, x in enumerate(map(_variable, parts)):
            own = [np.where(k == at, part.places, _PADDING) for k, part in enumerate(parts)]
            terms.append(_padded(x.node, np.concatenate(own, axis)[..., None], 1.0))
        return linear(in_order(terms[0].columns.shape[:-1]), terms)

    def Pad(self, x: Any, given: Any = None, fill: Any = None, **options: Any) -> Tensor:
        sizes = np.reshape(options.pop("pads") if given is None else _fixed(given), (2, -1)).T
        if _fixed(fill) or not options.items() <= {("mode", b"constant"), ("value", 0)}:
            raise Unsupported("it must pad with zeros")
        in_order(np.add(_variable(x).shape, sizes.sum(axis=1)))
        columns = np.pad(x.places, sizes, constant_values=_PADDING)
        return linear(in_order(columns.shape), [_padded(x.node, columns[..., None], 1.0)])

    def _sum(self, a: Any, b: Any, sign: float) -> Tensor:
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            return combined([(a, 1.0), (b, sign)])
        if isinstance(a, Tensor):
            return combined([(a, 1.0)], sign * ordinary(b))
        return combined([(_variable(b), sign)], a)

    def Add(self, a: Any, b: Any) -> Tensor:
        return self._sum(a, b, 1.0)

    def Sub(self, a: Any, b: Any) -> Tensor:
        return self._sum(a, b, -1.0)

    def Neg(self, x: Any) -> Tensor:
        return combined([(_variable(x), -1.0)])

    def Mul(self, a: Any, b: Any) -> Tensor:
        a, b = (a, b) if isinstance(a, Tensor) else (b, a)
        return combined([(_variable(a), _fixed(b))])

    def Div(self, a: Any, b: Any) -> Tensor:
        with np.errstate(divide="raise"):
            return combined([(_variable(a), 1 / ordinary(_fixed(b)))], rounded=True)

    def MatMul(self, a: Any, b: Any, /, rounded: bool = False) -> Tensor:
        x, matrix = (a, _fixed(b)) if isinstance(a, Tensor) else (_variable(b), a)
        if matrix.ndim != 2 or (x is b and len(x.shape) > 2):
            raise Unsupported("the constant must be a matrix, and on the right of a batch")
        if x is b:
            product = self.MatMul(Tensor(x.node, x.places.T), matrix.T, rounded)
            return Tensor(product.node, product.places.T)
        if x.shape[-1] != len(matrix):
            raise Unsupported("the sizes do not match")
        term = Term(x.node, x.places[..., None, :], matrix.T)
        return linear(in_order([*x.shape[:-1], matrix.shape[1]]), [term], rounded=rounded)

    def Gemm(
        self, a: Any, b: Any, c: Any = None, *, alpha: float = 1, beta: float = 1, **flips: int
    ) -> Tensor:
        if flips.keys() - {"transA", "transB"} or not len(a.shape) == len(b.shape) == 2:
            raise Unsupported("it needs two matrices, and no other attribute")
        a = self.Transpose(a) if flips.get("transA") else a
        b = self.Transpose(b) if flips.get("transB") else b
        a, b = (x if isinstance(x, Tensor) else ordinary(x) * alpha for x in (a, b))
        product = self.MatMul(a, b, alpha != 1)
        if c is None:
            return product
        return combined([(product, 1.0)], ordinary(_fixed(c)) * beta, rounded=beta != 1)

    def BatchNormalization(
        self, x: Any, *constants: Any, epsilon: float = float(np.float32(1e-5)), **options: Any
    ) -> Tensor:
        options.pop("momentum", None)
        if not options.items() <= {("training_mode", 0), ("spatial", 1)}:
            raise Unsupported("it is set for training, or is not spatial")
        shape = [-1] + [1] * (len(_variable(x).shape) - 2)
        scale, bias, mean, variance = (ordinary(_fixed(one)).reshape(shape) for one in constants)
        with np.errstate(divide="raise", invalid="raise"):
            factor = scale / np.sqrt(variance + epsilon)
        return combined([(combined([(x, 1.0)], -mean), factor)], bias, rounded=True)

    def _windows(
        self,
        x: Tensor,
        kernel_shape: Sequence[int],
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        pads: Sequence[int] = (0, 0, 0, 0),
        auto_pad: bytes = b"NOTSET",
        ceil_mode: int = 0,
    ) -> tuple[Ints, tuple[Sequence[int], ...]]:
        """The places [batch, channel, y, x, window], and the strides, dilations and pads."""
        if len(x.shape) != 4 or ceil_mode or min(*strides, *dilations) < 1:
            raise Unsupported("only windows on images are read, with no ceil_mode")
        reach = np.subtract(kernel_shape, 1) * dilations + 1
        if auto_pad in (b"SAME_UPPER", b"SAME_LOWER"):
            total = reach - np.subtract(x.shape[2:], 1) % strides - 1
            before = (total + (auto_pad == b"SAME_LOWER")) // 2
            pads = [*before.tolist(), *(total - before).tolist()]
        elif auto_pad != b"NOTSET" and (auto_pad != b"VALID" or any(pads)):
            raise Unsupported(f"auto_pad is {auto_pad!r}")
        in_order([*x.shape[:2], x.shape[2] + sum(pads[::2]), x.shape[3] + sum(pads[1::2])])
        padded = np.pad(x.places, [(0, 0), (0, 0), pads[::2], pads[1::2]], constant_values=_PADDING)
        found = np.lib.stride_tricks.sliding_window_view(padded, tuple(reach), axis=(2, 3))
        found = found[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
        if found.size > graph.MOST_WEIGHTS:
            raise Unsupported("it is too large")
        return found.reshape(*found.shape[:4], -1), (strides, dilations, pads)

    def Conv(self, x: Any, w: Any, bias: Any = None, *, group: int = 1, **options: Any) -> Tensor:
        count, depth, *kernel = _fixed(w).shape
        if options.pop("kernel_shape", kernel) != kernel or depth * group != x.shape[1]:
            raise Unsupported("the sizes do not match")
        found, (strides, dilations, pads) = self._windows(_variable(x), kernel, **options)
        batch, _, height, width, _ = found.shape
        found = np.moveaxis(found.reshape(batch, group, depth, height, width, -1), 2, 4)
        found = found.reshape(batch, group, height, width, -1)
        shape = (batch, count, height, width)
        if math.prod(shape) * found.shape[-1] > graph.MOST_WEIGHTS:
            raise Unsupported("it is too large")
        term = _padded(x.node, found.repeat(count // group, axis=1), w.reshape(count, 1, 1, -1))
        shift = 0.0 if bias is None else _fixed(bias).reshape(count, 1, 1)
        made = linear(_channels_last(shape), [term], shift)
        assert isinstance(made.node, Linear)
        made.node.origin = Convolution(x, ordinary(w), strides, dilations, pads, group, shape)
        return made

    def AveragePool(self, x: Any, *, count_include_pad: int = 0, **options: Any) -> Tensor:
        found, _ = self._windows(_variable(x), **options)
        counted = ((found != _PADDING) | bool(count_include_pad)).sum(axis=-1, keepdims=True)
        with np.errstate(divide="raise"):
            term = _padded(x.node, found, 1 / counted)
        return linear(_channels_last(found.shape[:4]), [term], rounded=True)

    def GlobalAveragePool(self, x: Any) -> Tensor:
        return self.AveragePool(x, kernel_shape=x.shape[2:])

    def MaxPool(self, x: Any, *, storage_order: int = 0, **options: Any) -> Tensor:
        """In rounds that halve each window, by max(a, b) = a + relu(b - a)."""
        found, _ = self._windows(_variable(x), **options)
        if (found == _PADDING).all(axis=-1).any():
            raise Unsupported("a window holds only padding")
        first = np.take_along_axis(found, (found != _PADDING).argmax(-1)[..., None], -1)
        found, node = np.where(found == _PADDING, first, found), x.node
        while True:
            if found.shape[-1] % 2:
                found = np.concatenate([found, found[..., -1:]], axis=-1)
            a, b, half = found[..., ::2, None], found[..., 1::2, None], found.shape[-1] // 2
            places = _channels_last(found.shape[:4])[..., None] * half + np.arange(half)
            one, signs = np.ones(1), np.array([-1.0, 1.0]) * (a != b)
            gaps = linear(places, [Term(node, np.concatenate([a, b], axis=-1), signs)])
            excess = self._unary(gaps, function=Function("Relu"))
            terms = [Term(node, a, one), Term(excess.node, places[..., None], one)]
            node, found = linear(places, terms)
            if half == 1:
                return Tensor(node, found[..., 0])
