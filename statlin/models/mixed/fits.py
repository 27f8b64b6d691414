"""The fits that `mixed` returns."""

from dataclasses import replace
from typing import Any, Self

import pandas as pd

from statlin.errors import check_choice
from statlin.export.equation import Equation
from statlin.fits.predictors import Classifier, Regressor
from statlin.fits.regression import Regression
from statlin.models.mixed import components, report
from statlin.models.mixed.model import MixedModel
from statlin.records import record
from statlin.reports import Part


class MixedFit(Regression):
    """A mixed model. It has all that `Regression` lists, but leverage and what rests on it.

    Predictions, ``augment`` and ``evaluate`` take ``random``. With ``"known"``, the default, a row of a group that the
    fit has seen gets that group's effects, and any other row the average over the effects. ``"average"`` averages for
    every row, and ``"zero"`` sets the effects to zero, as R's ``re.form = NA`` does.

    Attributes
    ----------
    random_cov : dict of DataFrame
        For each grouping factor, the covariance matrix of its effects.
    random_effects : dict of DataFrame
        For each grouping factor, a row for each group: the mode of each effect, and then their standard errors.
    n_groups : dict
    icc : float
        The random effects' share of the variance that the fixed effects leave, on the scale of the linear predictor.
    quadrature : int
        The points that were used: 1 for Laplace's approximation, and None for the gaussian family.
    deviance : float
        Minus twice the log-likelihood.

    Examples
    --------
    >>> fit = sl.mixed("x1 ~ x2 + (1 | y)", train)
    >>> fit.n_groups, round(fit.icc, 2)
    ({'y': 11}, 0.49)
    """

    _model: MixedModel
    _model_class = MixedModel

    @property
    def random_cov(self) -> dict[str, pd.DataFrame]:
        return {
            factor.name: pd.DataFrame(components.random_covariance(self._model, f), factor.effects, factor.effects)
            for f, factor in enumerate(self._model.estimates.factors)
        }

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        factors = self._model.estimates.factors
        return {factor.name: components.random_effects(self._model, f) for f, factor in enumerate(factors)}

    @property
    def n_groups(self) -> dict[str, int]:
        return {factor.name: factor.size for factor in self._model.estimates.factors}

    @property
    def icc(self) -> float:
        return self._model.estimates.figures["measures"]["icc"]

    @property
    def quadrature(self) -> int | None:
        return self._model.estimates.figures["nodes"]

    def variance_components(self, level: float = 0.95, method: str = "wald") -> pd.DataFrame:
        """Each standard deviation and correlation, and ``sigma`` or ``theta``: ``estimate``, ``lower`` and ``upper``.

        Parameters
        ----------
        level : float
        method : {"wald", "profile"}
            Wald's limits are made on the scale of the logarithm or of Fisher's z, and an estimate on the boundary has
            none. The profile's are better where groups are few or a variance is small.

        Examples
        --------
        >>> sl.mixed("x1 ~ x2 + (1 | y)", train).variance_components(method="profile").round(2)
                                  estimate  lower  upper
        group    parameter
        y        sd[(Intercept)]      0.59   0.38   0.91
        Residual sd                   0.60   0.57   0.64
        """
        return components.variance_components(self._model, level, method)

    def variance_tests(self) -> pd.DataFrame:
        """Likelihood-ratio tests of each random slope, and of each intercept that has no slope beside it.

        The p-values allow for the boundary: a variance cannot be below zero.

        Returns
        -------
        DataFrame
            ``df``, the ``deviance`` and ``aic`` without the effect, ``statistic`` and ``p``.

        Examples
        --------
        >>> sl.mixed("x1 ~ x2 + (x2 | y)", train).variance_tests()["df"].to_dict()
        {('y', 'x2'): 2}
        """
        return components.variance_tests(self._model)

    def augment(self, new: Any = None, level: float = 0.95, *, random: str = "known", **options: Any) -> pd.DataFrame:
        """As `Regression.augment`. The interval for a known group allows for the uncertainty of its effects.

        Examples
        --------
        >>> fit = sl.mixed("x1 ~ x2 + (1 | y)", train)
        >>> list(fit.augment({"x2": [2]}, random="average", interval="prediction"))[:4]
        ['x2', 'fitted', 'lower', 'upper']
        """
        return Regression.augment(self._using(random), new, level, **options)

    def evaluate(self, new: Any = None, *, random: str = "known", **options: Any) -> Any:
        """As `Fit.evaluate`. With ``random="average"``, every row is predicted as if its group were new.

        Examples
        --------
        >>> fit = sl.mixed("x1 ~ x2 + (1 | y)", train)
        >>> fit.evaluate(test).mse < fit.evaluate(test, random="average").mse
        True
        """
        return Regression.evaluate(self._using(random), new, **options)

    def equation(self, digits: int = 7, *, random: str = "known") -> Equation:
        """As `Fit.equation`. With ``random="known"`` it lists each group's effects, and holds only for those groups.

        Examples
        --------
        >>> print(sl.mixed("x1 ~ x2 + (1 | y)", train).equation(2, random="zero").code)
        eta = ... * x2
        prediction = eta
        """
        return Regression.equation(self._using(random), digits)

    def to_sql(self, dialect: str = "duckdb", *, random: str = "known") -> Any:
        """As `Fit.to_sql`. With ``random="known"`` a new group gets NULL; ``"average"`` has its prediction.

        Examples
        --------
        >>> '"y"' in sl.mixed("x1 ~ x2 + (1 | y)", train).to_sql(random="average")
        False
        """
        return Regression.to_sql(self._using(random), dialect)

    def _using(self, random: str) -> Self:
        """The same fit, whose predictions treat the random effects in another way."""
        check_choice("random", random, ("known", "average", "zero"))
        if random == self._model.estimates.random:
            return self
        return type(self)(replace(self._model, estimates=replace(self._model.estimates, random=random)))

    def _closing(self) -> list[Part]:
        return report.closing(self._model)


