"""Settles which values of a graph are analysed: those that were named, and scores for a label."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

from eran_driver.loaders.choices import require_value
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto
from eran_driver.loaders.onnx.opsets import ML_DOMAIN, STANDARD_DOMAINS
from eran_driver.loaders.onnx.walk import label_of, needed

_RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_INT32, _INT64, _STRING = 6, 7, 8
_WIDE_TYPES = (proto.FLOAT, proto.DOUBLE, _INT32, _INT64, _STRING)
"""A cast to one of these keeps labels apart."""


@dataclass
class Classifier:
    """What a label, or a ZipMap, says of the one output that is left."""

    classes: tuple[str, ...] | None = None
    axes: list[int] = field(default_factory=list)
    """Those along which scores were compared or normalised."""
    notes: list[str] = field(default_factory=list)
    signed: bool = False
    """The output is the second of two opposite scores."""

    def check(self, shape: tuple[int, ...]) -> None:
        """Refuses an output that is not one score for each class."""
        count, rank = prod(shape), len(shape)
        if not all(-rank <= axis < rank and shape[axis] == count > 1 for axis in self.axes):
            raise Unsupported(
                f"its label is not the greatest of all its {list(shape)} scores; "
                "name the scores with --output_name"
            )
        if self.classes is not None and len(self.classes) != count + self.signed:
            raise Unsupported(f"it names {len(self.classes)} classes, but has {count} scores")

    def name(self, classes: list[Any]) -> None:
        names = tuple(
            c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in classes
        )
        if len(set(names)) < len(names) or self.classes not in (None, names):
            raise Unsupported("its classes' names repeat, or differ between its outputs")
        self.classes = names


def settle(graph: Any, named: tuple[str, ...]) -> Classifier:
    """Rewrites the graph's list of outputs, so that each is a tensor of real numbers."""
    makers = {name: node for node in graph.node for name in node.output if name}
    for name in named:
        require_value(name, [*(entry.name for entry in graph.input), *makers])
    asked = list(named or (entry.name for entry in graph.output))
    needed(graph.node, asked)  # Refuses a cycle, on which the searches below would not end.
    found = Classifier()
    reader = _Reader(graph, makers, found)
    scores = {name: reader.scores_behind(name) for name in asked}
    kept = [reader.unzipped(name) for name in asked if scores[name] is None]
    for label, source in scores.items():
        if source is None:
            continue
        if not kept:
            kept = [reader.raw(source)]
            found.notes.append(f"its label {label!r} is analysed through the scores behind it")
        elif len(kept) > 1 or not reader.ranks_as(kept[0], source):
            raise Unsupported(
                f"its label {label!r} is not known to be the greatest of its other outputs; choose "
                f"with --output_name: {label} for the class, or {' '.join(kept[:8])}"
            )
    if len(kept) > 1:
        found.classes = None
    if kept != [entry.name for entry in graph.output]:
        del graph.output[:]
        for name in kept:
            graph.output.add(name=name)
    return found


def _kind(node: Any) -> str:
    if node is None or not node.input:
        return ""
    if node.domain == ML_DOMAIN:
        return f"ml.{node.op_type}"
    return str(node.op_type) if node.domain in STANDARD_DOMAINS else ""


def _attribute(node: Any, name: str, default: Any = None) -> Any:
    given = (proto.attribute(entry) for entry in node.attribute if entry.name == name)
    return next(given, default)


