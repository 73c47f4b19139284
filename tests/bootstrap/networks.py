import numpy as np
import onnx
from onnx import helper, numpy_helper


def conv_backbone(path, *, batch=None, channels_last=False):
    """Takes 9x8 colour images through "conv" and the ELU "hidden" (tensor "h") to an LRN."""
    filters = np.random.default_rng(0).normal(0, 0.3, (4, 3, 3, 3)).astype(np.float32)
    nodes = [
        helper.make_node(
            "Transpose", ["x"], ["t"], perm=[0, 3, 1, 2] if channels_last else range(4)
        ),
        helper.make_node("Conv", ["t", "w"], ["c"], "conv", strides=[2, 2]),
        helper.make_node("Elu", ["c"], ["h"], "hidden"),
        helper.make_node("Transpose", ["h"], ["last"], perm=[0, 2, 3, 1]),
        helper.make_node("LRN", ["last"], ["y"], size=3),
    ]
    shapes = {"x": [9, 8, 3] if channels_last else [3, 9, 8], "y": [4, 3, 4]}
    x, y = (helper.make_tensor_value_info(name, 1, [batch, *shapes[name]]) for name in "xy")
    graph = helper.make_graph(nodes, "net", [x], [y], [numpy_helper.from_array(filters, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, path)
    return path
