"""Random graphs and boxes, and the value of every node in exact arithmetic."""

from dataclasses import replace
from itertools import pairwise, product
from math import prod

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpq

from elina_ext import graph
from tests.activations.oracles import ORACLES, USUAL, exact_enough

PIECEWISE_LINEAR = ("Relu", "LeakyRelu", "Clip")
CURVED = ("Elu", "Selu", "Sigmoid", "Tanh", "Silu", "Softplus", "Square")
KINDS = ("dense", "conv", "conv", "sparse", "scale", "max", "sum")
MODERN = ("dense", "conv", "sum", "product", "matmul", "log_softmax", "softmax")
WEIGHTS = ("plain", "cancelling", "underflowing", "huge", "scattered")
BOXES = ("wide", "narrow", "tiny", "point", "mixed")


def draw(rng, shape, weights="plain"):
    """Numbers of one of the `WEIGHTS` styles."""
    values = rng.normal(size=shape)
    if weights == "cancelling":
        return np.sign(values) * 1e4 + rng.normal(size=shape) * 1e-4
    if weights == "underflowing":
        return values * rng.choice([1, 1, 1e-20, 1e-25, 1e-40, 1e-46, 1e-160, 1e-310, 1e20])
    if weights == "huge":
        return values * rng.choice([1, 1, 1e10, 1e19, 1e37, 1e39, 1e150, 1e-30])
    if weights == "scattered":
        return values * 10.0 ** rng.integers(-12, 6, shape) * (rng.random(shape) < 0.7)
    return values


