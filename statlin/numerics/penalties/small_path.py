"""A small path with one linear predictor, in one compiled loop. Import this module only when it is needed.

On a few hundred rows, the general solver's time goes in Python's calls. This loop takes plain Newton steps with no
safeguard but the optimality conditions. It stops at the first lam that it cannot solve, and leaves that to the other.
"""

from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.compiled import compiled, inlined
from statlin.numerics.losses.families import Binomial, Gaussian, Poisson
from statlin.numerics.losses.loss import Loss

MOST_MEMBERS = 250  # coefficients in the Hessian
MOST_STEPS = 15
MOST_ROUNDS = 30  # of coordinate descent and an exact solve, in one step
COLUMNS_PER_PASS = 12  # a Hessian costs one pass over the rows for every so many columns
SWEEPS = 3  # of coordinate descent, before an exact solve
LEAST_PIVOT = 1e-10  # a column is held still if the others leave less than this share of its curvature
GAUSSIAN, LOGISTIC, POISSON = range(3)
FAMILIES: dict[Loss, int] = {Gaussian("identity"): GAUSSIAN, Binomial("logit"): LOGISTIC, Poisson("log"): POISSON}
u = np.uint64  # an index that cannot be negative needs no check


class SmallProblem(NamedTuple):
    """The rows, and the weights of each coefficient's penalty."""

    columns: Array
    y: Array
    weights: Array
    offset: Array
    family: int
    l1: Array
    l2: Array


@compiled
def follow_path(
    problem: SmallProblem, lams: Array, tolerances: Array, coefs: Array, first: int, gradient: Array, etas: Array
) -> int:
    """Fill in the rows of ``coefs`` from ``first`` on, and one row of ``etas`` for each. Gives the number solved.

    The earlier rows hold optima. ``gradient`` is that at the last of them, and is kept up to date.
    """
    columns, l1, l2 = problem.columns, problem.l1, problem.l2
    size, rows = columns.shape
    residual, curvature = np.empty(rows), np.empty(rows)
    room = min(size, MOST_MEMBERS)
    hessian, hessian_weights = np.empty((room, room)), np.empty(rows)
    members, is_member, is_likely = np.empty(size, np.uint64), np.zeros(size, np.bool_), np.empty(size, np.bool_)
    active, slope, thresholds, ridges = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    count = formed = passes = 0  # the members, those of them in the Hessian, and the passes since it was formed
    for k in range(first, first + len(etas)):
        coef, lam, tolerance = coefs[k], lams[k], tolerances[k]
        _extrapolate(l1, lams, coefs, k)
        for j in range(size):  # the strong rule
            is_likely[j] = is_member[j] or coef[j] != 0 or abs(gradient[j]) >= (2 * lam - lams[k - 1]) * l1[j]
        for step in range(MOST_STEPS + 1):
            _evaluate(problem, coef, etas[k - first], residual, curvature)
            worst = 0.0
            for likely in (True, False):  # the others are looked at only once the likely ones are right
                for j in range(size if worst <= tolerance else 0):
                    if is_likely[j] == likely:
                        gradient[j] = _dot(columns, j, residual, rows)
                        violation = _violation(coef[j], gradient[j], lam * l1[j], lam * l2[j])
                        worst = max(worst, violation) if violation < np.inf else np.inf
                        if not is_member[j] and (coef[j] != 0 or violation > 0):
                            is_member[j] = is_likely[j] = True
                            members[count] = j
                            count += 1
            if worst <= tolerance:
                break
            if step == MOST_STEPS or worst == np.inf or count > room:
                return k - first
            passes += 1
            is_stale = problem.family != GAUSSIAN and (passes * COLUMNS_PER_PASS >= count or step > 3)
            if is_stale or not formed:
                formed = passes = 0
                for i in range(rows):
                    hessian_weights[i] = curvature[i]
            _extend_hessian(columns, members, formed, count, hessian_weights, hessian)
            formed = count
            scale = hessian_weights.sum() / curvature.sum()  # most of the change in a Hessian is in its size
            for a in range(count):
                j = members[a]
                active[a] = coef[j]
                slope[a] = scale * gradient[j]
                thresholds[a] = scale * lam * l1[j]
                ridges[a] = scale * lam * l2[j]
            enough = max(tolerance / 2, 0.0 if problem.family == GAUSSIAN else worst / 100)
            _minimise(hessian, active[:count], slope, thresholds, ridges, scale * enough)
            for a in range(count):
                coef[members[a]] = active[a]
    return len(etas)


@compiled
def _extrapolate(l1: Array, lams: Array, coefs: Array, k: int) -> None:
    """Guess row k from the two before it: between its corners, the path is close to straight."""
    gap = lams[max(k - 2, 0)] - lams[k - 1]
    ahead = min((lams[k - 1] - lams[k]) / gap, 2.0) if gap > 0 else 0.0
    for j in range(len(l1)):
        guess = coefs[k - 1, j] + ahead * (coefs[k - 1, j] - coefs[max(k - 2, 0), j])
        coefs[k, j] = guess if guess * coefs[k - 1, j] > 0 or l1[j] == 0 else 0.0


