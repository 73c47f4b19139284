"""Pretrained backbones, and the resizing and normalisation of any backbone."""

import json
import re
import sys

import numpy as np
import onnxruntime
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file
from scipy.special import softmax

from eran_driver.bootstrap import CCNN
from eran_driver.bootstrap.backbone import Backbone
from eran_driver.bootstrap.backbone_files import open_backbone
from eran_driver.bootstrap.config import read_config
from eran_driver.errors import InputError
from tests.bootstrap.conftest import PRETRAINED, stripes
from tests.bootstrap.networks import conv_backbone
from tests.bootstrap.test_data import run, write_photos

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
INPUTS = {"input_size": [3, 16, 16], "interpolation": "bilinear", "mean": MEAN, "std": STD}
TIMM = {"architecture": "resnet18", "pretrained_cfg": INPUTS}
PROCESSOR = {"size": {"shortest_edge": 16}, "resample": 2, "image_mean": MEAN, "image_std": STD}
IMAGES, LABELS = stripes(30, (16, 16, 3))
TIMM_LOGITS = [-8.01, -8.3019, -8.034, -6.8493]
"""Every 250th that timm 1.0.32 gives for the last test's image."""


class Reference:
    """A ResNet of two stages of two blocks, in plain NumPy. It draws its tensors as it runs."""

    def __init__(self, bottleneck):
        self.tensors, self.random = {}, np.random.default_rng(0)
        flow = ((IMAGES / 255 - MEAN) / STD).transpose(0, 3, 1, 2)
        flow = self.convolve(flow, "conv1", "bn1", 4, 7, 2).clip(0)
        flow, means = self.windows(flow, 3, 2).max(axis=(4, 5)), []
        for stage, block in np.ndindex(2, 2):
            name, stride = f"layer{stage + 1}.{block}", 2 if (stage, block) == (1, 0) else 1
            width, short = 8 * (stage + 1), flow
            steps = [(width, 3, stride), (width, 3, 1)]
            if bottleneck:
                steps = [(4, 1, 1), (4, 3, stride, 2), (width, 1, 1)]
            for step, sizes in enumerate(steps, 1):
                flow = self.convolve(flow.clip(0), f"{name}.conv{step}", f"{name}.bn{step}", *sizes)
            if block == 0:
                names = f"{name}.downsample.0", f"{name}.downsample.1"
                short = self.convolve(short, *names, width, 1, stride)
            flow = (flow + short).clip(0)
            means += [flow.mean(axis=(2, 3))] * block
        logits = means[1] @ self.draw("fc.weight", 5, 16).T + self.draw("fc.bias", 5)
        self.layers = {None: np.hstack(means), "global_pool": means[1], "fc": logits}

    def draw(self, name, *shape, low=-0.5):
        return self.tensors.setdefault(name, self.random.uniform(low, low + 1, shape))

    def windows(self, flow, size, stride):
        padded = np.pad(flow, [(0, 0)] * 2 + [(size // 2, size // 2)] * 2)
        return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]

    def convolve(self, flow, name, norm, width, size, stride, groups=1):
        filters = self.draw(f"{name}.weight", width, flow.shape[1] // groups, size, size)
        parts = np.split(self.windows(flow, size, stride), groups, 1), np.split(filters, groups)
        sums = [np.einsum("ncyxij,kcij->nyxk", *pair) for pair in zip(*parts, strict=True)]
        centred = np.concatenate(sums, 3) - self.draw(f"{norm}.running_mean", width)
        unit = centred / np.sqrt(self.draw(f"{norm}.running_var", width, low=0.01) + 1e-5)
        shifted = unit * self.draw(f"{norm}.weight", width) + self.draw(f"{norm}.bias", width)
        return shifted.transpose(0, 3, 1, 2)


def in_transformers(name):
    stem, part = name.rsplit(".", 1)
    if stem == "fc":
        return f"classifier.1.{part}"
    kind = "convolution" if re.search(r"conv\d$|downsample.0", stem) else "normalization"
    if "." not in stem:
        return f"resnet.embedder.embedder.{kind}.{part}"
    stage, block, unit = stem.removeprefix("layer").split(".", 2)
    unit = "shortcut" if "downsample" in unit else f"layer.{int(unit[-1]) - 1}"
    return f"resnet.encoder.stages.{int(stage) - 1}.layers.{block}.{unit}.{kind}.{part}"


def publish(folder, tensors, config=TIMM):
    folder.mkdir(exist_ok=True)
    save_file({k: v.astype(np.float32) for k, v in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(PROCESSOR))
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("tiny"), Reference(False).tensors)


@pytest.mark.parametrize("bottleneck", [False, True])
def test_the_graph_computes_the_resnet_of_both_libraries(bottleneck, tmp_path):
    reference = Reference(bottleneck)
    renamed = {in_transformers(name): tensor for name, tensor in reference.tensors.items()}
    sources = [
        publish(tmp_path / "timm", reference.tensors) / "model.safetensors",
        publish(tmp_path / "transformers", renamed, {"model_type": "resnet"}),
    ]
    for source in sources:
        for layer, expected in reference.layers.items():
            backbone = open_backbone(source, layer)
            found = backbone.run(IMAGES / np.float32(255))[:, 0, 0]
            assert found == pytest.approx(expected, rel=1e-3, abs=1e-4)
        assert (backbone.resize.crop, backbone.resize.interpolation) == (0.875, "bilinear")


@pytest.mark.parametrize(
    ("config", "extra", "message"),
    [
        (TIMM | {"architecture": "resnet18d"}, {}, "is a resnet18d"),
        (TIMM | {"model_args": {"act_layer": "silu"}}, {}, "change act_layer"),
        (TIMM | {"global_pool": "max"}, {}, "global_pool is 'max'"),
        (TIMM, {"layer1.0.se.fc1.weight": np.ones(1)}, "layer1.0.se.fc1.weight is no part"),
        (TIMM, {"layer3.0.conv1.weight": np.ones((1, 1, 1, 1))}, "lacks the tensor layer3.0.bn1"),
        ({"model_type": "vit"}, {}, "is a vit"),
        ({"model_type": "resnet", "hidden_act": "gelu"}, {}, "hidden_act is 'gelu'"),
        ([], {}, "is not as timm or Transformers"),
    ],
)
def test_what_is_not_built_is_refused_by_name(config, extra, message, tmp_path):
    with pytest.raises(InputError, match=message):
        open_backbone(publish(tmp_path, Reference(False).tensors | extra, config), None)


def test_pickles_and_a_missing_extra_are_refused(monkeypatch):
    with pytest.raises(InputError, match="is a pickle"):
        open_backbone("models/resnet.pth", None)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r"needs huggingface_hub.*\[hub\]"):
        open_backbone(PRETRAINED, None)


def test_a_folder_beside_the_config_comes_before_the_hub(tmp_path):
    (path := tmp_path / "run.toml").write_text('version = 1\n[ccnn]\nbackbone = "our/net"')
    assert read_config(path).ccnn.backbone == "our/net"
    (tmp_path / "our/net").mkdir(parents=True)
    assert read_config(path).ccnn.backbone == tmp_path / "our/net"


def test_each_photograph_goes_through_the_backbone_once(tiny, tmp_path, monkeypatch):
    write_photos(tmp_path / "data", 45)
    seen, plain = [], Backbone.run
    monkeypatch.setattr(Backbone, "run", lambda self, x: seen.append(len(x)) or plain(self, x))
    monkeypatch.setitem(sys.modules, "matplotlib", None)

    def batches():
        seen.clear()
        summary, rows = run(tmp_path / "data", tmp_path / "out", "--backbone", tiny)
        assert summary["kernel"] == "linear"
        return [size for size in seen if size > 1], rows  # One image alone gives the shape.

    (first, rows), second = batches(), batches()
    assert first == [36, 9] and second == ([], rows)
    write_photos(tmp_path / "data", 45, seed=1)
    assert batches()[0] == [36, 9]


def test_the_saved_model_and_the_export_hold_the_preparation(tiny, tmp_path):
    mixed = [image[: 10 + index % 5] for index, image in enumerate(IMAGES)]
    model = CCNN(backbone=tiny, image_size=12, replicates=2).fit(mixed, LABELS)
    model.save(tmp_path / "model.npz")
    loaded = CCNN.load(tmp_path / "model.npz")
    loaded.export(tmp_path / "all.onnx")

    expected = model.predict_replicates(mixed)
    assert np.array_equal(loaded.predict_replicates(mixed), expected)
    pixels = loaded._state().intake(mixed)[:].transpose(0, 3, 1, 2) / np.float32(255)
    session = onnxruntime.InferenceSession(tmp_path / "all.onnx")
    scores = session.run(None, {session.get_inputs()[0].name: pixels})[0].reshape(30, 2, 3)
    assert softmax(scores, axis=2).transpose(1, 0, 2) == pytest.approx(expected, abs=1e-4)
    right = LABELS[:, None] == expected.argmax(axis=2).T
    assert np.array_equal(loaded.prove(mixed, LABELS, 0).kept, right)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_file_gets_its_own_size_and_the_given_normalisation(channels_last, tmp_path):
    path = conv_backbone(tmp_path / "net.onnx", channels_last=channels_last)
    images = stripes(4)[0] / np.float32(255)
    expected = open_backbone(path, "h").run(((images - MEAN) / STD).astype(np.float32))
    found = open_backbone(path, "h", mean=MEAN, std=STD).run(images)
    assert found == pytest.approx(expected, abs=1e-5)

    mixed = [image[: 10 + index % 5, :, 0] for index, image in enumerate(IMAGES)]
    assert CCNN(backbone=path, replicates=0).fit(mixed, LABELS)._state().shape == (9, 8, 3)
    with pytest.raises(InputError, match="mean has 2 values"):
        open_backbone(path, "h", mean=[0, 0])


def test_the_hubs_resnet18_agrees_with_timm():
    try:
        backbone = open_backbone(PRETRAINED, "fc", threads=1)
    except InputError as error:
        if "the Hugging Face hub gave no" not in str(error):
            raise
        pytest.skip(f"the hub cannot be reached: {error}")
    rows, columns = np.indices((224, 224), np.float32)
    image = np.dstack([rows / 223, columns / 223, (rows // 16 + columns // 16) % 2])

    logits = backbone.run(image[None])[0, 0, 0]

    assert logits[::250] == pytest.approx(TIMM_LOGITS, abs=1e-3)
    assert (backbone.resize.shape, backbone.resize.crop) == ((224, 224, 3), 0.95)
