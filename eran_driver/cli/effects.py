"""Finds the flags that were given and change nothing, so that each draws a warning."""

from collections.abc import Iterator

from eran_driver.cli.flags import WITHOUT_EFFECT
from eran_driver.cli.mode import Mode
from eran_driver.verify.settings import searches

_OF_SOME_MODES = (
    "geometric_config data_dir num_params t-norm delta gamma "
    "dataset data subset from_test num_tests epsilon epsfile feature_radii target quant_step "
    "normalized_region data_scale certified_radius input_box output_constraints zonotope "
    "lp_norm threshold tolerance "
    "specnumber attack complete seed save_counterexamples draw_counterexamples"
)
_EXPONENTIAL_UNITS = {"Elu", "Selu", "Celu"}


def warnings_of(mode: Mode, given: list[str]) -> list[str]:
    """One for each reason."""
    found: dict[str, list[str]] = {}
    reasons = dict(reversed(list(_reasons(mode))))
    for flag in dict.fromkeys(given):
        if (reason := reasons.get(flag.removeprefix("--"))) is not None:
            found.setdefault(reason, []).append(flag)
    return [f"{reason}: {', '.join(flags)}" for reason, flags in found.items()]


def _reasons(mode: Mode) -> Iterator[tuple[str, str]]:
    """Each flag that would have no effect on this run, and why. The first reason counts."""
    flags, settings = mode.flags, mode.settings
    for flag in ("--refine_neurons", *WITHOUT_EFFECT):
        yield flag.removeprefix("--"), "accepted for ERAN's scripts, with no effect"
    for name in set(_OF_SOME_MODES.split()) - set(mode.uses.split()):
        yield name, "ignored in this mode"
    if flags.epsfile is not None and not flags.certified_radius:
        yield "epsilon", "ignored beside --epsfile"
    if flags.quiet:
        yield "debug", "ignored beside --quiet"
    if not (settings.attack or settings.complete or flags.certified_radius):
        yield "seed", "ignored, as nothing attacks"

    for name in ("timeout_final_milp", "timeout_final_lp"):
        if flags.timeout_complete is not None:
            yield name, "ignored beside --timeout_complete"
    if not settings.complete:
        yield "timeout_final_milp", "ignored without --complete true"
    if settings.complete or not searches(settings):
        yield "timeout_final_lp", "ignored but for a refine domain without --complete"

    functions = {getattr(node, "name", "") for node in mode.loaded.plain.nodes}
    if not functions & _EXPONENTIAL_UNITS:
        yield "elu_relaxation", "ignored, as the network has no ELU"
    if settings.domain.endswith("zono"):
        yield "use_default_heuristic", f"ignored by {settings.domain}"
    if not any(functions):
        yield "use_default_heuristic", "ignored, as the network has no activation"
