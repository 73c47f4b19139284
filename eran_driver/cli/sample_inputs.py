"""From flags to samples, and to what is asked about each."""

from argparse import Namespace
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from eran_driver.cli.inputs import Loaded, load
from eran_driver.errors import InputError
from eran_driver.samples.lookup import dataset_samples
from eran_driver.samples.reading import read_samples
from eran_driver.samples.regions import Ends
from eran_driver.samples.samples import Samples
from eran_driver.verify import prepare
from eran_driver.verify.claims import claim_of
from eran_driver.verify.robustness import Neighbourhoods, Quantiser


def samples_and_model(flags: Namespace) -> tuple[Samples, bool, Loaded]:
    """The samples as their file has them, whether that is the short set of 100, and the model."""
    if flags.tolerance is not None and flags.data is not None:
        # Only the model's size tells whether a table for regression has a column of targets.
        loaded = load(flags, None, defaults=True)
        return *samples_of(flags, loaded.plain.inputs), loaded
    read, short = samples_of(flags)
    return read, short, load(flags, read.values.shape[1], defaults=True)


def samples_of(flags: Namespace, unlabelled: int | None = None) -> tuple[Samples, bool]:
    which = {"first": flags.from_test, "count": flags.num_tests, "scale": flags.data_scale}
    if flags.data is None:
        return dataset_samples(flags.dataset, flags.subset, **which)
    images = flags.dataset not in (None, "acasxu")
    return read_samples(flags.data, **which, images=images, unlabelled=unlabelled), False


def question(
    flags: Namespace, read: Samples, loaded: Loaded, notes: list[str]
) -> tuple[Neighbourhoods, Fraction | Sequence[Fraction]]:
    """What to prove, and within which radius or radii. Adds sentences for the summary."""
    plain = loaded.plain
    samples, numbering = prepare.arranged(read, plain, flags.dataset), ""
    if flags.tolerance is None:
        samples, numbering = prepare.labelled(samples, plain)
    if samples.label_column is not None:
        held = "The labels are in" if flags.tolerance is None else "No use is made of"
        notes.append(f"{held} {samples.label_column}.")
    notes += filter(None, [numbering, claim_of(plain, flags.threshold, flags.tolerance).note])

    radius, targets, feature_radii = flags.epsilon, None, None
    if flags.epsfile is not None or flags.target is not None:
        from eran_driver.specs.eran_files import read_epsfile, read_targets
        from eran_driver.specs.lists import Rows

        end = samples.first + len(samples)
        rows, chosen = Rows(samples.total or end, end), slice(samples.first, end)
        if flags.epsfile is not None and not flags.certified_radius:
            radius = read_epsfile(flags.epsfile, rows)[chosen]
        if flags.target is not None:
            targets = np.array(read_targets(flags.target, rows)[chosen])
            notes.append("With --target, a label is only compared with its target.")
    if flags.feature_radii is not None:
        radius, feature_radii = Fraction(1), _feature_radii(flags, read, loaded)
        what = "A radius is a multiple of" if flags.certified_radius else "The radii are"
        notes.append(f"{what} those of --feature_radii, one for each input.")

    scale = quantiser = None
    if flags.normalized_region:
        notes.append(samples.note)
    else:
        scale = prepare.radius_scale(plain, loaded.normalisation)
        taken = "pixels, divided by 255" if samples.pixels else "taken as they are"
        notes.append(f"Sample values are {taken}; the radius applies after normalising, unclipped.")
    if flags.quant_step is not None:
        quantiser = Quantiser(flags.quant_step, *prepare.per_input(plain, loaded.normalisation))
    norm = None if flags.lp_norm == "inf" else int(flags.lp_norm)
    if norm is not None:
        notes.append(f"The regions are L{norm} balls.")
    region = scale, quantiser, feature_radii, norm
    return Neighbourhoods(samples, targets, *region, flags.threshold, flags.tolerance), radius


def _feature_radii(flags: Namespace, read: Samples, loaded: Loaded) -> Ends:
    # One radius could as well replace the other as multiply it.
    if not flags.certified_radius and (flags.epsilon or flags.epsfile is not None):
        other = "--epsilon" if flags.epsilon else "--epsfile"
        raise InputError(f"--feature_radii gives the radii, and so does {other}; drop one")
    return prepare.feature_radii(flags.feature_radii, read, loaded.plain, flags.dataset)
