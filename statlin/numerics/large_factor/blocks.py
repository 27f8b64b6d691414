"""Blocks whose parameters are an effect for each level of a large factor, and then the slopes of other columns."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from statlin.numerics.blocks.block import Array, Block, CodedBlock, LargeFactor, indicators
from statlin.numerics.large_factor.arrowhead import Arrowhead


@dataclass(kw_only=True)
class LevelBlock(Block):
    """Rows whose columns are an indicator for each level, and then those of ``others``."""

    level: Array
    levels: int
    others: Block

    def times(self, coef: Array, keep_ties: bool = False) -> Array:
        return coef[:, : self.levels].take(self.level, axis=1) + self.others.times(coef[:, self.levels :], keep_ties)

    def totals(self, values: Array | None) -> Array:
        """The sum of some values, or the number of rows, in each level."""
        return np.bincount(self.level, values, self.levels).astype(float, copy=False)

    def totals_by_group(self, groups: Array, count: int, values: Array) -> Any:
        """The sum of some values in each group and level, as a sparse matrix with a row for each group."""
        group_of_level = np.zeros(self.levels, dtype=groups.dtype)
        group_of_level[self.level] = groups
        if np.array_equal(group_of_level[self.level], groups):  # as where the clusters are the levels
            return indicators(group_of_level, count, self.totals(values)).tocsr()
        return csr_array((values, (groups, self.level)), shape=(count, self.levels))

    def sums(self, values: Array) -> Array:
        return np.hstack([[self.totals(row) for row in values], self.others.sums(values)])

    @cached_property
    def _for_level_sums(self) -> tuple[Any, Array]:
        return indicators(self.level, self.levels), np.ascontiguousarray(self.others.dense.T)

    def gram(self, weights: Array | None) -> Any:
        if isinstance(self.others, CodedBlock):
            cross = self.others.group_sums(self.level, self.levels, weights)
        else:
            membership, row_major = self._for_level_sums
            weighted = copy.copy(membership)  # far quicker than to build and check the matrix again
            weighted.data = membership.data if weights is None else weights
            cross = weighted @ row_major
        return Arrowhead(self.totals(weights), cross, self.others.gram(weights))

    def quadratic(self, matrix: Any) -> Array:
        return matrix.of_rows(self)


@dataclass(kw_only=True)
class Demeaned(Block):
    """The other columns of some rows, less their levels' means."""

    rows: LevelBlock
    means: Array

    def times(self, coef: Array, keep_ties: bool = False) -> Array:
        if len(self.means) > len(self):
            return self.rows.others.times(coef) - coef @ self.means[self.rows.level].T
        return self.rows.others.times(coef) - (coef @ self.means.T)[:, self.rows.level]

    def full(self) -> Array:
        return self.rows.others.full() - self.means[self.rows.level].T

    def squares(self) -> Array:
        """Those of the columns as they were, since redundancy is judged against them."""
        return self.rows.others.squares()

    @classmethod
    def of(cls, rows: Any, means: Array) -> Demeaned:
        """The other columns of a `LevelBlock`, less the given means."""
        return cls(**vars(rows.with_columns(rows.dense)), rows=rows, means=means)


def without_factor(block: Any, factor: LargeFactor, columns: Array) -> Block:
    """The other columns of a `CodedBlock`. ``columns`` lists them all, with or without the intercept."""
    first = len(factor.other_columns) - len(columns)
    plain = block.with_columns(block.dense[first:])
    if len(block.slots) == 1:
        return plain
    slots = np.delete(block.slots, factor.slot, axis=0)
    renumbered = np.zeros(factor.width, dtype=slots.dtype)
    renumbered[columns] = np.arange(len(columns))
    return CodedBlock(
        **vars(plain),
        dense_at=renumbered[block.dense_at[first:]],
        slots=renumbered[slots],
        values=np.delete(block.values, factor.slot, axis=0),
        width=len(columns),
    )


def split_rows(rows: Any, levels: int) -> tuple[Any, Array]:
    """Combinations of the parameters, as sparse weights on the effects and dense weights on the slopes."""
    rows = csr_array(rows)
    return rows[:, :levels], rows[:, levels:].toarray()
