"""From flags to samples, and to what is asked about each."""

from argparse import Namespace
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from eran_driver.cli.inputs import Loaded
from eran_driver.errors import InputError
from eran_driver.samples.lookup import dataset_samples
from eran_driver.samples.reading import read_samples
from eran_driver.samples.regions import Ends
from eran_driver.samples.samples import Samples
from eran_driver.specs.numbers import enclose_all
from eran_driver.verify import prepare
from eran_driver.verify.robustness import Neighbourhoods, Quantiser


def samples_of(flags: Namespace) -> tuple[Samples, bool]:
    """The samples as their file has them, and whether that is the short set of 100."""
    which = {"first": flags.from_test, "count": flags.num_tests, "scale": flags.data_scale}
    if flags.data is None:
        return dataset_samples(flags.dataset, flags.subset, **which)
    return read_samples(flags.data, **which, images=flags.dataset not in (None, "acasxu")), False


def question(
    flags: Namespace, read: Samples, loaded: Loaded, notes: list[str]
) -> tuple[Neighbourhoods, Fraction | Sequence[Fraction]]:
    """What to prove, and within which radius or radii. Adds sentences for the summary."""
    plain = loaded.plain
    samples, numbering = prepare.labelled(prepare.arranged(read, plain, flags.dataset), plain)
    if samples.label_column is not None:
        notes.append(f"The labels are in {samples.label_column}.")
    if numbering:
        notes.append(numbering)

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
    return Neighbourhoods(samples, targets, scale, quantiser, feature_radii), radius


def _feature_radii(flags: Namespace, read: Samples, loaded: Loaded) -> Ends:
    from eran_driver.specs.eran_files import read_feature_radii

    # One radius could as well replace the other as multiply it.
    if not flags.certified_radius and (flags.epsilon or flags.epsfile is not None):
        other = "--epsilon" if flags.epsilon else "--epsfile"
        raise InputError(f"--feature_radii gives the radii, and so does {other}; drop one")
    radii = read_feature_radii(flags.feature_radii, read.values.shape[1], read.features)
    order = prepare.input_order(loaded.plain, read.shape, flags.dataset)
    return enclose_all([radii[place].as_integer_ratio() for place in order])
