"""The modes whose region comes from a file: boxes, ACAS Xu, a zonotope and VNN-LIB."""

import contextlib
import math
import time
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from elina_ext.graph import Floats, Indices
from eran_driver.cli import inputs
from eran_driver.cli.mode import SEARCH_FLAGS, Mode
from eran_driver.cli.output import Output
from eran_driver.errors import InputError
from eran_driver.plumbing.writing import write_text
from eran_driver.samples.lookup import resolve_network
from eran_driver.specs import acasxu, witness
from eran_driver.specs.eran_files import read_constraints, read_input_box, read_zonotope
from eran_driver.specs.files import read_property
from eran_driver.specs.form import Box, Case, Property
from eran_driver.specs.networks import named_networks
from eran_driver.specs.results import Result as Answer
from eran_driver.specs.results import results_text
from eran_driver.specs.vnnlib import parse_vnnlib
from eran_driver.specs.vnnlib.header import is_versioned
from eran_driver.verify import prepare, regions
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results
from eran_driver.verify.settings import budget

if TYPE_CHECKING:
    from eran_driver.compose.query import Posed


class _Regions(Mode):
    """Keeps VNN-COMP's answer for the run as a whole."""

    noun = "box"

    def __init__(self, flags: Namespace, uses: str) -> None:
        super().__init__(flags, uses)
        self._acasxu = flags.dataset == "acasxu"
        self.settings = inputs.settings_of(flags, split=self._acasxu)
        self._assignment: tuple[list[str], Floats | None] | tuple[()] = ()
        self._timed_out = False
        self._held, self._began = 0, time.monotonic()

    def _spelt(self, result: Result, words: list[str]) -> Result:
        """The result with the floats nearest to its counterexample's decimals."""
        self._assignment = self._assignment or (words, result.counterexample_outputs)
        return replace(result, counterexample=np.array(list(map(float, words))))

    def report(self, result: Result, output: Output) -> None:
        self._timed_out |= result.timed_out

    def _answer(self, *, overdue: bool = False) -> Answer:
        if self._assignment:
            return "sat"
        if self.verdicts["verified"] == self.total:
            return "unsat"
        return "timeout" if self._timed_out or overdue else "unknown"

    def overdue_answer(self) -> str | None:
        return self._text(overdue=True)

    def _text(self, *, overdue: bool = False) -> str:
        return results_text(self._answer(overdue=overdue), *self._assignment)

    def store(self) -> None:
        if self.flags.results_file is not None:
            write_text(self.flags.results_file, self._text())

    def _box_lines(self, result: Result, boxes: int) -> list[str]:
        self._held += result.verdict == "verified"
        lines, point, scores = [], result.counterexample, result.counterexample_outputs
        # ERAN reports a counterexample only when it was asked to look for one.
        if point is not None and scores is not None and (self.flags.complete or self.flags.attack):
            lines = [f"property violated at  {point.tolist()} output_score {scores.tolist()}"]
        if not self._acasxu:
            holds = "hold" if result.verdict == "verified" else "do NOT hold"
            return [*lines, f"constraints {holds} for box {result.index + 1} out of {boxes}"]
        verdict = "Verified unsound (with adex)" if lines else "Failed"
        verdict = "Verified correct" if result.verdict == "verified" else verdict
        where = f"for Box {result.index} out of {boxes}"
        told = f"AcasXu property {self.flags.specnumber} {verdict} {where}"
        return [*lines, told, f"{result.seconds} seconds"]

    def _total_line(self, boxes: int) -> str:
        if self._acasxu:
            return f"Total time needed: {time.monotonic() - self._began} seconds"
        return f"constraints hold for {self._held} out of {boxes} boxes"


class _Reordered(Sequence[Box]):
    def __init__(self, boxes: Sequence[Box], order: Indices) -> None:
        self._boxes, self._order = boxes, order

    def __len__(self) -> int:
        return len(self._boxes)

    def __getitem__(self, index: Any) -> Any:
        return self._boxes[index][self._order]


