"""Users' data, through the command with no config."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from eran_driver.bootstrap import CCNN, report
from eran_driver.bootstrap.data import Data, read_data
from eran_driver.bootstrap.photos import Photos, Resize
from eran_driver.cli import main
from eran_driver.errors import InputError
from tests.bootstrap.conftest import stripes

NAMES = np.array(["=cat()", "chien é", "train"])
QUICK = {"patch_size": 3, "pool": 2, "replicates": 2, "workers": 1}


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(report, "_can_draw", lambda: False)


def run(data, out, *flags):
    """The summary and the rows of intervals.csv."""
    arguments = ["--data", data, "--out", out, "--replicates", 2, *flags]
    assert main(["bootstrap", *map(str, arguments)]) == 0
    rows = csv.DictReader((out / "intervals.csv").read_text(encoding="utf-8").splitlines())
    return json.loads((out / "summary.json").read_text()), list(rows)


def write_photos(folder, count, seed=0):
    """JPEGs and PNGs of three sizes, in which each class has stripes of its own direction."""
    random = np.random.default_rng(seed)
    for index in range(count):
        rows, columns = np.indices([(12, 12), (12, 17), (15, 12)][index // 3 % 3])
        lines = [rows, columns, rows + columns][index % 3] // 2 % 2
        pixels = 150 * lines[..., None] + random.integers(0, 100, (*rows.shape, 3))
        (home := folder / NAMES[index % 3]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(home / f"{index}.{['JPG', 'png'][index % 2]}")


def test_a_folder_of_photographs_is_split_by_the_seed(tmp_path, capsys):
    write_photos(tmp_path, 45)
    for name in (".DS_Store", "._0.JPG", "Thumbs.db", "notes.txt"):
        (tmp_path / "train" / name).write_text("no image")

    summary, rows = run(tmp_path, tmp_path / "out")

    assert (summary["train_images"], summary["test_images"], summary["accuracy"]) == (36, 9, 1)
    assert "1 file(s) are left out" in capsys.readouterr().err
    assert {row["label"] for row in rows} == {"'=cat()", "chien é", "train"}
    model = CCNN.load(tmp_path / "out/model.npz")
    found = model.predict_proba([row["file"] for row in rows])
    assert found[:, 2].tolist() == [float(row["probability_train"]) for row in rows]

    (tmp_path / "out/picture.png").write_bytes((tmp_path / "train/5.png").read_bytes())
    assert run(tmp_path, tmp_path / "out")[1] == rows
    others = run(tmp_path, tmp_path / "out", "--seed", 1)[1]
    assert [row["file"] for row in others] != [row["file"] for row in rows]


@pytest.mark.parametrize(("train", "test"), [("train", "val"), ("Training_set", "test_set")])
def test_a_folder_keeps_its_own_split_and_a_part_of_it_has_every_class(train, test, tmp_path):
    write_photos(tmp_path / train, 30)
    write_photos(tmp_path / test, 6)

    first, second = read_data(tmp_path, Data(train=6, classes=[0, "train"]))

    assert first.labels.tolist() == ["=cat()"] * 3 + ["train"] * 3
    assert len(second.images) == 4 and all(f"/{test}/" in path for path in second.images)


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_an_unreadable_image_is_named(kept, tmp_path, capsys):
    write_photos(tmp_path / "data", 18)
    path = tmp_path / "data/train/5.png"
    path.write_bytes(path.read_bytes()[:kept])
    assert main(["bootstrap", "--data", str(tmp_path / "data"), "--out", str(tmp_path / "o")]) == 2
    assert f"{path}: cannot be read as an image" in capsys.readouterr().err


def test_a_link_that_would_repeat_the_images_is_refused(tmp_path):
    write_photos(tmp_path, 9)
    (tmp_path / NAMES[1] / "again").symlink_to(tmp_path / NAMES[1])
    with pytest.raises(InputError, match="again: is a link"):
        read_data(tmp_path, Data())


def test_images_are_read_as_a_viewer_shows_them(tmp_path):
    grey = np.random.default_rng(0).integers(0, 255, (6, 4)).astype(np.uint8)
    grey[0] = 255
    exif, clear = Image.Exif(), np.dstack([grey, grey, grey, np.full_like(grey, 255)])
    exif[0x0112], clear[0] = 6, 0
    Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(clear).save(tmp_path / "clear.png")
    Image.fromarray(grey).convert("P").save(tmp_path / "palette.png")

    found = Photos([*tmp_path.iterdir(), grey, grey / 255], Resize(6, 4, 3))[:]

    assert found.shape == (6, 6, 4, 3) and (found == grey[..., None]).all()


@pytest.mark.parametrize("size", [(50, 31), (31, 50), (9, 9), (3, 2000)])
def test_resizing_scales_the_short_side_and_keeps_the_centre(size):
    image = Image.fromarray(np.random.default_rng(0).integers(40, 200, (*size, 3), np.uint8))
    height, width = (20 * side // min(size) for side in size)
    top, left = round((height - 16) / 2), round((width - 16) / 2)
    expected = np.asarray(image.resize((width, height), Image.BICUBIC))[top:, left:][:16, :16]
    assert abs(Resize(16, 16, 3, crop=0.8)(image).astype(int) - expected).max() <= 2


def test_values_that_are_no_pixels_are_not_resized():
    images, labels = stripes(12)
    with pytest.raises(InputError, match="floats from 0 to 1"):
        CCNN(image_size=8, **QUICK).fit(images * 1.0, labels)
    with pytest.raises(InputError, match="are no images"):
        CCNN(image_size=8, **QUICK).fit(images[:, 0, 0], labels)


def test_channels_first_give_the_same_model(tmp_path):
    images, labels = stripes(30)
    first = images.transpose(0, 3, 1, 2)
    expected = CCNN(**QUICK).fit(images, labels).predict_replicates(images)
    CCNN(**QUICK).fit(first, labels).save(tmp_path / "model.npz")
    for given in (first, images):
        assert np.array_equal(CCNN.load(tmp_path / "model.npz").predict_replicates(given), expected)


def test_one_archive_in_each_of_its_forms(tmp_path):
    images, labels = stripes(45, (16, 16, 3))
    forms = {
        "plain": {"x": images, "y": labels},
        "first": {"images": images.transpose(0, 3, 1, 2), "labels": NAMES[labels]},
        "flat": {"x_train": images.reshape(45, -1), "y_train": np.eye(3)[labels]},
    }
    found = []
    for name, arrays in forms.items():
        np.savez(tmp_path / name, **arrays)
        rows = run(tmp_path / f"{name}.npz", tmp_path / name)[1]
        found.append([list(row.values())[3:] for row in rows])
    assert found[0] == found[1] == found[2] and len(found[0]) == 9

    np.savez(
        tmp_path / "both", **forms["flat"], x_test=images[:4].reshape(4, -1), y_test=labels[:4]
    )
    train, test = read_data(tmp_path / "both.npz", Data())
    assert np.array_equal(train.images, images) and np.array_equal(test.images, images[:4])


def write_table(path, header=",age,income,Species"):
    random = np.random.default_rng(0)
    ages, incomes = random.integers(18, 90, 150), random.integers(-5000, 90_000, 150)
    rows = zip(range(150), ages, incomes, np.where(ages > 50, "old", "young"), strict=True)
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def test_a_table_of_whole_numbers_with_text_labels(tmp_path):
    write_table(tmp_path / "people.csv")
    summary, _ = run(tmp_path / "people.csv", tmp_path / "out")
    assert summary["accuracy"] >= 0.95 and summary["classes"] == ["old", "young"]
    model = CCNN.load(tmp_path / "out/model.npz")
    assert model.predict([[30, 40_000], [70, 40_000]]).tolist() == ["young", "old"]


def test_two_tables_must_have_the_same_columns(tmp_path):
    write_table(tmp_path / "train.csv")
    with pytest.raises(InputError, match="has no test file"):
        read_data(tmp_path, Data())
    write_table(tmp_path / "test.csv", ",income,age,Species")
    with pytest.raises(InputError, match="their order differs"):
        read_data(tmp_path, Data())


def test_the_cancer_table(shared, tmp_path):
    assert run(shared / "cases/tabular/cancer.csv", tmp_path)[0]["accuracy"] >= 0.95


def test_erans_rows_of_pixels_are_images(shared):
    train, test = read_data(shared / "data/cifar10_test.csv", Data())
    assert train.images.shape[1:] == (32, 32, 3) and train.images.dtype == np.uint8
    assert sorted([*train.rows, *test.rows]) == list(range(100))
