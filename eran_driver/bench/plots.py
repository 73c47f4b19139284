"""Proved share against radius for a sweep, and the cactus plot of a set of instances."""

import math
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, PercentFormatter

from eran_driver.bench.report import grouped, method, standing
from eran_driver.bench.results import Record, Results
from eran_driver.bench.tasks import UNSAFE, VERIFIED
from eran_driver.plumbing.writing import replacing

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "os^Dv"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}
MOST_PANELS = 48
"""In one file."""


def _share(record: Record) -> float:
    count = standing(record)
    return count / record.correct if count is not None and record.correct else math.nan


def _sweep(title: str, networks: list[list[Record]]) -> Figure:
    columns = min(len(networks), 3 if len(networks) in (5, 6, 9) else 4)
    rows = math.ceil(len(networks) / columns)
    figure = Figure((max(3.1 * columns, 6.0), 2.6 * rows + 1.3), layout="constrained")
    methods = list(dict.fromkeys(method(record) for own in networks for record in own))
    methods.sort(key=lambda name: name == "ceiling")
    lines: dict[str, Line2D] = {}
    for place, own in enumerate(networks):
        axes = figure.add_subplot(rows, columns, place + 1)
        for name, cases in grouped(own, method).items():
            radii, shares = [float(case.labels["radius"]) for case in cases], [*map(_share, cases)]
            number = methods.index(name)
            (lines[name],) = axes.plot(radii, shares, markersize=3, clip_on=False)
            if name == "ceiling":
                lines[name].set(color="#666666", linestyle="--", marker="_", zorder=1.9)
                axes.fill_between(radii, shares, 1, color="#666666", alpha=0.1, linewidth=0)
            else:
                colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
                lines[name].set(color=colour, marker=marker)
        axes.set(title=own[0].labels["network"], xlabel="radius", ylim=(0, 1))
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if place % columns == 0:
            axes.set_ylabel("correct samples proved")
    names = [name.replace("ceiling", "ceiling: not broken by the attack") for name in methods]
    figure.legend([lines[name] for name in methods], names, loc="outside lower center", ncols=3)
    figure.suptitle(title)
    return figure


def _cactus(title: str, records: list[Record]) -> Figure:
    figure = Figure((7.5, 4.5), layout="constrained")
    axes = figure.add_subplot()
    names = []
    for number, (name, own) in enumerate(grouped(records, lambda r: r.labels["benchmark"]).items()):
        times = sorted(record.seconds for record in own if record.verdicts in (VERIFIED, UNSAFE))
        counts = range(1, len(times) + 1)
        turn, colour = divmod(number, len(COLOURS))
        marker, dashes = MARKERS[turn % len(MARKERS)], "--" if turn % 2 else "-"
        axes.plot(counts, times, dashes, marker=marker, markersize=3, color=COLOURS[colour])
        names.append(f"{name}: {len(times)} of {len(own)}")
    spent = [max(record.seconds, 0.01) for record in records]
    axes.set(title=title, xlabel="instances decided", ylabel="seconds for each, start-up included")
    axes.set(ylim=(10 ** math.floor(math.log10(min(spent))), max(1, 2 * max(spent))), yscale="log")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.tick_params(axis="y", which="minor", labelleft=False)
    figure.legend(list(axes.lines), names, loc="outside right upper")
    return figure


def draw(results: Results, folder: Path) -> list[str]:
    """Returns the names of the files that it wrote."""
    figures = {}
    with rc_context(STYLE):
        if results.kind == "instances":
            figures["cactus.png"] = _cactus(results.title, results.records)
        elif results.kind == "sweep":
            networks = list(grouped(results.records, lambda r: r.labels["network"]).values())
            for page, first in enumerate(range(0, len(networks), MOST_PANELS), 1):
                name = "proved.png" if page == 1 else f"proved-{page}.png"
                figures[name] = _sweep(results.title, networks[first : first + MOST_PANELS])
        for name, figure in figures.items():
            with replacing(folder / name) as file:
                figure.savefig(file, format="png", dpi=110)
    return list(figures)
