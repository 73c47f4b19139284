"""Transposed convolutions, resampling, volumes and constant positions, against onnxruntime."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.loaders import load
from tests.loaders.graphs import Graph, agrees, bounds_of, kinds, runner

DISPUTED = "onnxruntime and the standard"
TRANSFORMS = """half_pixel half_pixel_symmetric pytorch_half_pixel asymmetric align_corners
    tf_crop_and_resize""".split()  # noqa: SIM905
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


def holds(source):
    """False if it is refused as disputed. Else it agrees, and is tight at a point in float32."""
    try:
        model = agrees(source, radius=1, samples=4)
    except InputError as error:
        assert DISPUTED in str(error) or "output_shape is inconsistent" in str(error)
        return False
    point = np.float32(np.random.default_rng(0).normal(size=model.inputs)).astype(float)
    (theirs,) = runner(source)([point])
    lower, upper = bounds_of(model, point, point, float32_runtime=True)
    assert (lower <= theirs).all() and (theirs <= upper).all()
    assert (upper - lower).max() < 0.01 * max(np.abs(theirs).max(), 1)
    return True


def transposed(seed):
    rng = np.random.default_rng(seed)
    rank, groups = 1 + seed % 3, int(rng.integers(1, 3))

    def each(low, high):
        return rng.integers(low, high + 1, rank)

    lengths, kernel, strides, dilations = each(3, 4), each(1, 4), each(1, 3), each(1, 2)
    extra = rng.integers(0, strides)
    full = (lengths - 1) * strides + (kernel - 1) * dilations + 1 + extra
    how = {"strides": strides, "dilations": dilations, "output_padding": extra}
    how |= [
        {"pads": np.r_[rng.integers(0, full // 2 + 1), rng.integers(0, (full + 1) // 2)]},
        {"output_shape": full - each(-1, 2)},
        {"output_shape": full - each(0, 2), "auto_pad": "SAME_UPPER"},
        {"auto_pad": ("SAME_UPPER", "SAME_LOWER", "VALID")[rng.integers(3)]},
    ][seed % 4]
    how = {key: np.asarray(value).tolist() for key, value in how.items()}
    g = Graph([1 + seed % 2, 2 * groups, *lengths.tolist()], (20, 10)[seed % 5 == 0], seed)
    weights = g.random(2 * groups, 3, *kernel), g.random(3 * groups)
    return g.model(g.ConvTranspose("x", *weights, group=groups, **how))


def test_transposed_convolutions_of_any_window():
    assert sum(holds(transposed(seed)) for seed in range(60)) >= 40


def test_a_transposed_convolution_multiplies_by_no_inserted_zeros():
    g = Graph([1, 2, 5, 5])
    model = g.load(g.ConvTranspose("x", g.random(2, 3, 4, 4), strides=[2, 2], pads=[1] * 4))
    (layer,) = (node for node in model.nodes if hasattr(node, "filters"))
    assert layer.filters.size == 2 * 3 * 4 * 4 and layer.input_grid == (5, 5, 2)


@pytest.mark.parametrize("operator", ["Conv", "MaxPool", "AveragePool"])
@pytest.mark.parametrize("seed", range(6))
def test_windows_on_volumes(operator, seed):
    g = Graph([1 + seed % 2, 4, 5, 6, 5], seed=seed)
    how = {key: g.rng.integers(1, 3, 3).tolist() for key in ("strides", "dilations")}
    how |= {"kernel_shape": [2, 3, 2], "pads": g.rng.integers(0, 2, 6).tolist()}
    if seed == 0:
        how = {"kernel_shape": [2, 3, 2], "strides": [2, 2, 1], "auto_pad": "SAME_LOWER"}
    if operator == "Conv":
        assert holds(g.model(g.Conv("x", g.random(6, 2, 2, 3, 2), g.random(6), group=2, **how)))
    else:
        how |= {"count_include_pad": seed % 2} if operator == "AveragePool" else {}
        assert holds(g.model(getattr(g, operator)("x", ceil_mode=seed // 3, **how)))


def resized(seed, transform, mode):
    g = Graph([1, 2, 5, 6], 11 if transform == "tf_half_pixel_for_nn" else 19, seed)
    how = {"coordinate_transformation_mode": transform, "mode": mode, "extrapolation_value": 3.0}
    how |= {"nearest_mode": ROUNDINGS[seed // 2 % 4], "cubic_coeff_a": -0.25 * (1 + seed % 4)}
    none, crop = np.zeros(0), g.rng.uniform([-0.2, -0.2, 0.6, 0.6], [0.3, 0.3, 1.2, 1.2])
    if seed % 2 or transform == "tf_crop_and_resize":
        sizes = [1, 2, *g.rng.choice([1, 2, 3, 7, 10, 12, 13], 2)]
        return g.model(g.Resize("x", np.r_[0, 0, crop[:2], 1, 1, crop[2:]], none, sizes, **how))
    scales = [1, 1, *g.rng.choice([0.5, 0.7, 1.5, 2, 2.3, 3], 2)]
    return g.model(g.Resize("x", none, scales, **how))


@pytest.mark.parametrize(
    ("transform", "mode"),
    [
        *itertools.product(TRANSFORMS, ["nearest", "linear", "cubic"]),
        ("tf_half_pixel_for_nn", "nearest"),
    ],
)
def test_resizing_in_each_mode(transform, mode):
    count = 12 if mode == "nearest" else 4
    assert sum(holds(resized(seed, transform, mode)) for seed in range(count)) >= count // 2


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("opset", [7, 9, 10])
def test_the_older_operators(opset, mode):
    g, scales = Graph([1, 2, 3, 4], opset), [1.0, 1.0, 2.0, 2.5]
    if opset == 7:
        assert holds(g.model(g.Upsample("x", scales=scales, mode=mode)))
    else:
        assert holds(g.model((g.Upsample if opset == 9 else g.Resize)("x", scales, mode=mode)))


def test_interpolation_contains_its_exact_value():
    g = Graph([1, 1, 1, 4])
    how = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    point = np.array([1e6, -2e6, 3.0, 1e6])
    lower, upper = bounds_of(g.load(g.Resize("x", "", "", [1, 1, 1, 8], **how)), point, point)
    for pixel in range(7):
        left, share = divmod(Fraction(3 * pixel, 7), 1)
        exact = (1 - share) * int(point[left]) + share * int(point[left + 1])
        assert Fraction(lower[pixel]) <= exact <= Fraction(upper[pixel])


def test_float32_bounds_cover_the_rounding_of_far_coordinates():
    g = Graph([1, 1, 1, 3001])
    source = g.model(g.Resize("x", "", "", [1, 1, 1, 7001], mode="linear"))
    point = (-1.0) ** np.arange(3001)
    model, (theirs,) = load(source), runner(source)([point])
    assert (theirs > bounds_of(model, point, point)[1] + 1e-4).any()
    lower, upper = bounds_of(model, point, point, float32_runtime=True)
    assert (lower <= theirs).all() and (theirs <= upper).all()


ROWS = np.array([[0, 1], [2, -1], [1, 0]])
TWICE = np.array([[0, 1], [2, 1], [0, 1]])
ALONG = np.array([[[0, 1], [-1, 0]], [[2, 3], [1, 1]]])
POSITIONS = {
    "scatter": lambda g, x: g.ScatterND(x, ROWS, g.Relu(g.Gather("x", 1, axis=1))),
    "scatter constants": lambda g, x: g.ScatterND(x, ROWS, g.random(3, 2)),
    "scatter everything": lambda g, x: g.ScatterND(x, [[2], [0], [1]], g.Relu("x")),
    "scatter elements": lambda g, x: g.ScatterElements(x, ALONG, g.random(2, 2, 2), axis=1),
    **{
        f"scatter {how}": lambda g, x, how=how: g.ScatterND(x, TWICE, g.random(3, 2), reduction=how)
        for how in ("add", "max", "min")
    },
    "gather elements": lambda g, x: g.GatherElements(x, ALONG, axis=-2),
    "gather rows": lambda g, x: g.GatherND(x, ROWS),
    "gather in batches": lambda g, x: g.GatherND(x, ROWS[:, :, None], batch_dims=1),
    **{
        f"cumsum {a}{b}": lambda g, x, a=a, b=b: g.CumSum(x, a - 2, exclusive=a, reverse=b)
        for a, b in itertools.product((0, 1), repeat=2)
    },
    "upper": lambda g, x: g.Trilu(x),
    "lower": lambda g, x: g.Trilu(x, -1, upper=0),
    "reverse": lambda g, x: g.ReverseSequence(x, [4, 1, 3], batch_axis=0, time_axis=1),
}


@pytest.mark.parametrize("name", POSITIONS)
def test_constant_positions_of_neurons_and_of_constants(name):
    g = Graph([3, 4, 2])
    assert holds(g.model(g.Add(*(POSITIONS[name](g, x) for x in ("x", g.random(3, 4, 2))))))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda g: g.ScatterND("x", [[0], [0]], g.random(2, 1, 4, 6)), "one element twice"),
        (lambda g: g.Resize("x", "", [1, 1, 0.5, 0.5], mode="linear", antialias=1), "antialias"),
        (lambda g: g.Resize("x", "", [1, 1, 1.1, 1.1], mode="linear"), DISPUTED),
        (lambda g: g.Resize("x", "", g.Exp([0.0, 0, 1, 1])), "compute its input 3 differently"),
        (lambda g: g.Resize("x", "", "", [1, 1, 4, 10**5]), "past the limit"),
        (
            lambda g: g.ConvTranspose("x", g.random(1, 1, 2, 2), strides=[10**5] * 2),
            "past the limit",
        ),
    ],
)
def test_what_has_no_one_meaning_or_is_too_large_is_refused(make, cause):
    g = Graph([1, 1, 4, 6])
    with pytest.raises(InputError, match=cause):
        g.load(make(g))


def test_a_piece_of_a_join_reads_its_own_part():
    g = Graph([1, 3])
    joined = g.Concat(*(g.dense("x", 3, 2) for _ in range(20)), g.random(1, 2), axis=0)
    assert kinds(agrees(g.model(g.Relu(g.Gather(joined, 13))))) == ["Dense", "Relu"]
    agrees(g.model(g.Gather(joined, [20, 3]), g.Gather(joined, 20), joined))
