"""Which definition of an operator a model means. Where that changes its value, its code asks."""

from typing import Any

from eran_driver.loaders.limits import Unsupported

STANDARD_DOMAINS = ("", "ai.onnx")
ML_DOMAIN = "ai.onnx.ml"
NEWEST = 29
"""The last opset whose definitions the operators' code follows."""


def imported(owner: Any, default: int | None = None) -> int:
    """The standard opset of a model, or of a function in it."""
    versions = {entry.version for entry in owner.opset_import if entry.domain in STANDARD_DOMAINS}
    if len(versions) > 1:
        raise Unsupported(f"it imports the opsets {sorted(versions)} at once; export it with one")
    found = versions.pop() if versions else default
    if found is None or found < 1:
        raise Unsupported("it imports no standard ONNX operator set")
    return int(found)


def require_known(operator: str, opset: int) -> None:
    """Refuses an operator whose definition in this opset may be none that is read here."""
    if opset <= NEWEST:
        return
    from onnx import defs  # Slow to import, and needed only here.

    advice = f"export the model with opset {NEWEST} or lower"
    if opset > defs.onnx_opset_version():
        raise Unsupported(f"the installed onnx package does not define opset {opset}; {advice}")
    if not defs.has(operator) or defs.get_schema(operator, opset).since_version > NEWEST:
        raise Unsupported(f"its definition in opset {opset} is not supported; {advice}")
