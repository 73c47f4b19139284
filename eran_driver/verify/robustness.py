"""Robustness around labelled samples: what is claimed of each holds within a radius."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np

from elina_ext.core import Options, Stopped
from elina_ext.graph import Floats, Indices
from elina_ext.regions import Region
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.samples.regions import Ends, Radius, around, balls, exact_pixels, quantise
from eran_driver.samples.samples import Samples
from eran_driver.specs.form import Ball, Bools, Box, Property
from eran_driver.verify.claims import Claim, LabelWins, claim_of, class_count
from eran_driver.verify.enclose import Enclosure, enclose, engine_options
from eran_driver.verify.passes import is_large
from eran_driver.verify.queries import Job, Queries
from eran_driver.verify.regions import nothing_to_prove
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results, scheduled
from eran_driver.verify.sets import BallSet, BoxSet, InputSet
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
class Classified:
    """What the network makes of some samples, in plain arithmetic."""

    outputs: Floats
    predicted: Indices | None = None
    finite: Bools | None = None

    def wrong(self, labels: Indices) -> Bools:
        if self.predicted is None:
            return np.zeros(len(labels), bool)
        return np.asarray((self.predicted != labels) & self.finite)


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
    norm: int | None = None
    """1 or 2 for a ball, and None for a box."""
    threshold: Fraction | None = None
    tolerance: Fraction | None = None
    """With a tolerance, the labels mean nothing."""

    def __getitem__(self, which: slice | Indices) -> Self:
        targets = None if self.targets is None else self.targets[which]
        return replace(self, samples=self.samples[which], targets=targets)

    def check(self, model: Model) -> None:
        """Refuses, before any work, a question that does not fit the network."""
        samples = self.samples
        if samples.values.shape[1] != model.inputs:
            raise InputError(
                f"{samples.source}: each sample has {samples.values.shape[1]} values, "
                f"but the network takes {model.inputs}"
            )
        if not isinstance(self.claim(model), LabelWins) and self.targets is not None:
            raise InputError("a target is for a classifier with several outputs; drop it")
        if self.norm is not None and self.quantiser is not None:
            raise InputError("--quant_step rounds a box, and no ball; drop it or --lp_norm")
        count = class_count(model)
        for role, classes in (("label", samples.labels), ("target", self.targets)):
            if classes is None or self.tolerance is not None:
                continue
            for row in np.flatnonzero((classes < 0) | (classes >= count))[:1]:
                raise InputError(
                    f"{samples.source}: the {role} of sample {samples.first + row} is "
                    f"{classes[row]}, but the network's classes are 0 to {count - 1}"
                )

    def points(self) -> Floats:
        points, rule = self.samples.points(), self.quantiser
        return np.rint((points - rule.mean) / rule.std / float(rule.step)) if rule else points

    @property
    def _shape(self) -> dict[str, Any]:
        clip = None if self.radius_scale is None else False
        return {"clip": clip, "scale": self.radius_scale, "weights": self.feature_radii}

    def boxes(self, radius: Radius | Sequence[Radius]) -> Box:
        boxes = around(self.samples, radius, **self._shape)
        return boxes if self.quantiser is None else self.quantiser.levels(boxes)

    def sets(self, model: Model, radius: Radius | Sequence[Radius]) -> Sequence[InputSet]:
        if self.norm is None:
            return self._box_sets(model, radius)
        each = balls(self.samples, self.norm, radius, **self._shape)
        return [BallSet(each[at], model) for at in range(len(self.samples))]

    def _box_sets(self, model: Model, radius: Radius | Sequence[Radius]) -> list[BoxSet]:
        boxes, levels = self.boxes(radius), self.quantiser is not None
        sets = [BoxSet(boxes[at], model, levels=levels) for at in range(len(self.samples))]
        plain = not levels and model.index_inputs is None and model.integer_inputs is None
        # Through a large network, even the gap between two floats grows past all use.
        needed = plain and is_large(model) and not np.any(np.asarray(radius) != 0)
        if needed and (points := exact_pixels(self.samples)):
            for one, *point in zip(sets, *points, strict=True):
                one.region = Region.point(*point)
        return sets

    def claim(self, model: Model) -> Claim:
        return claim_of(model, self.threshold, self.tolerance)

    def wanted(self, model: Model, options: Options) -> Property:
        """The batch of properties. A tolerance takes a pass over the samples to state."""

        def ranges() -> tuple[Floats, Floats]:
            points = [one.region for one in self._box_sets(model, 0.0)]
            nothing = Property.stack([nothing_to_prove(model.outputs)] * len(points))
            exact = replace(options, method="backward", precision="float64")
            try:
                found = enclose(model, points, nothing, exact)
            except Stopped:
                found = Enclosure.of_nothing(nothing)
            return found.lower, found.upper

        return self.claim(model).wanted(self.samples.labels, self.targets, ranges)

    def question(
        self, model: Model, radius: Radius | Sequence[Radius], row: int
    ) -> tuple[Box | Ball, Property]:
        """The region and the property of one sample."""
        one, own = self[row : row + 1], radius[row] if isinstance(radius, Sequence) else radius
        regions = (
            one.boxes(own)
            if self.norm is None
            else balls(one.samples, self.norm, own, **self._shape)
        )
        return regions[0], one.wanted(model, Options())[0]

    def reach(self, radius: Radius | Sequence[Radius]) -> float:
        """A bound on the size of any input in any region."""
        if self.samples.clipped and self.radius_scale is None:
            return 1.0
        boxes = self.boxes(radius)
        return float(np.maximum(-boxes.lower, boxes.upper).max(initial=0))

    def classify(self, model: Model, options: Options) -> Classified:
        """If the time runs out, the outputs are NaN and no sample counts as misclassified."""
        try:
            logits = model.network.evaluate(self.points(), replace(options, precision="float64"))
        except Stopped:
            return Classified(np.full((len(self.samples), model.outputs), np.nan))
        outputs = logits if model.tail is None else model.tail.apply(logits)
        # Softmax keeps the order within one group, and the logits keep it without underflow.
        ordered = model.tail is None or (len(model.tail.groups) == 1 and model.outputs > 1)
        predicted = self.claim(model).predicted(logits if ordered else outputs)
        return Classified(outputs, predicted, np.asarray(np.isfinite(logits).all(axis=1)))

    def decide(self, job: Job, radius: Radius | Sequence[Radius]) -> list[Result]:
        """The results of all these samples, as one batch."""
        labels, model, started = self.samples.labels, job.model, time.monotonic()
        allowed = max(budget(job.settings) * len(labels), _LEAST_CLASSIFYING_SECONDS)
        options = replace(engine_options(job.settings, job.threads), stop=job.run.stop(allowed))
        seen, wanted = self.classify(model, options), self.wanted(model, options)
        wrong = seen.wrong(labels)

        sets = self.sets(model, radius)
        queries = Queries(job, sets, wanted, time.monotonic() - started, wrong)
        for _ in queries.stages(long_attack=False):
            pass

        subjects, results = self.claim(model).subjects(labels, self.targets), []
        for row, label in enumerate(labels.tolist()):
            fields = queries.fields(row) | {"outputs": seen.outputs[row]}
            unproved = subjects[row, list(fields["unproved"])].tolist()
            fields["unproved"] = tuple(sorted(set(unproved)))
            if wrong[row]:
                fields.update(verdict="misclassified", method=None, timed_out=False)
            if self.tolerance is None:
                fields["label"] = label
            if seen.predicted is not None:
                fields["predicted"] = int(seen.predicted[row])
            results.append(Result(index=self.samples.first + row, **fields))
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
