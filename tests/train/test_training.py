import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import pytest

from eran_driver.errors import InputError
from eran_driver.train import store
from eran_driver.train.cli import main
from eran_driver.train.config import ONNX_OPERATORS, Defence, Recipe, read_config
from eran_driver.train.dataset import as_pixels, download_mnist, read_folder
from eran_driver.train.defence import cross_entropy, iterated_fgsm, pgd, worst_logits
from eran_driver.train.fit import build, fit
from tests.plumbing.support import contents, full_disk
from tests.train.conftest import stripes, write_idx

STORED = Path(__file__).parents[1] / "data/train"
CONFIG = STORED / "version1.toml"
POINTS = np.random.default_rng(0).random((40, 12), np.float32).round(1)
LABELS = np.arange(40, dtype=np.int32) % 3


def train(data, out):
    return main([str(CONFIG), "--data", str(data), "--out", str(out)])


def small(activation, hidden=(8, 8)):
    recipe = Recipe(activation, hidden, mean=0.25, std=0.5)
    return recipe, build(recipe, 12, 3)


def test_training_learns_records_and_repeats(data, tmp_path, capsys):
    assert train(data, tmp_path / "a") == train(data, tmp_path / "b") == 0
    record = json.loads((tmp_path / "a/small.json").read_text())
    assert (record["test_accuracy"], record["first_100_accuracy"]) == (114 / 120, 1)
    assert (tmp_path / "a/small.onnx").read_bytes() == (tmp_path / "b/small.onnx").read_bytes()
    printed = capsys.readouterr()
    assert "small: epoch 4 of 4" in printed.err and "test accuracy 0.9500" in printed.out


def test_a_version_1_network_is_kept_without_tensorflow(data, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert train(data, shutil.copytree(STORED, tmp_path / "out")) == 0
    assert "(already trained)" in capsys.readouterr().out
    with pytest.raises(InputError, match=r'pip install "\.\[tensorflow\]"'):
        train(data, tmp_path / "empty")


def test_any_change_calls_for_training_again(data, tmp_path):
    recipe, images = read_config(CONFIG)["small"], read_folder(data)
    assert store.finished(STORED, "small", recipe, images)
    assert not store.finished(STORED, "small", replace(recipe, seed=1), images)
    assert not store.finished(STORED, "small", replace(recipe, defence=Defence()), images)
    other = replace(images, train_labels=images.train_labels[::-1])
    assert not store.finished(STORED, "small", recipe, other)
    for name in ["small.onnx", "small.json"]:
        out = shutil.copytree(STORED, tmp_path / name)
        (out / name).write_bytes((out / name).read_bytes()[:-9])
        assert not store.finished(out, "small", recipe, images)


@pytest.mark.parametrize("activation", ONNX_OPERATORS)
def test_the_file_computes_what_keras_trained(activation):
    recipe, model = small(activation)
    model.set_weights([weights + 0.1 for weights in model.get_weights()])
    session = onnxruntime.InferenceSession(store.to_onnx(recipe, (3, 4), model.get_weights()))
    (logits,) = session.run(None, {"pixels": POINTS.reshape(-1, 3, 4)})
    np.testing.assert_allclose(logits, model(POINTS), atol=1e-5)


def test_the_attacks_raise_the_loss_and_stay_in_their_boxes():
    _, model = small("elu")
    strong = pgd(model, POINTS, LABELS, Defence(), [0, 1]).numpy()
    weak = iterated_fgsm(model, POINTS, LABELS, Defence()).numpy()
    for points, radius in [(strong, 0.1), (weak, 0.05)]:
        assert np.abs(points - POINTS).max(axis=1) == pytest.approx(radius, abs=1e-6)
        assert (points.min(), points.max()) == (0, 1)
    losses = [cross_entropy(LABELS, model(points)) for points in (POINTS, weak, strong)]
    assert np.all(np.diff(losses, axis=0) > 0)


@pytest.mark.parametrize("activation", ONNX_OPERATORS)
def test_interval_logits_are_the_worst_of_a_single_neuron(activation):
    _, model = small(activation, hidden=(1,))
    radius = np.full_like(POINTS, 0.1)
    worst = worst_logits(model, POINTS, radius, LABELS)
    direction = 0.1 * np.sign(model.get_weights()[0].T)
    line = POINTS + np.linspace(-1, 1, 201)[:, None, None] * direction
    logits = model(line.reshape(-1, 12)).numpy().reshape(201, -1, 3)
    expected = np.where(np.eye(3)[LABELS], logits.min(axis=0), logits.max(axis=0))
    np.testing.assert_allclose(worst, expected, atol=1e-4)


def test_the_defence_buys_a_lower_interval_loss(data):
    images, plain = read_folder(data), read_config(CONFIG)["small"]
    pixels, labels = as_pixels(images.train_images).reshape(-1, 12), images.train_labels.astype(int)
    losses = []
    for recipe in [plain, replace(plain, defence=Defence(pgd_radius=0.2, box_radius=0.2))]:
        model = build(recipe, 12, 3)
        model.set_weights(fit(recipe, images, lambda epochs, loss: None))
        worst = worst_logits(model, pixels, np.full_like(pixels, 0.2), labels)
        losses.append(np.mean(cross_entropy(labels, worst)))
    assert losses[1] < losses[0] / 2


def test_divergence_is_reported(data):
    with pytest.raises(InputError, match="diverged in epoch 1"):
        fit(Recipe("elu", (8,), learning_rate=1e30), read_folder(data), lambda epochs, loss: None)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("train-labels-idx1-ubyte", np.zeros(7), "one label for each image"),
        ("t10k-images-idx3-ubyte", np.zeros((120, 4, 4)), r"test images \(4, 4\)"),
    ],
)
def test_mismatched_data_is_refused(data, name, values, message):
    write_idx(data / name, values)
    with pytest.raises(InputError, match=message):
        read_folder(data)


def test_keras_supplies_the_data_or_the_message_names_the_flag(monkeypatch):
    def offline():
        raise Exception("URL fetch failure")

    monkeypatch.setattr(keras.datasets.mnist, "load_data", lambda: (stripes(9, 0), stripes(5, 1)))
    downloaded = download_mnist()
    assert (len(downloaded.train_labels), len(downloaded.test_images)) == (9, 5)
    monkeypatch.setattr(keras.datasets.mnist, "load_data", offline)
    with pytest.raises(InputError, match="--data"):
        download_mnist()


def test_a_save_that_fails_halfway_leaves_the_trained_network(data, tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    recipe, model = small("relu", hidden=(64,))
    new, earlier = store.to_onnx(recipe, (3, 4), model.get_weights()), contents(out)
    for room in (100, len(new) // 2):  # The record fails, and then the network.
        with pytest.raises(InputError, match="cannot be written"), full_disk(room):
            store.save(out, "small", new, recipe, read_folder(data))
        assert contents(out) == earlier
