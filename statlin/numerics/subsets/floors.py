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

MOST_GROWTH = 1.5  # beyond this, a pass over the rows pays for itself
SLACK = 1e-3  # for a minimum and a Hessian that are not exact


class Floors:
    """Floors for the neighbours of one model after another."""

    def __init__(self, submodels: Submodels) -> None:
        self.submodels = submodels
        self.decay = _curvature_decay(submodels.objective.loss) if type(submodels) is Submodels else None
        self.measured: Submodel | None = None  # the last model whose rows were measured
        self.longest_move = 0.0  # in that model

    def without(self, parent: Submodel, spans: Sequence[range]) -> Array:
        """For each of some runs of a model's columns, a value that its least loss without them cannot be below."""
        covariance = None if self.decay is None or parent.coef is None else inverse(self.submodels.hessian(parent))
        if covariance is None or self.decay is None:
            return np.full(len(spans), parent.value)
        coef, size = np.ravel(parent.parameters), len(parent.columns)
        starts = parent.columns.searchsorted([span.start for span in spans])
        wald = coef[starts] ** 2 / covariance.diagonal()[starts]
        for k, span in enumerate(spans):
            if len(span) > 1 or len(coef) > size:
                dropped = (np.arange(0, len(coef), size)[:, None] + starts[k] + np.arange(len(span))).ravel()
                wald[k] = coef[dropped] @ np.linalg.solve(covariance[dropped[:, None], dropped], coef[dropped])
        length = np.maximum(np.sqrt(np.maximum(wald, 0)) * (1 - SLACK) - self.decay * SLACK, 0)
        if not self.decay:
            return parent.value + length**2 / 2
        reach = self.decay * self._longest_move(parent, covariance)
        return parent.value + (np.expm1(-reach * length) + reach * length) / reach**2

    def _longest_move(self, parent: Submodel, covariance: Array) -> float:
        """A bound on how far a step of length 1 can move the linear predictors of any row.

        That of a larger model, with the Hessian G, serves once it is multiplied by the root of H⁻¹G's top eigenvalue.
        """
        columns, larger = parent.columns, self.measured
        if larger is not None and set(columns.tolist()) <= set(larger.columns.tolist()):
            hessian = self.submodels.hessian(larger)
            shared = (
                np.arange(0, len(hessian), len(larger.columns))[:, None] + larger.columns.searchsorted(columns)
            ).ravel()
            scale = np.sqrt(hessian.diagonal()[shared])
            growth = (scale * (np.abs(covariance @ hessian[shared[:, None], shared]) @ (1 / scale))).max()  # Gershgorin
            if growth < MOST_GROWTH:
                return self.longest_move * float(np.sqrt(growth))
        blocks, size = self.submodels.objective.blocks, len(columns)
        summed = np.zeros((blocks.width, blocks.width))
        for start in range(0, len(covariance), size):
            summed[columns[:, None], columns] += covariance[start : start + size, start : start + size]
        self.measured = parent
        self.longest_move = float(np.sqrt(blocks.reduce(lambda block: block.quadratic(summed).max(), max)))
        return self.longest_move


def _curvature_decay(loss: Loss) -> float | None:
    """M, for the losses that have one."""
    if isinstance(loss, Softmax):
        return np.sqrt(2)
    if loss in (Binomial("logit"), Poisson("log"), Logistic()):
        return 1.0
    return 0.0 if loss == Gaussian("identity") else None
