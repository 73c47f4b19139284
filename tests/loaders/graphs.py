"""The tests' builder of ONNX models, and the comparison that every import must pass."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from elina_ext.core import Options
from eran_driver.loaders import load


class Graph:
    """`g.Add(x, 1.0)` appends a node and returns its output's name. The input is "x"."""

    def __init__(self, shape, opset=20, seed=0, dtype=np.float32):
        self.shape, self.opset, self.dtype = shape, opset, dtype
        self.nodes, self.weights = [], []
        self.rng = np.random.default_rng(seed)

    def random(self, *shape):
        return self.rng.normal(size=shape)

    def constant(self, value):
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(self.dtype)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, operator):
        if not operator[0].isupper():
            raise AttributeError(operator)

        def append(*inputs, outputs=1, **attributes):
            name = f"{operator.lower()}{len(self.nodes)}"
            makes = [f"{name}_{place}" for place in range(outputs)]
            self.node(operator, inputs, makes, name, **attributes)
            return makes[0] if outputs == 1 else makes

        return append

    def node(self, operator, inputs, makes, name=None, **attributes):
        """Appends a node with the given names. An input that is no name becomes a weight."""
        reads = [part if isinstance(part, str) else self.constant(part) for part in inputs]
        self.nodes.append(helper.make_node(operator, reads, makes, name, **attributes))

    def dense(self, x, inputs, outputs):
        return self.Gemm(x, self.random(inputs, outputs) / inputs**0.5, self.random(outputs))

    def model(self, *outputs, shape=None, ir_version=10):
        """`shape` is that of each output, if the file is to state it."""
        kind = TensorProto.FLOAT if self.dtype == np.float32 else TensorProto.DOUBLE
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("x", kind, self.shape)],
            [helper.make_tensor_value_info(name, kind, shape) for name in outputs],
            self.weights,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)

    def load(self, *outputs):
        return load(self.model(*outputs))


def runner(source):
    """onnxruntime on flat points, set up with none of the loader's code."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    given = source.SerializeToString() if hasattr(source, "graph") else str(source)
    session = onnxruntime.InferenceSession(given, options)
    (feed,) = session.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in feed.shape]

    def one(point):
        outputs = session.run(None, {feed.name: np.float32(point).reshape(shape)})
        return np.concatenate([part.ravel() for part in outputs])

    return lambda points: np.array([one(point) for point in points], dtype=np.float64)


def outputs_of(model, points):
    logits = model.network.evaluate(points, Options(precision="float64"))
    return logits if model.tail is None else model.tail.apply(logits)


def bounds_of(model, lower, upper, **options):
    found = model.network.bound([lower], [upper], options=Options(**options))
    ends = found.lower[0], found.upper[0]
    return ends if model.tail is None else model.tail.bounds(*ends)


def agrees(source, radius=0.05, seed=0, samples=12):
    """Loads a model, and holds its values and both domains' bounds against onnxruntime."""
    model = load(source)
    rng = np.random.default_rng(seed)
    centre = rng.uniform(-1, 1, model.inputs)
    steps = rng.uniform(-1, 1, (samples, model.inputs))
    steps[::2] = np.sign(steps[::2])
    points = np.float32(centre + radius * steps).astype(np.float64)
    theirs = runner(source)(points)
    ours = outputs_of(model, points)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * (1 + np.abs(theirs).max()))

    box = points.min(axis=0), points.max(axis=0)
    for parallel_lines in (False, True):
        lower, upper = bounds_of(model, *box, parallel_lines=parallel_lines)
        assert np.isfinite([lower, upper]).all()
        slack = 1e-12 * (1 + np.abs(ours))  # `ours` is rounded to float64
        assert (lower <= ours + slack).all() and (ours - slack <= upper).all()
    if model.tail is None:
        lower, upper = bounds_of(model, *box, float32_runtime=True)
        assert (lower <= theirs).all() and (theirs <= upper).all()
    return model


def kinds(model):
    """The names of the activations and the types of the other nodes, after the input."""
    return [getattr(node, "name", type(node).__name__) for node in model.nodes[1:]]
