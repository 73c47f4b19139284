"""scikit-learn's exports, against scikit-learn and onnxruntime."""

import functools
import itertools
import warnings

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn import linear_model as linear
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from elina_ext.core import Options
from eran_driver.errors import InputError
from eran_driver.loaders import load
from tests.driver.conftest import eran, folder  # noqa: F401
from tests.driver.support import saved, written
from tests.loaders.graphs import Graph, bounds_of, outputs_of

FLOAT32 = Options(float32_runtime=True)
X = np.float32(np.random.default_rng(0).normal([3, 0, 2, -1], [1, 2, 0.5, 3], (60, 4)))
SUM = X @ [1, -0.5, 2, 0.3]
TWO = (np.median(SUM) < SUM) * 1
THREE = np.digitize(SUM, np.quantile(SUM, [1 / 3, 2 / 3]))
WORDS = np.array(["low", "mid", "high"])
SMALL = {"hidden_layer_sizes": (5,), "solver": "lbfgs", "max_iter": 30, "random_state": 0}
COLUMNS = ColumnTransformer([("a", pre.MinMaxScaler(), [2, 0]), ("b", "passthrough", [1])])
MODELS = {
    "logistic": (TWO, linear.LogisticRegression()),
    "multinomial": (WORDS[THREE], linear.LogisticRegression()),
    "svm": (3 + 4 * TWO, LinearSVC()),
    "ridge": (THREE + 1, pre.RobustScaler(), linear.RidgeClassifier()),
    "sgd": (TWO, linear.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0)),
    "binary mlp": (WORDS[TWO], pre.StandardScaler(), MLPClassifier(**SMALL)),
    "mlp": (THREE + 1, COLUMNS, MLPClassifier(activation="tanh", **SMALL)),
    "pca": (THREE, SimpleImputer(), PCA(3), linear.LogisticRegression()),
    "unit rows": (THREE, pre.Normalizer(), linear.LogisticRegression(C=100)),
    "regression": (SUM, pre.MaxAbsScaler(), linear.LinearRegression()),
    "two targets": (np.c_[SUM, X[:, 0]], linear.Ridge()),
    "mlp regression": (SUM, pre.StandardScaler(), MLPRegressor(**SMALL)),
    "shares": (SUM, pre.Normalizer("l1"), linear.LinearRegression()),
}
CLASSIFIERS = [name for name, (y, *_) in MODELS.items() if y.dtype.kind != "f"]


@functools.cache
def exported(name, dtype=np.float32):
    targets, *steps = MODELS[name]
    with warnings.catch_warnings(action="ignore"):
        fitted = (make_pipeline(*steps) if steps[1:] else steps[0]).fit(X, targets)
        return fitted, to_onnx(fitted, X[:1].astype(dtype))


def on_runtime(source, points):
    """The last output, as an array."""
    session = onnxruntime.InferenceSession(source.SerializeToString())
    found = session.run(None, {session.get_inputs()[0].name: np.float32(points)})[-1]
    if isinstance(found, list):
        found = [[row[key] for key in sorted(row)] for row in found]
    return np.reshape(found, (len(points), -1))


def corners(centre, radius):
    return np.float32(centre + radius * np.array([*itertools.product([-1, 0, 1], repeat=4)]))


@pytest.mark.parametrize("name", MODELS)
def test_bounds_hold_the_runtimes_values_tightly(name):
    source = exported(name)[1]
    model = load(source)
    assert not model.notes
    np.testing.assert_allclose(outputs_of(model, X.astype(float)), on_runtime(source, X), atol=2e-5)
    for centre in X[:5]:
        points = corners(centre, 0.01)
        box, theirs = (points.min(axis=0), points.max(axis=0)), on_runtime(source, points)
        found = model.network.bound(*np.float64(box)[:, None], options=FLOAT32)
        ends = found.lower, found.upper
        lower, upper = ends if model.tail is None else model.tail.enclose(*ends, True)[:2]
        assert (lower <= theirs).all() and (theirs <= upper).all()
        lower, upper = bounds_of(model, *box)
        assert (upper - lower).max() < 5 * np.ptp(theirs, axis=0).max() + 0.01


