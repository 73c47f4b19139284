"""The time of an image, start-up aside: beside the floor or a peer, or on two threads.

Each figure is the best of several passes, since other work on the machine only ever adds time.
"""

import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from elina_ext.graph import Floats
from elina_ext.regions import Region
from eran_driver import loaders
from eran_driver.bench import peers
from eran_driver.bench.commands import measure
from eran_driver.bench.jobs import floor, upstream
from eran_driver.bench.jobs.subject import decimal, letters, open_subject, verifier_settings
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import Answer
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.samples.regions import around, balls
from eran_driver.specs.form import Ball, Box, Property
from eran_driver.specs.vnnlib import read_vnnlib
from eran_driver.verify.enclose import engine_options
from eran_driver.verify.passes import passes
from eran_driver.verify.regions import verify_case
from eran_driver.verify.robustness import verify_samples
from eran_driver.verify.sets import BallSet
from eran_driver.verify.settings import Settings

SCRIPTS = Path(peers.__file__).parent
METHODS = {"crown": "CROWN", "alpha_crown": "alpha-CROWN"}
MARGIN_NOISE = 1e-3
"""auto_LiRPA's margins ignore float32's rounding, which ours pay for."""


@dataclass(frozen=True)
class _Queries:
    model: Model
    lower: Floats
    upper: Floats
    wanted: Property
    verify: Callable[[Settings], str]
    """All that the driver does for these queries."""
    balls: Ball | None = None
    """The regions, if they are not the boxes."""

    def _region(self, at: int) -> Region:
        if self.balls is None:
            return Region.box(self.lower[at], self.upper[at])
        return BallSet(self.balls[at], self.model).region

    def bound(self, settings: Settings) -> Floats:
        """The driver's calls of `Network.bound`, with the bounds on the outputs."""
        options = engine_options(settings, settings.threads or 1)
        regions = [self._region(at) for at in range(len(self.lower))]
        asked, auto = (self.model, regions, self.wanted, options), settings.domain == "auto"
        *_, last = passes(*asked, auto=auto, searching=False, broken=np.zeros(len(regions), bool))
        return last.margins


def _images(given: dict[str, Any], sources: dict[str, Source]) -> _Queries:
    model, neighbourhoods = open_subject(given, sources)
    samples = neighbourhoods.samples
    samples, radius = (
        samples[np.arange(given["num_tests"]) % len(samples)],
        decimal(given["epsilon"]),
    )
    box, wanted = around(samples, radius), Property.label_wins(samples.labels, model.outputs)
    asked = replace(neighbourhoods, samples=samples)

    def verify(settings: Settings) -> str:
        return letters(verify_samples(model, asked, radius, settings))

    inside = None if asked.norm is None else balls(samples, asked.norm, radius)
    return _Queries(model, box.lower, box.upper, wanted, verify, inside)


def _properties(given: dict[str, Any], sources: dict[str, Source]) -> _Queries:
    model = loaders.load(sources["netname"].path)
    paths = [source.path for role, source in sources.items() if role != "netname"]
    cases, arrays = [], []
    for path in paths[: given["num_tests"]]:
        match list(read_vnnlib(path).cases):
            case [one] if isinstance(one.region, Box) and (one.property.lengths == 1).all():
                arrays.append((one.region.lower, one.region.upper))
                cases.append(one)
            case _:
                raise InputError(
                    f"{path}: only one box, with conditions that all must hold, is timed"
                )
    lower, upper = map(np.array, zip(*arrays, strict=True))

    def verify(settings: Settings) -> str:
        return letters(verify_case(model, case, settings) for case in cases)

    return _Queries(model, lower, upper, Property.stack([case.property for case in cases]), verify)


def _refines(settings: Settings) -> bool:
    """Whether the work goes on after `Network.bound`."""
    return settings.domain.startswith("refine")


