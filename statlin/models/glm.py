"""Generalised linear models for counts and measurements."""

from typing import Any, Unpack

import numpy as np

from statlin.core.outcomes import Mean
from statlin.core.recipe import fitter, in_sub_fit
from statlin.design.prepare import RegressionOptions, prepare
from statlin.design.training import Training
from statlin.errors import StatlinError, warn
from statlin.fits.predictors import Regressor
from statlin.fits.regression import Regression
from statlin.inference.regression import RegressionModel
from statlin.inference.standard_errors import Classical, errors_for
from statlin.models.binomial import fit_binomial
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.models.least_squares import LeastSquaresLikelihood
from statlin.numerics.losses.families import Binomial, Family, Gamma, Gaussian, Poisson, family_named
from statlin.numerics.optimisation.minimum import estimate
from statlin.numerics.optimisation.objective import Objective
from statlin.records import record


@record("glm_fit")
class GlmFit(Regression, Regressor):
    """A regression of a count or a measurement. It has all that `Regression` and `Regressor` list.

    Examples
    --------
    >>> round(sl.glm("ldl ~ age", heart, family="gamma", link="log").dispersion, 2)
    0.17
    """


class PoissonLikelihood(FamilyLikelihood):
    """Counts, or rates with their exposure."""

    def announce(self) -> None:
        super().announce()
        design, seen = self.training.design, self.training.summary.response
        is_count = design.roles.weight_kind == "totals" or (seen is not None and not seen.fractional)
        if not is_count and self.errors == Classical() and not in_sub_fit.get():
            warn(
                f"{design.response.name!r} is not a count, so Poisson standard errors do not hold. "
                'Use cov="HC3", or an offset.'
            )


def _check_range(training: Training, family: Family) -> None:
    """Refuse a response that the family cannot have."""
    seen = training.summary.response
    assert seen is not None
    if isinstance(family, Gamma) and seen.low <= 0:
        needs = "above zero"
    elif isinstance(family, Poisson) and (seen.low < 0 or seen.high == 0):
        needs = "of zero or more, and not all zero"
    else:
        return
    name = training.design.response.name
    raise StatlinError(
        f"The {family.name} family needs values {needs}; {name!r} runs from {seen.low:g} to {seen.high:g}."
    )


def _fit_numbers(training: Training, family: Family, cov: str | None) -> GlmFit:
    _check_range(training, family)
    errors = errors_for(training, cov)
    minimum = estimate(Objective(training.blocks(), family))
    kind: type[FamilyLikelihood] = LeastSquaresLikelihood if family.quadratic else FamilyLikelihood
    outcome = Mean(family.link, least=-np.inf if isinstance(family, Gaussian) else 0.0)
    if isinstance(family, Poisson):
        kind, outcome = PoissonLikelihood, Mean(family.link, "rate", least=0.0)
    name = f"{family.name.capitalize()} regression with the {family.link} link"
    return GlmFit(RegressionModel.of(name, kind(training, minimum, outcome, errors, remedies="fewer terms")))


@fitter
def glm(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    link: str | None = None,
    event: Any = None,
    cov: str | None = None,
    **options: Unpack[RegressionOptions],
) -> Any:
    """A generalised linear model.

    Parameters
    ----------
    formula, data, event, cov, **options
        As in `logit`.
    family : {"gaussian", "binomial", "poisson", "gamma"}
    link : str, optional
        The first of each list is the default. Binomial: logit, probit, cloglog. Poisson: log, identity, sqrt.
        Gamma: inverse, log, identity. Gaussian: identity, log, inverse.

    Returns
    -------
    BinomialFit or GlmFit

    Examples
    --------
    >>> sl.glm("chd ~ age", heart, family="binomial", link="probit").coef.round(3).tolist()
    [-2.132, 0.039]
    """
    loss = family_named(family, link)
    if isinstance(loss, Binomial):
        return fit_binomial(prepare(formula, data, "binary", event=event, **options), loss, cov)
    if event is not None:
        raise StatlinError('event= needs family="binomial".')
    training = prepare(formula, data, "counts" if isinstance(loss, Poisson) else "numbers", **options)
    return _fit_numbers(training, loss, cov)
