"""Scaled dot-product attention as one operator."""

from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Tensor, rounding
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto
from eran_driver.loaders.onnx.node import Item, Node, Table

TABLE = Table()
_MASK, _PAST_KEY, _PAST_VALUE, _LENGTHS = range(3, 7)


@TABLE.add(
    "Attention",
    "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision "
    "left_window_size right_window_size",
)
def _attention(node: Node) -> list[Item]:
    node.choice("softmax_precision", proto.FLOAT, proto.DOUBLE)
    queries = _by_head(node, 0, "q_num_heads")
    keys, values = (_by_head(node, place, "kv_num_heads") for place in (1, 2))
    if node.has(_PAST_KEY) or node.has(_PAST_VALUE):
        keys = build.concat([node.value(_PAST_KEY), keys], 2)
        values = build.concat([node.value(_PAST_VALUE), values], 2)
    heads, size = queries.shape[1], queries.shape[3]
    if heads % keys.shape[1]:
        raise Unsupported(f"{heads} heads of queries cannot share {keys.shape[1]} of keys")

    def shared(x: Tensor) -> Tensor:
        return x.moved(lambda index: index.repeat(heads // x.shape[1], axis=1))

    scale = node.get("scale", rounding.reciprocal(rounding.square_root(float(size))))
    if "scale" in node.attributes and not scale > 0:
        raise Unsupported("runtimes differ on a scale that is not positive")
    raw = capped = build.multiply(build.matmul(queries, shared(keys).transpose(0, 1, 3, 2)), scale)
    if (cap := node.get("softcap", 0.0)) > 0:
        capped = build.multiply(build.activation(build.divide(raw, cap), "Tanh"), cap)
    scores, kept = _masked(node, capped)
    kept = kept & _visible(node, *scores.shape[2:])
    shares = build.softmax(scores) if kept.all() else build.masked_softmax(scores, kept)
    found = build.matmul(shares, shared(values))
    if len(node.shape()) == 3:
        found = found.transpose(0, 2, 1, 3).reshape(found.shape[0], found.shape[2], -1)
    mode = node.choice("qk_matmul_output_mode", 0, 1, 2, 3)
    stage = [] if mode == 2 and not kept.all() else [(raw, capped, scores, shares)[mode]]
    return [found, keys, values, *stage]


def _by_head(node: Node, place: int, count: str) -> Tensor:
    """As [batch, heads, positions, size]."""
    x = node.tensor(place)
    if x.ndim == 4:
        return x
    batch, positions, _ = x.shape
    return x.reshape(batch, positions, node.get(count), -1).transpose(0, 2, 1, 3)


def _masked(node: Node, scores: Tensor) -> tuple[Tensor, Any]:
    """The scores plus the finite part of the mask, and where they count."""
    if not node.has(_MASK):
        return scores, np.True_
    missing = scores.shape[-1] - node.shape(_MASK)[-1]
    widths = [(0, 0)] * (len(node.shape(_MASK)) - 1) + [(0, missing)]
    if node.varies(_MASK):
        if node.type(_MASK).kind != "f":
            raise Unsupported("its mask of truth values depends on the input; make it constant")
        kept = np.arange(scores.shape[-1]) < node.shape(_MASK)[-1]
        return build.add(scores, build.pad(node.tensor(_MASK), widths)), kept
    mask = node.fixed(_MASK)
    if mask.array.dtype == bool:
        return scores, np.pad(mask.array, widths)
    kept = ~np.isneginf(mask.array)
    finite = mask.moved(lambda array: np.pad(np.where(kept, array, 0), widths))
    scores = build.add(scores, finite.for_layer()) if finite.array.any() else scores
    return scores, np.pad(kept, widths)


def _visible(node: Node, queries: int, keys: int) -> Any:
    """Which keys each query may see, by their positions."""
    offset: Any = node.shape(_PAST_KEY)[2] if node.has(_PAST_KEY) else 0
    seen: Any = np.True_
    if node.has(_LENGTHS):
        lengths = node.fixed(_LENGTHS).array.reshape(-1, 1, 1, 1)
        offset, seen = lengths - queries, np.arange(keys) < lengths
    ahead = np.arange(keys) - (np.arange(queries)[:, None] + offset)
    if node.get("is_causal", 0):
        seen = seen & (ahead <= 0)
    for name, distance in (("left_window_size", -ahead), ("right_window_size", ahead)):
        if node.get(name, -1) >= 0:
            seen = seen & (distance <= node.get(name))
    return seen
