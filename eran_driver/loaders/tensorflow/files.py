"""Frozen graphs, checkpoints and SavedModel.

TensorFlow restores variables by running operations stored in the file, which can do anything.
Here those operations are only read, to learn which entry of the checkpoint goes where.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from eran_driver.loaders import limits
from eran_driver.loaders.choices import require_value
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow import flat
from eran_driver.loaders.tensorflow.flat import Frozen, Node, Output

_BOOKKEEPING = ("Assert", "Assign", "AssignVariableOp", "NoOp", "ScalarSummary", "HistogramSummary")
_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_QUESTIONS = ("VarIsInitializedOp", "IsVariableInitialized", "VariableShape")


def read_graph(path: Path, output: str | None) -> Frozen:
    frozen = _to_chosen(flat.flatten(_parse(path, tf.compat.v1.GraphDef())), output)
    for name in _variables(frozen):
        raise Unsupported(
            f"it is not frozen: the variable {name!r} has no value in it; "
            "freeze it, or give the .meta file or the SavedModel"
        )
    return frozen


def read_checkpoint(path: Path, output: str | None) -> Frozen:
    meta = _parse(path, tf.compat.v1.MetaGraphDef())
    nodes = flat.flatten(meta.graph_def)
    frozen = _to_chosen(nodes, output)
    state = tf.train.get_checkpoint_state(str(path.parent.resolve()))
    # The file often holds a path on the machine that trained it.
    newest = state.model_checkpoint_path.replace("\\", "/").split("/")[-1] if state else path.stem
    if newest != path.stem:
        note = f"the weights are those of {newest}, the newest that the file `checkpoint` names"
        frozen = dataclasses.replace(frozen, notes=(*frozen.notes, note))
    return _restored(frozen, nodes, meta.saver_def, path.parent / newest)


def read_saved_model(folder: Path, output: str | None) -> Frozen:
    graphs = _parse(folder / "saved_model.pb", SavedModel()).meta_graphs
    served = [graph for graph in graphs if "serve" in graph.meta_info_def.tags] or graphs
    if not served:
        raise Unsupported("the SavedModel holds no graph")
    meta = served[0]
    names = sorted(name for name in meta.signature_def if not name.startswith("__"))
    if "serving_default" not in names and len(names) != 1:
        raise Unsupported(
            f"its signatures are {', '.join(names) or 'none'}; export it with a serving_default"
        )
    signature = meta.signature_def[names[0] if len(names) == 1 else "serving_default"]
    outputs = signature.outputs
    if output is not None:
        require_value(output, sorted(outputs))
    elif len(outputs) != 1:
        raise Unsupported(
            f"it has {len(outputs)} outputs ({', '.join(sorted(outputs))}); "
            "choose one with --output_name"
        )
    nodes = flat.flatten(meta.graph_def)
    frozen = _to_output(nodes, flat.output_of(outputs[output or min(outputs)].name))
    keys = sorted(signature.inputs, key=_counted)
    ports = (nodes.get(flat.output_of(signature.inputs[key].name)[0]) for key in keys)
    frozen = dataclasses.replace(frozen, inputs=[port for port in ports if port is not None])
    _require_untouched(frozen, nodes, flat.needed(nodes, _init_ops(meta)), "its init op")
    return _restored(frozen, nodes, meta.saver_def, folder / "variables" / "variables")


def _counted(name: str) -> str:
    """A signature keeps no order. This sorts names so that x_9 comes before x_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _init_ops(meta: Any) -> list[str]:
    """What TensorFlow runs once it has restored a SavedModel's variables."""
    names = [entry.name for entry in meta.signature_def[_INIT_SIGNATURE].outputs.values()]
    for key in _INIT_COLLECTIONS:
        names += meta.collection_def[key].node_list.value
    return [flat.output_of(name)[0] for name in names]


def _require_untouched(
    frozen: Frozen, nodes: dict[str, Node], steps: Iterable[Node], what: str
) -> None:
    """Refuses steps that could change a variable which the output reads."""
    used = {_storage(nodes[name]): name for name in _variables(frozen)}
    for step in steps:
        if step.op in flat.IDENTITIES or not used:
            continue
        sources = [_variable_behind(nodes, source) for source in step.inputs]
        touched = [used[key] for key in map(_storage, filter(None, sources)) if key in used]
        calls = any(value.HasField("func") or value.list.func for value in step.attributes.values())
        if (touched and step.op not in _QUESTIONS) or calls:
            variable = f"the variable {touched[0]!r}" if touched else "a variable"
            raise Unsupported(
                f"{step.op} {step.name!r}: as a part of {what}, it may change {variable} from its "
                "value in the checkpoint; save the model with its final weights, and without that"
            )


def _variable_behind(nodes: dict[str, Node], output: Output) -> Node | None:
    """The variable that a reader of this result could write to. A value that was read is a copy."""
    node, place = nodes[output[0]], output[1]
    passing = {*flat.IDENTITIES, "Assign"} - {"ReadVariableOp"}
    while node.op in passing and place < len(node.inputs):
        node, place = nodes[node.inputs[place][0]], node.inputs[place][1]
    return node if node.op in flat.VARIABLES else None


