import gzip
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.samples import csv_file
from eran_driver.samples.idx import find_idx, read_idx
from eran_driver.samples.lookup import dataset_samples, resolve_network
from eran_driver.samples.order import arrange
from eran_driver.samples.reading import read_samples
from eran_driver.samples.samples import Samples

VALUES = [[0, 128, 255], [3, 0, 9]]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def idx_bytes(array, code=8):
    return (
        bytes([0, 0, code, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.tobytes()
    )


@pytest.mark.parametrize(
    "text",
    [
        "7,0,128,255\n12,3,0,9\n",
        "\ufeff7,0,128,255\r\n\r\n,,,\r\n12,3,0,9",
        "7;0;128;255;\r12;3;0;9;\r",
        "7\t0\t128\t255\n12\t3\t0\t9",
        " 7  0 128 255\n12  3   0   9",
        '"7", "0", "128", "255"\n"12","3","0","9"',
        "Test set, 2024\n\nLabel,1x1,1x2,1x3\n7,0,128,255\n12,3,0,9",
        "label,1,2,3\n7,0,128,255\n12,3,0,9",
        "# saved by numpy\n7.0e+00,0.0,1.28e+02,255.0\n# next\n12,3,0,9",
        "a,b,c,class\n0,128,255,7\n3,0,9,12",
        ",label,a,b,c\n0,7,0,128,255\n1,12,3,0,9",
        ",0,1,2,3\n0,7,0,128,255\n1,12,3,0,9",
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(saved, text):
    samples = read_samples(saved(text))
    assert samples.values.tolist() == VALUES and samples.labels.tolist() == [7, 12]
    assert (samples.pixels, samples.clipped, samples.decimal) == (True, True, False)
    assert samples.points()[0].tolist() == [0, 128 / 255, 1]


@pytest.mark.parametrize(
    ("row", "scale", "points", "clipped"),
    [
        ("1,0,0.5", "auto", [0, 0.5], True),
        ("1;0;0,5", "auto", [0, 0.5], True),
        ("1,0,1", "auto", [0, 1], True),
        ("1,-2,0.5", "auto", [-2, 0.5], False),
        ("1,0,1", "pixels", [0, 1 / 255], True),
        ("1,0,127.5", "pixels", [0, 0.5], True),
        ("1,0,0.5", "raw", [0, 0.5], False),
        ("1,-3,300", "raw", [-3, 300], False),
    ],
)
def test_only_pixels_are_divided_and_the_note_says_so(saved, row, scale, points, clipped):
    samples = read_samples(saved(row), scale=scale)
    assert samples.points().tolist() == [points] and samples.clipped == clipped
    assert ("divided by 255" in samples.note) == (scale == "pixels")
    assert ("not clipped" in samples.note) != clipped


def test_any_choice_of_rows_is_scaled_as_the_whole_file(saved, monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_CHARACTERS", 12)
    path = saved("".join(f"{row},{row + 2},7\n" for row in range(40)) + "40,0.1,1")
    part = read_samples(path, first=3, count=30)
    assert part.labels.tolist() == list(range(3, 33)) and part.first == 3 and part[2:].first == 5
    assert part.points()[0].tolist() == [5, 7]
    last = read_samples(path, first=40, count=9)
    assert len(last) == 1 and last.decimal and not last.clipped
    with pytest.raises(InputError, match="has 41 samples"):
        read_samples(path, first=41)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n\n1,2", "line 3: has 2 values"),
        ("1,2,3\n1,,3", "line 2, column 2"),
        ("1,2,x\n1,2,3", "line 1, column 3"),
        ("cat,2,3\n1,2,3", "line 1, column 1"),
        (",2,3\n1,2,3", "line 1, column 1"),
        ("1,2,3\n#DIV/0!,2,3", "line 2, column 1"),
        ("1;1,234;3", "thousands"),
        ("1,2,3\n1,nan,3", "sample 1 holds NaN"),
        ("1,2,1e999", "infinity"),
        ("0.5,2,3", "label of sample 0"),
        ("1,2,256", "--data_scale raw"),
        ("1,2," + "9" * 30, "--data_scale raw"),
        ("1\n2", "a label and then"),
        ("label,a,b\n", "no samples"),
        ("", "no samples"),
        ("1,2,3".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_damaged_csv_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=rf"data\.csv.*{cause}"):
        read_samples(saved(text))


def test_a_large_csv_takes_little_more_memory_than_its_pixels(saved):
    path = saved(("3" + ",200" * 784 + "\n") * 5000)
    tracemalloc.start()
    samples = read_samples(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples.values.nbytes == 5000 * 784 and peak < 4 * samples.values.nbytes


def test_idx_is_read_with_the_labels_beside_it(saved, tmp_path):
    images = np.array(VALUES, dtype=np.uint8).reshape(2, 1, 3)
    path = saved(gzip.compress(idx_bytes(images)), "t10k-images-idx3-ubyte.gz")
    with pytest.raises(InputError, match="t10k-labels-idx1-ubyte"):
        read_samples(path)
    labels = saved(idx_bytes(np.array([7, 12], dtype=np.uint8)), "t10k-labels-idx1-ubyte")
    samples = read_samples(path, first=1)
    assert samples.values.tolist() == VALUES[1:] and samples.labels.tolist() == [12]
    assert samples.shape == (1, 3) and samples.first == 1 and samples.pixels
    assert find_idx(tmp_path, "test") == (path, labels)
    with pytest.raises(InputError, match="train-images"):
        find_idx(tmp_path, "train")


def test_idx_is_big_endian(saved):
    path = saved(idx_bytes(np.array([1.5, -2, 3], dtype=">f4"), 0x0D))
    assert read_idx(path, limit=2).tolist() == [1.5, -2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"7,0,0", "not an IDX"),
        (b"\0\0\x08\x02\0\0", "inside its header"),
        (b"\0\0\x08\x01\0\0\0\x05abc", "3 of 5"),
        (b"\0\0\x08\x01\0\0\0\0", "no values"),
        (b"\0\0\x08\x02" + b"\xff" * 8, "limit"),
    ],
)
def test_damaged_idx_is_refused(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_idx(saved(content))


@pytest.mark.parametrize("names", [("x", "y"), ("x_test", "y_test"), ("Features", "Labels")])
@pytest.mark.parametrize("labels", [[2, 0], [[2.0], [0.0]], [[0, 0, 1], [1, 0, 0]]])
def test_npz_is_read_by_its_usual_names(tmp_path, names, labels):
    values = np.array(VALUES, dtype=np.float32) / 256
    np.savez_compressed(tmp_path / "data.npz", **{names[1]: labels, names[0]: values})
    samples = read_samples(tmp_path / "data.npz")
    assert (samples.points() == values).all() and samples.labels.tolist() == [2, 0]
    assert samples.clipped and not samples.decimal


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": np.array([{}, {}]), "y": [0, 1]}, "pickle"),
        ({"x": VALUES, "y": ["cat", "dog"]}, "holds <U3"),
        ({"x": VALUES, "y": [0]}, "2 samples but 1 labels"),
        ({"x": VALUES, "y": VALUES}, "one-hot"),
        ({"a": VALUES}, "cannot tell"),
    ],
)
def test_other_npz_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_samples(tmp_path / "data.npz")


def test_erans_files_go_before_the_packaged_samples(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path / "data")
    for dataset, labels in (("mnist", [7, 2, 1]), ("fashion", [9, 2, 1])):
        samples, short = dataset_samples(dataset)
        assert (
            samples.values.shape == (100, 784) and samples.labels[:3].tolist() == labels and short
        )
    for arguments in (("cifar10",), ("mnist", "mine")):
        with pytest.raises(InputError, match="--data"):
            dataset_samples(*arguments)
    for label, (suffix, subset) in enumerate((("", None), ("_full", None), ("_mine", "mine"))):
        Path(f"mnist_test{suffix}.csv").write_text(f"{label},9")
        samples, short = dataset_samples("mnist", subset)
        assert samples.labels.tolist() == [label] and short == (not suffix)


def test_the_packaged_mnist_is_erans(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours, erans = dataset_samples("mnist")[0], read_samples(shared / "data/mnist_test.csv")
    assert (ours.values == erans.values).all() and (ours.labels == erans.labels).all()


def test_only_a_bare_name_without_a_file_means_the_packaged_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "mnist_5x100_elu.onnx"
    assert resolve_network(name).is_file()
    assert not resolve_network(f"./{name}").exists()
    Path(name).touch()
    assert resolve_network(name) == Path(name)


HWC = np.arange(3072).reshape(32, 32, 3)
CHW = HWC.transpose(2, 0, 1)


def one_sample(array):
    return Samples(array.reshape(1, -1), np.array([0]), array.shape, False, False)


@pytest.mark.parametrize(
    ("given", "input_shape", "options", "wanted"),
    [
        (HWC.ravel(), (1, 3, 32, 32), {"dataset": "cifar10"}, CHW),
        (HWC.ravel(), (1, 32, 32, 3), {"dataset": "cifar10"}, HWC),
        (HWC.ravel(), (1, 3072), {"dataset": "cifar10"}, CHW),
        (HWC.ravel(), (3072,), {"dataset": "cifar10", "channels_last": True}, HWC),
        (CHW, (1, 3072), {"dataset": "cifar10"}, CHW),
        (HWC, (1, 3, 32, 32), {}, CHW),
        (CHW, (32, 32, 3), {}, HWC),
        (HWC, (1, 3072), {}, HWC),
        (CHW.ravel(), (1, 3, 32, 32), {}, CHW),
        (HWC[:, :, 0], (1, 1, 32, 32), {}, HWC[:, :, 0]),
    ],
)
def test_channels_move_to_where_the_network_wants_them(given, input_shape, options, wanted):
    assert (arrange(one_sample(given), input_shape, **options).values == wanted.ravel()).all()


@pytest.mark.parametrize(("shape", "cause"), [((1, 784), "takes 784"), ((3, 16, 64), "do not fit")])
def test_samples_that_do_not_fit_are_refused(shape, cause):
    with pytest.raises(InputError, match=cause):
        arrange(one_sample(HWC), shape)
