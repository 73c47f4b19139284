"""A VNN-LIB file together with its networks, as one model and one specification."""

import dataclasses
import functools
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from elina_ext.graph import Floats
from eran_driver import loaders
from eran_driver.compose.networks import Part, joined
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.plumbing.reading import quoted
from eran_driver.specs.files import read_property
from eran_driver.specs.form import Specification
from eran_driver.specs.results import Tensor
from eran_driver.specs.vnnlib import Query, parse_query, parse_vnnlib
from eran_driver.specs.vnnlib.header import Declaration, is_versioned, read_header
from eran_driver.specs.witness import shortest

Source = str | Model
"""A network's path, or one that is loaded already."""


@dataclass(frozen=True)
class Posed:
    model: Model
    query: Query

    @property
    def specification(self) -> Specification:
        return self.query.specification

    def assignment(self, inputs: Sequence[str], outputs: Floats) -> list[Tensor]:
        """Every declared variable, from the model's inputs as decimals and from its outputs."""
        assert self.query.wiring is not None
        variables, words = self.query.wiring.variables, [*map(shortest, outputs), *inputs[::-1]]
        if self.specification.float32:
            with np.errstate(over="ignore"):
                words = [shortest(np.float32(float(word))) for word in words]
        return [
            Tensor(one.name, one.kind, one.shape, [words[variables[at]] for at in one.elements()])
            for network in self.query.networks
            for one in network.variables
        ]


def read_query(path: str, model: Model) -> tuple[Model, Specification]:
    """A file of either version, for which one model is enough."""
    if not is_versioned(text := read_property(path)):
        return model, parse_vnnlib(text, path)
    asked = posed(text, path, model)
    return asked.model, asked.specification


def posed(
    text: str, name: str, given: Mapping[str, Source] | Source, *, spare: bool = True
) -> Posed:
    """For VNN-LIB 2.0. A source with no name serves a query that needs just one.

    With `spare`, a network that is equal-to another may be given too, as VNN-COMP's tables do.
    """
    try:
        networks, _ = read_header(text)
    except ValueError as error:
        raise InputError(f"{name}, {error}") from None
    sources = _sources(networks, given, name)
    identity = functools.cache(lambda network: _identity(sources[network]))
    for one in networks:
        if one.equal_to is None or one.name not in sources:
            continue
        if not spare or identity(one.name) != identity(one.equal_to):
            raise InputError(
                f"{name}: {one.name} is equal-to {one.equal_to}, so it takes no file of its own"
            )
    query = parse_query(text, name, identity if len(sources) > 1 else str)
    assert query.wiring is not None

    parts, known = [], dict[Hashable, Model]()
    for run in query.wiring.runs:
        network = run.network
        owner = network.equal_to or network.name
        if (key := (owner, *((one.value, one.shape) for one in network.hidden))) not in known:
            known[key] = _fitted(sources[owner], network)
        parts.append(Part(network.name, known[key], np.array(run.feeds, np.intp)))
    notes = dict.fromkeys(note for part in parts for note in part.model.notes)
    model = joined(parts, query.wiring.inputs)
    return Posed(dataclasses.replace(model, notes=tuple(notes)), query)


def _sources(
    networks: list[Declaration], given: Mapping[str, Source] | Source, name: str
) -> Mapping[str, Source]:
    needed = [one.name for one in networks if one.equal_to is None]
    if not isinstance(given, Mapping):
        given = {needed[0]: given} if len(needed) == 1 else {}
    for extra in given.keys() - {one.name for one in networks}:
        raise InputError(f"{name}: declares no network {quoted(extra)}, only {', '.join(needed)}")
    if missing := [one for one in needed if one not in given]:
        raise InputError(f"{name}: give a file for each network by name; {missing[0]} has none")
    return given


def _identity(source: Source) -> Hashable:
    """Files of one folder that have the same bytes are one model, side files and all."""
    if isinstance(source, Model) or not os.path.isfile(source):
        return source
    import hashlib

    with open(source, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    return os.path.realpath(os.path.dirname(source)), digest


def _fitted(source: Source, network: Declaration) -> Model:
    inputs, results = (sum(one.size for one in part) for part in (network.inputs, network.results))
    if isinstance(source, str) and source.lower().endswith((".onnx", ".onnx.gz")):
        from eran_driver.loaders.declared import load_as_declared

        model = load_as_declared(source, network)
    elif network.hidden:
        raise InputError(f"{network.name} declares hidden values, so it needs an ONNX file")
    else:
        model = source if isinstance(source, Model) else loaders.load(source, inputs)
    for side, stated, real in (("in", inputs, model.inputs), ("out", results, model.outputs)):
        if stated != real:
            raise InputError(
                f"{network.name} is declared with {stated} {side}puts, but its network has {real}; "
                "check that the two belong together"
            )
    return model
