"""The operators of ai.onnx.ml in which scikit-learn's linear models and pipelines are exported."""

import math

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Tensor
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table

TABLE = Table()

LABEL = Fixed(np.zeros(0, np.int64))
"""Stands for a LinearClassifier's label, which no node may read."""


def _rows(node: Node) -> Tensor:
    """The input, as [samples, features]."""
    x = node.tensor()
    if node.type() != np.float32 or x.ndim not in (1, 2):
        raise Unsupported("its input must be a float32 tensor of one or two axes")
    return x if x.ndim == 2 else x.reshape(1, -1)


def _floats(node: Node, name: str, default: list[float] | None = None) -> np.ndarray:
    return np.array(node.get(name, default), np.float32)


def _linear(node: Node, count: int) -> Tensor:
    x = _rows(node)
    weights, bias = _floats(node, "coefficients"), _floats(node, "intercepts", [0.0] * count)
    if weights.size != count * x.shape[1] or bias.size != count:
        raise Unsupported(
            f"it has {weights.size} coefficients and {bias.size} intercepts, "
            f"for {x.shape[1]} inputs and {count} outputs"
        )
    return build.dense(x, weights.reshape(count, -1), bias)


@TABLE.add("Scaler", "offset scale")
def _scaler(node: Node) -> Item:
    x, offset, scale = _rows(node), _floats(node, "offset"), _floats(node, "scale")
    if offset.size != scale.size or scale.size not in (1, x.shape[1]):
        raise Unsupported(f"its offset and scale must each have 1 value, or {x.shape[1]}")
    return build.multiply(build.subtract(x, offset), scale).reshape(*node.shape())


@TABLE.add("LinearRegressor", "coefficients intercepts targets post_transform")
def _regressor(node: Node) -> Item:
    node.choice("post_transform", "NONE")
    count = node.get("targets", 1)
    node.reserve([count])
    return _linear(node, count)


@TABLE.add(
    "LinearClassifier",
    "coefficients intercepts multi_class post_transform classlabels_ints classlabels_strings",
)
def _classifier(node: Node) -> list[Item]:
    """`multi_class` tells how the model was trained, and changes no value."""
    count = len(node.get("intercepts"))
    if count < 2:
        raise Unsupported("it must have a row of coefficients for each class, and not one for two")
    scores = _linear(node, count)
    match node.choice("post_transform", "NONE", "LOGISTIC", "SOFTMAX"):
        case "LOGISTIC":
            scores = build.activation(scores, "Sigmoid")
        case "SOFTMAX":
            scores = build.softmax(scores)
    return [LABEL, scores]


@TABLE.add("Normalizer", "norm")
def _normalizer(node: Node) -> Item:
    """Where the divisor may be 0 nothing is bounded, which covers the row that is then kept."""
    x, norm = _rows(node), node.choice("norm", "MAX", "L1", "L2")
    if norm == "L1" and _sums_to_one(x):
        return node.tensor()
    if norm == "L2":
        # onnxruntime takes the root of each square's share, which underflows where x / |x| doesn't.
        x.draft.erratic = True
        return build.unit_length(x, [1]).reshape(*node.shape())
    if norm == "L1":
        size = build.reduce_sum(build.activation(x, "Abs"), [1], True)
    else:
        size = build.reduce_max(x, [1], True)
    return build.divide(x, size).reshape(*node.shape())


def _sums_to_one(x: Tensor) -> bool:
    """Whether each row is one whole group of a Softmax."""
    if x.tail is None or x.tail.name != "Softmax":
        return False
    return sorted(map(sorted, x.index.tolist())) == sorted(map(sorted, x.tail.groups.tolist()))


@TABLE.add("ArrayFeatureExtractor")
def _extractor(node: Node) -> Item:
    x, columns = node.item(), node.required(1)
    if not x.shape or not all(0 <= column < x.shape[-1] for column in columns):
        raise Unsupported(f"its columns do not lie within the shape {list(x.shape)}")
    node.reserve([*x.shape[:-1], len(columns)])
    return x.moved(lambda values: np.atleast_2d(values[..., columns]))


@TABLE.add("Imputer", "imputed_value_floats replaced_value_float")
def _imputer(node: Node) -> Item:
    """A region holds real numbers, so none of its values is missing."""
    if not math.isnan(node.get("replaced_value_float", 0.0)) or node.constant:
        raise Unsupported("it is supported only where it replaces NaN in the input")
    return node.tensor()
