"""Generalised linear models, and least squares."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.model import fitter, in_sub_fit
from statlin.design.prepare import WeightedOptions, prepare
from statlin.design.training import Training
from statlin.errors import StatlinError, counted, warn
from statlin.evaluation.predictors import Regressor
from statlin.inference.term_tests import overall_test
from statlin.models.binomial import fit_binomial
from statlin.models.regression import Regression, covariance_kind
from statlin.models.separation import announce_separation
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import Binomial, Family, Gaussian, family_named
from statlin.numerics.optimisation.minimum import estimate
from statlin.numerics.optimisation.objective import Objective
from statlin.reports import Figure, Part, Text, count
from statlin.significance import TestResult, ratio


class GlmFit(Regression, Regressor):
    """A regression of a count or a measurement. It has all that `Regression` and `Regressor` list.

    Where the dispersion is estimated, ``t`` is another name for ``z``, and is referred to Student's t.

    Examples
    --------
    >>> round(sl.glm("ldl ~ age", heart, family="gamma", link="log").dispersion, 2)
    0.17
    """

    remedies = "fewer terms"

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.family.name.capitalize()} regression with the {self.family.link} link"

    @property
    def t(self) -> pd.Series:
        return self.z

    def _scores(self, block: Block) -> Array:
        return self._mean(block)

    def _opening(self) -> str:
        return f"The mean of {self.sample.design.response.name}, in {counted(self.nobs, 'row')}."


class OlsFit(GlmFit):
    """A least-squares fit.

    Attributes
    ----------
    r2, adj_r2, sigma : float
    f_test : TestResult
        Of all the terms at once; None if there are none.

    Examples
    --------
    >>> round(sl.ols("sbp ~ age", heart).r2, 3)
    0.151
    """

    name = "Linear regression"

    @property
    def r2(self) -> float:
        return float(1 - ratio(self.value, self.null_value))

    @property
    def adj_r2(self) -> float:
        return float(1 - ratio(self.dispersion, 2 * ratio(self.null_value, self.df_null)))

    @property
    def sigma(self) -> float:
        return self.dispersion**0.5

    @property
    def f_test(self) -> TestResult | None:
        return overall_test(self)

    def _fit_measures(self) -> dict[str, float]:
        return {"r2": self.r2, "adj_r2": self.adj_r2, "sigma": self.sigma}

    def _closing(self) -> list[Part]:
        test, figures = self.f_test, map(Figure, (self.loglik, self.aic, self.bic))
        return [
            Text(
                "Residual standard error {} on {} df{}",
                self.sigma,
                count(self.df_resid),
                test and Text("; {}", test.words()),
            ),
            Text("R² {}   Adjusted R² {}   Log-likelihood {}   AIC {}   BIC {}", self.r2, self.adj_r2, *figures),
        ]


def _fit(kind: type[GlmFit], sample: Training, family: Family, cov: str | None) -> GlmFit:
    name, seen = sample.design.response.name, sample.summary.response
    assert seen is not None
    if family.power and (seen.low < 0 or (family.name == "gamma" and seen.low == 0) or seen.high == 0):
        needs = "above zero" if family.name == "gamma" else "of zero or more, and not all zero"
        raise StatlinError(
            f"The {family.name} family needs values {needs}; {name!r} runs from {seen.low:g} to {seen.high:g}."
        )
    errors = covariance_kind(sample, cov, least_squares=kind is OlsFit)
    found = estimate(Objective(sample.blocks(), family))
    fit = kind(sample, found.coordinates, found, errors)
    announce_separation(found, sample, fit.remedies)
    if not in_sub_fit.get():
        if family.name == "poisson" and seen.fractional and not fit.is_robust:
            warn(f'{name!r} is not a count, so Poisson standard errors do not hold. Use cov="HC3", or an offset.')
        size = max(abs(seen.low), abs(seen.high))
        if family.quadratic and fit.df_resid > 0 and np.sqrt(found.value / sample.summary.total_weight) <= 1e-15 * size:
            warn(f"The model fits {name!r} perfectly, so its standard errors and tests are rounding error.")
    return fit


@fitter
def glm(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    link: str | None = None,
    event: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    **options: Unpack[WeightedOptions],
) -> Any:
    """A generalised linear model.

    Parameters
    ----------
    formula, data, event, cov, cluster, **options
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
        return fit_binomial(prepare(formula, data, "binary", event=event, cluster=cluster, **options), loss, cov)
    if event is not None:
        raise StatlinError('event= needs family="binomial".')
    return _fit(GlmFit, prepare(formula, data, "numbers", cluster=cluster, **options), loss, cov)


@fitter
def ols(
    formula: str, data: Any, *, cov: str | None = None, cluster: Any = None, **options: Unpack[WeightedOptions]
) -> OlsFit:
    """Ordinary or weighted least squares. The parameters are those of `logit`; clusters default to HC1.

    Examples
    --------
    >>> sl.ols("sbp ~ age", heart).coef.round(2).tolist()
    [114.97, 0.55]
    """
    return _fit(OlsFit, prepare(formula, data, "numbers", cluster=cluster, **options), Gaussian("identity"), cov)  # type: ignore[return-value]
