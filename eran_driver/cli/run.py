"""One run of the verifier: choose the mode, read its input, then report each result as it ends."""

import contextlib
import math
import pprint
import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from fractions import Fraction

from eran_driver.cli import effects, supervisor
from eran_driver.cli.files import Files
from eran_driver.cli.inputs import listed, settings_of
from eran_driver.cli.mode import Mode
from eran_driver.cli.output import Output
from eran_driver.errors import InputError
from eran_driver.verify.result import Result
from eran_driver.verify.settings import budget

_GUARANTEES = {
    "real": "Guarantee: proofs hold for the network in exact real arithmetic.",
    "float32": "Guarantee: proofs hold in exact real arithmetic and as a float32 runtime executes "
    "the network.",
}


class Run:
    def __init__(self, flags: Namespace, given: list[str], started: float, said: list[str]) -> None:
        """`given` names the flags that were written out, and `said` holds the warnings so far."""
        self._flags, self._given, self._started, self._unsaid = flags, given, started, said
        self._armed = False
        self._certify: Callable[[Result], Result] = lambda result: result
        self._noted: set[str] = set()

    def go(self, superseded: list[str]) -> None:
        """`superseded` are an earlier run's files, which go once this one has its own."""
        with Files(self._flags, superseded) as self._files:
            mode, output = self._read(), Output(self._files.log, quiet=self._flags.quiet)
            self._open(mode, output)
            try:
                self._report(mode, output)
            except KeyboardInterrupt:
                self._expect(None)
                mode.store()
                mode.close(output)
                output.notes("Interrupted; the finished results are kept.", *self._summary(mode))
                raise
            self._files.drop_superseded()
            mode.close(output)
            output.notes(*self._summary(mode))

    def _read(self) -> Mode:
        flags = self._flags
        if flags.vnn_lib_spec is not None:
            seconds = budget(
                settings_of(flags, split=flags.dataset == "acasxu" or bool(flags.specnumber))
            )
            summary = "Summary: the time ran out while the network and the property were read."
            words = ["VNN-LIB result: timeout"], [*self._warnings(), summary]
            standing = self._files.standing(*words, "timeout\n", range(1), 0, seconds)
            supervisor.expect(self._started + seconds, standing)
            self._armed = True
        # Warnings wait until all input is read, so that bad input gets one message and no more.
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                mode = self._certifying() if flags.certificate else choose(flags, self._started)
        finally:
            self._expect(None)
        self._unsaid += [str(one.message) for one in caught if one.category is UserWarning]
        self._unsaid += effects.warnings_of(mode, self._given)
        return mode

    def _certifying(self) -> Mode:
        from eran_driver.cli import certificates

        certificates.refuse_flags(self._flags)
        mode = choose(self._flags, self._started)
        self._certify = certificates.certifier(mode)
        return mode

    def _warnings(self) -> list[str]:
        return [f"eran: warning: {message}" for message in self._unsaid]

    def _expect(self, mode: Mode | None) -> None:
        """Tells the supervisor when the mode's results are due, or that nothing is."""
        deadline = math.inf if mode is None else mode.deadline()
        if mode is not None and deadline < math.inf:
            left = range(mode.first + mode.verdicts.total(), mode.first + mode.total)
            lines = [line] if (line := mode.last_line(overdue=True)) else []
            notes = [
                "The time ran out; the finished results are kept.",
                *self._summary(mode, False),
            ]
            known = mode.overdue_answer(), left, mode.loaded.plain.outputs, budget(mode.settings)
            supervisor.expect(deadline, self._files.standing(lines, notes, *known))
        elif self._armed:
            supervisor.expect(math.inf)
        self._armed = deadline < math.inf

    def _open(self, mode: Mode, output: Output) -> None:
        output.notes(*self._warnings())
        if "gpu" in (domain := self._flags.domain):
            same = domain.replace("gpu", "") if "refine" in domain else "deeppoly"
            output.notes(f"eran: note: {domain} runs on the CPU, as {same}; no GPU is used")
        output.lines(*_header(mode), *mode.opening())

    def _report(self, mode: Mode, output: Output) -> None:
        try:
            output.begin_progress(mode.total)
            with contextlib.closing(mode.results()) as results:
                self._expect(mode)
                for result in results:
                    self._expect(None)  # A slow reader of the output is no timeout.
                    self._take(self._certify(result), mode, output)
                    self._expect(mode)
        finally:
            self._expect(None)
            output.end_progress()
        mode.store()

    def _take(self, result: Result, mode: Mode, output: Output) -> None:
        self._files.record(result)
        mode.verdicts[result.verdict] += 1
        mode.report(result, output)
        if result.note is not None and result.note not in self._noted:
            self._noted.add(result.note)
            output.warn(f"{mode.noun} {result.index} is {result.verdict}: {result.note}")
        if result.counterexample is not None:
            shown = mode.original(result), mode.loaded.plain, mode.caption(result)
            self._files.keep_counterexample(result, *shown)
        if self._flags.debug and not self._flags.quiet:
            how = result.method or ("the timeout" if result.timed_out else "nothing")
            output.notes(f"{mode.noun} {result.index}: {result.verdict}, decided by {how}")
        output.progress(mode.verdicts.total(), mode.tally())

    def _summary(self, mode: Mode, timed: bool = True) -> list[str]:
        done, total = mode.verdicts.total(), mode.total
        count = f"{done} of {total}" if done < total else str(done)
        noun = mode.noun + ("" if total == 1 else "es" if mode.noun.endswith("x") else "s")
        spent = f" in {time.monotonic() - self._started:.2f} s" if timed else ""
        tally = f": {mode.tally()}" if done else ""
        notes = _GUARANTEES[self._flags.arithmetic], mode.loaded.note, *mode.notes
        return [f"Summary: {count} {noun}{spent}{tally}.", *(f"  {note}" for note in notes)]


