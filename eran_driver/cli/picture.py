"""A counterexample, drawn beside the original."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from elina_ext.graph import Floats
from eran_driver.model import Model
from eran_driver.plumbing.writing import replacing
from eran_driver.verify.result import Result

_SMALLEST_SIDE = 8
"""A flat input is taken for a square image only from this side up."""


def as_image(values: Floats, model: Model) -> Floats | None:
    """[height, width] or [height, width, 3], if the model's input is an image."""
    shape = tuple(length for length in model.input_shape if length > 1)
    if len(shape) == 1:
        for channels in (1, 3):
            side = math.isqrt(len(values) // channels)
            if side >= _SMALLEST_SIDE and side * side * channels == len(values):
                shape = (channels, side, side) if model.planar else (side, side, channels)
    image = values.reshape(shape).squeeze()
    if image.ndim == 3 and model.planar:
        image = image.transpose(1, 2, 0)
    return image if image.ndim == 2 or image.shape[2:] == (3,) else None


def draw(
    path: Path, result: Result, original: Floats, model: Model, caption: str | None = None
) -> None:
    point, outputs = result.counterexample, result.counterexample_outputs
    assert point is not None and outputs is not None
    change = point - original
    reach = float(np.abs(change).max())
    titles = ["Centre of the region", "Counterexample", f"Difference, at most {reach:.3g}"]
    if result.label is not None:
        titles[:2] = f"Original: class {result.label}", f"Counterexample: class {outputs.argmax()}"

    figure = Figure(figsize=(9.6, 3.4), layout="constrained")
    if caption is not None:
        figure.suptitle(caption, wrap=True)
    low, high = min(0, original.min(), point.min()), max(1, original.max(), point.max())
    panels = zip(figure.subplots(1, 3), (original, point, change), titles, strict=True)
    for axes, values, title in panels:
        axes.set_title(title)
        image = as_image(values, model)
        if image is None:
            axes.plot(values, marker="o" if len(values) <= 64 else "", linestyle=":")
            axes.set_xlabel("input")
            axes.locator_params(axis="x", integer=True)
            continue
        axes.set_axis_off()
        if values is not change:
            axes.imshow((image - low) / (high - low), cmap="gray", vmin=0, vmax=1)
        elif image.ndim == 3:
            axes.imshow(0.5 + image / (2 * reach or 1))
        else:
            figure.colorbar(axes.imshow(image, cmap="RdBu_r", vmin=-reach, vmax=reach), shrink=0.8)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=100)