@pytest.mark.parametrize("output", [None, "label"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_verdict_is_about_the_label_that_scikit_learn_gives(eran, name, output):  # noqa: F811
    fitted, source = exported(name)
    labels = fitted.predict(X)
    rows = (f"{at},{','.join(map(repr, X[at].tolist()))},{y}\n" for at, y in enumerate(labels))
    data = written("table.csv", ",a,b,c,d,target\n" + "".join(rows))
    flags = ["--output_name", output] if output else []
    ran = eran("--netname", saved(source), "--data", data, "--epsilon", 0.08, "--attack", *flags)
    steady = [(fitted.predict(corners(x, 0.08)) == y).all() for x, y in zip(X, labels, strict=True)]
    assert {"verified", "unsafe"} <= set(ran.verdicts) <= {"verified", "unsafe", "unknown"}
    assert all(np.array(steady)[np.array(ran.verdicts) == "verified"])
    assert ran.verdicts.count("verified") >= 0.9 * sum(steady)
    assert not any(np.array(steady)[np.array(ran.verdicts) == "unsafe"])


@pytest.mark.parametrize("name", ["logistic", "multinomial", "binary mlp"])
def test_an_export_in_float64_is_read(name):
    fitted, source = exported(name, np.float64)
    model = load(source)
    assert model.classes == tuple(map(str, fitted.classes_))
    found = outputs_of(model, X.astype(float))
    np.testing.assert_allclose(found, fitted.predict_proba(X), atol=1e-5)


def of_ml(g, *outputs):
    """The graph's model, with the operators of ai.onnx.ml put in their domain."""
    model = g.model(*outputs)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    for node in model.graph.node:
        if node.op_type in ("Normalizer", "LinearClassifier", "ArrayFeatureExtractor", "Imputer"):
            node.domain = "ai.onnx.ml"
    return model


@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
@pytest.mark.parametrize(
    ("lower", "upper"),
    [([0, -1], [0.5, -1]), ([0, 0], [0.5, 0]), ([-1, -1], [1, 1]), ([-2, -4], [-1, -3])],
)
def test_a_normalizer_is_enclosed_where_its_divisor_is_zero_or_negative(norm, lower, upper):
    g = Graph([None, 2])
    source = of_ml(g, g.Normalizer("x", norm=norm))
    theirs = on_runtime(source, [*itertools.product(*np.linspace(lower, upper, 5).T)])
    low, high = bounds_of(load(source), lower, upper)
    assert (low <= theirs + 1e-6).all() and (theirs - 1e-6 <= high).all()  # Theirs are rounded.


def classifier(g, **changes):
    given = {"coefficients": [1.0, 2, 3, 4], "intercepts": [0.5, 1], "classlabels_ints": [0, 1]}
    return g.LinearClassifier("x", outputs=2, **given | changes)


def second_score(g):
    label, scores = classifier(g)
    return label, g.ArrayFeatureExtractor(scores, [1])


REFUSED = {
    "not known to be the greatest": lambda g: (g.ArgMax("x", axis=1), g.Neg("x")),
    "of its other outputs": second_score,
    "not the greatest of all": lambda g: [g.ArgMax("x")],
    "greatest of all its": lambda g: (g.ArgMax("x", axis=1), g.Softmax("x", axis=0)),
    "its output 1 is not supported": lambda g: [
        g.Add("x", g.Cast(classifier(g)[0], to=TensorProto.FLOAT))
    ],
    "names 3 classes": lambda g: classifier(g, classlabels_ints=[0, 1, 2]),
    "names repeat": lambda g: [g.Gather(np.array([7, 7]), g.ArgMax("x", axis=1))],
    "PROBIT": lambda g: classifier(g, post_transform="PROBIT"),
    "a row of coefficients for each": lambda g: classifier(g, intercepts=[1.0]),
    "where it replaces NaN": lambda g: [g.Imputer("x", imputed_value_floats=[1.0])],
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_could_be_misread_is_refused(message):
    g = Graph([1, 2])
    with pytest.raises(InputError, match=message):
        load(of_ml(g, *REFUSED[message](g)))


def test_a_tree_is_refused_by_name():
    with pytest.raises(InputError, match="TreeEnsembleClassifier"):
        load(to_onnx(DecisionTreeClassifier().fit(X, TWO), X[:1]))
