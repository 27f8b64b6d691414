"""Get more out of each pass over rows that are costly to read.

A pass gives the loss's value, gradient and Hessian at one point. What that quadratic misses nearby is small, so a
sample of the rows estimates it well. Their sum is a far better guide than Newton's step, and needs no further pass.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import eigvalsh

from statlin.numerics.blocks.block import Array
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective, Point

MOST_PARAMETERS = 300  # beyond this, the work on the sample costs as much as a pass
TRUSTED_CHANGE = 3e-5  # in the Hessian; a sample gets a change of this share right to a few per cent of itself


@dataclass(frozen=True)
class Extrapolation(Objective):
    """The loss on all the rows near ``anchor``. The blocks are a sample, with this ``share`` of the weight."""

    anchor: Point = field(kw_only=True)
    sample_at_anchor: Point = field(kw_only=True)
    share: float = field(kw_only=True)

    def at(self, coef: Array, hessian: bool = False) -> Point:
        anchor = self.anchor
        before = self.sample_at_anchor
        share = self.share
        sample, move = super().at(coef, hessian=True), coef - anchor.coef
        # The loss is the sample's, scaled up, plus the quadratic by which that falls short at the anchor.
        missed_gradient = anchor.gradient - before.gradient / share
        assert anchor.hessian is not None and before.hessian is not None and sample.hessian is not None
        missed_hessian = anchor.hessian - before.hessian / share
        value = (
            anchor.value + (sample.value - before.value) / share + move @ (missed_gradient + missed_hessian @ move / 2)
        )
        gradient = sample.gradient / share + missed_gradient + missed_hessian @ move
        return Point(coef, value, gradient, sample.hessian / share + missed_hessian)


def approach(objective: Objective, sample: Objective, share: float, point: Point) -> Point:
    """From a point near the minimum, one that is usually at it, for one more pass."""
    if objective.loss.bounded or objective.size > MOST_PARAMETERS or not isinstance(point.hessian, np.ndarray):
        return point
    for is_last in (False, True):
        assert point.hessian is not None
        before = sample.at(point.coef, hessian=True)
        nearby = Extrapolation(
            sample.blocks, sample.loss, sample.ridge, anchor=point, sample_at_anchor=before, share=share
        )
        steps = minimise(nearby, point, point.hessian, steps=8)
        if not steps.converged or steps.point.hessian is None:
            break
        if _relative_change(point.hessian, steps.point.hessian) <= TRUSTED_CHANGE:
            return steps.point
        if is_last or not (trial := objective.at(steps.coef, hessian=True)).value <= point.value:
            break
        point = trial
    return point


def _relative_change(before: Array, after: Array) -> float:
    """The most that the curvature changes in any direction, as a share of what it was."""
    try:
        return float(np.abs(eigvalsh(after - before, before)).max())
    except np.linalg.LinAlgError:
        return np.inf
