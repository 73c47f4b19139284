"""Runs a flat graph on TensorFlow. Call this only once all its operations have been accepted."""

import numpy as np
import tensorflow as tf

from elina_ext.graph import Floats
from eran_driver._tensorflow import summary
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow import flat
from eran_driver.model import Runtime


def start(frozen: flat.Frozen, feed: flat.Node, shape: tuple[int, ...]) -> Runtime:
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

    try:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
        session = tf.compat.v1.Session(graph=graph)
        run(np.zeros((1, *shape)))
    except (tf.errors.OpError, ValueError) as error:
        raise Unsupported(f"TensorFlow cannot run it: {summary(error)}") from None
    return run
