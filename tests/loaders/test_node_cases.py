"""The onnx package's cases for each supported operator, with inputs frozen or free."""

import importlib
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as generated

from eran_driver.errors import InputError
from eran_driver.loaders import load
from tests.loaders.graphs import bounds_of, outputs_of

MODULES = """abs add averagepool batch_normalization celu clip concat conv depthtospace div dropout
    elu expand flatten gather gelu gemm globalaveragepool globalmaxpool hardsigmoid hardswish
    identity leakyrelu logsoftmax matmul max maxpool mean min mish mul neg pad prelu reducemax
    reducemean reducemin reducesum relu reshape selu sigmoid sign slice softmax softplus
    spacetodepth split squeeze sub sum swish tanh tile transpose unsqueeze
    convtranspose cumsum gatherelements gathernd resize reversesequence scatter scatterelements
    scatternd trilu upsample argmax argmin onehot xor where gru lstm rnn scan
    acos asin asinh atan attention ceil cos cosh einsum equal erf exp floor greater
    groupnormalization instance_normalization layernormalization less log lpnormalization pow
    reciprocal reducel1 reducel2 reduceprod reducesumsquare rmsnormalization round sin sinh
    softsign sqrt tan reduce_log_sum reduce_log_sum_exp"""
SEVERAL = """attention div einsum equal gemm greater groupnormalization instance_normalization
    layernormalization less matmul mul rmsnormalization where"""
"""These are also run with all their real inputs free."""

PERMITTED = [
    # (the cases, what their refusal must say)
    (r"", "its input '.*' has the type (b?float16|string|undefined)"),
    (r"(div|mean|pow_types)_u?int", "not supported on integers"),
    (r"negative_pads", "crops more than a whole axis"),
    (r"fullymasked|nan_robustness|structural_empty|rank4_mask", "hides a whole row"),
    (r"qk_matmul_bias_.d_mask_causal", "its output 4 is not supported"),
    (r"bfloat16", "the type bfloat16"),
    (r"training", "training mode|its output 2"),
    (r"with_argmax|dropout_.*mask", "its output 2 is not supported"),
    (r"to_empty|start_out_of_bounds", "its result is empty"),
    (r"pool_.*dilations_same", "onnxruntime and the standard pad a dilated pool differently"),
    (r"resize_.*(antialias|exclude_outside)", "(antialias|exclude_outside)=1 is not supported"),
    (r"scan_sum", "before opset 9"),
    (r"scan9_multi_state", "does not depend on its input"),
    (r"scatter.*_(mean|mul)", "reduction='m.*' is not supported"),
]
WRONG = "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
"""Its outputs count a window's overhang as padding, unlike onnxruntime and the other cases."""
UNDEFINED = {"test_l2normalization_axis_0"}
"""It holds a vector of zeros, on which nothing is claimed."""


def cases_of(module):
    """The cases of the operator itself, but for those whose input has no elements."""
    name = f"{generated.__name__}.{module}"
    before = len(generated._NodeTestCases)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        importlib.import_module(name)
    cases = [case for case in generated._NodeTestCases[before:] if "_expanded" not in case.name]
    cases = [case for case in cases if not case.name.endswith(WRONG)]
    return [case for case in cases if getattr(case.data_sets[0][0][0], "size", 1)]


def prepared(case, free):
    """Only the first input varies or, with `free`, all that hold finite real numbers too."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    graph, (inputs, outputs) = model.graph, case.data_sets[0]
    entries, point = [entry for entry in graph.input if entry.name], []
    del graph.input[:]
    for entry, value in zip(entries, inputs, strict=True):
        if not point or (free and value.dtype.kind == "f" and np.isfinite(value).all()):
            graph.input.append(entry)
            point.append(value)
        else:
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), entry.name))
    ends = [entry for entry in graph.output if entry.name]
    if "layer_normalization" in case.name:  # The statistics, which only training reads.
        del graph.node[0].output[1:]
        ends, outputs = ends[:1], outputs[:1]
    if case.name.startswith("test_argmax"):  # As an output, it would be read as a label.
        graph.node.append(onnx.helper.make_node("Abs", [ends[0].name], ["place"]))
        ends[0].name = "place"
    del graph.output[:]
    graph.output.extend(ends)
    return model, point, outputs


def fault_in(case, free=False):
    source, parts, outputs = prepared(case, free)
    try:
        model = load(source)
    except InputError as error:
        permitted = (re.search(a, case.name) and re.search(b, str(error)) for a, b in PERMITTED)
        return None if any(permitted) else str(error)
    point = np.concatenate([np.ravel(part) for part in parts], dtype=np.float64)
    wanted = np.concatenate([np.ravel(part) for part in outputs])
    if not np.isfinite(point).all() or case.name in UNDEFINED:
        return None
    for got in (outputs_of(model, [point])[0], *bounds_of(model, point, point)):
        if got.shape != wanted.shape or not np.allclose(got, wanted, rtol=1e-3, atol=1e-4):
            return "wrong values"
    return None


@pytest.mark.parametrize("module", MODULES.split())
def test_node_cases_give_their_outputs_or_a_permitted_refusal(module):
    ways = (False, True) if module in SEVERAL.split() else (False,)
    faults = {(case.name, free): fault_in(case, free) for case in cases_of(module) for free in ways}
    assert faults
    assert {name: fault for name, fault in faults.items() if fault} == {}