@compiled
def _evaluate(problem: SmallProblem, coef: Array, eta: Array, residual: Array, curvature: Array) -> None:
    """From the coefficients, each row's linear predictor, and the first two derivatives of its weighted loss."""
    columns, y, weights = problem.columns, problem.y, problem.weights
    size, rows = columns.shape
    for i in range(rows):
        eta[i] = problem.offset[i]
    for j in range(size):
        value = coef[j]
        if value != 0:
            for i in range(rows):
                eta[i] += value * columns[j, i]
    if problem.family == GAUSSIAN:
        for i in range(rows):
            curvature[i] = weights[i]
            residual[i] = weights[i] * (eta[i] - y[i])
    elif problem.family == LOGISTIC:  # in terms of the smaller of p and 1 − p, so that nothing cancels in the tails
        for i in range(rows):
            curvature[i] = np.exp(-abs(eta[i]))
        for i in range(rows):
            larger = 1 / (1 + curvature[i])
            smaller = curvature[i] * larger
            residual[i] = weights[i] * (smaller - y[i] if eta[i] < 0 else (1 - y[i]) - smaller)
            curvature[i] = weights[i] * smaller * larger
    else:
        for i in range(rows):
            curvature[i] = weights[i] * np.exp(eta[i])
            residual[i] = curvature[i] - weights[i] * y[i]


@compiled
def _extend_hessian(columns: Array, members: Array, first: int, stop: int, weights: Array, hessian: Array) -> None:
    """Fill in the rows and columns of some members."""
    weighted = np.empty(len(weights))
    for a in range(first, stop):
        for i in range(len(weights)):
            weighted[i] = weights[i] * columns[members[a], i]
        for b in range(0, a + 1, 4):  # four at a time, so that the sums overlap; at the edge the last is repeated
            b1, b2, b3 = min(b + 1, a), min(b + 2, a), min(b + 3, a)
            j0, j1, j2, j3 = members[b], members[b1], members[b2], members[b3]
            sum0 = sum1 = sum2 = sum3 = 0.0
            for i in range(len(weights)):
                sum0 += weighted[i] * columns[j0, i]
                sum1 += weighted[i] * columns[j1, i]
                sum2 += weighted[i] * columns[j2, i]
                sum3 += weighted[i] * columns[j3, i]
            hessian[a, b], hessian[a, b1], hessian[a, b2], hessian[a, b3] = sum0, sum1, sum2, sum3
        for b in range(a):
            hessian[b, a] = hessian[a, b]


@compiled
def _minimise(hessian: Array, coef: Array, slope: Array, thresholds: Array, ridges: Array, tolerance: float) -> None:
    """Minimise the quadratic approximation, in place. Coordinate descent finds the zeros, and a solve the rest."""
    for _ in range(MOST_ROUNDS):
        for _ in range(SWEEPS):
            for j in range(len(coef)):
                if hessian[j, j] > 0:
                    alone = hessian[j, j] * coef[j] - slope[j]
                    shrunk = np.copysign(max(abs(alone) - thresholds[j], 0.0), alone)
                    _move(hessian, coef, slope, j, shrunk / (hessian[j, j] + ridges[j]))
            worst = 0.0
            for j in range(len(coef)):
                worst = max(worst, _violation(coef[j], slope[j], thresholds[j], ridges[j]))
            if worst <= tolerance:
                return
        while _solve_with_signs(hessian, coef, slope, thresholds, ridges):
            pass


@compiled
def _solve_with_signs(hessian: Array, coef: Array, slope: Array, thresholds: Array, ridges: Array) -> bool:
    """Go to the minimum with the present signs, by Cholesky's method. True if a coefficient reached zero first."""
    free, count = np.empty(len(coef), np.uint64), 0
    root, step = np.empty((len(coef), len(coef))), np.empty(len(coef))  # the root's diagonal holds reciprocals
    for j in range(len(coef)):
        if coef[j] == 0:
            continue
        row = root[count]
        for b in range(count):
            row[b] = (hessian[j, free[b]] - _dot(root, b, row, b)) * root[b, b]
        pivot = hessian[j, j] + ridges[j] - _dot(root, count, row, count)
        if pivot > LEAST_PIVOT * hessian[j, j]:
            row[count] = 1 / np.sqrt(pivot)
            downhill = -(slope[j] + ridges[j] * coef[j] + np.copysign(thresholds[j], coef[j]))
            step[count] = (downhill - _dot(root, count, step, count)) * row[count]
            free[count] = j
            count += 1
    share, first_zero = 1.0, -1
    for a in range(count - 1, -1, -1):
        step[a] = change = step[a] * root[a, a]
        for b in range(a):
            step[b] -= change * root[u(a), b]
        if thresholds[free[a]] > 0 and -change / coef[free[a]] * share > 1:
            share, first_zero = -coef[free[a]] / change, a
    for a in range(count):
        _move(hessian, coef, slope, np.int64(free[a]), 0.0 if a == first_zero else coef[free[a]] + share * step[a])
    return first_zero >= 0


@inlined
def _move(hessian: Array, coef: Array, slope: Array, j: int, value: float) -> None:
    change = value - coef[j]
    if change != 0:
        coef[j] = value
        for other in range(len(coef)):
            slope[other] += change * hessian[u(j), other]


@inlined
def _dot(matrix: Array, row: int, vector: Array, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += matrix[u(row), i] * vector[i]
    return total


@inlined
def _violation(coef: float, slope: float, threshold: float, ridge: float) -> float:
    """The distance from zero to the objective's subgradient. Negative where a zero has room."""
    return abs(slope) - threshold if coef == 0 else abs(slope + ridge * coef + np.copysign(threshold, coef))
