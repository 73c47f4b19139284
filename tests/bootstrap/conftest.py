from pathlib import Path

import numpy as np
import pytest

import eran_driver
from eran_driver.samples.idx import read_idx

ROOT = Path(__file__).resolve().parents[2]
PRETRAINED = "timm/resnet18.a1_in1k"


@pytest.fixture(scope="session")
def digits():
    """The MNIST test images that ship with the package."""
    folder = Path(eran_driver.__file__).parent / "data"
    return tuple(
        read_idx(folder / f"mnist-{name}-ubyte.gz") for name in ("images-idx3", "labels-idx1")
    )


def stripes(count, shape=(9, 8, 3), classes=3, seed=0):
    """Noisy pixels in which class k has a bright row 2k."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    images = random.integers(0, 120, (count, *shape)).astype(np.uint8)
    images[np.arange(count), 2 * labels] += 130
    return images, labels
