from fractions import Fraction

import numpy as np
import onnxruntime
import pytest
from scipy.special import softmax

from eran_driver.bootstrap import CCNN, joint
from eran_driver.bootstrap.backbone_files import open_backbone
from eran_driver.errors import InputError
from tests.bootstrap import proof_check
from tests.bootstrap.conftest import stripes
from tests.bootstrap.networks import conv_backbone

IMAGES, LABELS = stripes(45)


def fitted(path, layer, labels=LABELS):
    settings = {"kernel": "linear", "radius": 15, "replicates": 10, "gap": 0.01, "workers": 1}
    return CCNN(backbone=path, layer=layer, **settings).fit(IMAGES, labels)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(conv_backbone(tmp_path_factory.mktemp("net") / "net.onnx"), "hidden")


def test_every_layout_and_batch_size_gives_the_same_maps(tmp_path):
    found = [
        open_backbone(conv_backbone(tmp_path / "net.onnx", **form), layer).run(
            IMAGES / np.float32(255)
        )
        for form in ({}, {"batch": 1}, {"batch": 4, "channels_last": True})
        for layer in ("hidden", "h", "last")
    ]
    assert found[0].shape == (45, 4, 3, 4)
    assert np.ptp(found, axis=0).max() < 1e-5


@pytest.mark.parametrize(("channels_last", "layer"), [(False, "hidden"), (True, "last")])
def test_the_export_computes_every_replicate(channels_last, layer, tmp_path):
    source = conv_backbone(tmp_path / "net.onnx", channels_last=channels_last)
    fitted(source, layer).save(tmp_path / "model.npz")
    source.unlink()
    model = CCNN.load(tmp_path / "model.npz")

    model.export(tmp_path / "all.onnx")

    inputs = (IMAGES if channels_last else IMAGES.transpose(0, 3, 1, 2)) / np.float32(255)
    runtime = onnxruntime.InferenceSession(tmp_path / "all.onnx").run(None, {"x": inputs})[0]
    centres = joint.balls(model._state(), IMAGES, 0).lower
    for scores in (runtime, joint.as_network(model._state()).network.evaluate(centres)):
        found = softmax(scores.reshape(45, 10, 3), axis=2).transpose(1, 0, 2)
        assert found == pytest.approx(model.predict_replicates(IMAGES), abs=1e-5)


def test_no_attack_breaks_a_proof_and_separate_proofs_gain_nothing(model):
    singles, seen = proof_check.alone(model), set()
    for epsilon in (Fraction(1, 50), 0.04, 0.06):
        kept = model.prove(IMAGES, LABELS, epsilon).kept
        box = joint.balls(model._state(), IMAGES, epsilon)
        broken = np.column_stack([proof_check.broken(each, box, LABELS) for each in singles])
        apart = np.hstack([proof_check.proved(each, box, LABELS, 3) for each in singles])

        assert not (kept & broken).any()
        assert (kept >= apart).all()
        seen |= {(bool(kept.any()), bool(broken.any()))}
    assert (True, True) in seen


def test_the_share_counts_replicates_as_its_decimal_says(model):
    blends = np.linspace(IMAGES[0] / 255, IMAGES[1] / 255, 4000)
    blends = blends[np.ptp(model.predict_replicates(blends).argmax(axis=2), axis=0) > 0]
    for share, needed in {0.1: 1, 0.85: 9, 0.9: 9, 1: 10}.items():
        proof = model.prove(blends, np.zeros(len(blends)), 0, share)
        counts = proof.kept.sum(axis=1)
        assert {1, 8, 9} <= set(counts)
        assert np.array_equal(proof.verified, counts >= needed)


def test_only_the_right_label_is_proved(tmp_path):
    names = np.array(["c", "a", "b"])
    model = fitted(conv_backbone(tmp_path / "net.onnx"), "h", names[LABELS])
    predicted = model.classes_[model.predict_replicates(IMAGES).argmax(axis=2)]
    for labels in (names[LABELS], names[LABELS - 1]):
        assert np.array_equal(model.prove(IMAGES, labels, 0).kept, (predicted == labels).T)


def test_refusals(model, tmp_path):
    for arguments, message in [
        ((LABELS, -0.1), "not negative"),
        ((LABELS, 0.1, 0), "share is 0"),
        ((LABELS + 1, 0.1), "classes_"),
    ]:
        with pytest.raises(InputError, match=message):
            model.prove(IMAGES, *arguments)
    path = conv_backbone(tmp_path / "net.onnx")
    with pytest.raises(InputError, match=r"(?s)cannot analyse this backbone.*LRN"):
        fitted(path, None).prove(IMAGES, LABELS, 0.1)
    with pytest.raises(InputError, match="no layer 'relu'; its last layers are t, c, h"):
        fitted(path, "relu")
    with pytest.raises(InputError, match="do not fit"):
        CCNN(backbone=path).fit(IMAGES[:, 1:], LABELS)
    path.write_text("not a network")
    with pytest.raises(InputError, match="not a usable ONNX model"):
        fitted(path, None)
