"""What a user settles that a network's file leaves open."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from math import prod

from eran_driver.loaders.limits import Unsupported

_SUGGESTIONS = 5
_MOST_COMPARED = 5000
"""Names that are compared with a misspelt one, which takes 20 microseconds each."""


@dataclass(frozen=True)
class Choices:
    input_size: int | None = None
    """The size of the data."""
    input_shape: tuple[int, ...] | None = None
    outputs: tuple[str, ...] = ()
    """The values to analyse in place of the file's outputs."""
    example: object = None
    """A batch of inputs, on which a PyTorch module is exported."""

    def shape(self, stated: Sequence[int] | None, name: str) -> tuple[int, ...]:
        """`input_shape` with its batch axis, for an input whose open axes are stated as 0."""
        assert self.input_shape is not None
        shape = self.input_shape
        if stated is None:
            return (1, *shape)
        if len(shape) == len(stated) - 1:
            shape = (stated[0] or 1, *shape)
        pairs = zip(stated, shape, strict=False)
        if len(shape) != len(stated) or any(its not in (0, given) for its, given in pairs):
            raise Unsupported(
                f"its input {name!r} has the shape {spelt(stated)}, "
                f"which --input_shape {' '.join(map(str, self.input_shape))} does not fit"
            )
        return shape

    def fitted(self, stated: Sequence[int] | None, name: str) -> tuple[tuple[int, ...], list[str]]:
        """An input's shape, and notes. An open first axis is the batch; the data sets others."""
        if self.input_shape is not None:
            return self.shape(stated, name), []
        size, shape = self.input_size, [1, 0] if stated is None else list(stated)
        if shape and not shape[0] and (len(shape) > 1 or size is None):
            shape[0] = 1
        unknown = shape.count(0)
        if not unknown:
            return tuple(shape), []
        what = "unknown shape" if stated is None else f"open shape {spelt(shape)}"
        side = round(((size or 0) / prod(filter(None, shape))) ** (1 / unknown))
        shape = [length or side for length in shape]
        if unknown > 2 or prod(shape) != size:
            raise Unsupported(
                f"its input {name!r} has the {what}, which the data does not settle; "
                "give it with --input_shape"
            )
        return tuple(shape), [f"the input's {what} is taken as {shape}, to fit the data"]

    def output(self) -> str | None:
        """For the formats that give one value."""
        if len(self.outputs) > 1:
            raise Unsupported("only an ONNX model takes several names in --output_name")
        return self.outputs[0] if self.outputs else None


def spelt(shape: Sequence[int]) -> str:
    return "[" + ", ".join(str(length or "?") for length in shape) + "]"


def require_value(name: str, known: Collection[str]) -> None:
    """Refuses a name that is not among `known`, which are in the order of the file."""
    if name not in known:
        last = list(known)[-_MOST_COMPARED:]
        near = get_close_matches(name[:200], last, _SUGGESTIONS) or last[-_SUGGESTIONS:]
        advice = f"it has {', '.join(map(repr, near))}" if near else "it names none"
        more = " and others" if len(known) > len(near) else ""
        raise Unsupported(f"--output_name: it has no value named {name!r}; {advice}{more}")
