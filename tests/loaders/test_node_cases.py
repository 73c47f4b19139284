"""The onnx package's cases for each supported operator, with all inputs but the first frozen."""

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
    scatternd trilu upsample gru lstm rnn scan
    acos asin asinh atan attention ceil cos cosh einsum equal erf exp floor greater greater_equal
    groupnormalization instancenorm layernormalization less less_equal log lpnormalization pow
    reciprocal reducel1 reducel2 reduceprod reducesumsquare rmsnormalization round sin sinh
    softsign sqrt tan"""

PERMITTED = [
    # (the cases, what their refusal must say)
    (r"", "its input '.*' has the type (u?int|bool|b?float16|undefined)"),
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


def frozen(case):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    inputs, outputs = case.data_sets[0]
    for entry, value in list(zip(model.graph.input, inputs, strict=True))[1:]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), entry.name))
    del model.graph.input[1:]
    return model, inputs[0], outputs


def fault_in(case):
    source, point, outputs = frozen(case)
    try:
        model = load(source)
    except InputError as error:
        permitted = (re.search(a, case.name) and re.search(b, str(error)) for a, b in PERMITTED)
        return None if any(permitted) else str(error)
    point = point.ravel().astype(np.float64)
    wanted = np.concatenate([np.ravel(part) for part in outputs])
    if not np.isfinite(point).all():
        return None
    for got in (outputs_of(model, [point])[0], *bounds_of(model, point, point)):
        if got.shape != wanted.shape or not np.allclose(got, wanted, rtol=1e-3, atol=1e-4):
            return "wrong values"
    return None


@pytest.mark.parametrize("module", MODULES.split())
def test_node_cases_give_their_outputs_or_a_permitted_refusal(module):
    faults = {case.name: fault_in(case) for case in cases_of(module)}
    assert faults
    assert {name: fault for name, fault in faults.items() if fault} == {}
