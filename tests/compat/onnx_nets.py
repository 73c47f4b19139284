"""Small MNIST classifiers of each shape that ERAN reads: random features, then a fitted layer."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class Builder:
    def __init__(self, images):
        self.images = images
        self.rng = np.random.default_rng(0)
        self.nodes, self.weights = [], []

    def add(self, kind, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                name = f"w{len(self.weights)}"
                self.weights.append(numpy_helper.from_array(value.astype(np.float32), name))
                value = name
            names.append(value)
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def random(self, *shape):
        weights = self.rng.normal(size=shape) * np.sqrt(2 / np.prod(shape[1:]))
        return weights, self.rng.normal(size=shape[0]) / 10

    def dense(self, x, inputs, outputs):
        return self.add("Gemm", x, *self.random(outputs, inputs), transB=1)

    def conv(self, x, inputs, outputs, kernel, stride, pad=0):
        shape = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
        return self.add("Conv", x, *self.random(outputs, inputs, kernel, kernel), **shape)

    def model(self, output, size):
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 1, 28, 28])],
            [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, [1, size])],
            self.weights,
        )
        return helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 11)])


def dense(b, activation="Relu"):
    """Small enough for Gurobi's free licence. Its first layer holds the principal components."""
    mean = b.images.mean(0)
    axes = np.linalg.svd(b.images - mean, full_matrices=False)[2][:8]
    weights = np.vstack([axes, -axes])
    x = b.add(activation, b.add("Gemm", b.add("Flatten", "x"), weights, -weights @ mean, transB=1))
    return b.add(activation, b.dense(x, 16, 20)), 20


def convolutional(b):
    x = b.add("Relu", b.conv("x", 1, 3, 4, 2, pad=1))
    return b.add("Flatten", b.add("Relu", b.conv(x, 3, 4, 4, 2))), 144


def max_pool(b):
    x = b.add("Relu", b.conv("x", 1, 4, 4, 3, pad=3))
    x = b.add("Relu", b.conv(x, 4, 4, 2, 1))
    return b.add("Flatten", b.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])), 100


def residual(b):
    x = b.add("Relu", b.conv("x", 1, 3, 4, 4))
    branch = b.conv(b.add("Relu", b.conv(x, 3, 3, 3, 1, pad=1)), 3, 3, 3, 1, pad=1)
    return b.add("Flatten", b.add("Relu", b.add("Add", branch, x))), 147


def write(features, rows, path):
    """`rows` are those of ERAN's mnist_test.csv."""
    b = Builder(rows[:, 1:] / 255)
    x, size = features(b)
    session = onnxruntime.InferenceSession(b.model(x, size).SerializeToString())
    images = b.images.astype(np.float32).reshape(-1, 1, 1, 28, 28)
    seen = np.array([[*session.run(None, {"x": image})[0][0], 1] for image in images])
    fit = np.linalg.solve(
        seen.T @ seen + np.eye(size + 1) / 2, seen.T @ np.eye(10)[rows[:, 0].astype(int)]
    )
    onnx.save(b.model(b.add("Gemm", x, fit[:-1].T, fit[-1], transB=1), 10), path)
    return str(path)
