"""Which software and which machine gave a result."""

import contextlib
import os
import platform
from importlib import metadata
from pathlib import Path

import elina_ext
import eran_check
import eran_driver
from eran_driver.bench.sources import file_hash, value_hash
from eran_driver.verify.settings import cpu_count

LIBRARIES = ("numpy", "onnx", "onnxruntime", "cffi", "keras", "tensorflow", "tensorflow-cpu")


def code_hash(*patterns: str) -> str:
    """A hash of our own installed files that match."""
    folders = [Path(package.__path__[0]) for package in (elina_ext, eran_check, eran_driver)]
    files = [p for folder in folders for kind in patterns for p in sorted(folder.rglob(kind))]
    return value_hash([file_hash(path) for path in files])


def software() -> dict[str, str]:
    """Answers are reused only while all of this stays the same."""
    found = {
        "eran": eran_driver.__version__,
        "driver_sha256": code_hash("*.py"),
        "engine_sha256": code_hash("*.so", "*.dylib"),
        "python": platform.python_version(),
    }
    for name in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def machine() -> str:
    processor = platform.machine()
    if (info := Path("/proc/cpuinfo")).exists():
        fields = (line.partition(":") for line in info.read_text().splitlines())
        processor = next((v.strip() for k, _, v in fields if k.strip() == "model name"), processor)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor}, {cpu_count()} CPUs, {memory:.0f} GiB, {system}"
