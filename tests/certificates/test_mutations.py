"""No certificate proves a query that has a counterexample, and an unsound engine is caught."""

import copy
import functools
import tempfile
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from onnx import numpy_helper

import eran_driver
from elina_ext.core import Network
from elina_ext.search import Search
from eran_check import certificate, point, reader
from eran_check.certificate import LEAF, Hints
from eran_driver.certify import writer
from eran_driver.certify.encoding import encode
from eran_driver.cli import main
from tests.certificates.support import below, dense, finding
from tests.driver.support import saved

SHAPES = {
    "pass": ("tanh", (10, 12, 3), 1.0),
    "neurons": ("relu", (10, 14, 14, 3), 0.01),
    "smooth neurons": ("elu", (10, 8, 8, 3), 0.01),
    "anchors": ("elu", (16, 12, 8, 3), 0.01),
    "inputs": ("elu", (2, 10, 10, 3), 0.002),
}
"""A network, and the room above its greatest output that calls for that kind of proof."""


@dataclass(frozen=True)
class Proved:
    model: object
    box: tuple
    level: float
    peak: np.ndarray
    """Where the first output is about greatest."""
    proof: certificate.Proof


def first_output(model, x):
    return eran_driver.load(model).evaluate([x])[0, 0]


@functools.cache
def proved(shape):
    activation, sizes, room = SHAPES[shape]
    model, box = dense(activation, sizes), (np.full(sizes[0], -0.5), np.full(sizes[0], 0.5))
    network, settings = eran_driver.load(model), eran_driver.Settings(complete=True, threads=1)
    most = network.bounds(*box, [[1, 0, 0]], replace(settings, complete=False, attack=True))
    (level,) = most.reached_upper
    peak = network.verify(*box, [[([-1, 0, 0], level - 1e-4)]], settings).counterexample
    plain_share = patch.object(writer, "_PLAIN_SHARE", 0 if shape == "anchors" else 1)
    with tempfile.TemporaryDirectory() as folder, plain_share:
        wanted = [[([-1, 0, 0], level + room)]]
        assert network.verify(*box, wanted, settings, certificate=folder).verdict == "verified"
        (proof,) = certificate.read(Path(folder, "0.cert"))
    return Proved(model, box, level + room, peak, proof)


def tree_of(proof):
    return proof.boxes or next((one.tree for one in proof.branchings), None)


def with_tree(proof, tree):
    if proof.boxes:
        return replace(proof, boxes=tree)
    return replace(proof, branchings=[replace(proof.branchings[0], tree=tree)])


def changed(part, names, change):
    """Applies the change to each array of a proof that has one of the names."""
    if isinstance(part, list):
        return [changed(one, names, change) for one in part]
    if not is_dataclass(part):
        return part
    made = {field.name: changed(getattr(part, field.name), names, change) for field in fields(part)}
    return type(part)(
        **made | {n: change(made[n].astype(float)) for n in names if made.get(n) is not None}
    )


def mutants(proof, random):
    yield proof
    for size in (1e-3, 0.3, 1e3):

        def shaken(values, size=size):
            return values + size * random.normal(size=values.shape)

        yield changed(proof, ["slopes", "multipliers"], shaken)
        yield changed(proof, ["weights"], lambda values: np.abs(shaken(values)))
        yield changed(proof, ["anchors", "openings"], shaken)
    yield changed(proof, ["anchors"], lambda values: values * 3)
    yield changed(proof, ["openings"], lambda values: values * 3)
    yield changed(proof, ["openings"], np.negative)
    yield changed(proof, ["weights", "multipliers"], np.zeros_like)
    yield changed(proof, ["weights", "multipliers"], np.negative)
    yield changed(proof, ["weights", "multipliers"], lambda values: values * 1e-38)
    yield changed(proof, ["weights", "multipliers"], lambda values: values * 1e25)
    yield changed(proof, ["signs"], np.negative)
    yield changed(proof, ["units", "neurons", "anchored"], random.permutation)
    yield replace(proof, branchings=[], boxes=None)
    if (tree := tree_of(proof)) is None:
        return
    # Both halves of a split share its point, so moving that is the nearest thing to a gap.
    yield changed(proof, ["points"], lambda values: values + random.normal(size=values.shape) / 9)
    yield changed(proof, ["points"], lambda values: random.choice([-99.0, 99.0], values.shape))
    fewer = Hints(tree.hints.weights[:-1], tree.hints.units, tree.hints.multipliers[:-1])
    yield with_tree(proof, certificate.Tree(tree.variables[:-1], tree.points[:-1], fewer))
    pruned = tree.variables[:-2].copy()
    pruned[tree.inner[-1]] = LEAF
    yield with_tree(proof, certificate.Tree(pruned, tree.points[:-2], fewer))


