"""Well-conditioned coordinates for the solvers, and the columns that are redundant."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, cho_solve, qr_delete

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.linalg import independent_columns, inverse, invert_upper

INFLATION = 1e6  # normal equations lose this factor of accuracy at most; beyond it the columns are whitened
UNDETERMINED = 1e-5  # a row that breaks a redundant column's relation by more than this has no prediction
ROUNDING = 1e-13  # variation this far below a column's own size is not data


@dataclass(frozen=True)
class Coordinates:
    """Solvers work on centred columns, times ``whitening`` if those are nearly collinear."""

    centre: Array
    kept: Array
    aliased: Array
    null: Array  # a column per aliased one: a combination that is zero on the training rows
    whitening: Array | None = None

    @classmethod
    def plain(cls, centre: Array, kept: Array | None = None) -> Coordinates:
        """Centred columns, none of them redundant."""
        kept = np.arange(len(centre)) if kept is None else kept
        return cls(centre, kept, kept[:0], np.zeros((len(centre), 0)))

    def block(self, block: Block) -> Block:
        """A centred block in these coordinates."""
        return block if self.whitening is None else block.with_columns(block.times(self.whitening.T))

    def blocks(self, blocks: Blocks) -> Blocks:
        """Centred blocks in these coordinates."""
        return blocks if self.whitening is None else replace(blocks.mapped(self.block), dense_width=blocks.width)

    def rows(self, rows: Array) -> Array:
        """Centred rows of the design in these coordinates."""
        return rows if self.whitening is None else rows @ self.whitening

    @property
    def positions(self) -> Array:
        """For each column of the design, the solver's coefficient that takes its place."""
        return np.arange(len(self.centre))

    @property
    def not_eliminated(self) -> Array | slice:
        """What picks the design's columns that stand for no level of a large factor."""
        return slice(None)

    @property
    def are_centred_columns(self) -> bool:
        """Whether the solver's coefficients are just those of the centred columns."""
        return self.whitening is None

    @cached_property
    def coefficient_rows(self) -> Array:
        """The matrix that takes the solver's coefficients to those of the raw columns."""
        rows = np.eye(len(self.centre))
        rows[:1] -= self.centre
        return self.rows(rows)

    @property
    def constant(self) -> Array:
        """With an intercept: the solver's coefficients whose linear predictor is 1 in every row."""
        return np.eye(1, len(self.centre))[0] / self.coefficient_rows[0, 0]

    def raw(self, coef: Array) -> Array:
        """Rows of the solver's coefficients as those of the raw columns; NaN for a redundant one."""
        raw = coef.copy() if self.whitening is None else coef @ self.whitening.T
        raw[:, 0] -= raw @ self.centre
        raw[:, self.aliased] = np.nan
        return raw

    def free(self, predictors: int = 1, ancillary: int = 0) -> Array | None:
        """The axes of the kept columns, for each linear predictor, and of any ancillary parameters; None for all."""
        if len(self.kept) == len(self.centre):
            return None
        columns = np.eye(len(self.centre))[:, self.kept]
        return block_diag(np.kron(np.eye(predictors), columns), np.eye(ancillary))

    def undetermined(self, block: Block) -> Array:
        """For each aliased column, which centred rows break the relation that held in training."""
        return np.abs(block.times(self.null.T)) > UNDETERMINED


def column_sizes(squares: Array, weight: float, centre: Array) -> Array:
    """The columns' weighted sums of squares, raised where a column is constant but for rounding."""
    return squares + (ROUNDING**2 * INFLATION * weight) * centre**2


def well_conditioned(gram: Array, centre: Array) -> bool:
    """Whether the normal equations are accurate, and no column is constant but for rounding."""
    return _little_inflation(gram, column_sizes(gram.diagonal(), gram[:1, :1].sum(), centre))


def _little_inflation(gram: Array, sizes: Array) -> bool:
    inverted = inverse(gram)
    return inverted is not None and bool((inverted.diagonal() * sizes < INFLATION).all())


