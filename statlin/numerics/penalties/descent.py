"""Coordinate descent, compiled. Import this module only when it is needed, as Numba is slow to load.

Both loops minimise gᵀδ + δᵀHδ/2 + Σ l1·|β + δ| + Σ l2·(β + δ)²/2, and change β in place. They stop after a sweep
in which no coordinate's slope was further than ``tolerance`` from optimal, and say whether there was one.
"""

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.compiled import compiled

OVERSHOOT = 1.4  # over-relaxation: any factor below 2 still descends, and this one saves sweeps


@compiled
def _move(coef: float, slope: float, curvature: float, l1: float, l2: float) -> float:
    """The change that is best for one coefficient: soft thresholding, then proportional shrinkage."""
    target = curvature * coef - slope
    if abs(target) <= l1:
        return -coef
    return -(slope + l2 * coef + (l1 if target > 0 else -l1)) / (curvature + l2)


@compiled
def _shuffle(order: Array, state: int) -> int:
    """Reorder by Lehmer's generator, and give its next state. A fixed order crawls if all columns are correlated."""
    for i in range(1, len(order)):
        state = state * 48_271 % 2_147_483_647
        j = state * (i + 1) >> 31
        order[i], order[j] = order[j], order[i]
    return state


@compiled
def sweep_gram(hessian: Array, coef: Array, slope: Array, l1: Array, l2: Array, tolerance: float, sweeps: int) -> bool:
    """Descend with H as a matrix. ``slope`` starts as g, and is kept at g + Hδ."""
    order, diagonal, state = np.arange(len(coef)), np.empty(len(coef)), 1
    for j in order:
        diagonal[j] = hessian[j, j]
    for _ in range(sweeps):
        for j in order:
            change = _move(coef[j], slope[j], diagonal[j] / OVERSHOOT, l1[j], l2[j])
            if change != 0:
                coef[j] += change
                for i in range(len(coef)):
                    slope[i] += change * hessian[j, i]
        for j in order:
            if abs(_move(coef[j], slope[j], diagonal[j], l1[j], l2[j])) * (diagonal[j] + l2[j]) > tolerance:
                break
        else:
            return True
        state = _shuffle(order, state)
    return False


@compiled
def sweep_rows(
    dense: Array,
    column: Array,
    predictor: Array,
    own: Array,
    shared: Array,
    diagonal: Array,
    moved: Array,
    coef: Array,
    slope: Array,
    l1: Array,
    l2: Array,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Descend with H as a sum over rows, each with the curvature diag(own) − shared·sharedᵀ in its predictors η.

    ``moved`` starts at zero. It holds the change in each η, and last that in sharedᵀη.
    """
    order, state = np.arange(len(coef)), 1
    for _ in range(sweeps):
        worst = 0.0
        for j in order:
            x, k, now = dense[column[j]], predictor[j], slope[j]
            for i in range(len(x)):
                now += x[i] * (own[k, i] * moved[k, i] - shared[k, i] * moved[len(own), i])
            change = _move(coef[j], now, diagonal[j], l1[j], l2[j])
            if change != 0:
                coef[j] += change
                worst = max(worst, abs(change) * (diagonal[j] + l2[j]))
                for i in range(len(x)):
                    moved[k, i] += change * x[i]
                for i in range(len(x)):
                    moved[len(own), i] += change * x[i] * shared[k, i]
        if worst <= tolerance:
            return True
        state = _shuffle(order, state)
    return False
