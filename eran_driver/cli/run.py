"""One run of the verifier: choose the mode, read its input, then report each result as it ends."""

import contextlib
import pprint
import time
import warnings
from argparse import Namespace
from fractions import Fraction

from eran_driver.cli.files import Files
from eran_driver.cli.inputs import listed
from eran_driver.cli.mode import Mode
from eran_driver.cli.output import Output
from eran_driver.errors import InputError

_GUARANTEES = {
    "real": "Guarantee: proofs hold for the network in exact real arithmetic.",
    "float32": "Guarantee: proofs hold in exact real arithmetic and as a float32 runtime executes "
    "the network.",
}


def run(flags: Namespace, started: float) -> None:
    # Warnings wait until all input is read, so that bad input gets one message and no more.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        mode = _choose(flags, started)
    with Files(flags) as files:
        output = Output(files.log)
        for warning in caught:
            if warning.category is UserWarning:
                output.warn(str(warning.message))
        if "gpu" in flags.domain:
            same = flags.domain.replace("gpu", "") if "refine" in flags.domain else "deeppoly"
            output.notes(f"eran: note: {flags.domain} runs on the CPU, as {same}; no GPU is used")
        output.lines(*_header(mode), *mode.opening())
        try:
            _report(mode, output, files)
        except KeyboardInterrupt:
            mode.close(output)
            output.notes("Interrupted; the finished results are kept.", *_summary(mode, started))
            raise
        mode.close(output)
        output.notes(*_summary(mode, started))


def _choose(flags: Namespace, started: float) -> Mode:
    for name in ("geometric", "spatial"):
        if getattr(flags, name):
            raise InputError(
                f"--{name} is not supported: regions are boxes and zonotopes. Enclose the "
                "transformed images in one, and give it with --input_box or --zonotope"
            )
    if flags.save_counterexamples is not None or flags.draw_counterexamples is not None:
        flags.attack = True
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


def _report(mode: Mode, output: Output, files: Files) -> None:
    try:
        output.begin_progress(mode.total)
        with contextlib.closing(mode.results()) as results:
            for result in results:
                files.record(result)
                mode.verdicts[result.verdict] += 1
                mode.report(result, output)
                if result.counterexample is not None:
                    files.keep_counterexample(result, mode.original(result), mode.loaded.plain)
                if mode.flags.debug:
                    how = result.method or ("the timeout" if result.timed_out else "nothing")
                    output.notes(f"{mode.noun} {result.index}: {result.verdict}, decided by {how}")
                output.progress(mode.verdicts.total(), mode.tally())
    finally:
        output.end_progress()


def _summary(mode: Mode, started: float) -> list[str]:
    done, total = mode.verdicts.total(), mode.total
    count = f"{done} of {total}" if done < total else str(done)
    noun = mode.noun + ("" if total == 1 else "es" if mode.noun.endswith("x") else "s")
    tally = f": {mode.tally()}" if done else ""
    return [
        f"Summary: {count} {noun} in {time.monotonic() - started:.2f} s{tally}.",
        *(f"  {note}" for note in (_GUARANTEES[mode.flags.arithmetic], mode.loaded.note)),
        *(f"  {note}" for note in mode.notes),
    ]
