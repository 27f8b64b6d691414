"""The one Newton loop, and plain gradient descent beside it for teaching."""

import math
from dataclasses import dataclass

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import restricted, solve
from statlin.numerics.optimisation.constrained import minimise_within_bounds
from statlin.numerics.optimisation.objective import Iterations, Objective, Point

TOLERANCE = 1e-13
ROUNDING = 1e-27  # the decrement that rounding leaves behind, as a share of the linear predictor's square
SCORING_STEPS = 25  # steps after which a Hessian that still gains slowly is taken to be only the expected one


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
    settle: bool = False,
) -> Iterations:
    """Minimise from ``point``, moving only in the span of the columns of ``free``.

    ``metric`` is a positive definite stand-in for the Hessian. It starts the quasi-Newton updates, which
    replace Hessians that cost more than they save, and it damps steps that go too far. The loop ends when
    gᵀH⁻¹g, twice the gain still to be had, is within the tolerance: by a true Hessian, if ``exact``.

    ``stop_if_drifting`` gives up at the first sign of separation. ``settle`` goes on until the step is negligible
    in the metric too: an outlier that is fitted almost perfectly can have far to go, with almost nothing to gain.
    """
    loss = objective.loss
    if loss.bounded:
        return minimise_within_bounds(objective, point, free, tolerance, steps)
    first_sizes = sizes = metric.diagonal()
    metric = restricted(metric, free)

    def curvature_of(hessian: Array) -> Array:
        return restricted(above_rounding(hessian) if settle else hessian, free)

    curvature = metric if point.hessian is None else curvature_of(point.hessian)
    search = _StepSearch(objective, metric, first_sizes, free)
    history = [point.value]
    cost = objective.hessian_cost
    previous = math.inf  # the last decrement
    updates = 0  # quasi-Newton updates since the last Hessian
    stalls = 0  # steps within the tolerance that did not lower the decrement
    result = None  # what to return if the steps never settle
    for count in range(steps if math.isfinite(point.value) else 0):
        gradient = point.gradient if free is None else point.gradient @ free
        step = solve(curvature, gradient)
        decrement = math.inf if step is None else float(gradient @ step)
        if not math.isfinite(decrement):
            step = None
            if stop_if_drifting and point.hessian is not None:
                break
        if point.hessian is not None:
            sizes = point.hessian.diagonal()
        unit = objective.unit(point.value)
        goal = tolerance * unit + ROUNDING * float(sizes @ point.coef**2)
        rate = decrement / previous if previous else 0.0
        previous = decrement
        proven = point.hessian is not None or not exact or loss.quadratic or not objective.exact_hessian
        if decrement <= goal and proven and step is not None:
            value = max(point.value - decrement / 2, min(point.value, 0))
            result = Iterations(point.coef - search.move(step), value, point, history, True)
            stalls += rate >= 1
            if not settle or stalls > 8 or step @ metric @ step <= 1e-15 * unit + 1e-18 * (first_sizes @ point.coef**2):
                return result
        elif decrement > 1e4 * goal:
            result = None
        if stop_if_drifting and point.hessian is not None and decrement < 1e-8 * unit and rate > 0.2:
            break  # Newton is quadratic near a minimum, and linear on the way to infinity
        hessians_are_cheap = settle or (cost == 1 and objective.exact_hessian)
        with_hessian = hessians_are_cheap or _worth_a_hessian(decrement, goal, rate, updates, cost, exact)
        step, trial = search.downhill(point, gradient, curvature, step, with_hessian and not loss.quadratic)
        if step is None:
            break
        scoring_is_slow = count >= SCORING_STEPS and not loss.separable and decrement < 100 * unit
        if trial.hessian is not None and not (scoring_is_slow and isinstance(curvature, np.ndarray)):
            curvature = curvature_of(trial.hessian)
            updates = 0
        elif not loss.quadratic:
            change = point.gradient - trial.gradient
            curvature = _bfgs(curvature, step, change if free is None else change @ free)
            updates += 1
        point = trial
        history.append(point.value)
    return result or Iterations(point.coef, point.value, point, history, False)


