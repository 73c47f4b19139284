import json

import numpy as np
import pytest
from scipy.special import softmax

from eran_driver.bootstrap import CCNN
from eran_driver.bootstrap.backbone_files import open_backbone
from eran_driver.bootstrap.lenet import LENETS, LeNet, Trainer, Training
from eran_driver.errors import InputError
from tests.bootstrap.conftest import stripes
from tests.bootstrap.test_command import SMALL, run
from tests.plumbing.support import contents, full_disk

keras = pytest.importorskip("keras")
IMAGES, LABELS = stripes(45)
EVERYTHING = f"""{SMALL}
[data]
classes = [0, 1]
[training]
epochs = 6
batch_size = 10
learning_rate = 0.02
[lenets.paper]
filters = [4, 6]
kernels = [2, 2]
hidden = 8
[baselines]
lenets = ["paper"]
replicates = 3
ensemble = 2
ensemble_lenet = "dense"
[transfer]
recipes = ["untrained", "trained", "forget", "flip", "perturb"]
unrelated_classes = [2, 3]
[transfer.ccnn]
kernel = "linear"
radius = 5
replicates = 2
"""


def test_every_method_runs_and_a_second_run_trains_nothing(tmp_path, monkeypatch):
    data = stripes(80, classes=4), stripes(20, classes=4, seed=1)
    assert run(tmp_path, EVERYTHING, *data) == 0
    methods = json.loads((tmp_path / "out/summary.json").read_text())["methods"]

    assert len(methods) == 8
    for name in ("lenet_paper", "ensemble", "transfer_trained"):
        assert methods[name]["accuracy"] == 1 and methods[name]["interval_length"] > 0
    trained, untrained = methods["transfer_trained"], methods["transfer_untrained"]
    for control, accuracy in [
        ("backbone", trained["backbone_accuracy"]),
        ("untrained", untrained["accuracy"]),
    ]:
        assert trained[f"over_{control}"]["accuracy"] == pytest.approx(1 - accuracy)
    for name in ("ccnn", "ensemble"):
        assert methods[name]["unrelated"]["interval_length"] > methods[name]["interval_length"]
    backbones = [keras.saving.load_model(path) for path in tmp_path.glob("out/*.keras")]
    assert len({each.get_weights()[0].tobytes() for each in backbones}) == 5

    monkeypatch.delattr(Trainer, "train")
    assert run(tmp_path, EVERYTHING, *data) == 0
    again = json.loads((tmp_path / "out/summary.json").read_text())["methods"]
    assert again["lenet_paper"] == methods["lenet_paper"]


def test_a_training_step_is_adam_on_the_resample():
    trainer = Trainer(LeNet((3,), (2,), 4), Training(3, 45, 0.01), IMAGES.shape[1:], 3)
    random, images = np.random.default_rng(0), IMAGES / np.float32(255)
    start, drawn = trainer.fresh_weights(random), random.integers(45, size=45)
    found = trainer.train(start, images, LABELS, random, np.bincount(drawn, minlength=45))

    model, loss = trainer.model, keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.set_weights(start)
    model.compile(keras.optimizers.Adam(0.01), loss, run_eagerly=True)
    for _ in range(3):
        model.train_on_batch(images[drawn], LABELS[drawn])

    for ours, theirs in zip(found, model.get_weights(), strict=True):
        assert ours == pytest.approx(theirs, abs=5e-4)


@pytest.mark.parametrize(("name", "grid"), [("paper", (5, 5, 128)), ("small", (1, 1, 120))])
def test_the_lenets_have_their_published_shapes(name, grid):
    model = Trainer(LENETS[name], Training(), (28, 28, 1), 10).model
    assert model.get_layer("features").output.shape[1:] == LENETS[name].grid((28, 28, 1)) == grid


def test_a_keras_backbone_is_cut_stored_exported_and_proved(tmp_path):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    convolution = layers.Conv2D(4, 3, strides=2, activation="elu", name="hidden")
    whole = keras.Sequential([keras.Input((9, 8, 3)), convolution, layers.LayerNormalization()])
    whole.save(tmp_path / "net.keras")
    settings = {"kernel": "linear", "radius": 5, "replicates": 3, "layer": "hidden"}
    CCNN(backbone=tmp_path / "net.keras", **settings).fit(IMAGES, LABELS).save(tmp_path / "model")
    model = CCNN.load(tmp_path / "model")

    model.export(tmp_path / "all.keras")

    scores = np.asarray(keras.saving.load_model(tmp_path / "all.keras")(IMAGES / 255))
    found = softmax(scores.reshape(45, 3, 3), axis=2).transpose(1, 0, 2)
    assert found == pytest.approx(model.predict_replicates(IMAGES), abs=1e-5)
    assert model.prove(IMAGES, LABELS, 0.001).verified.all()
    assert not model.prove(IMAGES, LABELS, 0.5).kept.any()


def test_code_in_a_backbone_is_refused(tmp_path):
    code = keras.layers.Lambda(lambda x: x)
    keras.Sequential([keras.Input((9, 8, 3)), code]).save(tmp_path / "net.keras")
    with pytest.raises(InputError, match="Lambda"):
        CCNN(backbone=tmp_path / "net.keras").fit(IMAGES, LABELS)


def test_a_keras_backbone_keeps_its_normalisation_in_the_saved_model(tmp_path):
    trainer = Trainer(LeNet((3, 2), (2, 2), 4, "relu", "max"), Training(), IMAGES.shape[1:], 3)
    trainer.save(trainer.fresh_weights(np.random.default_rng(0)), tmp_path / "net.keras")
    settings = {"backbone": tmp_path / "net.keras", "layer": "features", "replicates": 2}
    CCNN(mean=[0.4, 0.5, 0.6], std=0.2, **settings).fit(IMAGES, LABELS).save(tmp_path / "model")

    model = CCNN.load(tmp_path / "model")

    images = IMAGES / np.float32(255)
    plain = open_backbone(tmp_path / "net.keras", "features")
    expected = plain.run((images - np.float32([0.4, 0.5, 0.6])) / np.float32(0.2))
    assert model._state().features.backbone.run(images) == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(
        model.prove(IMAGES, LABELS, 0).kept.T, model.predict_replicates(IMAGES).argmax(2) == LABELS
    )


def test_a_keras_write_that_fails_halfway_leaves_the_old_file(tmp_path):
    trainer, path = (
        Trainer(LeNet((3,), (2,), 4), Training(), IMAGES.shape[1:], 3),
        tmp_path / "a.keras",
    )
    weights = trainer.fresh_weights(np.random.default_rng(0))
    trainer.save(weights, path)
    model = CCNN(backbone=path, replicates=1).fit(IMAGES, LABELS)
    before = contents(tmp_path)
    for write in (lambda path: trainer.save(weights, path), model.export, model.save):
        with full_disk(2000), pytest.raises(InputError, match="cannot be written"):
            write(path)
        assert contents(tmp_path) == before
