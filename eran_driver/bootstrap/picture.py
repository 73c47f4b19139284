"""The least and the most certain test images, each above its intervals."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from eran_driver.bootstrap.data import Split
from eran_driver.bootstrap.images import scaled
from eran_driver.bootstrap.solver import Doubles

_COLUMNS = 6
_SHOWN_CLASSES = 10
_TRUE, _OTHER = "#0072b2", "#d55e00"


def draw(
    path: Path, test: Split, classes: NDArray[Any], fitted: Doubles, ends: Doubles, level: float
) -> None:
    """Certainty is the length of an image's longest interval."""
    order = np.argsort(-(ends[1] - ends[0]).max(axis=1), kind="stable")
    figure = Figure(figsize=(2.1 * _COLUMNS, 7.6), layout="constrained")
    figure.supxlabel(
        f"Bars: {level * 100:g}% bootstrap intervals. Dots: the fit to all the data. "
        "Blue: the true class.",
        fontsize=10,
    )
    groups = {"Least certain": order[:_COLUMNS], "Most certain": order[::-1][:_COLUMNS]}
    cells = figure.add_gridspec(2, 1)
    for row, (title, chosen) in enumerate(groups.items()):
        part = figure.add_subfigure(cells[row])
        part.suptitle(title, fontweight="bold")
        tops, bottoms = part.subplots(2, len(chosen), squeeze=False, height_ratios=(2, 3))
        for top, bottom, index in zip(tops, bottoms, chosen, strict=True):
            _show(top, scaled(test.images[index]))
            label, predicted = test.labels[index], classes[fitted[index].argmax()]
            top.set_title(f"#{test.rows[index]}: true {label}, predicted {predicted}", fontsize=9)

            interest = np.where(classes == label, np.inf, ends[1, index])
            shown = np.sort(np.argsort(-interest)[:_SHOWN_CLASSES])
            places = np.arange(len(shown))
            colours = np.where(classes[shown] == label, _TRUE, _OTHER).tolist()
            bottom.vlines(places, *ends[:, index, shown], colors=colours, linewidth=6, alpha=0.45)
            bottom.scatter(places, fitted[index, shown], c=colours, s=12, zorder=3)
            bottom.set_xticks(places, classes[shown].astype(str), fontsize=8)
            bottom.set(ylim=(-0.04, 1.04), xlabel="class", yticks=(0, 0.5, 1))
            bottom.spines[["top", "right"]].set_visible(False)
        bottoms[0].set_ylabel("probability")
    figure.savefig(path, dpi=100)


def _show(axes: Any, image: NDArray[Any]) -> None:
    least, most = min(image.min(), 0), max(image.max(), 1)
    image = (image - least) / (most - least)
    if image.shape[:2] == (1, 1):
        axes.imshow(image[0], cmap="gray", vmin=0, vmax=1, aspect="auto")
    else:
        axes.imshow(image if image.shape[2] == 3 else image.mean(2), cmap="gray", vmin=0, vmax=1)
    axes.set_axis_off()
