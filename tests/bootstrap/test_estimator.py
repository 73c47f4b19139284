import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from eran_driver.bootstrap import CCNN, solver
from eran_driver.errors import InputError
from tests.bootstrap import coverage
from tests.bootstrap.conftest import ROOT, stripes

SMALL = {"patch_size": 3, "components": 8, "pool": 2, "radius": 5, "replicates": 4, "workers": 1}


@pytest.mark.parametrize("kernel", ["fourier", "nystroem", "linear"])
@pytest.mark.parametrize("shape", [(9, 8, 3), (7, 12)])
def test_it_learns_grey_and_colour_images_and_survives_a_file(kernel, shape, tmp_path):
    images, labels = stripes(90, shape)
    names = np.array(["low", "mid", "top"])
    model = CCNN(kernel=kernel, **SMALL).fit(images[:60], names[labels[:60]])
    model.save(tmp_path / "model")

    loaded = CCNN.load(tmp_path / "model")

    assert loaded.score(images[60:], names[labels[60:]]) >= 0.95
    assert loaded.get_params() == model.get_params() and loaded.gaps_.max() <= 1e-3
    assert np.array_equal(loaded.predict_interval(images), model.predict_interval(images))
    assert loaded.predict_proba(images[3:4] / 255) == pytest.approx(
        model.predict_proba(images)[3:4], abs=1e-5
    )


@pytest.mark.parametrize(("kernel", "components"), [("fourier", 3000), ("nystroem", 64)])
def test_features_follow_the_gaussian_kernel_of_whitened_patches(kernel, components):
    images, labels = stripes(4, (4, 4, 2), classes=2)
    settings = SMALL | {
        "pool": 1,
        "components": components,
        "replicates": 0,
        "gap": 1,
        "gamma": 0.5,
    }
    mapping = CCNN(kernel=kernel, **settings).fit(images, labels)._state().features
    found = mapping.transform(images)[..., :-1].transpose(1, 0, 2).reshape(16, -1)

    patches = sliding_window_view(images / 255, (3, 3), axis=(1, 2)).reshape(16, 18).copy()
    patches -= patches.mean(axis=1, keepdims=True)
    patches /= np.linalg.norm(patches, axis=1, keepdims=True) + 0.1
    metric = np.linalg.inv(np.cov(patches.T, bias=True) + 0.1 * np.eye(18)) / 2
    apart = patches[:, None] - patches
    centring = np.eye(16) - 1 / 16
    gram = centring @ np.exp(-0.5 * np.einsum("abi,ij,abj->ab", apart, metric, apart)) @ centring

    tolerance = 0.1 if kernel == "fourier" else 1e-3
    assert found @ found.T == pytest.approx(gram / np.trace(gram) * 16, abs=tolerance)


def test_warm_starts_reach_the_cold_intervals_in_fewer_steps(digits):
    """The gain grows with the sample, so the hundred digits are shifted to make 2,500."""
    shifts = [(down, right) for down in range(-2, 3) for right in range(-2, 3)]
    images = np.concatenate([np.roll(digits[0], shift, axis=(1, 2)) for shift in shifts])
    labels = np.tile(digits[1], len(shifts))
    settings = {"replicates": 4, "components": 16, "pool": 6, "radius": 20, "workers": 1}
    warm, cold = (CCNN(recipe=r, **settings).fit(images, labels) for r in ("warm", "cold"))

    ends = [np.array(model.predict_interval(images[-100:])) for model in (warm, cold)]

    assert warm.steps_[1:].sum() < 0.75 * cold.steps_[1:].sum()
    assert np.abs(ends[0] - ends[1]).mean() < 0.05 * np.diff(ends[1], axis=0).mean()


def test_intervals_cover_known_probabilities_and_shrink_with_the_root_of_n():
    small, large = coverage.measure(250, 3), coverage.measure(1000, 3)
    assert 0.85 <= (small[0] + large[0]) / 2 <= 0.98
    assert small[2] / large[2] == pytest.approx(2, rel=0.15)


def test_a_rare_class_gets_its_own_frequency():
    points = np.random.default_rng(0).normal(size=(1000, 2))
    model = CCNN(kernel="linear", replicates=0).fit(points, np.arange(1000) < 100)
    assert model.predict_proba(points).mean(axis=0) == pytest.approx([0.9, 0.1], abs=1e-3)


def test_results_depend_on_the_seed_and_not_on_the_workers():
    images, labels = stripes(30)
    one, many, other = (
        CCNN(**SMALL | change).fit(images, labels).predict_replicates(images)
        for change in ({}, {"workers": 3}, {"seed": 1})
    )
    assert np.array_equal(one, many) and not np.allclose(one, other)
    assert len(np.unique(one, axis=0)) == 4


def test_unlabelled_images_alone_settle_the_features():
    (first, labels), (second, _), (spare, _) = (stripes(30, seed=seed) for seed in range(3))
    a, b = (CCNN(**SMALL).fit(x, labels, unlabelled=spare)._state() for x in (first, second))
    assert np.array_equal(a.features.transform(first), b.features.transform(first))