class _Reader:
    def __init__(self, graph: Any, makers: dict[str, Any], found: Classifier) -> None:
        self._makers, self._found = makers, found
        self._weights = {tensor.name: tensor for tensor in graph.initializer}

    def unzipped(self, name: str) -> str:
        """The tensor of which a ZipMap makes a dictionary."""
        node = self._maker(self._copied(name))
        if _kind(node) != "ml.ZipMap":
            return name
        self._name_classes(node)
        return str(node.input[0])

    def scores_behind(self, name: str) -> str | None:
        """If this value is a label: the scores whose greatest gives it."""
        table = None
        while kind := _kind(node := self._maker(name)):
            first = node.input[0]
            if kind in _RESHAPES or (kind == "Cast" and _attribute(node, "to") in _WIDE_TYPES):
                name = first
            elif kind in ("ml.ArrayFeatureExtractor", "Gather") and table is None:
                table, name = self._weights.get(first), node.input[-1]
                if table is None or len(table.dims) != 1:
                    return None
            elif kind == "ArgMax":
                self._found.axes.append(_attribute(node, "axis", 0))
                if table is not None:
                    self._found.name(list(table.string_data) or proto.array(table).tolist())
                return str(first)
            elif kind == "ml.LinearClassifier" and table is None and node.output[:-1] == [name]:
                self._name_classes(node)
                return str(node.output[1])
            else:
                return None
        return None

    def raw(self, scores: str) -> str:
        """A LinearClassifier takes its label before its transform, so that is left out."""
        node = self._maker(scores)
        if _kind(node) == "ml.LinearClassifier" and not self._found.axes:  # No ArgMax reads them.
            for entry in node.attribute:
                if entry.name == "post_transform":
                    entry.s = b"NONE"
        return scores

    def ranks_as(self, name: str, scores: str) -> bool:
        """Whether a value comes from the scores by steps that keep their order."""
        while name != scores:
            node = self._maker(name)
            match _kind(node):
                case "Identity" | "Sigmoid":
                    pass
                case "Softmax" | "LogSoftmax":
                    self._found.axes.append(_attribute(node, "axis", -1))
                case "ml.Normalizer" if _attribute(node, "norm") in ("L1", "L2"):
                    self._found.axes.append(-1)
                case "Div" if self._is_norm(node.input[-1], node.input[0]):
                    pass
                case "ml.ArrayFeatureExtractor" if self._is_signed_score(node, scores):
                    self._found.signed = True
                    return True
                case _:
                    return False
            name = node.input[0]
        return True

    def _maker(self, name: str) -> Any:
        """None for an input or a weight."""
        return self._makers.get(name)

    def _is_norm(self, divisor: str, values: str) -> bool:
        """Whether it is the sum of all the values' sizes, as an export in float64 spells it."""
        total = self._maker(divisor)
        sizes: Any = self._maker(total.input[0]) if _kind(total) == "ReduceSum" else None
        if _kind(sizes) != "Abs" or sizes.input[0] != values:
            return False
        given = self._weights.get(total.input[-1])
        axes = _attribute(total, "axes", []) if given is None else proto.array(given).ravel()
        self._found.axes += map(int, axes)
        return len(axes) == 1 and bool(_attribute(total, "keepdims", 1))

    def _is_signed_score(self, node: Any, scores: str) -> bool:
        """A linear SVM for two classes has the scores -s and s, and gives s alone."""
        maker, place = self._maker(scores), self._weights.get(node.input[-1])
        if node.input[0] != scores or _kind(maker) != "ml.LinearClassifier" or place is None:
            return False
        numbers = (_attribute(maker, name, []) for name in ("coefficients", "intercepts"))
        return (
            proto.array(place).ravel().tolist() == [1]
            and _attribute(maker, "post_transform", "NONE") == "NONE"
            and len(_attribute(maker, "intercepts", [])) == 2
            and all(n[: len(n) // 2] == [-each for each in n[len(n) // 2 :]] for n in numbers)
        )

    def _copied(self, name: str) -> str:
        while _kind(node := self._maker(name)) == "Identity":
            name = node.input[0]
        return name

    def _name_classes(self, node: Any) -> None:
        lists = [
            [*entry.ints, *entry.strings] for entry in node.attribute if "labels" in entry.name
        ]
        if sum(map(bool, lists)) != 1:
            raise Unsupported(f"{label_of(node)}: it must have one list of class labels")
        self._found.name(max(lists, key=len))
