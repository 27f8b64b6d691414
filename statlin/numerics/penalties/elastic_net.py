"""Follow the minimum of a penalised loss down a grid of lam.

Neighbouring values of lam are solved as a batch, on a working set of the groups that are likely to be non-zero. The
optimality conditions are then checked for every group. One that fails them joins the working set.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.penalties.penalty import Penalty
from statlin.numerics.penalties.proximal_newton import ROUNDING, ProximalNewton
from statlin.numerics.penalties.standardised import Standardised
from statlin.numerics.penalties.working_set import SMALL_HESSIAN, LossAndGradient, WorkingSet
lazy from statlin.numerics.penalties.small_path import FAMILIES, SmallProblem, follow_path

BATCH = 10  # values of lam that are solved together
REACH = 0.4  # a batch goes no lower than this share of the last lam that was solved
LARGE = 200_000  # rows times coefficients
SMALL = 150_000  # rows times coefficients, for the compiled loop
SMALL_BATCH = 25  # values of lam in one call of it; a default path may end after any
CACHED = 8_000  # numbers in an array whose temporaries stay in the processor's cache
MOST_SMALL = 200  # coefficients that can be non-zero at once, in the compiled loop
NEAR = 0.93  # a group joins the working set if its gradient is foreseen to reach this share of its threshold
UNSCREENED = 250  # so few coefficients are all in the working set
MOST_SCREENED = 0.6  # a working set with a larger share of the groups takes them all, and keeps them
FEW = 20  # columns, up to which a path is solved to more digits
MANY = 100  # coefficients, beyond which a path with fewer rows is solved to fewer
LEAST_L1_RATIO = 1e-3  # below it, no useful lam makes every coefficient zero

# Tolerances for the gradient, as shares of a residual.
EXACT = 1e-10
ON_PATH = 1e-7
ON_TALL_PATH = 1e-5
ON_WIDE_PATH = 1e-4
ROUGH = 1e-3


class Optimum(NamedTuple):
    """The optimum at one lam, for every coefficient in standard units. The loss leaves out the penalty."""

    lam: float
    coef: Array
    loss: float
    curvature: float
    gradient: Array


class Batch(NamedTuple):
    """The optima at some values of lam. Coefficients other than the ``entries`` are zero."""

    lams: Array
    entries: Array
    coefs: Array  # by lam and entry
    losses: Array


class PathSolver:
    """Minimise the mean loss + lam·penalty.

    Attributes
    ----------
    null : Optimum
        The fit of the unpenalised coefficients alone. Its ``lam`` is the top of the default grid.
    unit : float
        The size of a residual of that fit, against which gradients are judged.
    """

    def __init__(self, data: Standardised, penalty: Penalty) -> None:
        self.data = data
        self.penalty = penalty
        self.size = int(penalty.starts[-1])
        self.is_unpenalised = penalty.l1 + penalty.l2 == 0
        self.l1_ratio = float(penalty.l1.sum() / (penalty.l1 + penalty.l2).sum()) if penalty.l2.any() else 1.0
        self.is_wide = self.size > UNSCREENED and self.l1_ratio > 0
        self.is_large = self.is_wide or self.size * data.rows > LARGE
        # Without screening, least squares forms its Hessian just once.
        self.is_screened = self.is_wide and not (data.loss.quadratic and self.size <= min(data.rows, SMALL_HESSIAN))

        coef, state = self._unpenalised_fit()
        self.unit = self._residual_size(state)
        self.response_unit = self.unit if data.loss.quadratic else 1.0
        self.null = Optimum(self._top_of_grid(state.gradient[0]), coef, *(each[0] for each in state))

    def path(self, lams: Array, exact: bool = False) -> Iterator[Batch]:
        """The optima at some decreasing lams. ``exact`` asks for more digits than a path needs."""
        accuracy = EXACT if exact else self.path_accuracy
        before = last = self.null
        if len(lams) > 1 and lams[0] >= REACH * last.lam and self._is_small():
            batch = None
            for batch in self._small_path(lams):
                yield batch
                lams = lams[len(batch.lams) :]
            if batch and len(lams):
                self._work_on(np.arange(len(self.penalty.l1)))
                state = self.newton.working.at(batch.coefs[-1:])
                before = last = Optimum(batch.lams[-1], batch.coefs[-1], *(each[0] for each in state))
        stride = 1  # where a small problem's path is nearly straight, several batches are taken as one
        while len(lams):
            while lams[0] < REACH * last.lam:  # a long way down is taken in rough stages
                _, before, last, _ = self._solve(np.array([REACH * last.lam]), ROUGH, before, last)
            some = lams[: BATCH * stride]
            some = some[some >= REACH**stride * min(last.lam, lams[0] / REACH**0.5)]
            batch, before, last, steps = self._solve(some, accuracy, before, last)
            yield batch
            lams = lams[len(some) :]
            stride = min(2 * stride, 4) if steps <= 4 and not self.is_large else 1

    @property
    def path_accuracy(self) -> float:
        """The tolerance along a path: enough for an objective as low as the peers', and more where that is cheap."""
        if not self.is_large and self.data.width <= FEW:
            return ON_PATH
        is_wide = self.is_wide or (self.l1_ratio > 0 and self.size > max(MANY, self.data.rows))
        accuracy = ON_WIDE_PATH if is_wide else ON_TALL_PATH
        if self.data.loss.quadratic:
            return accuracy
        return accuracy * (0.3 if self.penalty.is_grouped else 0.7)  # the peers solve these losses further

    def _is_small(self) -> bool:
        """Whether the compiled loop can follow this path, and would be the faster."""
        most_active = min(self.size, self.data.rows) if self.l1_ratio >= 0.5 else self.size
        is_small = most_active <= MOST_SMALL and self.size * self.data.rows <= SMALL and len(self.data.blocks) == 1
        return is_small and self.data.loss in FAMILIES and not self.penalty.is_grouped

    def _small_path(self, lams: Array) -> Iterator[Batch]:
        """The optima at as many of the lams as the compiled loop can solve."""
        (block,), loss, null = self.data.blocks, self.data.loss, self.null
        y = np.array(block.y, dtype=float)
        offset = np.zeros(len(block)) if block.offset is None else np.array(block.offset, dtype=float)
        problem = SmallProblem(block.dense, y, block.row_weights, offset, FAMILIES[loss], *self.penalty[1:])
        lams = np.concatenate([[null.lam], lams])
        tolerances = self._tolerances(lams, self.path_accuracy, null)
        coefs, gradient = np.empty((len(lams), self.size)), null.gradient.copy()
        coefs[0] = null.coef
        for first in range(1, len(lams), SMALL_BATCH):
            etas = np.empty((min(SMALL_BATCH, len(lams) - first), len(block)))
            solved = follow_path(problem, lams, tolerances, coefs, first, gradient, etas)
            if solved:
                runs = np.array_split(etas[:solved], 1 + etas.size // CACHED)
                totals = np.concatenate([loss.rowwise(run[None], y)[0][0] @ block.row_weights for run in runs])
                yield Batch(lams[first : first + solved], np.arange(self.size), coefs[first : first + solved], totals)
            if solved < len(etas):
                return

    def _unpenalised_fit(self) -> tuple[Array, LossAndGradient]:
        """The coefficients at an infinite lam, and the gradient there for every coefficient."""
        groups = np.flatnonzero(self.is_unpenalised) if self.is_unpenalised.any() else np.zeros(1, dtype=int)
        working = WorkingSet(self.data, self.penalty, groups)
        coefs = np.zeros((1, len(working.entries)))
        if self.data.intercept:
            coefs[0, : self.data.loss.predictors] = self.data.first_intercepts()
        self.newton = ProximalNewton(working, 0.0)
        state = working.at(coefs, everywhere=True)
        unit = self._residual_size(state)
        tolerance = self._least_tolerance(unit, state.curvature[0])
        on_working_set = state._replace(gradient=state.gradient.take(working.entries, axis=1))
        if self.is_unpenalised.any() and np.abs(on_working_set.gradient).max() > tolerance:
            solver = ProximalNewton(working, unit)
            solver.solve(np.zeros(1), np.full(1, tolerance), coefs, on_working_set, coefs[0], rough=False)
            state = working.at(coefs, everywhere=True)
        return self._placed(coefs[0]), state

    def _residual_size(self, state: LossAndGradient) -> float:
        return float(np.sqrt(2 * state.loss[0] if self.data.loss.quadratic else state.curvature[0])) or 1.0

    def _least_tolerance(self, residual_size: float, curvature: float) -> float:
        """The rounding of a gradient. For large counts it is that of the means, and not of the residuals."""
        return ROUNDING * (residual_size if self.data.loss.quadratic else max(residual_size, curvature))

    def _top_of_grid(self, gradient: Array) -> float:
        """The least lam at which a lasso has every penalised group at zero, divided by the l1_ratio."""
        weights = self.penalty.l1 + self.penalty.l2
        if self.l1_ratio:
            top = float((self.penalty.norms(gradient) / np.where(weights > 0, weights, np.inf)).max())
        else:
            by_predictor = (gradient * (weights > 0)).reshape(self.data.width, -1).T
            top = np.abs(self.data.unrotated(by_predictor)).max() / (weights.max() or 1.0)
        if top <= 1e-12 * self.unit:  # nothing ever enters, so any grid will do
            top = self.unit
        # A squared penalty's lam has no units, so its grid must not take those of the response.
        return float(top) / (self.l1_ratio if self.l1_ratio >= LEAST_L1_RATIO else LEAST_L1_RATIO * self.response_unit)

    def _tolerances(self, lams: Array, accuracy: float, last: Optimum) -> Array:
        """For the gradient: small beside a residual, and beside the penalty, which alone bounds a separable fit."""
        pull = lams * (self.l1_ratio + (1 - self.l1_ratio) * self.response_unit)
        share_of_pull = min(1e4 * accuracy, 0.5 if self.data.loss.quadratic else 9e-3)
        wanted = np.minimum(accuracy * self.unit, share_of_pull * pull)
        # Rounding shrinks with the residuals.
        unexplained = 1.0 if self.data.loss.quadratic or not self.null.loss else last.loss / self.null.loss
        return np.maximum(wanted, self._least_tolerance(self.unit * unexplained, last.curvature))

    def _placed(self, coef: Array) -> Array:
        """The working set's coefficients among all the others."""
        placed = np.zeros(self.size)
        placed[self.newton.working.entries] = coef
        return placed

    def _solve(
        self, lams: Array, accuracy: float, before: Optimum, last: Optimum
    ) -> tuple[Batch, Optimum, Optimum, int]:
        """Solve a batch that follows two optima. Also gives the two that then come last, and the number of steps."""
        tolerances = self._tolerances(lams, accuracy, last)
        rough = self.is_large and accuracy > EXACT and 1e-15 < tolerances[-1] < 1e15  # in single precision's range
        # Between its corners the path is close to straight, so the last two optima foretell the next ones.
        gap, middle = before.lam - last.lam, len(lams) // 2
        ahead = ((last.lam - lams) / gap).clip(0, BATCH) if gap > 0 else np.zeros(len(lams))
        guess = last.coef + ahead[middle] * (last.coef - before.coef)
        if self.is_screened and len(self.newton.working.entries) < self.size:
            foreseen = self.penalty.norms(last.gradient + ahead[-1] * (last.gradient - before.gradient))
            in_use = np.flatnonzero((self.penalty.norms(last.coef) > 0) | self.is_unpenalised)
            self._work_on(self._widened(in_use, foreseen - NEAR * lams[-1] * self.penalty.l1))
        else:
            self._work_on(np.arange(len(self.penalty.l1)))
        working = self.newton.working
        coefs = last.coef[None, working.entries].repeat(len(lams), axis=0)
        gradients = last.gradient[None, working.entries].repeat(len(lams), axis=0)
        state = LossAndGradient(np.full(len(lams), last.loss), np.full(len(lams), last.curvature), gradients)

        while True:
            steps = self.newton.solve(lams, tolerances, coefs, state, guess[working.entries], rough)
            if len(working.entries) == self.size:
                gradients = state.gradient
                break
            gradients = working.at(coefs, everywhere=True).gradient
            pressure = self._pressure(gradients, lams, tolerances)
            pressure[working.groups] = 0.0
            if pressure.max() <= 0:
                break
            guess, old_entries = self._placed(coefs[middle]), working.entries
            self._work_on(self._widened(working.groups, pressure))
            working, old_coefs = self.newton.working, coefs
            coefs = np.zeros((len(lams), len(working.entries)))
            coefs[:, np.searchsorted(working.entries, old_entries)] = old_coefs
            state = state._replace(gradient=gradients.take(working.entries, axis=1))

        ends = [
            Optimum(lams[k], self._placed(coefs[k]), state.loss[k], state.curvature[k], gradients[k])
            for k in range(len(lams))[-2:]
        ]
        before, last = [last, *ends][-2:]
        return Batch(lams, working.entries, coefs, state.loss), before, last, steps

    def _pressure(self, gradients: Array, lams: Array, tolerances: Array) -> Array:
        """For each group, the most by which its gradient exceeds what would hold it at zero."""
        excess = self.penalty.norms(gradients)
        excess -= lams[:, None] * self.penalty.l1
        excess -= tolerances[:, None]
        return excess.max(axis=0)

    def _widened(self, groups: Array, pressure: Array) -> Array:
        """Some groups, and the others that press hardest to enter."""
        pressure[groups] = 0.0
        pressing = np.flatnonzero(pressure > 0)
        hardest = pressing[np.argsort(-pressure[pressing])[: max(len(groups), UNSCREENED)]]
        if len(groups) + len(hardest) > MOST_SCREENED * len(pressure) and self.size <= self.data.rows:
            return np.arange(len(pressure))
        return np.sort(np.concatenate([groups, hardest])) if len(groups) + len(hardest) else np.zeros(1, dtype=int)

    def _work_on(self, groups: Array) -> None:
        if not np.array_equal(groups, self.newton.working.groups):
            self.newton = ProximalNewton(WorkingSet(self.data, self.penalty, groups), self.unit)