@record("mixed_binomial_fit")
class MixedBinomialFit(MixedFit, Classifier):
    """A mixed model of two classes. It has all that `MixedFit` and `Classifier` list.

    Examples
    --------
    >>> sl.mixed("chd ~ ldl + (1 | age)", heart).event
    1
    """

    def predict(self, new: Any = None, *, random: str = "known", **options: Any) -> pd.Series:
        """The predicted class of each row, as `Classifier.predict` gives it. For ``random``, see `MixedFit`.

        Examples
        --------
        >>> sl.mixed("chd ~ ldl + (1 | age)", heart).predict({"ldl": [3, 12]}, random="average").tolist()
        [0, 1]
        """
        return Classifier.predict(self._using(random), new, **options)

    def predict_proba(self, new: Any = None, *, random: str = "known", **options: Any) -> pd.DataFrame:
        """The probability of each class. For ``random``, see `MixedFit`.

        Examples
        --------
        >>> sl.mixed("chd ~ ldl + (1 | age)", heart).predict_proba({"ldl": [3], "age": [60]}).round(1)
             0    1
        0  0.8  0.2
        """
        return Classifier.predict_proba(self._using(random), new, **options)

    def decision_function(self, new: Any = None, *, random: str = "known", **options: Any) -> pd.Series:
        """The link of the event's probability. For ``random``, see `MixedFit`.

        Examples
        --------
        >>> sl.mixed("chd ~ ldl + (1 | age)", heart).decision_function({"ldl": [3]}, random="zero").round(1).tolist()
        [-1.3]
        """
        return Classifier.decision_function(self._using(random), new, **options)


@record("mixed_glm_fit")
class MixedGlmFit(MixedFit, Regressor):
    """A mixed model of a count or a measurement. It has all that `MixedFit` and `Regressor` list.

    Attributes
    ----------
    sigma : float
        The residual standard deviation of the gaussian family; None for the others.
    theta : float
        Of the negative binomial family, whose variance is μ + μ²/θ; None for the others.

    Examples
    --------
    >>> round(sl.mixed("x1 ~ x2 + (1 | y)", train).sigma, 2)
    0.6
    """

    @property
    def sigma(self) -> float | None:
        return self.dispersion**0.5 if self.quadrature is None else None

    @property
    def theta(self) -> float | None:
        return self._model.estimates.figures["theta"]

    def predict(self, new: Any = None, *, random: str = "known", **options: Any) -> pd.Series:
        """The mean of the response. For ``random``, see `MixedFit`.

        Examples
        --------
        >>> sl.mixed("x1 ~ x2 + (1 | y)", train).predict({"x2": [2, 2], "y": [1, 99]}).round(1).tolist()
        [-4.2, -3.3]
        """
        return Regressor.predict(self._using(random), new, **options)
