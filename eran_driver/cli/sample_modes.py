"""The modes that work around samples: one radius, or the search for the certified radius."""

from argparse import Namespace
from collections.abc import Sequence
from fractions import Fraction
from typing import TypeVar

import numpy as np

from elina_ext.graph import Floats
from eran_driver.cli import inputs
from eran_driver.cli.mode import Mode
from eran_driver.cli.output import Output
from eran_driver.errors import InputError
from eran_driver.samples.lookup import dataset_samples
from eran_driver.samples.reading import read_samples
from eran_driver.samples.samples import Samples
from eran_driver.verify import prepare
from eran_driver.verify.radius import certified_radii
from eran_driver.verify.result import Result
from eran_driver.verify.robustness import Neighbourhoods, Quantiser, verify_samples
from eran_driver.verify.schedule import Results

T = TypeVar("T")

_USES = "data from_test num_tests epsilon target quant_step certified_radius"
_JUDGE_ACCURACY_AFTER = 100
_FEWEST_TO_JUDGE = 5
_NEAR_CHANCE = 0.15
"""How far accuracy may be along the way from chance to 1, and still be called near chance."""


def _rows_of(values: Sequence[T], samples: Samples, path: str) -> Sequence[T]:
    end = samples.first + len(samples)
    if len(values) < end:
        raise InputError(
            f"{path}: has {len(values)} values, but the samples run to row {end - 1}; "
            "give one for each row from row 0, or lower --num_tests"
        )
    return values[samples.first : end]


class Robustness(Mode):
    noun = "sample"

    def __init__(self, flags: Namespace) -> None:
        uses = _USES + " subset" * (flags.data is None) + " epsfile" * (not flags.certified_radius)
        super().__init__(flags, uses)
        if flags.results_file is not None:
            raise InputError("--results_file is for one specification; for samples, use --json")
        which = {"first": flags.from_test, "count": flags.num_tests, "scale": flags.data_scale}
        if flags.data is not None:
            images = flags.dataset not in (None, "acasxu")
            samples, self._short = read_samples(flags.data, **which, images=images), False
        else:
            samples, self._short = dataset_samples(flags.dataset, flags.subset, **which)
        self.total, self.settings = len(samples), inputs.settings_of(flags)
        self.loaded = loaded = inputs.load(flags, samples.values.shape[1], defaults=True)
        plain = loaded.plain
        samples, numbering = prepare.labelled(
            prepare.arranged(samples, plain, flags.dataset), plain
        )
        if samples.label_column is not None:
            self.notes.append(f"The labels are in {samples.label_column}.")
        self.notes += [numbering] if numbering else []

        self._radius, targets = flags.epsilon, None
        if flags.epsfile is not None or flags.target is not None:
            from eran_driver.specs.eran_files import read_epsfile, read_targets

            if flags.epsfile is not None and not flags.certified_radius:
                self._radius = _rows_of(read_epsfile(flags.epsfile), samples, flags.epsfile)
            if flags.target is not None:
                targets = np.array(_rows_of(read_targets(flags.target), samples, flags.target))
                self.notes.append("With --target, a label is only compared with its target.")

        scale = quantiser = None
        if flags.normalized_region:
            self.notes.append(samples.note)
        else:
            scale = prepare.per_input(plain, plain.own_normalisation or loaded.normalisation)[1]
            taken = "pixels, divided by 255" if samples.pixels else "taken as they are"
            self.notes.append(
                f"Sample values are {taken}; the radius applies after normalising, unclipped."
            )
        if flags.quant_step is not None:
            quantiser = Quantiser(flags.quant_step, *prepare.per_input(plain, loaded.normalisation))
        self._model = plain if quantiser else loaded.normalised()
        self._asked = Neighbourhoods(samples, targets, scale, quantiser)
        self._asked.check(self._model)
        self._seconds = 0.0

    def opening(self) -> list[str]:
        return ["Only the first 100 samples are available."] * self._short

    def results(self) -> Results:
        return verify_samples(self._model, self._asked, self._radius, self.settings)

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
        if result.verdict == "verified":
            how = " as Safe using MILP" if result.method == "branching" else ""
            return f"Verified{how} {result.label}"
        if (outputs := result.counterexample_outputs) is not None:
            rival = max(result.unproved, key=lambda other: outputs[other])
            return f"Verified unsafe against label  {rival} correct label  {result.label}"
        return "Failed with MILP" if self.settings.complete else "Failed"

    def close(self, output: Output) -> None:
        output.lines(self._last_line())
        if _FEWEST_TO_JUDGE <= self.verdicts.total() < _JUDGE_ACCURACY_AFTER:
            self._judge_accuracy(output)

    def _last_line(self) -> str:
        return f"analysis precision  {self.verdicts['verified']} /  {self._correct}"

    def _judge_accuracy(self, output: Output) -> None:
        seen, chance = self.verdicts.total(), 1 / self._model.outputs
        if self._correct / seen <= chance + _NEAR_CHANCE * (1 - chance):
            output.warn(
                f"the accuracy is near chance: {self._correct} of {seen} samples are classified "
                "correctly. Likely causes: the wrong normalisation (--mean, --std), pixels on the "
                "wrong scale (--data_scale), another order of channels, or a network trained on "
                "other data."
            )


class CertifiedRadius(Robustness):
    def __init__(self, flags: Namespace) -> None:
        super().__init__(flags)
        self._proved = 0.0

    def results(self) -> Results:
        limit = Fraction(self.flags.epsilon or 1)
        return certified_radii(self._model, self._asked, limit, self.settings)

    def tally(self) -> str:
        return f"{self._correct} measured, {self.verdicts['misclassified']} misclassified"

    def _lines(self, result: Result) -> list[str]:
        if result.verdict == "misclassified":
            return [f"img {result.index} {self._verdict(result)}"]
        self._proved += result.proved_radius or 0.0
        radii = f"proved radius {result.proved_radius} broken radius {result.broken_radius}"
        return [f"img {result.index} {radii}"]

    def _last_line(self) -> str:
        mean = self._proved / max(self._correct, 1)
        return f"mean proved radius {mean:.4g} over {self._correct} correctly classified"
