"""Puts the weights in a Keras 2 file into the model that `keras2` rebuilt."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow.keras2 import Part

Entries = Mapping[str, Any]
"""The groups and datasets of an HDF5 file, by path."""
Slot = tuple[str, Any]
"""A layer's name, and one of its variables."""
_LISTS = "layers|_layer_checkpoint_dependencies"
"""In an archive, the folder that holds a model's layers. Early releases use the second name."""


def fill_from_h5(model: Part, entries: Entries) -> None:
    """Each layer has a group that lists its weights, those of any layers within it included."""
    homes = [f"model_weights/{name}" for name in _listed(entries["model_weights"], "layer_names")]
    filled = iter([home for home in homes if _listed(entries[home], "weight_names")])
    for part in dict.fromkeys(model.parts):
        slots = list({id(slot[1]): slot for slot in itertools.chain(*_slots(part))}.values())
        home = next(filled, None) if slots else None
        names = _listed(entries[home], "weight_names") if home else []
        _require(len(names) == len(slots), part)
        if part.parts:
            names = _by_name(slots, names) or names
            _require(all(map(_is_of_kind, names, (variable for _, variable in slots))), part)
        for name, (_, variable) in zip(names, slots, strict=True):
            _assign(variable, entries.get(f"{home}/{name}"), part)
    _require(next(filled, None) is None, model)


def _slots(part: Part) -> tuple[list[Slot], list[Slot]]:
    """The trainable weights and the others, which is the order that most releases store."""
    if part.parts:
        inner = [_slots(one) for one in part.parts]
        free, held = ([slot for pair in inner for slot in pair[side]] for side in (0, 1))
    elif part.kind == "InputLayer":
        return [], []
    else:
        free = [(part.name, variable) for variable in part.layer.trainable_weights]
        held = [(part.name, variable) for variable in part.layer.non_trainable_weights]
    return (free, held) if part.trainable else ([], free + held)


def _listed(group: Any, key: str) -> list[str]:
    """A long list is stored in numbered pieces."""
    numbered = (f"{key}{number}" for number in itertools.count())
    pieces = [key, *itertools.takewhile(group.attrs.__contains__, numbered)]
    names = [name for piece in pieces for name in group.attrs.get(piece, ())]
    return [name.decode() if isinstance(name, bytes) else str(name) for name in names]


def _is_of_kind(stored: str, variable: Any) -> bool:
    return re.sub(r"(_\d+)?(:\d+)?$", "", stored).endswith(variable.name)


def _by_name(slots: list[Slot], names: list[str]) -> list[str] | None:
    """The stored name of each slot, if the names settle them all."""
    owned: dict[str, list[str]] = {}
    for name in names:
        scopes = name.split("/")[:-1]
        for first in range(len(scopes)):
            owned.setdefault("/".join(scopes[first:]), []).append(name)
    fits = [[n for n in owned.get(owner, ()) if _is_of_kind(n, v)] for owner, v in slots]
    found = [fit[0] for fit in fits if len(fit) == 1]
    return found if len(set(found)) == len(slots) else None


def fill_from_archive(model: Part, entries: Entries) -> None:
    """A layer's folder is named after its class, and numbered among those of that class."""
    entries = {path.replace("\\", "/"): entry for path, entry in entries.items()}
    arrays = {path: entry for path, entry in entries.items() if hasattr(entry, "shape")}
    for part, home in _homes(model, "", entries, set()):
        inside = [path.removeprefix(home) for path in arrays if path.startswith(home)]
        _require(len(inside) == len(part.layer.weights), part)
        for path in inside:
            *steps, _, number = path.split("/")
            owner = part.layer
            for step in steps:
                owner = getattr(owner, step)
            _assign(owner.weights[int(number)], arrays[home + path], part)


def _homes(model: Part, home: str, entries: Entries, seen: set[Part]) -> Iterator[tuple[Part, str]]:
    """The folder of each layer. Early releases skip numbers, so only their order counts."""
    folders: dict[str, Iterator[str]] = {}
    for part in model.parts:
        if part in seen or part.kind == "InputLayer":
            continue
        seen.add(part)
        if part.kind not in folders:
            words = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", part.kind).lower()
            pattern = re.compile(rf"{re.escape(home)}(?:{_LISTS})/{words}(?:_(\d+))?/")
            found = {(int(fit[1] or 0), fit[0]) for fit in map(pattern.match, entries) if fit}
            folders[part.kind] = (folder for _, folder in sorted(found))
        folder = next(folders[part.kind], "(absent)")
        yield from _homes(part, folder, entries, seen) if part.parts else [(part, folder)]


def _assign(variable: Any, stored: Any, part: Part) -> None:
    _require(getattr(stored, "shape", None) == tuple(variable.shape), part)
    values = np.asarray(stored)
    typed = values.astype(variable.dtype)
    _require(values.dtype.kind != "f" or np.array_equal(typed, values, equal_nan=True), part)
    variable.assign(typed)


def _require(fits: bool, part: Part) -> None:
    if not fits:
        raise Unsupported(f"{part.kind} {part.name!r}: the stored weights do not fit it")
