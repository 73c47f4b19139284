"""Small MNIST classifiers of each shape that ERAN reads: random features, then a fitted layer."""

import numpy as np
import onnx
import onnxruntime

from tests.loaders.graphs import Graph


class Builder(Graph):
    """In the old opset and the few forms that ERAN reads."""

    def __init__(self, images):
        super().__init__([1, 1, 28, 28], opset=11)
        self.images = images

    def layer(self, *shape):
        weights = self.random(*shape) * np.sqrt(2 / np.prod(shape[1:]))
        return weights, self.random(shape[0]) / 10

    def dense(self, x, inputs, outputs):
        return self.Gemm(x, *self.layer(outputs, inputs), transB=1)

    def conv(self, x, inputs, outputs, kernel, stride, pad=0):
        shape = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
        return self.Conv(x, *self.layer(outputs, inputs, kernel, kernel), **shape)

    def classifier(self, output, size):
        return self.model(output, shape=[1, size], ir_version=7)


def dense(b, activation="Relu"):
    """Small enough for Gurobi's free licence. Its first layer holds the principal components."""
    activate = getattr(b, activation)
    mean = b.images.mean(0)
    axes = np.linalg.svd(b.images - mean, full_matrices=False)[2][:8]
    weights = np.vstack([axes, -axes])
    x = activate(b.Gemm(b.Flatten("x"), weights, -weights @ mean, transB=1))
    return activate(b.dense(x, 16, 20)), 20


def convolutional(b):
    x = b.Relu(b.conv("x", 1, 3, 4, 2, pad=1))
    return b.Flatten(b.Relu(b.conv(x, 3, 4, 4, 2))), 144


def max_pool(b):
    x = b.Relu(b.conv("x", 1, 4, 4, 3, pad=3))
    x = b.Relu(b.conv(x, 4, 4, 2, 1))
    return b.Flatten(b.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])), 100


def residual(b):
    x = b.Relu(b.conv("x", 1, 3, 4, 4))
    branch = b.conv(b.Relu(b.conv(x, 3, 3, 3, 1, pad=1)), 3, 3, 3, 1, pad=1)
    return b.Flatten(b.Relu(b.Add(branch, x))), 147


def write(features, rows, path):
    """`rows` are those of ERAN's mnist_test.csv."""
    b = Builder(rows[:, 1:] / 255)
    x, size = features(b)
    session = onnxruntime.InferenceSession(b.classifier(x, size).SerializeToString())
    images = b.images.astype(np.float32).reshape(-1, 1, 1, 28, 28)
    seen = np.array([[*session.run(None, {"x": image})[0][0], 1] for image in images])
    fit = np.linalg.solve(
        seen.T @ seen + np.eye(size + 1) / 2, seen.T @ np.eye(10)[rows[:, 0].astype(int)]
    )
    onnx.save(b.classifier(b.Gemm(x, fit[:-1].T, fit[-1], transB=1), 10), path)
    return str(path)
