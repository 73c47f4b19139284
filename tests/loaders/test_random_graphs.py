import os

import pytest

from tests.loaders.graphs import agrees
from tests.loaders.random_graphs import RandomGraph

COUNT = int(os.environ.get("ERAN_RANDOM_GRAPHS", "250"))


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_graph_agrees_with_onnxruntime(seed):
    agrees(RandomGraph(seed).build(), radius=[0.01, 0.3][seed % 2], seed=seed)
