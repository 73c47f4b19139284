"""Files that Keras 2 saved, and files that declare more than they hold.

Each file in data/keras2 was saved by the release in its name, and `predictions.npz` has that
release's own outputs. The nested models have shared, frozen and depthwise layers.
"""

import json
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from keras import layers

from eran_driver import _tensorflow
from eran_driver.errors import InputError
from eran_driver.loaders import load
from eran_driver.loaders.tensorflow import keras_files
from tests.loaders.graphs import outputs_of

FILES = Path(__file__).parents[1] / "data/keras2"


def predictions(name):
    with np.load(FILES / "predictions.npz") as stored:
        return stored[f"{name} x"], stored[f"{name} y"]


def assert_predicts(path, name):
    x, y = predictions(name)
    found = outputs_of(load(path), x.reshape(len(x), -1))
    np.testing.assert_allclose(found.ravel(), y.ravel(), atol=2e-5 * np.abs(y).max())


@pytest.mark.parametrize("name", sorted(path.name for path in FILES.glob("2.*")))
def test_a_file_computes_what_the_keras_that_saved_it_did(name):
    assert_predicts(FILES / name, name)


def test_a_model_from_keras_2_keeps_its_meaning_when_saved_again(tmp_path):
    keras_files.read(FILES / "2.0_activations.h5").save(tmp_path / "net.keras")
    assert_predicts(tmp_path / "net.keras", "2.0_activations.h5")


def edited(source, path, old="", new="", **attributes):
    """A copy of an .h5 file, with a piece of its config or some attributes changed."""
    shutil.copyfile(source, path)
    with h5py.File(path, "a") as file:
        config = json.dumps(json.loads(file.attrs["model_config"]))
        assert old in config
        file.attrs.update(attributes, model_config=config.replace(old, new) if old else config)
    return path


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("2.0_activations.h5", {"keras_version": "1.2.2"}, "Keras 1.2; files of Keras 2.0 and"),
        ("2.0_activations.h5", {"keras_version": ""}, "does not say which Keras"),
        ("2.22_images.h5", {"keras_version": "99.1.0"}, "Keras 99.1 saved it.*upgrade"),
        ("2.0_activations.h5", {"backend": "theano"}, "Theano"),
        ("2.0_activations.h5", {"old": '"elu"', "new": '"gelu"'}, "Dense .*'gelu' is not built"),
        ("2.22_nested.h5", {"old": "hard_sigmoid", "new": "hard_swish"}, "'hard_swish' is not"),
        ("2.22_nested.h5", {"old": "0, {}]", "new": '0, {"training": true}]'}, "training=True"),
        ("2.22_images.h5", {"old": '"filters": 3', "new": '"filters": 5'}, "Separable.*not fit"),
        ("2.22_first_state.h5", {"old": 'major": false', "new": 'major": true'}, "time_major"),
        ("2.22_images.h5", {"old": '"size"', "new": '"odd": 1, "size"'}, "UpSampling2D .*odd"),
    ],
)
def test_what_keras_2_may_have_meant_otherwise_is_refused(tmp_path, name, change, cause):
    with pytest.raises(InputError, match=cause):
        load(edited(FILES / name, tmp_path / "net.h5", **change))


def test_a_weight_in_another_file_is_refused(tmp_path):
    path = edited(FILES / "2.0_activations.h5", tmp_path / "net.h5")
    (tmp_path / "other").write_bytes(bytes(16))
    with h5py.File(path, "a") as file:
        file.create_dataset("more", (4,), "f4", external=[(str(tmp_path / "other"), 0, 16)])
    with pytest.raises(InputError, match="'more' lies in another file"):
        load(path)


def test_a_nested_normalisation_uses_its_stored_statistics(tmp_path):
    inner = layers.Normalization()
    inner.adapt(np.array([[1.0], [5.0]]))
    keras.Sequential([keras.Input([1]), keras.Sequential([inner])]).save(tmp_path / "net.h5")
    assert load(tmp_path / "net.h5").network.evaluate([[7.0]]) == pytest.approx(2)


def rewritten(source, path, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for entry in old.namelist():
            new.writestr(entry, change(old.read(entry)) if entry == name else old.read(entry))
    return path


@pytest.mark.parametrize(
    ("layer", "size", "cause"),
    [
        (lambda: layers.Dense(3), 10**10, "Dense .* past the limit"),
        (lambda: layers.Dense(3), 5 * 10**7, "Dense .* the file has"),
        (lambda: layers.Normalization(mean=1, variance=2), 10**8, "Normalization .* the limit"),
    ],
    ids=["past the limit", "more than stored", "statistics"],
)
@pytest.mark.parametrize("name", ["net.keras", "net.h5", "keras2.h5"])
def test_huge_layers_are_refused_before_they_take_memory(
    tmp_path, monkeypatch, name, layer, size, cause
):
    small, path = tmp_path / f"small_{name}", tmp_path / name
    keras.Sequential([keras.Input([777]), layer()]).save(small)
    if name == "net.keras":
        grow = b"777]", b"%d]" % size
        rewritten(small, path, "config.json", lambda config: config.replace(*grow))
    else:
        edited(small, path, "777]", f"{size}]")
    if name == "keras2.h5":
        edited(shutil.copy(path, small), path, "batch_shape", "batch_input_shape")
        with h5py.File(path, "a") as file:
            file.attrs["keras_version"] = "2.15.0"
    made = []
    for owner, maker in ((keras.initializers.GlorotUniform, "__call__"), (keras.ops, "reshape")):
        monkeypatch.setattr(owner, maker, lambda *given, **_: made.append(given))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            load(path)
        assert not made and tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_an_archives_weights_count_at_their_full_size(tmp_path):
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file.create_dataset("layers/dense/vars/0", (2**30,), "f4", compression="gzip")
    huge = (tmp_path / "weights.h5").read_bytes()
    path = tmp_path / "net.keras"
    rewritten(FILES / "2.22_nested.keras", path, "model.weights.h5", lambda _: huge)
    with pytest.raises(InputError, match="once decompressed"):
        load(path)


def test_an_old_keras_is_refused_with_the_way_to_upgrade(monkeypatch):
    monkeypatch.setattr(keras, "__version__", "2.15.0")
    oldest = ".".join(map(str, _tensorflow.OLDEST_KERAS))
    with pytest.raises(InputError, match=f"Keras {oldest} or later, and 2.15.0 is installed"):
        load(FILES / "2.0_activations.h5")
    assert f'"keras>={oldest}"' in (Path(__file__).parents[2] / "pyproject.toml").read_text()
