"""Small networks of every kind in the checker's scope, and queries on them."""

from itertools import pairwise

import numpy as np

from eran_check import certificate, proof, reader
from eran_check.errors import Refused
from eran_check.query import Case, Condition
from tests.loaders.graphs import Graph

ACTIVATIONS = {
    "relu": ("Relu", {}),
    "leaky": ("LeakyRelu", {"alpha": 0.2}),
    "elu": ("Elu", {}),
    "steep_elu": ("Elu", {"alpha": 1.5}),
    "selu": ("Selu", {}),
    "sigmoid": ("Sigmoid", {}),
    "tanh": ("Tanh", {}),
    "gelu": ("Gelu", {}),
    "gelu_tanh": ("Gelu", {"approximate": "tanh"}),
}


def dense(activation="relu", sizes=(10, 12, 12, 3), seed=0):
    g, x, (operator, attributes) = Graph([1, sizes[0]], seed=seed), "x", ACTIVATIONS[activation]
    for at, (inputs, outputs) in enumerate(pairwise(sizes)):
        x = getattr(g, operator)(x, **attributes) if at else x
        x = g.Gemm(x, g.random(inputs, outputs) * 2 / inputs**0.5, g.random(outputs) / 4)
    return g.model(x)


def _convolutional(g):
    x = g.Div(g.Sub("x", g.random(2, 1, 1)), np.array([0.3, 0.7]).reshape(2, 1, 1))
    x = g.Elu(g.Conv(x, g.random(4, 1, 3, 2) / 3, g.random(4), group=2, pads=[1, 0, 0, 1]))
    x = g.Conv(x, g.random(2, 4, 2, 2) / 3, strides=[1, 2], dilations=[2, 1])
    return g.dense(g.Flatten(g.Relu(x)), 4, 3)


def _residual(g):
    x = g.Relu(g.Conv("x", g.random(2, 2, 3, 3) / 3, auto_pad="SAME_UPPER", strides=[2, 2]))
    inner = g.Conv(x, g.random(2, 2, 2, 2) / 2, auto_pad="SAME_LOWER")
    inner = g.BatchNormalization(inner, *g.random(3, 2), np.array([0.5, 2.0]))
    return g.dense(g.Reshape(g.Relu(g.Add(x, g.Tanh(inner))), [1, -1]), 8, 3)


def _pooling(g):
    x = g.Relu(g.Conv("x", g.random(3, 2, 1, 1)))
    most = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    mean = g.AveragePool(x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 0])
    return g.dense(g.Flatten(g.GlobalAveragePool(g.Concat(most, mean, axis=1))), 6, 3)


def _rearranged(g):
    x = g.Pad(g.Transpose("x", perm=[0, 3, 1, 2]), [0, 0, 1, 0, 0, 0, 0, 0])
    x = g.Sigmoid(g.Sub(g.random(2), g.MatMul(g.Squeeze(x, [0]), g.random(4, 2))))
    x = g.Unsqueeze(g.Reshape(g.Dropout(g.Mul(g.random(3, 1), g.Neg(x))), [-1]), [1])
    x = g.Gemm(g.random(3, 24), x, g.random(3, 1), alpha=0.5, beta=2.0)
    return g.Identity(g.Transpose(x))


def _softmax(g):
    return g.Softmax(g.dense(g.Relu(g.dense(g.Flatten("x"), 32, 8)), 8, 3))


IMAGES = {
    "convolutional": _convolutional,
    "residual": _residual,
    "pooling": _pooling,
    "rearranged": _rearranged,
    "softmax": _softmax,
}
KINDS = [*ACTIVATIONS, *IMAGES]


def network(kind, seed=0):
    """A model with three outputs."""
    if kind in ACTIVATIONS:
        return dense(kind, seed=seed)
    g = Graph([1, 2, 4, 4], seed=seed)
    return g.model(IMAGES[kind](g))


def below(lower, upper, level, row=(1.0,)):
    """The case that row . outputs stays below the level on a box."""
    violation = [Condition(dict(enumerate(row)), -level)]
    return Case((lower, upper), (lower, upper), [violation])


def finding(model, case, data):
    """What the checker says of a certificate's bytes."""
    try:
        proved = proof.check(reader.read(model), [case], certificate.parse(data))
    except Refused as refusal:
        return f"refused: {refusal}"
    return "proved" if proved else "refuted"
