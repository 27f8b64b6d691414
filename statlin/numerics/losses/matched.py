"""The exact conditional likelihood of matched sets: the chance of the cases seen, given how many there are.

With one case it is a softmax. With k cases, give each member the independent chance pᵢ = expit(ηᵢ + t), for any t.
The likelihood is then the ordinary logistic one over P(S = k), where S is the number of cases. P(S = k) is a discrete
Fourier transform of S's characteristic function, ∏(1 − pᵢ + pᵢ·exp(iω)). With t chosen so that S has a mean near k,
nothing overflows or cancels, and at most about 30 frequencies count, however large the set is.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.loss import FAR, Logistic, Loss

NEGLIGIBLE = 42  # a term below exp(-42) is lost in rounding
SMALL_SET = 16
MOST_PAIRS = 20_000_000


@dataclass(frozen=True, eq=False)
class Sets:
    """The response of a block whose rows are whole sets, one after another. Each set has cases and controls."""

    sizes: Array  # rows in each set
    is_case: Array  # 0 or 1
    copies: Array | None = None  # how many members each row stands for

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def cases(self) -> Array:
        return self.total(self.counted(self.is_case))

    @cached_property
    def case_rows(self) -> Array:
        return np.flatnonzero(self.is_case)

    @cached_property
    def members(self) -> Array:
        return self.sizes if self.copies is None else self.total(self.copies)

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The rows of the case and of the control, for every pair of them within a set."""
        cases, controls = self.case_rows, np.flatnonzero(self.is_case == 0)
        in_set = self.total(1 - self.is_case).astype(np.intp)
        partners, first = self.each(in_set)[cases], self.each(np.cumsum(in_set) - in_set)[cases]
        if partners.sum() > MOST_PAIRS:
            raise ConvergenceError(
                "The fit runs off to infinity, and the sets are too large to find its limit. Merge rare levels, "
                "or give sets of this size a factor of their own in sl.logit."
            )
        places = np.arange(partners.sum()) + np.repeat(first - np.cumsum(partners) + partners, partners)
        return np.repeat(cases, partners), controls[places]

    @cached_property
    def common_size(self) -> int | None:
        """The size of every set, if they have the same small one. NumPy's ``reduceat`` is slow on short runs."""
        is_common = len(self.sizes) and self.sizes.min() == self.sizes.max() <= SMALL_SET
        return int(self.sizes[0]) if is_common else None

    def counted(self, values: Array) -> Array:
        """Values of the rows, times their copies."""
        return values if self.copies is None else values * self.copies

    def total(self, values: Array) -> Array:
        """Sums within each set, along the last axis."""
        if self.common_size is None:
            return np.add.reduceat(values, self.starts, axis=-1)
        return (values.reshape(-1, self.common_size) @ np.ones(self.common_size)).reshape(*values.shape[:-1], -1)

    def largest(self, values: Array) -> Array:
        """The maximum within each set."""
        if self.common_size is None:
            return np.maximum.reduceat(values, self.starts)
        return reduce(np.maximum, values.reshape(-1, self.common_size).T)

    def each(self, values: Array) -> Array:
        """A value of each set, for each of its rows."""
        return np.repeat(values, self.common_size or self.sizes, axis=-1)


class Chances(NamedTuple):
    """Each set's loss, each member's chance of being among the cases, and what the Hessian needs."""

    loss: Array
    chance: Array
    frequency_weights: Array | None = None  # (frequencies, sets), whose real parts sum to 1
    by_frequency: Array | None = None  # (frequencies, rows), whose weighted sum is ``chance``


def chances(eta: Array, sets: Sets) -> Chances:
    """The conditional distribution of the cases, given one linear predictor for each row."""
    if (sets.cases == 1).all():
        shifted = eta - sets.each(sets.largest(eta))
        odds = np.exp(shifted)
        total = sets.total(sets.counted(odds))
        return Chances(np.log(total) - shifted[sets.case_rows], odds / sets.each(total))
    eta = _balanced(eta, sets)
    own_loss, residual, variance = Logistic().rowwise(eta, sets.is_case)
    p = sets.is_case - residual
    angles, weights = _frequencies(sets.total(sets.counted(variance)), sets)
    turned = p * sets.each(np.exp(1j * angles))
    factors = turned + (1 - p)
    characteristic = np.multiply.reduceat(factors if sets.copies is None else factors**sets.copies, sets.starts, axis=1)
    weights = weights * characteristic * np.exp(-1j * angles * sets.cases)
    probability = weights.real.sum(axis=0)
    weights /= probability
    turned /= factors
    chance = (sets.each(weights) * turned).real.sum(axis=0)
    return Chances(sets.total(sets.counted(own_loss)) + np.log(probability), chance, weights, turned)


