"""A loss summed over blocks, with its gradient and Hessian."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.loss import Loss


class Point(NamedTuple):
    """The objective at some parameters: each linear predictor's coefficients in turn, then the ancillary ones."""

    coef: Array
    value: float
    gradient: Array
    hessian: Array | None


class Iterations(NamedTuple):
    """Where a minimisation stopped."""

    coef: Array
    value: float
    point: Point  # the last evaluation, one negligible step before ``coef``
    history: list[float]
    converged: bool


@dataclass(frozen=True)
class Limit:
    """A separating direction: along it no row's loss rises, and some fall to zero."""

    direction: Array  # a row per linear predictor
    tolerance: float  # a smaller movement of a linear predictor is rounding
    null_space: Array  # columns that span every direction which the other rows leave free
    complete: bool  # no row is left
    rows_apart: Array  # how many rows it predicts perfectly; by class, for the multinomial
    size: int  # how many margins it takes to infinity
    ancillary_direction: Array = field(default_factory=lambda: np.empty(0))
    spread: Array = field(default_factory=lambda: np.empty(0))  # how far a unit of each parameter moves a typical row

    @property
    def whole_direction(self) -> Array:
        """The direction over all the parameters."""
        return np.concatenate([self.direction.ravel(), self.ancillary_direction])


@dataclass(frozen=True)
class Objective:
    """Minimise Σ weight·loss + ½ Σ ridge·coef², in the ``limit`` if there is one."""

    blocks: Blocks
    loss: Loss
    ridge: Array | None = None
    limit: Limit | None = None
    exact_hessian = True

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.loss.predictors * self.blocks.width + self.loss.ancillary

    @property
    def hessian_cost(self) -> float:
        """The time of a pass with the Hessian over that of one without; 1 where overhead rules both."""
        blocks, q = self.blocks, self.loss.predictors
        if blocks.remote or blocks.n * (blocks.dense_width * q) ** 2 < 3e5:
            return 1.0
        return 1.5 + blocks.dense_width * (q + 1) / 48

    def unit(self, value: float) -> float:
        """The size of one row's part in the objective, against which convergence is judged."""
        blocks = self.blocks
        if self.loss.has_dispersion:
            return value / blocks.n
        return max(blocks.least_weight, 1e-8 * blocks.total_weight / blocks.n)

    def rowwise(self, block: Block, coef: Array) -> tuple[Array, Array, Array]:
        """Each row's unweighted loss, score and curvature."""
        eta = self.loss.predictor(block, coef)
        if self.limit is None:
            return self.loss.rowwise(eta, block.y)
        return self.loss.without(eta, block.y, self.apart(block))

    def row_gradients(self, block: Block, parameters: Array) -> Array:
        """Each row's unweighted score, the gradient of its log-likelihood, with the shape (parameters, rows)."""
        with np.errstate(all="ignore"):
            return self.loss.row_sums(block, self.rowwise(block, parameters)[1])

    def apart(self, block: Block) -> Array:
        """Which margins the limit takes to infinity."""
        assert self.limit is not None
        movement = self.loss.movement(block, self.limit.whole_direction)
        return self.loss.margins(movement, block.y) > self.limit.tolerance

    def at(self, coef: Array, hessian: bool = False) -> Point:
        """One pass over the data."""

        def sums(block: Block) -> tuple[float, Array, Array | None]:
            with np.errstate(all="ignore"):  # a step too far gives a value that is not finite
                loss, score, curvature = self.rowwise(block, coef)
                gram = self.loss.gram(block, curvature) if hessian else None
                return float(block.weighted(loss).sum()), self.loss.sums(block, block.weighted(score)), gram

        value, score, gram = self.blocks.reduce(sums)
        if self.ridge is None:
            return Point(coef, value, -score, gram)
        penalty_gradient = self.ridge * coef
        gram = None if gram is None else gram + np.diag(self.ridge)
        return Point(coef, value + penalty_gradient @ coef / 2, penalty_gradient - score, gram)

    def first_step(self) -> tuple[Array, Array]:
        """The normal equations of weighted least squares on the working response at the first guess."""
        gram, right = self.blocks.reduce(self.loss.first_equations)
        return gram if self.ridge is None else gram + np.diag(self.ridge), right
