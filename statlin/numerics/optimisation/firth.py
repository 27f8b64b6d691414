"""Firth's bias reduction: the logistic likelihood times Jeffreys' prior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block, any_of
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.linalg import inverse, inverse_and_log_determinant, restricted, solve
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Iterations, Objective, Point
from statlin.numerics.optimisation.start import Start, first_point

FAR = 5.0  # an outlier is this many times as far from its column's median as the column's values usually are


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
        covariance, log_determinant = inverse_and_log_determinant(plain.hessian, self.kept)
        if covariance is None or not np.isfinite(plain.value):
            return Point(coef, np.inf, plain.gradient, None)

        def sums(block: Block) -> tuple[Array, Array | None]:
            _, score, curvature = self.rowwise(block, coef)
            leverage = block.weighted(curvature[0]) * np.maximum(block.quadratic(covariance), 0)
            added_gram = block.gram(leverage * curvature[0]) if hessian else None
            return block.sums(leverage * (0.5 - block.y + score))[0], added_gram

        added_score, added_gram = self.blocks.reduce(sums)
        curvature = None if added_gram is None else plain.hessian + added_gram
        return Point(coef, plain.value - log_determinant / 2, plain.gradient - added_score, curvature)


def estimate_firth(objective: Objective) -> Minimum:
    """Firth's estimate, which is finite even under separation."""
    with np.errstate(all="ignore"):  # a step too far shows as a value that is not finite
        start = first_point(objective)
        free = start.coordinates.free()
        penalised = FirthObjective(start.objective.blocks, objective.loss, kept=free)
        best = _nearest_maximum(penalised, start.point.coef, start.metric)
        if _may_be_local_maximum(start, best.coef):
            for coef in _other_starts(objective.blocks, start, best):
                other = _nearest_maximum(penalised, coef, start.metric)
                if other.converged and (other.value < best.value - 1e-9 or not best.converged):
                    best = other
        hessian = penalised.at(best.coef, hessian=True).hessian
    covariance = None if hessian is None or not best.converged else inverse(hessian, free)
    if hessian is None or covariance is None:
        raise ConvergenceError("Firth's method did not converge. Look for extreme values, or use sl.ridge.")
    return Minimum(
        loss=objective.loss,
        coordinates=start.coordinates,
        coef=best.coef[None],
        value=best.value,
        hessian=hessian,
        covariance=covariance,
        metric=start.metric,
        free=free,
        history=best.history,
    )


def _nearest_maximum(penalised: FirthObjective, coef: Array, metric: Array, tolerance: float = 1e-17) -> Iterations:
    """The maximum of the penalised likelihood that is nearest to ``coef``."""
    point = penalised.at(coef, hessian=True)
    return minimise(penalised, point, metric, penalised.kept, tolerance=tolerance, steps=500)


def _may_be_local_maximum(start: Start, coef: Array) -> bool:
    """Whether this may be the lower of several maxima.

    An outlier makes one at which the penalty holds its coefficient near zero. There the likelihood alone still
    has a Newton decrement of about ½.
    """
    free = start.coordinates.free()
    plain = start.objective.at(coef, hessian=True)
    gradient = plain.gradient if free is None else plain.gradient @ free
    step = solve(restricted(np.asarray(plain.hessian), free), gradient)
    return step is None or not gradient @ step < 0.1


def _other_starts(centred: Blocks, start: Start, best: Iterations) -> Iterator[Array]:
    """Points near other maxima: the fit without a penalty, and Firth's fits without the outliers."""
    objective, free = start.objective, start.coordinates.free()
    plain = minimise(objective, objective.at(best.coef, True), start.metric, free, tolerance=1e-6, steps=12)
    if FirthObjective(objective.blocks, objective.loss, kept=free).at(plain.coef).value < best.value + 2:
        yield plain.coef
    for bounds in _outlier_bounds(centred):
        trimmed = start.coordinates.blocks(_within(centred, bounds))
        penalised = FirthObjective(trimmed, objective.loss, kept=free)
        metric, _ = penalised.first_step()
        yield _nearest_maximum(penalised, np.zeros(len(metric)), metric, tolerance=1e-3).coef


def _outlier_bounds(centred: Blocks) -> Iterator[Array]:
    """Bounds on the sizes of the dense columns that leave out the outliers of one column, or of them all."""
    few = centred.thin(2000) or centred
    sizes = np.abs(np.hstack(few.reduce(lambda block: [block.dense])))
    usual = np.array([np.median(column[column > 0]) if column.any() else np.inf for column in sizes])
    largest = centred.reduce(lambda block: np.abs(block.dense).max(axis=1), np.maximum)
    columns = np.flatnonzero(largest > FAR * usual)
    if len(columns):
        yield FAR * usual
    for column in columns[np.argsort(usual[columns] / largest[columns])][:4]:
        bounds = np.full(len(usual), np.inf)
        bounds[column] = max(FAR * usual[column], largest[column] / 2)
        yield bounds


def _within(blocks: Blocks, bounds: Array) -> Blocks:
    """The same rows, with no weight on those in which a dense column is beyond its bound."""

    def trimmed(block: Block) -> Block:
        return block.with_weights(block.row_weights * ~any_of(np.abs(block.dense) > bounds[:, None]))

    return replace(blocks.mapped(trimmed), thin=lambda _: None)
