"""From blocks with a large factor and a loss to an estimate. Each Newton step factors only the Schur complement."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlin.errors import StatlinError
from statlin.numerics.blocks.block import Array, LargeFactor
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.large_factor.arrowhead import Arrowhead
from statlin.numerics.large_factor.blocks import without_factor
from statlin.numerics.large_factor.coordinates import FactorCoordinates
from statlin.numerics.large_factor.covariance import FactorCovariance
from statlin.numerics.large_factor.separation import FactorLimit, LimitSearch, alike_levels
from statlin.numerics.linalg import complement, inverse_root
from statlin.numerics.optimisation.minimum import Minimum, find_minimum, not_converged
from statlin.numerics.optimisation.newton import TOLERANCE, minimise
from statlin.numerics.optimisation.objective import Objective, Point
from statlin.numerics.optimisation.profile import Profile
from statlin.numerics.optimisation.separation import has_collapsed
from statlin.numerics.optimisation.start import redundancy_tolerance


@dataclass(frozen=True)
class FactorObjective(Objective):
    """An objective in effects and slopes, whose Hessians keep the slopes in the span of ``free``."""

    free: Array | None = None
    held: Array | None = None  # a combination of the parameters that steps must leave as it is

    @property
    def hessian_cost(self) -> float:
        return 1.0  # quasi-Newton updates would fill in the diagonal block

    def at(self, coef: Array, hessian: bool = False) -> Point:
        point: Any = super().at(coef, hessian)
        return point._replace(hessian=replace(point.hessian, free=self.free, held=self.held)) if hessian else point


@dataclass(frozen=True)
class FactorMinimum(Minimum):
    """A minimum in effects and slopes. Its Hessians are arrowheads, and ``free`` has axes for the slopes alone."""

    def objective(self, blocks: Blocks) -> FactorObjective:
        return FactorObjective(self.coordinates.blocks(blocks), self.loss, limit=self.limit, free=self.free)

    def inverse(self, information: Any) -> Any:
        return FactorCovariance.inverse_of(information, self.free)


def profile_with_factor(objective: Any, minimum: Any, row: Array, is_finite: bool) -> Profile:
    """The profile of a finite combination of the effects and the slopes."""
    if not is_finite:
        raise StatlinError("Beside a large factor, an estimate that separation makes infinite has no profile.")
    pull = row @ minimum.covariance
    variance = float(pull @ row)
    return Profile(
        objective=replace(objective, held=row),
        row=row,
        least=minimum.value,
        metric=replace(minimum.hessian, held=row),
        others=None,
        along=pull / variance,
        coef=minimum.parameters,
        error=variance**0.5,
        exact=True,
    )


def estimate_with_factor(objective: Objective, columns: Array | None = None) -> Minimum:
    """Minimise an objective on centred blocks that have a large factor, over the given columns or all of them."""
    factor = objective.blocks.large_factor
    assert factor is not None
    if columns is not None and factor.start not in columns:
        others = replace(objective, blocks=_other_columns(objective.blocks, factor))
        return find_minimum(others, factor.other_columns.searchsorted(columns))
    with np.errstate(all="ignore"):  # a step too far shows as a value that is not finite
        minimum = _finish(*_first_point(objective, columns))
    if minimum is None:
        raise not_converged()
    return minimum


def _other_columns(blocks: Blocks, factor: LargeFactor) -> Blocks:
    columns = factor.other_columns
    others = blocks.mapped(lambda block: without_factor(block, factor, columns))
    return replace(others, centre=blocks.centre[columns], thin=lambda _: None, large_factor=None)


def _first_point(
    centred: Objective, columns: Array | None
) -> tuple[FactorObjective, FactorCoordinates, Arrowhead, Array]:
    """The objective in good coordinates, those coordinates, the first Hessian and the first iterate."""

    def first_step(coordinates: FactorCoordinates) -> tuple[FactorObjective, Any, Array]:
        objective = FactorObjective(coordinates.blocks(centred.blocks).kept(), centred.loss)
        return objective, *objective.first_step()

    coordinates = FactorCoordinates.of(centred.blocks)
    objective, metric, right = first_step(coordinates)
    columns = coordinates.others if columns is None else columns
    coordinates = coordinates.less_redundant(objective.blocks, metric, columns, redundancy_tolerance(centred.loss))
    if coordinates.whitening is not None:
        objective, metric, right = first_step(coordinates)
    metric = replace(metric, free=coordinates.free())
    coef = metric.solve(right)
    return replace(objective, free=metric.free), coordinates, metric, np.zeros(len(right)) if coef is None else coef


def _level_means_point(objective: FactorObjective, levels: int) -> Point:
    """The point with no slopes, at which each level has its own mean response; raised if offsets would lower it."""

    def totals(block: Any) -> Array:
        return np.array([block.totals(block.weighted(block.y)), block.totals(block.weights)])

    response, weight = objective.blocks.reduce(totals)
    lowest = objective.blocks.reduce(lambda block: 0.0 if block.offset is None else block.offset.min(), min)
    coef = np.zeros(objective.size)
    coef[:levels] = objective.loss.first_guess(response / weight)[0] - lowest
    return objective.at(coef, hessian=True)


def _finish(
    objective: FactorObjective, coordinates: FactorCoordinates, metric: Any, coef: Array
) -> FactorMinimum | None:
    """Run Newton to the minimum, or to the limit if there is none; None if neither is reached."""
    loss, levels = objective.loss, coordinates.factor.levels
    axes = inverse_root(metric.within / metric.weights.sum(), metric.free)
    if axes is None:
        return None
    search = LimitSearch(objective, axes, metric, alike_levels(objective)) if loss.separable else None
    limit = None if search is None else search.of_alike_levels()
    history: list[float] = []
    settle = False
    while True:  # some rows can run off long before others, so a limit may have to be widened
        if search and limit:
            objective, coef = _in_the_limit(objective, search, limit, coef)
        point = objective.at(coef, hessian=not loss.quadratic)
        if not history and not loss.quadratic and (loss.has_dispersion or not math.isfinite(point.value)):
            other = _level_means_point(objective, levels)
            point = point if point.value <= other.value or not math.isfinite(other.value) else other
        damping: Any = replace(metric, free=objective.free) if objective.free is not metric.free else metric
        solution = minimise(
            objective,
            point,
            damping,
            tolerance=levels * TOLERANCE,
            stop_if_drifting=loss.separable and not settle,
            settle=settle,
        )
        history += solution.history[1:] if history else solution.history
        coef = solution.coef
        hessian: Any = metric if solution.point.hessian is None else solution.point.hessian
        covariance: Any = FactorCovariance.inverse_of(hessian, objective.free) if solution.converged else None
        of_slopes = None if covariance is None else covariance.axes @ covariance.axes.T
        if not (math.isfinite(solution.value) and has_collapsed(of_slopes, metric.within)):
            break
        wider = None if search is None else search.wider(limit, coef)
        if wider is not None:
            limit = wider
            settle = False
        elif settle:
            break
        else:
            settle = True
    if covariance is None:
        return None
    return FactorMinimum(
        loss=loss,
        coordinates=coordinates,
        coef=coef[None],
        value=solution.value,
        hessian=hessian,
        covariance=covariance,
        metric=metric,
        free=objective.free,
        history=history,
        limit=search.with_cone(limit) if search and limit else None,
    )


def _in_the_limit(
    objective: FactorObjective, search: LimitSearch, limit: FactorLimit, coef: Array
) -> tuple[FactorObjective, Array]:
    """The objective in a limit, and the part of the parameters that stays finite there."""
    levels = len(limit.alike)
    null = search.along_axes(limit.null_space[levels:])
    coef = coef - limit.null_space @ (null.T @ search.along_axes(coef[levels:]))
    coef[:levels][limit.free_levels] = 0.0
    free = search.axes @ complement(null) if null.size else objective.free
    return replace(objective, limit=limit, free=free), coef
