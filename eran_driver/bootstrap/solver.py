"""Softmax regression in a nuclear-norm ball.

Features are [positions, examples, components], and weights [positions, classes, components]: their
first two axes together are the rows of the matrix whose nuclear norm is bounded.
"""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Labels = NDArray[np.int64]

_BLOCK = 256
"""Examples in one product. BLAS runs products this small on one thread, without repacking."""


@dataclass(frozen=True)
class Solution:
    weights: Floats
    gap: float
    """The Frank-Wolfe gap at `weights`, which bounds the excess loss."""
    steps: int


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, count, _BLOCK))


def scores(weights: Floats, features: Floats) -> Doubles:
    """[classes, examples]"""
    found = np.empty((weights.shape[1], features.shape[1]))
    columns = weights.transpose(0, 2, 1).copy()
    for block in _blocks(features.shape[1]):
        found[:, block] = (features[:, block] @ columns).sum(axis=0).T
    return found


def log_softmax(logits: Doubles) -> Doubles:
    """Over the first axis."""
    shifted = logits - logits.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


def _wide(weights: NDArray[Any]) -> Doubles:
    """The matrix of the weights, or its transpose if that has fewer rows."""
    matrix = weights.reshape(-1, weights.shape[-1]).astype(np.float64)
    return matrix.T if len(matrix) > matrix.shape[1] else matrix


def singular_values(weights: Floats) -> Doubles:
    """In ascending order."""
    matrix = _wide(weights)
    return np.asarray(np.sqrt(np.linalg.eigvalsh(matrix @ matrix.T).clip(0)))


def project(weights: Floats, radius: float) -> Floats:
    """The nearest weights whose nuclear norm is at most `radius`."""
    matrix = _wide(weights)
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)
    values = np.sqrt(squares.clip(0))
    cut = ((np.cumsum(values[::-1]) - radius) / np.arange(1, len(values) + 1)).max()
    if cut <= 0:
        return weights
    kept = values > cut
    vectors = vectors[:, kept]
    shrunk = (vectors * (1 - cut / values[kept])) @ vectors.T @ matrix
    if len(matrix) != math.prod(weights.shape[:2]):
        shrunk = shrunk.T
    return np.ascontiguousarray(shrunk, np.float32).reshape(weights.shape)


class Problem:
    """The mean cross-entropy of a resample that holds example i `draws[i]` times."""

    def __init__(
        self, features: Floats, labels: Labels, radius: float, draws: Labels | None = None
    ) -> None:
        if draws is None:
            draws = np.ones(len(labels), np.int64)
        else:
            drawn = np.flatnonzero(draws)
            features, labels, draws = features.take(drawn, axis=1), labels[drawn], draws[drawn]
        self._features, self._radius = features, radius
        self._truth = labels, np.arange(len(labels))
        self._shares = draws / draws.sum()

    def _gradient(self, logs: Doubles) -> Floats:
        """The gradient where the log-probabilities are `logs`."""
        residuals = np.exp(logs.clip(-40))  # The clip keeps subnormals, which are slow, out.
        residuals[self._truth] -= 1
        weighted = (residuals * self._shares).astype(np.float32)
        positions, count, components = self._features.shape
        total = np.zeros((positions, len(logs), components), np.float32)
        for block in _blocks(count):
            total += weighted[:, block] @ self._features[:, block]
        return total

    def _gap(self, weights: Floats, gradient: Floats) -> float:
        return _inner(gradient, weights) + self._radius * float(singular_values(gradient)[-1])

    def gradient(self, weights: Floats) -> Floats:
        return self._gradient(log_softmax(scores(weights, self._features)))

    def gap(self, weights: Floats) -> float:
        return self._gap(weights, self.gradient(weights))

    def solve(
        self, start: Floats, gap: float, max_steps: int, abandoned: threading.Event | None = None
    ) -> Solution:
        """Accelerated projected gradient, with restarts and a step that adapts both ways.

        Ctrl-C reaches only the main thread, so others watch `abandoned`.
        """
        point = ahead = start
        at_point = at_ahead = scores(start, self._features)
        curvature, momentum = 1.0, 1.0
        for step in range(max_steps):
            logs = log_softmax(at_ahead)
            gradient = self._gradient(logs)
            # The extrapolated point may lie outside the ball, so its gap is only a cue to look.
            if self._gap(ahead, gradient) <= gap and (reached := self.gap(point)) <= gap:
                return Solution(point, reached, step)

            while True:
                if abandoned is not None and abandoned.is_set():
                    raise CancelledError
                trial = project(ahead - gradient / np.float32(curvature), self._radius)
                at_trial = scores(trial, self._features)
                move = trial - ahead
                # The loss exceeds its tangent by exactly this divergence.
                excess = (np.exp(logs) * (logs - log_softmax(at_trial))).sum(axis=0) @ self._shares
                if not excess > curvature / 2 * _inner(move, move) + 1e-12:
                    break
                curvature *= 2
            curvature = max(0.9 * curvature, 1e-12)

            if _inner(move, trial - point) < 0:
                momentum = 1.0
            following = (1 + math.sqrt(1 + 4 * momentum**2)) / 2
            push, momentum = (momentum - 1) / following, following
            # Scores are linear in the weights, so those ahead need no product of their own.
            ahead, at_ahead = (
                trial + push * (trial - point),
                at_trial + push * (at_trial - at_point),
            )
            point, at_point = trial, at_trial
        return Solution(point, self.gap(point), max_steps)


def solve_whole(
    start: Floats, features: Floats, labels: Labels, radius: float, gap: float, max_steps: int
) -> Solution:
    """Solves for all the examples. Where they are many, an eighth of them gives a cheap start."""
    if len(labels) > 16_000:
        start = solve_whole(
            start, features[:, ::8], labels[::8], radius, 10 * gap, max_steps
        ).weights
    return Problem(features, labels, radius).solve(start, gap, max_steps)


def _inner(left: Floats, right: Floats) -> float:
    return float((left * right).sum(dtype=np.float64))


def few_steps(
    start: Floats, features: Floats, labels: Labels, radius: float, random: np.random.Generator
) -> Solution:
    """The replicate of Kuzucu and Tezören: 200 draws, and 50 stochastic steps at rate 0.2."""
    drawn = random.integers(len(labels), size=200)
    features, labels, weights = features[:, drawn], labels[drawn], start
    for step in range(1, 51):
        batch = random.integers(len(drawn), size=50)
        gradient = Problem(features[:, batch], labels[batch], radius).gradient(weights)
        weights = weights - np.float32(0.2) * gradient
        if step % 10 == 0:
            weights = project(weights, radius)
    return Solution(weights, Problem(features, labels, radius).gap(weights), 50)
