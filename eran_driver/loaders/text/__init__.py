"""ERAN's text networks, .tf and .pyt."""

import dataclasses
import io
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np

from eran_driver.loaders import build, limits
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.choices import Choices, require_value
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.text import syntax
from eran_driver.loaders.text.syntax import Settings, expect, integers
from eran_driver.model import Model, Normalisation
from eran_driver.plumbing.reading import ENCODING, quoted
from eran_driver.specs.numbers import exact

_ACTIVATIONS = {
    "Affine": None,
    "ReLU": "Relu",
    "Elu": "Elu",
    "LeakyRelu": "LeakyRelu",
    "Sigmoid": "Sigmoid",
    "Tanh": "Tanh",
    "Sign": "Sign",
}
_ALPHAS = {"Elu": 1.0, "LeakyRelu": 0.01}
_BRANCHING = {
    "ParSum1": ("ParSum", 0),
    "ParSum2": ("ParSum", 1),
    "ParSumComplete": ("ParSum", 2),
    "ParSumReLU": ("ParSum", 2),
    "SkipNet1": ("SkipNet", 0),
    "SkipNet2": ("SkipNet", 1),
    "SkipCat": ("SkipNet", 2),
}
"""Each keyword's kind of block, and how many keywords of that block come before it."""
_KEYWORDS = {
    keyword.lower(): keyword
    for keyword in [*_ACTIVATIONS, "Conv2D", "MaxPooling2D", "Normalize", *_BRANCHING]
}
_PLANAR_AFTER = ("Conv2D", "ParSumComplete", "ParSumReLU")
"""In a .pyt file, a dense layer straight after these reads channel after channel."""


def load(path: Path, choices: Choices) -> Model:
    for name in choices.outputs:
        require_value(name, ())
    lines = io.TextIOWrapper(io.BytesIO(limits.read_bytes(path)), ENCODING)
    reader = _Reader(lines, pytorch=path.suffix.lower() == ".pyt")
    try:
        return reader.read()
    except UnicodeDecodeError:
        raise Unsupported("is not UTF-8 text; save it as UTF-8") from None
    except Unsupported as error:
        raise Unsupported(f"line {reader.line}: {error}") from None


