"""A network as the checker reads it, and the same graph as a model for the engine."""

import os
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from elina_ext.core import Network
from eran_check import graph, reader
from eran_driver import loaders
from eran_driver.certify.scope import in_scope
from eran_driver.certify.translation import Translation
from eran_driver.errors import InputError
from eran_driver.model import Model, Normalisation
from eran_driver.verify import prepare
from eran_driver.verify.claims import claim_of


def read_network(source: object, plain: Model | None, rule: Normalisation) -> graph.Network:
    """Of the loader's `plain` model it takes only which mean and std belong to which input."""
    name = source if isinstance(source, str | os.PathLike) else "this network"
    is_file = isinstance(source, str | os.PathLike) and ".onnx" in Path(source).name.lower()
    if not (is_file or type(source).__name__ == "ModelProto"):
        raise InputError(f"certificates do not cover {name}: the checker reads only ONNX")
    each: Any = None
    if plain is not None and not prepare.is_identity(rule):
        parts = rule.mean, rule.std
        each = tuple([part[at] for at in plain.spread(len(part))] for part in parts)
    with in_scope(name):
        return reader.read(source, each)


class _Reporting(Model):
    as_written = True

    @cached_property
    def network(self) -> Network:
        return Network(self.nodes, report_slopes=True)


@dataclass(frozen=True)
class Subject:
    network: graph.Network
    translation: Translation
    model: Model
    """Behind its normalisation. Each of its results has the slopes of the first pass."""

    @classmethod
    def of(cls, source: object, plain: Model, rule: Normalisation) -> "Subject":
        loaded, network = prepare.apply(plain, rule), read_network(source, plain, rule)
        sizes = network.nodes[0].size, len(network.outputs), network.softmax
        if sizes != (plain.inputs, plain.outputs, plain.tail is not None):
            raise InputError("certificates do not cover a network whose shape or output is chosen")
        made, run = Translation(network), loaded.runtime
        # The runtime's hidden values are of the loader's nodes, but its outputs still test these.
        own = replace(
            loaded,
            nodes=tuple(made.nodes),
            names=tuple(f"node {at}" for at in range(len(made.nodes))),
            runtime=run and (lambda points: run(points)),
        )
        if claim_of(own, None, None) != claim_of(loaded, None, None):
            raise InputError("certificates do not cover a final sigmoid with more layers behind it")
        kept = {field.name: getattr(own, field.name) for field in fields(own)}
        return cls(network, made, _Reporting(**kept))

    @classmethod
    def of_earlier(cls, source: object, plain: Model, rule: Normalisation) -> "Subject":
        """Where the source may have changed since `plain` was loaded from it."""
        made, now = cls.of(source, plain, rule), loaders.load(source).nodes
        if len(now) != len(plain.nodes) or not all(map(_same, now, plain.nodes)):
            raise InputError("the network has changed since it was loaded; load it again")
        return made


def _same(one: Any, other: Any) -> bool:
    if not is_dataclass(one):
        return np.array_equal(one, other)
    return type(one) is type(other) and all(
        _same(getattr(one, field.name), getattr(other, field.name)) for field in fields(one)
    )