def random_conv(rng, source, grid, weights="plain"):
    groups = int(rng.choice([g for g in (1, 1, 2, grid[2]) if grid[2] % g == 0]))
    kernel, strides, dilations = (rng.integers(1, top, 2) for top in (4, 3, 3))
    reach = (kernel - 1) * dilations + 1
    before, after = rng.integers(0, reach), rng.integers(0, reach)
    sides = np.maximum((np.array(grid[:2]) + before + after - reach) // strides + 1, 1)
    channels = groups * int(rng.integers(1, 4 if groups == 1 else 3))
    return graph.Conv(
        source=source,
        filters=draw(rng, (*kernel, grid[2] // groups, channels), weights) / 2,
        input_grid=grid,
        grid=(*np.minimum(sides, 6).tolist(), channels),
        strides=tuple(strides.tolist()),
        dilations=tuple(dilations.tolist()),
        pads=tuple(before.tolist()),
        groups=groups,
    )


def random_pattern(rng, grid, least):
    """The fields of a `Sparse` or `Max`: pooling windows, or any columns, repeats included."""
    if min(grid[:2]) > 1 and rng.random() < 0.6:
        index, step = np.arange(prod(grid)).reshape(grid), int(rng.integers(1, 3))
        axes = range(0, grid[0] - 1, step), range(0, grid[1] - 1, step), range(grid[2])
        rows = [index[y : y + 2, x : x + 2, c].ravel() for y, x, c in product(*axes)]
        grid = tuple(map(len, axes))
    else:
        size = prod(grid)
        grid = grid if rng.random() < 0.5 else (1, 1, int(rng.integers(1, 12)))
        rows = [rng.integers(0, size, rng.integers(least, 5)) for _ in range(prod(grid))]
    starts = np.cumsum([0, *map(len, rows)])
    return {"grid": grid, "starts": starts, "columns": np.concatenate(rows)}


def random_product(rng, grids, shape):
    """The last node times any one, itself included, with entries that may repeat."""
    batch, rows, inner, columns = shape
    left, right = len(grids) - 1, int(rng.integers(len(grids)))
    return graph.Product(
        left=left,
        right=right,
        left_entries=rng.integers(prod(grids[left]), size=(batch, rows, inner)),
        right_entries=rng.integers(prod(grids[right]), size=(batch, inner, columns)),
        grid=(batch, rows, columns),
    )


def random_node(rng, kind, grids, weights):
    source, grid = len(grids) - 1, grids[-1]
    size = prod(grid)
    if kind == "sum":
        return graph.Sum(source, int(rng.choice([n for n, g in enumerate(grids) if g == grid])))
    if kind == "product":
        return random_product(rng, grids, (min(size, 12), 1, 1, 1))
    if kind == "matmul":
        return random_product(rng, grids, rng.integers(1, (3, 4, 5, 4)).tolist())
    if kind.endswith("softmax"):
        lengths = [n for n in range(2, 9) if size % n == 0]
        return graph.LogSoftmax(source, int(rng.choice(lengths or [size])))
    if kind == "max":
        return graph.Max(source=source, **random_pattern(rng, grid, 1))
    if kind == "conv":
        return random_conv(rng, source, grid, weights)
    if kind == "dense":
        matrix = draw(rng, (int(rng.integers(1, 20)), size), weights) / np.sqrt(size)
        return graph.Dense(source=source, weights=matrix)
    if kind == "sparse":
        pattern = random_pattern(rng, grid, 0)
    else:
        order = rng.permutation(size) if rng.random() < 0.3 else np.arange(size)
        pattern = {"grid": grid, "starts": np.arange(size + 1), "columns": order}
    values = draw(rng, len(pattern["columns"]), weights)
    return graph.Sparse(source=source, weights=values, **pattern)


def random_graph(
    seed,
    *,
    weights="plain",
    activations=PIECEWISE_LINEAR + CURVED,
    kinds=KINDS,
    layers=None,
    grid=None,
    outputs=None,
    errors=False,
):
    """A list of nodes. `errors` gives affine nodes a `weight_error` and a `bias_error`.

    `outputs` appends a dense layer of that size. With no `activations` and no "max" among the
    `kinds`, the graph is linear.
    """
    rng = np.random.default_rng(seed)
    grids = [grid or tuple(rng.integers(1, (6, 6, 4)).tolist())]
    nodes = [graph.Input(grids[0])]

    def add(node):
        if isinstance(node, graph.Dense):
            grids.append((1, 1, len(node.weights)))
        else:
            grids.append(getattr(node, "grid", grids[-1]))
        if isinstance(node, graph.Affine) and rng.random() < 0.8:
            node = replace(node, bias=draw(rng, prod(grids[-1]), weights) / 4)
        if isinstance(node, graph.Affine) and errors:
            radius = rng.random(prod(grids[-1])) * rng.choice([0, 1e-3])
            node = replace(node, bias_error=radius, weight_error=rng.choice([0, 1e-3]))
        nodes.append(node)

    def activate():
        if activations and rng.random() < 0.7:
            name = str(rng.choice(activations))
            add(graph.Activation(len(nodes) - 1, name, USUAL[name]))

    for _ in range(layers or rng.integers(1, 6)):
        kind = rng.choice(kinds)
        if kind == "sum" and rng.random() < 0.8:
            activate()
            size, (height, width, channels) = prod(grids[-1]), grids[-1]
            source = len(nodes) - 1
            if height * width == 1:
                add(graph.Dense(source=source, weights=draw(rng, (size, size), weights) / 3))
            else:
                filters = draw(rng, (3, 3, channels, channels), weights) / 3
                same = {"input_grid": grids[-1], "grid": grids[-1], "pads": (1, 1)}
                add(graph.Conv(source=source, filters=filters, **same))
        add(random_node(rng, kind, grids, weights))
        if kind == "softmax":
            add(graph.Activation(len(nodes) - 1, "Exp"))
            add(graph.Probabilities(len(nodes) - 1, nodes[-2].members))
        activate()
    if outputs:
        size = prod(grids[-1])
        matrix = draw(rng, (outputs, size), weights) / np.sqrt(size)
        add(graph.Dense(source=len(nodes) - 1, weights=matrix))
    return nodes


def random_box(rng, size, width="wide"):
    """The ends of a box of one of the `BOXES` styles."""
    centre = rng.normal(size=size)
    radii = {"wide": [0.5], "narrow": [0.02], "tiny": [1e-9], "point": [0], "mixed": [0, 1e-15, 1]}
    radius = rng.choice(radii[width], size) * rng.random(size)
    return centre - radius, centre + radius


def entries(node):
    """The (output, input, weight) of every product in an affine node."""
    if isinstance(node, graph.Dense):
        return [(i, j, w) for i, row in enumerate(node.weights.tolist()) for j, w in enumerate(row)]
    if isinstance(node, graph.Sparse):
        owners = np.repeat(np.arange(prod(node.grid)), np.diff(node.starts))
        return list(zip(owners.tolist(), node.columns.tolist(), node.weights.tolist(), strict=True))
    height, width, channels = node.input_grid
    found, filters = [], node.filters.tolist()
    for i, (y, x, c) in enumerate(np.ndindex(node.grid)):
        first = c // (node.grid[2] // node.groups) * (channels // node.groups)
        for ky, kx in np.ndindex(node.filters.shape[:2]):
            row = y * node.strides[0] - node.pads[0] + ky * node.dilations[0]
            column = x * node.strides[1] - node.pads[1] + kx * node.dilations[1]
            if 0 <= row < height and 0 <= column < width:
                start = (row * width + column) * channels + first
                found += [(i, start + k, taps[c]) for k, taps in enumerate(filters[ky][kx])]
    return found


def activate_exactly(name, x, parameters):
    """Exact for the piecewise linear kinds and Square; otherwise good to 3,300 bits."""
    if name in ("Relu", "LeakyRelu", "Elu") and x >= 0:
        return x
    if name == "Relu":
        return mpq(0)
    if name == "Clip":
        return mpq(min(max(x, parameters[0]), parameters[1]))
    if name in ("LeakyRelu", "Square"):
        return ORACLES[name](x, *map(mpq, parameters))
    with exact_enough():
        value = ORACLES[name](mpfr(x), *parameters)
        # As a fraction, exp(-1e8) would fill megabytes.
        return mpq(value) if gmpy2.get_exp(value) > -3300 else mpq(0)


def log_softmax_exactly(run):
    """Good to 3,300 bits, and never above zero."""
    with exact_enough():
        shifted = [x - max(run) for x in run]
        total = gmpy2.log(sum(gmpy2.exp(mpfr(x)) for x in shifted))
        return [x - mpq(total) for x in shifted]


class Exact:
    """`Exact(nodes)(point)` is a list of gmpy2.mpq for each node.

    With `rng`, each weight and bias is moved to one end of its stated error.
    """

    def __init__(self, nodes, rng=None):
        self.nodes = nodes
        self.affine = {
            n: self._true_numbers(node, size, rng)
            for n, (node, size) in enumerate(zip(nodes, graph.sizes(nodes), strict=True))
            if isinstance(node, graph.Affine)
        }

    @staticmethod
    def _true_numbers(node, size, rng):
        def side():
            return 0 if rng is None else 1 if rng.random() < 0.5 else -1

        bias, error = (np.zeros(size) if v is None else v for v in (node.bias, node.bias_error))
        biases = [mpq(b) + side() * mpq(e) for b, e in zip(bias, error, strict=True)]
        relative = mpq(float(node.weight_error))
        return biases, [(i, j, mpq(w) * (1 + side() * relative)) for i, j, w in entries(node)]

    def __call__(self, point):
        values = [[mpq(x) for x in np.asarray(point, np.float64).tolist()]]
        for n, node in enumerate(self.nodes[1:], 1):
            values.append(self._node(n, node, values))
        return values

    def _node(self, n, node, values):
        if isinstance(node, graph.Sum):
            return [a + b for a, b in zip(values[node.left], values[node.right], strict=True)]
        if isinstance(node, graph.Product):
            left, right = (np.array(values[at], dtype=object) for at in node.sources)
            return list((left[node.left_entries] @ right[node.right_entries]).ravel())
        source = values[node.source]
        if isinstance(node, graph.Probabilities):
            return source
        if isinstance(node, graph.LogSoftmax):
            starts = range(0, len(source), node.members)
            return [y for at in starts for y in log_softmax_exactly(source[at : at + node.members])]
        if isinstance(node, graph.Max):
            return [max(source[j] for j in node.columns[a:b]) for a, b in pairwise(node.starts)]
        if isinstance(node, graph.Activation):
            given = np.asarray(node.parameters, np.float64)
            sets = np.broadcast_to(given, (len(source), given.shape[-1])).tolist()
            return [activate_exactly(node.name, x, p) for x, p in zip(source, sets, strict=True)]
        biases, terms = self.affine[n]
        sums = list(biases)
        for i, j, weight in terms:
            sums[i] += weight * source[j]
        return sums


def exact_dot(row, values):
    """A row of floats times a vector of floats or fractions."""
    return sum(mpq(a) * mpq(x) for a, x in zip(np.asarray(row).tolist(), values, strict=True))
