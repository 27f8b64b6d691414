"""Generalised linear models for counts and measurements."""

from typing import Any, Unpack

import numpy as np

from statlin.core.outcomes import Mean
from statlin.core.recipe import fitter
from statlin.design.prepare import RegressionOptions, prepare
from statlin.design.training import Training
from statlin.errors import StatlinError, check_choice
from statlin.fits.predictors import Regressor
from statlin.fits.regression import Regression
from statlin.inference.regression import RegressionModel
from statlin.inference.standard_errors import Classical, errors_for
from statlin.models.binomial import fit_binomial
from statlin.models.counts import CountLikelihood, outcome_of_counts
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.models.least_squares import LeastSquaresLikelihood
from statlin.models.negative_binomial import NegativeBinomialLikelihood
from statlin.models.quasi import QuasiCountLikelihood
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.families import Binomial, Family, Gamma, Gaussian, Poisson, family_named
from statlin.numerics.optimisation.objective import Objective
from statlin.records import record
from statlin.reports import Coefficient, Part, StandardError, Text

COUNT_FAMILIES = {"poisson": "Poisson", "quasipoisson": "Quasi-Poisson", "negative_binomial": "Negative binomial"}


@record("glm_fit")
class GlmFit(Regression, Regressor):
    """A regression of a count or a measurement. It has all that `Regression` and `Regressor` list.

    Examples
    --------
    >>> round(sl.glm("ldl ~ age", heart, family="gamma", link="log").dispersion, 2)
    0.17
    """


@record("negative_binomial_fit")
class NegativeBinomialFit(GlmFit):
    """A regression of counts with the variance mean + mean^2 / theta. It has all that `GlmFit` has.

    Attributes
    ----------
    theta, theta_se : float
        Without overdispersion theta is infinite, and the fit is the Poisson's.

    Examples
    --------
    >>> round(sl.glm("round(alcohol) ~ age", heart, family="negative_binomial").theta, 1)
    0.4
    """

    @property
    def theta(self) -> float:
        return self._model.estimates.figures["theta"]

    @property
    def theta_se(self) -> float:
        return self._model.estimates.figures["theta_se"]

    def _closing(self) -> list[Part]:
        theta, se = self.theta, self.theta_se
        if np.isinf(theta):
            return super()._closing()
        error = None if np.isnan(se) else Text(" (standard error {})", StandardError(theta, se))
        line = Text("Theta {}{}; the variance is mean + mean^2 / theta", Coefficient(theta, se), error)
        return [line, *super()._closing()]


def _check_range(training: Training, family: Family, family_name: str) -> None:
    """Refuse a response that the family cannot have."""
    observed = training.summary.response
    assert observed is not None
    if isinstance(family, Gamma) and observed.low <= 0:
        needs = "above zero"
    elif isinstance(family, Poisson) and (observed.low < 0 or observed.high == 0):
        needs = "of zero or more, and not all zero"
    else:
        return
    name = training.design.response.name
    raise StatlinError(
        f"The {family_name} family needs values {needs}; {name!r} runs from {observed.low:g} to {observed.high:g}."
    )


def _fit_counts(training: Training, family: Poisson, name: str, errors: Classical) -> GlmFit:
    outcome = outcome_of_counts(training, family.link)
    title = f"{COUNT_FAMILIES[name]} regression with the {family.link} link"
    if name == "negative_binomial":
        return NegativeBinomialFit(RegressionModel.of(title, NegativeBinomialLikelihood.of(training, outcome, errors)))
    kind = QuasiCountLikelihood if name == "quasipoisson" else CountLikelihood
    minimum = estimate(Objective(training.blocks(), family))
    return GlmFit(RegressionModel.of(title, kind(training, minimum, outcome, errors, remedies="fewer terms")))


def _fit_measurements(training: Training, family: Family, errors: Classical) -> GlmFit:
    minimum = estimate(Objective(training.blocks(), family))
    kind = LeastSquaresLikelihood if family.quadratic else FamilyLikelihood
    outcome = Mean(family.link, least=-np.inf if isinstance(family, Gaussian) else 0.0)
    title = f"{family.name.capitalize()} regression with the {family.link} link"
    return GlmFit(RegressionModel.of(title, kind(training, minimum, outcome, errors)))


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
    family : str
        "gaussian", "gamma", "binomial", "poisson" or "negative_binomial"; or "quasibinomial" or "quasipoisson",
        which estimate a dispersion. The quasi-binomial also takes a proportion without its totals.
    link : str, optional
        The first of each list is the default. Binomial: logit, probit, cloglog, log, identity. Poisson: log,
        identity, sqrt. Negative binomial: log. Gamma: inverse, log, identity. Gaussian: identity, log, inverse.

    Returns
    -------
    BinomialFit, GlmFit or NegativeBinomialFit

    Examples
    --------
    >>> sl.glm("chd ~ age", heart, family="binomial", link="probit").coef.round(3).tolist()
    [-2.132, 0.039]
    """
    name = family.lower() if isinstance(family, str) else family  # R spells one of them Gamma
    check_choice("family", name, ("gaussian", "gamma", "binomial", "quasibinomial", *COUNT_FAMILIES))
    if name == "negative_binomial":
        check_choice("link", "log" if link is None else link, ("log",))
    loss = family_named("poisson" if name in COUNT_FAMILIES else name.removeprefix("quasi"), link)
    eliminate = not loss.bounded and name != "negative_binomial"
    if isinstance(loss, Binomial):
        is_quasi = name == "quasibinomial"
        training = prepare(
            formula, data, "fraction" if is_quasi else "binary", event=event, eliminate=eliminate, **options
        )
        return fit_binomial(training, loss, cov, is_quasi=is_quasi)
    if event is not None:
        raise StatlinError('event= needs family="binomial".')
    training = prepare(
        formula, data, "counts" if isinstance(loss, Poisson) else "numbers", eliminate=eliminate, **options
    )
    _check_range(training, loss, name)
    if isinstance(loss, Poisson):
        return _fit_counts(training, loss, name, errors_for(training, cov))
    return _fit_measurements(training, loss, errors_for(training, cov))
