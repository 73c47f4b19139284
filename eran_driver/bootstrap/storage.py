"""A fitted CCNN, and its file: an .npz archive of plain arrays, with a header in JSON."""

import dataclasses
import json
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap.backbone_files import is_hub_name, open_backbone
from eran_driver.bootstrap.features import FeatureMap
from eran_driver.bootstrap.intake import Intake
from eran_driver.bootstrap.photos import Resize
from eran_driver.bootstrap.settings import Settings
from eran_driver.bootstrap.solver import Doubles, Floats, Labels
from eran_driver.errors import InputError
from eran_driver.plumbing.reading import opened
from eran_driver.plumbing.writing import replacing, reported

VERSION = 1
_FORMAT = "eran-ccnn"
_RESULTS = ("classes", "weights", "gaps", "steps", "seconds")
_CHOSEN = ("kernel", "scaling", "radius")


@dataclass(frozen=True)
class Fitted:
    asked: Settings
    """As the user gave them. Those of `features` have a value in place of each "auto"."""
    features: FeatureMap
    intake: Intake
    classes: NDArray[Any]
    weights: Floats
    """[1 + replicates, positions, classes, components], the fit to all the data first."""
    gaps: Doubles
    steps: Labels
    seconds: Doubles

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one image."""
        return self.intake.shape


def write(path: Path, fitted: Fitted) -> None:
    mapping = fitted.features
    settings = dataclasses.asdict(mapping.settings)
    header = {"format": _FORMAT, "version": VERSION, "shape": fitted.shape, "settings": settings}
    header["auto"] = [name for name in _CHOSEN if getattr(fitted.asked, name) == "auto"]
    header["intake"] = dataclasses.asdict(fitted.intake)
    arrays = {name: getattr(fitted, name) for name in _RESULTS}
    arrays |= {f"features.{name}": array for name, array in mapping.arrays.items()}
    if mapping.backbone is not None:
        if not is_hub_name(settings["backbone"]):
            settings["backbone"] = Path(settings["backbone"]).name
        header["backbone"] = mapping.backbone.suffix
        with reported(path), tempfile.TemporaryDirectory() as folder:
            cut = Path(folder, f"backbone{mapping.backbone.suffix}")
            mapping.backbone.write(cut, fitted.shape)
            arrays["backbone"] = np.fromfile(cut, np.uint8)
    text = json.dumps(header, default=lambda numbers: np.asarray(numbers).tolist())
    with replacing(path) as file:
        np.savez(file, header=text, **arrays)


def read(path: Path) -> Fitted:
    with opened(path) as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return _restore(dict(archive))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (KeyError, TypeError, ValueError, IndexError, zipfile.BadZipFile, zlib.error):
            raise InputError(f"{path}: is not a whole file from CCNN.save; save it again") from None


def _restore(arrays: dict[str, NDArray[Any]]) -> Fitted:
    header = json.loads(str(arrays["header"]))
    if header["format"] != _FORMAT:
        raise ValueError(header["format"])
    if header["version"] != VERSION:
        raise InputError(
            f"has format version {header['version']}, and this release reads {VERSION}; upgrade it"
        )
    settings = Settings(**header["settings"])
    settings._check()
    backbone = None
    if "backbone" in header:
        with tempfile.TemporaryDirectory() as folder:
            cut = Path(folder, "backbone").with_suffix(header["backbone"])
            arrays["backbone"].tofile(cut)
            backbone = open_backbone(cut, None, threads=settings.workers)
    prefix = "features."
    frozen = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
    mapping, shape = FeatureMap(settings, backbone, frozen), tuple(header["shape"])
    asked = Settings(**header["settings"] | dict.fromkeys(header.get("auto", ()), "auto"))
    intake = _intake(header.get("intake", {}) | {"shape": shape})
    fitted = Fitted(asked, mapping, intake, **{name: arrays[name] for name in _RESULTS})
    positions, _, components = mapping.transform(np.zeros((1, *shape), np.uint8)).shape
    if fitted.weights.shape != (len(fitted.gaps), positions, len(fitted.classes), components):
        raise ValueError(fitted.weights.shape)
    return fitted


def _intake(stored: dict[str, Any]) -> Intake:
    resize, columns = stored.pop("resize", None), stored.pop("columns", None)
    return Intake(**stored, resize=resize and Resize(**resize), columns=columns and tuple(columns))
