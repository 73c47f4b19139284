"""Changes of the features' basis, under which one nuclear-norm ball treats them all fairly.

The change lasts only for the fit. It is then folded into the weights, so a model stays a linear
map of the plain features, and is stored, exported and proved as one.
"""

from collections.abc import Iterator

import numpy as np

from eran_driver.bootstrap.solver import Floats

_RIDGE = 0.1
"""Of the mean variance, added to each before whitening so that noise is not blown up. On a LeNet's
maps it gave a better likelihood than 1, in half the steps of no whitening."""
_BLOCK_ROWS = 1024


def _blocks(values: Floats) -> Iterator[Floats]:
    """Views of all the rows, without the bias."""
    for position in values:
        for start in range(0, len(position), _BLOCK_ROWS):
            yield position[start : start + _BLOCK_ROWS, :-1]


def basis(scaling: str, features: Floats) -> Floats | None:
    """A factor for each column, or a symmetric matrix, that leaves a mean squared norm of 1."""
    rows = features.shape[0] * features.shape[1]
    if scaling == "columns":
        variances = sum(np.square(b, dtype=np.float64).sum(axis=0) for b in _blocks(features))
        shares = variances / rows * np.count_nonzero(variances)
        return np.asarray(np.where(shares > 0, shares, np.inf) ** -0.5, np.float32)
    if scaling == "whitened":
        covariance = sum((block.T @ block).astype(np.float64) for block in _blocks(features))
        variances, axes = np.linalg.eigh(covariance / rows)
        squares = 1 / (variances + _RIDGE * variances.mean())
        return np.asarray((axes * np.sqrt(squares / (squares @ variances))) @ axes.T, np.float32)
    return None


def change(values: Floats, by: Floats | None) -> None:
    """In place: takes features to the new basis or, as `by` is symmetric, weights back from it."""
    if by is not None:
        for block in _blocks(values):
            block[...] = block * by if by.ndim == 1 else block @ by
