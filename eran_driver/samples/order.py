"""Puts each sample's values in the order of a network's input tensor."""

import math
from collections.abc import Sequence
from dataclasses import replace

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted
from eran_driver.samples.samples import Samples

_INTERLEAVED, _PLANES = (32, 32, 3), (3, 32, 32)


def arrange(
    samples: Samples,
    input_shape: Sequence[int],
    dataset: str | None = None,
    *,
    channels_last: bool = False,
) -> Samples:
    """Moves the channels where the network wants them. Axes of length 1 do not count.

    CIFAR rows are height, width, channel, and a flat network takes them as three planes, unless
    `channels_last` says that its input is interleaved. Any other flat side keeps its order.
    """
    have, want = (tuple(n for n in shape if n != 1) for shape in (samples.shape, input_shape))
    if math.prod(have) != math.prod(want):
        cure = "check --dataset or --data (a CSV line starts with the label)"
        if names := samples.features:
            cure = (
                f"they run from {quoted(names[0])} to {quoted(names[-1])}: remove the columns "
                "that are no inputs, and name the label's `label`"
            )
        raise InputError(
            f"{samples.source}: each sample has {math.prod(have)} values, but the network takes "
            f"{math.prod(want)}; {cure}"
        )
    if dataset == "cifar10" and math.prod(have) == math.prod(_PLANES):
        if len(have) == 1:
            have = _INTERLEAVED
        if len(want) < 3:
            want = _INTERLEAVED if channels_last or want[-1] == 3 else _PLANES

    values = samples.values
    if have != want and len(have) > 1 and len(want) > 1:
        moves = ((2, 0, 1), (1, 2, 0)) if len(have) == 3 else ()
        move = next((axes for axes in moves if tuple(have[a] for a in axes) == want), None)
        if move is None:
            raise InputError(
                f"{samples.source}: samples of shape {samples.shape} do not fit the network's "
                f"input of shape {tuple(input_shape)}; save them in that shape, or flat"
            )
        moved = values.reshape(len(values), *have).transpose(0, *(axis + 1 for axis in move))
        values = moved.reshape(values.shape)
    return replace(samples, values=values, shape=tuple(input_shape))
