"""Newton's method for a loss whose linear predictor has bounds, as when a risk on the log scale must stay below 1.

Each step minimises the quadratic approximation within the bounds. Only a few rows' bounds can matter, so they are
gathered as steps run into them.
"""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular
lazy from scipy.optimize import nnls

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import restricted
from statlin.numerics.optimisation.objective import Iterations, Objective, Point

OVERSHOOT = 1e-9  # a linear predictor this far beyond its bound is rounding
STIFFNESS = 1e8  # the curvature that stands for a bound, in the Hessian at a minimum that touches it
STEEPEST = 1e10  # the most that a step may multiply the curvature by
BOUNDS_PER_BLOCK = 8


def minimise_within_bounds(
    objective: Objective, point: Point, free: Array | None, tolerance: float, steps: int
) -> Iterations:
    """Minimise from ``point``, which may be outside the bounds.

    The gradient and Hessian of the last point include the Lagrange terms and the `STIFFNESS` of the active bounds.
    """
    axes = np.eye(len(point.coef)) if free is None else free
    point = objective.at(point.coef, hessian=True) if point.hessian is None else point
    bounds, history = _crossed_bounds(objective, point.coef), [point.value]
    for _ in range(steps if math.isfinite(point.value) else 0):
        assert point.hessian is not None
        step, multipliers, bounds = _step(objective, point, axes, bounds)
        if step is None:
            break
        inside = (bounds @ np.append(point.coef, 1.0) >= -2 * OVERSHOOT).all()
        gain = float(step @ point.hessian @ step)
        if inside and gain <= tolerance * objective.unit(point.value):
            touched = bounds[multipliers > 0, :-1]
            stiffness = STIFFNESS * objective.unit(point.value) * touched.T @ touched
            last = point._replace(
                gradient=point.gradient - multipliers @ bounds[:, :-1], hessian=point.hessian + stiffness
            )
            return Iterations(point.coef + step, point.value + float(point.gradient @ step) / 2, last, history, True)
        ceiling = point.value + 1e-9 * abs(point.value) + OVERSHOOT * multipliers.sum() if inside else math.inf
        for length in 0.5 ** np.arange(40):
            trial = objective.at(point.coef + length * step, hessian=True)
            # One row's bound can be where another's loss is infinite but for rounding.
            if trial.value < ceiling and _steepness(trial) < STEEPEST * _steepness(point):
                break
        else:
            break
        point = trial
        history.append(point.value)
    if len(_crossed_bounds(objective, point.coef)):
        point = point._replace(value=math.inf)
    return Iterations(point.coef, point.value, point, [*history[:-1], point.value], False)


def _step(objective: Objective, point: Point, axes: Array, bounds: Array) -> tuple[Array | None, Array, Array]:
    """The Newton step within all bounds (None if there is none), the bounds' Lagrange multipliers, and the bounds."""
    if not axes.shape[1]:
        return np.zeros(len(axes)), np.zeros(len(bounds)), bounds
    root, failed = lapack.dpotrf(restricted(np.asarray(point.hessian), axes))
    if failed:
        return None, np.empty(0), bounds
    whitening = solve_triangular(root, axes.T, trans="T", check_finite=False).T
    newton = -whitening @ (point.gradient @ whitening)
    for _ in range(100 + len(axes)):
        slack = bounds @ np.append(point.coef + newton, 1.0)
        multipliers = _lagrange_multipliers(bounds[:, :-1] @ whitening, slack)
        if multipliers is None:
            break
        step = newton + whitening @ (multipliers @ bounds[:, :-1] @ whitening)
        if (multipliers > 0).any():  # undo what rounding has left between the step and the bounds that it touches
            gap = bounds[multipliers > 0] @ np.append(point.coef + step, 1.0)
            step -= whitening @ np.linalg.lstsq(bounds[multipliers > 0, :-1] @ whitening, gap, rcond=1e-10)[0]
        crossed = _crossed_bounds(objective, point.coef + step)
        if not len(crossed):
            return step, multipliers, bounds
        bounds = np.vstack([bounds, crossed])
    return None, np.empty(0), bounds


def _lagrange_multipliers(rows: Array, slack: Array) -> Array | None:
    """λ ≥ 0 such that z = Aᵀλ is the shortest vector with slack + Az ≥ 0; None if there is no such vector.

    This is Lawson and Hanson's reduction of least distance programming to non-negative least squares.
    """
    if not (slack < -OVERSHOOT / 2).any():
        return np.zeros(len(slack))
    lengths = np.linalg.norm(rows, axis=1)
    lengths[lengths <= 1e-12 * lengths.max()] = np.inf  # no step can move these
    distances = -slack / lengths
    scale = distances.max()
    if not scale > 0 or (slack[np.isinf(lengths)] < -OVERSHOOT).any():
        return None
    system = np.vstack([rows.T / lengths, distances / scale])
    weights, residual = nnls(system, np.eye(len(system))[-1], maxiter=50 * max(system.shape))
    return weights * scale / lengths / residual**2 if residual > 1e-7 else None


def _crossed_bounds(objective: Objective, parameters: Array) -> Array:
    """The bounds that these parameters are farthest beyond. A bound w asks that w·(parameters, 1) ≥ 0."""
    loss = objective.loss

    def farthest(block: Block) -> Array:
        side, level = loss.bounds(block.y)
        slack = side * (loss.predictor(block, parameters)[0] - level)
        crossed = np.flatnonzero(slack < -OVERSHOOT)
        if not len(crossed):
            return np.empty((0, len(parameters) + 1))
        rows = crossed[np.unique(slack[crossed], return_index=True)[1][:BOUNDS_PER_BLOCK]]
        picks = np.zeros((len(rows), len(block)))
        picks[np.arange(len(rows)), rows] = side[rows]
        normals = block.sums(picks)
        return np.column_stack([normals, slack[rows] - normals @ parameters])

    def merge(first: Array, second: Array) -> Array:
        bounds = np.vstack([first, second])
        order = np.unique(bounds @ np.append(parameters, 1.0), return_index=True)[1]
        return bounds[order[: BOUNDS_PER_BLOCK + len(parameters)]]

    return objective.blocks.reduce(farthest, merge)


def _steepness(point: Point) -> float:
    assert point.hessian is not None
    return float(point.hessian.trace())
