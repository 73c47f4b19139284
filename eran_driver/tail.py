"""A final Softmax or LogSoftmax, which is kept apart from the analysed nodes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from elina_ext.activations import log_softmax_bounds, softmax_bounds
from elina_ext.graph import Floats, Indices


@dataclass(frozen=True, eq=False)
class Tail:
    name: Literal["Softmax", "LogSoftmax"]
    groups: Indices
    """[groups, members]: the outputs that are normalised together. Order holds within a group."""

    def apply(self, logits: ArrayLike) -> Floats:
        """The file's outputs for logits[..., outputs], in plain arithmetic."""
        found = np.array(logits, dtype=np.float64)
        with np.errstate(all="ignore"):
            grouped = found[..., self.groups]
            grouped -= grouped.max(axis=-1, keepdims=True)
            grouped -= np.log(np.exp(grouped).sum(axis=-1, keepdims=True))
            found[..., self.groups] = np.exp(grouped) if self.name == "Softmax" else grouped
        return found

    def bounds(self, lower: ArrayLike, upper: ArrayLike) -> tuple[Floats, Floats]:
        """Sound bounds on the file's outputs, from bounds [..., outputs] on the logits."""
        low, high = np.asarray(lower, dtype=np.float64), np.asarray(upper, dtype=np.float64)
        least, most = np.empty(low.shape), np.empty(low.shape)
        enclose = softmax_bounds if self.name == "Softmax" else log_softmax_bounds
        for query in np.ndindex(low.shape[:-1]):
            lows, highs = low[query][self.groups], high[query][self.groups]
            with np.errstate(over="ignore"):
                below = np.nextafter(lows[:, None, :] - highs[:, :, None], -np.inf)
                above = np.nextafter(highs[:, None, :] - lows[:, :, None], np.inf)
            least[query][self.groups], most[query][self.groups] = enclose(below, above)
        return least, most
