"""Finds a dataset's test samples where ERAN looks for them, and then inside the package."""

from pathlib import Path

from eran_driver.errors import InputError
from eran_driver.samples.reading import read_samples
from eran_driver.samples.samples import Samples, Scale

PACKAGED = Path(__file__).resolve().parents[1] / "data"
ERAN_DATA = Path("..", "data")


def dataset_samples(
    dataset: str,
    subset: str | None = None,
    *,
    first: int = 0,
    count: int | None = None,
    scale: Scale = "auto",
) -> tuple[Samples, bool]:
    """The samples, and whether they come from the short set of 100."""
    path, short = _find(dataset, subset)
    return read_samples(path, first=first, count=count, scale=scale), short


def _find(dataset: str, subset: str | None) -> tuple[Path, bool]:
    full = ERAN_DATA / f"{dataset}_test_{subset or 'full'}.csv"
    if full.is_file():
        return full, False
    if subset:
        raise InputError(f"--subset {subset}: {full} does not exist; name the file with --data")
    short = ERAN_DATA / f"{dataset}_test.csv"
    for path in (short, PACKAGED / f"{dataset}-images-idx3-ubyte.gz"):
        if path.is_file():
            return path, True
    raise InputError(
        f"no {dataset} samples come with the package, and {short} does not exist; "
        "name a file of samples with --data"
    )


def resolve_network(name: str | Path) -> Path:
    """The file of that name or, if there is none, the packaged network of that bare name."""
    path = Path(name)
    packaged = PACKAGED / path.name
    bare = str(name) == path.name and path.suffix == ".onnx"
    return packaged if bare and not path.exists() and packaged.is_file() else path
