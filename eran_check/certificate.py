"""Reads a certificate's file. Nothing in it is trusted: this only checks that it is well formed."""

import json
import math
import os
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_check.errors import Refused

MAGIC = b"eran-certificate 1\n"
MOST_BYTES, MOST_HEADER_BYTES = 1 << 30, 1 << 24
MOST_BOUNDS = 1 << 22
"""The narrowed bounds and tree nodes of one certificate, which is about an hour's work."""
MOST_DEPTH = 1000
TYPES = {"i32": "<i4", "f32": "<f4", "f64": "<f8"}
LEAF = -1

Array = NDArray[Any]


@dataclass(frozen=True)
class Anchoring:
    """Anchored planes for a number of bounds."""

    anchors: Array
    """[bounds, inputs]: from -1 to 1 across the region's box."""
    anchored: Array
    openings: Array
    """[bounds, anchored]: on the distances of these neurons' inputs from their anchor's."""


@dataclass(frozen=True)
class Hints:
    """Multipliers for a number of bounds."""

    weights: Array
    """[bounds, conditions]: on the conditions of the violation in hand."""
    units: Array
    multipliers: Array
    """[bounds, units]: on the inputs of these neurons."""
    anchoring: Anchoring | None = None


@dataclass(frozen=True)
class Narrowing:
    """Bounds signs[i] times the input of neurons[i] from above."""

    neurons: Array
    signs: Array
    hints: Hints


@dataclass(frozen=True)
class Tree:
    """Nodes level by level. The k-th that is no leaf has the children 2k + 1 and 2k + 2, in which
    the variable that it splits is at most, and at least, its point. So the leaves cover the root.
    """

    variables: Array
    points: Array
    hints: Hints
    """One bound for each leaf, in order."""

    @property
    def inner(self) -> Array:
        return np.flatnonzero(self.variables != LEAF)


@dataclass(frozen=True)
class Branching:
    """The argument against one violation, by splits of neurons."""

    violation: int
    narrowings: list[Narrowing]
    tree: Tree | None


@dataclass(frozen=True)
class Proof:
    """Of one case. With `boxes`, a tree that splits inputs, the rest is not used."""

    slopes: Array | None
    """[neurons, 2]: of the lines below and above, in the first pass."""
    narrowings: list[Narrowing]
    branchings: list[Branching]
    boxes: Tree | None

    @property
    def has_anchors(self) -> bool:
        steps = [step for one in self.branchings for step in (*one.narrowings, one.tree) if step]
        return any(step.hints.anchoring for step in (*self.narrowings, *steps))


@dataclass(frozen=True)
class Counterexample:
    case: int
    point: Array


Certificate = list[Proof] | Counterexample


def read(path: str | os.PathLike[str]) -> Certificate:
    try:
        if not os.path.isfile(path):
            raise Refused("there is no certificate")
        if os.path.getsize(path) > MOST_BYTES:
            raise Refused(f"the certificate is larger than {MOST_BYTES} bytes")
        with open(path, "rb") as file:
            return parse(file.read())
    except OSError as error:
        raise Refused(f"the certificate cannot be read ({error.strerror})") from None


def parse(data: bytes) -> Certificate:
    if not data.startswith(MAGIC):
        raise Refused(f"the file starts with {data[: len(MAGIC)]!r}, and not with {MAGIC!r}")
    body = memoryview(data)[:-4]
    if zlib.crc32(body) != int.from_bytes(data[-4:], "little"):
        raise Refused("the certificate is damaged: its checksum is wrong")
    if (end := data.find(b"\n", len(MAGIC), len(MAGIC) + MOST_HEADER_BYTES)) < 0:
        raise Refused("the certificate's header is too long")
    try:
        header, parser = json.loads(data[len(MAGIC) : end]), _Parser(body[end + 1 :])
        if found := header.get("counterexample"):
            return Counterexample(_whole(found["case"]), parser.array(found["point"], None))
        return [parser.proof(entry) for entry in header["proofs"]]
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as e:
        raise Refused(f"the certificate is malformed ({type(e).__name__}: {e})") from None


