"""Random graphs with awkward attributes, types and magnitudes."""

import contextlib
from math import prod

import numpy as np
from onnx import TensorProto, numpy_helper

from tests.loaders.random_graphs import RandomGraph

FLOAT, DOUBLE, HALF = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16
EXPONENTS = (-42, -38, -30, -20, -10, -4, 4, 10, 20, 30, 37)


class AwkwardGraph(RandomGraph):
    """A third of the seeds are `wild`, with numbers from subnormal to nearly infinite."""

    def __init__(self, seed):
        super().__init__(seed)
        self.opset = self.between(7, 24)
        self.wild, self.double = seed % 3 == 0, seed % 4 == 1
        self.shape = self.pick(self.shape, self.shape, (1, 2, 9, 8), (1, 1, 13), (1, 40))
        self.made = [("x", self.shape)]

    def magnitude(self):
        if self.wild and self.between(0, 2) == 0:
            return 10.0 ** self.pick(*EXPONENTS)
        return self.pick(1.0, 1.0, 1.0, 0.01, 30.0)

    def random(self, *shape):
        values = super().random(*shape) * self.magnitude()
        return np.clip(values, -3e38, 3e38)

    def build(self):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        steps += [self.step_activation, self.step_folded, self.step_conv, self.step_pool] * 3
        steps += [self.step_scaled_layer, self.step_integers, self.step_parameters] * 2
        count = self.between(2, 6)
        while len(self.made) < count:
            self.attempt(self.pick(*steps))
        name, shape = self.made[-1]
        if self.between(0, 7) == 0:
            name = self.pick(self.Softmax, self.LogSoftmax)(name, axis=self.axis(shape))
        return self.widened(name) if self.double else self.model(name)

    def attempt(self, step):
        """Keeps the step if onnxruntime runs it, in this opset and with these attributes."""
        nodes, weights = len(self.nodes), len(self.weights)
        with np.errstate(all="ignore"):
            name = step(*self.made[-1])
        finite = all(np.isfinite(numpy_helper.to_array(w)).all() for w in self.weights[weights:])
        with contextlib.suppress(Exception):  # onnxruntime's errors share no narrower base
            shape = self.shape_of(name) if name and finite else ()
            if 0 < prod(shape) <= 500 and 0 < len(shape) <= 5:
                self.made.append((name, shape))
                return
        del self.nodes[nodes:], self.weights[weights:]

    def widened(self, output):
        """The same graph with float32 and float64 swapped."""
        self.dtype = np.float64
        swapped = {FLOAT: DOUBLE, DOUBLE: FLOAT}
        for weight in self.weights:
            array = numpy_helper.to_array(weight)
            if weight.data_type == FLOAT:
                array = array.astype(np.float64)
                array = np.where(array * 64 % 1 == 0, array, array * (1 + 2.0**-30))
            weight.CopyFrom(numpy_helper.from_array(array, weight.name))
        for node in self.nodes:
            for attribute in node.attribute if node.op_type == "Cast" else ():
                attribute.i = swapped.get(attribute.i, attribute.i)
        return self.model(output)

    def window(self, sizes, dilate):
        """Any stride, dilation and padding, and sometimes a kernel larger than the image."""
        attributes = {"kernel_shape": [self.between(1, 4) for _ in sizes]}
        attributes["strides"] = [self.pick(1, 1, 2, 3, 4, 7) for _ in sizes]
        if dilate and self.between(0, 1):
            attributes["dilations"] = [self.between(1, 3) for _ in sizes]
        mode = self.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        if mode == "NOTSET":
            return attributes | {"pads": [self.pick(0, 0, 1, 2, 3) for _ in sizes * 2]}
        return attributes | {"auto_pad": mode}

    def step_ceiling_pool(self, x, shape):
        window = self.window(shape[2:], dilate=True) | {"ceil_mode": 1}
        if len(shape) not in (3, 4):
            return None
        if self.between(0, 1):
            return self.AveragePool(x, count_include_pad=self.between(0, 1), **window)
        return self.MaxPool(x, **window)

    def step_any_pad(self, x, shape):
        pads = [self.pick(0, 0, 0, -1, 1, 2, 5) for _ in shape * 2]
        mode = self.pick("constant", "edge", "reflect", "wrap")
        if mode == "wrap" and self.opset < 19:
            return None
        if self.opset < 11:
            return self.Pad(x, pads=pads, mode=mode)
        return self.Pad(x, np.array(pads), self.folded(), mode=mode)

    def step_any_slice(self, x, shape):
        axis = self.axis(shape)
        ends = (0, 1, -1, -2, shape[axis], -shape[axis] - 3, 2**31 - 1, 2**63 - 1, -(2**63))
        step = self.pick(1, -1, 3, -3, 2**40)
        return self.Slice(x, [self.pick(*ends)], [self.pick(*ends)], [axis], [step])

    def step_empty_lists(self, x, shape):
        none = np.zeros(0, np.int64)
        reduce = self.pick(self.ReduceSum, self.ReduceMean, self.ReduceMax)
        return self.pick(
            lambda: reduce(x, none, noop_with_empty_axes=self.between(0, 1)),
            lambda: reduce(x),
            lambda: self.Squeeze(x, *self.pick([], [none])),
        )()

    def folded(self, *shape, depth=2):
        """A real constant that the graph computes."""
        if depth == 0 or self.between(0, 4) == 0:
            return self.constant(self.random(*shape))

        def part():
            return self.folded(*shape, depth=depth - 1)

        def positive():
            return self.Abs(part())

        terms = self.between(2, 40)
        return self.pick(
            lambda: self.Sigmoid(self.rng.uniform(-14, 4, shape)),
            lambda: self.pick(self.Sigmoid, self.Tanh, self.Erf, self.Exp, self.Neg)(part()),
            lambda: self.pick(self.Sqrt, self.Log, self.Reciprocal)(positive()),
            lambda: self.pick(self.Add, self.Sub, self.Mul, self.Div, self.Max)(part(), part()),
            lambda: self.pick(self.Sum, self.Mean)(part(), part(), part()),
            lambda: self.Pow(positive(), self.pick(2.0, 0.5, -1.5, 3.0)),
            lambda: self.MatMul(self.random(*shape, terms), self.random(terms)),
            lambda: self.reduced(self.random(terms, *shape)),
            lambda: self.pick(self.Sign, self.Floor, self.Relu, self.clip)(part()),
            lambda: self.Where(self.Greater(part(), part()), part(), part()),
            lambda: self.Cast(self.Cast(part(), to=self.pick(HALF, DOUBLE)), to=FLOAT),
        )()

    def reduced(self, values):
        name = self.pick("ReduceSum", "ReduceMean", "ReduceL2", "ReduceMax")
        since = 13 if name == "ReduceSum" else 18
        return self.listed(getattr(self, name), values, since, "axes", [0], keepdims=0)

    def step_folded(self, x, shape):
        return self.pick(
            lambda: self.pick(self.Mul, self.Add, self.Div, self.Sub)(x, self.folded(shape[-1])),
            lambda: self.pick(self.Max, self.Min, self.PRelu)(x, self.folded(shape[-1])),
            lambda: self.Clip(x, self.folded(), self.folded()),
            lambda: self.MatMul(x, self.folded(shape[-1], 3)),
        )()

    def integers(self, kind, depth=2):
        """Two integers that the graph computes."""

        def leaf(*shape):
            return self.rng.integers(-30, 30, shape).astype(kind)

        def part():
            return self.integers(kind, depth - 1)

        if depth == 0:
            return self.constant(leaf(2))
        divisor = np.array([self.pick(2, 3, -4, 7)], kind)
        return self.pick(
            lambda: self.pick(self.Add, self.Sub, self.Mul, self.Max, self.Min)(part(), part()),
            lambda: self.Clip(part(), kind(-11), kind(21)),
            lambda: self.Mod(part(), divisor, fmod=self.between(0, 1)),
            lambda: self.pick(self.Abs, self.Neg, self.Relu, self.Sign)(part()),
            lambda: self.Pow(part(), self.pick(kind(2), 2.0)),
            lambda: self.MatMul(part(), leaf(2, 2)),
            lambda: self.Add(part(), self.reduced(leaf(3, 2))),
            lambda: self.Pad(part(), [-1, 1], kind(5)),
            lambda: self.CastLike(self.rng.uniform(-9, 9, 2), part()),
        )()

    def step_integers(self, x, shape):
        kind = self.pick(np.int64, np.int32)
        quotient = self.Div(self.integers(kind), np.array([self.pick(2, -3, 5)], kind))
        number = self.Gather(self.Cast(quotient, to=FLOAT), self.between(0, 1))
        return self.Relu(self.pick(self.Sub, self.Mul)(x, number))

    def step_types(self, x, shape):
        wide = self.Cast(x, to=DOUBLE)
        third = self.CastLike(self.Div(self.Cast([1], to=DOUBLE), self.Cast([3], to=DOUBLE)), wide)
        step = self.pick(self.Min, self.Max, self.Mul, self.Add)
        return self.pick(
            lambda: self.Cast(step(wide, third), to=FLOAT),
            lambda: self.Mul(x, self.Cast(self.Sigmoid(wide), to=FLOAT)),
            lambda: step(x, self.CastLike(third, self.Cast(wide, to=FLOAT))),
        )()

    def step_parameters(self, x, shape):
        alpha = float(self.magnitude() * self.rng.uniform(0.1, 2))
        return self.pick(
            lambda: self.pick(self.Elu, self.Celu, self.LeakyRelu, self.Swish)(x, alpha=alpha),
            lambda: self.LeakyRelu(x, alpha=-alpha),
            lambda: self.Selu(x, alpha=alpha, gamma=float(self.magnitude())),
            lambda: self.HardSigmoid(x, alpha=self.pick(alpha, -alpha), beta=self.pick(0.5, -3.0)),
            lambda: self.Div(self.Mul(self.Mul(x, alpha), self.Sigmoid(x)), alpha),
            lambda: self.Mul(self.Mul(x, self.Add(self.Erf(self.Div(x, 2**0.5)), 1.0)), 0.5),
            lambda: self.Sign(x),
        )()

    def step_scaled_layer(self, x, shape):
        """What onnxruntime fuses: a layer with scales before it, after it or in it."""

        def scaled(y):
            return self.pick(self.Mul, self.Div)(y, self.magnitude() * self.rng.uniform(0.5, 2))

        def normalised(y, channels):
            scale, shift, mean, variance = (self.random(channels) for _ in range(4))
            epsilon = self.pick(1e-5, 0.0, 1e-30)
            return self.BatchNormalization(y, scale, shift, mean, abs(variance), epsilon=epsilon)

        if len(shape) == 4:
            y = self.Conv(x, self.random(3, shape[1], 1, 1), self.random(3))
            return self.pick(scaled, lambda y: normalised(y, 3))(y)
        weights, factors = self.random(shape[-1], 3), np.float32(self.random(2)).tolist()
        return self.pick(
            lambda: scaled(self.MatMul(x, weights)),
            lambda: self.MatMul(scaled(x), weights),
            lambda: normalised(self.MatMul(x, weights), 3),
            lambda: self.Gemm(x, weights, self.random(3), alpha=factors[0], beta=factors[1]),
        )()

    def region(self):
        """A box, and float32 points of it: corners, and some inside."""
        size, scale = prod(self.shape), self.magnitude() * self.pick(1, 1, 10)
        centre = self.rng.uniform(self.pick(-1, 0), 1, size)
        steps = self.rng.uniform(-1, 1, (6, size))
        steps[::2] = np.sign(steps[::2])
        points = np.float32(scale * (centre + self.pick(0.001, 0.3) * steps)).astype(np.float64)
        return points.min(axis=0), points.max(axis=0), points
