"""Block coordinate descent, compiled. Import this module only when it is needed, as Numba is slow to load.

The problem is to find the step δ that minimises

    gᵀδ + δᵀHδ/2 + lam · Σ (l1·‖β + δ‖ + l2·‖β + δ‖²/2)

where the sum is over the groups of a `Penalty`. The "slope" is g + Hδ. H is given either as a matrix, or by the rows
that it sums over; the other argument is None.
"""

from typing import Any

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.compiled import compiled
from statlin.numerics.penalties.penalty import Penalty

OVERSHOOT = 1.5  # over-relaxation: any factor below 2 still descends, and this one saves sweeps
SWEEPS_PER_CHECK = 3
u = np.uint64  # an index that cannot be negative needs no check


@compiled
def descend(
    matrix: Any,
    rows: Any,
    steepness: Array,
    penalty: Penalty,
    coefs: Array,
    gradients: Array,
    lams: Array,
    tolerances: Array,
    sweeps: int,
) -> Array:
    """Move each row of ``coefs`` to its minimum, in place, and say which got there within so many sweeps.

    ``steepness`` bounds the eigenvalues of each group's block of H. The problems are neighbours on a path, so each
    starts from the step that the two before it foretell, if that is downhill.
    """
    size = coefs.shape[1]
    solved = np.zeros(len(lams), np.bool_)
    last_step, earlier_step = np.zeros(size), np.zeros(size)
    origin, slope = np.empty(size), np.empty(size, steepness.dtype)
    pull = np.empty((0, 0) if rows is None else (len(rows.own) + 1, rows.own.shape[1]), steepness.dtype)
    for k in range(len(lams)):
        coef, gradient, lam = coefs[k], gradients[k], lams[k]
        for j in range(size):
            origin[j] = coef[j]
            slope[j] = gradient[j]
        pull.fill(0.0)
        if k > 0:
            _extrapolate(penalty, coef, last_step, earlier_step)
            for j in range(size):
                if coef[j] != origin[j]:
                    _move(matrix, rows, slope, pull, j, coef[j] - origin[j])
            rise = lam * (_value(penalty, coef) - _value(penalty, origin))
            for j in range(size):
                if coef[j] != origin[j]:
                    rise += (coef[j] - origin[j]) * (gradient[j] + _slope(rows, slope, pull, gradient, j)) / 2
            if not rise < 0:
                for j in range(size):
                    coef[j] = origin[j]
                    slope[j] = gradient[j]
                pull.fill(0.0)
        solved[k] = _sweep(matrix, rows, steepness, penalty, coef, gradient, slope, pull, lam, tolerances[k], sweeps)
        for j in range(size):
            earlier_step[j] = last_step[j]
            last_step[j] = coef[j] - origin[j]
    return solved


# ``fits`` is a `Fits` and ``new`` a `LossAndGradient`. Numba keeps their classes' names with the compiled code.
@compiled
def take_better(
    penalty: Penalty, rounding: Array, fits: Any, which: Array, trials: Array, new: Any, slack: Array
) -> None:
    """Replace some of the `Fits` by their trial coefficients, evaluated in ``new``, unless the objective rose.

    A violation of the optimality conditions counts only beyond each group's ``rounding``.
    """
    violations = np.empty(len(rounding))
    for trial, k in enumerate(which):
        coef, gradient, lam = trials[trial], new.gradient[trial], fits.lam[k]
        objective = new.loss[trial] + lam * _value(penalty, coef)
        if not objective <= fits.objective[k] + slack[k]:
            fits.damping[k] *= 4
            fits.stalled[k] = True
            continue
        _violations(penalty, coef, gradient, lam, violations)
        worst = 0.0
        for group in range(len(rounding)):
            worst = max(worst, violations[group] - rounding[group])
        fits.damping[k] = max(fits.damping[k] / 4, 1.0)
        fits.stalled[k] = worst > fits.violation[k] / 2
        fits.violation[k] = worst
        fits.objective[k] = objective
        fits.state.loss[k] = new.loss[trial]
        fits.state.curvature[k] = new.curvature[trial]
        for j in range(len(coef)):
            fits.coef[k, j] = coef[j]
            fits.state.gradient[k, j] = gradient[j]


