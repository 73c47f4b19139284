"""With no hunt, a counterexample that is hard to find still prevents every kind of proof."""

from dataclasses import replace

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import available_kernels
from tests.activations.oracles import USUAL
from tests.search.planted import Problem, layered

INPUTS = {"box": 3, "neurons": 10}
"""Splitting the box is the favourite if at most 8 inputs vary, and splitting neurons otherwise."""
ENGINES = [
    {"kernel": kernel, "precision": precision, "threads": threads}
    for kernel in available_kernels()
    for precision in ("float32", "float64")
    for threads in (1, 2)
]


def engine_name(engine):
    return "-".join(map(str, engine.values()))


@pytest.mark.parametrize("split", INPUTS)
@pytest.mark.parametrize("name", USUAL)
def test_every_activation(name, split):
    jumps = name in ("Sign", "Round")
    # A split keeps both sides of a jump, so a second layer would meet values that never occur.
    hidden = (6,) if jumps else (4, 4)
    gain = {"HardSigmoid": 5, "Square": 0.7, "Round": 0.7}.get(name, 1.5)
    branches = 0
    for seed in range(2):
        nodes = layered(seed, (INPUTS[split], *hidden, 1), name, gain)
        if jumps:  # Independent steps would need no split.
            nodes[1].weights[:, :2] *= 2
            nodes[1].weights[:, 2:] = 0
        problem = Problem(nodes)
        engine = ENGINES[(list(USUAL).index(name) + 5 * seed) % len(ENGINES)]
        branches += problem.check(problem.plant([1]), **engine).branches
    assert branches > 0


@pytest.mark.parametrize("engine", ENGINES, ids=engine_name)
@pytest.mark.parametrize("split", INPUTS)
@pytest.mark.parametrize("name", ["Relu", "Tanh"])
def test_every_kernel(name, split, engine):
    problem = Problem(layered(2, (INPUTS[split], 5, 5, 1), name))
    assert problem.check(problem.plant([1], 0.003), **engine).branches > 0


@pytest.mark.parametrize("split", INPUTS)
@pytest.mark.parametrize("name", ["Relu", "Elu", "Sigmoid"])
@pytest.mark.parametrize("float32_runtime", [False, True])
def test_a_clause_with_alternatives(name, split, float32_runtime):
    problem = Problem(layered(3, (INPUTS[split], 5, 5, 3), name))
    problem.check(problem.plant(np.eye(3), 0.02), float32_runtime=float32_runtime)


def through(kind, width, seed):
    """A node of that kind between two layers of ReLUs, on an image of one row."""
    rng = np.random.default_rng(seed)

    def conv(source, channels):
        filters, bias = rng.normal(size=(1, 2, channels, 2)), rng.normal(size=2 * width) / 4
        shapes = {"input_grid": (1, width, channels), "grid": (1, width, 2)}
        return graph.Conv(source=source, filters=filters, bias=bias, **shapes)

    pairs = {"grid": (1, width, 2), "starts": np.arange(2 * width + 1) * 2}
    pairs["columns"] = np.sort((np.arange(2 * width)[:, None] + [0, 3]) % (2 * width)).ravel()
    middle = {
        "conv": conv(2, 2),
        "max": graph.Max(source=2, **pairs),
        "sum": graph.Sum(1, 2),
        "sparse": graph.Sparse(source=2, weights=rng.normal(size=4 * width), **pairs),
    }[kind]
    head = [replace(node, source=node.source + 3) for node in layered(seed, (2 * width, 4, 1))[1:]]
    return [graph.Input((1, width, 1)), conv(0, 1), graph.Activation(1, "Relu"), middle, *head]


@pytest.mark.parametrize("split", INPUTS)
@pytest.mark.parametrize("kind", ["conv", "max", "sum", "sparse"])
def test_every_kind_of_node(kind, split):
    branches = 0
    for seed in range(3):
        problem = Problem(through(kind, INPUTS[split], seed), 0.5)
        branches += problem.check(problem.plant([1], 0.05), **ENGINES[seed]).branches
    assert branches > 0


