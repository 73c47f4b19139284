"""Tables of features, the choice of radius and scaling, and scikit-learn's conventions."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from eran_driver.bootstrap import CCNN, held_out, scaling
from eran_driver.errors import InputError
from tests.bootstrap.conftest import stripes
from tests.bootstrap.networks import conv_backbone

QUICK = {"replicates": 2, "workers": 1}


def logistic(count, strength, columns=6, seed=0):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, columns))
    return points, strength * points[:, 0] + random.logistic(size=count) > 0


@pytest.mark.filterwarnings("ignore:Estimator CCNN does not inherit")
def test_it_passes_the_estimator_checks():
    results = check_estimator(CCNN(**QUICK), on_skip=None)
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert {"check_classifiers_train", "check_estimators_unfitted"} <= passed


def test_a_grid_search_tunes_it_inside_a_pipeline():
    images, labels = stripes(45)
    pipeline = make_pipeline(FunctionTransformer(np.flip, kw_args={"axis": 2}), CCNN(**QUICK))
    grid = {"ccnn__radius": [0.01, 10], "ccnn__pool": [1]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(images, labels)
    assert search.best_params_["ccnn__radius"] == 10
    assert search.best_estimator_.score(*stripes(30, seed=1)) == 1


def test_a_model_with_a_backbone_can_be_pickled(tmp_path):
    images, labels = stripes(30)
    model = CCNN(backbone=conv_backbone(tmp_path / "net.onnx"), **QUICK).fit(images, labels)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.predict_interval(images), model.predict_interval(images))


def test_units_constant_columns_and_whole_numbers_change_nothing(tmp_path):
    points, labels = logistic(200, 2)
    points = np.rint(10 * points)
    expected = CCNN(**QUICK).fit(points, labels).predict_replicates(points)
    other = np.column_stack([points * [1e-5, 1e4, 1, 1, 1, 1] + [0, 0, 500, 0, 0, 0], [0.1] * 200])
    small = (points + 100).astype(np.uint8)

    for fitted, asked in [(other, other), (small, small * 1.0), (points, points.astype(int))]:
        CCNN(**QUICK).fit(fitted, labels).save(tmp_path / "model.npz")
        found = CCNN.load(tmp_path / "model.npz").predict_replicates(asked)
        assert found == pytest.approx(expected, abs=2e-3)


def test_columns_are_known_by_their_names(tmp_path):
    class Frame(list):
        def __init__(self, rows, columns):
            super().__init__(rows.tolist())
            self.columns = columns

    points, labels = logistic(50, 3, columns=2)
    CCNN(**QUICK).fit(Frame(points, ["a", "b"]), labels).save(tmp_path / "model.npz")
    model = CCNN.load(tmp_path / "model.npz")
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="their order differs"):
        model.predict(Frame(points, ["b", "a"]))


def test_whitening_evens_the_variances_and_folds_into_the_weights():
    random = np.random.default_rng(0)
    mixed = random.normal(size=(2, 3000, 3)) @ [[3, 2, 0], [0, 1, 0], [1, 0, 2]]
    plain = np.dstack([mixed, np.ones((2, 3000))]).astype(np.float32)
    white, weights = plain.copy(), random.normal(size=(2, 5, 4)).astype(np.float32)
    factors = scaling.basis("whitened", plain)

    scaling.change(white, factors)
    expected = np.einsum("pnm,pkm->nk", white, weights)
    scaling.change(weights, factors)

    before, after = (
        np.linalg.eigvalsh(np.cov(x[..., :3].reshape(-1, 3).T)) for x in (plain, white)
    )
    shrunk = before / (before + 0.1 * before.mean())
    assert after == pytest.approx(shrunk / shrunk.sum(), rel=0.01)
    assert np.einsum("pnm,pkm->nk", plain, weights) == pytest.approx(expected, abs=1e-4)


def test_the_radius_grows_with_the_signal_and_is_kept(tmp_path):
    settings = {"radius": "auto", "replicates": 0}
    noise, strong = (CCNN(**settings).fit(*logistic(400, s, columns=30)) for s in (0, 8))
    points, labels = logistic(4000, 8, columns=30, seed=1)

    def loss(model):
        return -np.log(model.predict_proba(points)[np.arange(4000), labels * 1]).mean()

    assert noise.radius_ == held_out.RADII[0]
    for factor in (1 / 4, 4):
        other = CCNN(radius=strong.radius_ * factor, replicates=0).fit(*logistic(400, 8, 30))
        assert loss(strong) < loss(other)
    strong.save(tmp_path / "model.npz")
    loaded = CCNN.load(tmp_path / "model.npz")
    assert (loaded.radius, loaded.radius_) == ("auto", strong.radius_)


def test_held_out_places_keep_the_classes_in_proportion():
    labels = np.repeat([0, 1, 2], [90, 10, 1])
    held = held_out.places(labels, np.random.default_rng(0)) < 0.2
    assert np.bincount(labels[held], minlength=3).tolist() == [18, 2, 0]
