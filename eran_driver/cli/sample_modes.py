"""The modes that work around samples: one radius, or the search for the certified radius."""

import math
from argparse import Namespace
from fractions import Fraction

import numpy as np

from elina_ext.graph import Floats
from eran_driver.cli import inputs, sample_inputs
from eran_driver.cli.mode import SEARCH_FLAGS, Mode
from eran_driver.cli.output import Output
from eran_driver.errors import InputError
from eran_driver.specs.form import Ball, Box, Property
from eran_driver.verify import prepare
from eran_driver.verify.claims import class_count
from eran_driver.verify.radius import certified_radii
from eran_driver.verify.result import Result
from eran_driver.verify.robustness import verify_samples
from eran_driver.verify.schedule import Results

_USES = (
    "dataset data from_test num_tests epsilon feature_radii target quant_step normalized_region "
    f"data_scale certified_radius lp_norm threshold tolerance {SEARCH_FLAGS}"
)
_JUDGE_ACCURACY_AFTER = 100
_FEWEST_TO_JUDGE = 5
_NEAR_CHANCE = 0.15
"""How far accuracy may be along the way from chance to 1, and still be called near chance."""
_LOW_FOR_FASHION = 0.75
"""Even a linear model classifies over 0.8 of Fashion-MNIST, if it gets the input that it knows."""


class Robustness(Mode):
    noun = "sample"

    def __init__(self, flags: Namespace) -> None:
        uses = _USES + " subset" * (flags.data is None) + " epsfile" * (not flags.certified_radius)
        super().__init__(flags, uses)
        if flags.results_file is not None:
            raise InputError("--results_file is for one specification; for samples, use --json")
        read, self._short, self.loaded = sample_inputs.samples_and_model(flags)
        self.total, self.first, self.settings = len(read), read.first, inputs.settings_of(flags)
        self._read, loaded = read, self.loaded
        self._asked, self._radius = sample_inputs.question(flags, read, loaded, self.notes)
        self._model = loaded.plain if self._asked.quantiser else loaded.normalised()
        self._asked.check(self._model)
        self._seconds = 0.0

    def opening(self) -> list[str]:
        return ["Only the first 100 samples are available."] * self._short

    def results(self) -> Results:
        return verify_samples(self._model, self._asked, self._radius, self.settings)

    def question(self, index: int) -> tuple[Box | Ball, Property]:
        return self._asked.question(self._model, self._radius, index - self.first)

    def reach(self) -> float:
        return self._asked.reach(self._radius)

    def original(self, result: Result) -> Floats:
        row = result.index - self._asked.samples.first
        return np.asarray(self._asked[row : row + 1].points()[0])

    @property
    def _correct(self) -> int:
        return self.verdicts.total() - self.verdicts["misclassified"]

    def report(self, result: Result, output: Output) -> None:
        output.lines(*self._lines(result))
        if self.verdicts.total() == _JUDGE_ACCURACY_AFTER:
            self._judge_accuracy(output)

    def _lines(self, result: Result) -> list[str]:
        assert result.outputs is not None
        lines = [f"concrete  {result.outputs.tolist()}"]
        if result.verdict != "misclassified":
            self._seconds += result.seconds
            rivals = list(result.unproved) if self.settings.complete and result.unproved else None
            bounds = f"nlb  {result.lower.tolist()}  nub  {result.upper.tolist()}"
            lines.append(f"{bounds} adv labels  {rivals}")
        seen, correct, verdicts = self.verdicts.total(), self._correct, self.verdicts
        return [
            *lines,
            f"img {result.index} {self._verdict(result)}",
            f"progress: {seen}/{self.flags.num_tests}, correct:  {correct}/{seen}, "
            f"verified: {verdicts['verified']}/{correct}, unsafe: {verdicts['unsafe']}/{correct},  "
            f"time: {result.seconds:.3f}; {self._seconds / max(correct, 1):.3f}; "
            f"{self._seconds:.3f}",
        ]

    def _verdict(self, result: Result) -> str:
        if result.verdict == "misclassified":
            return "not considered, incorrectly classified"
        if result.label is None:
            words = {"verified": "Verified", "unsafe": "Verified unsafe"}
            return words.get(result.verdict, "Failed")
        if result.verdict == "verified":
            how = " as Safe using MILP" if result.method == "branching" else ""
            return f"Verified{how} {result.label}"
        if (outputs := result.counterexample_outputs) is not None:
            rivals = result.unproved
            rival = max(rivals, key=lambda other: outputs[other]) if rivals[1:] else rivals[0]
            return f"Verified unsafe against label  {rival} correct label  {result.label}"
        return "Failed with MILP" if self.settings.complete else "Failed"

    def close(self, output: Output) -> None:
        super().close(output)
        if _FEWEST_TO_JUDGE <= self.verdicts.total() < _JUDGE_ACCURACY_AFTER:
            self._judge_accuracy(output)

    def last_line(self, *, overdue: bool = False) -> str | None:
        return f"analysis precision  {self.verdicts['verified']} /  {self._correct}"

    def _judge_accuracy(self, output: Output) -> None:
        seen, chance = self.verdicts.total(), 1 / class_count(self._model)
        accuracy, count = (
            self._correct / seen,
            f"{self._correct} of {seen} samples are classified correctly",
        )
        shifted = ""
        if self.loaded.normalisation is prepare.DATASET_DEFAULTS["fashion"]:
            shifted = (
                " As in ERAN, --dataset fashion subtracts a mean of 0.5: give --mean 0 for a "
                "network that was trained on pixels in [0, 1]."
            )
        if accuracy <= chance + _NEAR_CHANCE * (1 - chance):
            output.warn(
                f"the accuracy is near chance: {count}.{shifted} Likely causes: the wrong "
                "normalisation (--mean, --std), pixels on the wrong scale (--data_scale), another "
                "order of channels, or a network trained on other data."
            )
        elif shifted and accuracy < _LOW_FOR_FASHION:
            output.warn(f"the accuracy is low: {count}.{shifted}")


class CertifiedRadius(Robustness):
    def __init__(self, flags: Namespace) -> None:
        super().__init__(flags)
        self._proved = 0.0

    def results(self) -> Results:
        limit = Fraction(self.flags.epsilon or 1)
        return certified_radii(self._model, self._asked, limit, self.settings)

    def deadline(self) -> float:
        """Each step of a bisection has a budget, and their number is not known."""
        return math.inf

    def tally(self) -> str:
        return f"{self._correct} measured, {self.verdicts['misclassified']} misclassified"

    def _lines(self, result: Result) -> list[str]:
        if result.verdict == "misclassified":
            return [f"img {result.index} {self._verdict(result)}"]
        self._proved += result.proved_radius or 0.0
        radii = f"proved radius {result.proved_radius} broken radius {result.broken_radius}"
        return [f"img {result.index} {radii}"]

    def last_line(self, *, overdue: bool = False) -> str | None:
        mean = self._proved / max(self._correct, 1)
        which = "correctly classified" if self.flags.tolerance is None else "samples"
        return f"mean proved radius {mean:.4g} over {self._correct} {which}"
