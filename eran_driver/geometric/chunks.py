"""ERAN's `--geometric`: an image's region comes in chunks, each tried as a box and with planes."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Protocol

import numpy as np

from elina_ext.core import Options, Stopped
from elina_ext.graph import Floats
from elina_ext.regions import Region
from eran_driver.geometric.asked import Transformed
from eran_driver.geometric.planes import Planes, PlanesSet
from eran_driver.geometric.stored import Folder
from eran_driver.model import Model
from eran_driver.specs.form import Property
from eran_driver.verify.confirm import Counterexample, confirm, evaluate
from eran_driver.verify.enclose import enclose, engine_options
from eran_driver.verify.queries import Job, Queries
from eran_driver.verify.result import Result
from eran_driver.verify.robustness import Neighbourhoods
from eran_driver.verify.schedule import Results, scheduled
from eran_driver.verify.sets import InputSet, Witness
from eran_driver.verify.settings import Settings, budget

_BATCH = 16
"""Chunks, or attacks, that are held at once."""
_LAST_DIGIT = 1e-12
_ATTACK_SLACK = 1e-6
"""DeepG writes twelve decimals, and its attacks are this near to its regions."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ChunkedResult(Result):
    box_share: float = 0.0
    planes_share: float = 0.0
    """Of the chunks that are proved as boxes, and with their planes."""


class Source(Protocol):
    """Where the region of one image comes from."""

    count: int

    def chunks(self) -> Iterable[InputSet]: ...

    def settings(self, given: Settings) -> Settings:
        """For the chunks."""

    def attack(self, job: Job, wanted: Property, options: Options) -> Counterexample | None:
        """Tries the images that DeepG would."""

    def whole(self, job: Job) -> Result | None:
        """Attacks and searches the region as one, where that can be done."""


def _margins(model: Model, wanted: Property, images: Floats, options: Options) -> Floats:
    with np.errstate(all="ignore"):
        outputs = evaluate(model, images, replace(options, float32_runtime=False))
        return np.asarray(wanted.clause_margins(wanted.values(outputs)).min(axis=1))


class Made:
    """A transformation of one sample, with each parameter's range cut into equal pieces."""

    def __init__(
        self, model: Model, asked: Transformed, noise: Fraction, pieces: int, attacks: int
    ) -> None:
        self._asked, self._noise, self._attacks = asked, noise, attacks
        (self._whole,) = asked.sets(model, noise)
        ranges = asked.transform.box()
        sides = zip(ranges.lower, ranges.upper, asked.transform.ranges, strict=True)
        cuts = [
            np.linspace(low, high, pieces + 1 if start < end else 2).clip(low, high)
            for low, high, (start, end) in sides
        ]
        self._pieces = [list(itertools.pairwise(np.sort(ends))) for ends in cuts]
        self.count = int(np.prod(list(map(len, self._pieces))))

    def chunks(self) -> Iterable[InputSet]:
        if self.count == 1:
            return [self._whole]
        return (self._whole.part(*np.transpose(one)) for one in itertools.product(*self._pieces))

    def settings(self, given: Settings) -> Settings:
        return replace(given, attack=False, complete=False)

    def attack(self, job: Job, wanted: Property, options: Options) -> Counterexample | None:
        (lower, upper), random = self._whole.reach(), np.random.default_rng(job.settings.seed)
        for first in range(0, self._attacks, _BATCH):
            points = random.uniform(lower, upper, (min(_BATCH, self._attacks - first), len(lower)))
            margins = _margins(job.model, wanted, self._whole.region.place(points), options)
            for point in points[margins <= 0]:
                if found := confirm(job.model, self._whole, wanted, point, options):
                    return found
        return None

    def whole(self, job: Job) -> Result:
        return self._asked.decide(job, self._noise)[0]


class _Attacked(PlanesSet):
    """A chunk, for which the candidate is an image that is known to be in it."""

    def __init__(self, chunk: Planes, where: str, parameters: Floats) -> None:
        super().__init__(chunk, where)
        self._parameters = parameters

    def witness(self, candidate: Floats) -> Witness:
        around = Region.box(candidate - _LAST_DIGIT, candidate + _LAST_DIGIT)
        return Witness(candidate, around, self._parameters)


