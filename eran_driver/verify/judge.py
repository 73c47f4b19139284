"""Confirms a counterexample to a specification that has terms or choices, or is in float32.

The graph that is searched only proposes. Here the networks themselves are run, and the derived
values are worked out on exact intervals.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from elina_ext.core import Options
from elina_ext.graph import Floats
from elina_ext.regions import Region
from eran_driver.model import Model
from eran_driver.specs.derived import Choice, Product, Total
from eran_driver.specs.form import Property, Specification
from eran_driver.specs.numbers import nearest_single
from eran_driver.verify.confirm import Counterexample, confirm, evaluate
from eran_driver.verify.enclose import enclose
from eran_driver.verify.sets import InputSet

Ends = tuple[Fraction, Fraction]
Between = tuple[Floats, Floats]


@dataclass(frozen=True)
class Judge:
    model: Model
    """The networks, with nothing added."""
    specification: Specification

    def confirm(
        self, inputs: InputSet, wanted: Property, candidate: Floats, options: Options
    ) -> Counterexample | None:
        """As `confirm.confirm`, for a property that may read derived values."""
        if not (self.specification.derived or self.specification.float32):
            return confirm(self.model, inputs, wanted, candidate, options)
        if (witness := inputs.witness(candidate)) is None:
            return None
        point, around = witness.point, witness.around.enclosure()
        if (whole := self.model.integer_inputs) is not None and (point[whole] % 1).any():
            return None
        with np.errstate(over="ignore"):
            if self.specification.float32 and (np.array(around) != point.astype(np.float32)).any():
                return None
        if self.model.runtime is None:
            outputs = evaluate(self.model, point[None], options)[0]
        else:
            outputs = self.model.runtime(point[None])[0]
            if not self._breaks(wanted, around, (outputs, outputs)):
                return None
        replayed = self.model.runtime is not None and options.float32_runtime
        if replayed or any(
            self._breaks(wanted, around, one) for one in self._enclosures(witness.around, options)
        ):
            return Counterexample(point, outputs, witness.parameters)
        return None

    def _enclosures(self, around: Region, options: Options) -> Iterator[Between]:
        nothing = Property.of_matrix(np.empty((0, self.model.outputs)), np.empty(0), [])
        single = self.specification.float32
        sound = Options(precision="float64", float32_runtime=single, stop=options.stop)
        for method in (replace(sound, method="interval"), sound):
            found = enclose(self.model, [around], nothing[None], method)
            yield found.lower[0], found.upper[0]

    def _breaks(self, wanted: Property, inputs: Between, outputs: Between) -> bool:
        """Whether the property fails for all inputs and outputs between these."""
        try:
            values = _Values(inputs, outputs, self.specification)
            most = np.full(len(wanted.strict), math.inf)
            for atom in np.unique(wanted.members).tolist():
                pairs = zip(wanted.weights[atom], wanted.columns[atom].tolist(), strict=True)
                terms = [(Fraction(weight), column) for weight, column in pairs if weight]
                value = values.total([*terms, (Fraction(wanted.offsets_up[atom]), None)])[1]
                most[atom] = (value > 0) - (value < 0)
        except ArithmeticError:
            return False
        return bool(wanted.violated(most))


class _Values:
    """An interval for each variable. Whatever is not finite raises ArithmeticError."""

    def __init__(self, inputs: Between, outputs: Between, specification: Specification) -> None:
        """A choice is 1 where it is sure to hold, and otherwise -1."""
        self._inputs, self._outputs, single = inputs, outputs, specification.float32
        self._known: dict[int | None, Ends] = {None: (Fraction(1), Fraction(1))}
        for column, value in enumerate(specification.derived, specification.outputs):
            if isinstance(value, Total):
                ends = self.total(value.terms, single)
            elif isinstance(value, Product):
                ends = _rounded(_times(self._of(value.left), self._of(value.right)), single)
            else:
                sign = Fraction(1 if self._holds(value) else -1)
                ends = sign, sign
            self._known[column] = ends

    def total(self, terms: Sequence[tuple[Fraction, int | None]], single: bool = False) -> Ends:
        low = high = Fraction(0)
        for weight, variable in terms:
            least, most = _rounded(_times((weight, weight), self._of(variable)), single)
            low, high = _rounded((low + least, high + most), single)
        return low, high

    def _holds(self, choice: Choice) -> bool:
        return any(
            all(
                (self.total(one.total.terms)[0], not one.strict) > (one.doubt, False)
                for one in some
            )
            for some in choice.alternatives
        )

    def _of(self, variable: int | None) -> Ends:
        if variable is None or variable in self._known:
            return self._known[variable]
        ends = self._inputs if variable < 0 else self._outputs
        low, high = (float(end[max(variable, ~variable)]) for end in ends)
        if not math.isfinite(high - low):
            raise ArithmeticError
        return Fraction(low), Fraction(high)


def _times(one: Ends, other: Ends) -> Ends:
    corners = [a * b for a in set(one) for b in set(other)]
    return min(corners), max(corners)


def _rounded(ends: Ends, single: bool) -> Ends:
    """Rounding is monotone, so the ends bound what lies between them."""
    low, high = map(nearest_single, ends) if single else ends
    if low is None or high is None:
        raise ArithmeticError
    return low, high
