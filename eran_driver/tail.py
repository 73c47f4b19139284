"""A final Softmax or LogSoftmax, which is kept apart from the analysed nodes."""

import decimal
import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from elina_ext.graph import Floats, Indices

# Each decimal step, exp and ln included, is correctly rounded to 30 digits. No step cancels, so
# a result is within _SLACK of the truth in relative terms (for ln, in absolute terms).
_CONTEXT = decimal.Context(
    prec=30, rounding=decimal.ROUND_HALF_EVEN, Emin=-999999, Emax=999999, traps=[]
)
_SLACK = Decimal("1e-19")
_REACH = 1e5
"""How far a logit may be from the centre for its exponential to be taken."""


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
        with decimal.localcontext(_CONTEXT):
            for query in np.ndindex(low.shape[:-1]):
                for group in self.groups:
                    ends = low[query][group].tolist(), high[query][group].tolist()
                    least[query][group] = self._end(*ends, side=-1)
                    most[query][group] = self._end(*ends[::-1], side=1)
        floor, ceiling = (0.0, 1.0) if self.name == "Softmax" else (-math.inf, 0.0)
        return np.fmax(least, floor), np.fmin(most, ceiling)

    def _end(self, own: list[float], rivals: list[float], side: int) -> list[float]:
        """Bounds each member's share on one side, at its own logit and the others' as rivals."""
        centre = max(filter(math.isfinite, rivals), default=0.0)
        weights = [_exp(logit, centre, -side) for logit in rivals]
        before, after = [Decimal(0)], [Decimal(0)]
        for first, last in zip(weights, reversed(weights), strict=True):
            before.append(before[-1] + first)
            after.append(after[-1] + last)
        found = []
        for member, logit in enumerate(own):
            others = before[member] + after[len(own) - 1 - member]
            share = 1 / (1 + others / _exp(logit, centre, side))
            end = share * (1 + side * _SLACK)
            if self.name == "LogSoftmax":
                end = share.ln() + side * _SLACK
            found.append(math.nextafter(float(end), side * math.inf))
        return found


def _exp(logit: float, centre: float, side: int) -> Decimal:
    """exp(logit - centre) or, out of reach, a bound on it on the given side."""
    power = Decimal(logit) - Decimal(centre)
    if abs(power) > _REACH:
        outward = (power > 0) == (side > 0)
        power = Decimal(math.inf if outward else _REACH).copy_sign(power)
    return power.exp()