class Stored:
    """The chunks in DeepG's files. Only the images in its file of attacks count as real."""

    def __init__(self, folder: Folder, index: int) -> None:
        self._folder, self._index, self._chunks = folder, index, folder.chunks(index)
        self._where, self.count = str(folder.find(str(index))), len(self._chunks)

    def chunks(self) -> Iterable[InputSet]:
        return (PlanesSet(chunk, self._where) for chunk in self._chunks)

    def settings(self, given: Settings) -> Settings:
        return replace(given, attack=False)

    def whole(self, job: Job) -> None:
        return None

    def attack(self, job: Job, wanted: Property, options: Options) -> Counterexample | None:
        count = self._chunks[0].ranges.shape[1]
        for parameters, image in self._folder.attacks(self._index, count):
            if not _margins(job.model, wanted, image[None], options)[0] <= 0:
                continue
            for chunk in self._chunks:
                if chunk.holds(parameters, image, _ATTACK_SLACK):
                    known = _Attacked(chunk, self._where, parameters)
                    if found := confirm(job.model, known, wanted, image, options):
                        return found
        return None


def verify_chunks(
    model: Model,
    asked: Neighbourhoods,
    source_of: Callable[[int], Source],
    settings: Settings,
) -> Results:
    """One `ChunkedResult` a sample. `source_of` takes a sample's place in `asked`, which itself
    only says what is claimed."""

    def work(job: Job, rows: range) -> list[Result]:
        return [_decide(job, asked[row : row + 1], source_of, row) for row in rows]

    return scheduled(model, settings, len(asked.samples), work)


def _decide(
    job: Job, asked: Neighbourhoods, source_of: Callable[[int], Source], row: int
) -> ChunkedResult:
    started, settings = time.monotonic(), job.settings
    once = replace(settings, domain="interval", attack=False, complete=False)
    (sample,) = asked.decide(replace(job, settings=once), 0.0)
    found: dict[str, Any] = vars(sample).copy()
    if sample.verdict == "misclassified":
        return ChunkedResult(**found)

    source, job = source_of(row), replace(job, deadline=started + budget(settings))
    stop = job.run.stop(job.deadline - time.monotonic())
    options = replace(engine_options(settings, job.threads), stop=stop)
    wanted, hunts, broken = (
        asked.wanted(job.model, options),
        settings.attack or settings.complete,
        None,
    )
    with contextlib.suppress(Stopped):
        broken = source.attack(job, wanted[0], options) if hunts else None
    own = source.settings(replace(settings, complete=False) if broken else settings)
    found |= _bound(replace(job, settings=own), source, wanted, options)
    subjects = asked.claim(job.model).subjects(asked.samples.labels, asked.targets)[0]
    found["unproved"] = tuple(sorted(set(subjects[found["unproved"]].tolist())))
    if found["verdict"] != "verified" and broken is not None:
        found |= {"verdict": "unsafe", "method": "attack", "counterexample": broken.point}
        found["counterexample_outputs"] = broken.outputs
        found["counterexample_parameters"] = broken.parameters
    elif found["verdict"] != "verified" and hunts and (whole := source.whole(job)) and whole.method:
        found |= vars(whole) | {"margin": max(whole.margin, found["margin"])}
        found["planes_share"] = 1.0 if whole.verdict == "verified" else found["planes_share"]
    found["timed_out"] = found["verdict"] == "unknown" and stop.reached
    found["seconds"] = time.monotonic() - started
    return ChunkedResult(**found)


def _bound(job: Job, source: Source, wanted: Property, options: Options) -> dict[str, Any]:
    """The fields of a result over all the chunks, with `unproved` as a list of clauses."""
    chunks, boxes, each = iter(source.chunks()), 0, []
    while batch := list(itertools.islice(chunks, _BATCH)):
        repeated = wanted[np.zeros(len(batch), np.intp)]
        queries = Queries(job, batch, repeated)
        for _ in queries.stages(long_attack=False):
            pass
        each += [queries.fields(at) for at in range(len(batch))]
        try:
            plain = [Region.box(*one.enclosure()) for one in batch]
            boxes += repeated.proved(enclose(job.model, plain, repeated, options).margins).sum()
        except Stopped:
            break
    proved, worst = sum(one["verdict"] == "verified" for one in each), min(each, key=_margin)
    unseen = np.inf if len(each) < source.count else 0.0
    methods = [one["method"] for one in each if one["method"] != "bounds"]
    return {
        "verdict": "verified" if proved == source.count else "unknown",
        "method": (methods or ["bounds"])[0] if proved == source.count else None,
        "margin": worst["margin"] - unseen,
        "lower": np.min([one["lower"] for one in each], axis=0) - unseen,
        "upper": np.max([one["upper"] for one in each], axis=0) + unseen,
        "unproved": sorted({clause for one in each for clause in one["unproved"]}),
        "note": worst["note"],
        "box_share": float(boxes / source.count),
        "planes_share": proved / source.count,
    }


def _margin(fields: dict[str, Any]) -> float:
    return float(fields["margin"])
