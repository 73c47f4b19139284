"""From flags to what every mode needs: the settings, and the model behind its normalisation."""

import warnings
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from eran_driver import loaders
from eran_driver.model import Model, Normalisation, Number
from eran_driver.samples.lookup import resolve_network
from eran_driver.verify import prepare
from eran_driver.verify.settings import Settings

if TYPE_CHECKING:
    from eran_driver.certify.subject import Subject

_MOST_SHOWN = 10


def settings_of(flags: Namespace, *, split: bool = False) -> Settings:
    """`split` asks for branch and bound whatever --complete says, as ACAS Xu mode does."""
    complete, timeout = flags.complete or split, flags.timeout_complete
    if timeout is None and complete:
        timeout = flags.timeout_final_milp
    elif timeout is None and flags.domain.startswith("refine"):
        timeout = flags.timeout_final_lp
    return Settings(
        domain=flags.domain,
        elu_relaxation=flags.elu_relaxation,
        use_default_heuristic=flags.use_default_heuristic,
        arithmetic=flags.arithmetic,
        attack=flags.attack,
        complete=complete,
        timeout=timeout,
        threads=flags.numproc,
        seed=flags.seed,
    )


@dataclass(frozen=True)
class Loaded:
    plain: Model
    """As the file has it."""
    normalisation: Normalisation
    """What goes in front of it."""
    subject: "Subject | None" = None
    """Set if certificates are to be written."""

    def normalised(self) -> Model:
        return self.subject.model if self.subject else prepare.apply(self.plain, self.normalisation)

    @property
    def note(self) -> str:
        """The normalisation in force, for the summary."""
        rule = self.plain.own_normalisation or self.normalisation
        if prepare.is_identity(rule):
            return "The input is not normalised."
        who = "The graph normalises its input" if rule is not self.normalisation else "Normalised"
        return f"{who} with mean {_brief(rule.mean)} and std {_brief(rule.std)}."


def _brief(numbers: Sequence[Number]) -> str:
    shown = " ".join(f"{float(number):.7g}" for number in numbers[:_MOST_SHOWN])
    return shown + " ..." * (len(numbers) > _MOST_SHOWN)


def listed(numbers: Iterable[Number]) -> str:
    """As numpy prints a float32 vector, which is how ERAN shows one; long ones are cut short."""
    with np.errstate(over="ignore"):
        values = np.array([float(number) for number in numbers], dtype=np.float32)
    return np.array2string(values, threshold=_MOST_SHOWN, max_line_width=1000)


def load(flags: Namespace, inputs: int | None, *, defaults: bool) -> Loaded:
    """`defaults` says whether the file's and the dataset's usual normalisation may apply."""
    path, output = resolve_network(flags.netname), flags.output_name
    if output is None and defaults and flags.dataset == "acasxu" and path.suffix.lower() == ".nnet":
        output = "unscaled"  # ERAN's properties are about the last layer's own values.
    model = loaders.load(path, inputs, input_shape=flags.input_shape, output_name=output)
    for note in model.notes:
        warnings.warn(note, stacklevel=1)
    given = prepare.explicit(flags.mean, flags.std)
    if given is not None and model.own_normalisation is not None:
        warnings.warn(
            "the graph normalises its own input, so --mean and --std are ignored", stacklevel=1
        )
    plain = given is None and not defaults
    rule = prepare.IDENTITY if plain else prepare.choose(model, given, flags.dataset)
    if getattr(flags, "certificate", None) is None:
        return Loaded(model, rule)
    from eran_driver.certify.subject import Subject

    return Loaded(model, rule, Subject.of(path, model, rule))
