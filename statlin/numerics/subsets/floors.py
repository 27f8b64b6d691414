"""A floor under the loss of a model that lacks some columns, from the Wald statistic of the model that has them.

For the losses here, a row's curvature falls by no more than the factor exp(M‖Δη‖) as its linear predictors move
by Δη. A step of length s, in the norm of the Hessian H, moves no row by more than s·√(max xᵀH⁻¹x). With R for M
times that root, such a step from the minimum raises the loss by at least (exp(−Rs) + Rs − 1) / R², which is s²/2
for a small R. The shortest step that sets some coefficients to zero has s² equal to their Wald statistic.
"""

from collections.abc import Sequence

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import inverse
from statlin.numerics.losses.families import Binomial, Gaussian, Poisson
from statlin.numerics.losses.loss import Logistic, Loss, Softmax
from statlin.numerics.optimisation.submodels import Submodel, Submodels

SLACK = 1e-3  # for a minimum and a Hessian that are not exact


def floors(submodels: Submodels, parent: Submodel, subsets: Sequence[Array]) -> Array:
    """For each of some subsets of a model's columns, a value that its least loss cannot be below."""
    values = np.full(len(subsets), parent.value)
    decay = _curvature_decay(submodels.objective.loss) if type(submodels) is Submodels else None
    if decay is None or parent.coef is None or (covariance := inverse(submodels.hessian(parent))) is None:
        return values
    predictors, size = parent.coef.shape
    reach = decay and decay * _longest_move(submodels, parent.columns, covariance)
    for k, columns in enumerate(subsets):
        is_dropped = np.ones(size, dtype=bool)
        is_dropped[parent.columns.searchsorted(columns)] = False
        dropped = np.flatnonzero(np.tile(is_dropped, predictors))
        coef = parent.coef.ravel()[dropped]
        wald = max(coef @ np.linalg.solve(covariance[dropped[:, None], dropped], coef), 0.0)
        length = max(np.sqrt(wald) * (1 - SLACK) - decay * SLACK, 0.0)
        values[k] += (np.expm1(-reach * length) + reach * length) / reach**2 if reach else length**2 / 2
    return values


def _curvature_decay(loss: Loss) -> float | None:
    """M, for the losses that have one."""
    if isinstance(loss, Softmax):
        return np.sqrt(2)
    if loss in (Binomial("logit"), Poisson("log"), Logistic()):
        return 1.0
    return 0.0 if loss == Gaussian("identity") else None


def _longest_move(submodels: Submodels, columns: Array, covariance: Array) -> float:
    """The most that a step of length 1 can move the linear predictors of a row."""
    blocks, size = submodels.objective.blocks, len(columns)
    summed = np.zeros((blocks.width, blocks.width))
    for start in range(0, len(covariance), size):
        summed[columns[:, None], columns] += covariance[start : start + size, start : start + size]
    return float(np.sqrt(blocks.reduce(lambda block: block.quadratic(summed).max(), max)))
