"""Minimise a quadratic approximation of the loss, plus the penalty."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import solve
from statlin.numerics.penalties.penalty import Penalty
lazy from statlin.numerics.penalties.descent import descend

FLAT = 1e-30  # the curvature given to a coefficient that has none
MOST_WORK = 4e9  # multiplications in one compiled call, which Ctrl-C cannot stop
JITTER = 1e-11  # the share by which a Hessian's diagonal is raised, as repeated columns make it singular
ROUNDS = 20


class RowHessian(NamedTuple):
    """A Hessian as a sum over rows, each with the curvature diag(own) − shared·sharedᵀ in its linear predictors."""

    dense: Array  # by column and row
    column: Array  # of each coefficient
    predictor: Array  # of each coefficient
    own: Array  # by predictor and row
    shared: Array  # the same; zero if there is one predictor

    def diagonal(self) -> Array:
        """The diagonal of the Hessian."""
        return ((self.own - self.shared**2) @ (self.dense**2).T)[self.predictor, self.column]

    def blocks(self, members: Array) -> Array:
        """The Hessian's block for each row of positions in ``members``."""
        columns, predictor = self.dense[self.column[members]], self.predictor[members]
        blocks = (columns * self.own[predictor]) @ columns.swapaxes(1, 2)
        if len(self.own) == 1:
            return blocks
        tied = columns * self.shared[predictor]
        return blocks * (predictor[:, :, None] == predictor[:, None]) - tied @ tied.swapaxes(1, 2)


class Quadratic:
    """The problem gᵀδ + δᵀHδ/2 + lam·penalty(β + δ), for one Hessian H and any gradient g, β and lam.

    Attributes
    ----------
    curvature : float
        The mean curvature of the rows where H was taken.
    is_rough : bool
        Whether H is in single precision.
    """

    def __init__(self, hessian: Array | RowHessian, penalty: Penalty, curvature: float) -> None:
        numbers = hessian.dense if isinstance(hessian, RowHessian) else hessian
        size = int(penalty.starts[-1])
        self.hessian = hessian
        self.penalty = penalty
        self.curvature = max(curvature, FLAT)
        self.is_rough = numbers.dtype == np.float32
        self.steepness = np.maximum(_steepness(hessian, penalty), FLAT).astype(numbers.dtype)
        self.work = size * numbers.shape[1]  # of a sweep
        self.sweeps = 60 + size // 2  # about the cost of a Newton step

    def minimise(self, coefs: Array, gradients: Array, lams: Array, tolerances: Array) -> None:
        """Move each row of ``coefs`` to within a tolerance of the optimality conditions, in place."""
        origins = coefs.copy()
        solved = self._descend(coefs, gradients, lams, tolerances)
        if isinstance(self.hessian, RowHessian) or all(solved):
            return
        # Coordinate descent finds the zeros. It crawls on correlated columns, so Newton's method finds the rest.
        hessian = np.asarray(self.hessian, dtype=float)
        for k in np.flatnonzero(~solved):
            one = slice(k, k + 1)
            for _ in range(ROUNDS):
                slope = gradients[k] + hessian @ (coefs[k] - origins[k])
                if self.penalty.is_grouped:
                    while _newton_step(hessian, self.penalty, coefs[k], slope, lams[k]):
                        pass
                else:
                    _solve_with_signs(hessian, self.penalty, coefs[k], slope, lams[k])
                if self._descend(coefs[one], slope[None], lams[one], tolerances[one])[0] or self.is_rough:
                    break

    def _descend(self, coefs: Array, gradients: Array, lams: Array, tolerances: Array) -> Array:
        matrix, rows = (None, self.hessian) if isinstance(self.hessian, RowHessian) else (self.hessian, None)
        sweeps = min(self.sweeps, 30 + int(MOST_WORK / self.work / len(lams)))
        return descend(matrix, rows, self.steepness, self.penalty, coefs, gradients, lams, tolerances, sweeps)


def _steepness(hessian: Array | RowHessian, penalty: Penalty) -> Array:
    """For each group, Gershgorin's bound on the eigenvalues of its block of the Hessian."""
    if not penalty.is_grouped:
        return hessian.diagonal()
    sizes, bounds = penalty.sizes, np.empty(len(penalty.l1))
    for size in np.unique(sizes):
        members = penalty.starts[:-1][sizes == size, None] + np.arange(size)
        if isinstance(hessian, RowHessian):
            blocks = hessian.blocks(members)
        else:
            blocks = hessian[members[:, :, None], members[:, None]]
        bounds[sizes == size] = np.abs(blocks).sum(axis=2).max(axis=1)
    return bounds


