"""Stanford's .nnet format: dense ReLU layers, between a header's clipping and scaling."""

import dataclasses
import io
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from eran_driver.loaders import build, limits
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.choices import Choices, require_value
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.text import syntax
from eran_driver.model import Model, Normalisation
from eran_driver.plumbing.reading import ENCODING, quoted

UNSCALED = "unscaled"
"""The name of the last layer's values, before the header's range and mean are put back."""


def load(path: Path, choices: Choices) -> Model:
    if (output := choices.output()) is not None:
        require_value(output, [UNSCALED])
    rows = _Rows(io.TextIOWrapper(io.BytesIO(limits.read_bytes(path)), ENCODING))
    try:
        return _network(rows, scaled=output is None)
    except UnicodeDecodeError:
        raise Unsupported("is not UTF-8 text; save it as UTF-8") from None
    except Unsupported as error:
        raise Unsupported(f"line {rows.line}: {error}") from None


class _Rows:
    """The lines that hold numbers."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.line = 1
        self._lines = enumerate(lines, 1)

    def next(self) -> list[str] | None:
        for number, line in self._lines:
            if (text := line.strip()) and not text.startswith("//"):
                self.line = number
                limits.require(text.count(","), limits.LAYER_NEURONS, "numbers in one line")
                return [item.strip() for item in text.removesuffix(",").split(",")]
        return None

    def items(self, count: int, what: str) -> list[str]:
        found = self.next()
        if found is None:
            raise Unsupported(f"the file ends before {what}")
        if len(found) != count:
            raise Unsupported(
                f"expected {count} number(s) between commas for {what}, but found "
                f"{len(found)}: {quoted(','.join(found))}"
            )
        return found

    def sizes(self, count: int, what: str) -> tuple[int, ...]:
        return syntax.integers({what: self.items(count, what)}, what, count)

    def numbers(self, count: int, what: str) -> Rounded:
        return syntax.decimals(self.items(count, what))

    def matrix(self, height: int, width: int, what: str) -> Rounded:
        limits.require(height * width, limits.WEIGHTS, "weights")
        rows = [self.numbers(width, what) for _ in range(height)]
        return Rounded(np.array([row.values for row in rows]), max(row.error for row in rows))


def _network(rows: _Rows, *, scaled: bool) -> Model:
    depth, inputs, outputs, _ = rows.sizes(4, "the header's sizes")
    sizes = rows.sizes(depth + 1, "the layers' sizes")
    if (sizes[0], sizes[-1]) != (inputs, outputs):
        raise Unsupported(f"the sizes must run from {inputs} to {outputs}, as the header says")
    if rows.items(1, "the unused flag") != ["0"]:
        raise Unsupported("the flag must be 0; readers disagree on what a symmetric network is")
    x = build.start((1, inputs))
    x.draft.name = "clipping"
    below = _excess(build.negate(x), rows.items(inputs, "the least inputs"), -1)
    above = _excess(x, rows.items(inputs, "the greatest inputs"), 1)
    if (below.ends > above.ends).any():
        raise Unsupported("an input's least value is above its greatest")
    x = build.subtract(build.add(x, below.amount), above.amount)

    means, ranges = (rows.numbers(inputs + 1, f"the {what}") for what in ("means", "ranges"))
    if not ranges.values.all():
        raise Unsupported("a range is 0")
    x.draft.name = "normalisation"
    x = build.subtract(x, means.moved(lambda values: values[:-1]))
    x = build.divide(x, ranges.moved(lambda values: values[:-1]))
    for layer, (width, height) in enumerate(pairwise(sizes), 1):
        x.draft.name = f"layer {layer}"
        weights = rows.matrix(height, width, f"the weights of layer {layer}")
        bias = rows.matrix(height, 1, f"the biases of layer {layer}").moved(np.ravel)
        x = build.dense(x, weights, bias)
        x = build.activation(x, "Relu") if layer < depth else x
    if rows.next() is not None:
        raise Unsupported(f"more numbers follow the last of the header's {depth} layers")
    if scaled:
        x.draft.name = "output scaling"
        x = build.multiply(x, ranges.moved(lambda values: values[-1]))
        x = build.add(x, means.moved(lambda values: values[-1]))

    model = build.finish(x)
    if means.values[:-1].any() or (ranges.values[:-1] != 1).any():
        own = Normalisation(*(tuple(part.values[:-1].tolist()) for part in (means, ranges)))
        note = "the header's means and ranges apply, so inputs are given in their raw units"
        return dataclasses.replace(model, own_normalisation=own, notes=(note,))
    return model


@dataclasses.dataclass(frozen=True)
class _Excess:
    ends: np.ndarray
    amount: Tensor


def _excess(signed: Tensor, items: list[str], sign: int) -> _Excess:
    """How far each input is past its end on one side, where `signed` is sign * input.

    A Clip would be blurred everywhere by the rounding of its ends, which may be 3.4e38.
    """
    absent = np.array([item.lower() in (("-inf",) if sign < 0 else ("inf",)) for item in items])
    ends = syntax.decimals(["0" if none else i for i, none in zip(items, absent, strict=True)])
    if absent.any():
        signed = build.multiply(signed, 1.0 - absent)
    past = build.subtract(signed, ends if sign > 0 else ends.moved(np.negative))
    return _Excess(np.where(absent, sign * np.inf, ends.values), build.activation(past, "Relu"))
