"""Proximal Newton steps for a batch of neighbouring values of lam, on one working set.

The batch shares a Hessian and each pass over the data. A Hessian that is only roughly right costs steps and never
accuracy, as the optimality conditions are checked with the exact gradient.
"""

from typing import NamedTuple

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array
from statlin.numerics.penalties.quadratic import Quadratic
from statlin.numerics.penalties.working_set import LossAndGradient, WorkingSet
lazy from statlin.numerics.penalties.descent import take_better

MOST_STEPS = 300
MOST_ROUGH_STEPS = 8
ROUNDING = 1e-13
SOFTMAX_ROUNDING = 1e-15  # its loss is the log of a sum near 1, whose error does not shrink with the loss


class Fits(NamedTuple):
    """The fits of a batch on their way to the optima. Each array has an entry or a row for each."""

    lam: Array
    coef: Array
    state: LossAndGradient
    objective: Array  # the loss plus the penalty
    violation: Array  # the worst, of the optimality conditions
    damping: Array  # a factor on the Hessian, which grows while steps are refused
    stalled: Array  # whether the last step failed to halve the violation


class ProximalNewton:
    """Solves batches on a working set. A Hessian that served one batch well is kept for the next."""

    def __init__(self, working: WorkingSet, unit: float) -> None:
        self.working = working
        self.quadratic: Quadratic | None = None
        # A column that is not centred has a gradient with more rounding.
        excess_length = working.data.lengths[working.entries // working.loss.predictors] - 1
        self.rounding = ROUNDING * unit * working.penalty.norms(np.maximum(excess_length, 0))

    def solve(
        self, lams: Array, tolerances: Array, coefs: Array, state: LossAndGradient, guess: Array, rough: bool
    ) -> int:
        """Bring ``coefs`` and their ``state`` to the optima, in place, and give the number of steps.

        The first Hessian is taken at ``guess``. If ``rough``, Hessians have single precision until that proves slow.
        """
        working = self.working
        is_quadratic = self.working.loss.quadratic
        count = len(lams)
        unknown = np.full(count, np.inf)
        fits = Fits(lams, coefs, state, unknown, unknown.copy(), np.ones(count), np.zeros(count, dtype=bool))
        slack = ROUNDING * (state.loss if is_quadratic else state.loss + state.curvature)
        if working.loss.predictors > 1:
            slack += SOFTMAX_ROUNDING
        take_better(working.penalty, self.rounding, fits, np.arange(count), coefs, state, slack)
        # A step need not be solved further than the Hessian is right. Where passes are dear, it is solved well.
        forcing = 0.0 if is_quadratic else 0.1 * min(len(guess) / working.data.rows, 1.0)
        inner_tolerances = (0.95 if is_quadratic else 0.6) * tolerances
        for step in range(MOST_STEPS):
            (unsolved,) = (fits.violation > tolerances).nonzero()
            if not len(unsolved):
                if step > 2 and not is_quadratic:
                    self.quadratic = None
                return step
            rough = rough and step < MOST_ROUGH_STEPS
            slow = unsolved[fits.stalled[unsolved]]
            if self.quadratic is None or (self.quadratic.is_rough and not rough) or (len(slow) and not is_quadratic):
                self.quadratic = working.approximation(coefs[slow[0]] if len(slow) else guess, rough)

            # Most of the change in the Hessian from one lam to another is in its size.
            scale = self.quadratic.curvature / (fits.damping * state.curvature)
            enough = np.maximum(forcing * fits.violation, inner_tolerances) * scale
            trials = coefs.take(unsolved, axis=0)
            gradients = (state.gradient * scale[:, None]).take(unsolved, axis=0)
            self.quadratic.minimise(trials, gradients, (lams * scale)[unsolved], enough[unsolved])
            with np.errstate(over="ignore", invalid="ignore"):  # a step that overflows is no better, and is refused
                new = working.at(trials)
            take_better(working.penalty, self.rounding, fits, unsolved, trials, new, slack)
        raise ConvergenceError(
            f"The penalised fit did not converge at lam = {lams[unsolved[0]]:.3g}. Use a larger lam, or drop "
            "predictors that are nearly copies of others."
        )
