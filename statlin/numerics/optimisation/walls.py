"""Newton's method for a loss whose linear predictor has walls, as when a risk on the log scale must stay below 1.

Each step minimises the quadratic approximation within the walls. Only a few rows' walls can matter, so they are
gathered as steps run into them.
"""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular
lazy from scipy.optimize import nnls

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import restricted
from statlin.numerics.optimisation.objective import Iterations, Objective, Point

OVERSHOOT = 1e-9  # a linear predictor this far beyond its wall is rounding
STIFFNESS = 1e8  # the curvature that stands for a wall, in the Hessian at a minimum that touches it
STEEPEST = 1e10  # the most that a step may multiply the curvature by
WALLS_PER_BLOCK = 8


def minimise_within_walls(
    objective: Objective, point: Point, free: Array | None, tolerance: float, steps: int
) -> Iterations:
    """Minimise from ``point``, which may be outside the walls.

    The gradient and Hessian of the last point include the push and the stiffness of the walls that it touches.
    """
    axes = np.eye(len(point.coef)) if free is None else free
    point = objective.at(point.coef, hessian=True) if point.hessian is None else point
    walls, history = _crossed_walls(objective, point.coef), [point.value]
    for _ in range(steps if math.isfinite(point.value) else 0):
        assert point.hessian is not None
        step, push, walls = _step(objective, point, axes, walls)
        if step is None:
            break
        inside = (walls @ np.append(point.coef, 1.0) >= -2 * OVERSHOOT).all()
        gain = float(step @ point.hessian @ step)
        if inside and gain <= tolerance * objective.unit(point.value):
            touched = walls[push > 0, :-1]
            stiffness = STIFFNESS * objective.unit(point.value) * touched.T @ touched
            last = point._replace(gradient=point.gradient - push @ walls[:, :-1], hessian=point.hessian + stiffness)
            return Iterations(point.coef + step, point.value + float(point.gradient @ step) / 2, last, history, True)
        ceiling = point.value + 1e-9 * abs(point.value) + OVERSHOOT * push.sum() if inside else math.inf
        for length in 0.5 ** np.arange(40):
            trial = objective.at(point.coef + length * step, hessian=True)
            # One row's wall can be where another's loss is infinite but for rounding.
            if trial.value < ceiling and _steepness(trial) < STEEPEST * _steepness(point):
                break
        else:
            break
        point = trial
        history.append(point.value)
    if len(_crossed_walls(objective, point.coef)):
        point = point._replace(value=math.inf)
    return Iterations(point.coef, point.value, point, [*history[:-1], point.value], False)


def _step(objective: Objective, point: Point, axes: Array, walls: Array) -> tuple[Array | None, Array, Array]:
    """The Newton step within all walls (None if there is none), the walls' Lagrange multipliers, and the walls."""
    if not axes.shape[1]:
        return np.zeros(len(axes)), np.zeros(len(walls)), walls
    root, failed = lapack.dpotrf(restricted(np.asarray(point.hessian), axes))
    if failed:
        return None, np.empty(0), walls
    whitening = solve_triangular(root, axes.T, trans="T", check_finite=False).T
    newton = -whitening @ (point.gradient @ whitening)
    for _ in range(100 + len(axes)):
        slack = walls @ np.append(point.coef + newton, 1.0)
        push = _least_push(walls[:, :-1] @ whitening, slack)
        if push is None:
            break
        step = newton + whitening @ (push @ walls[:, :-1] @ whitening)
        if (push > 0).any():  # undo what rounding has left between the step and the walls that it touches
            gap = walls[push > 0] @ np.append(point.coef + step, 1.0)
            step -= whitening @ np.linalg.lstsq(walls[push > 0, :-1] @ whitening, gap, rcond=1e-10)[0]
        crossed = _crossed_walls(objective, point.coef + step)
        if not len(crossed):
            return step, push, walls
        walls = np.vstack([walls, crossed])
    return None, np.empty(0), walls


def _least_push(rows: Array, slack: Array) -> Array | None:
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


def _crossed_walls(objective: Objective, parameters: Array) -> Array:
    """The walls that these parameters are farthest beyond. A wall w asks that w·(parameters, 1) ≥ 0."""
    loss = objective.loss

    def farthest(block: Block) -> Array:
        side, level = loss.walls(block.y)
        slack = side * (loss.predictor(block, parameters)[0] - level)
        crossed = np.flatnonzero(slack < -OVERSHOOT)
        if not len(crossed):
            return np.empty((0, len(parameters) + 1))
        rows = crossed[np.unique(slack[crossed], return_index=True)[1][:WALLS_PER_BLOCK]]
        picks = np.zeros((len(rows), len(block)))
        picks[np.arange(len(rows)), rows] = side[rows]
        normals = block.sums(picks)
        return np.column_stack([normals, slack[rows] - normals @ parameters])

    def merge(first: Array, second: Array) -> Array:
        walls = np.vstack([first, second])
        order = np.unique(walls @ np.append(parameters, 1.0), return_index=True)[1]
        return walls[order[: WALLS_PER_BLOCK + len(parameters)]]

    return objective.blocks.reduce(farthest, merge)


def _steepness(point: Point) -> float:
    assert point.hessian is not None
    return float(point.hessian.trace())
