"""A few thousand rows of the design, behind the products that solvers need."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csc_array, csr_array

from statlin.records import record

Array = NDArray[Any]


def any_of(flags: Array) -> Array:
    """For each row of the data, whether any of its flags is set."""
    return np.logical_or.reduce(flags, axis=0)


def first_largest(scores: Array) -> Array:
    """``scores.argmax(axis=0)``, at a fifth of the cost."""
    ranks = np.arange(len(scores), 0, -1, dtype=np.int16)[:, None]
    return len(scores) - (~(scores < scores.max(axis=0)) * ranks).max(axis=0).astype(np.intp)


@record("large_factor")
class LargeFactor(NamedTuple):
    """Where the indicators of a factor with very many levels are, in a `CodedBlock` of ``width`` columns."""

    start: int
    stop: int
    slot: int
    width: int
    intercept: bool  # if so, the first level is the reference and has no column

    @property
    def levels(self) -> int:
        """The number of levels."""
        return self.stop - self.start + self.intercept

    @property
    def other_columns(self) -> Array:
        """The design's columns that are not the factor's. Any intercept is the first."""
        return np.r_[: self.start, self.stop : self.width]


def indicators(groups: Array, count: int, values: Array | None = None) -> Any:
    """A sparse matrix with a row for each group and a column for each row of the data, which holds its value or 1."""
    values = np.ones(len(groups)) if values is None else values
    return csc_array((values, groups, np.arange(len(groups) + 1, dtype=groups.dtype)), shape=(count, len(groups)))


@dataclass
class Block:
    """Rows of the design X, stored as Xᵀ so that each column is contiguous.

    Coefficients are always a matrix with one row per linear predictor, and so are values per row.
    """

    dense: Array
    y: Any = None
    weights: Array | None = None  # prior weights times counts times trials
    offset: Array | None = None
    freq: Array | None = None
    trials: Array | None = None
    cluster: Array | None = None
    groups: Any = None  # in a mixed model, the rows' groups and their values of Z

    def __len__(self) -> int:
        return self.dense.shape[1]

    @property
    def copies(self) -> Array:
        """How many rows each row stands for."""
        return np.ones(len(self)) if self.freq is None else self.freq

    @property
    def cases(self) -> Array:
        """How many cases each row stands for: its copies times its trials."""
        return self.copies if self.trials is None else self.copies * self.trials

    @property
    def row_weights(self) -> Array:
        """The weights, spelled out."""
        return self.weighted(np.ones(len(self)))

    @property
    def weight_of_one(self) -> Array:
        """The weight of one copy of each row."""
        return self.row_weights / np.maximum(self.copies, 1)

    def times(self, coef: Array, keep_ties: bool = False) -> Array:
        """Xβ for each row β of ``coef``.

        BLAS can give two equal rows different last digits, which would break the ties in a ROC curve.
        """
        return np.einsum("qj,jm->qm", coef, self.dense) if keep_ties and len(coef) <= 2 else coef @ self.dense

    def predictor(self, coef: Array, keep_ties: bool = False) -> Array:
        """Xβ plus the offset."""
        eta = self.times(coef, keep_ties)
        return eta if self.offset is None else eta + self.offset

    def sums(self, values: Array) -> Array:
        """Xᵀr for each row r of ``values``."""
        return np.dot(values, self.dense.T)  # `@` keeps Python's lock if the result is small, and np.dot lets it go

    def gram(self, weights: Array | None) -> Array:
        """XᵀWX for weights that are not negative."""
        rooted = self.dense if weights is None else self.dense * np.sqrt(weights)
        return np.dot(rooted, rooted.T)

    def group_sums(self, groups: Array, count: int, values: Array | None) -> Array:
        """The sum of value times x over the rows of each of ``count`` groups: a row for each group."""
        return indicators(groups, count, values) @ self.dense.T

    def squares(self) -> Array:
        """Each column's sum of squares."""
        return np.einsum("jm,jm->j", self.dense, self.dense)

    def quadratic(self, matrix: Array) -> Array:
        """xᵀVx for each row x."""
        return np.einsum("jm,jm->m", matrix @ self.dense, self.dense)

    def full(self) -> Array:
        """Xᵀ as a plain array, which the caller must not change."""
        return self.dense

    def weighted(self, values: Array) -> Array:
        """Values per row, times the rows' weights."""
        return values if self.weights is None else values * self.weights

    def with_columns(self, dense: Array) -> Block:
        """The same rows with other columns."""
        return Block(dense, self.y, self.weights, self.offset, self.freq, self.trials, self.cluster, self.groups)

    def with_weights(self, weights: Array | None) -> Block:
        """The same rows with other weights."""
        return replace(self, weights=weights)


@dataclass(kw_only=True)
class CodedBlock(Block):
    """A block whose large factors stay as codes: each slot holds one column number and one value per row."""

    dense_at: Array
    slots: Array
    values: Array
    width: int

    @cached_property
    def _sparse(self) -> Any:
        starts = np.arange(0, self.slots.size + 1, len(self.slots), dtype=self.slots.dtype)
        return csr_array((self.values.T.ravel(), self.slots.T.ravel(), starts), shape=(len(self), self.width))

    def times(self, coef: Array, keep_ties: bool = False) -> Array:
        return super().times(coef[:, self.dense_at], keep_ties) + (self._sparse @ coef.T).T

    def sums(self, values: Array) -> Array:
        sums = (self._sparse.T @ values.T).T
        sums[:, self.dense_at] = super().sums(values)
        return sums

    def gram(self, weights: Array | None) -> Array:
        # Between two factors, XᵀWX is a weighted cross-tabulation. Fill one triangle, then mirror it.
        weighted = self.values if weights is None else self.values * weights
        half = np.zeros((self.width, self.width))
        for i, j in combinations_with_replacement(range(len(self.slots)), 2):
            cells = self.slots[i].astype(np.intp) * self.width + self.slots[j]
            np.add.at(half.ravel(), cells, weighted[i] * self.values[j] * (0.5 if i == j else 1.0))
        dense = self.dense if weights is None else self.dense * weights
        half[:, self.dense_at] += self._sparse.T @ dense.T
        half[np.ix_(self.dense_at, self.dense_at)] = super().gram(weights) / 2
        return half + half.T

    def group_sums(self, groups: Array, count: int, values: Array | None) -> Array:
        sums = (indicators(groups, count, values) @ self._sparse).toarray(order="C")
        sums[:, self.dense_at] = super().group_sums(groups, count, values)
        return sums

    def squares(self) -> Array:
        squares = np.bincount(self.slots.ravel(), self.values.ravel() ** 2, self.width)
        squares[self.dense_at] = super().squares()
        return squares

    def quadratic(self, matrix: Array) -> Array:
        at = self.dense_at
        total = super().quadratic(matrix[np.ix_(at, at)])
        total += np.einsum("mj,jm->m", self._sparse @ (matrix[:, at] + matrix[at].T), self.dense)
        for slot, values in zip(self.slots, self.values):
            total += values * (matrix[slot, self.slots] * self.values).sum(axis=0)
        return total

    def full(self) -> Array:
        full = self._sparse.T.toarray(order="C")
        full[self.dense_at] = self.dense
        return full
