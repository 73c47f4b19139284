import csv
import json
import sys
import tomllib

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from eran_driver.bootstrap import CCNN
from eran_driver.bootstrap.config import read_config
from eran_driver.bootstrap.data import blurred, read_split
from eran_driver.cli import main
from tests.bootstrap.conftest import PRETRAINED, ROOT, stripes
from tests.bootstrap.networks import conv_backbone

SMALL = "[ccnn]\npatch_size = 3\ncomponents = 8\npool = 2\nradius = 5\nreplicates = 4\n"


def run(folder, config, train=None, test=None):
    for name, (x, y) in {"train": train or stripes(60), "test": test or stripes(9, seed=1)}.items():
        np.savez(folder / f"{name}.npz", x=x, y=y)
    (folder / "config.toml").write_text(f"version = 1\n{config}")
    paths = folder / "config.toml", "--data", folder, "--out", folder / "out"
    return main(["bootstrap", *map(str, paths)])


def test_the_outputs_agree_with_the_saved_model(tmp_path, capsys):
    assert run(tmp_path, f"level = 0.8\n{SMALL}[baselines]\nfew_step = true") == 0

    out, (images, labels) = tmp_path / "out", stripes(9, seed=1)
    model, summary = CCNN.load(out / "model.npz"), json.loads((out / "summary.json").read_text())
    lower, upper = model.predict_interval(images, 0.8)
    rows = list(csv.DictReader((out / "intervals.csv").read_text().splitlines()))
    assert [int(row["label"]) for row in rows] == labels.tolist()
    assert [float(row["upper_2"]) for row in rows] == upper[:, 2].tolist()
    assert summary["accuracy"] == model.score(images, labels) == 1
    assert summary["interval_length"] == pytest.approx((upper - lower).mean())
    assert summary["methods"]["ccnn_few_step"]["replicate_steps"] == 50
    assert (out / "intervals.png").read_bytes().startswith(b"\x89PNG")
    assert "100.00%" in capsys.readouterr().out


def test_a_proof_and_a_missing_matplotlib(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    conv_backbone(tmp_path / "net.onnx")
    config = f'{SMALL}backbone = "net.onnx"\nlayer = "h"\nkernel = "linear"\n'.replace(
        "= 5", "= 50"
    )

    assert run(tmp_path, f"{config}[proof]\nepsilon = 0.001\nimages = 5", test=stripes(60)) == 0

    printed = capsys.readouterr()
    assert "Verified 5 of 5" in printed.out and 'pip install ".[plot]"' in printed.err
    assert (tmp_path / "out/proof.csv").read_text().splitlines()[1] == "0,0,4,verified"
    assert (tmp_path / "out/replicates.onnx").is_file()


IMAGES, LABELS = stripes(60)
UNPROVABLE = '[ccnn]\nbackbone = "net.onnx"\nkernel = "linear"\n[proof]\nepsilon = 0.1'


@pytest.mark.parametrize(
    ("config", "train", "message"),
    [
        ("[data]\ntrain = 2", None, "class 2 is absent"),
        ("[data]\nclasses = [0, 5]", None, "class 5 is absent"),
        ("", (IMAGES, LABELS % 2), "class 2 is in the test images but absent"),
        ("", (IMAGES * np.nan, LABELS), "train.npz: the images hold NaN"),
        ("", (IMAGES[:, 1:], LABELS), "the test images have the shape"),
        ("", (IMAGES, LABELS[1:]), "60 images and 59 labels"),
        ("[data]\ntrain = 61", None, "has 60 such images"),
        ("[ccnn]\ncomponents = 10000000000", None, "GiB of memory"),
        ("[ccnn]\nradius = 'big'", None, "ccnn.radius is 'big'"),
        ("[ccnn]\nreplicate = 3", None, "ccnn.replicate is not a key"),
        ("[baselines]\nlenets = 'small'", None, "too small"),
        ("[transfer]\nrecipes = 'forget'", None, "--unrelated"),
        ("[proof]\nepsilon = 0.1", None, "needs a backbone"),
        (UNPROVABLE, None, "cannot analyse"),
    ],
)
def test_bad_input_is_refused_before_any_fit(config, train, message, tmp_path, capsys):
    conv_backbone(tmp_path / "net.onnx")
    assert run(tmp_path, config, train) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/**/*.npz"))


def test_cifar_batches_are_planes_of_colour(tmp_path):
    planes = np.random.default_rng(0).integers(0, 256, (6, 3, 32, 32))
    records = np.column_stack([[3, 4, 5, 5, 7, 3], planes.reshape(6, -1)]).astype(np.uint8)
    records[:4].tofile(tmp_path / "data_batch_1.bin")
    records[4:].tofile(tmp_path / "data_batch_2.bin")

    split = read_split(tmp_path, "train", [3, 5])

    assert split.rows.tolist() == [0, 2, 3, 5] and split.labels.tolist() == [3, 5, 5, 3]
    assert np.array_equal(split.images[3, 1, 2], planes[5, :, 1, 2])


def test_pickled_cifar_is_refused(tmp_path):
    (tmp_path / "data_batch_1").touch()
    with pytest.raises(ValueError, match="binary version"):
        read_split(tmp_path, "train")


def test_the_blur_is_gaussian():
    images, _ = stripes(2, (20, 22, 3))
    expected = gaussian_filter(images / 255, (0, 1, 1, 0), truncate=7)
    assert blurred(images, 1.0)[:, 7:-7, 7:-7] == pytest.approx(expected[:, 7:-7, 7:-7], abs=1e-5)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/bootstrap_*.toml")), ids=lambda p: p.stem
)
def test_the_shipped_configs_read(path):
    config, written = read_config(path), tomllib.loads(path.read_text())["ccnn"]
    if backbone := written.pop("backbone", None):
        assert config.ccnn.backbone == backbone == PRETRAINED or config.ccnn.backbone.is_file()
    assert written and written.items() <= config.ccnn.get_params().items()


def test_the_quick_config_is_accurate(shared):
    config = read_config(ROOT / "configs/bootstrap_quick.toml")
    train = read_split(shared / "data/mnist", "train", count=config.data.train)
    test = read_split(shared / "data/mnist", "test", count=config.data.test)
    model = config.ccnn.set_params(replicates=0).fit(train.images, train.labels)
    assert model.score(test.images, test.labels) >= 0.93
