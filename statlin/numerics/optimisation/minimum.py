"""From blocks and a loss to an estimate: redundancy, a start, Newton, and the limit under separation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates, find_coordinates, well_conditioned
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.linalg import complement, inverse, restricted, solve
from statlin.numerics.losses.loss import Loss
from statlin.numerics.optimisation.newton import TOLERANCE, descend, minimise
from statlin.numerics.optimisation.objective import Limit, Objective, Point
from statlin.numerics.optimisation.separation import find_limit, has_collapsed, refuse_false_limit, rises_throughout

DRIFT = 2e-6  # the most that a linear predictor may move after the last Hessian, given a million rows or more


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

    def predictor(self, block: Block) -> Array:
        """The linear predictors of a block in the solver's coordinates; infinite where the limit moves them."""
        eta = block.predictor(self.coef, keep_ties=True)
        if self.limit is None:
            return eta
        return self.loss.limit(eta, block.times(self.limit.direction), self.limit.tolerance)

    def combinations(self, rows: Array, cone: Array | None = None) -> Array:
        """Each linear predictor's value of each row: ±inf if the limit moves it, NaN if it leaves it open.

        Given the ``cone`` of separating directions, a value that another of them would move the other way is open.
        """
        return self._in_the_limit(lambda parameters, rows: self.loss.split(parameters)[0] @ rows.T, rows, cone)

    def parameter_combinations(self, rows: Array, cone: Array | None = None) -> Array:
        """Like ``combinations``, for rows with an entry for every parameter."""
        return self._in_the_limit(lambda parameters, rows: rows @ parameters, rows, cone)

    def _in_the_limit(self, combine: Callable[[Array, Array], Array], rows: Array, cone: Array | None) -> Array:
        values = combine(self.parameters, rows)
        if self.limit is None:
            return values
        # Compare each movement with the most that a direction of the same size could give.
        spread = np.sqrt(self.metric.diagonal())
        reach = combine(np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0), np.abs(rows))

        def movement(direction: Array) -> Array:
            moved = combine(direction, rows)
            return moved * (np.abs(moved) > 1e-8 * np.linalg.norm(direction * spread) * reach)

        slopes, drift = np.array([*map(movement, self.limit.null_space.T)]), movement(self.limit.whole_direction)
        values[slopes.any(axis=0)] = np.nan
        if cone is not None:
            for at in zip(*np.nonzero(drift)):
                drift[at] *= rises_throughout(cone, slopes[(slice(None), *at)] * drift[at])
        return np.where(drift != 0, np.copysign(np.inf, drift), values)

    def separated(self) -> Array:
        """Which columns have a coefficient that the limit leaves infinite or open."""
        lost = np.any(~np.isfinite(self.coefficients()), axis=0)
        return lost & np.isin(np.arange(self.coef.shape[1]), self.coordinates.kept)

    def coefficients(self, cone: Array | None = None) -> Array:
        """The coefficients of the raw columns; NaN for a redundant one."""
        if self.limit is None:
            return self.coordinates.raw(self.coef)
        values = self.combinations(self.coordinates.coefficient_rows, cone)
        values[:, self.coordinates.aliased] = np.nan
        return values


def estimate(objective: Objective, columns: Array | None = None) -> Minimum:
    """Minimise an objective on centred blocks, over the given columns or all of them."""
    found = _from_a_pilot(objective) if columns is None else None
    if found is None:
        objective, coordinates, metric, point = first_point(objective, columns)
        found = _finish(objective, coordinates, metric, point, metric)
    if found is None:
        raise ConvergenceError(
            "The fit did not converge. Look for extreme values among the predictors, weights and offsets, "
            "or for a link that does not keep the mean in its range."
        )
    return found


def first_point(objective: Objective, columns: Array | None = None) -> tuple[Objective, Coordinates, Array, Point]:
    """The objective in good coordinates, those coordinates, the first Hessian and the first iterate."""
    blocks, loss, width = objective.blocks, objective.loss, objective.blocks.width
    metric, right = objective.first_step()
    gram = metric[:width, :width]
    if objective.ridge is not None or (columns is None and well_conditioned(gram, blocks.centre)):
        coordinates = Coordinates.plain(blocks.centre)
    else:  # R's lm gives up on a column sooner than its glm does
        columns = np.arange(width) if columns is None else columns
        coordinates = find_coordinates(blocks, gram, columns, 1e-7 if loss.quadratic else 1e-10)
    if coordinates.whitening is not None:
        objective = replace(objective, blocks=coordinates.blocks(blocks))
        metric, right = objective.first_step()
    free = coordinates.free(loss.predictors, loss.ancillary)
    step = solve(restricted(metric, free), right if free is None else right @ free)
    coef = np.zeros(len(right)) if step is None else step if free is None else free @ step
    point = objective.at(coef, hessian=objective.hessian_cost < 4 and not loss.quadratic)
    if not math.isfinite(point.value) and blocks.intercept:  # least squares left the range of the mean
        mean = blocks.reduce(lambda block: block.weighted(block.y).sum()) / blocks.total_weight
        coef, null = np.zeros(len(right)), loss.null_parameters(mean)
        coef[0] = null[0] / coordinates.coefficient_rows[0, 0]
        coef[len(coef) - loss.ancillary :] = null[1:]
        point = objective.at(coef, hessian=True)
    return objective, coordinates, metric, point


