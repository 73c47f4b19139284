"""Derived values as nodes after a model's own. docs/specifications.md has the argument."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from elina_ext import graph
from eran_driver.compose.circuit import Circuit
from eran_driver.model import Model
from eran_driver.specs.derived import Choice, Derived, Product, Total

_NAME = "a term of the property"


def extended(model: Model, derived: Sequence[Derived]) -> Model:
    """The model with the derived values as further outputs, and with no runtime."""
    circuit = Circuit(model.nodes[0], model.names[0])
    circuit.include(model, 0)
    circuit.columns += [(0, 0)] * len(derived)
    levels: dict[int, int] = {}
    groups = defaultdict[tuple[int, str], dict[int, Derived]](dict)
    for column, value in enumerate(derived, model.outputs):
        levels[column] = 1 + max((levels.get(one, 0) for one in value.reads), default=0)
        square = isinstance(value, Product) and value.left == value.right
        groups[levels[column], "Square" if square else type(value).__name__][column] = value
    for _, group in sorted(groups.items()):
        node = _node(circuit, list(group.values()))
        for neuron, column in enumerate(group):
            circuit.columns[column] = node, neuron
    return replace(circuit.finished(model.input_shape), integer_inputs=model.integer_inputs)


def _node(circuit: Circuit, values: list[Derived]) -> int:
    """The values are of one kind."""
    if totals := [one for one in values if isinstance(one, Total)]:
        return _totals(circuit, totals, 1.0)
    if products := [one for one in values if isinstance(one, Product)]:
        return _products(circuit, products)
    return _choices(circuit, [one for one in values if isinstance(one, Choice)])


def _totals(circuit: Circuit, totals: list[Total], sign: float) -> int:
    """No terms are merged, and constants are terms too: a float32 runtime rounds after each."""
    terms = [term for total in totals for term in total.terms]
    slots = {one: at for at, one in enumerate(dict.fromkeys(variable for _, variable in terms))}
    exact = all(Fraction(float(weight)) == weight for weight, _ in terms)
    node = graph.Sparse(
        source=circuit.gathered(list(slots), _NAME),
        grid=(1, 1, len(totals)),
        starts=np.cumsum([0, *(len(total.terms) for total in totals)]),
        columns=np.array([slots[variable] for _, variable in terms], np.intp),
        weights=np.array([sign * float(weight) for weight, _ in terms]),
        weight_error=0.0 if exact else 2.0**-52,
        # Even a copy is charged, and so covers an input before a runtime has rounded it.
        drift=graph.Drift(gain=1.0),
    )
    return circuit.add(node, _NAME)


def _products(circuit: Circuit, products: list[Product]) -> int:
    left = circuit.gathered([one.left for one in products], _NAME)
    if products[0].left == products[0].right:
        return circuit.add(graph.Activation(left, "Square"), _NAME)
    right = circuit.gathered([one.right for one in products], _NAME)
    each = np.arange(len(products)).reshape(-1, 1, 1)
    node = graph.Product(
        left=left, right=right, left_entries=each, right_entries=each, grid=(1, 1, len(each))
    )
    return circuit.add(node, _NAME)


def _choices(circuit: Circuit, choices: list[Choice]) -> int:
    alternatives = list(itertools.chain.from_iterable(one.alternatives for one in choices))
    totals = [one.total for some in alternatives for one in some]
    if len(totals) == len(alternatives):
        least = _totals(circuit, totals, 1.0)
    else:
        negated = _greatest(circuit, _totals(circuit, totals, -1.0), list(map(len, alternatives)))
        least = circuit.picked(negated, np.arange(len(alternatives)), -1.0, _NAME)
    return _greatest(circuit, least, [len(one.alternatives) for one in choices])


def _greatest(circuit: Circuit, source: int, lengths: list[int]) -> int:
    starts, grid = np.cumsum([0, *lengths]), (1, 1, len(lengths))
    node = graph.Max(source=source, grid=grid, starts=starts, columns=np.arange(starts[-1]))
    return circuit.add(node, _NAME)
