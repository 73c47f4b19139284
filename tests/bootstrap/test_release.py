"""run_v1 holds a config, its data, and what release 72cec27 wrote for them."""

import json

import numpy as np
import pytest

from eran_driver.bootstrap import CCNN
from eran_driver.cli import main
from tests.bootstrap.conftest import ROOT, stripes

RUN = ROOT / "tests/data/bootstrap/run_v1"
WRITTEN = np.loadtxt(RUN / "intervals.csv", delimiter=",", skiprows=1)


def test_its_model_gives_the_same_intervals(tmp_path):
    CCNN.load(RUN / "model.npz").save(tmp_path / "again.npz")
    for path in (RUN / "model.npz", tmp_path / "again.npz"):
        model = CCNN.load(path)
        lower, upper = model.predict_interval(np.load(RUN / "test.npz")["x"])
        assert lower == pytest.approx(WRITTEN[:, 4::3], abs=1e-5)
        assert upper == pytest.approx(WRITTEN[:, 5::3], abs=1e-5)
        assert (model.kernel, model.radius, model.radius_) == ("fourier", 40, 40)
    assert (upper - lower).mean() > 0.01


def test_its_config_means_the_same(tmp_path):
    assert (
        main(["bootstrap", *map(str, (RUN / "config.toml", "--data", RUN, "--out", tmp_path))]) == 0
    )

    old, new = (json.loads((folder / "summary.json").read_text()) for folder in (RUN, tmp_path))
    headers = [(folder / "intervals.csv").read_text().split()[0] for folder in (RUN, tmp_path)]
    assert old.keys() <= new.keys() and headers[0] == headers[1]
    assert (new["kernel"], new["scaling"], new["radius"]) == ("fourier", "common", 40)
    # Another CPU's rounding may stop the solver a step sooner or later.
    found = np.loadtxt(tmp_path / "intervals.csv", delimiter=",", skiprows=1)
    assert found == pytest.approx(WRITTEN, abs=0.01)


def test_its_keywords_still_work():
    images, labels = stripes(30)
    model = CCNN(kernel="linear", replicates=0).fit(images=images, labels=labels)
    assert model.score(images=images, labels=labels) == 1
