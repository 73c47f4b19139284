import sys
from types import SimpleNamespace

import pytest

from tests.bench.support import ELU, NETS, bench, write_config


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes longer than the small runs do."""
    monkeypatch.setitem(sys.modules, "matplotlib", None)


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    """An undisturbed local run of 26 tasks, with which other runs are compared."""
    folder = tmp_path_factory.mktemp("sweep")
    config = write_config(
        folder,
        dataset="mnist",
        from_test=3,
        num_tests=12,
        networks=[ELU, NETS / "mnist_5x100_relu.onnx"],
        domains=["deeppoly", "deepzono"],
        raw="radii = { from = 0.01, to = 0.06, step = 0.01 }",
    )
    status, results = bench(config, folder / "out", "--junit", folder / "junit.xml")
    assert status == 0
    return SimpleNamespace(config=config, out=folder / "out", results=results)
