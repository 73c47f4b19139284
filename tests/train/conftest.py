import struct

import numpy as np
import pytest


def write_idx(path, values):
    header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
    path.write_bytes(header + values.astype(np.uint8).tobytes())


def stripes(count, offset):
    """Images of 3 by 4 pixels, dimly patterned, in which the label's row is bright."""
    labels = (np.arange(count) ** 2 // 7 + offset) % 3
    images = (np.arange(count * 12).reshape(count, 3, 4) * 37 + offset) % 101
    images[np.arange(count), labels] += 120
    return images, labels


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path)


def write_data(parent):
    folder = parent / "data"
    folder.mkdir()
    for split, (images, labels) in {"train": stripes(300, 0), "t10k": stripes(120, 1)}.items():
        if split == "t10k":
            labels[100:106] = (labels[100:106] + 1) % 3
        write_idx(folder / f"{split}-images-idx3-ubyte", images)
        write_idx(folder / f"{split}-labels-idx1-ubyte", labels)
    return folder
