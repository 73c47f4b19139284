"""Runs a flat graph on TensorFlow. Call this only once all its operations have been accepted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from elina_ext.graph import Floats
from eran_driver._tensorflow import summary
from eran_driver.loaders.build import Tap
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow import flat
from eran_driver.model import Runtime, Trace, Traced


def start(
    frozen: flat.Frozen, feed: flat.Node, shape: tuple[int, ...], taps: Mapping[flat.Output, Tap]
) -> Runtime:
    nodes = {node.name: node for node in frozen.nodes}
    names = {name: f"node{place}" for place, name in enumerate(nodes)}

    def reference(output: flat.Output) -> str:
        node, place = flat.origin(nodes, output)
        return f"{names[node.name]}:{place}"

    graph_def = tf.compat.v1.GraphDef()
    for node in frozen.nodes:
        if node.name in frozen.values:
            message = graph_def.node.add(name=names[node.name], op="Const")
            message.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(frozen.values[node.name]))
            message.attr["dtype"].type = message.attr["value"].tensor.dtype
        elif node.op not in (*flat.IDENTITIES, "NoOp"):
            inputs = list(map(reference, node.inputs))
            graph_def.node.add(
                name=names[node.name], op=node.op, input=inputs, attr=node.attributes
            )
    source, result = reference((feed.name, 0)), reference(frozen.output)

    def run(points: Floats) -> Floats:
        found = [session.run(result, {source: point.reshape(shape)}) for point in points]
        return np.reshape(found, (len(points), -1)).astype(np.float64)

    def trace(points: Floats) -> Trace:
        wanted = [result, *map(reference, taps)]
        return gathered([session.run(wanted, {source: x.reshape(shape)}) for x in points], taps)

    try:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
        session = tf.compat.v1.Session(graph=graph)
        run(np.zeros((1, *shape)))
    except (tf.errors.OpError, ValueError) as error:
        raise Unsupported(f"TensorFlow cannot run it: {summary(error)}") from None
    return Traced(run, trace)


def gathered(runs: Sequence[Sequence[Any]], taps: Mapping[flat.Output, Tap]) -> Trace:
    """Each run is the output at one point, and then the value of each tap."""
    outputs, *columns = zip(*runs, strict=True)
    pairs = zip(taps.values(), columns, strict=True)
    hidden = {tap.node: tap.neurons(column) for tap, column in pairs}
    return Trace(hidden, np.reshape(outputs, (len(runs), -1)).astype(np.float64))
