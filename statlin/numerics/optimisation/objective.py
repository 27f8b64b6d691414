"""A loss summed over blocks, with its gradient and Hessian."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.loss import Loss


class Point(NamedTuple):
    """The objective at some coefficients, which are flat: one linear predictor's after another's."""

    coef: Array
    value: float
    gradient: Array
    hessian: Array | None


@dataclass(frozen=True)
class Limit:
    """A separating direction: along it no row's loss rises, and some fall to zero."""

    direction: Array  # a row per linear predictor
    tolerance: float  # a smaller movement of a linear predictor is rounding
    null_space: Array  # columns that span every direction which the other rows leave free
    complete: bool  # no row is left
    rows_apart: Array  # how many rows it predicts perfectly; by class, for the multinomial
    size: int  # how many margins it takes to infinity


@dataclass(frozen=True)
class Objective:
    """Minimise Σ weight·loss + ½ Σ ridge·coef², in the ``limit`` if there is one."""

    blocks: Blocks
    loss: Loss
    ridge: Array | None = None
    limit: Limit | None = None
    exact_hessian = True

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
        eta = block.predictor(coef.reshape(self.loss.predictors, -1))
        if self.limit is None:
            return self.loss.rowwise(eta, block.y)
        return self.loss.without(eta, block.y, self.apart(block))

    def apart(self, block: Block) -> Array:
        """Which margins the limit takes to infinity."""
        assert self.limit is not None
        return self.loss.margins(block.times(self.limit.direction), block.y) > self.limit.tolerance

    def at(self, coef: Array, hessian: bool = False) -> Point:
        """One pass over the data."""

        def sums(block: Block) -> tuple[float, Array, Array | None]:
            with np.errstate(all="ignore"):  # a step too far gives a value that is not finite
                loss, score, curvature = self.rowwise(block, coef)
                gram = self.loss.gram(block, curvature) if hessian else None
                return float(block.weighted(loss).sum()), block.sums(block.weighted(score)), gram

        value, score, gram = self.blocks.reduce(sums)
        if self.ridge is None:
            return Point(coef, value, -score.ravel(), gram)
        pull = self.ridge * coef
        gram = None if gram is None else gram + np.diag(self.ridge)
        return Point(coef, value + pull @ coef / 2, pull - score.ravel(), gram)

    def first_step(self) -> tuple[Array, Array]:
        """The normal equations of weighted least squares on the working response at the first guess."""

        def sums(block: Block) -> tuple[Array, Array]:
            eta = self.loss.first_guess(block.y)
            _, score, curvature = self.loss.rowwise(eta, block.y)
            if not self.loss.observed_is_expected:
                curvature = self.loss.information(eta, block.y)
            if self.loss.predictors == 1 == len(curvature):
                score = score + curvature * (eta if block.offset is None else eta - block.offset)
            return self.loss.gram(block, curvature), block.sums(block.weighted(score))

        gram, right = self.blocks.reduce(sums)
        return gram if self.ridge is None else gram + np.diag(self.ridge), right.ravel()
