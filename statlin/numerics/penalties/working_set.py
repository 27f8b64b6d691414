"""The loss as a function of the few coefficients that may be non-zero, and its quadratic approximation."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import add
from statlin.numerics.linalg import solve
from statlin.numerics.losses.loss import Loss
from statlin.numerics.penalties.standardised import Standardised
from statlin.numerics.threads import CORES, map_reduce

SMALL_HESSIAN = 1_000  # a Hessian of this order is formed even if there are fewer rows
THREADED = 200  # coefficients
THREADED_CELLS = 500_000  # in the working set's columns; a pass over fewer is done before threads could start
SLICE = 2_500  # columns of a wide block that a thread takes at a time
ROW_SWEEPS = 800  # the most in one descent without a Hessian
COARSE = 1e-5  # a generous bound on the rounding of a single-precision product, as a share of the lengths
FLAT = 1e-30  # the curvature given to a coefficient that has none

Descent = Callable[[Array, Array, Array, Array, float], None]
"""Of (coef, slope, l1, l2, tolerance): move ``coef`` to the minimum of a quadratic approximation plus the penalty."""


def rowwise_for_each(loss: Loss, block: Block, coef: Array) -> tuple[Array, Array, Array]:
    """``loss.rowwise`` for several fits in one product. The axes are predictor, fit, and column or row."""
    q, fits, width = coef.shape
    eta = block.predictor(coef.reshape(q * fits, width)).reshape(q, -1)
    value, score, curvature = (each.reshape(-1, fits, len(block)) for each in loss.rowwise(eta, np.tile(block.y, fits)))
    return value, score, curvature


def descend_each(descend: Descent, coef: Array, *problems: Array) -> None:
    """Descend from each row of ``coef``, on threads if the problems are large enough to pay for them."""
    each = list(zip(coef, *problems))
    shares = CORES if coef.shape[1] >= THREADED else 1

    def work(share: int) -> None:
        for one in each[share::shares]:
            descend(*one)

    map_reduce(work, range(min(shares, len(each))), add)


class WorkingSet:
    """Some of the coefficients, which are flat: one linear predictor's after another's. The others are zero."""

    def __init__(self, data: Standardised, entries: Array) -> None:
        self.data, self.entries, self.loss = data, entries, data.loss
        self.predictor, column = np.divmod(entries, data.width)
        self.penalised = (column >= data.intercept) * 1.0
        columns, self.column = np.unique(column, return_inverse=True)
        whole = len(columns) == data.width
        self.blocks = data.blocks if whole else [block.with_columns(block.dense[columns]) for block in data.blocks]
        self.rows = sum(map(len, self.blocks))

    def _rowwise(self, block: Block, coef: Array) -> tuple[Array, Array, Array]:
        placed = np.zeros((self.loss.predictors, len(coef), len(block.dense)))
        placed[self.predictor, :, self.column] = coef.T
        return rowwise_for_each(self.loss, block, placed)

    def at(self, coef: Array, everywhere: bool = False) -> tuple[Array, Array, Array]:
        """For each row of ``coef``: the mean loss, its mean curvature, and its gradient in the set or everywhere."""

        def sums(pair: tuple[Block, Block]) -> tuple[Array, Array, Array]:
            block, whole = pair
            value, score, curvature = self._rowwise(block, coef)
            if len(curvature) > 1:
                curvature = curvature * (1 - curvature)
            pull = (whole if everywhere else block).sums(block.weighted(score).reshape(-1, len(block)))
            return value[0] @ block.weights, (curvature @ block.weights).sum(axis=0), pull

        pairs, few = list(zip(self.blocks, self.data.blocks)), self.rows * len(self.entries) < THREADED_CELLS
        value, curvature, pull = reduce(add, map(sums, pairs)) if few else map_reduce(sums, pairs, add)
        gradient = -pull.reshape(self.loss.predictors, len(coef), -1).swapaxes(0, 1)
        gradient = gradient.reshape(len(coef), -1) if everywhere else gradient[:, self.predictor, self.column]
        return value, curvature + FLAT, gradient

    def screen(self, coef: Array) -> tuple[Array, Array]:
        """For each row of ``coef``: the gradient everywhere in single precision, and a bound on its rounding."""

        def sums(pair: tuple[Block, Array]) -> tuple[Array, Array]:
            block, coarse = pair
            residual = self._rowwise(block, coef)[1].swapaxes(0, 1).reshape(-1, len(block))
            score = block.weighted(residual)
            size = np.abs(score).max(axis=1, keepdims=True) + np.finfo(float).tiny  # single precision's range is small
            scaled = (score / size).astype(np.float32).T
            pull = map_reduce(lambda j: [coarse[j : j + SLICE] @ scaled], range(0, len(coarse), SLICE), add)
            return np.vstack(pull).T * size, (score * residual).sum(axis=1)

        pull, squares = map_reduce(sums, list(zip(self.blocks, self.data.coarse)), add)
        return -pull.reshape(len(coef), -1), np.outer(COARSE * squares**0.5, self.data.lengths).reshape(len(coef), -1)

    def approximation(self, coef: Array) -> tuple[Descent, float]:
        """Descent with the Hessian at ``coef``, and the mean curvature there."""

        def curvatures(block: Block) -> tuple[Array, Array, float]:
            """A row's Hessian in its linear predictors is diag(own) − shared·sharedᵀ."""
            found = self._rowwise(block, coef[None])[2][:, 0]
            own = block.weighted(found)
            shared = np.sqrt(own * found) * (len(found) > 1)
            return own, shared, float((own - shared**2).sum())

        def gram(block: Block) -> tuple[Array, float]:
            own, shared, total = curvatures(block)
            if len(own) == 1 and len(self.column) == len(block.dense):
                return block.gram(own[0]), total
            columns = block.dense[self.column]
            tied = columns * shared[self.predictor]
            hessian = -(tied @ tied.T)
            ends = np.searchsorted(self.predictor, np.arange(len(own) + 1))
            for part, weights in zip(map(slice, ends, ends[1:]), own):
                hessian[part, part] += block.with_columns(columns[part]).gram(weights)
            return hessian, total

        if len(coef) <= max(self.rows, SMALL_HESSIAN):
            hessian, total = map_reduce(gram, self.blocks, add)
            np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), FLAT))
            coarse = hessian.astype(np.float32) if len(coef) >= THREADED else hessian  # so that it fits the cache
            return partial(_descend_on_gram, hessian, coarse), max(total, FLAT)
        owns, shareds, totals = zip(*map(curvatures, self.blocks))
        dense, own, shared = np.hstack([block.dense for block in self.blocks]), np.hstack(owns), np.hstack(shareds)
        diagonal = np.maximum(((own - shared**2) @ (dense**2).T)[self.predictor, self.column], FLAT)

        def descend_on_rows(coef: Array, slope: Array, l1: Array, l2: Array, tolerance: float) -> None:
            from statlin.numerics.penalties.descent import sweep_rows

            about = (dense, self.column, self.predictor, own, shared, diagonal, np.zeros((len(own) + 1, self.rows)))
            sweep_rows(*about, coef, slope, l1, l2, tolerance, ROW_SWEEPS)

        return descend_on_rows, max(sum(totals), FLAT)


