"""Seeded random graphs over the supported operators and their attributes."""

from math import prod

import numpy as np

from tests.loaders.graphs import Graph, runner


class RandomGraph(Graph):
    """Each `step_*` method takes a tensor and its shape, and returns a new tensor or None."""

    def __init__(self, seed):
        super().__init__(None, seed=seed)
        self.opset = self.pick(8, 9, 10, 11, 12, 13, 14, 17, 18, 19, 20, 21, 22, 24)
        channels, height, width = self.between(1, 4), self.between(3, 7), self.between(3, 7)
        image = (1, channels, height, width)
        self.shape = self.pick(image, image, image, image[:3], (1, width), (width,))
        self.made = [("x", self.shape)]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def build(self):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        steps += [self.step_activation] * 4 + [self.step_conv, self.step_pool] * 3
        count = self.between(4, 9)
        while len(self.made) < count:
            name = self.pick(*steps)(*self.made[-1])
            if name is not None:
                shape = self.shape_of(name)
                if 0 < prod(shape) <= 500 and 0 < len(shape) <= 5:
                    self.made.append((name, shape))
        name, shape = self.made[-1]
        if self.between(0, 5) == 0:
            name = self.pick(self.Softmax, self.LogSoftmax)(name, axis=self.axis(shape))
        return self.model(name)

    def shape_of(self, name):
        """As onnxruntime finds it."""
        probe = Graph(self.shape, self.opset)
        probe.nodes, probe.weights = list(self.nodes), self.weights
        model = probe.model(probe.Cast(probe.Shape(name), to=1))
        return tuple(map(int, runner(model)(np.zeros((1, prod(self.shape))))[0]))

    def axis(self, shape):
        return self.between(-len(shape) if self.opset >= 11 else 0, len(shape) - 1)

    def listed(self, operator, x, since, name, values, **attributes):
        """For a list that became an input in the opset `since`."""
        if self.opset >= since:
            return operator(x, np.array(values), **attributes)
        return operator(x, **{name: list(values)}, **attributes)

    def broadcastable(self, shape):
        kept = [self.pick(1, size) for size in shape]
        return self.random(*kept[self.between(0, len(shape)) :])

    def step_activation(self, x, shape):
        alpha = self.rng.uniform(0.1, 2)
        choices = [
            (1, lambda: self.pick(self.Relu, self.Sigmoid, self.Tanh, self.Softplus)(x)),
            (1, lambda: self.pick(self.Abs, self.Neg, self.Identity, self.Dropout)(x)),
            (1, lambda: self.pick(self.Elu, self.Selu, self.LeakyRelu, self.HardSigmoid)(x)),
            (1, lambda: self.Elu(x, alpha=alpha)),
            (1, lambda: self.Selu(x, alpha=alpha, gamma=0.7)),
            (1, lambda: self.LeakyRelu(x, alpha=alpha - 0.5)),
            (1, lambda: self.HardSigmoid(x, alpha=alpha, beta=0.3)),
            (1, lambda: self.PRelu(x, self.broadcastable(shape))),
            (1, lambda: self.Mul(x, self.Sigmoid(x))),
            (1, lambda: self.pick(self.Max, self.Min)(x, self.broadcastable(shape))),
            (1, lambda: self.clip(x)),
            (9, lambda: self.Sign(self.Add(x, 0.123))),
            (12, lambda: self.Celu(x, alpha=alpha)),
            (14, lambda: self.HardSwish(x)),
            (18, lambda: self.Mish(x)),
            (20, lambda: self.Gelu(x, approximate=self.pick("none", "tanh"))),
            (24, lambda: self.Swish(x, alpha=self.pick(1.0, alpha))),
        ]
        return self.pick(*(make for since, make in choices if since <= self.opset))()

    def clip(self, x):
        if self.opset < 11:
            return self.Clip(x, **self.pick({"min": -0.5}, {"max": 0.7}, {"min": 0.0, "max": 1.5}))
        return self.Clip(x, *self.pick([-0.5], ["", 0.7], [0.0, 1.5]))

    def step_arithmetic(self, x, shape):
        constant = self.broadcastable(shape)
        if self.between(0, 3) == 0:
            return self.Div(x, np.copysign(0.5 + np.abs(constant), constant))
        if self.between(0, 3) == 0:
            constant = self.Mul(self.Sqrt(np.abs(constant)), self.Add(constant, 3.0))
        return self.pick(self.Add, self.Sub, self.Mul)(*self.pick((x, constant), (constant, x)))

    def step_residual(self, x, shape):
        fitting = [
            name
            for name, other in self.made
            if all(1 in (a, b) or a == b for a, b in zip(shape[::-1], other[::-1], strict=False))
        ]
        join = self.pick(self.Add, self.Add, self.Sub, self.Sum, self.Max, self.Min)
        return join(x, self.pick(*fitting))

    def step_mean(self, x, shape):
        return self.Mean(x, self.Tanh(x), self.random(*shape))

    def step_concat(self, x, shape):
        axis = self.axis(shape)

        def rest(sizes):
            return len(sizes) == len(shape) and tuple(np.delete(sizes, axis))

        others = [name for name, other in self.made if rest(other) == rest(shape)]
        parts = [x, self.pick(*others), self.pick(self.Relu(x), self.random(*shape))]
        return self.Concat(*(parts[i] for i in self.rng.permutation(3)), axis=axis)

    def window(self, sizes, dilate):
        kernel = [self.between(1, min(3, size)) for size in sizes]
        attributes = {"kernel_shape": kernel}
        mode = self.pick("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        if self.between(0, 2):
            most = kernel if "SAME" in mode else [3] * len(sizes)
            attributes["strides"] = [self.between(1, limit) for limit in most]
        if dilate and "SAME" not in mode:
            fits = [2 * k - 1 <= size for k, size in zip(kernel, sizes, strict=True)]
            attributes["dilations"] = [self.between(1, 1 + fit) for fit in fits]
        if mode == "NOTSET":
            return attributes | {"pads": [self.between(0, k - 1) for k in kernel * 2]}
        return attributes | {"auto_pad": mode}

    def step_conv(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        groups = self.pick(1, *(g for g in range(1, shape[1] + 1) if shape[1] % g == 0))
        window = self.window(shape[2:], dilate=True)
        size = (groups * self.between(1, 3), shape[1] // groups, *window["kernel_shape"])
        if self.between(0, 1):
            del window["kernel_shape"]
        bias = self.pick([], [self.random(size[0])])
        filters = self.random(*size) / prod(size[1:]) ** 0.5
        return self.Conv(x, filters, *bias, group=groups, **window)

    def step_pool(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        if self.between(0, 7) == 0:
            return self.pick(self.GlobalAveragePool, self.GlobalMaxPool)(x)
        average = self.between(0, 1)
        window = self.window(shape[2:], dilate=self.opset >= (19 if average else 10))
        if self.opset >= 22 and "pads" in window:
            window["ceil_mode"] = self.between(0, 1)
        if average:
            return self.AveragePool(x, count_include_pad=self.between(0, 1), **window)
        return self.MaxPool(x, **window)

    def step_batch_norm(self, x, shape):
        if len(shape) < 2:
            return None
        scale, shift, mean, variance = self.random(4, shape[1])
        epsilon = self.pick({}, {"epsilon": 0.1})
        return self.BatchNormalization(x, scale, shift, mean, variance**2 + 0.3, **epsilon)

    def step_pad(self, x, shape):
        mode = self.pick("constant", "constant", "edge", "reflect", "wrap")
        if mode == "wrap" and self.opset < 19:
            return None
        crop = mode == "constant"
        pads = [self.between(-(crop and size > 2), min(size - 1, 2)) for size in shape * 2]
        value = self.pick(0.0, 0.7)
        if self.opset < 11:
            return self.Pad(x, pads=pads, mode=mode, value=value)
        return self.Pad(x, np.array(pads), value, mode=mode)

    def step_gemm(self, x, shape):
        axis = self.between(0, len(shape))
        x, sizes = self.Flatten(x, axis=axis), [prod(shape[:axis]), prod(shape[axis:])]
        flip_x, flip_weights, free = self.between(0, 1), self.between(0, 1), self.between(1, 5)
        rows, columns = sizes[:: -1 if flip_x else 1]
        if self.between(0, 3):
            weights, result = self.random(columns, free) / columns**0.5, (rows, free)
            flips = {"transA": flip_x, "transB": flip_weights}
            factors = [x, weights.T if flip_weights else weights]
        else:
            weights, result = self.random(free, rows) / rows**0.5, (free, columns)
            flips = {"transB": flip_x, "transA": flip_weights}
            factors = [weights.T if flip_weights else weights, x]
        bias = [self.broadcastable(result)] if self.opset < 11 or self.between(0, 2) else []
        scales = self.pick({}, {"alpha": 0.3, "beta": -1.7})
        return self.Gemm(*factors, *bias, **flips, **scales)

    def step_matmul(self, x, shape):
        free = self.between(1, 4)
        stack = self.pick((), (), shape[:-2], (2,) + (1,) * len(shape[:-2]))
        if self.between(0, 2):
            size = self.pick((*stack, shape[-1], free), (*stack, shape[-1], free), shape[-1:])
            return self.MatMul(x, self.random(*size) / shape[-1] ** 0.5)
        inner = shape[-2:][0]
        return self.MatMul(self.random(*self.pick((*stack, free, inner), (inner,))) / inner, x)

    def step_reduce(self, x, shape):
        axes = sorted({self.between(0, len(shape) - 1) for _ in range(2)})
        name = self.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")
        since = 13 if name == "ReduceSum" else 18
        return self.listed(getattr(self, name), x, since, "axes", axes, keepdims=self.between(0, 1))

    def step_slice(self, x, shape):
        axis = self.axis(shape)
        start, end = self.between(-shape[axis], shape[axis] // 2), self.pick(-1, 2, 2**62)
        if self.opset < 10:
            return self.Slice(x, starts=[start], ends=[end], axes=[axis])
        step = self.pick(1, 2, -1, -2)
        start, end = (start, end) if step > 0 else (end, self.pick(start, -(2**62)))
        return self.Slice(x, [start], [end], [axis], [step])

    def step_split(self, x, shape):
        axis = self.axis(shape)
        if shape[axis] < 2:
            return None
        first = self.between(1, shape[axis] - 1)
        sizes = [first, shape[axis] - first]
        if self.opset >= 18 and self.between(0, 1):
            a, b = self.Split(x, axis=axis, num_outputs=2, outputs=2)
        else:
            a, b = self.listed(self.Split, x, 13, "split", sizes, axis=axis, outputs=2)
        return self.pick(a, b, self.Concat(self.Relu(b), a, axis=axis))

    def step_gather(self, x, shape):
        axis = self.axis(shape)
        low = -shape[axis] if self.opset >= 11 else 0
        places = self.rng.integers(low, shape[axis], self.pick((), (3,), (2, 2)))
        return self.Gather(x, places, axis=axis)

    def step_transpose(self, x, shape):
        return self.Transpose(x, **self.pick({}, {"perm": self.rng.permutation(len(shape))}))

    def step_reshape(self, x, shape):
        size, target = prod(shape), [1]
        for _ in range(self.between(0, 2)):
            target.append(self.pick(*(d for d in range(1, size + 1) if size % d == 0)))
            size //= target[-1]
        computed = self.Concat(self.Gather(self.Shape(x), [0]), [-1], axis=0)
        return self.Reshape(x, self.pick([*target, -1], [*target, size], [0, -1], computed))

    def step_axes(self, x, shape):
        if 1 in shape and self.between(0, 1):
            return self.listed(self.Squeeze, x, 13, "axes", [shape.index(1)])
        return self.listed(self.Unsqueeze, x, 13, "axes", [self.between(0, len(shape))])

    def step_repeat(self, x, shape):
        if self.between(0, 1):
            return self.Tile(x, [self.pick(1, 1, 2) for _ in shape])
        return self.Expand(x, [self.pick(1, 2) if size == 1 else 1 for size in shape])

    def step_blocks(self, x, shape):
        if len(shape) == 4 and shape[1] % 4 == 0:
            mode = {"mode": self.pick("DCR", "CRD")} if self.opset >= 11 else {}
            return self.DepthToSpace(x, blocksize=2, **mode)
        if len(shape) == 4 and shape[2] % 2 == shape[3] % 2 == 0:
            return self.SpaceToDepth(x, blocksize=2)
        return None