class _Reader:
    def __init__(self, lines: Iterator[str], *, pytorch: bool) -> None:
        self.line = 1
        self._lines = self._filled(lines)
        self._pytorch = pytorch
        self._input: Tensor | None = None
        self._current: Tensor | None = None
        """None stands for the input, here and in `_blocks`, until a layer shows its shape."""
        self._blocks: dict[str, list[Tensor | None]] = {}
        """For each open block: where it began and, later, where its first branch ended."""
        self._name = self._previous = ""
        self._declared: Normalisation | None = None
        self._declared_line = 0

    def _filled(self, lines: Iterator[str]) -> Iterator[str]:
        for number, text in enumerate(map(str.strip, lines), 1):
            if text and not text.startswith("#"):
                self.line = number
                yield text

    def read(self) -> Model:
        for count, text in enumerate(self._lines):
            limits.require(count, limits.NODES, "layers")
            word, settings = syntax.header(text)
            if word not in _KEYWORDS:
                known = ", ".join(_KEYWORDS.values())
                raise Unsupported(f"unknown keyword {quoted(text)}; the keywords are {known}")
            keyword = _KEYWORDS[word]
            self._name = f"{keyword} (line {self.line})"
            if keyword == "Normalize":
                self._normalize(settings)
            elif keyword in _BRANCHING:
                self._branch(keyword, settings)
            elif keyword in _ACTIVATIONS:
                self._current = self._dense(keyword, settings)
            else:
                expect(settings, ())
                self._current = self._conv() if keyword == "Conv2D" else self._pool()
            self._previous = keyword
        for kind in self._blocks:
            raise Unsupported(f"the file ends inside a {kind} block")
        return self._finish()

    def _finish(self) -> Model:
        if self._input is None:
            raise Unsupported("the file holds no layer")
        model = build.finish(self._tensor(self._current))
        if self._declared is None:
            return model
        if not self._pytorch:
            note = "the Normalize line of a .tf file is ignored, as in ERAN; use --mean and --std"
            return dataclasses.replace(model, notes=(note,))
        self.line = self._declared_line
        try:
            model.normalised(self._declared.mean, self._declared.std)
        except ValueError as error:
            raise Unsupported(str(error)) from None
        return dataclasses.replace(model, declared_normalisation=self._declared)

    def _next(self, what: str) -> str:
        for text in self._lines:
            return text
        raise Unsupported(f"the file ends before the {what} of {self._name}")

    def _tensor(self, tensor: Tensor | None) -> Tensor:
        found = tensor or self._input
        if found is None:
            raise Unsupported("no layer comes before this point")
        found.draft.name = self._name
        return found

    def _source(self, shape: tuple[int, ...]) -> Tensor:
        """The current tensor, for a layer that expects this shape."""
        self._input = self._input or build.start((1, *shape))
        x = self._tensor(self._current)
        if x.size != prod(shape) or (x.ndim == 4 and len(shape) == 3 and x.shape[1:] != shape):
            raise Unsupported(
                f"{self._name} expects an input of shape {list(shape)}, "
                f"but the layer before it gives {list(x.shape[1:])}"
            )
        return x

    def _bias(self, outputs: int) -> Rounded:
        bias = syntax.array(self._next("bias"), 1)
        if bias.shape != (outputs,):
            raise Unsupported(f"the bias has {bias.shape[0]} numbers, for {outputs} outputs")
        return bias

    def _dense(self, keyword: str, settings: Settings) -> Tensor:
        expect(settings, (), ["alpha"] if keyword in _ALPHAS else ())
        alpha = _alpha(keyword, settings)
        weights = syntax.array(self._next("weights"), 2)
        x = self._source(weights.shape[1:])
        if self._pytorch and self._previous in _PLANAR_AFTER and x.ndim == 4:
            x = x.transpose(0, 3, 1, 2)
        x = build.dense(x.reshape(1, -1), weights, self._bias(weights.shape[0]))
        return _activate(x, keyword, alpha)

    def _conv(self) -> Tensor:
        word, settings = syntax.header(self._next("settings"))
        keyword = _KEYWORDS.get(word, "")
        if keyword not in _ACTIVATIONS:
            raise Unsupported(f"a Conv2D header must start with one of {', '.join(_ACTIVATIONS)}")
        optional = ["stride", "padding", *(["alpha"] if keyword in _ALPHAS else [])]
        expect(settings, ["filters", "kernel_size", "input_shape"], optional)
        alpha = _alpha(keyword, settings)
        x, window = self._window({"stride": ["1", "1"]} | settings, "kernel_size")
        shape = (*window.kernel, x.shape[3], *integers(settings, "filters", 1))
        filters = syntax.array(self._next("filters"), 4)
        if filters.shape != shape:
            raise Unsupported(
                f"the filters have the shape {list(filters.shape)}, but the header calls for "
                f"{list(shape)} (height, width, in, out)"
            )
        return _activate(build.conv(x, filters, self._bias(shape[3]), window), keyword, alpha)

    def _pool(self) -> Tensor:
        word, settings = syntax.header(self._next("settings"))
        if word:
            raise Unsupported(f"expected the settings of {self._name}, but found {quoted(word)}")
        expect(settings, ["pool_size", "input_shape"], ["stride", "padding"])
        if settings.get("padding", ["0"]) not in (["0"], ["1"]):
            raise Unsupported("a pool's padding must be 0 (none) or 1 (SAME)")
        return build.max_pool(
            *self._window({"stride": settings["pool_size"]} | settings, "pool_size")
        )

    def _window(self, settings: Settings, size_key: str) -> tuple[Tensor, build.Window]:
        shape = integers(settings, "input_shape", 3)
        x = self._source(shape).reshape(1, *shape)
        (height, width), (down, across) = (integers(settings, k, 2) for k in (size_key, "stride"))
        window = build.Window((height, width), (down, across))
        (padding,) = integers({"padding": ["0"]} | settings, "padding", 1, least=0)
        return x, window.same(x.shape[1:-1]) if padding else window

    def _normalize(self, settings: Settings) -> None:
        if self._previous:
            raise Unsupported("Normalize must come first, and only once")
        expect(settings, ["mean", "std"])
        try:
            mean, std = (tuple(exact(item, k) for item in settings[k]) for k in ("mean", "std"))
        except ValueError as error:
            raise Unsupported(str(error)) from None
        self._declared, self._declared_line = Normalisation(mean, std), self.line

    def _branch(self, keyword: str, settings: Settings) -> None:
        # DiffAI, which wrote ERAN's .pyt files, spells it `SkipCat dim=1`.
        if (keyword, settings) != ("SkipCat", {"dim": ["1"]}):
            expect(settings, ())
        kind, place = _BRANCHING[keyword]
        block = self._blocks.setdefault(kind, [])
        if len(block) != place:
            due = " or ".join(k for k, its in _BRANCHING.items() if its == (kind, len(block)))
            raise Unsupported(f"{keyword} is out of place: {due} must come before it")
        if place < 2:
            block.append(self._current)
            self._current = block[0]
            return
        first, second = self._tensor(self._blocks.pop(kind)[1]), self._tensor(self._current)
        self._current = _join(keyword, first, second)


def _join(keyword: str, first: Tensor, second: Tensor) -> Tensor:
    shapes = f"{list(first.shape[1:])} and {list(second.shape[1:])}"
    if keyword == "SkipCat":
        if first.ndim != 2 or second.ndim != 2:
            raise Unsupported(
                f"SkipCat gets the shapes {shapes}, and the format does not settle how images "
                "are joined; end each branch with a dense layer"
            )
        return build.concat([first, second], 1)
    if first.shape != second.shape:
        raise Unsupported(f"{keyword} cannot add branches of the shapes {shapes}")
    total = build.add(first, second)
    return build.activation(total, "Relu") if keyword == "ParSumReLU" else total


def _alpha(keyword: str, settings: Settings) -> Rounded | None:
    if "alpha" not in settings:
        return None
    alpha = syntax.decimals(settings["alpha"])
    if alpha.shape != (1,) or (keyword == "Elu" and alpha.values[0] < 0):
        raise Unsupported("alpha must be one number, and not negative for Elu")
    return alpha


def _activate(x: Tensor, keyword: str, alpha: Rounded | None) -> Tensor:
    name = _ACTIVATIONS[keyword]
    if name is None:
        return x
    if alpha is None:
        return build.activation(x, name, *([_ALPHAS[keyword]] if keyword in _ALPHAS else []))
    if name == "LeakyRelu":
        return build.leaky_relu(x, alpha)
    x = build.activation(x, name, alpha.values[0])
    # Where alpha acts at all it is a factor, so its error is a relative error of the output.
    return build.multiply(x, Rounded(np.ones(()), alpha.error)) if alpha.error else x
