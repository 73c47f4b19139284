"""Bad arguments give status codes, and overflow gives infinite bounds."""

from dataclasses import replace

import numpy as np
import pytest
from elina_ext._engine import ffi, lib

from elina_ext import graph
from elina_ext.core import Analysis, Network, Options, Stop
from elina_ext.regions import Region
from tests.engine.variants import both_domains, every_variant

INPUT = graph.Input((2, 2, 2))
DENSE = graph.Dense(source=0, weights=np.ones((2, 8)))
CONV = graph.Conv(source=0, filters=np.ones((2, 2, 2, 3)), input_grid=(2, 2, 2), grid=(1, 1, 3))
PATTERN = {"source": 0, "grid": (1, 1, 2), "starts": np.arange(3), "columns": np.array([0, 7])}
SPARSE, MAX = graph.Sparse(weights=np.ones(2), **PATTERN), graph.Max(**PATTERN)
PRODUCT = graph.Product(
    left=0,
    right=1,
    left_entries=np.arange(4).reshape(1, 2, 2),
    right_entries=np.arange(2).reshape(1, 2, 1),
    grid=(1, 1, 2),
)
ZEROS, ONES = np.zeros(8), np.ones(8)

BAD_NODES = {
    "a second input": INPUT,
    "a later source": replace(DENSE, source=9),
    "a negative source": replace(DENSE, source=-1),
    "too few columns": replace(DENSE, weights=np.ones((2, 7))),
    "no neurons": replace(DENSE, weights=np.ones((0, 8))),
    "a NaN weight": replace(DENSE, weights=np.full((2, 8), np.nan)),
    "an infinite bias": replace(DENSE, bias=np.array([0, np.inf])),
    "a short bias": replace(DENSE, bias=np.zeros(1)),
    "a negative bias error": replace(DENSE, bias_error=np.array([0, -1.0])),
    "a NaN bias error": replace(DENSE, bias_error=np.array([0, np.nan])),
    "a negative weight error": replace(DENSE, weight_error=-1.0),
    "a NaN weight error": replace(DENSE, weight_error=np.nan),
    "another input grid": replace(CONV, input_grid=(3, 2, 2)),
    "an infinite filter": replace(CONV, filters=CONV.filters * np.inf),
    "an empty filter": replace(CONV, filters=np.ones((0, 2, 2, 3))),
    "no stride": replace(CONV, strides=(1, 0)),
    "no dilation": replace(CONV, dilations=(0, 1)),
    "a negative pad": replace(CONV, pads=(-1, 0)),
    "a pad that wraps round": replace(CONV, pads=(2**64 - 1, 0)),
    "no groups": replace(CONV, groups=0),
    "uneven groups": replace(CONV, filters=np.ones((2, 2, 1, 3)), groups=2),
    "a grid that wraps round": replace(CONV, grid=(2**32, 2**32, 3)),
    "a column past the end": replace(SPARSE, columns=np.array([0, 8])),
    "a column that wraps round": replace(SPARSE, columns=np.array([0, 2**32])),
    "a negative column": replace(SPARSE, columns=np.array([0, -1])),
    "a fractional column": replace(SPARSE, columns=np.array([0, 1.5])),
    "falling starts": replace(SPARSE, starts=np.array([0, 5, 2])),
    "a late start": replace(SPARSE, starts=np.array([1, 1, 2])),
    "a NaN entry": replace(SPARSE, weights=np.array([1, np.nan])),
    "an empty window": replace(MAX, starts=np.array([0, 0, 2])),
    "a sum of two sizes": graph.Sum(0, 1),
    "a sum with itself": graph.Sum(0, 6),
    "a factor past the end": replace(PRODUCT, right_entries=PRODUCT.right_entries + 1),
    "factors that do not fit": replace(PRODUCT, right_entries=np.zeros((1, 3, 1), np.intp)),
    "a product of another size": replace(PRODUCT, grid=(1, 1, 3)),
    "uneven runs": graph.LogSoftmax(0, 3),
    "empty runs": graph.Probabilities(0, 0),
    "reversed limits": replace(DENSE, limits=(1.0, 0.0)),
    "a NaN limit": replace(DENSE, limits=(np.nan, 0.0)),
    "an unknown activation": graph.Activation(0, "Gompertz"),
    "a missing parameter": graph.Activation(0, "Elu"),
    "a spare parameter": graph.Activation(0, "Relu", (1.0,)),
    "one bad parameter": graph.Activation(0, "Elu", np.array([[1.0]] * 7 + [[np.nan]])),
}


@pytest.mark.parametrize("fault", BAD_NODES)
def test_a_bad_node_is_refused(fault):
    good = [INPUT, DENSE, CONV, SPARSE, MAX, PRODUCT]
    assert Network(good).sizes == [8, 2, 3, 2, 2, 2]

    with pytest.raises(ValueError):
        Network([*good, BAD_NODES[fault]])


