"""Draws for a factor's missing levels, from a logistic or a multinomial model.

The parameters are drawn by the Bayesian bootstrap: a refit with a random exponential weight on each row. A normal
draw around the estimate is far too wide under separation, and gives a rare level many times its share.
"""

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.loss import Logistic, Softmax
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective

SLOPE_SD = 2.5  # of the normal prior that keeps the slopes finite: per standard deviation, or for a level
INTERCEPT_SD = 100.0
MOST_COEFFICIENTS = 600  # a larger multinomial model is estimated by linear discriminant analysis
TOLERANCE = 1.0  # Newton's last step starts within one standard error of the minimum


class LevelModel:
    """The model of one factor in one chain. Each fit starts from the one before."""

    def __init__(self, levels: int) -> None:
        self.levels = levels
        self.loss = Logistic() if levels == 2 else Softmax(levels, symmetric=True)
        self.coef = np.empty(0)
        self.hessian = np.empty((0, 0))

    def draw(self, observed: Array, codes: Array, wanted: Array, random: np.random.Generator) -> Array:
        """A level for each wanted row. ``observed`` and ``wanted`` hold the predictors, the intercept first."""
        weights = random.standard_exponential(len(codes))
        block = Block(observed, codes, weights / weights.mean())
        if self.levels == 2:
            log_odds = self._maximum_likelihood(block)[0] @ wanted
            return (random.logistic(size=len(log_odds)) < log_odds).astype(np.intp)
        is_large = self.levels * len(observed) > MOST_COEFFICIENTS
        coef = self._discriminant(block) if is_large else self._maximum_likelihood(block)
        scores = coef @ wanted
        # With Gumbel noise added, the largest score falls on each level with its softmax probability.
        return np.argmax(scores + random.gumbel(size=scores.shape), axis=0)

    def _maximum_likelihood(self, block: Block) -> Array:
        ridge = np.full((self.loss.predictors, len(block.dense)), SLOPE_SD**-2)
        ridge[:, 0] = INTERCEPT_SD**-2
        blocks = Blocks.of(block)
        objective = Objective(blocks, self.loss, ridge.ravel())
        is_first = len(self.coef) != ridge.size
        point = objective.at(self._null_model(block).ravel() if is_first else self.coef, hessian=is_first)
        if point.hessian is not None:
            self.hessian = point.hessian
        tolerance = TOLERANCE / objective.unit(point.value)
        solution = minimise(objective, point, self.hessian, tolerance=tolerance, exact=is_first)
        if solution.point.hessian is not None:
            self.hessian = solution.point.hessian
        self.coef = solution.coef
        return self.coef.reshape(ridge.shape)

    def _null_model(self, block: Block) -> Array:
        log_counts = np.log(np.bincount(block.y))
        coef = np.zeros((self.loss.predictors, len(block.dense)))
        coef[:, 0] = np.diff(log_counts) if self.levels == 2 else log_counts - log_counts.mean()
        return coef

    def _discriminant(self, block: Block) -> Array:
        """Slopes Σ⁻¹μₖ and intercepts log πₖ − μₖᵀΣ⁻¹μₖ/2, with a ridge on the covariance within levels."""
        sums = np.array([np.bincount(block.y, column) for column in block.weighted(block.dense)])
        counts = sums[0]
        means = sums[1:] / counts
        scatter = block.gram(block.weights)[1:, 1:] - sums[1:] @ means.T
        covariance = (scatter + len(means) * np.eye(len(means))) / len(block)
        slopes = np.linalg.solve(covariance, means)
        return np.vstack([np.log(counts) - (slopes * means).sum(axis=0) / 2, slopes]).T