class Boxes(_Regions):
    _searching = SEARCH_FLAGS

    def __init__(self, flags: Namespace) -> None:
        super().__init__(
            flags, f"dataset input_box output_constraints specnumber {self._searching}"
        )
        if flags.input_box is not None:
            boxes, source = read_input_box(flags.input_box), flags.input_box
        else:
            boxes, source = acasxu.acasxu_boxes(flags.specnumber), "ACAS Xu"
        size, self.total = boxes[0].lower.size, len(boxes)
        self.loaded = inputs.load(flags, size, defaults=True)
        plain = self.loaded.plain
        regions.check_sizes(plain, size, plain.outputs, source)
        self._wanted = self._property(plain.outputs)
        self._model = self.loaded.normalised()
        # A box lists a dataset's values in the order of its rows.
        self._order = prepare.input_order(plain, (size,), flags.dataset)
        self._written, self._boxes = boxes, _Reordered(boxes, self._order)

    def _property(self, outputs: int) -> Property:
        if self.flags.output_constraints is not None:
            return read_constraints(self.flags.output_constraints, outputs)
        regions.check_sizes(self.loaded.plain, 5, 5, "ACAS Xu")
        return acasxu.acasxu_property(self.flags.specnumber)

    def results(self) -> Results:
        found = regions.verify_each(self._model, self._boxes, self._wanted, self.settings)
        with contextlib.closing(found):
            yield from map(self._inside, found)

    def question(self, index: int) -> tuple[Box, Property]:
        return self._boxes[index], self._wanted

    def _inside(self, result: Result) -> Result:
        if result.counterexample is None:
            return result
        words = witness.in_box(
            result.counterexample,
            self._boxes[result.index],
            lambda place: self._written.exact(result.index, int(self._order[place])),
        )
        return self._spelt(result, words)

    def report(self, result: Result, output: Output) -> None:
        super().report(result, output)
        output.lines(*self._box_lines(result, self.total))

    def last_line(self, *, overdue: bool = False) -> str | None:
        return self._total_line(self.total)

    def original(self, result: Result) -> Floats:
        return regions.centre(self._boxes[result.index])


class OutputBounds(Boxes):
    """With nothing to prove, no box is called verified."""

    _searching = "attack complete seed"

    def __init__(self, flags: Namespace) -> None:
        super().__init__(flags)
        self.settings = inputs.settings_of(flags)

    def _property(self, outputs: int) -> Property:
        if self.flags.results_file is not None:
            raise InputError("--results_file needs a property: add --output_constraints")
        self.notes.append("No --output_constraints were given, so only bounds are reported.")
        return regions.nothing_to_prove(outputs)

    def tally(self) -> str:
        return f"{self.verdicts.total()} bounded"

    def results(self) -> Results:
        from eran_driver.verify.ranges import output_ranges

        return output_ranges(self._model, self._boxes, self.settings)

    def report(self, result: Result, output: Output) -> None:
        heading = f"output bounds for box {result.index + 1} out of {self.total}"
        output.lines(heading, *_bounds_lines(result))
        for name, values in (("least", result.reached_lower), ("most", result.reached_upper)):
            if values is not None:
                output.lines(f"{name} reached  {values.tolist()}")

    def last_line(self, *, overdue: bool = False) -> str | None:
        """There is nothing to count."""
        return None


def _bounds_lines(result: Result) -> list[str]:
    return [f"nlb  {result.lower.tolist()}", f"nub  {result.upper.tolist()}"]


class OneZonotope(_Regions):
    noun, total = "zonotope", 1

    def __init__(self, flags: Namespace) -> None:
        super().__init__(flags, f"zonotope output_constraints {SEARCH_FLAGS}")
        self.settings = inputs.settings_of(flags)
        self._region = region = read_zonotope(flags.zonotope)
        if flags.mean is not None or flags.std is not None:
            warnings.warn("a zonotope is used as it is: --mean and --std are ignored", stacklevel=1)
        unscaled = Namespace(**vars(flags) | {"mean": None, "std": None})
        self.loaded = inputs.load(unscaled, len(region.centre), defaults=False)
        model = self.loaded.plain
        regions.check_sizes(model, len(region.centre), model.outputs, flags.zonotope)
        if flags.output_constraints is not None:
            self._wanted = read_constraints(flags.output_constraints, model.outputs)
        else:
            label = regions.centre_class(model, region)
            self._wanted = Property.label_wins(label, model.outputs)
            self.notes.append(f"The property is that class {label}, the centre's, always wins.")

    def results(self) -> Results:
        case = Case(self._region, self._wanted)
        result = regions.verify_case(self.loaded.plain, case, self.settings)
        if (found := result.counterexample_parameters) is not None:
            result = self._spelt(result, witness.in_zonotope(found, self._region.exact))
        yield result

    def report(self, result: Result, output: Output) -> None:
        super().report(result, output)
        output.lines(*_bounds_lines(result))

    def last_line(self, *, overdue: bool = False) -> str | None:
        return "Verified" if self.verdicts["verified"] else "Failed"

    def original(self, result: Result) -> Floats:
        return regions.centre(self._region)