def _solve_with_signs(hessian: Array, penalty: Penalty, coef: Array, slope: Array, lam: float) -> None:
    """Go to the minimum with the present signs, holding at zero each coefficient that gets there on the way.

    One Cholesky factor serves throughout: to hold coefficient j still, take from the step a multiple of column j of
    the inverse Hessian. ``coef`` and ``slope`` are changed in place.
    """
    free = np.flatnonzero((coef != 0) | (penalty.l1 == 0))
    now, l1, l2 = coef[free], lam * penalty.l1[free], lam * penalty.l2[free]
    inner = hessian[np.ix_(free, free)]
    np.fill_diagonal(inner, inner.diagonal() * (1 + JITTER) + FLAT + l2)
    root, failed = lapack.dpotrf(inner.T, overwrite_a=True)
    if failed or not len(free):
        return
    step = lapack.dpotrs(root, -(slope[free] + l1 * np.sign(now) + l2 * now))[0]
    held = np.empty((0, len(free)))  # the inverse, given what is held, is the whole inverse less heldᵀheld
    while True:
        shortening = np.divide(-step, now, out=np.zeros(len(free)), where=(now != 0) & (l1 > 0))
        first = int(shortening.argmax())
        if shortening[first] <= 1:
            now += step
            break
        now += step / shortening[first]
        now[first] = 0.0
        column = lapack.dpotrs(root, np.arange(len(free)) == first)[0] - held[:, first] @ held
        if column[first] <= 0:  # lost in rounding
            break
        held = np.vstack([held, column / np.sqrt(column[first])])
        step = (step - column * step[first] / column[first]) * (1 - 1 / shortening[first])
        step[(now == 0) & (l1 > 0)] = 0.0
    change = np.zeros(len(coef))
    change[free] = now - coef[free]
    coef[free] = now
    slope += hessian @ change


def _newton_step(hessian: Array, penalty: Penalty, coef: Array, slope: Array, lam: float) -> bool:
    """Step on the groups that are not zero, where the penalty is smooth. True if one reached zero on the way.

    ``coef`` and ``slope`` are changed in place.
    """
    norms = penalty.norms(coef)
    groups = np.flatnonzero((norms > 0) | (penalty.l1 == 0))
    active, free = penalty.restricted(groups)
    rows, now = hessian[free], coef[free]
    lengths = np.where(active.l1 > 0, norms[groups], 1.0)
    # The gradient of l1·‖β‖ is l1·u, and its Hessian l1·(I − uuᵀ)/‖β‖, for the direction u = β/‖β‖.
    direction = now / np.repeat(lengths, active.sizes)
    l1, l2 = lam * np.repeat(active.l1, active.sizes), lam * np.repeat(active.l2, active.sizes)
    inner = rows[:, free]
    np.fill_diagonal(inner, inner.diagonal() * (1 + JITTER) + FLAT + l2)
    for group in np.flatnonzero(active.sizes > 1):
        span = slice(active.starts[group], active.starts[group + 1])
        across = np.eye(active.sizes[group]) - np.outer(direction[span], direction[span])
        inner[span, span] += lam * active.l1[group] / lengths[group] * across
    step = solve(inner, -(slope[free] + l1 * direction + l2 * now))
    if step is None or not len(step):
        return False

    def rise(step: Array) -> float:
        before, after = active.norms(now), active.norms(now + step)
        penalties = active.l1 @ (after - before) + active.l2 @ (after**2 - before**2) / 2
        return float(step @ (slope[free] + (step @ rows)[free] / 2) + lam * penalties)

    shortening = -active.totals(direction * step) / lengths * (active.l1 > 0)  # as a share of each group's length
    first = int(shortening.argmax())
    reaches_zero = bool(shortening[first] > 1)
    if reaches_zero:
        step /= shortening[first]
        span = slice(active.starts[first], active.starts[first + 1])
        to_zero = step.copy()
        to_zero[span] = -now[span]
        reaches_zero = rise(to_zero) <= 0
        step = to_zero if reaches_zero else step
    if not reaches_zero:  # the penalty is not quadratic, so the step may be too long
        shorter = (step / 2**halvings for halvings in range(20))
        step = next((each for each in shorter if rise(each) <= 0), 0 * step)
    coef[free] += step
    slope += step @ rows
    return reaches_zero