def choose(flags: Namespace, started: float) -> Mode:
    if flags.save_counterexamples is not None or flags.draw_counterexamples is not None:
        flags.attack = True
    if flags.transform is not None or flags.geometric or flags.spatial:
        from eran_driver.cli import image_modes

        return image_modes.choose(flags)
    if flags.specnumber is not None:
        if flags.dataset not in (None, "acasxu"):
            raise InputError("--specnumber names an ACAS Xu property: use --dataset acasxu")
        flags.dataset = "acasxu"

    given = (flags.vnn_lib_spec, flags.zonotope, flags.input_box, flags.specnumber)
    if any(flag is not None for flag in given):
        from eran_driver.cli import region_modes

        if flags.vnn_lib_spec is not None:
            return region_modes.Vnnlib(flags, started)
        if flags.zonotope is not None:
            return region_modes.OneZonotope(flags)
        if flags.output_constraints is None and flags.specnumber is None:
            return region_modes.OutputBounds(flags)
        return region_modes.Boxes(flags)
    if flags.data is None and flags.dataset == "acasxu":
        raise InputError("--dataset acasxu needs --specnumber, --input_box or --vnn_lib_spec")
    if flags.data is None and flags.dataset is None:
        raise InputError(
            "say what to verify: --dataset, --data, --vnn_lib_spec, --input_box or --zonotope"
        )
    from eran_driver.cli.sample_modes import CertifiedRadius, Robustness

    return CertifiedRadius(flags) if flags.certified_radius else Robustness(flags)


def _plain(value: object) -> object:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return float(value) if isinstance(value, Fraction) else value


def _header(mode: Mode) -> list[str]:
    flags, model = mode.flags, mode.loaded.plain
    shown = {name: _plain(value) for name, value in vars(flags).items()}
    second = "specnumber" if flags.dataset == "acasxu" else "epsilon"
    lines = [
        pprint.pformat(shown),
        f"netname  {flags.netname}  {second}  {shown[second]}  domain  {flags.domain}  "
        f"dataset  {flags.dataset} args complete  {flags.complete}  complete  {flags.complete}  "
        f"timeout_lp  {flags.timeout_lp}",
    ]
    if (own := model.own_normalisation) is not None:
        lines.append(f"Mean of {listed(own.mean)} extracted from network")
        lines.append(f"Std of {listed(own.std)} extracted from network")
    if flags.debug:
        for node, name, size in zip(model.nodes, model.names, model.sizes, strict=True):
            lines.append(f"layer {name!r}: {getattr(node, 'name', type(node).__name__)}, {size}")
    return [*lines, f"This network has {model.neurons} neurons."]
