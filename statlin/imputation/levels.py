"""Draws for a factor's missing levels, from a logistic or a multinomial model.

The parameters are drawn by the Bayesian bootstrap: a refit with a random exponential weight on each row. A normal
draw around the estimate is far too wide under separation, and gives a rare level many times its share.
"""

import numpy as np
lazy from scipy import optimize

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.loss import Logistic, Softmax
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective

SLOPE_SD = 2.5  # of the normal prior that keeps the slopes finite: per standard deviation, or for a level
INTERCEPT_SD = 100.0
MOST_FOR_NEWTON = 200  # coefficients; a multinomial model with more is quicker by L-BFGS
LEAST_GAIN = 0.5  # roughly, in log-likelihood: L-BFGS stops after a step that gains less
MOST_STEPS = 100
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
        scores = self._fit(block) @ wanted
        if self.levels == 2:
            return (random.logistic(size=scores.shape[1]) < scores[0]).astype(np.intp)
        # With Gumbel noise added, the largest score falls on each level with its softmax probability.
        return np.argmax(scores + random.gumbel(size=scores.shape), axis=0)

    def _fit(self, block: Block) -> Array:
        ridge = np.full((self.loss.predictors, len(block.dense)), SLOPE_SD**-2)
        ridge[:, 0] = INTERCEPT_SD**-2
        objective = Objective(Blocks.of(block), self.loss, ridge.ravel())
        is_first = len(self.coef) != ridge.size
        start = self._null_model(block).ravel() if is_first else self.coef
        if self.levels > 2 and ridge.size > MOST_FOR_NEWTON:
            self.coef = _by_lbfgs(objective, block, start)
        else:
            self.coef = self._by_newton(objective, start, is_first)
        return self.coef.reshape(ridge.shape)

    def _by_newton(self, objective: Objective, start: Array, is_first: bool) -> Array:
        point = objective.at(start, hessian=is_first)
        if point.hessian is not None:
            self.hessian = point.hessian
        tolerance = TOLERANCE / objective.unit(point.value)
        solution = minimise(objective, point, self.hessian, tolerance=tolerance, exact=is_first)
        if solution.point.hessian is not None:
            self.hessian = solution.point.hessian
        return solution.coef

    def _null_model(self, block: Block) -> Array:
        log_counts = np.log(np.bincount(block.y))
        coef = np.zeros((self.loss.predictors, len(block.dense)))
        coef[:, 0] = np.diff(log_counts) if self.levels == 2 else log_counts - log_counts.mean()
        return coef


def _by_lbfgs(objective: Objective, block: Block, start: Array) -> Array:
    """Minimise without a Hessian, along axes that whiten the null model's: πₖXᵀWX + ridge for level k."""
    shares = np.bincount(block.y) / len(block)
    sizes, axes = np.linalg.eigh(block.gram(block.weights))
    scale = 1 / np.sqrt(np.outer(shares, sizes) + SLOPE_SD**-2)

    def coef_at(move: Array) -> Array:
        return start + ((move.reshape(scale.shape) * scale) @ axes.T).ravel()

    def value_and_gradient(move: Array) -> tuple[float, Array]:
        point = objective.at(coef_at(move))
        return point.value, (point.gradient.reshape(scale.shape) @ axes * scale).ravel()

    options = {"ftol": LEAST_GAIN / len(block), "maxiter": MOST_STEPS}
    solution = optimize.minimize(value_and_gradient, np.zeros(len(start)), method="L-BFGS-B", jac=True, options=options)
    return coef_at(solution.x)
