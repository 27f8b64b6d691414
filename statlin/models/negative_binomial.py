"""The negative binomial regression, with its theta estimated too.

The coefficients and theta are orthogonal. So, as in ``MASS::glm.nb``, standard errors and diagnostics are those of the
GLM at the estimated theta. Tests and criteria estimate it again for each model.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from statlin.core.outcomes import Mean
from statlin.design.training import Training
from statlin.errors import StatlinError
from statlin.inference.likelihood import Likelihood
from statlin.inference.standard_errors import Classical
from statlin.models.counts import CountLikelihood, is_weighted_by_exposure
from statlin.numerics.blocks.block import Array
from statlin.numerics.estimate import estimate
from statlin.numerics.linalg import inverse
from statlin.numerics.losses.families import NegativeBinomial, Poisson
from statlin.numerics.losses.overdispersed import FIRST_S, Overdispersed
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.submodels import Submodel, Submodels

AT_THE_LIMIT = 1e-4  # 1 / sqrt(theta) is zero if it is within this many standard errors of it


@dataclass(frozen=True)
class SubmodelsWithTheta(Submodels):
    """Each estimates its own theta, which its rank does not count."""

    first_guess: Array = field(default_factory=lambda: np.zeros(1))

    def fit(self, columns: Array, near: Submodel | None = None, tolerance: float = 1e-9) -> Submodel:
        if near is not None and not len(near.ancillary):
            near = replace(near, ancillary=self.first_guess, hessian=None)
        if near is not None and abs(FIRST_S + near.ancillary[0]) < 1e-3:  # the Poisson limit may be a saddle
            near = None
        fitted = super().fit(columns, near, tolerance)
        return replace(fitted, rank=max(fitted.rank - 1, 0))


@dataclass(eq=False, kw_only=True)
class NegativeBinomialLikelihood(CountLikelihood):
    """``minimum`` is at the estimated theta. Values are those of ``joint``, on one scale for every theta."""

    joint: Minimum

    figures = (*CountLikelihood.figures, "theta", "theta_se")
    is_sum_over_rows = False

    @classmethod
    def of(cls, training: Training, outcome: Mean, errors: Classical) -> NegativeBinomialLikelihood:
        """Estimate the coefficients and theta."""
        if is_weighted_by_exposure(training) and not training.source.is_fold:
            raise StatlinError(
                "The negative binomial needs the counts themselves, and not a rate with weights. "
                "Put the counts on the left of the formula, and add offset(log(exposure))."
            )
        blocks = training.blocks()
        joint = estimate(Objective(blocks, Overdispersed()))
        s = FIRST_S + joint.ancillary[0]
        if s**2 <= AT_THE_LIMIT**2 * joint.covariance[-1, -1]:
            minimum = estimate(Objective(blocks, Poisson("log")))
        elif joint.limit is not None:
            minimum = estimate(Objective(blocks, NegativeBinomial("log", s**-2)))
        else:
            minimum = _at_known_theta(joint, NegativeBinomial("log", s**-2), training)
        return cls(training, minimum, outcome, errors, "fewer terms", joint=joint)

    @property
    def theta(self) -> float:
        return float(self.family.theta) if isinstance(self.family, NegativeBinomial) else np.inf

    @property
    def theta_se(self) -> float:
        """By the delta method from that of 1 / sqrt(theta)."""
        if np.isinf(self.theta) or not self.covariance.trusts_likelihood:
            return np.nan
        return float(2 * self.theta**1.5 * np.sqrt(self.joint.covariance[-1, -1]))

    @property
    def measures(self) -> dict[str, float]:
        return {"theta": self.theta}

    def notes(self) -> list[str]:
        limit = "The counts vary no more than Poisson counts would, so theta is infinite and this is the Poisson fit."
        return [limit if np.isinf(self.theta) else "", *super().notes()]

    @property
    def overdispersion_remedy(self) -> str:
        return 'For standard errors that hold, use update(cov="HC3").'

    @property
    def n_parameters(self) -> int:
        return self.rank + 1

    @property
    def value(self) -> float:
        return self.joint.value

    @cached_property
    def null_value(self) -> float:
        return self.submodels().fit(np.arange(self.null_rank)).value

    @cached_property
    def null_deviance(self) -> float:
        """At this fit's theta, as the deviance is."""
        return CountLikelihood(self.training, self.minimum, self.outcome).null_deviance

    def deviance_at(self, value: float) -> float:
        """This fit's deviance, plus twice the log-likelihood that the other fit loses."""
        return float(2 * (self.minimum.value + value - self.value))

    def loglik_at(self, value: float) -> float:
        return super().loglik_at(self.minimum.value + value - self.value)

    def submodels(self, training: Training | None = None) -> Submodels:
        return SubmodelsWithTheta(
            Objective((training or self.training).blocks(), Overdispersed()), self.joint.ancillary
        )

    def as_submodel_of(self, larger: Likelihood) -> Submodel:
        if not isinstance(larger, NegativeBinomialLikelihood):
            return super().as_submodel_of(larger)
        return Submodel(np.arange(0), self.value, self.rank, None)


def _at_known_theta(joint: Minimum, loss: NegativeBinomial, training: Training) -> Minimum:
    """The coefficients' part of a joint minimum."""
    hessian, free = joint.hessian[:-1, :-1], joint.coordinates.free()
    covariance = inverse(hessian, free)
    assert covariance is not None
    value = Objective(joint.coordinates.blocks(training.blocks()), loss).at(joint.coef[0]).value
    return Minimum(
        loss, joint.coordinates, joint.coef, value, hessian, covariance, joint.metric[:-1, :-1], free, joint.history
    )