def _balanced(eta: Array, sets: Sets) -> Array:
    """η + t, with each set's t such that its expected number of cases is within ¼ of the number seen."""
    finite = np.abs(eta) < FAR
    middle = special.logit(sets.cases / sets.members)
    reach = sets.largest(np.abs(eta) * finite) + np.log(4 * sets.members)
    low, high = -reach, reach
    shift = (middle - sets.total(eta * finite) / sets.sizes).clip(low, high)
    for _ in range(200):
        p = special.expit(eta + sets.each(shift))
        excess = sets.total(sets.counted(p)) - sets.cases
        unsettled = np.abs(excess) > 0.25
        if not unsettled.any():
            break
        low, high = np.where(excess < 0, shift, low), np.where(excess > 0, shift, high)
        newton = shift - excess / sets.total(sets.counted(p * (1 - p)))
        shift = np.where(unsettled, np.where((low < newton) & (newton < high), newton, (low + high) / 2), shift)
    return eta + sets.each(shift)


def _frequencies(variance: Array, sets: Sets) -> tuple[Array, Array]:
    """The angles in [0, π) at which each set's transform is taken, and their weights.

    A transform of period N gives P(S = k) + P(S = k ± N) + ..., so N must reach past the ends of S's range, or
    past where Bernstein's inequality leaves nothing. N is odd so that no factor can be zero.
    """
    tail = NEGLIGIBLE / 3 + np.sqrt((NEGLIGIBLE / 3) ** 2 + 2 * NEGLIGIBLE * variance)
    period = np.fmin(np.maximum(sets.cases, sets.members - sets.cases) + 1, tail + 1) // 2 * 2 + 1
    # The characteristic function is at most exp(-variance·(1 − cos ω)).
    widest = np.arccos(1 - NEGLIGIBLE / np.fmax(variance, NEGLIGIBLE / 2))
    last = np.floor(widest * period / (2 * np.pi))
    steps = np.arange(last.max() + 1)[:, None]
    weights = np.where(steps == 0, 1, 2) * (steps <= last) / period  # each stands for its conjugate too
    return 2 * np.pi * steps / period, weights


@dataclass(frozen=True)
class Matched(Loss):
    """The conditional logistic loss. Its y is a `Sets`, whose rows share one weight, and its curvature a `Chances`.

    A set's loss is put on its first row. Its margins are those of each case over each control.
    """

    separable = True

    def rowwise(self, eta: Array, y: Any) -> tuple[Array, Array, Any]:
        conditional = chances(eta[0], y)
        loss = np.zeros_like(eta)
        loss[0, y.starts] = conditional.loss
        return loss, y.counted(y.is_case - conditional.chance)[None], conditional

    def gram(self, block: Block, curvature: Any) -> Array:
        """The covariance of the sum of the cases' rows."""
        sets, columns = block.y, block.full()
        _, chance, weights, by_frequency = curvature
        if weights is None:
            deviations = columns - sets.each(sets.total(columns * sets.counted(chance)))
            return block.with_columns(deviations).gram(block.weighted(sets.counted(chance)))
        set_weights = 1.0 if block.weights is None else block.weights[sets.starts]
        variances = (sets.each(weights) * by_frequency * (1 - by_frequency)).real.sum(axis=0)
        hessian = np.dot(columns * block.weighted(sets.counted(variances)), columns.T)
        for weight, turned in zip(weights, by_frequency):
            deviations = sets.total(columns * sets.counted(turned - chance))
            hessian += np.dot(deviations * (weight * set_weights), deviations.T).real
        return (hessian + hessian.T) / 2

    def first_equations(self, block: Block) -> tuple[Array, Array]:
        """The equations of a Newton step from η = 0, where the cases are a simple random sample of their set."""
        sets, columns = block.y, block.full()
        share = sets.cases / sets.members
        spread = sets.each(share * (1 - share) * sets.members / (sets.members - 1))
        centred = block.with_columns(columns - sets.each(sets.total(sets.counted(columns)) / sets.members))
        working = sets.is_case - sets.each(share) - (0.0 if block.offset is None else spread * block.offset)
        weights = block.weighted(sets.counted(spread))
        return centred.gram(weights), centred.sums(block.weighted(sets.counted(working))[None])[0]

    def margins(self, eta: Array, y: Any) -> Array:
        cases, controls = y.pairs
        return eta[:, cases] - eta[:, controls]

    def residual_sizes(self, eta: Array, y: Any) -> Array:
        return special.expit(-self.margins(eta, y))

    def limit(self, eta: Array, drift: Array, tolerance: float) -> Array:
        return eta  # the margins that the limit leaves finite are not moved

    def _settled(self, y: Sets, apart: Array) -> Array:
        """Which rows are apart from all their partners."""
        settled = np.ones(len(y.is_case), dtype=bool)
        for rows in y.pairs:
            settled[rows[~apart[0]]] = False
        return settled

    def without(self, eta: Array, y: Any, apart: Array) -> tuple[Array, Array, Any]:
        return self.rowwise(np.where(self._settled(y, apart), FAR * (2 * y.is_case - 1), eta), y)

    def plain_curvature(self, y: Any, apart: Array) -> Any:
        """The curvature of one case, drawn evenly from the rows that are not settled."""
        unsettled = 1.0 - self._settled(y, apart)
        return Chances(np.empty(0), unsettled / y.each(np.maximum(y.total(y.counted(unsettled)), 1)))

    def perfect_rows(self, y: Any, apart: Array) -> Array:
        return self._settled(y, apart).sum(keepdims=True)
