"""Find the direction in which a fit runs off to infinity, if there is one.

Far along such a direction the rows that it separates are fitted almost perfectly. So it must leave every
other row alone, which confines it to the null space of those rows: usually of one or two dimensions.
"""

from collections.abc import Callable

import numpy as np
lazy from scipy import optimize, sparse

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import complement, invert_upper, restricted, triangle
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


def doubtful_margins(objective: Objective, block: Block, coef: Array) -> Array:
    """Which margins may be on their way to infinity: those that are fitted almost perfectly, or are apart already."""
    loss = objective.loss
    with np.errstate(all="ignore"):
        eta = loss.predictor(block, coef)
        if objective.limit is None:
            return loss.residual_sizes(eta, block.y) < DOUBTFUL
        eta = loss.limit(eta, loss.movement(block, objective.limit.whole_direction), NOISE)
        return objective.apart(block) | (loss.residual_sizes(eta, block.y) < DOUBTFUL)


def find_limit(objective: Objective, coef: Array, metric: Array, free: Array | None) -> Limit | None:
    """The limit of an objective whose loss has stopped falling at ``coef``; None if the minimum is finite."""
    loss, blocks = objective.loss, objective.blocks

    def doubtful(block: Block) -> Array:
        return doubtful_margins(objective, block, coef)

    def margins(block: Block, direction: Array) -> Array:
        return loss.margins(loss.movement(block, direction), block.y)

    def gram_without(apart: Callable[[Block], Array]) -> Array:
        return blocks.reduce(lambda b: loss.gram(b.with_weights(None), loss.plain_curvature(b.y, apart(b))))

    rest = gram_without(doubtful)
    spread = _spread(rest.diagonal() / blocks.n, metric.diagonal() / blocks.total_weight)
    axes = _orthonormal(free, spread)  # each moves a typical row by 1, so that the tolerances have no units

    def null_space(gram: Array) -> Array:
        sizes, vectors = np.linalg.eigh(restricted(gram, axes))
        null = vectors[:, sizes <= 1e-12 * sizes.max(initial=1e-6)]
        return axes @ (null * (np.abs(null) > 1e-13))

    def unit(direction: Array) -> Array:
        return direction / (np.linalg.norm(direction * spread) or 1.0)

    null = null_space(rest)
    if not null.shape[1]:
        return None
    # The iterate has been travelling along the direction, so try its part in the null space first.
    direction = unit(null @ (spread**2 * coef @ null))
    probe = unit(null @ np.cos(np.arange(1.0, null.shape[1] + 1)))

    def failures(block: Block) -> int:
        along = margins(block, direction)
        movable = np.abs(margins(block, probe)) > NOISE
        return int(((along < -NOISE) | (movable & (along <= 100 * NOISE))).sum())

    if blocks.reduce(failures):
        direction = unit(null @ widest_direction(_constraints(objective, doubtful, null)))
        null = null_space(gram_without(lambda block: margins(block, direction) > NOISE))

    def tally(block: Block) -> tuple[int, int, Array]:
        along = margins(block, direction)
        apart = along > NOISE
        return int(apart.sum()), int((along < -NOISE).sum()), loss.perfect_rows(block.y, apart)

    apart, violated, perfect = blocks.reduce(tally)
    if not apart or violated or not null.shape[1]:
        return None
    coefficients, ancillary = loss.split(direction)
    return Limit(coefficients, NOISE, null, perfect.sum() == blocks.n, perfect, apart, ancillary, spread)


def _spread(in_the_rest: Array, in_all: Array) -> Array:
    """Each column's typical size, from its mean squares in the rows that are not doubtful and in all of them.

    Beside an outlier, a column's other values would pass for zeros, and the outlier for separation.
    """
    dwarfed = (in_the_rest > 1e-20 * np.minimum(in_all, 1)) & (in_the_rest < 1e-8 * in_all)
    return np.sqrt(np.where(dwarfed, in_the_rest, in_all))


def _orthonormal(free: Array | None, spread: Array) -> Array:
    """Axes with the span of ``free`` that are orthonormal once each parameter is multiplied by its spread."""
    if free is None:
        return np.diag(1 / spread)
    return free @ invert_upper(triangle(spread[:, None] * free))


def finite_axes(limit: Limit, free: Array | None) -> Array:
    """Axes for the part of the parameters that the limit leaves finite."""
    axes = _orthonormal(free, limit.spread)
    null = axes.T * limit.spread**2 @ limit.null_space
    involved = null.any(axis=1)  # the other axes stay as they are, in case their sizes differ hugely
    return np.hstack([axes[:, ~involved], axes[:, involved] @ complement(null[involved])])


def finite_part(limit: Limit, coef: Array) -> Array:
    """The parameters less their part in the limit's null space, which moves no row that stays finite."""
    return coef - limit.null_space @ (limit.spread**2 * coef @ limit.null_space)


def separating_cone(objective: Objective) -> Array | None:
    """A such that ``limit.null_space @ z`` separates if Az ≥ 0. None if there is one such way, or too many rows."""
    limit = objective.limit
    if limit is None or limit.null_space.shape[1] == 1 or limit.size * limit.null_space.shape[1] > MOST_DOUBTFUL / 10:
        return None
    return _constraints(objective, objective.apart, limit.null_space)


def _constraints(objective: Objective, chosen: Callable[[Block], Array], axes: Array) -> Array:
    """How some margins change along some axes: a row of unit length for each distinct way."""

    def rows_of(block: Block) -> Array:
        loss = objective.loss
        wanted = chosen(block)
        changes = (loss.margins(loss.movement(block, axis), block.y) for axis in axes.T)
        return np.column_stack([each[wanted] for each in changes])

    return distinct_directions(objective.blocks.reduce(rows_of, _gathered))


def distinct_directions(rows: Array) -> Array:
    """The rows at unit length, less repeats and those that are zero but for rounding."""
    lengths = np.linalg.norm(rows, axis=1)
    rows = rows[lengths > NOISE] / lengths[lengths > NOISE, None]
    return rows[np.unique(rows.round(10), axis=0, return_index=True)[1]]


def _gathered(a: Array, b: Array) -> Array:
    if a.size + b.size > MOST_DOUBTFUL:
        raise ConvergenceError(
            "The fit runs off to infinity in too many ways to find its limit. Merge rare levels, or use sl.ridge."
        )
    return np.vstack([a, b])


def widest_direction(rows: Array) -> Array:
    """A vector z with Az ≥ 0 that makes as many rows as possible positive, by linear programming."""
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
