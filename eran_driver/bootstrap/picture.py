"""The pictures of a run."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray

from eran_driver.bootstrap.data import Split
from eran_driver.bootstrap.images import Images, has_channels_first, scaled
from eran_driver.bootstrap.photos import Photos
from eran_driver.bootstrap.solver import Doubles, Labels
from eran_driver.plumbing.writing import drafted

_COLUMNS = 6
_SHOWN_CLASSES = 10
_TRUE, _OTHER = "#0072b2", "#d55e00"
_LONGEST_NAME = 12
_LEAST_PERCENT = 20
"""Below this share kept, the accuracy rests on too few samples to be worth the plot's height."""
_CURVES = {
    ("ccnn", "length"): ("CCNN, by interval length", _TRUE, "-"),
    ("ccnn", "softmax"): ("CCNN, by softmax score", _TRUE, "--"),
    ("ensemble", "length"): ("Ensemble, by interval length", _OTHER, "-"),
    ("ensemble", "softmax"): ("Ensemble, by softmax score", _OTHER, "--"),
}


@rc_context({"text.parse_math": False})
def draw_intervals(
    path: Path,
    test: Split,
    images: Images | Photos,
    classes: NDArray[Any],
    fitted: Doubles,
    ends: Doubles,
    level: float,
) -> None:
    """The least and the most certain images, by their longest interval, above their intervals."""
    names = np.array([str(label)[:_LONGEST_NAME] for label in classes])
    slant = 90 if max(map(len, names)) > 2 and len(names) > 2 else 0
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
            _show(top, scaled(images[index : index + 1]))
            true = classes.astype(str) == str(test.labels[index])
            label, predicted = names[true.argmax()], names[fitted[index].argmax()]
            top.set_title(f"#{test.rows[index]}: true {label},\npredicted {predicted}", fontsize=9)

            interest = np.where(true, np.inf, ends[1, index])
            shown = np.sort(np.argsort(-interest)[:_SHOWN_CLASSES])
            places = np.arange(len(shown))
            colours = np.where(true[shown], _TRUE, _OTHER).tolist()
            bottom.vlines(places, *ends[:, index, shown], colors=colours, linewidth=6, alpha=0.45)
            bottom.scatter(places, fitted[index, shown], c=colours, s=12, zorder=3)
            bottom.set_xticks(places, names[shown], fontsize=8, rotation=slant)
            bottom.set(
                xlim=(-0.5, len(shown) - 0.5),
                ylim=(-0.04, 1.04),
                xlabel="class",
                yticks=(0, 0.5, 1),
            )
            bottom.spines[["top", "right"]].set_visible(False)
        bottoms[0].set_ylabel("probability")
    _save(figure, path)


def draw_selection(path: Path, percents: Labels, curves: dict[tuple[str, str], Doubles]) -> None:
    """Accuracy against the share of predictions kept."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes, shown = figure.subplots(), percents >= _LEAST_PERCENT
    for key, (label, colour, style) in _CURVES.items():
        if key in curves:
            axes.plot(percents[shown], 100 * curves[key][shown], style, color=colour, label=label)
    axes.set(xlabel="predictions kept, the most certain first (%)", ylabel="their accuracy (%)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with drafted(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The CSV has every name in full.
        figure.savefig(draft, dpi=100)


def _show(axes: Any, batch: Images) -> None:
    image = batch[0].transpose(1, 2, 0) if has_channels_first(batch.shape) else batch[0]
    least, most = min(image.min(), 0), max(image.max(), 1)
    image = (image - least) / (most - least)
    if image.shape[:2] == (1, 1):
        axes.imshow(image[0], cmap="gray", vmin=0, vmax=1, aspect="auto")
    else:
        axes.imshow(image if image.shape[2] == 3 else image.mean(2), cmap="gray", vmin=0, vmax=1)
    axes.set_axis_off()
