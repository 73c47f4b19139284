"""The declarations that open a VNN-LIB 2.0 query. Faults raise ValueError."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from eran_driver.plumbing.reading import quoted
from eran_driver.specs.vnnlib.syntax import line_at

VERSION = "2.0"
ELEMENT_TYPES = ("float32", "real")
MAX_ELEMENTS = 5_000_000
"""In all the variables of a query."""

_SPACE = r"(?:\s|;[^\r\n]*+)*+"
_OPENING = re.compile(rf"{_SPACE}\({_SPACE}(?:vnnlib-version|declare-network)")
_TOKEN = re.compile(rf'{_SPACE}("(?:[^"\\]|\\["\\nt])*+"|[^\s()\[\],;"<]++|<[^\s()]*+|.|)', re.S)
_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_ESCAPES = {"n": "\n", "t": "\t"}
_RELATIONS = ("equal-to", "isomorphic-to")
_ROLES = ("declare-input", "declare-hidden", "declare-output")


@dataclass(frozen=True)
class Variable:
    name: str
    kind: str
    """One of `ELEMENT_TYPES`."""
    shape: tuple[int, ...]
    value: str | None = None
    """For a hidden one: its name in the ONNX graph."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def elements(self) -> list[str]:
        """How the assertions name them, in row-major order."""
        indices = itertools.product(*(list(map(str, range(size))) for size in self.shape))
        return [f"{self.name}[{','.join(one)}]" for one in indices] if self.shape else [self.name]


@dataclass(frozen=True)
class Declaration:
    name: str
    inputs: tuple[Variable, ...]
    hidden: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    equal_to: str | None = None
    isomorphic_to: str | None = None

    @property
    def results(self) -> tuple[Variable, ...]:
        return self.hidden + self.outputs

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.inputs + self.results


def is_versioned(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_header(text: str) -> tuple[list[Declaration], int]:
    """The networks, and where the assertions begin. A message starts with its line."""
    reader = _Reader(text)
    try:
        return reader.networks(), reader.place
    except ValueError as error:
        raise ValueError(f"line {line_at(text, reader.place)}: {error}") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self.place = text, 0
        self._names: set[str] = set()
        self._kinds: set[str] = set()
        self._elements = 0

    def _tokens(self) -> Iterator[re.Match[str]]:
        return _TOKEN.finditer(self._text, self.place)

    def _ahead(self, *words: str) -> bool:
        return all(word == token[1] for word, token in zip(words, self._tokens(), strict=False))

    def _take(self) -> str:
        token = next(self._tokens())
        if not token[1]:
            raise ValueError("this command is never closed; the file may be cut short")
        self.place = token.end()
        return token[1]

    def _accept(self, *words: str) -> bool:
        found = self._ahead(*words)
        for _ in words if found else ():
            self._take()
        return found

    def _expect(self, *words: str) -> None:
        for word in words:
            if (found := self._take()) != word:
                raise ValueError(f"expected {''.join(words)} here, and found {quoted(found)}")

    def networks(self) -> list[Declaration]:
        if not self._accept("(", "vnnlib-version"):
            raise ValueError(f"a query that declares networks starts (vnnlib-version <{VERSION}>)")
        # 2.1 adds only `initialized`, which is refused where it stands.
        if (version := self._take()).strip("<>") not in (VERSION, "2.1"):
            raise ValueError(f"the version {quoted(version)} is not supported; write <{VERSION}>")
        self._expect(")")
        found: dict[str, Declaration] = {}
        while not found or self._ahead("(", "declare-network"):
            self._expect("(", "declare-network")
            network = self._network()
            _check_relation(network, found)
            found[network.name] = network
        return list(found.values())

    def _name(self) -> str:
        if not _NAME.fullmatch(name := self._take()):
            raise ValueError(f"{quoted(name)} is no name; use a letter, then letters, digits and _")
        if name in self._names:
            raise ValueError(f"the name {quoted(name)} is declared twice")
        self._names.add(name)
        return name

    def _network(self) -> Declaration:
        name = self._name()
        relations: dict[str, str] = {}
        while word := next((word for word in _RELATIONS if self._accept("(", word)), None):
            if relations:
                raise ValueError(f"{quoted(name)} may have only one equal-to or isomorphic-to")
            relations[word] = self._take()
            self._expect(")")
        groups = []
        for role in _ROLES:
            group: list[Variable] = []
            while self._ahead("(", role) or not (group or role == "declare-hidden"):
                group.append(self._variable(role))
            groups.append(tuple(group))
        self._expect(")")
        return Declaration(name, groups[0], groups[1], groups[2], *map(relations.get, _RELATIONS))

    def _variable(self, role: str) -> Variable:
        self._expect("(", role)
        name, written = self._name(), self._take()
        if (kind := written.lower()) not in ELEMENT_TYPES:
            raise ValueError(
                f"the element type {quoted(written)} of {name} is not supported; declare "
                "float32, or real for a proof in exact arithmetic"
            )
        self._kinds.add(kind)
        if len(self._kinds) > 1:
            raise ValueError(f"{name} is {kind}, but a query is real throughout or not at all")
        shape, value = self._shape(), None
        if role == "declare-hidden":
            if len(value := self._take()) < 3 or value[0] != '"':
                raise ValueError(f"give the name that {name} has in the ONNX graph, in quotes")
            value = re.sub(r"\\(.)", lambda one: _ESCAPES.get(one[1], one[1]), value[1:-1])
        if self._accept("initialized"):
            raise ValueError(
                f"initialized, of VNN-LIB 2.1, is not supported; leave {name} out, and its "
                "initializer applies"
            )
        self._expect(")")
        return Variable(name, kind, shape, value)

    def _shape(self) -> tuple[int, ...]:
        self._expect("[")
        shape: list[int] = []
        size = 1
        while not self._accept("]"):
            if shape:
                self._expect(",")
            if not re.fullmatch(r"[1-9][0-9]{0,17}", length := self._take()):
                raise ValueError(f"{quoted(length)} is no size of an axis; write 1 or more")
            shape.append(int(length))
            size *= shape[-1]
            if self._elements + size > MAX_ELEMENTS:
                raise ValueError(f"its variables are past the limit of {MAX_ELEMENTS:,} elements")
        self._elements += size
        return tuple(shape)


def _check_relation(network: Declaration, earlier: dict[str, Declaration]) -> None:
    if (name := network.equal_to or network.isomorphic_to) is None:
        return
    if (other := earlier.get(name)) is None or other.equal_to or other.isomorphic_to:
        raise ValueError(
            f"{network.name} refers to {quoted(name)}, which must be an earlier network with no "
            "equal-to or isomorphic-to of its own"
        )
    for own, theirs in ((network.inputs, other.inputs), (network.outputs, other.outputs)):
        if [one.shape for one in own] != [one.shape for one in theirs]:
            raise ValueError(f"{network.name} must have the inputs and outputs of {name}")
    shapes = {one.value: one.shape for one in other.hidden} if network.equal_to else {}
    for one in network.hidden:
        if shapes.get(one.value, one.shape) != one.shape:
            raise ValueError(f"{one.name} must have the shape that {name} gives that value")