def above_rounding(hessian: Array) -> Array:
    """The Hessian with its diagonal a hair larger, since rounding can leave a flat direction negative."""
    return hessian + np.diag(1e-13 * hessian.diagonal()) if isinstance(hessian, np.ndarray) else hessian


@dataclass
class _StepSearch:
    """Levenberg and Marquardt's method: a step that goes too far is solved again with H + damping·metric."""

    objective: Objective
    metric: Array
    sizes: Array  # the diagonal of the metric before it was restricted
    free: Array | None
    damping: float = 0.0

    def move(self, step: Array) -> Array:
        """A step along the free axes, as a change of the parameters."""
        return step if self.free is None else self.free @ step

    def downhill(
        self, point: Point, gradient: Array, curvature: Array, step: Array | None, hessian: bool
    ) -> tuple[Array | None, Point]:
        """A step that lowers the objective, and where it leads; None if there is none. Newton's ``step`` is first."""
        if step is None:
            self.damping = max(self.damping, 1e-14)
        for _ in range(50):
            if self.damping:
                step = solve(curvature + self.damping * self.metric, gradient)
            if step is None:
                self.damping *= 100
                continue
            move = self.move(step)
            trial = self.objective.at(point.coef - move, hessian)
            if _improves(point, trial, move):
                if self.damping:
                    still_matters = self.damping > self._lengths(step, curvature)[1] / 2
                    self.damping = self.damping / 10 if still_matters else 0.0
                return step, trial
            # A damping equal to the relative curvature halves the step. One far longer than the iterate needs more.
            length, relative_curvature = self._lengths(step, curvature)
            radius = math.sqrt(self.sizes @ point.coef**2 + self.objective.blocks.n * self.objective.unit(point.value))
            self.damping = max(10 * self.damping, min(relative_curvature * max(length / (radius or 1), 1), 1))
        return None, point

    def _lengths(self, step: Array, curvature: Array) -> tuple[float, float]:
        """A step's length in the metric, and the curvature along it as a share of the metric's."""
        with np.errstate(all="ignore"):
            square = step @ self.metric @ step
            relative_curvature = float(step @ curvature @ step / square)
        return (
            (math.sqrt(square), relative_curvature)
            if 0 < relative_curvature < math.inf and square > 0
            else (0.0, 1e-10)
        )


def _worth_a_hessian(decrement: float, goal: float, rate: float, updates: int, cost: float, exact: bool) -> bool:
    """Whether the next pass should be the last, or the passes still needed would cost more than a Hessian."""
    if decrement * (3 * rate or 1) <= goal:
        return exact
    if not updates or not rate:
        return rate > 0.2 and cost < 10
    if not rate < 1:
        return True
    passes_needed = math.log(max(goal, 1e-300) / decrement) / math.log(rate)
    return passes_needed > cost + 2 and updates > cost / 8


def _improves(point: Point, trial: Point, move: Array) -> bool:
    """Whether the loss fell by a part of what the slope promised (Armijo's rule)."""
    if not math.isfinite(trial.value):
        return False
    promised = float(point.gradient @ move)
    if trial.value <= point.value - 1e-4 * promised:
        return True
    # Next to the minimum the gain drowns in the rounding of the value, but the slope still shows it.
    return trial.value <= point.value + 1e-7 * abs(point.value) and float(trial.gradient @ move) > -promised / 2


def _bfgs(curvature: Array, step: Array, change: Array) -> Array:
    """The curvature, corrected so that it explains the change of the gradient over a step."""
    predicted = curvature @ step
    if not min(step @ change, step @ predicted) > 0:
        return curvature
    return curvature + np.outer(change, change / (step @ change)) - np.outer(predicted, predicted / (step @ predicted))


def descend(objective: Objective, directions: Array, covariance: Array, steps: int = 50_000) -> Iterations:
    """Gradient descent from zero, in the coordinates whose axes are the columns of ``directions``.

    The step length is Barzilai and Borwein's, halved until the loss falls. ``covariance`` only judges
    the end: the distance to the minimum in standard errors.
    """
    point = objective.at(np.zeros(len(directions)))
    length = 1.0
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
