"""Firth's bias reduction: the logistic likelihood times Jeffreys' prior."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import inverse, restricted
from statlin.numerics.optimisation.minimum import Minimum, first_point
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective, Point


@dataclass(frozen=True)
class FirthObjective(Objective):
    """The loss less half the log determinant of the information on the span of ``kept``.

    Its gradient is that of ordinary data in which each row gains h/2 successes and h/2 failures, h being its
    leverage. The Hessian of those data stands in for its own, and quasi-Newton updates correct it.
    """

    kept: Array | None = None
    exact_hessian = False

    def at(self, coef: Array, hessian: bool = False) -> Point:
        plain = super().at(coef, hessian=True)
        assert plain.hessian is not None
        covariance = inverse(plain.hessian, self.kept)
        if covariance is None or not np.isfinite(plain.value):
            return Point(coef, np.inf, plain.gradient, None)

        def sums(block: Block) -> tuple[Array, Array | None]:
            _, score, curvature = self.rowwise(block, coef)
            leverage = block.weighted(curvature[0]) * np.maximum(block.quadratic(covariance), 0)
            extra = block.gram(leverage * curvature[0]) if hessian else None
            return block.sums(leverage * (0.5 - block.y + score))[0], extra

        pull, extra = self.blocks.reduce(sums)
        penalty = np.linalg.slogdet(restricted(plain.hessian, self.kept))[1] / 2
        return Point(
            coef, plain.value - penalty, plain.gradient - pull, None if extra is None else plain.hessian + extra
        )


def estimate_firth(objective: Objective) -> Minimum:
    """Firth's estimate, which is finite even under separation."""
    objective, coordinates, metric, point = first_point(objective)
    free = coordinates.free()
    penalised = FirthObjective(objective.blocks, objective.loss, kept=free)
    solve = partial(minimise, penalised, metric=metric, free=free, tolerance=1e-17, steps=500)
    solution = solve(penalised.at(point.coef, hessian=True))
    # An outlier makes a second optimum, at which the penalty holds its coefficient near zero. There the likelihood
    # alone still pulls hard, with a decrement of ½, so follow it and see whether it leads to a better one.
    plain = objective.at(solution.coef, hessian=True)
    if not minimise(objective, plain, metric, free, tolerance=0.2 / objective.unit(plain.value), steps=1).converged:
        other = penalised.at(minimise(objective, plain, metric, free, tolerance=1e-10, steps=50).coef, hessian=True)
        if other.value < solution.value + 1:
            solution = min(solution, solve(other), key=lambda each: each.value)
    hessian = penalised.at(solution.coef, hessian=True).hessian
    covariance = None if hessian is None or not solution.converged else inverse(hessian, free)
    if hessian is None or covariance is None:
        raise ConvergenceError("Firth's method did not converge. Look for extreme values, or use sl.ridge.")
    found = (solution.coef[None], solution.value, hessian, covariance, metric, free, solution.history)
    return Minimum(objective.loss, coordinates, *found)
