"""Each activation's definition on gmpy2 numbers: `ORACLES[name](x, *parameters)`.

Results have the precision of the current gmpy2 context. `exact_enough()` gives one that resolves
the least double beside the square of the greatest.
"""

import math

import gmpy2
import numpy as np
from gmpy2 import mpfr


def exact_enough():
    return gmpy2.context(precision=3300)


def logistic(x):
    small = gmpy2.exp(-abs(x))
    return (small if x < 0 else 1) / (1 + small)


def softplus(x):
    return max(x, 0) + gmpy2.log1p(gmpy2.exp(-abs(x)))


def selu(x, alpha, gamma):
    return gamma * (x if x > 0 else alpha * gmpy2.expm1(x))


def gelu_erf(x, c):
    y = c * x
    # erfc is slow far out, where it is below the precision in use: erfc(y) < exp(-y^2).
    if y * y > gmpy2.get_context().precision:
        return max(x, mpfr(0))
    return x / 2 * (1 + gmpy2.erf(y))


def gelu_tanh(x, a, b):
    return x * logistic(2 * (a * (x + b * x**3)))


def clip(x, low, high):
    return mpfr(min(max(x, low), high))


def ramp(x, alpha, beta):
    return clip(alpha * x + beta, 0, 1)


ACTIVATIONS = {
    "Celu": lambda x, alpha: x if x > 0 else alpha * gmpy2.expm1(x / alpha),
    "Clip": clip,
    "Elu": lambda x, alpha: selu(x, alpha, 1),
    "Gelu": lambda x: gelu_erf(x, gmpy2.rec_sqrt(2)),
    "GeluErfDivided": lambda x, d: gelu_erf(x, 1 / mpfr(d)),
    "GeluErfScaled": gelu_erf,
    "GeluTanh": lambda x: gelu_tanh(x, gmpy2.sqrt(2 / gmpy2.const_pi()), mpfr("0.044715")),
    "GeluTanhScaled": gelu_tanh,
    "HardSigmoid": ramp,
    "HardSwish": lambda x: x * clip(x + 3, 0, 6) / 6,
    "HardSwishScaled": lambda x, alpha, beta: x * ramp(x, alpha, beta),
    "LeakyRelu": lambda x, alpha: x if x > 0 else alpha * x,
    "Log": gmpy2.log,
    "Mish": lambda x: x * gmpy2.tanh(softplus(x)),
    "Relu": lambda x: max(x, mpfr(0)),
    "Round": gmpy2.rint,
    "Selu": selu,
    "Sigmoid": logistic,
    "Sign": lambda x: mpfr(gmpy2.sign(x)),
    "Silu": lambda x: x * logistic(x),
    "Softplus": softplus,
    "Square": lambda x: x * x,
    "Tanh": gmpy2.tanh,
}
OTHERS = {
    "Abs": abs,
    "Acos": gmpy2.acos,
    "Asin": gmpy2.asin,
    "Asinh": gmpy2.asinh,
    "Atan": gmpy2.atan,
    "Ceil": gmpy2.rint_ceil,
    "Cos": gmpy2.cos,
    "Cosh": gmpy2.cosh,
    "Erf": gmpy2.erf,
    "Exp": gmpy2.exp,
    "Floor": gmpy2.rint_floor,
    "IsZero": lambda x: mpfr(int(x == 0)),
    "LogSigmoid": lambda x: -softplus(-x),
    "Pow": lambda x, p: x ** mpfr(p),
    "Reciprocal": lambda x: 1 / x,
    "Sin": gmpy2.sin,
    "Sinh": gmpy2.sinh,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Sqrt": gmpy2.sqrt,
    "Step": lambda x, at_zero: mpfr(int(x > 0) if x else at_zero),
    "Tan": gmpy2.tan,
    "Trunc": gmpy2.rint_trunc,
    "Within": lambda x, least, most: x,
}
ORACLES = ACTIVATIONS | OTHERS


def single(*values):
    return tuple(float(np.float32(value)) for value in values)


USUAL = dict.fromkeys(ACTIVATIONS, ()) | {
    "Celu": single(1.3),
    "Clip": (0.0, 6.0),
    "Elu": (1.0,),
    "GeluErfDivided": single(math.sqrt(2)),
    "GeluErfScaled": single(math.sqrt(0.5)),
    "GeluTanhScaled": single(math.sqrt(2 / math.pi), 0.044715),
    "HardSigmoid": single(0.2, 0.5),
    "HardSwishScaled": single(1 / 6, 0.5),
    "LeakyRelu": single(0.01),
    "Selu": single(1.6732632, 1.050701),
}
"""Parameters for each activation, as an exported network would have them."""

PARAMETERS = USUAL | dict.fromkeys(OTHERS, ()) | {"Pow": (-0.5,), "Step": (0.0,)}
PARAMETERS["Within"] = (-math.inf, math.inf)
"""The same for every registered function."""
