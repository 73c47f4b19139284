"""Robustness around labelled samples: each keeps its class within a radius."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from elina_ext.core import Options, Stopped
from elina_ext.graph import Floats, Indices
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.samples.regions import Ends, Radius, around, quantise
from eran_driver.samples.samples import Samples
from eran_driver.specs.form import Box, Property, rivals
from eran_driver.verify.queries import Job, Queries
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results, scheduled
from eran_driver.verify.sets import BoxSet, InputSet
from eran_driver.verify.settings import Settings, budget

_LEAST_CLASSIFYING_SECONDS = 0.25
"""Even with no budget at all, a small network's samples are told from the misclassified."""


@dataclass(frozen=True)
class Quantiser:
    """The network receives round((x - mean) / std / step)."""

    step: Fraction
    mean: Floats
    std: Floats

    def __post_init__(self) -> None:
        self.levels(Box.exact(self.mean, self.mean))  # Refuses a step of extreme size at once.

    def levels(self, box: Box) -> Box:
        return quantise(box, self.step, self.mean, self.std)


@dataclass(frozen=True)
class Neighbourhoods:
    """Samples in the order of the model's input, and what to prove around each."""

    samples: Samples
    targets: Indices | None = None
    """The one class that each label must beat, if not all."""
    radius_scale: Floats | None = None
    """If set, it multiplies the radius, for each input, and the regions are not clipped."""
    quantiser: Quantiser | None = None
    feature_radii: Ends | None = None
    """If set, the radius of a query is a multiple of these, one for each input."""

    def __getitem__(self, which: slice | Indices) -> "Neighbourhoods":
        targets = None if self.targets is None else self.targets[which]
        return replace(self, samples=self.samples[which], targets=targets)

    def check(self, model: Model) -> None:
        """Refuses, before any work, a label or a target that the network does not have."""
        samples = self.samples
        if samples.values.shape[1] != model.inputs:
            raise InputError(
                f"{samples.source}: each sample has {samples.values.shape[1]} values, "
                f"but the network takes {model.inputs}"
            )
        Property.label_wins([], model.outputs)
        for role, classes in (("label", samples.labels), ("target", self.targets)):
            if classes is None:
                continue
            for row in np.flatnonzero((classes < 0) | (classes >= model.outputs))[:1]:
                raise InputError(
                    f"{samples.source}: the {role} of sample {samples.first + row} is "
                    f"{classes[row]}, but the network's classes are 0 to {model.outputs - 1}"
                )

    def points(self) -> Floats:
        points, rule = self.samples.points(), self.quantiser
        return np.rint((points - rule.mean) / rule.std / float(rule.step)) if rule else points

    def boxes(self, radius: Radius | Sequence[Radius]) -> Box:
        clip, scale = None if self.radius_scale is None else False, self.radius_scale
        boxes = around(self.samples, radius, clip=clip, scale=scale, weights=self.feature_radii)
        return boxes if self.quantiser is None else self.quantiser.levels(boxes)

    def sets(self, model: Model, radius: Radius | Sequence[Radius]) -> Sequence[InputSet]:
        boxes, levels = self.boxes(radius), self.quantiser is not None
        return [BoxSet(boxes[at], model, levels=levels) for at in range(len(self.samples))]

    def queries(self, job: Job, radius: Radius | Sequence[Radius], spent: float = 0.0) -> Queries:
        wanted = Property.label_wins(self.samples.labels, job.model.outputs, self.targets)
        return Queries(job, self.sets(job.model, radius), wanted, spent)

    def _logits(self, job: Job) -> Floats:
        """NaN if the time runs out, and then no sample counts as misclassified."""
        allowed = max(budget(job.settings) * len(self.samples), _LEAST_CLASSIFYING_SECONDS)
        options = Options(precision="float64", threads=job.threads, stop=job.run.stop(allowed))
        try:
            return job.model.network.evaluate(self.points(), options)
        except Stopped:
            if job.run.cancelled:
                raise
            return np.full((len(self.samples), job.model.outputs), np.nan)

    def decide(self, job: Job, radius: Radius | Sequence[Radius]) -> list[Result]:
        """The results of all these samples, as one batch."""
        labels, model, started = self.samples.labels, job.model, time.monotonic()
        logits = self._logits(job)
        outputs = logits if model.tail is None else model.tail.apply(logits)
        # Softmax keeps the order within one group, and the logits keep it without underflow.
        predicted = (outputs if model.tail and len(model.tail.groups) > 1 else logits).argmax(1)
        wrong = (predicted != labels) & np.isfinite(logits).all(axis=1)

        queries = self.queries(job, radius, time.monotonic() - started)
        queries.pending &= ~wrong
        for _ in queries.stages(long_attack=False):
            pass

        others = rivals(labels, model.outputs) if self.targets is None else self.targets[:, None]
        results = []
        for row, label in enumerate(labels.tolist()):
            fields = queries.fields(row)
            fields["unproved"] = tuple(others[row, list(fields["unproved"])].tolist())
            if wrong[row]:
                fields.update(verdict="misclassified", method=None, timed_out=False)
            late = np.isnan(logits[row]).all()
            known = {"label": label, "predicted": None if late else int(predicted[row])}
            known["outputs"] = outputs[row]
            results.append(Result(index=self.samples.first + row, **known, **fields))
        return results


def verify_samples(
    model: Model,
    samples: Samples | Neighbourhoods,
    radius: Radius | Sequence[Radius],
    settings: Settings,
) -> Results:
    """One result a sample. `radius` is one for all, or one each."""
    asked = samples if isinstance(samples, Neighbourhoods) else Neighbourhoods(samples)
    asked.check(model)
    count = len(asked.samples)
    if isinstance(radius, Sequence) and len(radius) != count:
        raise InputError(f"got {len(radius)} radii for {count} samples")

    def work(job: Job, chunk: range) -> list[Result]:
        rows = slice(chunk.start, chunk.stop)
        return asked[rows].decide(job, radius[rows] if isinstance(radius, Sequence) else radius)

    return scheduled(model, settings, count, work)
