"""The loss as a function of the few coefficients that may be non-zero, and its quadratic approximation."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import add
from statlin.numerics.losses.loss import Loss
from statlin.numerics.penalties.penalty import Penalty
from statlin.numerics.penalties.quadratic import FLAT, Quadratic, RowHessian
from statlin.numerics.penalties.standardised import Standardised
from statlin.numerics.threads import map_reduce
lazy from statlin.numerics.penalties.products import combinations, dot_products

COEFFICIENTS_PER_ROW = 1.25  # with more, the Hessian is left as a sum over the rows
SMALL_HESSIAN = 1_000  # but one of this order is always formed
THREADED_CELLS = 500_000  # in the working set's columns; a pass over fewer is done before threads could start
SLICE_CELLS = 600_000  # of a wide block, that a thread takes at a time


class LossAndGradient(NamedTuple):
    """The mean loss, its mean curvature and its gradient, for each of several fits."""

    loss: Array
    curvature: Array
    gradient: Array


def rowwise_for_each(loss: Loss, block: Block, coef: Array) -> tuple[Array, Array, Array]:
    """``loss.rowwise`` for several fits in one product. The axes are predictor, fit, and column or row."""
    predictors, fits, width = coef.shape
    eta = combinations(np.ascontiguousarray(coef.reshape(predictors * fits, width)), np.ascontiguousarray(block.full()))
    if block.offset is not None:
        eta += block.offset
    if predictors == 1:
        return loss.rowwise(eta[None], block.y)
    value, score, curvature = loss.rowwise(eta.reshape(predictors, -1), np.tile(block.y, fits))
    shape = (-1, fits, len(block))
    return value.reshape(shape), score.reshape(shape), curvature.reshape(shape)


def _products(vectors: Array, columns: Array) -> Array:
    """``vectors @ columns.T``."""
    if len(vectors) < 3:
        return vectors @ columns.T
    out = np.empty((len(vectors), len(columns)))
    step = max(SLICE_CELLS // columns.shape[1], 2)

    def multiply(first: int) -> None:
        dot_products(vectors, columns, first, min(first + step, len(columns)), out)

    map_reduce(multiply, range(0, len(columns), step), add)
    return out


class WorkingSet:
    """Some groups of coefficients; the others are zero.

    Coefficients are numbered column by column, and within a column by linear predictor.

    Attributes
    ----------
    entries : ndarray
        The numbers of the set's coefficients.
    penalty : Penalty
        On those coefficients.
    """

    def __init__(self, data: Standardised, penalty: Penalty, groups: Array) -> None:
        self.data = data
        self.loss = data.loss
        self.groups = groups
        self.penalty, self.entries = penalty.restricted(groups)
        column, self.predictor = np.divmod(self.entries, self.loss.predictors)
        columns, self.column = column, np.arange(len(column))
        if self.loss.predictors > 1:
            columns, self.column = np.unique(column, return_inverse=True)
        whole = len(columns) == data.width
        self.blocks = data.blocks if whole else [block.with_columns(block.dense[columns]) for block in data.blocks]

    def at(self, coefs: Array, everywhere: bool = False) -> LossAndGradient:
        """Evaluate each row of ``coefs``, with the gradient in the set or for every coefficient."""

        def sums(pair: tuple[Block, Block]) -> tuple[Array, Array, Array]:
            block, whole = pair
            value, score, curvature = self._rowwise(block, coefs)
            curvature = curvature[0] if len(curvature) == 1 else (curvature * (1 - curvature)).sum(axis=0)
            residuals = (score * -block.row_weights).reshape(-1, len(block))
            gradient = _products(residuals, (whole if everywhere else block).dense)
            return value[0] @ block.weights, curvature @ block.weights, gradient

        pairs = list(zip(self.blocks, self.data.blocks))
        few = self.data.rows * len(self.entries) < THREADED_CELLS and not everywhere
        value, curvature, gradient = reduce(add, map(sums, pairs)) if few else map_reduce(sums, pairs, add)
        if self.loss.predictors > 1:
            by_column = gradient.reshape(self.loss.predictors, len(coefs), -1).transpose(1, 2, 0)
            gradient = by_column.reshape(len(coefs), -1) if everywhere else by_column[:, self.column, self.predictor]
        return LossAndGradient(value, curvature + FLAT, np.ascontiguousarray(gradient))

    def approximation(self, coef: Array, rough: bool) -> Quadratic:
        """The quadratic problem with the Hessian at ``coef``. A rough one is summed in single precision."""
        precision = np.float32 if rough else np.float64

        def gram(columns: Array, roots: Array) -> Array:
            rooted = np.multiply(columns, roots, dtype=precision, casting="same_kind")
            return np.dot(rooted, rooted.T)

        def curvatures(block: Block) -> tuple[Array, Array]:
            """A row's Hessian in its linear predictors is diag(own) − shared·sharedᵀ."""
            curvature = self._rowwise(block, coef[None])[2][:, 0]
            weighted = block.weighted(curvature)
            return weighted, np.sqrt(weighted * curvature) if len(weighted) > 1 else np.zeros_like(weighted)

        def matrix(block: Block) -> tuple[Array, float]:
            weighted, shared = curvatures(block)
            if len(weighted) == 1:
                return gram(block.dense, np.sqrt(weighted[0])), float(weighted.sum())
            columns = block.dense[self.column]
            hessian = -gram(columns, shared[self.predictor])
            for k, weights in enumerate(weighted):
                part = np.flatnonzero(self.predictor == k)
                hessian[np.ix_(part, part)] += gram(columns[part], np.sqrt(weights))
            return hessian, float((weighted - shared**2).sum())

        if len(coef) <= max(COEFFICIENTS_PER_ROW * self.data.rows, SMALL_HESSIAN):
            hessian, curvature = map_reduce(matrix, self.blocks, add)
            return Quadratic(hessian, self.penalty, curvature)
        weighted, shared = map(np.hstack, zip(*map(curvatures, self.blocks)))
        dense = np.hstack([block.dense for block in self.blocks], dtype=precision)
        rows = RowHessian(dense, self.column, self.predictor, weighted.astype(precision), shared.astype(precision))
        return Quadratic(rows, self.penalty, float((weighted - shared**2).sum()))

    def _rowwise(self, block: Block, coefs: Array) -> tuple[Array, Array, Array]:
        if self.loss.predictors == 1:
            return rowwise_for_each(self.loss, block, coefs[None])
        placed = np.zeros((self.loss.predictors, len(coefs), len(block.dense)))
        placed[self.predictor, :, self.column] = coefs.T
        return rowwise_for_each(self.loss, block, placed)
