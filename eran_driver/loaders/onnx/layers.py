"""Matrix products, normalisation and reductions."""

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Rounded, Tensor, rounding
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import folding
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table

TABLE = Table()


@TABLE.add("MatMul")
def _matmul(node: Node) -> Item:
    if not node.constant:
        return build.matmul(node.value(0), node.value(1))
    a, b = node.shape(0), node.shape(1)
    node.reserve((*np.broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:]))
    return folding.matmul(node.fixed(0), node.fixed(1))


@TABLE.add("Gemm", "alpha beta transA transB")
def _gemm(node: Node) -> Item:
    if node.varies(0) and node.varies(1):
        return _gemm_of_variables(node)
    if node.constant and node.type().kind != "f":
        return _integer_gemm(node)
    varying = int(node.varies(1))
    # A . B is the transpose of B' . A', so either way the tensor has one row for each result.
    x, weights = node.tensor(varying), node.weights(1 - varying)
    if len(node.shape(1)) != 2 or len(weights.shape) != 2:
        raise Unsupported(f"its factors have the shapes {node.shape(0)} and {node.shape(1)}")
    transposed = bool(node.get("transA", 0)), bool(node.get("transB", 0))
    if transposed[varying] != varying and x.ndim > 1:
        x = x.moved(lambda index: index.swapaxes(-1, -2))
    if transposed[1 - varying] == varying:
        weights = weights.moved(np.transpose)
    alpha, beta = node.get("alpha", 1.0), node.get("beta", 1.0)
    if alpha != 1:
        weights = rounding.product(weights, alpha)
    term = node.value(2) if node.has(2) and beta != 0 else None
    bias = None
    if term is not None and not isinstance(term, Tensor):
        bias = rounding.product(term, beta) if beta != 1 else rounding.rounded(term)
        bias = bias.moved(lambda values: np.atleast_2d(values).T) if varying else bias
    found = build.dense(x, weights, bias)
    found = found.transpose(1, 0) if varying else found
    if isinstance(term, Tensor):
        return build.add(found, term if beta == 1 else build.multiply(term, beta))
    return found


def _gemm_of_variables(node: Node) -> Tensor:
    if len(node.shape(1)) != 2:
        raise Unsupported(f"its factors have the shapes {node.shape(0)} and {node.shape(1)}")
    a, b = node.tensor(0), node.tensor(1)
    if node.get("transA", 0) and a.ndim > 1:
        a = a.moved(lambda index: index.swapaxes(-1, -2))
    b = b.transpose(1, 0) if node.get("transB", 0) else b
    alpha, beta = node.get("alpha", 1.0), node.get("beta", 1.0)
    found = build.matmul(a, b)
    found = found if alpha == 1 else build.multiply(found, alpha)
    if not node.has(2) or beta == 0:
        return found
    term = node.value(2)
    scaled = (
        build.multiply(term, beta) if isinstance(term, Tensor) else rounding.product(term, beta)
    )
    return build.add(found, scaled)


def _integer_gemm(node: Node) -> Fixed:
    alpha, beta = node.get("alpha", 1.0), node.get("beta", 1.0)
    if alpha % 1 or beta % 1:
        raise Unsupported("it scales integers by a fraction, which runtimes round differently")
    a, b = (
        node.fixed(place).array.swapaxes(-1, -2) if node.get(flag, 0) else node.fixed(place).array
        for place, flag in enumerate(("transA", "transB"))
    )
    node.reserve((*a.shape[:-1], b.shape[-1]))
    return Fixed(int(alpha) * (a @ b) + (int(beta) * node.fixed(2).array if node.has(2) else 0))


@TABLE.add("GlobalAveragePool GlobalMaxPool")
def _global_pool(node: Node) -> Item:
    reduce = build.reduce_max if node.operator == "GlobalMaxPool" else build.reduce_mean
    return reduce(node.tensor(), range(2, len(node.shape())), True)


@TABLE.add("BatchNormalization", "epsilon momentum spatial training_mode is_test")
def _batch_norm(node: Node) -> Item:
    old = node.context.opset < 7 and not node.get("is_test", 0)
    if node.get("training_mode", 0) or node.outputs > 1 or old:
        raise Unsupported("it is in training mode; export the model in evaluation mode")
    x, epsilon = node.tensor(), node.get("epsilon", 1e-5)

    def per_channel(place: int) -> Rounded:
        return node.weights(place).moved(
            lambda values: values.reshape(values.shape + (1,) * (x.ndim - 1 - values.ndim))
        )

    axes = (0, *range(2, x.ndim))
    if node.varies(3) and node.varies(4):  # As tf2onnx writes Keras 2's layer normalisation.
        if not node.context.formulas.are_moments(x, axes, node.tensor(3), node.tensor(4)):
            raise Unsupported("its statistics are neither constant nor those of its input")
        scaled = build.multiply(build.normalise(x, axes, epsilon), per_channel(1))
        return build.add(scaled, per_channel(2))
    scale, shift, mean, variance = map(per_channel, range(1, 5))
    return build.batch_norm(x, scale, shift, mean, variance, epsilon)


@TABLE.add(
    "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare "
    "ReduceLogSum ReduceLogSumExp",
    "axes keepdims noop_with_empty_axes",
)
def _reduce(node: Node) -> Item:
    kind = node.operator.removeprefix("Reduce")
    x, axes, keep = node.item(), node.integers(1, "axes"), bool(node.get("keepdims", 1))
    if not axes:
        axes = [] if node.get("noop_with_empty_axes", 0) else list(range(len(x.shape)))
    if isinstance(x, Fixed) and kind not in ("L1", "SumSquare", "LogSum", "LogSumExp"):
        return folding.reduce(x, kind, axis=tuple(axes), keepdims=keep)
    x, formulas = node.tensor(), node.context.formulas
    if kind in ("L1", "L2", "SumSquare"):
        x = formulas.resolve(node.apply("Abs", x) if kind == "L1" else node.apply("Pow", x, 2.0))
        x = formulas.reduce("Sum", x, axes, keep) if axes else x
        return node.apply("Sqrt", x) if kind == "L2" else x
    if kind == "LogSum":
        return node.apply("Log", build.reduce_sum(x, axes, keep) if axes else x)
    if not axes:
        return x
    if kind == "LogSumExp":
        return build.log_sum_exp(x, axes, keep)
    if kind == "Prod":
        return build.reduce_product(x, axes, keep)
    if kind == "Min":
        return build.negate(build.reduce_max(build.negate(x), axes, keep))
    return (
        build.reduce_max(x, axes, keep) if kind == "Max" else formulas.reduce(kind, x, axes, keep)
    )
