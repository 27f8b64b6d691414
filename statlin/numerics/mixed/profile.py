"""The profile likelihood of a smooth function q of a mixed model's parameters, such as a standard deviation.

A stiff spring k(q − t)²/2 holds q near a target t. Wherever the sum comes to rest is a point of the profile,
and the spring's force is the profile's slope there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
lazy from scipy.optimize import brentq

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array
from statlin.numerics.mixed.estimation import off_boundary
from statlin.numerics.mixed.likelihood import Integral, LikelihoodPoint
from statlin.numerics.mixed.search import SearchResult, positive_definite, search

Quantity = Callable[[Array], tuple[float, Array]]  # its value and its gradient
STIFFNESS = 300.0  # of the spring, against that of the profile at its minimum


def coefficient(row: Array) -> Quantity:
    """A linear combination of the fixed coefficients."""
    return lambda parameters: (float(row @ parameters[: len(row)]), np.pad(row, (0, len(parameters) - len(row))))


def standard_deviation(likelihood: Integral, combination: Array) -> Quantity:
    """The standard deviation of a linear combination of one row's effects."""
    rows, columns = likelihood.design.entries

    def quantity(parameters: Array) -> tuple[float, Array]:
        loadings = combination @ likelihood.root(parameters)
        sd = likelihood.residual_sd(parameters)
        length = math.sqrt(loadings @ loadings)
        gradient = np.zeros(len(parameters))
        gradient[likelihood.theta] = sd * combination[rows] * loadings[columns] / max(length, 1e-300)
        if likelihood.has_residual_sd:
            gradient[-1] = sd * length
        return sd * length, gradient

    return quantity


def last_parameter(parameters: Array) -> tuple[float, Array]:
    """log σ."""
    return float(parameters[-1]), np.eye(len(parameters))[-1]


def overdispersion(parameters: Array) -> tuple[float, Array]:
    """The negative binomial's κ, whose sign means nothing."""
    value, gradient = last_parameter(parameters)
    return abs(value), math.copysign(1.0, value) * gradient


def correlation_limits(
    likelihood: Integral, optimum: SearchResult, first: Array, second: Array, height: float
) -> tuple[float, float]:
    """The profile limits of the correlation of two linear combinations of a row's effects."""
    sds = [standard_deviation(likelihood, each) for each in (first, second)]
    if any(profile_limits(likelihood, optimum, sd, height, 0.0)[0] == 0 for sd in sds):
        return -1.0, 1.0  # as a variance goes to zero, every correlation fits equally well

    def correlation(parameters: Array) -> tuple[float, Array]:
        (a, by_a), (b, by_b) = (sd(parameters) for sd in sds)
        covariance = first @ likelihood.covariance(parameters) @ second
        by_covariance = np.pad(likelihood.covariance_jacobian(parameters) @ second @ first, (likelihood.fixed, 0))
        return covariance / (a * b), (by_covariance - covariance * (by_a / a + by_b / b)) / (a * b)

    centre = correlation(optimum.point.parameters)[0]
    hessian = positive_definite(optimum.hessian)

    def limit(side: float) -> float:
        rests = {centre: optimum.point}

        def excess(target: float) -> float:
            if target not in rests:
                sprung = _Sprung(likelihood, correlation, target, 1e4 * STIFFNESS)
                rests[target] = _at_rest(sprung, rests[min(rests, key=lambda known: abs(known - target))], hessian)
            return math.sqrt(max(rests[target].value - optimum.point.value, 0.0)) - math.sqrt(height)

        stages = np.linspace(centre, side, 5)
        for inner, outer in pairwise(stages):
            if excess(outer) > 0:
                return brentq(excess, inner, outer, xtol=1e-5)
        return side

    return limit(-1.0), limit(1.0)


