"""The one Newton loop, and plain gradient descent beside it for teaching."""

import math

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import restricted, solve
from statlin.numerics.optimisation.objective import Iterations, Objective, Point
from statlin.numerics.optimisation.walls import minimise_within_walls

TOLERANCE = 1e-13
ROUNDING = 1e-27  # the decrement that rounding leaves behind, as a share of the linear predictor's square


def minimise(
    objective: Objective,
    point: Point,
    metric: Array,
    free: Array | None = None,
    *,
    tolerance: float = TOLERANCE,
    exact: bool = True,
    steps: int = 200,
    stop_if_drifting: bool = False,
) -> Iterations:
    """Minimise from ``point``, moving only in the span of the columns of ``free``.

    ``metric`` is a positive definite stand-in for the Hessian. It starts the quasi-Newton updates, which
    replace Hessians that cost more than they save, and it damps steps that go too far. The loop ends when
    gᵀH⁻¹g, twice the gain still to be had, is within the tolerance: by a true Hessian, if ``exact``.
    """
    if objective.loss.bounded:
        return minimise_within_walls(objective, point, free, tolerance, steps)
    sizes, metric = metric.diagonal(), restricted(metric, free)
    curvature = metric if point.hessian is None else restricted(point.hessian, free)
    history, cost = [point.value], objective.hessian_cost
    previous, damping, stale = math.inf, 0.0, 0
    for _ in range(steps if math.isfinite(point.value) else 0):
        gradient = point.gradient if free is None else point.gradient @ free
        step = solve(curvature, gradient)
        decrement = math.inf if step is None else float(gradient @ step)
        if step is None or not math.isfinite(decrement):
            if stop_if_drifting and point.hessian is not None:
                break
            damping = max(damping, 1e-8)
        unit, sizes = objective.unit(point.value), sizes if point.hessian is None else point.hessian.diagonal()
        goal = tolerance * unit + ROUNDING * float(sizes @ point.coef**2)
        proven = point.hessian is not None or not exact or objective.loss.quadratic or not objective.exact_hessian
        if decrement <= goal and proven and step is not None:
            coef = point.coef - (step if free is None else free @ step)
            return Iterations(coef, max(point.value - decrement / 2, min(point.value, 0)), point, history, True)
        rate, previous = decrement / previous if previous else 0.0, decrement
        if stop_if_drifting and point.hessian is not None and decrement < 1e-8 * unit and rate > 0.2:
            break  # Newton is quadratic near a minimum, and linear on the way to infinity
        fresh = not objective.loss.quadratic and (
            cost == 1 and objective.exact_hessian or _worth_a_hessian(decrement, goal, rate, stale, cost, exact)
        )
        for _ in range(40):
            step = solve(curvature + damping * metric, gradient) if damping else step
            if step is not None:
                move = step if free is None else free @ step
                trial = objective.at(point.coef - move, fresh)
                if _improves(point, trial, move):
                    break
            damping = max(10 * damping, _bend(step, curvature, metric))  # at least halves the step
        else:
            break
        assert step is not None
        if damping:
            damping = damping / 10 if damping > _bend(step, curvature, metric) / 2 else 0.0
        if trial.hessian is not None:
            curvature, stale = restricted(trial.hessian, free), 0
        elif not objective.loss.quadratic:
            change = point.gradient - trial.gradient
            curvature, stale = _bfgs(curvature, step, change if free is None else change @ free), stale + 1
        point = trial
        history.append(point.value)
    return Iterations(point.coef, point.value, point, history, False)


def _bend(step: Array | None, curvature: Array, metric: Array) -> float:
    """The curvature along a step as a share of the metric's, which is the scale on which damping tells."""
    with np.errstate(all="ignore"):
        share = math.nan if step is None else float(step @ curvature @ step / (step @ metric @ step))
    return min(max(share, 1e-10), 1.0) if math.isfinite(share) else 0.01


def _worth_a_hessian(decrement: float, goal: float, rate: float, stale: int, cost: float, exact: bool) -> bool:
    """Whether the next pass should be the last, or the passes still needed would cost more than a Hessian."""
    if decrement * (3 * rate or 1) <= goal:
        return exact
    if not stale or not rate:
        return rate > 0.2 and cost < 10
    return not rate < 1 or math.log(max(goal, 1e-300) / decrement) / math.log(rate) > cost + 2 and stale > cost / 8


def _improves(point: Point, trial: Point, move: Array) -> bool:
    promised = float(point.gradient @ move)
    if trial.value <= point.value - 1e-4 * promised:
        return True
    # Next to the minimum the gain drowns in the rounding of the value, but the slope still shows it.
    return trial.value <= point.value + 1e-7 * abs(point.value) and float(trial.gradient @ move) > -promised / 2


def _bfgs(curvature: Array, step: Array, change: Array) -> Array:
    bent = curvature @ step
    if not min(step @ change, step @ bent) > 0:
        return curvature
    return curvature + np.outer(change, change / (step @ change)) - np.outer(bent, bent / (step @ bent))


def descend(objective: Objective, directions: Array, covariance: Array, steps: int = 50_000) -> Iterations:
    """Gradient descent from zero, in the coordinates whose axes are the columns of ``directions``.

    The step length is Barzilai and Borwein's, halved until the loss falls. ``covariance`` only judges
    the end: the distance to the minimum in standard errors.
    """
    point, length = objective.at(np.zeros(len(directions))), 1.0
    history = [point.value]
    for _ in range(steps):
        if point.gradient @ covariance @ point.gradient <= 1e-18 * objective.unit(point.value):
            return Iterations(point.coef, point.value, point, history, True)
        slope = point.gradient @ directions
        move = directions @ slope
        while not _improves(point, trial := objective.at(point.coef - length * move), length * move):
            length /= 2
            if length < 1e-30:
                return Iterations(point.coef, point.value, point, history, False)
        change = slope - trial.gradient @ directions
        length *= (slope @ change) / (change @ change) if slope @ change > 0 else 2
        point = trial
        history.append(point.value)
    return Iterations(point.coef, point.value, point, history, False)
