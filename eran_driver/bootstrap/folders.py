"""Folders of photographs, with a folder for each class."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap.photos import SUFFIXES
from eran_driver.errors import InputError

_SPLITS = {
    "train": ["train(ing)?"],
    "test": ["test(ing)?", "val(id|idation)?"],
}
"""The names of a split's folder, the preferred one first."""
_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


def _shown(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _LITTER


def subfolders(folder: Path, ignored: Path | None = None) -> list[Path]:
    """All but hidden ones and the way to `ignored`, where the results go."""
    inside = [] if ignored is None else [ignored.resolve()]
    found = sorted(path for path in folder.iterdir() if path.is_dir() and _shown(path.name))
    return [path for path in found if path.resolve() not in inside]


def split_folder(folder: Path, split: str) -> Path | None:
    """The folder of a split's class folders, if there is one. A class may be called "train"."""
    for pattern in _SPLITS[split]:
        for path in subfolders(folder):
            named = re.fullmatch(rf"{pattern}([-_ ]?(set|data|images))?", path.name, re.IGNORECASE)
            if named and subfolders(path):
                return path
    return None


def read_classes(folder: Path, ignored: Path | None) -> tuple[NDArray[Any], NDArray[Any]]:
    """The path of each image at any depth below a class's folder, and that folder's name."""
    paths, labels, passed = [], [], []
    for home in subfolders(folder, ignored):
        for place, inner, names in os.walk(home, onerror=_refuse, followlinks=True):
            if any(map(Path(place).samefile, Path(os.path.abspath(place)).parents)):
                raise InputError(f"{place}: is a link to a folder that holds it; remove the link")
            inner[:] = [path.name for path in subfolders(Path(place), ignored)]
            for name in sorted(filter(_shown, names)):
                if name.lower().endswith(SUFFIXES):
                    paths.append(os.path.join(place, name))
                    labels.append(home.name)
                else:
                    passed.append(os.path.join(place, name))
    if not paths:
        raise InputError(
            f"{folder}: has no images; put there a folder of JPEG or PNG files for each class, "
            "the four IDX files, CIFAR-10's .bin batches, or train.npz and test.npz"
        )
    passed += [str(path) for path in folder.iterdir() if path.name.lower().endswith(SUFFIXES)]
    if passed:
        warnings.warn(
            f"{len(passed)} file(s) are left out, as they are no JPEG or PNG in a class's folder; "
            f"the first is {passed[0]}",
            stacklevel=1,
        )
    return np.array(paths, object), np.array(labels)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot be read ({error.strerror}); check the path")
