"""Proximal Newton steps for a batch of neighbouring values of lam, on one working set.

The batch shares a Hessian and each pass over the data. A Hessian that is only roughly right costs steps and never
accuracy, as the optimality conditions are checked with the exact gradient.
"""

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array
from statlin.numerics.penalties.quadratic import Quadratic
from statlin.numerics.penalties.working_set import Evaluation, WorkingSet

MOST_STEPS = 300
ROUNDING = 1e-13


class ProximalNewton:
    """Solves batches on a working set. A Hessian that served one batch well is kept for the next."""

    def __init__(self, working: WorkingSet, unit: float) -> None:
        self.working = working
        self.quadratic: Quadratic | None = None
        # A column that is not centred has a gradient with more rounding.
        excess_length = working.data.lengths[working.entries // working.loss.predictors] - 1
        self.rounding = ROUNDING * unit * working.penalty.norms(np.maximum(excess_length, 0))

    def solve(self, lams: Array, tolerances: Array, coefs: Array, state: Evaluation, guess: Array) -> int:
        """Bring ``coefs`` and their ``state`` to the optima, in place, and give the number of steps.

        The first Hessian is taken at ``guess``.
        """
        from statlin.numerics.penalties.descent import assess

        working, is_quadratic = self.working, self.working.loss.quadratic
        forcing = 0.1 * min(len(guess) / working.data.rows, 1.0)  # where passes are dear, each step is solved well
        penalties, violations = assess(working.penalty, coefs, state.gradient, lams, self.rounding)
        slack = ROUNDING * (state.loss if is_quadratic else state.loss + state.curvature)
        damping = np.ones(len(lams))
        stalled = np.zeros(len(lams), dtype=bool)
        for step in range(MOST_STEPS):
            (unsolved,) = (violations > tolerances).nonzero()
            if not len(unsolved):
                if step > 2 and not is_quadratic:
                    self.quadratic = None
                return step
            slow = unsolved[stalled[unsolved]]
            if len(slow) and not is_quadratic:
                self.quadratic = working.approximation(coefs[slow[0]])
            elif self.quadratic is None:
                self.quadratic = working.approximation(guess)

            # Most of the change in the Hessian from one lam to another is in its size.
            scale = (damping * state.curvature)[unsolved] / self.quadratic.curvature
            enough = 0.95 * tolerances if is_quadratic else np.maximum(forcing * violations, 0.6 * tolerances)
            trial, trial_lams = coefs[unsolved], lams[unsolved]
            gradients = state.gradient[unsolved] / scale[:, None]
            self.quadratic.minimise(trial, gradients, trial_lams / scale, enough[unsolved] / scale)
            with np.errstate(over="ignore", invalid="ignore"):  # a step that overflows is no better, and is refused
                new = working.at(trial)
            new_penalties, new_violations = assess(working.penalty, trial, new.gradient, trial_lams, self.rounding)

            better = new.loss + new_penalties <= (state.loss + penalties + slack)[unsolved]
            stalled[unsolved] = ~better | (new_violations > violations[unsolved] / 2)
            damping[unsolved] = np.maximum(damping[unsolved] * np.where(better, 0.25, 4.0), 1.0)
            accepted = slice(None) if better.all() else better
            moved = unsolved[accepted]
            for held, value in zip(
                (coefs, penalties, violations, *state), (trial, new_penalties, new_violations, *new)
            ):
                held[moved] = value[accepted]
        raise ConvergenceError(
            f"The penalised fit did not converge at lam = {lams[unsolved[0]]:.3g}. Use a larger lam, or drop "
            "predictors that are nearly copies of others."
        )
