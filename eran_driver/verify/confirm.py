"""Decides whether a candidate is a counterexample. Nothing else may call a query unsafe."""

from dataclasses import dataclass, replace

import numpy as np

from elina_ext.core import Options
from elina_ext.graph import Floats
from eran_driver.model import Model
from eran_driver.specs.form import Box, Property
from eran_driver.verify.enclose import enclose, least_value


@dataclass(frozen=True)
class Counterexample:
    point: Floats
    outputs: Floats


def confirm(
    model: Model, box: Box, wanted: Property, candidate: Floats, options: Options
) -> Counterexample | None:
    """Moves the candidate into one query's box, and tests it there.

    Under real arithmetic a sound enclosure must show the violation, and the model's runtime, if
    it has one, must show it too. Under float32 the runtime alone decides.
    """
    point, lower, upper = box.snap(candidate)
    if model.runtime is None:
        outputs = evaluate(model, point[None], options)[0]
    else:
        outputs = model.runtime(point[None])[0]
        pairs = zip(wanted.rows, wanted.offsets_up, strict=True)
        most = [-least_value(-row, -offset, outputs, outputs) for row, offset in pairs]
        if not wanted.violated(most):
            return None
        if options.float32_runtime:
            return Counterexample(point, outputs)

    exact = Options(precision="float64", threads=options.threads, stop=options.stop)
    negated = -wanted.rows[None], -wanted.offsets_up[None]
    found = enclose(model, lower[None], upper[None], *negated, exact)
    return Counterexample(point, outputs) if wanted.violated(-found.margins[0]) else None


def evaluate(model: Model, points: Floats, options: Options) -> Floats:
    """The outputs at points[count, inputs], in plain float64 arithmetic."""
    logits = model.network.evaluate(points, replace(options, precision="float64"))
    return np.asarray(logits if model.tail is None else model.tail.apply(logits))
