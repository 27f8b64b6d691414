"""The elastic net along a grid of lam, by proximal Newton steps on a working set.

Neighbouring values of lam are solved as a batch, which shares a Hessian and each pass over the data. A Hessian
that is only roughly right costs steps and never accuracy: the optimality conditions are checked for every
coefficient, and one that rounding leaves in doubt joins the working set, where its gradient is exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array
from statlin.numerics.penalties.standardised import Standardised
from statlin.numerics.penalties.working_set import Descent, WorkingSet, descend_each

BATCH = 10  # values of lam that are solved together
REACH = 0.4  # a batch goes no lower than this share of the last lam that was solved
UNSCREENED = 250  # so few coefficients are all in the working set
MOST_STEPS = 300
LARGE = 1_000_000  # rows times coefficients
EXACT, ON_PATH, ROUGH = 1e-10, 1e-7, 1e-3  # gradients, as shares of a residual
LEAST_L1_RATIO = 1e-3  # below it, no useful lam makes every coefficient zero


class Solution(NamedTuple):
    """The optimum at one lam, in standard units. The loss and its derivatives leave out the penalty."""

    lam: float
    coef: Array
    loss: float
    curvature: float
    gradient: Array


class ElasticNet:
    """Minimise the mean loss + lam·(l1_ratio·‖β‖₁ + (1 − l1_ratio)/2·‖β‖²).

    Attributes
    ----------
    null : Solution
        The fit of the intercept alone. Its ``lam`` is the top of the default grid.
    unit : float
        The size of a residual of that fit, against which gradients are judged.
    """

    def __init__(self, data: Standardised, l1_ratio: float) -> None:
        self.data, self.l1_ratio = data if l1_ratio else data.in_row_space(), l1_ratio
        self.size = data.loss.predictors * self.data.width
        self.working = WorkingSet(self.data, np.arange(0, self.size, self.data.width))
        self.intercepts = self.working.entries if data.intercept else self.working.entries[:0]
        self.hessian: tuple[Descent, float] | None = None
        coef, self.unit = np.zeros((1, len(self.working.entries))), 1.0
        value, curvature, gradient = self.working.at(coef)
        if data.intercept and not data.loss.quadratic:
            self._newton(np.zeros(1), np.full(1, 1e-13), coef, value, curvature, gradient, coef[0])
        value, curvature, gradient = self.working.at(coef, everywhere=True)
        self.unit = float(np.sqrt(2 * value[0] if data.loss.quadratic else curvature[0])) or 1.0
        self.response_unit = self.unit if data.loss.quadratic else 1.0
        steepest = np.abs(np.delete(gradient[0], self.intercepts).reshape(data.loss.predictors, -1))
        if self.data.rotation is not None:
            steepest = np.abs(gradient.reshape(data.loss.predictors, -1) @ self.data.rotation)
        top = steepest.max(initial=0.0)
        top = top if top > 1e-12 * self.unit else self.unit  # nothing ever enters, so any grid will do
        # A squared penalty's lam has no units, so its grid must not take those of the response.
        top /= l1_ratio if l1_ratio >= LEAST_L1_RATIO else LEAST_L1_RATIO * self.response_unit
        self.null = Solution(top, self._placed(coef)[0], value[0], curvature[0], gradient[0])

    def path(self, lams: Array, exact: bool = False) -> Iterator[Solution]:
        """The solution at each of some decreasing lams. ``exact`` asks for three more digits than a path needs."""
        before = last = self.null
        while len(lams):
            while lams[0] < REACH * last.lam:  # a long way down is taken in rough stages
                stage = np.array([REACH * last.lam])
                before, (last,) = last, self._solve(stage, self._tolerance(stage, ROUGH, last), before, last)
            batch = lams[:BATCH][lams[:BATCH] >= REACH * min(last.lam, lams[0] / REACH**0.5)]
            accuracy = EXACT if exact else self._accuracy_on_path(last)
            found = self._solve(batch, self._tolerance(batch, accuracy, last), before, last)
            yield from found
            (before, last), lams = [last, *found][-2:], lams[len(batch) :]

    def _accuracy_on_path(self, last: Solution) -> float:
        """Digits are dear with many rows, and dearer where the non-zero coefficients rival the rows in number."""
        if self.size > self.working.rows and np.count_nonzero(last.coef) > 100:
            return 100 * ON_PATH
        return 10 * ON_PATH if self.size * self.working.rows > LARGE else ON_PATH

    def _tolerance(self, lams: Array, accuracy: float, last: Solution) -> Array:
        """For the gradient: small beside a residual, and beside the penalty, which alone bounds a separable fit."""
        pull = lams * (self.l1_ratio + (1 - self.l1_ratio) * self.response_unit)
        left = 1.0 if self.data.loss.quadratic else last.loss / self.null.loss  # rounding shrinks with the residuals
        wanted = np.minimum(accuracy * self.unit, min(1e4 * accuracy, 1e-2) * pull)
        return np.maximum(wanted, 1e-13 * self.unit * left)

    def restored(self, solution: Solution) -> Array:
        """A solution's coefficients for the columns that were given, with a row for each linear predictor."""
        coef = self.data.restored(solution.coef.reshape(self.data.loss.predictors, -1))
        if len(coef) > 1 and self.l1_ratio == 1:  # an even number of classes leaves ‖β‖₁ flat between the middle two
            coef -= np.median(coef, axis=0)
        return coef

    def _placed(self, coef: Array) -> Array:
        placed = np.zeros((len(coef), self.size))
        placed[:, self.working.entries] = coef
        return placed

    def _solve(self, lams: Array, tolerance: Array, before: Solution, last: Solution) -> list[Solution]:
        """Solve a batch on a working set, and widen that until no coefficient outside it wants to move."""
        # Between its corners the path is close to straight, so the last two solutions foretell the next ones.
        gap = before.lam - last.lam
        ahead = np.clip((last.lam - lams) / gap, 0, BATCH) if gap > 0 else np.zeros(len(lams))
        guess = last.coef + ahead[len(lams) // 2] * (last.coef - before.coef)
        foreseen = np.abs(last.gradient + ahead[-1] * (last.gradient - before.gradient))
        entering = foreseen - 0.98 * self.l1_ratio * lams[-1]
        kept = np.union1d(np.flatnonzero(last.coef), self.intercepts)
        coef, value, curvature, gradient = (np.repeat([each], len(lams), axis=0) for each in last[1:])
        while True:
            entries = self._widened(kept, entering)
            free, gradient = coef[:, entries], gradient[:, entries]
            if not np.array_equal(entries, self.working.entries):
                self.working, self.hessian = WorkingSet(self.data, entries), None
                gradient = self.working.at(free)[2]  # the newcomers have only been screened
            self._newton(lams, tolerance, free, value, curvature, gradient, guess[entries])
            coef = self._placed(free)
            if len(entries) == self.size:
                return list(map(Solution, lams, coef, value, curvature, gradient))
            exact, (gradient, rounding) = gradient, self.working.screen(free)
            gradient[:, entries] = exact
            entering = (np.abs(gradient) + rounding - (self.l1_ratio * lams + tolerance)[:, None]).max(axis=0)
            entering[entries] = 0.0
            if entering.max() <= 0:
                return list(map(Solution, lams, coef, value, curvature, gradient))
            kept, guess = entries, coef[len(lams) // 2]

    def _widened(self, kept: Array, entering: Array) -> Array:
        """Some entries, and the others that press hardest to enter."""
        if self.size <= UNSCREENED or not self.l1_ratio:
            return np.arange(self.size)
        entering[kept] = 0.0
        pressing = np.flatnonzero(entering > 0)
        hardest = pressing[np.argsort(-entering[pressing])[: max(len(kept), UNSCREENED)]]
        return np.union1d(kept, hardest) if len(kept) + len(hardest) else np.zeros(1, dtype=int)

    def _newton(
        self, lams: Array, tolerance: Array, coef: Array, value: Array, curvature: Array, gradient: Array, guess: Array
    ) -> None:
        """Bring a batch to its optima on the working set, in place. The first Hessian is taken at ``guess``."""
        working = self.working
        l1, l2 = (np.outer(lams * share, working.penalised) for share in (self.l1_ratio, 1 - self.l1_ratio))
        forcing = 0.1 * min(len(guess) / working.rows, 1.0)  # where passes are dear, each step is solved well
        damping, earlier = np.ones(len(lams)), np.full(len(lams), np.inf)
        rounding = 1e-13 * value
        lengths = self.data.lengths[working.entries % self.data.width]
        blur = 1e-13 * self.unit * np.maximum(lengths - 1, 0)  # the further rounding of a column that is not centred

        def penalty(coef: Array, at: Array) -> Array:
            return (l1[at] * np.abs(coef) + l2[at] / 2 * coef**2).sum(axis=1)

        for step in range(MOST_STEPS):
            slope = gradient + l2 * coef
            excess = np.where(coef == 0, np.abs(slope) - l1, np.abs(slope + np.copysign(l1, coef)))
            violation = (excess - blur).max(axis=1)
            at = np.flatnonzero(~(violation <= tolerance))
            if not len(at):
                self.hessian = self.hessian if step <= 2 or working.loss.quadratic else None
                return
            slow = at[violation[at] > earlier[at] / 2]
            if self.hessian is None or (len(slow) and not working.loss.quadratic):
                self.hessian = working.approximation(coef[slow[0]] if len(slow) else guess)
            descend, anchor = self.hessian
            scale = (damping * curvature / anchor)[at, None]  # most of the change in the Hessian is in its size
            enough = np.maximum(forcing * violation, tolerance / 4)[at] / scale[:, 0]
            trial, earlier = coef[at], violation
            descend_each(descend, trial, gradient[at] / scale, l1[at] / scale, l2[at] / scale, enough)
            found = working.at(trial)
            better = found[0] + penalty(trial, at) <= value[at] + penalty(coef[at], at) + rounding[at]
            damping[at] = np.where(better, np.maximum(damping[at] / 4, 1.0), damping[at] * 4)
            for held, new in zip((coef, value, curvature, gradient), (trial, *found)):
                held[at[better]] = new[better]
        raise ConvergenceError(
            f"The penalised fit did not converge at lam = {lams[at[0]]:.3g}. Use a larger lam, or drop predictors "
            "that are nearly copies of others."
        )