def find_coordinates(
    blocks: Blocks, gram: Array, columns: Array, tolerance: float, sizes: Array | None = None
) -> Coordinates:
    """Choose coordinates for some columns, given a Gram matrix of all of them with positive weights.

    A column is redundant if earlier ones leave less than ``tolerance`` of its length. The Gram matrix
    cannot tell that, since it squares the condition number, so the suspects are tried on the data.
    If a factor has been projected out of the columns, ``sizes`` are their `column_sizes` before that.
    """
    centre, width = blocks.centre, blocks.width
    projected = sizes is not None
    if sizes is None:
        sizes = column_sizes(gram.diagonal(), gram[:1, :1].sum(), centre)
    if _little_inflation(gram[np.ix_(columns, columns)], sizes[columns]):
        return Coordinates.plain(centre, columns)
    positions, root = independent_columns(gram[np.ix_(columns, columns)], 1 / INFLATION, sizes[columns])
    kept = columns[positions]
    aliased = np.setdiff1d(columns, kept)
    null = np.eye(width)[:, aliased]
    if len(kept):
        null[kept] = -cho_solve((root, False), gram[np.ix_(kept, aliased)])
    null[np.arange(width)[:, None] > aliased] = 0.0  # only earlier columns may explain a column
    squares, left = blocks.reduce(lambda block: (block.squares(), (block.times(null.T) ** 2).sum(axis=1)))
    lengths = np.sqrt(squares)
    redundant = (np.sqrt(left) <= _floor(lengths, blocks, tolerance)[aliased]).all()
    if redundant and _little_inflation(gram[np.ix_(kept, kept)], sizes[kept]):
        return Coordinates(centre, kept, aliased, _scaled(null, lengths, blocks))
    return _whitened(blocks, columns, tolerance, lengths if projected else np.zeros(width))


def _floor(lengths: Array, blocks: Blocks, tolerance: float) -> Array:
    return tolerance * lengths + ROUNDING * np.sqrt(blocks.n) * np.abs(blocks.centre)


def _scaled(null: Array, lengths: Array, blocks: Blocks) -> Array:
    """Scale each combination so that its terms are of size 1 on a typical row."""
    typical = lengths / np.sqrt(blocks.n) + 1e-6 * np.abs(blocks.centre)
    size = typical @ np.abs(null)
    return null / np.where(size > 0, size, 1.0)


def _whitened(blocks: Blocks, columns: Array, tolerance: float, least_lengths: Array) -> Coordinates:
    """Orthonormal coordinates, from QR factors merged block by block."""
    width = blocks.width
    mean_weight = blocks.total_weight / blocks.n
    whole = blocks.qr_root(lambda block: block.full()[columns], mean_weight)
    whole = np.vstack([whole, np.zeros((len(columns) - len(whole), len(columns)))])
    lengths = least_lengths.copy()
    lengths[columns] = np.maximum(lengths[columns], np.linalg.norm(whole, axis=0))
    floor = _floor(lengths, blocks, tolerance)
    rotation, root = np.eye(len(columns)), whole
    rank = 0
    keep = np.zeros(len(columns), dtype=bool)
    for position, column in enumerate(columns):
        keep[position] = abs(root[rank, rank]) > floor[column]
        if keep[position]:
            rank += 1
        elif position < len(columns) - 1:
            rotation, root = qr_delete(rotation, root, rank, which="col", check_finite=False)
    kept, aliased = columns[keep], columns[~keep]
    inverted = invert_upper(root[:rank, :rank])
    whitening, null = np.zeros((width, width)), np.eye(width)[:, aliased]
    # With a positive diagonal, the intercept stays a column of ones.
    whitening[np.ix_(kept, kept)] = inverted * np.sign(inverted.diagonal()) * np.sqrt(blocks.n)
    null[kept] = -inverted @ ((rotation.T @ whole[:, ~keep])[:rank] * (kept[:, None] < aliased))
    return Coordinates(blocks.centre, kept, aliased, _scaled(null, lengths, blocks), whitening)
