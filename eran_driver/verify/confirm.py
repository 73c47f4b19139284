"""Decides whether a candidate is a counterexample. Nothing else may call a query unsafe."""

from dataclasses import dataclass, replace

import numpy as np

from elina_ext.core import Options
from elina_ext.graph import Floats
from eran_driver.model import Model
from eran_driver.specs.form import Property
from eran_driver.verify.enclose import enclose, least_value
from eran_driver.verify.passes import is_large
from eran_driver.verify.sets import InputSet

_EXACT_CLAUSES = 16


@dataclass(frozen=True)
class Counterexample:
    point: Floats
    outputs: Floats
    parameters: Floats | None


def confirm(
    model: Model, inputs: InputSet, wanted: Property, candidate: Floats, options: Options
) -> Counterexample | None:
    """Moves the candidate into one query's set, and tests it there.

    Under real arithmetic a sound enclosure must show the violation, and the model's runtime, if
    it has one, must show it too. Under float32 the runtime alone decides.
    """
    if (witness := inputs.witness(candidate)) is None:
        return None
    if model.integer_inputs is not None and (witness.point[model.integer_inputs] % 1).any():
        return None
    if model.runtime is None:
        outputs = evaluate(model, witness.point[None], options)[0]
    else:
        outputs = model.runtime(witness.point[None])[0]
    found, negated = Counterexample(witness.point, outputs, witness.parameters), wanted.negated()
    if model.runtime is not None:
        # Only the clauses that seem most broken are worth exact arithmetic.
        with np.errstate(all="ignore"):
            seeming = wanted.clause_margins(wanted.values(outputs))
        most = np.full(len(wanted.strict), np.inf)
        chosen = np.argsort(seeming).argsort() < _EXACT_CLAUSES
        for atom in np.unique(wanted.only(chosen, most > 0).members):
            most[atom] = -least_value(negated, atom, outputs, outputs)
        if not wanted.violated(most):
            return None
        if options.float32_runtime:
            return found

    # Intervals are enough for most points, but through a deep network they outgrow a float.
    for method in (
        ("twofold", "backward") if is_large(model) else ("interval", "twofold", "backward")
    ):
        exact = Options(
            method=method, precision="float64", threads=options.threads, stop=options.stop
        )
        if wanted.violated(-enclose(model, [witness.around], negated[None], exact).margins[0]):
            return found
    return None


def evaluate(model: Model, points: Floats, options: Options) -> Floats:
    """The outputs at points[count, inputs], in plain float64 arithmetic."""
    logits = model.network.evaluate(points, replace(options, precision="float64"))
    return np.asarray(logits if model.tail is None else model.tail.apply(logits))