def false_queries(true, random):
    """Each is only just false, by another change, and comes with its counterexample."""
    value = first_output(true.model, true.peak)
    yield true.model, below(*true.box, value - 1e-9), true.peak
    yield true.model, below(*true.box, true.level, ((true.level + 1e-9) / value,)), true.peak

    def least(breaks):
        low, high = 0.0, 8.0
        for _ in range(16):
            middle = (low + high) / 2
            low, high = (low, middle) if breaks(middle) else (middle, high)
        return high

    network = eran_driver.load(true.model)
    moves = true.peak * random.uniform(0, 1, (200, len(true.peak)))
    wider = least(lambda t: network.evaluate(true.peak + t * moves)[:, 0].max() > true.level)
    points = true.peak + wider * moves
    worst = points[network.evaluate(points)[:, 0].argmax()]
    box = np.minimum(true.box[0], worst), np.maximum(true.box[1], worst)
    yield true.model, below(*box, true.level), worst

    def reweighted(step):
        model = copy.deepcopy(true.model)
        tensor = model.graph.initializer[-2]
        weights = numpy_helper.to_array(tensor) + np.float32(step * direction)
        tensor.CopyFrom(numpy_helper.from_array(weights, tensor.name))
        return model

    direction = random.normal(size=true.model.graph.initializer[-2].dims)
    gain = first_output(reweighted(1.0), true.peak) - value  # The output is linear in these.
    yield reweighted((true.level + 1e-5 - value) / gain), below(*true.box, true.level), true.peak


@pytest.mark.parametrize("shape", SHAPES)
def test_no_mutant_proves_a_false_query(shape):
    true, random = proved(shape), np.random.default_rng(0)
    assert finding(true.model, below(*true.box, true.level), encode([true.proof])) == "proved"
    assert (tree_of(true.proof) is None) == (shape == "pass")
    assert (true.proof.boxes is not None) == (shape == "inputs")
    assert true.proof.has_anchors == (shape == "anchors")
    for model, case, counterexample in false_queries(true, random):
        point.confirm(reader.read(model), case, counterexample)
        for mutant in mutants(true.proof, random):
            assert finding(model, case, encode([mutant])).startswith("refused")


@pytest.fixture
def false_flags(folder):
    """Asks for robustness where the attack finds a counterexample."""
    network, x = eran_driver.load(saved(dense("elu"))), np.full((1, 10), 0.5)
    labels = network.evaluate(x).argmax(axis=1)
    (found,) = network.verify_samples(x, labels, 0.5, eran_driver.Settings(attack=True))
    assert found.verdict == "unsafe"
    np.savez("data.npz", x=x, y=labels)
    return ["--netname", "net.onnx", "--data", "data.npz", "--epsilon", "0.5"]


def test_an_unsound_pass_is_caught(eran, false_flags, monkeypatch, capsys):
    honest = Network.bound_regions

    def boastful(*arguments, **keywords):
        found = honest(*arguments, **keywords)
        found.margins[...] = 1.0
        return found

    monkeypatch.setattr(Network, "bound_regions", boastful)
    assert eran(*false_flags, "--certificate", "proofs").verdicts == ["verified"]
    assert main(["check", "proofs", *false_flags]) == 1
    assert "sample 0: refused: violation" in capsys.readouterr().out


def test_an_unsound_search_loses_its_verdict(eran, false_flags, monkeypatch):
    honest = Search.run

    def boastful(*arguments, **keywords):
        found = honest(*arguments, **keywords | {"branch": False})
        return replace(found, proved=np.ones_like(found.proved))

    monkeypatch.setattr(Search, "run", boastful)
    flags = [*false_flags, "--domain", "refinepoly"]
    assert eran(*flags).verdicts == ["verified"]
    ran = eran(*flags, "--certificate", "proofs")
    assert ran.verdicts == ["unknown"] and "must be below 0" in ran.err
    assert not list(Path("proofs").iterdir())
