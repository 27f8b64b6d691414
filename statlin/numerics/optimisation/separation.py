"""Find the direction in which a fit runs off to infinity, if there is one.

Far along such a direction the rows that it separates are fitted almost perfectly. So it must leave every
other row alone, which confines it to the null space of those rows: usually of one or two dimensions.
"""

from collections.abc import Callable

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import restricted
from statlin.numerics.optimisation.objective import Limit, Objective

DOUBTFUL = 1e-5  # a row that is missed by more than this at the last iterate is not separated
NOISE = 1e-8  # of a margin, along a direction that moves a typical row by 1
MOST_DOUBTFUL = 20_000_000  # numbers that the linear program may gather


def has_collapsed(covariance: Array | None, metric: Array) -> bool:
    """Whether the curvature in some direction is a tiny part of what it was at the start.

    If not, a converged fit is proved finite. Along a separating direction the Newton decrement is at least
    h / tr(H⁻¹H₀), where H₀ is the first Hessian and h its least row weight, and that is far above the
    tolerance unless the trace is huge.
    """
    return covariance is None or not np.vdot(covariance, metric) < 1e6


def find_limit(objective: Objective, coef: Array, metric: Array, free: Array | None) -> Limit | None:
    """The limit of an objective whose loss has stopped falling at ``coef``; None if the minimum is finite."""
    loss = objective.loss
    # Axes along which a typical row moves by 1, so that the tolerances have no units.
    basis = np.eye(len(coef)) if free is None else free
    lengths = np.sqrt(objective.blocks.total_weight / restricted(metric, free).diagonal())
    axes = basis * lengths

    def doubtful(block: Block) -> Array:
        eta, apart = loss.predictor(block, coef), np.zeros(1, dtype=bool)
        if objective.limit is not None:
            eta = loss.limit(eta, loss.movement(block, objective.limit.whole_direction), NOISE)
            apart = objective.apart(block)
        with np.errstate(all="ignore"):
            return apart | (loss.residual_sizes(eta, block.y) < DOUBTFUL)

    def margins(block: Block, direction: Array) -> Array:
        return loss.margins(loss.movement(block, direction), block.y)

    def left_free(direction: Array | None) -> Array:
        """The null space of the rows that are not doubtful, or that ``direction`` leaves alone."""

        def gram(block: Block) -> Array:
            apart = doubtful(block) if direction is None else margins(block, direction) > NOISE
            return loss.gram(block.with_weights(None), loss.plain_curvature(block.y, apart))

        sizes, vectors = np.linalg.eigh(restricted(objective.blocks.reduce(gram), axes))
        return axes @ vectors[:, sizes <= 1e-12 * sizes.max(initial=1e-6)]

    def unit(direction: Array) -> Array:
        return direction / (np.linalg.norm(np.linalg.pinv(basis) @ direction / lengths) or 1.0)

    null = left_free(None)
    if not null.shape[1]:
        return None
    # The iterate has been travelling along the direction, so try its part in the null space first.
    direction = unit(null @ np.linalg.solve(restricted(metric, null), null.T @ metric @ coef))
    probe = unit(null @ np.cos(np.arange(1.0, null.shape[1] + 1)))

    def failures(block: Block) -> int:
        along, movable = margins(block, direction), np.abs(margins(block, probe)) > NOISE
        return int(((along < -NOISE) | (movable & (along <= 100 * NOISE))).sum())

    if objective.blocks.reduce(failures):
        direction = unit(null @ _widest_direction(_constraints(objective, doubtful, null)))
        null = left_free(direction)

    def tally(block: Block) -> tuple[int, int, Array]:
        along = margins(block, direction)
        apart = along > NOISE
        return int(apart.sum()), int((along < -NOISE).sum()), loss.perfect_rows(block.y, apart)

    apart, violated, perfect = objective.blocks.reduce(tally)
    if not apart or violated or not null.shape[1]:
        return None
    coefficients, ancillary = loss.split(direction)
    return Limit(coefficients, NOISE, null, perfect.sum() == objective.blocks.n, perfect, apart, ancillary)


def refuse_false_limit(objective: Objective) -> None:
    """Refuse a limit that holds only because a column's other values vanish beside those of the rows apart."""
    loss = objective.loss

    def sizes(block: Block) -> Array:
        apart = objective.apart(block)
        curvatures = (loss.plain_curvature(block.y, left_out) for left_out in (apart, np.zeros_like(apart)))
        return np.array([loss.gram(block, curvature).diagonal() for curvature in curvatures])

    rest, whole = objective.blocks.reduce(sizes)
    rounding = 1e-20 * objective.blocks.total_weight  # what arithmetic leaves of a zero
    if ((rest > rounding) & (rest < 1e-14 * whole)).any():
        raise ConvergenceError(
            "A predictor has a few values that are many millions of times the size of its others, so the fit cannot "
            "be told from separation. Look for a code such as 9999999999 that means missing, or take a logarithm."
        )


def separating_cone(objective: Objective) -> Array | None:
    """A such that ``limit.null_space @ z`` separates if Az ≥ 0. None if there is one such way, or too many rows."""
    limit = objective.limit
    if limit is None or limit.null_space.shape[1] == 1 or limit.size * limit.null_space.shape[1] > MOST_DOUBTFUL / 10:
        return None
    return _constraints(objective, objective.apart, limit.null_space)


def rises_throughout(cone: Array, slopes: Array) -> bool:
    """Whether slopes·z ≥ 0 wherever Az ≥ 0. By Farkas' lemma, the slopes are then a positive sum of A's rows."""
    from scipy.optimize import nnls

    return nnls(cone.T, slopes / np.linalg.norm(slopes), maxiter=30 * len(cone))[1] < 1e-6


def _constraints(objective: Objective, chosen: Callable[[Block], Array], axes: Array) -> Array:
    """How some margins change along some axes: a row of unit length for each distinct way."""

    def rows_of(block: Block) -> Array:
        loss, wanted = objective.loss, chosen(block)
        changes = (loss.margins(loss.movement(block, axis), block.y) for axis in axes.T)
        return np.column_stack([each[wanted] for each in changes])

    rows = objective.blocks.reduce(rows_of, _gathered)
    lengths = np.linalg.norm(rows, axis=1)
    rows = rows[lengths > NOISE] / lengths[lengths > NOISE, None]
    return rows[np.unique(rows.round(10), axis=0, return_index=True)[1]]


def _gathered(a: Array, b: Array) -> Array:
    if a.size + b.size > MOST_DOUBTFUL:
        raise ConvergenceError(
            "The fit runs off to infinity in too many ways to find its limit. Merge rare levels, or use sl.ridge."
        )
    return np.vstack([a, b])


def _widest_direction(rows: Array) -> Array:
    """A vector z with Az ≥ 0 that makes as many rows as possible positive, by linear programming."""
    from scipy import optimize, sparse

    m, width = rows.shape
    if not m:
        return np.zeros(width)
    # Maximise Σt with 0 ≤ t ≤ 1 and t ≤ Az. Since z can be stretched, each t ends at 0 or 1.
    solved = optimize.linprog(
        np.r_[np.zeros(width), -np.ones(m)],
        A_ub=sparse.hstack([sparse.csr_array(-rows * (np.abs(rows) > 1e-11)), sparse.eye_array(m)]),
        b_ub=np.zeros(m),
        bounds=[(None, None)] * width + [(0, 1)] * m,
    )
    return solved.x[:width] if solved.success and solved.fun < -0.5 else np.zeros(width)
