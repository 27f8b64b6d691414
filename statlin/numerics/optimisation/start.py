"""Where Newton's method starts: good coordinates, and a first iterate at which the loss is finite."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates, find_coordinates, well_conditioned
from statlin.numerics.linalg import inverse, restricted, solve
from statlin.numerics.losses.loss import Loss
from statlin.numerics.optimisation.extrapolation import approach
from statlin.numerics.optimisation.newton import TOLERANCE, minimise
from statlin.numerics.optimisation.objective import Objective, Point

LONG_PASS = 20_000  # rows, from which it pays to spare least squares a pass
DRIFT = 2e-6  # the most that a linear predictor may move after the last Hessian, given a million rows or more


class Start(NamedTuple):
    """A problem that is ready for Newton's method."""

    objective: Objective  # in the coordinates
    coordinates: Coordinates
    metric: Array  # the Hessian at the first guess
    point: Point
    curvature: Array  # the best guess at the Hessian
    tolerance: float = TOLERANCE


def redundancy_tolerance(loss: Loss) -> float:
    """The share of its length that a column must keep. R's lm gives up on a column sooner than its glm does."""
    return 1e-7 if loss.quadratic else 1e-10


def first_point(objective: Objective, columns: Array | None = None) -> Start:
    """Start from weighted least squares on the working response, over the given columns or all of them."""
    blocks, loss = objective.blocks, objective.loss
    if loss.quadratic and blocks.n >= LONG_PASS and objective.ridge is None and columns is None:
        metric, right, total = blocks.reduce(lambda block: (*loss.first_equations(block), _loss_at_zero(loss, block)))
        if (solved := _from_sums(metric, right, total, blocks.centre)) is not None:
            return Start(objective, Coordinates.plain(blocks.centre), metric, solved, metric)
    else:
        metric, right = objective.first_step()
    gram = metric[: blocks.width, : blocks.width]
    if objective.ridge is not None or (columns is None and well_conditioned(gram, blocks.centre)):
        coordinates = Coordinates.plain(blocks.centre)
    else:
        columns = np.arange(blocks.width) if columns is None else columns
        coordinates = find_coordinates(blocks, gram, columns, redundancy_tolerance(loss))
    if coordinates.whitening is not None:
        objective = replace(objective, blocks=coordinates.blocks(blocks))
        metric, right = objective.first_step()
    free = coordinates.free(loss.predictors, loss.ancillary)
    point = objective.at(_least_squares(metric, right, free), hessian=objective.hessian_cost < 4 and not loss.quadratic)
    return Start(objective, coordinates, metric, safer_point(objective, point, free), metric)


def _loss_at_zero(loss: Loss, block: Block) -> float:
    eta = np.zeros((1, len(block))) if block.offset is None else block.offset[None]
    return float(block.weighted(loss.rowwise(eta, block.y)[0]).sum())


def _from_sums(gram: Array, right: Array, total: float, centre: Array) -> Point | None:
    """The minimum of a quadratic loss, without a second pass over the rows; None if that could lose digits.

    The least loss is a difference of two sums, so neither the columns nor the response may be nearly explained.
    """
    inverted = inverse(gram) if well_conditioned(gram, centre) else None
    if inverted is None or (inverted.diagonal() * gram.diagonal()).max() > 100:
        return None
    coef = _least_squares(gram, right, None)
    value = total - float(coef @ right) / 2
    return Point(coef, value, gram @ coef - right, None) if value > total / 1000 else None


def _least_squares(gram: Array, right: Array, free: Array | None) -> Array:
    solution = solve(restricted(gram, free), right if free is None else right @ free)
    if solution is None:
        return np.zeros(len(right))
    return solution if free is None else free @ solution


def safer_point(objective: Objective, point: Point, free: Array | None = None) -> Point:
    """The point, or a constant linear predictor if that is better.

    Least squares can leave the range of the mean, and a skewed predictor can send it far off where the variance
    is not bounded below.
    """
    loss, blocks = objective.loss, objective.blocks
    if loss.quadratic or (math.isfinite(point.value) and not loss.has_dispersion):
        return point
    null = loss.null_parameters(blocks.reduce(lambda block: block.weighted(block.y).sum()) / blocks.total_weight)
    constant = _constant_direction(objective, free)

    def multiples(block: Block) -> Array:
        """The least multiple of the direction that takes every row up to the null model's η, and minus the most."""
        with np.errstate(all="ignore"):
            needed = (null[0] - (0.0 if block.offset is None else block.offset)) / block.times(constant[None])
        return np.array([needed.max(), -needed.min()])

    for multiple in np.unique(blocks.reduce(multiples, np.maximum) * [1, -1]):
        if math.isfinite(multiple):
            other = objective.at(np.concatenate([multiple * constant, null[1:]]), hessian=True)
            if math.isfinite(other.value) and not point.value <= other.value:
                point = other
    return point


def _constant_direction(objective: Objective, free: Array | None) -> Array:
    """Coefficients whose linear predictor is as nearly 1 in every row as the columns allow."""
    blocks, loss = objective.blocks, objective.loss
    if blocks.intercept:
        return np.eye(1, blocks.width)[0]

    def normal_equations(block: Block) -> tuple[Array, Array]:
        return block.gram(None), block.sums(np.ones((1, len(block))))[0]

    axes = None if free is None else free[: blocks.width, : free.shape[1] - loss.ancillary]
    return _least_squares(*blocks.reduce(normal_equations), axes)


def pilot_point(objective: Objective) -> Start | None:
    """Start from a fit to a few of the rows, if they are many. A poor one can cost time, but no accuracy."""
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
    curvature = rough.point.hessian / share
    tolerance = TOLERANCE
    if loss.predictors == 1 and not loss.has_dispersion and (covariance := inverse(curvature)) is not None:
        covariance = covariance[: blocks.width, : blocks.width]
        # The last step moves a row's η² by at most the decrement times xᵀH⁻¹x, which is small if rows are many.
        reach = few.reduce(lambda block: block.quadratic(covariance).max(), max) * objective.unit(rough.value)
        tolerance = min(max((DRIFT * min(blocks.n / 1e6, 1)) ** 2 / reach, TOLERANCE), 1e-8)
    point = objective.at(rough.coef, hessian=objective.hessian_cost == 1)
    if blocks.remote and type(objective) is Objective:
        point = approach(objective, pilot, share, point)
    return Start(objective, Coordinates.plain(blocks.centre), metric / share, point, curvature, tolerance)
