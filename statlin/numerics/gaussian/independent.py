"""Columns that are independent within each class: their moments, and the sum of their normal log densities."""

from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks

CANCELLING = 1e4  # where (mean / sd)² is larger, a square is not expanded, as too many digits would cancel


class ColumnMoments(NamedTuple):
    """Each has a row for every class."""

    sums: Array  # of every column; that of the intercept is the class's count
    scatter: Array  # of the dense columns, about the class's mean


def column_moments(blocks: Blocks, classes: int, dense_at: Array) -> ColumnMoments:
    """One pass over the data, and another if some class is narrow and far from the centre."""

    def membership(block: Block) -> Array:
        return (block.y == np.arange(classes)[:, None]) * block.row_weights

    def sums_and_squares(block: Block) -> tuple[Array, Array]:
        weights = membership(block)
        return block.sums(weights), np.dot(weights, np.square(block.dense).T)

    sums, squares = blocks.reduce(sums_and_squares)
    means = sums[:, dense_at] / sums[:, :1]
    scatter = squares - sums[:, :1] * means**2
    again = 1 + np.flatnonzero((scatter * CANCELLING < squares).any(axis=0)[1:])

    def deviations(block: Block) -> Array:
        return np.dot(membership(block), np.square(block.dense[again] - means.T[again][:, block.y]).T)

    if len(again):
        scatter[:, again] = blocks.reduce(deviations)
    return ColumnMoments(sums, scatter)


def log_densities(columns: Array, means: Array, precisions: Array) -> Array:
    """−½ Σⱼ precisionₖⱼ (xⱼ − meanₖⱼ)² for each class k and row x. A precision of 0 leaves a column out."""
    narrow = precisions * means**2 > CANCELLING
    wide = np.where(narrow, 0.0, precisions)
    squares = np.dot(wide, np.square(columns)) - np.dot(2 * wide * means, columns)
    squares += (wide * means**2).sum(axis=1, keepdims=True)
    for k, j in np.argwhere(narrow):
        squares[k] += precisions[k, j] * np.square(columns[j] - means[k, j])
    return squares / -2
