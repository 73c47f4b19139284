"""The greatest value of a row over a box that a ball cuts."""

import math

import numpy as np

from eran_check import fixed
from eran_check.fixed import Box, Ints
from eran_check.query import Ball

_BISECTIONS = 22
"""Of the multiplier's logarithm, over 40 octaves. The bound is flat near the best one."""


class Cut:
    def __init__(self, ball: Ball) -> None:
        self._norm, self._radius = ball.norm, fixed.up(ball.radius[1])
        self._centre = fixed.down(ball.centre[0])[None], fixed.up(ball.centre[1])[None]

    def most(self, rows: Ints, exponents: Ints, box: Box, first: int) -> Ints:
        """As `fixed.most`, for one box. For any s, by Hoelder's inequality, row . x is at most
        (row - s) . x + s . centre + the dual norm of s * radius."""
        window, owners = slice(first, first + rows.shape[1]), np.zeros(len(rows), np.int64)
        share = self._share(rows, box, window)
        total = fixed.most(rows - share, exponents, box, owners, first)
        total += fixed.most(share, exponents, self._centre, owners, first)

        shift = max(int(self._radius.max()).bit_length() + fixed.ROW_BITS - 62, 0)
        sizes = np.abs(share) * -(-self._radius[window] >> shift)
        if self._norm == 1:
            return total + fixed.scale_up(sizes.max(axis=1), exponents + shift)
        room = (62 - rows.shape[1].bit_length()) // 2
        shifts = np.maximum(fixed.bits(sizes.max(axis=1)) - room, 0)
        squares = np.square(-(-sizes >> shifts[:, None])).sum(axis=1)
        norms = np.array([math.isqrt(square) + 1 for square in squares.tolist()])
        return total + fixed.scale_up(norms, exponents + shift + shifts)

    def _share(self, rows: Ints, box: Box, window: slice) -> Ints:
        """A good s, with the signs of the row and no larger, found in plain floats."""
        radius, centre = self._radius[window] + 1.0, self._centre[0][:, window]
        reach = np.where(rows > 0, box[1][:, window] - centre, centre - box[0][:, window])
        reach, gains = np.maximum(reach / radius, 0), np.abs(rows) * radius
        level = (np.sqrt(np.square(gains).sum(axis=1, keepdims=True)) + 1) * 2.0**-20
        for step in range(_BISECTIONS):
            if self._norm == 1:
                used = np.einsum("ij,ij->i", reach, gains > level)
            else:
                used = np.square(np.minimum(reach, gains / level)).sum(axis=1)
            level *= 2 ** (np.where(used > 1, 10, -10)[:, None] / 2**step)
        sizes = np.minimum(np.abs(rows), level * (reach if self._norm == 2 else 1) / radius)
        return np.asarray(np.sign(rows) * np.rint(sizes).astype(np.int64))
