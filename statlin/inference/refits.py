"""The maxima of one likelihood under many sets of weights, found together from the whole fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from statlin.core.estimates import LinearEstimates
from statlin.design.rows import Rows
from statlin.inference.likelihood import Likelihood
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import add
from statlin.numerics.linalg import inverse
from statlin.numerics.losses.loss import Loss
from statlin.numerics.threads import map_reduce, one_blas_thread

MOST_STEPS = 40
MANY_ROWS = 20_000  # with fewer, one block of all the rows is quicker than a block for each fold
TOLERANCE = 1e-15  # of Newton's decrement: the squared distance from the maximum, in standard errors
MOST_INFLATION = 1_000  # a resample whose variances are so many times the whole fit's has lost a direction


@one_blas_thread
def refitted(likelihood: Likelihood, rows: Rows, multiples: Array) -> list[LinearEstimates | None]:
    """The estimates for each row of ``multiples``, which multiply the rows' weights; None where steps do not settle.

    Each takes Newton's steps with the Hessian that its own weights give at the whole fit.
    """
    solutions: list[LinearEstimates | None] = [None] * len(multiples)
    minimum, loss = likelihood.minimum, likelihood.minimum.loss
    is_plain = likelihood.is_sum_over_rows and loss.has_plain_predictor and not loss.ancillary and not loss.bounded
    if not is_plain or not isinstance(minimum.hessian, np.ndarray):
        return solutions
    inverses = {}
    hessians, first_slopes = zip(*_at_whole_fit(likelihood, rows, multiples))
    for k, hessian in enumerate(hessians):
        covariance = inverse(hessian, minimum.free)
        if covariance is not None and np.vdot(covariance, minimum.hessian) < MOST_INFLATION + 10 * len(hessian):
            inverses[k] = covariance
    active = np.array(list(inverses), dtype=np.intp)
    coef = np.tile(minimum.coef.ravel(), (len(active), 1))
    previous = np.full(len(active), np.inf)
    unit = likelihood.objective().unit(minimum.value)
    numbers = np.zeros(rows.size, np.intp)
    numbers[rows.selector] = np.arange(len(rows))
    numbered = replace(rows, data=rows.data._replace(cluster=numbers))
    cache: dict[int, Block] = {}
    folds = _kept_folds(rows, multiples)

    def gradients(centred: Block) -> Array:
        assert centred.cluster is not None
        factors = multiples[active, centred.cluster[0] : centred.cluster[-1] + 1]
        return _gradients(coef, factors, loss, likelihood.in_coordinates(centred))

    def of_fold(k: int) -> Array:
        """What the rows of fold k add to each resample's score: nothing, to their own."""
        slopes, others = np.zeros_like(coef), active != k
        if others.any():
            slopes[others] = folds[k].reduce(
                lambda centred: _gradients(coef[others], None, loss, likelihood.in_coordinates(centred))
            )
        return slopes

    for step in range(MOST_STEPS):
        if not len(active):
            break
        if step == 0:
            slopes = np.array(first_slopes)[active]
        elif folds:
            slopes = map_reduce(of_fold, range(len(folds)), add)
        else:
            slopes = numbered.reduce(gradients, add, cache)
        steps = np.array([inverses[k] @ slope for k, slope in zip(active, slopes)])
        coef, decrement = coef + steps, np.einsum("kj,kj->k", steps, slopes)
        # The decrement falls by a steady factor, which tells what is left after this step.
        # On the way to infinity it falls ever more slowly, and the resample is given up.
        rate = np.where(np.isfinite(previous), decrement / previous, 1.0)
        done = (decrement * np.minimum(10 * rate, 1) <= TOLERANCE * unit) & (decrement <= 1e-9 * unit)
        for k, solution in zip(active[done], coef[done]):
            solutions[k] = replace(likelihood.estimates, coef=solution.reshape(minimum.coef.shape))
        kept = ~done & (decrement < previous / 3)
        active = active[kept]
        coef = coef[kept]
        previous = decrement[kept]
    return solutions


def _kept_folds(rows: Rows, multiples: Array) -> list[Rows]:
    """If each row is left out just once, and the folds have their blocks already: the rows of each fold."""
    is_held = multiples == 0
    if len(rows) < MANY_ROWS or not (is_held | (multiples == 1)).all() or (is_held.sum(axis=0) != 1).any():
        return []
    folds = [rows.chosen(np.flatnonzero(each)) for each in is_held]
    return folds if all(fold.keeps_blocks for fold in folds) else []


def _at_whole_fit(likelihood: Likelihood, rows: Rows, multiples: Array) -> list[tuple[Array, Array]]:
    """The Hessian and the score vector at the whole fit, under each set of weights.

    A fold's are the whole's less those of the rows held out, and the whole's score is zero.
    """
    minimum, loss = likelihood.minimum, likelihood.minimum.loss

    def derivatives(centred: Block) -> list[tuple[Block, Array, Array]]:
        block = likelihood.in_coordinates(centred)
        _, score, curvature = loss.rowwise(block.predictor(minimum.coef), block.y)
        return [(block, score, curvature)]

    def under(pieces: list[tuple[Block, Array, Array]], factors: Array) -> tuple[Array, Array]:
        parts = np.split(factors, np.cumsum([len(block) for block, _, _ in pieces[:-1]]))
        totals: Any = None
        for (block, score, curvature), part in zip(pieces, parts):
            resampled = block.with_weights(block.weighted(part))
            totals = add(totals, (loss.gram(resampled, curvature), block.sums(resampled.weighted(score)).ravel()))
        return totals

    def without(row_multiples: Array) -> list[tuple[Array, Array]]:
        held = np.flatnonzero(row_multiples < 1)
        hessian, score = under(rows.chosen(held).reduce(derivatives), 1 - row_multiples[held])
        return [(minimum.hessian - hessian, -score)]

    if multiples.max() <= 1:
        return map_reduce(without, list(multiples), add)
    pieces = rows.reduce(derivatives)
    return map_reduce(lambda row_multiples: [under(pieces, row_multiples)], list(multiples), add)


def _gradients(coef: Array, multiples: Array | None, loss: Loss, block: Block) -> Array:
    """A block's score vector at each row of ``coef``, in two matrix products for all of them."""
    eta = block.predictor(coef.reshape(len(coef) * loss.predictors, -1))
    with np.errstate(all="ignore"):  # a step too far gives scores that are not finite
        score = loss.stacked_scores(eta, block.y)
        if multiples is not None:
            score *= multiples if loss.predictors == 1 else np.repeat(multiples, loss.predictors, axis=0)
        return block.sums(block.weighted(score)).reshape(coef.shape)