@dataclass(frozen=True)
class _Sprung:
    """A likelihood with the spring added. The state of an evaluation is the evaluation without it."""

    likelihood: Integral
    quantity: Quantity
    target: float
    stiffness: float

    def at(self, parameters: Array, near: LikelihoodPoint | None = None, precise: bool = False) -> LikelihoodPoint:
        return self.stretched(self.likelihood.at(parameters, None if near is None else near.state, precise))

    def stretched(self, point: LikelihoodPoint) -> LikelihoodPoint:
        value, gradient = self.quantity(point.parameters)
        force = self.stiffness * (value - self.target)
        energy = force * (value - self.target) / 2
        return LikelihoodPoint(point.parameters, point.value + energy, point.gradient + force * gradient, point)

    def stiffened(self, hessian: Array, parameters: Array) -> Array:
        """A Hessian of the likelihood, with that of the spring added."""
        value, gradient = self.quantity(parameters)
        moves = np.eye(len(parameters))[self.likelihood.fixed :] * 1e-7
        bend = np.zeros_like(hessian)
        bend[self.likelihood.fixed :] = [(self.quantity(parameters + move)[1] - gradient) / 1e-7 for move in moves]
        return hessian + self.stiffness * (np.outer(gradient, gradient) + (value - self.target) * (bend + bend.T) / 2)

    def hessian(self, point: LikelihoodPoint, exact: bool = True) -> Array:
        return self.stiffened(self.likelihood.hessian(point.state, exact), point.parameters)

    def length(self, parameters: Array, step: Array) -> float:
        return self.likelihood.length(parameters, step)

    def diverges(self, parameters: Array) -> bool:
        return self.likelihood.diverges(parameters)


def profile_limits(
    likelihood: Integral, optimum: SearchResult, quantity: Quantity, height: float, least: float = -math.inf
) -> tuple[float, float]:
    """The values of a quantity, which cannot be below ``least``, at which the profile has risen by ``height``."""
    hessian = positive_definite(optimum.hessian)
    centre = quantity(optimum.point.parameters)[0]
    gradient = quantity(off_boundary(likelihood, optimum.point.parameters))[1]
    error = math.sqrt(gradient @ np.linalg.solve(hessian, gradient))
    scales = likelihood.scales(optimum.point.parameters)
    if not gradient[: likelihood.fixed].any():  # next to zero, a variance's profile may be very flat
        error = min(error, 3 * float(np.abs(gradient[likelihood.fixed :]) @ scales))
    wanted = math.sqrt(2 * height)

    def limit(side: int) -> float:
        # The root of twice the rise is nearly linear, so Newton needs few steps. A bracket keeps it safe.
        room = centre - least if side < 0 else math.inf
        inner = 0.0
        outer = math.inf
        distance = min(wanted * error, room)
        near = optimum.point
        for _ in range(60):
            sprung = _Sprung(likelihood, quantity, centre + side * distance, STIFFNESS / min(error, distance) ** 2)
            near = _at_rest(sprung, near, hessian)
            reached = side * (quantity(near.parameters)[0] - centre)
            root = math.sqrt(2 * max(near.value - optimum.point.value, 0.0))
            slope = sprung.stiffness * (distance - reached)
            following = reached + (wanted - root) * root / slope if slope > 0 and root else math.inf
            if abs(root - wanted) < 1e-3 and abs(following - reached) < 0.01 * reached:
                return centre + side * min(following, room)
            if root < wanted and distance >= room and following >= room:
                return least
            if root < wanted and distance > 1e4 * error:
                return side * math.inf
            inner, outer = (distance, outer) if root < wanted else (inner, distance)
            if outer - inner < 1e-6 * error:
                return centre + side * reached
            following += distance - reached
            safe = inner < following < min(outer, 3 * distance)
            distance = min(following if safe else min((inner + outer) / 2, 3 * distance), room + 0.1 * error)
        raise ConvergenceError('A profile limit could not be found. Use method="wald".')

    with np.errstate(all="ignore"):
        return limit(-1) if centre > least else least, limit(1)


def _at_rest(sprung: _Sprung, near: LikelihoodPoint, hessian: Array) -> LikelihoodPoint:
    """The evaluation of the likelihood at which it balances the spring."""
    start = off_boundary(sprung.likelihood, near.parameters)
    gradient = sprung.quantity(start)[1]
    point = sprung.stretched(sprung.likelihood.at(start, near))
    return search(sprung, point, hessian + sprung.stiffness * np.outer(gradient, gradient), exact=False).point.state
