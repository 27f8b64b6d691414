"""Losses of the margin m = ±η, the sign being that of the class."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import ROUNDING
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.loss import Logistic, Loss
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.newton import TOLERANCE, minimise
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.penalties.standardised import standardise

NAMES = ("squared", "hinge", "squared_hinge", "exponential", "logistic")
SMOOTHING = 0.1
SLIGHT = 1e-3  # a smaller lam may leave the objective too flat for Newton's method alone


@dataclass(frozen=True)
class Margin(Loss):
    """One of the five margin losses, for y of 0 or 1. Newton gets the hinge with its corner rounded."""

    name: str

    @property
    def quadratic(self) -> bool:  # type: ignore[override]
        return self.name == "squared"

    @property
    def separable(self) -> bool:  # type: ignore[override]
        return self.name in ("exponential", "logistic")

    def of(self, margin: Array) -> Array:
        """The loss itself."""
        return np.maximum(1 - margin, 0) if self.name == "hinge" else self._derivatives(margin)[0]

    def _derivatives(self, margin: Array) -> tuple[Array, Array, Array]:
        if self.name == "exponential":
            loss = np.exp(-margin)
            return loss, loss, loss
        if self.name == "logistic":
            return Logistic().rowwise(margin, np.ones(1))
        if self.name == "hinge":
            loss, score, curvature = Logistic().rowwise((margin - 1) / SMOOTHING, np.ones(1))
            return loss * SMOOTHING, score, curvature / SMOOTHING
        gap = 1 - margin if self.quadratic else np.maximum(1 - margin, 0)
        return gap**2, 2 * gap, np.where(self.quadratic | (gap > 0), 2.0, 0.0)

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        sign = 2 * y - 1
        loss, score, curvature = self._derivatives(sign * eta)
        return loss, sign * score, curvature

    def first_guess(self, y: Array) -> Array:
        return (2 * y - 1)[None] * (self.name in ("hinge", "logistic"))


def penalised_variances(blocks: Blocks) -> Array:
    """Each column's variance, with divisor n: its share of a penalty on the standardised coefficients.

    The first constant column is the intercept and gets 0. Any other gets more, which keeps it at zero.
    """
    sums, squares = blocks.reduce(lambda b: (b.sums(b.weighted(np.ones((1, len(b)))))[0], b.gram(b.weights).diagonal()))
    squares = squares / blocks.total_weight
    variances = squares - (sums / blocks.total_weight) ** 2
    constant = variances <= ROUNDING * squares + (ROUNDING * blocks.centre) ** 2
    variances[constant] = 1 + blocks.centre[constant] ** 2
    variances[np.flatnonzero(constant & (squares > 0))[:1]] = 0
    return variances


def in_row_space(blocks: Blocks) -> tuple[Blocks, Callable[[Array], Array]]:
    """More columns than rows as fewer that have the same penalty, and the way back from their coefficients."""
    standard = standardise(blocks, Loss()).in_row_space()
    dense, y, shares = (np.hstack([getattr(b, name) for b in standard.blocks]) for name in ("dense", "y", "weights"))
    offsets = [block.offset for block in standard.blocks if block.offset is not None]
    whole = Block(dense, y, shares * blocks.total_weight, np.hstack(offsets) if offsets else None)
    return Blocks.of(whole), standard.restored


def minimise_penalised(problem: Objective, ridge: Array, lam: float) -> Minimum:
    """The minimum of a smooth loss under the penalty ``ridge``, which is in proportion to lam."""
    final = replace(problem, ridge=ridge)
    too_slight = ConvergenceError(f"The fit did not converge, as lam = {lam:g} is too slight. Use a larger lam.")

    def checked(minimum: Minimum) -> Minimum:
        """Under a slight penalty, Newton's last step can carry rows over a corner and lose what it promised."""
        value = final.at(minimum.coef[0]).value
        if not value <= minimum.value * (1 + 1e-10):
            raise too_slight
        return replace(minimum, value=value)

    if lam >= SLIGHT:
        return estimate(final)
    with contextlib.suppress(ConvergenceError):
        return checked(estimate(final))
    if lam < 1e-30:
        raise too_slight
    # On separable rows a slight penalty puts the minimum far out, at the end of a flat valley. Lower it by stages.
    minimum = estimate(replace(problem, ridge=ridge * SLIGHT / lam))
    for stage in np.geomspace(SLIGHT, lam, int(np.log2(SLIGHT / lam)) + 2)[1:]:
        nearer = replace(problem, ridge=ridge * (stage / lam))
        point = nearer.at(minimum.coef[0], hessian=True)
        assert point.hessian is not None
        solution = minimise(nearer, point, point.hessian, tolerance=TOLERANCE * min(1, point.value / nearer.unit(0)))
        minimum = replace(minimum, coef=solution.coef[None], value=solution.value)
    if not solution.converged:
        raise too_slight
    return checked(minimum)