@pytest.mark.parametrize("split", INPUTS)
def test_a_needle(split):
    """The output is zero but for a spike a millionth wide, which no sample would meet."""
    size = INPUTS[split]
    centre, sharp = np.linspace(-0.7, 0.6, size), 2.0**20
    both = np.concatenate([np.eye(size), -np.eye(size)]) * sharp
    nodes = [
        graph.Input((1, 1, size)),
        graph.Dense(source=0, weights=both, bias=-both @ centre),
        graph.Activation(1, "Relu"),
        graph.Dense(source=2, weights=-np.ones((1, 2 * size)), bias=np.ones(1)),
        graph.Activation(3, "Relu"),
    ]
    problem = Problem(nodes)
    assert problem.exact(centre)[-1] == [1]
    clause = replace(problem.plant([-1]), offsets=np.ones(1), gap=0.01, point=centre)
    problem.check(clause, precision="float64")


@pytest.mark.parametrize("first", ["Relu", "Tanh", "scale", "dense"])
@pytest.mark.parametrize("seed", range(4))
def test_what_one_clause_assumed_is_forgotten_by_the_next(seed, first):
    """The true clauses go first, as the broken one is scaled down. Neurons narrow under each."""
    nodes = layered(seed, (10, 6, 6, 1))
    if first != "dense":
        front = [graph.Activation(0, first if first in USUAL else "Relu")]
        if first == "scale":
            pattern = {"grid": (1, 1, 10), "starts": np.arange(11), "columns": np.arange(10)}
            front = [graph.Sparse(source=0, weights=np.full(10, 1.5), **pattern)]
            front.append(graph.Activation(1, "Relu"))
        later = [replace(node, source=node.source + len(front)) for node in nodes[1:]]
        nodes = [nodes[0], *front, *later]
    problem = Problem(nodes)
    up, down = problem.plant([1]), problem.plant([-1])
    problem.check(up.scaled(2.0**-10), [down.eased()])
    problem.check(down.scaled(2.0**-10), [up.eased()])


def one_layer_of_hinges(seed, name, aligned):
    """Each hinge reads two of ten inputs. If `aligned`, the sum of their roofs is exact."""
    rng = np.random.default_rng(seed)
    filters, bias = rng.normal(size=(1, 2, 1, 6)), rng.normal(size=30) / 2
    if aligned:
        filters[:, 1] = np.copysign(filters[:, 1], filters[:, 0] * (-1) ** seed)
        # One channel never bends, and pulls towards the corners at which chords are loose.
        filters[0, :, 0, 0], bias[::6] = (5, -5 * (-1) ** seed), 20
    conv = graph.Conv(
        source=0,
        filters=filters,
        input_grid=(1, 10, 1),
        grid=(1, 5, 6),
        strides=(1, 2),
        bias=bias,
    )
    weights = np.abs(rng.normal(size=(1, 30))) * rng.choice([1, 1, 1, 1 if aligned else -0.3], 30)
    hinge = graph.Activation(1, name, {"LeakyRelu": (0.2,), "Clip": (-0.25, np.inf)}.get(name, ()))
    return Problem([graph.Input((1, 10, 1)), conv, hinge, graph.Dense(source=2, weights=weights)])


@pytest.mark.parametrize("name", ["Relu", "LeakyRelu", "Clip"])
@pytest.mark.parametrize("seed", range(len(ENGINES)))
@pytest.mark.parametrize("aligned", [True, False])
def test_the_envelope(aligned, seed, name):
    problem = one_layer_of_hinges(seed, name, aligned)
    proof = problem.check(problem.plant([-1], 0.01), **ENGINES[seed])
    assert proof.margins[0] < 0
    assert proof.branches == 0 or not aligned
