"""From blocks and a loss to an estimate: redundancy, a start, Newton, and the limit under separation."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.linalg import inverse, restricted
from statlin.numerics.losses.loss import Loss
from statlin.numerics.optimisation.newton import above_rounding, descend, minimise
from statlin.numerics.optimisation.objective import Limit, Objective
from statlin.numerics.optimisation.separation import (
    find_limit,
    finite_axes,
    finite_part,
    has_collapsed,
)
from statlin.numerics.optimisation.start import Start, first_point, pilot_point
from statlin.progress import running_clock

LONG_HESSIAN = 5e9  # multiplications, from which a fit may take seconds


@dataclass(frozen=True)
class Minimum:
    """A minimum, in the solver's coordinates. Under separation, its finite part and the ``limit``."""

    loss: Loss
    coordinates: Coordinates
    coef: Array  # a row per linear predictor
    value: float
    hessian: Array
    covariance: Array  # the inverse of the Hessian on the span of ``free``
    metric: Array  # the Hessian at the first guess, which separation has not flattened
    free: Array | None
    history: list[float]
    limit: Limit | None = None
    ancillary: Array = field(default_factory=lambda: np.empty(0))

    @property
    def parameters(self) -> Array:
        """Each linear predictor's coefficients in turn, and then the ancillary parameters."""
        return np.concatenate([self.coef.ravel(), self.ancillary])

    @property
    def rank(self) -> int:
        """The number of parameters that are not redundant."""
        return len(self.coordinates.kept) * self.loss.predictors + self.loss.ancillary

    def objective(self, blocks: Blocks) -> Objective:
        """The objective that this estimate solves, given the centred blocks again."""
        return Objective(self.coordinates.blocks(blocks), self.loss, limit=self.limit)

    def inverse(self, information: Array) -> Array | None:
        """The inverse of some information on the span of ``free``; None unless it is positive definite there."""
        return inverse(information, self.free)


def find_minimum(objective: Objective, columns: Array | None = None) -> Minimum:
    """Minimise an objective on centred blocks that have no large factor, over the given columns or all of them."""
    if not _is_long(objective):
        return _estimate(objective, columns)
    with running_clock("Fitting") as bar:
        if objective.blocks.remote:  # its workers cannot move the bar
            return _estimate(objective, columns)

        def counted(block: Block) -> Block:
            bar.update()
            return block

        return _estimate(replace(objective, blocks=objective.blocks.mapped(counted)), columns)


def _is_long(objective: Objective) -> bool:
    """Whether a fit may take seconds."""
    blocks, dense = objective.blocks, objective.blocks.dense_width * objective.loss.predictors
    return blocks.remote or blocks.n * dense**2 + objective.size**3 >= LONG_HESSIAN


def _estimate(objective: Objective, columns: Array | None) -> Minimum:
    with np.errstate(all="ignore"):  # a step too far shows as a value that is not finite
        pilot = pilot_point(objective) if columns is None else None
        minimum = None if pilot is None else _finish(pilot)
        if minimum is None:
            minimum = _finish(first_point(objective, columns))
    if minimum is None:
        raise not_converged()
    return minimum


def not_converged() -> ConvergenceError:
    """The error for a fit that reached neither a minimum nor a limit."""
    return ConvergenceError(
        "The fit did not converge. Look for extreme values among the predictors, weights and offsets, "
        "or for a link that does not keep the mean in its range."
    )


def _finish(start: Start) -> Minimum | None:
    """Run Newton to the minimum, or to the limit if there is none; None if neither is reached."""
    objective, coordinates, metric, point, curvature, tolerance = start
    loss = objective.loss
    free = kept = coordinates.free(loss.predictors, loss.ancillary)
    separable = loss.separable and objective.ridge is None
    history = [point.value]
    settle = False
    while True:  # some rows can run off long before others, so a limit may have to be widened
        solution = minimise(
            objective,
            point,
            curvature,
            free,
            tolerance=tolerance,
            stop_if_drifting=separable and not settle,
            settle=settle,
        )
        history += solution.history[1:]
        coef = solution.coef
        hessian = metric if solution.point.hessian is None else solution.point.hessian
        covariance = inverse(hessian, free) if solution.converged else None
        if covariance is None and solution.converged and settle:  # some rows are fitted to the last digit
            hessian = above_rounding(hessian)
            covariance = inverse(hessian, free)
        if not math.isfinite(solution.value):
            return None
        limit = find_limit(objective, coef, metric, kept) if separable and has_collapsed(covariance, metric) else None
        if limit is not None and (objective.limit is None or limit.size > objective.limit.size):
            objective = replace(objective, limit=limit)
            free = finite_axes(limit, kept)
            coef = finite_part(limit, coef)
            settle = False
        elif settle or (covariance is not None and (loss.bounded or _evenly_curved(hessian, covariance, metric))):
            break
        else:
            settle = True
        point = objective.at(coef, hessian=True)
        curvature = metric
    if covariance is None:
        return None
    coef, ancillary = loss.split(solution.coef)
    return Minimum(
        loss, coordinates, coef, solution.value, hessian, covariance, metric, free, history, objective.limit, ancillary
    )


def _evenly_curved(hessian: Array, covariance: Array, metric: Array) -> bool:
    """Whether no direction has lost far more of its first curvature than the first column has."""
    return not len(metric) or bool(np.vdot(covariance, metric) * hessian[0, 0] <= 30 * len(metric) * metric[0, 0])


def by_gradient_descent(minimum: Minimum, blocks: Blocks) -> Minimum:
    """Solve again from zero by gradient descent on standardised columns.

    Newton has settled by then whether a minimum exists, which descent alone could never tell.
    """
    metric = minimum.metric
    axes = np.eye(len(metric))
    if blocks.intercept:
        axes[0, 1:] = -metric[0, 1:] / metric[0, 0]
    axes = axes[:, minimum.coordinates.kept]
    solution = descend(
        minimum.objective(blocks), axes / np.sqrt(restricted(metric, axes).diagonal()), minimum.covariance
    )
    if not solution.converged:
        raise ConvergenceError(
            f'Gradient descent had not converged after {len(solution.history):,} steps. Use solver="newton".'
        )
    return replace(minimum, coef=solution.coef[None], value=solution.value, history=solution.history)
