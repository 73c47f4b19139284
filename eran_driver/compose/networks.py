"""Several networks, or one on several inputs, as one model."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from elina_ext import graph
from elina_ext.core import Options
from elina_ext.graph import Floats, Indices
from eran_driver.compose.circuit import Circuit
from eran_driver.errors import InputError
from eran_driver.model import Model


class Part(NamedTuple):
    name: str
    model: Model
    feeds: Indices
    """The variable that each of its inputs is: an input, or an output of an earlier part."""


def joined(parts: Sequence[Part], inputs: int) -> Model:
    """The model whose outputs are those of each part in turn, and whose runtime runs theirs."""
    direct = [np.array_equal(~part.feeds, np.arange(inputs)) for part in parts]
    if direct == [True]:
        return parts[0].model
    start = parts[direct.index(True)].model.nodes[0] if any(direct) else graph.Input((1, 1, inputs))
    circuit = Circuit(start, "the inputs")
    for (name, model, feeds), plain in zip(parts, direct, strict=True):
        first = model.nodes[0]
        assert isinstance(first, graph.Input)
        source = 0 if plain else circuit.gathered(feeds.tolist(), name, first.grid)
        circuit.include(model, source, f"{name}/")

    def runtime(points: Floats) -> Floats:
        known = points[:, ::-1]  # So the input p stands at ~p, however many columns go before.
        for _, model, feeds in parts:
            made = known.shape[1] - inputs
            known = np.hstack([known[:, :made], _outputs(model, known[:, feeds]), known[:, made:]])
        return known[:, :-inputs]

    found = circuit.finished((inputs,))
    return dataclasses.replace(found, runtime=runtime, integer_inputs=_integers(parts))


def _integers(parts: Sequence[Part]) -> Indices | None:
    whole = [feeds[own] for _, model, feeds in parts if (own := model.integer_inputs) is not None]
    if any((variables >= 0).any() for variables in whole):
        raise InputError("an integer input of one network cannot be the output of another")
    return np.unique(~np.concatenate(whole)) if whole else None


def _outputs(model: Model, points: Floats) -> Floats:
    if model.runtime is not None:
        return model.runtime(points)
    logits = model.network.evaluate(points, Options(precision="float64"))
    return logits if model.tail is None else model.tail.apply(logits)
