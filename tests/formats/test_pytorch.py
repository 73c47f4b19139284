"""Modules in memory, through both of PyTorch's exporters."""

import importlib.util

import numpy as np
import pytest

import eran_driver as eran
from eran_driver.loaders import load
from tests.formats.agreement import assert_agrees

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
nn = torch.nn


@pytest.fixture(params=["export", "trace"])
def exporter(request, monkeypatch):
    torch.manual_seed(0)
    if request.param == "export":
        pytest.importorskip("onnxscript", reason="onnxscript is not installed")
    else:
        find = importlib.util.find_spec
        monkeypatch.setattr(
            importlib.util, "find_spec", lambda n, *a: None if n == "onnxscript" else find(n, *a)
        )


class Forward(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layer, self.function = nn.Linear(3, 4), function

    def forward(self, x):
        return self.function(self.layer(x))


def test_a_module_in_training_is_read_for_inference_and_left_alone(exporter):
    module = nn.Sequential(
        *(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(), nn.Linear(12, 4), nn.Softmax(1)),
    )
    module(torch.randn(8, 2, 6, 6))
    model = load(module, example=np.zeros((8, 2, 6, 6)))
    assert module.training and model.input_shape == (2, 6, 6)
    assert_agrees(model, lambda x: module.eval()(torch.tensor(x)).detach().numpy(), (2, 6, 6))

    filters = next(node.filters for node in model.nodes if type(node).__name__ == "Conv")
    assert sorted(filters.ravel()) == sorted(module[0].weight.detach().numpy().ravel())
    point = np.ones((1, 72))
    before = model.runtime(point)
    nn.init.zeros_(module[6].weight)
    assert np.array_equal(model.runtime(point), before)


def test_a_branch_on_the_input_is_refused(exporter):
    # No test input takes the other branch.
    module = Forward(lambda y: -y if (y[0, 0] - 0.123).abs() < 1e-6 else y)
    with pytest.raises(eran.InputError, match=r"another path|cannot export"):
        eran.load(module, torch.zeros(1, 3))


def test_an_export_that_is_not_the_module_is_refused(exporter):
    module = Forward(lambda y: y if torch.jit.is_tracing() or torch.compiler.is_compiling() else -y)
    with pytest.raises(eran.InputError, match="disagrees with its runtime"):
        eran.load(module, input_shape=(3,))


@pytest.mark.parametrize("ending", [lambda y: y.argmax(1), lambda y: (y, y.argmax(1))])
def test_a_label_gives_way_to_its_scores(exporter, ending):
    module = Forward(ending).double()
    model = load(module, input_shape=(3,))
    assert_agrees(model, lambda x: module.layer(torch.tensor(x).double()).detach().numpy(), (3,))


def test_a_missing_or_unfit_example_is_explained(exporter):
    with pytest.raises(eran.InputError, match="needs an example"):
        eran.load(nn.Linear(3, 2))
    with pytest.raises(eran.InputError, match=r"for an input of shape \[1, 5\]"):
        eran.load(nn.Linear(3, 2), torch.zeros(1, 5))
