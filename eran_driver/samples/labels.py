"""From the labels that a file has to the numbers of a network's classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted
from eran_driver.samples.columns import BOOLEANS
from eran_driver.samples.samples import Samples
from eran_driver.specs.numbers import DECIMAL

_MOST_LISTED = 10


def numbered(samples: Samples, count: int, classes: Sequence[str] | None) -> tuple[Samples, str]:
    """The samples with the labels of a network that has `count` classes, and how they were found.

    `classes` are the network's own names for them, in order, if it has any. The sentence is for
    the summary, and is empty where the labels were class numbers already.
    """
    names, labels = samples.class_names, samples.labels
    if names is None:
        # A model that was fitted on the labels 1, 2 and 3 gives the first of them as output 0.
        plain = tuple(map(str, range(count)))
        if classes is None or tuple(classes) == plain or not all(map(DECIMAL.fullmatch, classes)):
            return samples, ""
        distinct, labels = np.unique(labels, return_inverse=True)
        names = tuple(map(str, distinct))
    if classes is not None and _can_name(classes, names):
        places = [_place(name, classes, samples.source) for name in names]
        labels, how = np.array(places, np.int64)[labels], "by the network's own names"
    elif len(names) == count:
        classes, how = names, "in sorted order"
    else:
        raise InputError(
            f"{samples.source}: has {len(names)} different labels ({_listed(names)}), but the "
            f"network has {count} classes and no names for them; write class numbers from 0"
        )
    pairs = _listed(classes, numbers=True)
    return replace(samples, labels=labels, class_names=None), f"Labels are numbered {how}: {pairs}."


def _can_name(classes: Sequence[str], names: Sequence[str]) -> bool:
    """Numbers say nothing of words: a model fitted on encoded labels has lost their names."""
    return not all(map(DECIMAL.fullmatch, classes)) or all(
        isinstance(_loosely(name), float) for name in names
    )


def _loosely(name: str) -> str | float:
    plain = BOOLEANS.get(name.lower(), name.strip().casefold())
    return float(plain) if DECIMAL.fullmatch(plain) else plain


def _place(name: str, classes: Sequence[str], source: str) -> int:
    if name in classes:
        return classes.index(name)
    alike = [place for place, other in enumerate(classes) if _loosely(other) == _loosely(name)]
    if len(alike) != 1:
        raise InputError(
            f"{source}: the label {quoted(name)} is no class of the network, "
            f"whose classes are {_listed(classes)}"
        )
    return alike[0]


def _listed(names: Sequence[str], *, numbers: bool = False) -> str:
    shown = enumerate(names[:_MOST_LISTED])
    listed = ", ".join(quoted(name) + f" is {place}" * numbers for place, name in shown)
    return listed + ", ..." * (len(names) > _MOST_LISTED)
