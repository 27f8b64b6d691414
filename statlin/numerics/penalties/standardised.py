"""The design as a penalty sees it: columns of variance 1, and weights that add up to 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from statlin.errors import StatlinError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import ROUNDING
from statlin.numerics.blocks.reduction import Blocks, add
from statlin.numerics.losses.families import LINKS, Family
from statlin.numerics.losses.loss import Loss
from statlin.numerics.threads import map_reduce

MOST_CELLS = 500_000_000
MOST_CONDENSED = 500  # columns; a sparse fit to more would use little of their cross-products
TILE_CELLS = 500_000  # a wide block is shared among threads in tiles of about this size


@dataclass(frozen=True)
class Standardised:
    """Dense blocks, and the way from their coefficients back to those of the columns that were given."""

    blocks: Sequence[Block]
    loss: Loss
    intercept: bool
    mean: Array  # subtracted from each column; zero without an intercept
    spread: Array  # each column's standard deviation; 0 for a constant one, and 1 for the intercept
    level: float  # subtracted from a gaussian response
    basis: Any = None  # a matrix, maybe sparse: each row combines the standard columns into one of the columns here

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.blocks[0].dense)

    @cached_property
    def rows(self) -> int:
        """The number of rows."""
        return sum(map(len, self.blocks))

    @cached_property
    def lengths(self) -> Array:
        """Each column's root mean square: 1 unless the lack of an intercept keeps it from being centred."""
        if self.intercept:
            return np.ones(self.width)
        return np.sqrt(sum(block.dense**2 @ block.weights for block in self.blocks))

    def first_intercepts(self) -> float | Array:
        """A start for the intercept of each linear predictor, from the means of the response and the offset."""
        if not isinstance(self.loss, Family):
            classes = self.loss.predictors
            shares = sum(np.bincount(block.y.astype(np.intp), block.row_weights, classes) for block in self.blocks)
            return np.log(shares) - np.log(shares).mean() if np.all(shares) else 0.0
        if self.loss.quadratic:  # a gaussian response has been centred
            return 0.0
        mean = sum(block.y @ block.weights for block in self.blocks)
        offset = sum(block.offset @ block.weights for block in self.blocks if block.offset is not None)
        with np.errstate(divide="ignore"):
            start = LINKS[self.loss.link].eta(mean) - offset
        return start if np.isfinite(start) else 0.0

    def unrotated(self, coef: Array) -> Array:
        """Coefficients, along the last axis, for the standardised columns."""
        if self.basis is None:
            return coef
        return (coef.reshape(-1, self.width) @ self.basis).reshape(*coef.shape[:-1], -1)

    def restored(self, coef: Array, columns: Array | None = None) -> Array:
        """From the coefficients of some columns or all, along the last axis, those of the columns that were given."""
        columns = np.arange(self.width) if columns is None else columns
        if self.basis is not None:
            coef = (coef.reshape(-1, len(columns)) @ self.basis[columns]).reshape(*coef.shape[:-1], -1)
            columns = np.arange(len(self.spread))
        coef = coef * _reciprocal(self.spread[columns]) + 0.0  # no negative zeros
        restored = np.zeros((*coef.shape[:-1], len(self.spread)))
        restored[..., columns] = coef
        restored[..., 0] += self.level - np.einsum("...j,j->...", coef, self.mean[columns])
        return restored

    def in_row_space(self, unpenalised: Array | None = None) -> Standardised:
        """The same ridge problem with no more penalised columns than rows. The unpenalised ones come first.

        The solution lies in the span of the rows, and a rotation leaves ‖β‖² alone (ESL, section 18.3.5).
        By default only the intercept is unpenalised.
        """
        unpenalised = np.arange(int(self.intercept)) if unpenalised is None else unpenalised
        start = len(unpenalised)
        if self.width - start <= self.rows:
            return self
        columns = np.hstack([block.dense for block in self.blocks])
        columns[unpenalised] = 0.0
        variances, axes = np.linalg.eigh(columns.T @ columns)
        spanned = variances > ROUNDING * variances[-1]
        if not spanned.any():
            return self
        basis = np.zeros((start + spanned.sum(), self.width))
        basis[np.arange(start), unpenalised] = 1.0
        basis[start:] = (axes[:, spanned] / np.sqrt(variances[spanned])).T @ columns.T
        return replace(self, blocks=[block.with_columns(basis @ block.dense) for block in self.blocks], basis=basis)