def _from_a_pilot(objective: Objective) -> Minimum | None:
    """Start from a fit to a few of the rows. A poor one can cost time, but no accuracy."""
    blocks, loss = objective.blocks, objective.loss
    rows = max(blocks.n // 20, 60 * blocks.width * loss.predictors, 2500)
    few = blocks.thin(rows) if 4 * rows <= blocks.n and not loss.quadratic else None
    if few is None:
        return None
    share = few.total_weight / blocks.total_weight
    pilot = replace(objective, blocks=few, ridge=None if objective.ridge is None else objective.ridge * share)
    metric, right = pilot.first_step()
    coef = solve(metric, right)
    if coef is None or not well_conditioned(metric[: blocks.width, : blocks.width], blocks.centre):
        return None
    rough = minimise(pilot, pilot.at(coef, hessian=True), metric, tolerance=1.0, steps=15)
    if not rough.converged or rough.point.hessian is None:
        return None
    curvature, tolerance = rough.point.hessian / share, TOLERANCE
    if loss.predictors == 1 and not loss.has_dispersion and (covariance := inverse(curvature)) is not None:
        covariance = covariance[: blocks.width, : blocks.width]
        # The last step moves a row's η² by at most the decrement times xᵀH⁻¹x, which is small if rows are many.
        reach = few.reduce(lambda block: block.quadratic(covariance).max(), max) * objective.unit(rough.value)
        tolerance = min(max((DRIFT * min(blocks.n / 1e6, 1)) ** 2 / reach, TOLERANCE), 1e-8)
    point = objective.at(rough.coef, hessian=objective.hessian_cost == 1)
    return _finish(objective, Coordinates.plain(blocks.centre), metric / share, point, curvature, tolerance)


def _finish(
    objective: Objective,
    coordinates: Coordinates,
    metric: Array,
    point: Point,
    curvature: Array,
    tolerance: float = TOLERANCE,
) -> Minimum | None:
    """Run Newton to the minimum, or to the limit if there is none; None if neither is reached."""
    loss, free = objective.loss, coordinates.free(objective.loss.predictors, objective.loss.ancillary)
    separable = loss.separable and objective.ridge is None
    kept, history, stop_if_drifting = free, [point.value], separable
    while True:  # some rows can run off long before others, so a limit may have to be widened
        solution = minimise(objective, point, curvature, free, tolerance=tolerance, stop_if_drifting=stop_if_drifting)
        history, coef = history + solution.history[1:], solution.coef
        hessian = metric if solution.point.hessian is None else solution.point.hessian
        covariance = inverse(hessian, free) if solution.converged else None
        if not (separable and has_collapsed(covariance, metric) and math.isfinite(solution.value)):
            break
        limit = find_limit(objective, coef, metric, kept)
        if limit is not None and (objective.limit is None or limit.size > objective.limit.size):
            objective, free, stop_if_drifting = replace(objective, limit=limit), finite_axes(limit, metric, kept), True
            coef = free @ (metric.diagonal() * coef @ free)  # this moves no row that the limit leaves finite
        elif stop_if_drifting and not solution.converged:
            stop_if_drifting = False
        else:
            break
        point, curvature = objective.at(coef, hessian=True), metric
    if objective.limit is not None and coordinates.whitening is None:
        refuse_false_limit(objective)
    if covariance is None:
        return None
    coef, ancillary = loss.split(solution.coef)
    return Minimum(
        loss, coordinates, coef, solution.value, hessian, covariance, metric, free, history, objective.limit, ancillary
    )


def finite_axes(limit: Limit, metric: Array, free: Array | None) -> Array:
    """Axes for the part of the coefficients that the limit leaves finite, orthonormal in the metric's diagonal."""
    axes = np.eye(len(metric)) if free is None else free
    spread = np.sqrt(restricted(metric, free).diagonal())
    return axes / spread @ complement(spread[:, None] * (np.linalg.pinv(axes) @ limit.null_space))


def by_gradient_descent(found: Minimum, blocks: Blocks) -> Minimum:
    """Solve again from zero by gradient descent on standardised columns.

    Newton has settled by then whether a minimum exists, which descent alone could never tell.
    """
    metric, axes = found.metric, np.eye(len(found.metric))
    if blocks.intercept:
        axes[0, 1:] = -metric[0, 1:] / metric[0, 0]
    axes = axes[:, found.coordinates.kept]
    solution = descend(found.objective(blocks), axes / np.sqrt(restricted(metric, axes).diagonal()), found.covariance)
    if not solution.converged:
        raise ConvergenceError(
            f'Gradient descent had not converged after {len(solution.history):,} steps. Use solver="newton".'
        )
    return replace(found, coef=solution.coef[None], value=solution.value, history=solution.history)
