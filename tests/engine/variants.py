"""The ways to run the engine: each kernel in each precision."""

import pytest

from elina_ext.core import available_kernels

VARIANTS = [
    {"kernel": kernel, "precision": precision}
    for kernel in available_kernels()
    for precision in ("float32", "float64")
]

every_variant = pytest.mark.parametrize("variant", VARIANTS, ids=lambda v: "-".join(v.values()))
both_domains = pytest.mark.parametrize("parallel", [False, True], ids=["deeppoly", "deepzono"])
