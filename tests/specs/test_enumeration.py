"""Boxes in which only indices vary are decided point by point."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

from eran_driver.loaders import load
from eran_driver.specs.form import Box, Case, Property
from eran_driver.verify import enumeration, regions
from eran_driver.verify.sets import BoxSet
from eran_driver.verify.settings import Settings
from tests.loaders.graphs import Graph, runner

WORDS = 13
LOWER, UPPER = np.array([0, 2.5, 0.25]), np.array([WORDS - 1, WORDS - 0.5, 0.25])
POINTS = np.array([(i, j + 0.5, 0.25) for i, j in itertools.product(range(WORDS), range(2, WORDS))])


def embedded(seed):
    g = Graph([3], seed=seed)
    words = g.Gather(g.random(WORDS, 6), g.Cast(g.Slice("x", [0], [2]), to=TensorProto.INT64))
    scaled = g.Mul(g.Reshape(words, [1, 12]), g.Slice("x", [2], [3]))
    return g.model(g.dense(g.Tanh(g.dense(scaled, 12, 16)), 16, 1))


def above(least, source, **settings):
    case = Case(Box.exact(LOWER, UPPER), Property.of_matrix(np.ones((1, 1)), [-least], [[0]]))
    return regions.verify_case(load(source), case, Settings(complete=True, threads=1, **settings))


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize("seed", range(4))
def test_the_one_worst_point_decides(seed, arithmetic):
    source = embedded(seed)
    values = runner(source)(POINTS)[:, 0]
    least, second = np.sort(values)[:2]
    proved = above(least - 1e-3, source, arithmetic=arithmetic)
    assert proved.verdict == "verified" and 0 < proved.margin < 1.01e-3
    broken = above((least + second) / 2, source, arithmetic=arithmetic)
    assert broken.verdict == "unsafe"
    assert (np.trunc(broken.counterexample) == np.trunc(POINTS[values.argmin()])).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_broken_point_is_never_proved_though_nobody_finds_it(seed, monkeypatch):
    monkeypatch.setattr(enumeration, "_CANDIDATES", 0)
    monkeypatch.setattr("eran_driver.verify.queries.confirm", lambda *_: None)
    source = embedded(seed)
    least, second = np.sort(runner(source)(POINTS)[:, 0])[:2]
    assert above((least + second) / 2, source, timeout=0.2).verdict == "unknown"


def test_a_real_input_that_varies_is_not_counted():
    model = load(embedded(0))
    assert enumeration.is_countable(BoxSet(Box.exact(LOWER, UPPER), model))
    assert not enumeration.is_countable(BoxSet(Box.exact(LOWER, UPPER + 1e-6), model))
