"""Ordinary and weighted least squares."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from statlin.core.outcomes import Mean
from statlin.core.recipe import fitter, in_sub_fit
from statlin.design.prepare import RegressionOptions, prepare
from statlin.errors import warn
from statlin.fits.predictors import Regressor
from statlin.fits.regression import Regression
from statlin.inference.regression import RegressionModel
from statlin.inference.standard_errors import errors_for
from statlin.inference.term_tests import overall_test
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.numerics.blocks.block import Array
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.families import Gaussian
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.submodels import Submodel
from statlin.records import record
from statlin.reports import Figure, Part, Text, count
from statlin.significance import TestResult, as_f_test, ratio


class LeastSquaresLikelihood(FamilyLikelihood):
    """Normal errors about a linear mean. The value is half the residual sum of squares, and tests are F tests."""

    has_parabolic_profile = True

    def announce(self) -> None:
        if self.df_resid > 0 and self.value <= self.perfect_value / 100 and not in_sub_fit.get():
            name = self.training.design.response.name
            warn(f"The model fits {name!r} perfectly, so its standard errors and tests are rounding error.")

    @property
    def measures(self) -> dict[str, float]:
        return {
            "r2": float(1 - ratio(self.value, self.null_value)),
            "adj_r2": float(1 - ratio(self.dispersion, 2 * ratio(self.null_value, self.df_null))),
            "sigma": float(np.sqrt(self.dispersion)),
        }

    def test_of(self, smaller: Submodel, larger: Submodel | None = None, name: str = "") -> TestResult:
        return as_f_test("Overall" if name else "", super().test_of(smaller, larger), self.df_resid)

    def columns_for(self, tests: Sequence[TestResult]) -> dict[str, Array]:
        mean_squares = np.array([test.statistic for test in tests]) * self.dispersion
        return {"sum_sq": mean_squares * [test.df for test in tests], "mean_sq": mean_squares}


@record("least_squares_fit")
class OlsFit(Regression, Regressor):
    """A least-squares fit. It has all that `Regression` and `Regressor` list.

    Attributes
    ----------
    r2, adj_r2 : float
        Without an intercept they are uncentred, as in R: they measure variation about zero.
    sigma : float
        The residual standard error.
    f_test : TestResult
        Of all the terms at once; None if there are none.

    Examples
    --------
    >>> round(sl.ols("sbp ~ age", heart).r2, 3)
    0.151
    """

    @property
    def r2(self) -> float:
        return self._model.estimates.figures["measures"]["r2"]

    @property
    def adj_r2(self) -> float:
        return self._model.estimates.figures["measures"]["adj_r2"]

    @property
    def sigma(self) -> float:
        return self._model.estimates.figures["measures"]["sigma"]

    @property
    def f_test(self) -> TestResult | None:
        return overall_test(self._model)

    def _closing(self) -> list[Part]:
        test = self.f_test
        overall = None if test is None else Text("; {}", test.words())
        name = "R-squared" if self._model.design.layout.intercept else "Uncentred R-squared"
        likelihood = Text("Log-likelihood {}   AIC {}   BIC {}", *map(Figure, (self.loglik, self.aic, self.bic)))
        return [
            Text("Residual standard error {} on {} df{}", self.sigma, count(self.df_resid), overall),
            Text("{} {}   Adjusted {}   {}", name, self.r2, self.adj_r2, likelihood),
        ]


@fitter
def ols(formula: str, data: Any, *, cov: str | None = None, **options: Unpack[RegressionOptions]) -> OlsFit:
    """Ordinary or weighted least squares. The parameters are those of `logit`; clusters default to HC1.

    Examples
    --------
    >>> sl.ols("sbp ~ age", heart).coef.round(2).tolist()
    [114.97, 0.55]
    """
    training = prepare(formula, data, "numbers", eliminate=True, **options)
    errors = errors_for(training, cov, clustered="HC1")
    minimum = estimate(Objective(training.blocks(), Gaussian("identity")))
    return OlsFit(RegressionModel.of("Linear regression", LeastSquaresLikelihood(training, minimum, Mean(), errors)))