@compiled
def _sweep(
    matrix: Any,
    rows: Any,
    steepness: Array,
    penalty: Penalty,
    coef: Array,
    gradient: Array,
    slope: Array,
    pull: Array,
    lam: float,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Sweep over the groups that are not zero or should not be, until no violation exceeds the tolerance."""
    starts, l1, l2 = penalty
    order, violations, target = np.empty(len(l1), np.uint64), np.empty(len(l1)), np.empty(len(coef))
    random = 1
    for _ in range(0, sweeps, SWEEPS_PER_CHECK):
        if rows is not None:
            for j in range(len(coef)):
                slope[j] = _slope(rows, slope, pull, gradient, j)
        _violations(penalty, coef, slope, lam, violations)
        worst, active = 0.0, 0
        for group in range(len(l1)):
            worst = max(worst, violations[group])
            order[u(active)] = group
            active += violations[group] >= 0
        if worst <= tolerance:
            return True
        for _ in range(SWEEPS_PER_CHECK):
            # Shuffle, by a congruential generator: a fixed order crawls if all the columns are correlated.
            for i in range(1, active):
                random = (random * 1_664_525 + 1_013_904_223) & 0xFFFF_FFFF
                other = u(random * (i + 1) >> 32)
                order[u(i)], order[other] = order[other], order[u(i)]
            for i in range(active):
                group = order[i]
                start, stop = u(starts[group]), u(starts[group + u(1)])
                curvature, threshold = steepness[group] * (1 / OVERSHOOT), lam * l1[group]
                inverse = 1 / (curvature + lam * l2[group])
                if stop == start + u(1):  # soft thresholding, then ridge's proportional shrinkage
                    alone = curvature * coef[start] - _slope(rows, slope, pull, gradient, start)
                    target[start] = np.copysign(max(abs(alone) - threshold, 0.0), alone) * inverse
                else:
                    squares = 0.0
                    for j in range(start, stop):
                        target[j] = curvature * coef[j] - _slope(rows, slope, pull, gradient, j)
                        squares += target[j] ** 2
                    shrinkage = inverse * (1 - threshold / np.sqrt(squares)) if squares > threshold**2 else 0.0
                    for j in range(start, stop):
                        target[j] *= shrinkage
                for j in range(start, stop):
                    if target[j] != coef[j]:
                        _move(matrix, rows, slope, pull, j, target[j] - coef[j])
                        coef[j] = target[j]
    return False


@compiled
def _slope(rows: Any, slope: Array, pull: Array, gradient: Array, j: int) -> float:
    """One element of g + Hδ. With a matrix it is kept up to date; with rows, it follows from their ``pull``."""
    if rows is None:
        return slope[j]
    column, k, total = rows.column[j], rows.predictor[j], pull.dtype.type(0)
    for i in range(pull.shape[1]):
        total += rows.dense[column, i] * pull[k, i]
    for i in range(rows.shared.shape[1] if len(rows.own) > 1 else 0):
        total -= rows.dense[column, i] * rows.shared[k, i] * pull[len(rows.own), i]
    return gradient[j] + total


@compiled
def _move(matrix: Any, rows: Any, slope: Array, pull: Array, j: int, change: float) -> None:
    """Allow for a change in one coefficient. ``pull`` holds own·Δη for each predictor, and last sharedᵀΔη."""
    step = slope.dtype.type(change)
    if matrix is not None:
        for i in range(len(slope)):
            slope[i] += step * matrix[j, i]
    if rows is not None:
        column, k = rows.column[j], rows.predictor[j]
        for i in range(pull.shape[1]):
            pull[k, i] += step * rows.dense[column, i] * rows.own[k, i]
        for i in range(rows.shared.shape[1] if len(rows.own) > 1 else 0):
            pull[len(rows.own), i] += step * rows.dense[column, i] * rows.shared[k, i]


@compiled
def _violations(penalty: Penalty, coef: Array, slope: Array, lam: float, violations: Array) -> None:
    """For each group, the distance from zero to the objective's subgradient. Negative where a zero has room."""
    starts, l1, l2 = penalty
    if len(l1) == len(coef):
        for j in range(len(coef)):
            at_zero = abs(slope[j]) - lam * l1[j]
            elsewhere = abs(slope[j] + lam * (l2[j] * coef[j] + np.copysign(l1[j], coef[j])))
            violations[j] = at_zero if coef[j] == 0 else elsewhere
        return
    for group in range(len(l1)):
        members, length, squares = range(u(starts[group]), u(starts[group + 1])), 0.0, 0.0
        for j in members:
            length += coef[j] ** 2
        shrinkage = lam * (l1[group] / np.sqrt(length) + l2[group]) if length > 0 else 0.0
        for j in members:
            squares += (slope[j] + shrinkage * coef[j]) ** 2
        violations[group] = np.sqrt(squares) - (0.0 if length > 0 else lam * l1[group])


@compiled
def _value(penalty: Penalty, coef: Array) -> float:
    """The penalty, for a lam of 1."""
    starts, l1, l2 = penalty
    total = 0.0
    for group in range(len(l1)):
        squares = 0.0
        for j in range(u(starts[group]), u(starts[group + 1])):
            squares += coef[j] ** 2
        total += l1[group] * np.sqrt(squares) + l2[group] * squares / 2
    return total


@compiled
def _extrapolate(penalty: Penalty, coef: Array, last_step: Array, earlier_step: Array) -> None:
    """Take the step that the last two lead to. A group that would pass through zero stays there."""
    starts, l1, _ = penalty
    for group in range(len(l1)):
        members, agreement = range(u(starts[group]), u(starts[group + 1])), 0.0
        for j in members:
            repeated = coef[j] + last_step[j]
            coef[j] = repeated + (last_step[j] - earlier_step[j])
            agreement += coef[j] * repeated
        if agreement <= 0 and l1[group] > 0:
            for j in members:
                coef[j] = 0.0
