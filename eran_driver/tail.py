"""A final Softmax or LogSoftmax, which is kept apart from the analysed nodes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from elina_ext import graph
from elina_ext.activations import log_softmax_bounds, softmax_bounds
from elina_ext.core import Network, Options
from elina_ext.graph import Floats, Indices

SMALLEST_SHARE = 1e-30
"""A Softmax output above this is far from underflow in float32."""
SMALLEST_LOG = math.log(SMALLEST_SHARE)
"""Below this, a LogSoftmax that is written as Log after Softmax may give minus infinity."""


@dataclass(frozen=True, eq=False)
class Tail:
    name: Literal["Softmax", "LogSoftmax"]
    groups: Indices
    """[groups, members]: the outputs that are normalised together. Order holds within a group."""
    converted: bool = False
    """Whether the file writes it as the Log or the Exp of the other."""
    label: str = ""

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
        below, above = (end[..., self.groups].reshape(-1, self.groups.size) for end in (low, high))
        options = Options(method="interval", precision="float64")
        found = self._alone.bound(below, above, options=options)
        least, most = np.empty(low.shape), np.empty(low.shape)
        shape = (*low.shape[:-1], *self.groups.shape)
        least[..., self.groups] = found.lower.reshape(shape)
        most[..., self.groups] = found.upper.reshape(shape)
        return least, most

    @cached_property
    def _alone(self) -> Network:
        nodes: list[graph.Node] = [graph.Input((1, 1, self.groups.size))]
        nodes.append(graph.LogSoftmax(0, self.groups.shape[1]))
        return Network([*nodes, graph.Activation(1, "Exp")] if self.name == "Softmax" else nodes)

    def enclose(
        self, lower: Floats, upper: Floats, float32: bool, gaps: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Bounds after the tail, and the change of a logit that covers a runtime's rounding in it.

        The first axis is the query. `gaps` are lower bounds on logit j minus logit i, by group, i
        and j, which tell more than the bounds on each logit alone.
        """
        members, slack = self.groups.shape[1], np.zeros((len(lower), 1))
        if float32:
            # A runtime subtracts the greatest logit, takes exponentials, sums them and divides.
            largest = np.maximum(np.abs(lower), np.abs(upper)).max(axis=-1, keepdims=True)
            slack = 2.0**-21 * (largest + members + 16)
        if gaps is None:
            low, high = self.bounds(lower - slack, upper + slack)
        else:
            least = (gaps - 2 * slack).reshape(len(gaps), -1, members, members)
            bounds = softmax_bounds if self.name == "Softmax" else log_softmax_bounds
            low, high = np.empty_like(lower), np.empty_like(upper)
            low[:, self.groups], high[:, self.groups] = bounds(least, -least.swapaxes(-1, -2))
        if not float32:
            return low, high, slack
        if self.name == "Softmax":
            low, high = np.maximum(low * (1 - 2.0**-20) - 2.0**-120, 0), high + 2.0**-20
        else:
            low, high = low - slack, np.maximum(high + slack, SMALLEST_LOG)
            low = np.where(low < SMALLEST_LOG, -np.inf, low)
        finite = np.isfinite(slack)  # After a logit that overflows, a runtime gives NaN.
        return np.where(finite, low, -np.inf), np.where(finite, high, np.inf), slack