class Vnnlib(_Regions):
    """The whole file is one query, and its budget runs from the start of the command."""

    noun, total = "specification", 1

    def __init__(self, flags: Namespace, started: float) -> None:
        super().__init__(flags, SEARCH_FLAGS + " dataset specnumber" * (flags.dataset == "acasxu"))
        self._posed: Posed | None = None
        if is_versioned(text := read_property(flags.vnn_lib_spec)):
            self._posed = self._pose(text)
            spec = self._posed.specification
        elif named_networks(flags.netname) is not None:
            raise InputError(f"{flags.vnn_lib_spec}: names no networks; give --netname one file")
        else:
            spec = parse_vnnlib(text, flags.vnn_lib_spec)
            self.loaded = inputs.load(flags, spec.inputs, defaults=False)
        self._spec = spec
        regions.check_sizes(self.loaded.plain, spec.inputs, spec.outputs, flags.vnn_lib_spec)
        self._model, self._started = self.loaded.normalised(), started
        self._cases: list[Result] = []
        if not spec.cases:
            warnings.warn(
                f"{flags.vnn_lib_spec}: the assertions contradict one another, so the result is "
                "unsat for any network",
                stacklevel=1,
            )

    def _pose(self, text: str) -> "Posed":
        from eran_driver.compose.query import posed

        flags = self.flags
        for name in ("mean", "std", "input_shape", "output_name"):
            if getattr(flags, name) is not None:
                raise InputError(
                    f"a VNN-LIB 2.0 query is about its networks as they are: drop --{name}"
                )
        given = named_networks(flags.netname) or str(resolve_network(flags.netname))
        asked = posed(text, flags.vnn_lib_spec, given)
        for note in asked.model.notes:
            warnings.warn(note, stacklevel=1)
        self.loaded = inputs.Loaded(asked.model, prepare.IDENTITY)
        if asked.specification.float32:
            flags.arithmetic = "float32"
        return asked

    def _text(self, *, overdue: bool = False) -> str:
        if self._posed is None or not self._assignment:
            return super()._text(overdue=overdue)
        words, outputs = self._assignment
        assert outputs is not None
        return "".join(["sat\n", *(one.text() for one in self._posed.assignment(words, outputs))])

    def deadline(self) -> float:
        return math.inf if self.verdicts else self._started + budget(self.settings)

    def results(self) -> Results:
        spent = time.monotonic() - self._started
        found = regions.verify_cases(self._model, self._spec, self.settings, spent)
        self._cases = list(map(self._inside, found))
        yield regions.overall(self._cases, self._model.outputs)

    def _inside(self, result: Result) -> Result:
        if result.counterexample is None:
            return result
        return self._spelt(
            result, witness.in_specification(result.counterexample, self._spec, result.index)
        )

    def report(self, result: Result, output: Output) -> None:
        super().report(result, output)
        count = len(self._cases)
        if result.verdict == "unknown" and all(one.verdict == "verified" for one in self._cases):
            # No certificate was found, and the verdict was taken back.
            self._cases = [replace(one, verdict="unknown") for one in self._cases]
        output.lines(*(line for case in self._cases for line in self._box_lines(case, count)))

    def close(self, output: Output) -> None:
        output.lines(self._total_line(len(self._spec.cases)))
        super().close(output)

    def last_line(self, *, overdue: bool = False) -> str | None:
        return f"VNN-LIB result: {self._answer(overdue=overdue)}"

    def original(self, result: Result) -> Floats:
        at = next(
            case.index for case in self._cases if case.counterexample is result.counterexample
        )
        return regions.centre(self._spec.cases[at].region)
