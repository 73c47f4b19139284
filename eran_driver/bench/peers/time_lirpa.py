"""usage: time_lirpa.py NETWORK.onnx QUERIES.npz METHOD ANSWERS.npz

Bounds rows . output over each box, or the ball inside it, with auto_LiRPA, in float32 on one
thread. It refuses ELU, which is therefore written with ReLU and exp. Tracing the model, and a first
batch, are not timed.
"""

import functools
import itertools
import operator
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm
from auto_LiRPA.operators.gelu import GELU
from onnx import helper, numpy_helper

BATCH = 25
PLAIN = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Tanh": torch.tanh,
}


def _elu(x: Any, alpha: float) -> Any:
    below = torch.exp(-torch.relu(-x)) - 1
    return torch.relu(x) + (below if alpha == 1 else alpha * below)


def _operation(node: onnx.NodeProto) -> Callable[..., Any]:
    given = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    kind, layers = node.op_type, torch.nn.functional
    found: Callable[..., Any] | None = PLAIN.get(kind)
    if kind == "Elu":
        found = functools.partial(_elu, alpha=given.pop("alpha", 1.0))
    elif kind == "Gelu" and given.pop("approximate", b"none") == b"none":
        found = GELU()  # auto_LiRPA bounds only its own
    elif kind == "Flatten" and given.pop("axis", 1) == 1:
        found = functools.partial(torch.flatten, start_dim=1)
    elif kind == "Gemm" and given.pop("transB", 0):
        scales = given.pop("alpha", 1), given.pop("beta", 1), given.pop("transA", 0)
        found = layers.linear if scales == (1, 1, 0) else None
    elif kind == "Conv":
        given.pop("kernel_shape", None)
        pads = given.pop("pads", [0] * 4)
        found = functools.partial(
            layers.conv2d,
            stride=given.pop("strides", 1),
            padding=pads[:2],
            dilation=given.pop("dilations", 1),
            groups=given.pop("group", 1),
        )
        found = found if pads[:2] == pads[2:] else None
    if found is None or given:
        sys.exit(f"this comparison does not translate {kind}, as the network has it, to PyTorch")
    return found


class Translated(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, graph: onnx.GraphProto) -> None:
        super().__init__()
        stored = {tensor.name: tensor for tensor in graph.initializer}
        stored |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
        (entry,) = (item for item in graph.input if item.name not in stored)
        self.entry, self.exit = entry.name, graph.output[0].name
        self.shape = [axis.dim_value for axis in entry.type.tensor_type.shape.dim[1:]]

        arrays = (torch.tensor(numpy_helper.to_array(tensor)) for tensor in stored.values())
        self.names = list(stored)
        self.constants = torch.nn.ParameterList(torch.nn.Parameter(a, False) for a in arrays)
        nodes = [node for node in graph.node if node.op_type != "Constant"]
        steps = [(_operation(node), list(node.input), node.output[0]) for node in nodes]
        leading = len(list(itertools.takewhile(lambda n: n.op_type in ("Sub", "Div"), nodes)))
        self.leading, self.steps = steps[:leading], steps[leading:]
        self.inner = self.leading[-1][2] if leading else self.entry

    def _run(self, steps: Any, start: str, x: Any, end: str) -> Any:
        values = dict(zip(self.names, self.constants, strict=True)) | {start: x}
        for operation, inputs, output in steps:
            values[output] = operation(*(values[name] for name in inputs))
        return values[end]

    def normalised(self, x: Any) -> Any:
        """Applied to the boxes beforehand: its convolutions fail on a graph that normalises."""
        return self._run(self.leading, self.entry, x.reshape(-1, *self.shape), self.inner)

    def forward(self, x: Any) -> Any:
        return self._run(self.steps, self.inner, x, self.exit)


def main(network: str, queries: str, method: str, answers: str) -> None:
    torch.set_num_threads(1)
    model = Translated(onnx.load(network).graph).eval()
    with np.load(queries) as given:
        lower, upper, rows = (torch.tensor(given[k]).float() for k in ("lower", "upper", "rows"))
        norm = float(given["norm"])
    lower, upper = torch.stack([model.normalised(lower), model.normalised(upper)]).aminmax(dim=0)
    radii = (upper - lower) / 2
    if norm < np.inf and radii.max() > radii.min() * 1.001:
        sys.exit("the network's normalisation stretches the ball, and auto_LiRPA needs it round")
    bounded, radius = BoundedModule(model, lower[:BATCH]), float(radii.mean())

    def margins(first: int, method: str) -> Any:
        low, high, wanted = (array[first : first + BATCH] for array in (lower, upper, rows))
        shape = {"eps": radius, "norm": norm} if norm < np.inf else {"x_L": low, "x_U": high}
        box = BoundedTensor((low + high) / 2, PerturbationLpNorm(**shape))
        with torch.set_grad_enabled(method != "CROWN"):
            least, _ = bounded.compute_bounds((box,), C=wanted, method=method, bound_upper=False)
        return least.detach().numpy()

    margins(0, "CROWN")
    start = time.process_time()
    found = np.concatenate([margins(first, method) for first in range(0, len(rows), BATCH)])
    np.savez(answers, margins=found, cpu_seconds=time.process_time() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
