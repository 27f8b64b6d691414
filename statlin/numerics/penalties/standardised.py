"""The design as a penalty sees it: columns of variance 1, and weights that add up to 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statlin.errors import StatlinError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import ROUNDING
from statlin.numerics.blocks.reduction import Blocks, add
from statlin.numerics.losses.loss import Loss
from statlin.numerics.threads import map_reduce

MOST_CELLS = 500_000_000
MOST_CONDENSED = 500  # columns; a sparse fit to more would use little of their cross-products


@dataclass(frozen=True)
class Standardised:
    """Dense blocks, and the way from their coefficients back to those of the columns that were given."""

    blocks: Sequence[Block]
    loss: Loss
    intercept: bool
    mean: Array  # subtracted from each column; zero without an intercept
    spread: Array  # each column's standard deviation; 0 for a constant one, and 1 for the intercept
    level: float  # subtracted from a gaussian response
    rotation: Array | None = None  # orthonormal rows: the columns here are these combinations of the standard ones

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.blocks[0].dense)

    @cached_property
    def coarse(self) -> list[Array]:
        """Each block's columns in single precision, which is three times as fast to screen."""
        return map_reduce(lambda block: [block.dense.astype(np.float32)], self.blocks, add)

    @cached_property
    def lengths(self) -> Array:
        """Each column's root mean square: 1 unless the lack of an intercept keeps it from being centred."""
        if self.intercept:
            return np.ones(self.width)
        return np.sqrt(sum(block.dense**2 @ block.weights for block in self.blocks))

    def restored(self, coef: Array) -> Array:
        """Coefficients, along the last axis, in the units of the columns that were given."""
        coef = (coef if self.rotation is None else coef @ self.rotation) * _reciprocal(self.spread)
        coef[..., 0] += self.level - coef @ self.mean
        return coef + 0.0  # no negative zeros

    def in_row_space(self) -> "Standardised":
        """The same ridge problem with no more columns than rows.

        The solution lies in the span of the rows, and a rotation leaves ‖β‖² alone (ESL, section 18.3.5).
        """
        start, rows = int(self.intercept), sum(map(len, self.blocks))
        if self.width - start <= rows:
            return self
        columns = np.hstack([block.dense[start:] for block in self.blocks])
        variances, axes = np.linalg.eigh(columns.T @ columns)
        kept = variances > ROUNDING * variances[-1]
        rotation = np.zeros((start + kept.sum(), self.width))
        rotation[:start, :start] = 1.0
        rotation[start:, start:] = (axes[:, kept] / np.sqrt(variances[kept])).T @ columns.T
        blocks = [block.with_columns(rotation @ block.dense) for block in self.blocks]
        return replace(self, blocks=blocks, rotation=rotation) if kept.any() else self


def standardise(given: Blocks, loss: Loss) -> Standardised:
    """Standardise with divisor n. The arrays of the blocks are overwritten, so nothing else may hold them."""
    if given.n * given.width > MOST_CELLS:
        raise StatlinError(
            f"A penalised fit holds its whole design, and {given.n:,} rows by {given.width:,} columns exceed its "
            f"limit of {MOST_CELLS:,} cells. Use fewer rows, terms or levels."
        )

    def with_shares(block: Block) -> list[Block]:
        shares = block.weighted(np.full(len(block), 1 / given.total_weight))
        return [Block(block.full(), block.y, shares, block.offset)]

    def squares(block: Block) -> Array:
        np.subtract(block.dense, mean[:, None], out=block.dense)
        return np.einsum("jm,jm,m->j", block.dense, block.dense, block.row_weights)

    def rescale(block: Block) -> None:
        if not given.intercept:  # the spread is about the mean, but the origin must stay where it is
            block.dense += mean[:, None]
        block.dense *= factor[:, None]

    blocks = given.reduce(with_shares)
    mean = map_reduce(lambda block: block.dense @ block.weights, blocks, add)
    mean[: given.intercept] = 0.0
    spread = np.sqrt(map_reduce(squares, blocks, add))
    if not np.isfinite(spread).all():
        raise StatlinError("A predictor is so large that its variance overflows. Give it in larger units.")
    spread[spread <= ROUNDING * np.abs(mean + given.centre)] = 0.0
    spread[: given.intercept] = 1.0
    factor, level = _reciprocal(spread), 0.0
    map_reduce(rescale, blocks, add)
    if loss.quadratic:  # a large mean would drown the residuals in rounding
        blocks = [Block(b.dense, b.y - (0.0 if b.offset is None else b.offset), b.weights) for b in blocks]
        level = given.intercept * sum(float(block.weighted(block.y).sum()) for block in blocks)
        blocks = [replace(block, y=block.y - level) for block in blocks]
        if given.width <= min(MOST_CONDENSED, given.n / 2):
            blocks = [_condensed(blocks)]
    return Standardised(blocks, loss, given.intercept, mean * given.intercept, spread, level)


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