BAD_CALLS = {
    "no nodes": lambda _: Network([]),
    "an empty input": lambda _: Network([graph.Input((1, 0, 1))]),
    "a vast input": lambda _: Network([graph.Input((2**28, 2**28, 2**8 + 1))]),
    "a reversed box": lambda net: net.bound([ONES], [ZEROS]),
    "a NaN box": lambda net: net.bound([ZEROS, ZEROS], [ONES, ONES * np.nan]),
    "a box at infinity": lambda net: net.bound([ONES * np.inf], [ONES * np.inf]),
    "a box with no whole number": lambda _: Region.box([0.2], [0.8], [True]),
    "a negative slack": lambda _: Region.zonotope([0], [[1]], [-1]),
    "a NaN generator": lambda _: Region.zonotope([0], [[np.nan]], [0]),
    "a part that sticks out": lambda _: Region.box([0], [1]).part([0], [2]),
    "a short box": lambda net: net.bound([ZEROS[1:]], [ONES[1:]]),
    "a NaN row": lambda net: net.bound([ZEROS], [ONES], [[[1, np.nan]]]),
    "an infinite offset": lambda net: net.bound([ZEROS], [ONES], [[[1, 1]]], [[np.inf]]),
    "an unknown kernel": lambda net: net.evaluate([ONES], Options(kernel="abacus")),
    "an unknown precision": lambda net: net.evaluate([ONES], Options(precision="float16")),
    "negative threads": lambda net: net.evaluate([ONES], Options(threads=-1)),
    "a reversed analysis": lambda net: Analysis(net, ONES, ZEROS),
    "a NaN row to minimise": lambda net: Analysis(net, ZEROS, ONES).minimise([[np.nan, 1]]),
    "an infinite linear row": lambda net: Analysis(net, ZEROS, ONES).linear([[np.inf, 1]]),
    "a later target": lambda net: Analysis(net, ZEROS, ONES).linear([ONES], node=0, target=1),
    "a NaN time": lambda _: Stop(np.nan),
}


@pytest.mark.parametrize("fault", BAD_CALLS)
def test_a_bad_call_is_refused(fault):
    with pytest.raises(ValueError):
        BAD_CALLS[fault](Network([INPUT, DENSE]))


FAMILIES = ("el_network_", "el_region_", "el_analysis_", "el_stop_", "el_search_")


@pytest.mark.parametrize(
    "name",
    [name for name in dir(lib) if name.startswith(FAMILIES)] + ["el_bound", "el_evaluate"],
)
def test_null_pointers_are_refused_or_ignored(name):
    call = getattr(lib, name)
    kind = ffi.typeof(call)
    zeros = {"pointer": ffi.NULL, "struct": ()}

    result = call(*(zeros.get(argument.kind, 0) for argument in kind.args))

    expected = {"el_status": lib.EL_ERROR_ARGUMENT, "void": None}
    assert result == expected.get(kind.result.cname, zeros.get(kind.result.kind, 0))


def test_no_queries_and_no_rows_are_no_fault():
    network = Network([INPUT, DENSE])
    nothing = np.empty((0, 8))

    assert network.bound(nothing, nothing).lower.shape == network.evaluate(nothing).shape == (0, 2)
    assert Analysis(network, ZEROS, ONES).minimise(np.empty((0, 2))).shape == (0,)


@every_variant
@both_domains
@pytest.mark.parametrize(
    ("weight", "lower", "upper", "name", "runtime"),
    [
        (1e300, 1e10, 2e10, "Relu", True),
        (-1e30, 1e10, 2e10, "Tanh", True),
        (0.0, -np.inf, np.inf, "Relu", True),
        (1.0, 1e30, 1e30, "Square", True),
        (1.0, -1.0, 1.0, "Log", False),
        (1.0, -1.0, 1.0, "Sqrt", False),
        (1.0, -1.0, 1.0, "Reciprocal", False),
    ],
)
def test_nothing_is_claimed_where_a_node_may_have_no_value(
    variant, parallel, weight, lower, upper, name, runtime
):
    nodes = [INPUT, replace(DENSE, weights=DENSE.weights * weight), graph.Activation(1, name)]
    nodes.append(graph.Activation(2, "Tanh"))
    network = Network([*nodes, graph.Dense(source=3, weights=np.array([[1.0, -1.0]]))])
    box = ONES * lower, ONES * upper
    options = Options(**variant, parallel_lines=parallel, float32_runtime=runtime)

    found = network.bound(*([end] for end in box), [[[1.0], [0.0]]], options=options)
    slopes, cuts = Analysis(network, *box, options).linear([[1.0]])

    assert {*found.margins[0], *found.lower[0], *-found.upper[0], *cuts} == {-np.inf}
    assert np.isfinite(slopes).all()
    assert runtime or found.undefined[0] == 2


def test_what_overflows_in_float32_is_bounded_in_float64():
    network = Network([INPUT, replace(DENSE, weights=DENSE.weights * 1e38)])

    assert network.bound([ZEROS], [ONES]).upper[0] == pytest.approx([8e38, 8e38])


def test_plain_evaluation_passes_nan_on():
    network = Network([INPUT, graph.Activation(0, "Relu"), replace(MAX, source=1)])

    outputs = network.evaluate([[np.nan, *ONES[1:]], ONES])

    assert np.array_equal(outputs, [[np.nan, 1], [1, 1]], equal_nan=True)
