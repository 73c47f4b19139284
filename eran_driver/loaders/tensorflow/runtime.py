"""Runs a flat graph on TensorFlow. Call this only once all its operations have been accepted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from elina_ext.graph import Floats
from eran_driver._tensorflow import summary
from eran_driver.loaders.build import Tap
from eran_driver.loaders.feeds import Feed
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow import flat
from eran_driver.model import Runtime, Trace, Traced


def start(
    frozen: flat.Frozen, feeds: Sequence[Feed], taps: Mapping[flat.Output, Tap], *, indexed: bool
) -> Runtime:
    """A model that is `indexed` by its inputs gives NaN where it fails."""
    blanks: list[Any] = []

    def at(point: Floats) -> Sequence[Any]:
        try:
            return runner({feed.name: feed.given(point) for feed in feeds})
        except tf.errors.InvalidArgumentError:
            if not blanks:
                raise
            return blanks

    def trace(points: Floats) -> Trace:
        outputs, *columns = zip(*map(at, points), strict=True)
        pairs = zip(taps.values(), columns, strict=True)
        hidden = {tap.node: tap.neurons(column) for tap, column in pairs}
        return Trace(hidden, np.reshape(outputs, (len(points), -1)).astype(np.float64))

    try:
        runner = frozen.runner([*taps]) if frozen.runner else _session(frozen, [*taps])
        first = at(np.zeros(feeds[-1].places.stop))
    except (tf.errors.OpError, ValueError) as error:
        raise Unsupported(f"TensorFlow cannot run it: {summary(error)}") from None
    if indexed:
        blanks += [np.full(np.shape(value), np.nan) for value in first]
    return Traced(lambda points: trace(points).outputs, trace)


def _session(frozen: flat.Frozen, results: Sequence[flat.Output]) -> flat.Runner:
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
        elif node.op == "ResourceGather":  # Its variable has become a constant.
            kinds = {"Tparams": node.attributes["dtype"], "Tindices": node.attributes["Tindices"]}
            inputs = list(map(reference, node.inputs))
            graph_def.node.add(name=names[node.name], op="Gather", input=inputs, attr=kinds)
        elif node.op not in (*flat.IDENTITIES, "NoOp"):
            inputs = list(map(reference, node.inputs))
            graph_def.node.add(
                name=names[node.name], op=node.op, input=inputs, attr=node.attributes
            )
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    session = tf.compat.v1.Session(graph=graph)
    wanted = list(map(reference, [frozen.output, *results]))

    def run(given: Mapping[str, Any]) -> Any:
        return session.run(wanted, {f"{names[n]}:0": x for n, x in given.items() if n in names})

    return run