def _descend_on_gram(
    hessian: Array, coarse: Array, coef: Array, slope: Array, l1: Array, l2: Array, tolerance: float
) -> None:
    """Coordinate descent finds the signs. It crawls on correlated columns, so a linear solve finds the sizes."""
    from statlin.numerics.penalties.descent import sweep_gram

    sweeps = 20 + len(coef) // 2  # about the cost of solving exactly on the non-zero coefficients
    start, first_slope = coef.copy(), slope.copy()
    if sweep_gram(coarse, coef, slope, l1, l2, tolerance, sweeps):
        return
    slope = first_slope + hessian @ (coef - start)  # what is so hard to solve needs every digit
    for _ in range(20):
        while _solve_with_signs(hessian, coef, slope, l1, l2):
            pass
        if sweep_gram(hessian, coef, slope, l1, l2, tolerance, sweeps):
            return


def _solve_with_signs(hessian: Array, coef: Array, slope: Array, l1: Array, l2: Array) -> bool:
    """Move towards the minimum with the present signs. True if a coefficient reached zero on the way."""
    free = np.flatnonzero((coef != 0) | (l1 == 0))
    rows, now = hessian[free], coef[free]
    inner = rows[:, free]
    np.fill_diagonal(inner, inner.diagonal() * (1 + 1e-11) + l2[free])  # repeated columns make it singular
    step = solve(inner, -(slope[free] + l1[free] * np.sign(now) + l2[free] * now))
    if step is None:
        return False
    crossing = np.flatnonzero((now * (now + step) < 0) & (l1[free] > 0))
    if len(crossing):
        first = crossing[np.argmax(np.abs(step[crossing] / now[crossing]))]
        step *= -now[first] / step[first]
        step[first] = -now[first]
    coef[free] += step
    slope += step @ rows
    return bool(len(crossing))
