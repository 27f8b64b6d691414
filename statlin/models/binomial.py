"""Logistic regression, and the binomial model with other links."""

from typing import Any, Unpack

import pandas as pd

from statlin.core.outcomes import Probability
from statlin.core.recipe import fitter
from statlin.design.prepare import RegressionOptions, prepare
from statlin.design.training import Training
from statlin.errors import StatlinError, check_choice
from statlin.fits.predictors import Classifier
from statlin.fits.regression import Regression, pseudo_r2
from statlin.inference.regression import RegressionModel
from statlin.inference.standard_errors import Classical, errors_for
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.models.firth import FirthLikelihood
from statlin.models.quasi import QuasiLikelihood
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.families import Binomial
from statlin.numerics.optimisation.firth import estimate_firth
from statlin.numerics.optimisation.minimum import by_gradient_descent
from statlin.numerics.optimisation.objective import Objective
from statlin.records import record

NAMES = {"logit": "Logistic regression", "probit": "Probit regression", "cloglog": "Complementary log-log regression"}


@record("binomial_fit")
class BinomialFit(Regression, Classifier):
    """A two-class regression. It has all that `Regression` and `Classifier` list.

    Attributes
    ----------
    pseudo_r2 : Series
        ``mcfadden``, ``cox_snell``, ``nagelkerke`` and ``tjur``. A grouped response counts as its single cases.

    Examples
    --------
    >>> round(sl.logit("chd ~ age", heart).deviance, 2)
    525.56
    """

    @property
    def pseudo_r2(self) -> pd.Series:
        return pseudo_r2(self._model)


def fit_binomial(
    training: Training, family: Binomial, cov: str | None, solver: str = "newton", is_quasi: bool = False
) -> BinomialFit:
    """Fit two classes by maximum likelihood, or by quasi-likelihood."""
    errors = errors_for(training, cov)
    objective = Objective(training.blocks(), family)
    minimum = estimate(objective)
    if solver == "gradient" and not (minimum.limit and minimum.limit.complete):
        minimum = by_gradient_descent(minimum, objective.blocks)
    remedies = 'sl.logit(method="firth") or sl.ridge' if errors == Classical() else "sl.ridge"
    kind = QuasiLikelihood if is_quasi else FamilyLikelihood
    likelihood = kind(training, minimum, Probability(family.link), errors, "fewer terms" if is_quasi else remedies)
    name = NAMES.get(family.link, f"Binomial regression with the {family.link} link")
    if is_quasi:
        name = f"Quasi-binomial regression with the {family.link} link"
    return BinomialFit(RegressionModel.of(name, likelihood))


def _fit_firth(training: Training, cov: str | None, solver: str) -> BinomialFit:
    if errors_for(training, cov) != Classical() or solver != "newton":
        raise StatlinError(
            'method="firth" takes neither robust, clustered nor survey standard errors, nor another solver. '
            'With fractional weights, say cov="classical" to treat them as counts.'
        )
    minimum = estimate_firth(Objective(training.blocks(), Binomial("logit")))
    return BinomialFit(RegressionModel.of(NAMES["logit"], FirthLikelihood(training, minimum, Probability())))


@fitter
def logit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    method: str = "mle",
    cov: str | None = None,
    solver: str = "newton",
    **options: Unpack[RegressionOptions],
) -> BinomialFit:
    """Logistic regression.

    Parameters
    ----------
    formula : str
        An R formula. The response has two classes, or is ``cbind(successes, failures)``, or is a proportion
        with its totals as ``weights``.
    data : frame
        pandas, polars, Arrow or Dask.
    event : label, optional
        The class whose odds are modelled. By default the second.
    method : {"mle", "firth"}
        Firth's method reduces small-sample bias, and is finite under separation.
    cov : {"classical", "HC0", "HC1", "HC2", "HC3"}, optional
        Classical by default, HC0 with clusters, and those of the survey design with sampling weights or strata.
    solver : {"newton", "gradient"}
        Gradient descent is for teaching: it reaches the same answer slowly, as ``history`` shows.
    ref : mapping, optional
        From factors to their reference levels.
    subset : str or mask, optional
        The rows to use, as in ``"age > 40"``.
    freq : column, optional
        How many rows each row stands for. A column is a name, a Series or an array.
    weights : column, optional
        The totals of a proportion, the exposure of a rate, or the precision of a measurement.
    sampling_weights, strata : column, optional
        A survey's design. The scale of the weights changes nothing.
    cluster : column, optional
        Rows that are not independent of each other.
    missing : {"drop", "raise"}
    env : mapping, optional
        More names for the formula.

    Examples
    --------
    >>> sl.logit("chd ~ tobacco + ldl + famhist + age", heart).coef.round(3).tolist()
    [-4.204, 0.081, 0.168, 0.924, 0.044]
    """
    check_choice("method", method, ("mle", "firth"))
    check_choice("solver", solver, ("newton", "gradient"))
    eliminate = method == "mle" and solver == "newton"
    training = prepare(formula, data, "binary", event=event, eliminate=eliminate, **options)
    if method == "firth":
        return _fit_firth(training, cov, solver)
    return fit_binomial(training, Binomial("logit"), cov, solver)