def _timed(work: Callable[[Settings], object], settings: Settings) -> tuple[float, float]:
    """Wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    work(settings)
    return time.perf_counter() - wall, time.process_time() - cpu


def _threads(queries: _Queries, settings: Settings, repeats: int) -> dict[str, float]:
    """Wall time, of `Network.bound` sharing out a batch and of the driver sharing out chunks."""
    figures: dict[str, float] = {}
    for name, work in (("bound", queries.bound), ("driver", queries.verify)):
        runs = [_timed(work, replace(settings, threads=n)) for n in [1, 2] * repeats]
        (one, _), (two, cpu) = min(runs[::2]), min(runs[1::2])
        figures[f"{name}_one_thread_ms"] = one * 1e3 / len(queries.lower)
        figures |= {f"{name}_speedup": one / two, f"{name}_cpus_used": cpu / two}
    return figures


def _alone(queries: _Queries, settings: Settings, repeats: int) -> tuple[str, dict[str, float]]:
    """The floor takes turns with the passes, so that both meet the machine in the same states."""
    work = None if _refines(settings) else floor.multiply_adds(queries.model.nodes)
    verdicts: list[str] = []
    driver, bound, floors = [], [], []
    for _ in range(repeats):
        driver.append(_timed(lambda given: verdicts.append(queries.verify(given)), settings)[1])
        bound.append(driver[-1] if _refines(settings) else _timed(queries.bound, settings)[1])
        floors += [floor.seconds_for(work) * 1e3] if work else []
    to_ms = 1e3 / len(queries.lower)
    figures = {"cpu_ms": min(bound) * to_ms, "driver_cpu_ms": min(driver) * to_ms}
    if floors:
        figures |= {"floor_ms": min(floors), "times_floor": figures["cpu_ms"] / min(floors)}
    return verdicts[0], figures


def _lirpa(given: dict[str, Any], network: Source, queries: _Queries) -> tuple[Floats, float]:
    """Its margins, and its CPU seconds an image."""
    if queries.model.names[1:3] == ("mean", "std") or queries.model.tail is not None:
        raise InputError(f"{network.path}: auto_LiRPA is given the bare graph, without Softmax")
    with tempfile.TemporaryDirectory() as scratch:
        asked, answered = Path(scratch, "queries.npz"), Path(scratch, "answers.npz")
        lower, upper, norm = queries.lower, queries.upper, np.inf
        if (each := queries.balls) is not None:  # auto_LiRPA does not clip one.
            lower, upper = each.centre[0] - each.radii[1], each.centre[1] + each.radii[1]
            norm = each.norm
        np.savez(asked, lower=lower, upper=upper, norm=norm, rows=queries.wanted.rows)
        script, method = SCRIPTS / "time_lirpa.py", METHODS[given["peer"]]
        measure([given["auto_lirpa"], script, network.path, asked, method, answered])
        with np.load(answered) as found:
            return found["margins"] + queries.wanted.offsets, found["cpu_seconds"] / len(
                queries.lower
            )


def _eran(given: dict[str, Any], network: Source, count: int) -> tuple[int, float]:
    """Its proofs, and its CPU seconds an image."""
    with tempfile.NamedTemporaryFile("r") as times:
        proved, _ = upstream.run(given, network, count, [SCRIPTS / "time_eran.py", times.name])
        return proved, float(np.mean(json.load(times)))


def _beside_peer(
    given: dict[str, Any], network: Source, queries: _Queries, ours_ms: float
) -> dict[str, float]:
    settings, figures = verifier_settings(given), {}
    if given["peer"] == "eran":
        proved, seconds = _eran(given, network, len(queries.lower))
    else:
        least, seconds = _lirpa(given, network, queries)
        proved = int((least > 0).all(axis=1).sum())
        if not _refines(settings):
            gains = queries.bound(settings) - least
            figures = {"mean_margin_gain": gains.mean(), "least_margin_gain": gains.min()}
            figures["share_of_margins_worse"] = (gains < -MARGIN_NOISE).mean()
    theirs_ms = seconds * 1e3
    found = {"peer_verified": proved, "peer_cpu_ms": theirs_ms, "speedup": theirs_ms / ours_ms}
    return {name: float(value) for name, value in (found | figures).items()}


def run(given: dict[str, Any], sources: dict[str, Source]) -> list[Answer]:
    queries = (_properties if "properties" in given else _images)(given, sources)
    settings, start = verifier_settings(given), time.monotonic()
    if given["measure"] == "threads":
        verdicts, figures = queries.verify(settings), _threads(queries, settings, given["repeats"])
    else:
        verdicts, figures = _alone(queries, settings, given["repeats"])
    if "peer" in given:
        ours = figures["cpu_ms"]
        figures = {"cpu_ms": ours} | _beside_peer(given, sources["netname"], queries, ours)
    return [Answer(verdicts, time.monotonic() - start, figures)]
