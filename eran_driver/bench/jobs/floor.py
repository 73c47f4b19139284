"""The floor: textbook DeepPoly's multiply-adds, at the rate of one large float32 product."""

import time
import timeit
from collections.abc import Sequence

import numpy as np

from elina_ext import graph

SIDE = 1024


def multiply_adds(nodes: Sequence[graph.Node]) -> int | None:
    """For one image, or None unless the network is a chain of dense layers.

    Two rows for each hidden neuron, and one for each rival class, pass through all earlier layers.
    """
    if any(isinstance(node, graph.Conv | graph.Sum | graph.Max) for node in nodes):
        return None
    layers = [node.weights for node in nodes if isinstance(node, graph.Dense)]
    total = earlier = 0
    for weights in layers:
        total += earlier * (len(weights) - 1 if weights is layers[-1] else 2 * len(weights))
        earlier += weights.size
    return total or None


def seconds_for(count: int) -> float:
    """CPU seconds at the best rate seen. BLAS must be on one thread, as it is in a worker."""
    left, product = np.ones((SIDE, SIDE), np.float32), np.zeros((SIDE, SIDE), np.float32)
    timer = timeit.Timer(lambda: np.matmul(left, left, out=product), timer=time.process_time)
    return min(timer.repeat(repeat=2, number=4)) / 4 * count / SIDE**3