def test_an_interrupted_fit_resumes_and_other_data_does_not(tmp_path, monkeypatch):
    images, labels = stripes(30)
    expected = CCNN(**SMALL).fit(images, labels).predict_replicates(images)

    def interrupt(stage, done, total):
        if (stage, done) == ("fits", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        CCNN(**SMALL).fit(images, labels, checkpoints=tmp_path, progress=interrupt)
    solves, solve = [], solver.Problem.solve
    monkeypatch.setattr(solver.Problem, "solve", lambda *args: solves.append(1) or solve(*args))

    resumed = CCNN(**SMALL).fit(images, labels, checkpoints=tmp_path)
    assert np.array_equal(resumed.predict_replicates(images), expected) and len(solves) <= 2
    solves.clear()
    CCNN(**SMALL).fit(images, labels[::-1], checkpoints=tmp_path)
    assert len(solves) == 5


def test_a_fit_that_stops_short_says_so():
    with pytest.warns(UserWarning, match="5 fit.* max_steps = 1"):
        assert CCNN(max_steps=1, **SMALL).fit(*stripes(30)).gaps_.min() > 1e-3


def test_set_params_leaves_a_fitted_model_alone():
    images, labels = stripes(30)
    model = CCNN(**SMALL).fit(images, labels)
    before = model.predict_proba(images)
    assert np.array_equal(model.set_params(pool=1).predict_proba(images), before)
    assert CCNN(**model.get_params()).pool == 1


IMAGES, LABELS = stripes(12)


@pytest.mark.parametrize(
    ("settings", "images", "labels", "message"),
    [
        ({}, np.where(np.arange(12)[:, None, None, None] == 7, np.nan, IMAGES), LABELS, "NaN.* 7 "),
        ({}, IMAGES * np.int32(2), LABELS, "pixels lie in 0 to 255"),
        ({}, IMAGES, LABELS * 0, "absent"),
        ({}, IMAGES, LABELS[1:], "each of the 12 images"),
        ({}, IMAGES, LABELS / 2, "NaN or fractions"),
        ({}, IMAGES * 0, LABELS, "do not vary"),
        ({"kernel": "fourier"}, IMAGES.reshape(12, -1), LABELS, "does not fit"),
        ({"components": 10**10}, IMAGES, LABELS, "GiB of memory"),
        ({"radius": float("nan")}, IMAGES, LABELS, "radius is nan"),
        ({"kernel": "rbf"}, IMAGES, LABELS, "choose one of"),
        ({"backbone": "absent.onnx"}, IMAGES, LABELS, "absent.onnx: cannot be read"),
    ],
)
def test_bad_input_is_refused(settings, images, labels, message):
    with pytest.raises(InputError, match=message):
        CCNN(**SMALL | settings).fit(images, labels)


def test_bad_questions_are_refused():
    with pytest.raises(InputError, match="not fitted"):
        CCNN().predict(IMAGES)
    model = CCNN(**SMALL).fit(IMAGES, LABELS)
    with pytest.raises(InputError, match="training images have"):
        model.predict(IMAGES[:, 1:])
    with pytest.raises(InputError, match=r"such as 0\.95"):
        model.predict_interval(IMAGES, 95)
    with pytest.raises(InputError, match="need a backbone"):
        model.prove(IMAGES, LABELS, 0.01)
    with pytest.raises(InputError, match="no replicates"):
        model.set_params(replicates=0).fit(IMAGES, LABELS).predict_interval(IMAGES)


@pytest.mark.parametrize("name", ["fourier", "nystroem", "backbone"])
def test_version_1_files_predict_as_they_did(name):
    folder = ROOT / "tests/data/bootstrap"
    with np.load(folder / "predictions_v1.npz") as stored:
        found = CCNN.load(folder / f"{name}_v1.npz").predict_replicates(stored["images"])
        assert found == pytest.approx(stored[name], abs=1e-5)


def test_foreign_damaged_and_newer_files_are_refused(tmp_path):
    source, path = ROOT / "tests/data/bootstrap/fourier_v1.npz", tmp_path / "model.npz"
    arrays = dict(np.load(source))
    newer = json.dumps(json.loads(str(arrays["header"])) | {"version": 2})
    for change, message in [
        ({"header": newer}, "format version 2"),
        ({"classes": np.array([print, 1, 2], object)}, "not a whole file"),
        ({"weights": arrays["weights"][:, 1:]}, "not a whole file"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match=message):
            CCNN.load(path)
    path.write_bytes(source.read_bytes()[:500])
    with pytest.raises(InputError, match="not a whole file"):
        CCNN.load(path)


def test_the_verifier_does_not_import_it_and_it_imports_no_extra():
    code = """if True:
        import sys, eran_driver.api, eran_driver.cli.run
        assert "eran_driver.bootstrap" not in sys.modules
        import eran_driver.bootstrap.cli
        assert not {"keras", "tensorflow", "scipy", "matplotlib"} & sys.modules.keys()
    """
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
