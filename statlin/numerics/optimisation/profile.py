"""The profile likelihood of one linear combination of the coefficients."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.optimize import brentq

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import complement, inverse, restricted
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.separation import find_limit, finite_axes
from statlin.numerics.optimisation.start import first_point


@dataclass
class Profile:
    """The least loss when ``row @ coef`` is held at a value, as a function of that value."""

    objective: Objective
    row: Array
    least: float
    metric: Array
    others: Array | None  # axes along which the combination stays put; None if the objective itself holds it
    along: Array  # a cheap way to raise it by 1
    coef: Array
    error: float  # a typical size for it
    exact: bool
    flat: bool = False  # the same rows can be separated at any value

    @classmethod
    def of(cls, objective: Objective, minimum: Minimum, row: Array, finite: bool) -> Profile:
        """Set up a profile. That of an infinite combination starts from zero, in the limit that is left to it."""
        free = minimum.free
        metric = minimum.hessian
        coef = minimum.parameters
        row = np.concatenate([row, np.zeros(len(coef) - len(row))])  # it may leave out the ancillary parameters
        if not finite:
            free = minimum.coordinates.free(minimum.loss.predictors, minimum.loss.ancillary)
            metric = minimum.metric
        if minimum.loss.bounded:  # the Hessian is stiff against the bounds, which a profile may leave
            metric = minimum.metric
        axes = np.eye(len(row)) if free is None else free
        spread = np.sqrt(restricted(metric, free).diagonal())
        covariance = minimum.covariance if finite and not minimum.loss.bounded else inverse(metric, free)
        assert covariance is not None
        variance = float(row @ covariance @ row)
        others = axes / spread @ complement((row @ axes / spread)[:, None])
        along, flat = covariance @ row / variance, False
        if minimum.limit is not None and not finite:
            left = find_limit(objective, coef, metric, others)
            objective, coef = replace(objective, limit=left), np.zeros(len(row))
            if not math.isfinite(objective.at(coef).value):  # as where thresholds must differ
                coef = first_point(replace(objective, limit=None)).point.coef
            if left is not None:
                others = finite_axes(left, others)
                flat = left.size == minimum.limit.size
        return cls(objective, row, minimum.value, metric, others, along, coef, variance**0.5, not finite, flat)

    @np.errstate(all="ignore")  # a step too far shows as a value that is not finite
    def rise(self, value: float) -> tuple[float, float]:
        """How far the loss lies above its minimum at this value, and the slope there."""
        if self.flat:
            return 0.0, 0.0
        for share in 0.5 ** np.arange(30):  # approach by stages if the start would be impossible
            goal = self.row @ self.coef + share * (value - self.row @ self.coef)
            point = self.objective.at(self.coef + self.along * (goal - self.row @ self.coef), self.exact)
            if math.isfinite(point.value):
                solution = minimise(
                    self.objective, point, self.metric, self.others, tolerance=1e-10, exact=False, steps=300
                )
                if not solution.converged and abs(solution.history[-1] - solution.history[-2:][0]) > 1e-9:
                    break
                self.coef = solution.coef
                if share == 1:
                    return max(solution.value - self.least, 0.0), float(solution.point.gradient @ self.along)
                return self.rise(value) if share > 1e-3 else (math.inf, math.nan)
        return math.inf, math.nan

    def limit(self, centre: float, side: int, height: float) -> float:
        """The value, on one side of a finite estimate, at which the loss has risen by ``height``."""
        # The root of twice the rise is nearly linear, so Newton needs few steps. A bracket keeps it safe.
        target = math.sqrt(2 * height)
        inner = 0.0
        outer = math.inf
        distance, start = target * self.error, self.coef
        for _ in range(100):
            before = self.coef
            rise, slope = self.rise(centre + side * distance)
            root = math.sqrt(2 * rise)
            if root > 3 * target:  # so far out, neither the slope nor the other coefficients are any guide
                self.coef = before
                self.exact = True
                slope = math.nan
            inner, outer = (distance, outer) if root < target else (inner, distance)
            following = distance + (target - root) * root / (side * slope) if side * slope > 0 else math.nan
            is_bracketed = outer - inner < 1e-10 * max(distance, self.error)
            if is_bracketed or (abs(root - target) < 1e-5 * target and math.isfinite(following)):
                self.coef = start
                return centre + side * (following if inner <= following <= outer else distance)
            safe = inner < following < min(outer, 4 * distance)
            distance = following if safe else min((inner + outer) / 2, 4 * distance)
        raise ConvergenceError('A profile limit could not be found. Use method="wald".')

    def open_limit(self, side: int, height: float) -> float:
        """The limit on one side of an infinite estimate; infinite too if the loss never rises that far."""
        return open_limit(lambda value: self.rise(value)[0], self.error, side, height)


def open_limit(rise: Callable[[float], float], scale: float, side: int, height: float) -> float:
    """Where a profile that falls towards infinity has risen by ``height``. ``scale`` is a typical step."""

    @functools.cache
    def excess(value: float) -> float:
        return min(rise(value), 1e300) - height

    before, beyond = 0.0, excess(0.0) > 0
    for reach in scale * 2.0 ** np.arange(-1, 16):
        value = -side * reach if beyond else side * reach
        if (excess(value) > 0) != beyond:
            return brentq(excess, before, value, xtol=1e-9 * scale)
        before = value
    return math.nan if beyond else side * math.inf
