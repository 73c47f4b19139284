"""Threads, forks, stops, and the caller's floating-point environment."""

import ctypes
import ctypes.util
import os
import platform
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Analysis, Network, Options, Stop, Stopped
from tests.engine.graphs import random_box, random_graph
from tests.engine.variants import both_domains, every_variant


def large_graph():
    """Enough work that threads share out the rows of one query, and the points of a batch."""
    rng = np.random.default_rng(0)
    shape = {"input_grid": (12, 12, 8), "grid": (12, 12, 8), "pads": (1, 1)}
    nodes = [graph.Input((12, 12, 8))]
    for source in (0, 2):
        filters = rng.normal(size=(3, 3, 8, 8)) / 8
        nodes.append(graph.Conv(source=source, filters=filters, **shape))
        nodes.append(graph.Activation(source + 1, "Elu", (1.0,)))
    return [*nodes, graph.Dense(source=4, weights=rng.normal(size=(5, 1152)) / 30)]


def make_queries(nodes, widths, row_count=3):
    rng, sizes = np.random.default_rng(0), graph.sizes(nodes)
    lower, upper = np.stack([random_box(rng, sizes[0], width) for width in widths], axis=1)
    return lower, upper, rng.normal(size=(len(widths), row_count, sizes[-1]))


def answers(network, queries, options):
    found = network.bound(*queries, options=options)
    return np.hstack([found.margins, found.lower, found.upper]).tobytes()


@both_domains
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_threads_over_rows_change_no_bit(parallel, precision):
    nodes = large_graph()
    network, queries = Network(nodes), make_queries(nodes, ["narrow"], row_count=150)
    settings = {"parallel_lines": parallel, "precision": precision}

    assert len({answers(network, queries, Options(**settings, threads=t)) for t in (1, 2, 5)}) == 1


@pytest.mark.parametrize("weights", ["plain", "huge"])
@pytest.mark.parametrize("seed", range(15))
def test_a_query_gets_the_same_bits_alone_and_in_any_company(seed, weights):
    nodes = random_graph(seed, weights=weights)
    network = Network(nodes)
    queries = make_queries(nodes, ["wide", "narrow", "point", "wide", "tiny", "mixed", "narrow"])
    queries[1][0] += 1e300

    alone = [answers(network, [part[q : q + 1] for part in queries], Options()) for q in range(7)]

    for threads in (1, 2, 3, 1000):
        assert answers(network, queries, Options(threads=threads)) == b"".join(alone)


@every_variant
def test_threads_change_no_bit_of_a_gradient(variant):
    network, rng = Network(large_graph()), np.random.default_rng(0)
    points, rows = rng.normal(size=(50, network.inputs)), rng.normal(size=(50, network.outputs))

    one, three = (network.gradient(points, rows, Options(**variant, threads=t)) for t in (1, 3))

    assert np.array_equal(np.hstack(one), np.hstack(three))


def test_callers_may_share_a_network():
    nodes = random_graph(1, layers=6)
    network, queries = Network(nodes), make_queries(nodes, ["wide"] * 20)

    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: answers(network, queries, Options()), range(12)))

    assert found == {answers(network, queries, Options())}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_goes_on_with_its_parents_handles():
    nodes = large_graph()
    network, queries = Network(nodes), make_queries(nodes, ["narrow"])
    options = Options(threads=3)
    analysis, twin = (Analysis(network, queries[0][0], queries[1][0], options) for _ in range(2))
    expected = answers(network, queries, options), twin.bounds()[0].tobytes()
    analysis.bounds(2)

    if (child := os.fork()) == 0:
        same = False
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)
            analysis.bounds(2)
            same = (answers(network, queries, options), analysis.bounds()[0].tobytes()) == expected
        finally:
            os._exit(0 if same else 1)

    assert os.waitpid(child, 0)[1] == 0


def test_a_stop_ends_every_kind_of_call():
    nodes = random_graph(0)
    network, (lower, upper, rows) = Network(nodes), make_queries(nodes, ["wide"])
    requested = Stop()
    assert not requested.reached
    network.bound(lower, upper, options=Options(stop=requested))
    requested.request()

    for stop in (requested, Stop(0), Stop(-np.inf)):
        options = Options(stop=stop, threads=2)
        assert stop.reached
        with pytest.raises(Stopped):
            network.bound(lower, upper, rows, options=options)
        with pytest.raises(Stopped):
            network.evaluate(lower, options)
        with pytest.raises(Stopped):
            Analysis(network, lower[0], upper[0], options).bounds()


# The bits of MXCSR, which is the last field of glibc's fenv_t on x86-64.
FLAGS, DENORMALS_ARE_ZERO, FLUSH_TO_ZERO = 0x3F, 0x40, 0x8000
ENVIRONMENTS = {
    "downward": 0x2000,
    "upward": 0x4000,
    "toward zero": 0x6000,
    "flushing": DENORMALS_ARE_ZERO | FLUSH_TO_ZERO,
    "flags raised": FLAGS,
}
on_x86_linux = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="sets MXCSR through fenv_t"
)


@contextmanager
def environment(bits):
    """Sets these bits of MXCSR, and checks afterwards that no control bit has changed."""
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    saved, changed, found = ((ctypes.c_uint32 * 8)() for _ in range(3))
    libm.fegetenv(saved)
    changed[:] = saved
    changed[7] |= bits
    libm.fesetenv(changed)
    try:
        yield
    finally:
        libm.fegetenv(found)
        libm.fesetenv(saved)
    assert found[7] | FLAGS == changed[7] | FLAGS


@on_x86_linux
@pytest.mark.parametrize("name", ENVIRONMENTS)
@pytest.mark.parametrize("weights", ["plain", "underflowing"])
def test_the_callers_environment_is_kept_and_has_no_influence(name, weights):
    def everything(nodes, queries):
        network = Network(nodes)
        lower, upper, rows = queries
        analysis = Analysis(network, lower[0], upper[0], Options(precision="float32"))
        arrays = *analysis.linear(rows[0]), *network.gradient(lower, rows[:, 0])
        return answers(network, queries, Options(threads=2)), [a.tobytes() for a in arrays]

    for seed in range(12):
        nodes = random_graph(seed, weights=weights)
        queries = make_queries(nodes, ["wide", "point"])
        with environment(ENVIRONMENTS[name]):
            found = everything(nodes, queries)
        assert found == everything(nodes, queries)


@on_x86_linux
@pytest.mark.parametrize(
    "node",
    [
        graph.Dense(source=0, weights=np.ones((1, 1)), weight_error=-5e-324),
        graph.Dense(source=0, weights=np.ones((1, 1)), bias_error=np.array([-5e-324])),
        graph.Activation(0, "Clip", (5e-324, 0.0)),
    ],
    ids=["weight_error", "bias_error", "parameter"],
)
def test_a_caller_that_reads_subnormals_as_zero_gets_the_same_refusals(node):
    with environment(DENORMALS_ARE_ZERO), pytest.raises(ValueError, match="out of range"):
        Network([graph.Input((1, 1, 1)), node])