def _storage(variable: Node) -> tuple[bytes, bytes]:
    """Nodes that agree in this are one variable."""
    container, shared = (variable.attributes[key].s for key in ("container", "shared_name"))
    return container, shared or variable.name.encode()


def _parse(path: Path, message: Any) -> Any:
    try:
        message.ParseFromString(limits.read_bytes(path))
    except DecodeError:
        raise Unsupported(
            f"not a binary {type(message).__name__}; it is cut short, text, or another format"
        ) from None
    return message


def _to_output(nodes: dict[str, Node], output: Output, *notes: str) -> Frozen:
    steps = flat.needed(nodes, [output[0]])
    used = {step.name for step in steps if step.op == "Placeholder"}
    return Frozen(
        steps, output, inputs=[nodes[name] for name in nodes if name in used], notes=notes
    )


def _to_chosen(nodes: dict[str, Node], output: str | None) -> Frozen:
    """`output` is a node's name, with or without the number of its result: `logits:0`."""
    if output is None:
        return _to_last_output(nodes)
    name, _, place = output.partition(":")
    require_value(name if place.isdigit() else output, nodes)
    return _to_output(nodes, flat.output_of(output))


def _to_last_output(nodes: dict[str, Node]) -> Frozen:
    """As in ERAN, the output is the last result computed from the input that nothing reads."""
    readers = defaultdict(list)
    for node in nodes.values():
        for name, _ in node.inputs if node.op not in _BOOKKEEPING else ():
            readers[name].append(node.name)
    waiting = [node.name for node in nodes.values() if _takes_numbers(node)]
    reached: set[str] = set()
    while waiting:
        fresh = set(readers[waiting.pop()]) - reached
        reached |= fresh
        waiting += fresh
    ends = [name for name in nodes if name in reached and not readers[name] and "//" not in name]
    if not ends:
        raise Unsupported("the graph computes nothing from a Placeholder of floats")
    last = nodes[ends[-1]]
    if last.op == "IdentityN" and len(last.inputs) > 1:
        raise Unsupported(f"it has {len(last.inputs)} outputs, at {last.name!r}; keep one")
    note = f"the graph has {len(ends)} outputs; the last, {last.name!r}, is analysed"
    return _to_output(nodes, (last.name, 0), *([note] if len(ends) > 1 else []))


def _takes_numbers(node: Node) -> bool:
    kind = getattr(node.attributes.get("dtype"), "type", None)
    return node.op == "Placeholder" and kind != tf.string.as_datatype_enum


def _variables(frozen: Frozen) -> list[str]:
    return [node.name for node in frozen.nodes if node.op in flat.VARIABLES]


def _restored(frozen: Frozen, nodes: dict[str, Node], saver: Any, prefix: Path) -> Frozen:
    variables = _variables(frozen)
    if not variables:
        return frozen
    if not Path(f"{prefix}.index").is_file():
        raise Unsupported(f"its weights are missing: {prefix}.index and .data-* must be there")
    restore = saver.restore_op_name
    keys = _keys(frozen, nodes, restore) if restore else {name: name for name in variables}
    try:
        reader = tf.train.load_checkpoint(str(prefix.resolve()))
        shapes, kinds = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
        for name in variables:
            key = keys.get(name)
            if key not in shapes or kinds[key] != nodes[name].attributes["dtype"].type:
                raise Unsupported(f"the checkpoint {prefix} has no fitting value for {name!r}")
        limits.require(
            sum(prod(shapes[keys[name]]) for name in variables), limits.WEIGHTS, "weights"
        )
        values = {name: np.asarray(reader.get_tensor(keys[name])) for name in variables}
    except (tf.errors.OpError, RuntimeError, IndexError, KeyError) as error:
        raise Unsupported(
            f"the checkpoint {prefix} cannot be read ({error}); copy it again"
        ) from None
    return dataclasses.replace(frozen, values=values)


def _keys(frozen: Frozen, nodes: dict[str, Node], restore: str) -> dict[str, str]:
    """For each variable that restoring would fill whole, its name in the checkpoint."""
    keys, steps = {}, {node.name: node for node in flat.needed(nodes, [flat.output_of(restore)[0]])}
    for node in list(steps.values()):
        if node.op not in ("Assign", "AssignVariableOp") or len(node.inputs) != 2:
            continue
        (variable, _), (source, place) = (flat.origin(nodes, one) for one in node.inputs)
        if source.op == "RestoreV2" and len(source.inputs) == 3:
            names, slices = (_strings(flat.origin(nodes, one)[0]) for one in source.inputs[1:])
            whole = place < len(names) == len(slices) and not slices[place]
            if whole and variable.name not in keys:
                keys[variable.name] = names[place].decode(errors="replace")
                del steps[node.name]
    _require_untouched(frozen, nodes, steps.values(), "restoring it")
    return keys


def _strings(node: Node) -> list[bytes]:
    """A constant's strings. The last stored one stands for all that follow it."""
    if "value" not in node.attributes:
        return []
    tensor = node.attributes["value"].tensor
    count = prod(axis.size for axis in tensor.tensor_shape.dim)
    limits.require(count, limits.NODES, "variables")
    stored = list(tensor.string_val) or [b""]
    return stored + stored[-1:] * (count - len(stored))