def _whole(value: object) -> int:
    if type(value) is not int or value < 0:
        raise ValueError(f"{value!r:.20} is no index")
    return value


class _Parser:
    def __init__(self, payload: memoryview) -> None:
        self._payload, self._bytes, self._bounds = payload, 0, 0

    def array(self, entry: Any, *wanted: int | None, whole: bool = False) -> Array:
        """`wanted` is its shape, with None for any size."""
        kind, offset, *shape = entry
        shape = [_whole(size) for size in shape]
        fits = len(shape) == len(wanted) and all(
            want in (None, size) for want, size in zip(wanted, shape, strict=True)
        )
        if not fits or whole != (kind == "i32"):
            raise ValueError(f"an array is {kind} {shape}, where {list(wanted)} is needed")
        values = np.frombuffer(self._payload, TYPES[kind], math.prod(shape), _whole(offset))
        self._bytes += values.nbytes
        if self._bytes > len(self._payload) or not np.isfinite(values).all():
            raise ValueError("arrays overlap, or hold NaN or infinity")
        return values.reshape(shape)

    def _variables(self, entry: Any) -> Array:
        values = self.array(entry, None, whole=True)
        self._bounds += len(values)
        if self._bounds > MOST_BOUNDS:
            raise Refused(f"the certificate asks for more than {MOST_BOUNDS} bounds")
        return values

    def _hints(self, entry: Any, count: int) -> Hints:
        weights = self.array(entry["weights"], count, None)
        if (weights < 0).any():
            raise ValueError("a weight is negative")
        units = self.array(entry["units"], None, whole=True)
        multipliers = self.array(entry["multipliers"], count, len(units))
        if all(entry.get(key) is None for key in ("anchors", "anchored", "openings")):
            return Hints(weights, units, multipliers)
        anchors = self.array(entry["anchors"], count, None)
        anchored = self.array(entry["anchored"], None, whole=True)
        openings = self.array(entry["openings"], count, len(anchored))
        return Hints(weights, units, multipliers, Anchoring(anchors, anchored, openings))

    def _narrowing(self, entry: Any) -> Narrowing:
        neurons = self._variables(entry["neurons"])
        signs = self.array(entry["signs"], len(neurons), whole=True)
        if not np.isin(signs, (-1, 1)).all():
            raise ValueError("a sign is neither 1 nor -1")
        return Narrowing(neurons, signs, self._hints(entry, len(neurons)))

    def _tree(self, entry: Any) -> Tree | None:
        if entry is None:
            return None
        variables = self._variables(entry["variables"])
        before = np.append(0, np.cumsum(variables != LEAF))
        # The levels so far end at `end`, and their children at 1 + 2 * before[end].
        end, depth = 1, 0
        while end < len(variables) and depth < MOST_DEPTH:
            end, depth = 1 + 2 * int(before[end]), depth + 1
        if not end == len(variables) == 1 + 2 * before[-1]:
            raise Refused("a tree lacks a leaf, has one with no parent, or is too deep")
        points = self.array(entry["points"], len(variables))
        return Tree(variables, points, self._hints(entry, int(before[-1]) + 1))

    def _narrowings(self, entry: Any) -> list[Narrowing]:
        return [self._narrowing(one) for one in entry.get("narrowings", ())]

    def proof(self, entry: Any) -> Proof:
        slopes = self.array(entry["slopes"], None, 2) if entry.get("slopes") else None
        branchings = [
            Branching(_whole(one["violation"]), self._narrowings(one), self._tree(one.get("tree")))
            for one in entry.get("branchings", ())
        ]
        return Proof(slopes, self._narrowings(entry), branchings, self._tree(entry.get("boxes")))
