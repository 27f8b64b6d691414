"""A small path with one linear predictor, in one compiled loop. Import this module only when it is needed.

On a few hundred rows, the general solver's time goes in Python's calls. This loop takes plain Newton steps with no
safeguard but the optimality conditions. It stops at the first lam that it cannot solve, and leaves that to the other.
"""

from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.compiled import compiled
from statlin.numerics.losses.families import Binomial, Gaussian, Poisson

MOST_STEPS = 12
MOST_SWEEPS = 300
COLUMNS_PER_PASS = 10  # a Hessian costs one pass over the rows for every so many columns
GAUSSIAN, LOGISTIC, POISSON = range(3)
FAMILIES: dict[object, int] = {Gaussian("identity"): GAUSSIAN, Binomial("logit"): LOGISTIC, Poisson("log"): POISSON}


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
def follow_path(problem: SmallProblem, lams: Array, tolerances: Array, coefs: Array, etas: Array) -> int:
    """Fill in the rows of ``coefs`` after the first, which is the optimum at ``lams[0]``, and those of ``etas``.

    Gives the number of rows that then hold an optimum.
    """
    size, rows = problem.columns.shape
    gradient, hessian, curvature = np.empty(size), np.empty((size, size)), np.empty(rows)
    passes = size  # since the Hessian was formed
    for k in range(1, len(lams)):
        coef, lam = coefs[k], lams[k]
        gap = lams[max(k - 2, 0)] - lams[k - 1]
        ahead = min((lams[k - 1] - lam) / gap, 2.0) if gap > 0 else 0.0
        for j in range(size):  # between its corners, the path is close to straight
            guess = coefs[k - 1, j] + ahead * (coefs[k - 1, j] - coefs[max(k - 2, 0), j])
            coef[j] = guess if guess * coefs[k - 1, j] > 0 or problem.l1[j] == 0 else 0.0
        for step in range(MOST_STEPS + 1):
            _evaluate(problem, coef, etas[k], gradient, curvature)
            if _is_optimal(problem, coef, gradient, lam, tolerances[k]):
                break
            passes += 1
            if passes * COLUMNS_PER_PASS >= size or step > 2:
                _form_hessian(problem.columns, curvature, hessian)
                passes = 0
            if step == MOST_STEPS or not _descend(problem, hessian, coef, gradient, lam, tolerances[k] / 4):
                return k
    return len(lams)


@compiled
def _evaluate(problem: SmallProblem, coef: Array, eta: Array, gradient: Array, curvature: Array) -> None:
    """From the coefficients, the linear predictor, the gradient of the loss, and each row's weighted curvature."""
    columns, y, weights = problem.columns, problem.y, problem.weights
    size, rows = columns.shape
    for i in range(rows):
        eta[i] = problem.offset[i]
    for j in range(size):
        if coef[j] != 0:
            for i in range(rows):
                eta[i] += coef[j] * columns[j, i]
    residual = np.empty(rows)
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
    for j in range(size):
        total = 0.0
        for i in range(rows):
            total += columns[j, i] * residual[i]
        gradient[j] = total


@compiled
def _form_hessian(columns: Array, curvature: Array, hessian: Array) -> None:
    for a in range(len(columns)):
        for b in range(a + 1):
            total = 0.0
            for i in range(len(curvature)):
                total += columns[a, i] * columns[b, i] * curvature[i]
            hessian[a, b] = hessian[b, a] = total


@compiled
def _descend(problem: SmallProblem, hessian: Array, coef: Array, slope: Array, lam: float, tolerance: float) -> bool:
    """Coordinate descent on the quadratic approximation, in place. Says whether it got there."""
    for _ in range(MOST_SWEEPS):
        for j in range(len(coef)):
            if hessian[j, j] > 0:
                alone = hessian[j, j] * coef[j] - slope[j]
                shrunk = np.copysign(max(abs(alone) - lam * problem.l1[j], 0.0), alone)
                change = shrunk / (hessian[j, j] + lam * problem.l2[j]) - coef[j]
                coef[j] = coef[j] + change if shrunk else 0.0
                for other in range(len(coef)):
                    slope[other] += change * hessian[j, other]
        if _is_optimal(problem, coef, slope, lam, tolerance):
            return True
    return False


@compiled
def _is_optimal(problem: SmallProblem, coef: Array, slope: Array, lam: float, tolerance: float) -> bool:
    for j in range(len(coef)):
        if coef[j] == 0:
            violation = abs(slope[j]) - lam * problem.l1[j]
        else:
            violation = abs(slope[j] + lam * (problem.l2[j] * coef[j] + np.copysign(problem.l1[j], coef[j])))
        if not violation <= tolerance:
            return False
    return True
