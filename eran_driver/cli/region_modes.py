"""The modes whose region comes from a file: boxes, ACAS Xu, a zonotope and VNN-LIB."""

import time
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from elina_ext.graph import Floats, Indices
from eran_driver.cli import inputs
from eran_driver.cli.mode import Mode
from eran_driver.cli.output import Output
from eran_driver.errors import InputError
from eran_driver.samples.samples import Samples
from eran_driver.specs import acasxu
from eran_driver.specs.eran_files import read_constraints, read_input_box, read_zonotope
from eran_driver.specs.form import Box, Case, Property
from eran_driver.specs.results import Result as Answer
from eran_driver.specs.results import write_results
from eran_driver.specs.vnnlib import read_vnnlib
from eran_driver.verify import prepare, regions
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results


class _Regions(Mode):
    """Keeps VNN-COMP's answer for the run as a whole."""

    noun = "box"

    def __init__(self, flags: Namespace, uses: str) -> None:
        super().__init__(flags, uses)
        self._acasxu = flags.dataset == "acasxu"
        self.settings = inputs.settings_of(flags, split=self._acasxu)
        self._broken: Result | None = None
        self._timed_out = False
        self._held, self._began = 0, time.monotonic()

    def _remember(self, result: Result) -> None:
        self._timed_out |= result.timed_out
        if result.verdict == "unsafe" and self._broken is None:
            self._broken = result

    def _answer(self) -> Answer:
        if self._broken is not None:
            return "sat"
        if self.verdicts["verified"] == self.total:
            return "unsat"
        return "timeout" if self._timed_out else "unknown"

    def close(self, output: Output) -> None:
        if self.flags.results_file is not None:
            found = self._broken
            point = (found.counterexample, found.counterexample_outputs) if found else ()
            write_results(self.flags.results_file, self._answer(), *point)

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
    def __init__(self, flags: Namespace) -> None:
        super().__init__(flags, "input_box output_constraints specnumber")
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
        places = Samples(np.arange(size)[None], np.zeros(1, np.int64), (size,), False, False)
        self._boxes = _Reordered(boxes, prepare.arranged(places, plain, flags.dataset).values[0])

    def _property(self, outputs: int) -> Property:
        if self.flags.output_constraints is not None:
            return read_constraints(self.flags.output_constraints, outputs)
        regions.check_sizes(self.loaded.plain, 5, 5, "ACAS Xu")
        return acasxu.acasxu_property(self.flags.specnumber)

    def results(self) -> Results:
        return regions.verify_boxes(self._model, self._boxes, self._wanted, self.settings)

    def report(self, result: Result, output: Output) -> None:
        self._remember(result)
        output.lines(*self._box_lines(result, self.total))

    def close(self, output: Output) -> None:
        super().close(output)
        output.lines(self._total_line(self.total))

    def original(self, result: Result) -> Floats:
        return regions.centre(self._boxes[result.index])


class OutputBounds(Boxes):
    """With nothing to prove, no box is called verified."""

    def _property(self, outputs: int) -> Property:
        if self.flags.results_file is not None:
            raise InputError("--results_file needs a property: add --output_constraints")
        self.notes.append("No --output_constraints were given, so only bounds are reported.")
        return regions.nothing_to_prove(outputs)

    def tally(self) -> str:
        return f"{self.verdicts.total()} bounded"

    def results(self) -> Results:
        return (replace(result, verdict="unknown", method=None) for result in super().results())

    def report(self, result: Result, output: Output) -> None:
        heading = f"output bounds for box {result.index + 1} out of {self.total}"
        output.lines(heading, *_bounds_lines(result))

    def close(self, output: Output) -> None:
        """There is nothing to count."""


def _bounds_lines(result: Result) -> list[str]:
    return [f"nlb  {result.lower.tolist()}", f"nub  {result.upper.tolist()}"]


class OneZonotope(_Regions):
    noun, total = "zonotope", 1

    def __init__(self, flags: Namespace) -> None:
        super().__init__(flags, "zonotope output_constraints")
        self.settings = inputs.settings_of(flags)
        region = read_zonotope(flags.zonotope)
        if flags.mean is not None or flags.std is not None:
            warnings.warn("a zonotope is used as it is: --mean and --std are ignored", stacklevel=1)
        unscaled = Namespace(**vars(flags) | {"mean": None, "std": None})
        self.loaded = inputs.load(unscaled, len(region.centre), defaults=False)
        model = self.loaded.plain
        regions.check_sizes(model, len(region.centre), model.outputs, flags.zonotope)
        if flags.output_constraints is not None:
            wanted = read_constraints(flags.output_constraints, model.outputs)
        else:
            label = regions.centre_class(model, region)
            wanted = Property.label_wins(label, model.outputs)
            self.notes.append(f"The property is that class {label}, the centre's, always wins.")
        self._case = Case(region, wanted)

    def results(self) -> Results:
        yield regions.verify_case(self.loaded.plain, self._case, self.settings)

    def report(self, result: Result, output: Output) -> None:
        self._remember(result)
        verdict = "Verified" if result.verdict == "verified" else "Failed"
        output.lines(*_bounds_lines(result), verdict)

    def original(self, result: Result) -> Floats:
        return regions.centre(self._case.region)


class Vnnlib(_Regions):
    """The whole file is one query, and its budget runs from the start of the command."""

    noun, total = "specification", 1

    def __init__(self, flags: Namespace, started: float) -> None:
        super().__init__(flags, "specnumber")
        self._spec = spec = read_vnnlib(flags.vnn_lib_spec)
        self.loaded = inputs.load(flags, spec.inputs, defaults=False)
        regions.check_sizes(self.loaded.plain, spec.inputs, spec.outputs, flags.vnn_lib_spec)
        self._model, self._started = self.loaded.normalised(), started
        self._cases: list[Result] = []
        if not spec.cases:
            warnings.warn(
                f"{flags.vnn_lib_spec}: the assertions contradict one another, so the result is "
                "unsat for any network",
                stacklevel=1,
            )

    def results(self) -> Results:
        spent = time.monotonic() - self._started
        self._cases = regions.verify_cases(self._model, self._spec, self.settings, spent)
        yield regions.overall(self._cases, self._model.outputs)

    def report(self, result: Result, output: Output) -> None:
        self._remember(result)
        for case in self._cases:
            output.lines(*self._box_lines(case, len(self._cases)))

    def close(self, output: Output) -> None:
        super().close(output)
        output.lines(self._total_line(len(self._spec.cases)), f"VNN-LIB result: {self._answer()}")

    def original(self, result: Result) -> Floats:
        at = next(
            case.index for case in self._cases if case.counterexample is result.counterexample
        )
        return regions.centre(self._spec.cases[at].region)