def standardise(given: Blocks, loss: Loss) -> Standardised:
    """Standardise with divisor n. The arrays of the blocks are overwritten, so nothing else may hold them."""
    if given.n * given.width > MOST_CELLS:
        raise StatlinError(
            f"A penalised fit holds its whole design, and {given.n:,} rows by {given.width:,} columns exceed its "
            f"limit of {MOST_CELLS:,} cells. Use fewer rows, terms or levels."
        )

    def with_shares(block: Block) -> list[Block]:
        shares = block.weighted(np.full(len(block), 1 / given.total_weight))
        return [Block(np.ascontiguousarray(block.full()), block.y, shares, block.offset)]

    def sums(tile: tuple[int, slice]) -> Array:
        block = blocks[tile[0]]
        columns = tile[1]
        total = np.zeros(given.width)
        total[columns] = np.dot(block.dense[columns], block.row_weights)
        return total

    def centre_and_square(tile: tuple[int, slice]) -> Array:
        block = blocks[tile[0]]
        columns = tile[1]
        total = np.zeros(given.width)
        dense = block.dense[columns]
        dense -= mean[columns, None]
        if given.total_weight == given.n * given.least_weight:  # equal weights
            total[columns] = np.einsum("jm,jm->j", dense, dense) / given.n
        else:
            total[columns] = np.einsum("jm,jm,m->j", dense, dense, block.row_weights)
        return total

    def rescale(tile: tuple[int, slice]) -> None:
        dense, columns = blocks[tile[0]].dense[tile[1]], tile[1]
        if not given.intercept:  # the spread is about the mean, but the origin must stay where it is
            dense += mean[columns, None]
        dense *= factor[columns, None]

    blocks = given.reduce(with_shares)
    tiles = _tiles(blocks)
    mean = map_reduce(sums, tiles, add)
    mean[: given.intercept] = 0.0
    spread = np.sqrt(map_reduce(centre_and_square, tiles, add))
    if not np.isfinite(spread).all():
        raise StatlinError("A predictor is so large that its variance overflows. Give it in larger units.")
    spread[spread <= ROUNDING * np.abs(mean + given.centre)] = 0.0
    spread[: given.intercept] = 1.0
    factor = _reciprocal(spread)
    map_reduce(rescale, tiles, add)
    level = 0.0
    if loss.quadratic:  # a large mean would drown the residuals in rounding
        blocks = [Block(b.dense, b.y - (0.0 if b.offset is None else b.offset), b.weights) for b in blocks]
        if given.intercept:
            level = sum(float(block.weighted(block.y).sum()) for block in blocks)
        blocks = [replace(block, y=block.y - level) for block in blocks]
        if given.width <= min(MOST_CONDENSED, given.n / 2):
            blocks = [_condensed(blocks)]
    return Standardised(blocks, loss, given.intercept, mean if given.intercept else 0 * mean, spread, level)


def _tiles(blocks: Sequence[Block]) -> list[tuple[int, slice]]:
    """Each block's number, with each of the runs of columns that it is cut into."""
    step = max(TILE_CELLS // len(blocks[0]), 1)
    runs = [slice(start, start + step) for start in range(0, len(blocks[0].dense), step)]
    return [(number, run) for number in range(len(blocks)) for run in runs]


def _condensed(blocks: Sequence[Block]) -> Block:
    """A few rows with the same weighted sums of squares and products, which is all that least squares needs."""

    def products(block: Block) -> Array:
        xy = block.sums(block.weighted(block.y)[None])
        return np.block([[block.gram(block.weights), xy.T], [xy, block.weighted(block.y) @ block.y]])

    gram = map_reduce(products, blocks, add)
    lengths = np.sqrt(gram.diagonal())
    variances, axes = np.linalg.eigh(gram * _reciprocal(lengths) * _reciprocal(lengths)[:, None])
    columns = lengths[:, None] * axes * np.sqrt(len(gram) * np.maximum(variances, 0))
    return Block(np.ascontiguousarray(columns[:-1]), columns[-1], np.full(len(gram), 1 / len(gram)))


def _reciprocal(spread: Array) -> Array:
    return 1 / np.where(spread > 0, spread, np.inf)
