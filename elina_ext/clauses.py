"""Conditions on a network's outputs, in the form of the engine's `el_property`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elina_ext._call import floats, indices, pointer
from elina_ext._engine import ffi
from elina_ext.graph import Floats, Indices


def compress(matrix: Floats) -> tuple[Indices, Floats]:
    """The columns and weights of matrix[..., outputs], as few as its fullest row needs."""
    width = int(np.count_nonzero(matrix, axis=-1).max(initial=0))
    columns = np.argsort(matrix == 0, axis=-1, kind="stable")[..., :width]
    return columns, np.take_along_axis(matrix, columns, axis=-1)


@dataclass(frozen=True, eq=False)
class Clauses:
    """An "and" of clauses, each an "or" of rows. The first three may have a leading batch axis.

    Row r holds where weights[r] . outputs[columns[r]] + offsets[r] is positive, or is zero and the
    row is not strict. Clause c offers the rows members[starts[c] : starts[c + 1]].
    """

    columns: Indices
    weights: Floats
    """[..., rows, width]. No two of a row's weights that are not zero share a column."""
    offsets: Floats
    strict: NDArray[np.bool_]
    starts: Indices
    members: Indices

    @classmethod
    def of_matrix(
        cls, rows: Floats, offsets: ArrayLike | None = None, starts: ArrayLike | None = None
    ) -> Self:
        """Strict rows[..., rows, outputs], in clauses that begin at `starts`, or one each."""
        *_, count = shape = rows.shape[:-1]
        return cls(
            *compress(rows),
            np.zeros(shape) if offsets is None else floats(offsets, *shape),
            np.ones(count, np.bool_),
            np.arange(count + 1) if starts is None else np.asarray(starts),
            np.arange(count),
        )

    def for_engine(self, *batch: int) -> Any:
        """An `el_property *`, which keeps its arrays alive."""
        shape = (*batch, len(self.strict), self.weights.shape[-1])
        if self.columns.shape != shape:
            raise ValueError(f"expected columns of shape {shape}, not {self.columns.shape}")
        if len(self.starts) == 0 or self.starts[-1] != len(self.members):
            raise ValueError("the last clause must end at the last member")
        arrays = (
            indices(self.columns.ravel(), self.columns.size),
            pointer(floats(self.weights, *shape)),
            pointer(floats(self.offsets, *shape[:-1])),
            ffi.from_buffer("bool[]", np.ascontiguousarray(self.strict, np.bool_)),
            len(self.starts) - 1,
            indices(self.starts, len(self.starts)),
            indices(self.members, len(self.members)),
        )
        return ffi.gc(ffi.new("el_property *", (*shape[-2:], *arrays)), lambda _: arrays)
