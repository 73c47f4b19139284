"""Turns layers on shaped tensors into the engine's flat nodes. Every loader builds with this.

    x = build.start((1, 28, 28, 1))
    x.draft.name = "conv1"  # names the nodes made from here on
    x = build.activation(build.conv(x, filters, bias, build.Window((3, 3))), "Relu")
    model = build.finish(build.dense(x.reshape(1, -1), weights, bias))

Images are [batch, height, width, channels]; `Tensor.transpose` and the other moves are free. A
constant is an array, taken as exact, or a `Rounded`. What cannot be built raises `Unsupported`,
or numpy's ValueError or IndexError where shapes do not fit.
"""

from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.assemble import Tap, finish, finish_with_taps
from eran_driver.loaders.build.elementwise import (
    add,
    amplified,
    batch_norm,
    concat,
    constant,
    divide,
    masked_softmax,
    multiply,
    negate,
    pad,
    softmax,
    subtract,
)
from eran_driver.loaders.build.functions import equal, greater, log_sum_exp, power, where
from eran_driver.loaders.build.layers import (
    dense,
    matmul,
    reduce_max,
    reduce_mean,
    reduce_product,
    reduce_sum,
)
from eran_driver.loaders.build.nonlinear import activation, clip, leaky_relu, maximum, minimum
from eran_driver.loaders.build.normalisation import normalise, unit_length
from eran_driver.loaders.build.rounding import NEAREST, Constant, Rounded
from eran_driver.loaders.build.tensor import Tensor, Value, start
from eran_driver.loaders.build.transposed import conv_transpose
from eran_driver.loaders.build.windows import Window, average_pool, conv, max_pool

__all__ = [
    "NEAREST",
    "Constant",
    "Rounded",
    "Tap",
    "Tensor",
    "Value",
    "Window",
    "activation",
    "add",
    "amplified",
    "average_pool",
    "batch_norm",
    "clip",
    "concat",
    "constant",
    "conv",
    "conv_transpose",
    "dense",
    "divide",
    "equal",
    "finish",
    "finish_with_taps",
    "greater",
    "leaky_relu",
    "log_sum_exp",
    "masked_softmax",
    "matmul",
    "max_pool",
    "maximum",
    "minimum",
    "multiply",
    "negate",
    "normalise",
    "pad",
    "power",
    "reduce_max",
    "reduce_mean",
    "reduce_product",
    "reduce_sum",
    "rounding",
    "softmax",
    "start",
    "subtract",
    "unit_length",
    "where",
]
