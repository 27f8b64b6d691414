"""The methods of every regression. Each is written out in `statlin.inference`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError
from statlin.fits.fit import Fit
from statlin.fits.predictors import fitted_means
from statlin.fits.regression_report import deviance_lines, regression_report
from statlin.inference import contrasts, diagnostics, intervals, marginal_effects, predictions, term_tests, wald
from statlin.inference.check import Check, check
from statlin.inference.interpretation import Sentences, interpret
from statlin.inference.regression import RegressionModel
from statlin.inference.trend import trend_test
from statlin.reports import Part, Report
from statlin.significance import TestResult, ratio


def _figure(name: str) -> Any:
    """One figure of the fit, as an attribute."""
    return property(lambda self: self._model.estimates.figures[name])


class Regression(Fit):
    """A regression, with standard errors and tests.

    Attributes
    ----------
    coef, se, z, p : Series
        For a multinomial, frames with a column for each class but the base.
    t : Series
        Another name for ``z``. It is referred to Student's t with a dispersion, clusters or a survey design.
    vcov : DataFrame
    fitted : Series
        The mean: for two classes the event's probability, and for more a column for each class.
    loglik, deviance, null_deviance, aic, bic, dispersion : float
    df_resid, df_null, n_parameters : int
        ``n_parameters`` counts an estimated dispersion, as the AIC does.
    history : Series
        The deviance at each iteration.
    separated : Index
        The columns with no finite estimate.
    steps : DataFrame
        The path that `step` took to this fit; None for any other fit.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).coef.round(3).to_dict()
    {'(Intercept)': -3.522, 'age': 0.064}
    """

    _model: RegressionModel
    _model_class = RegressionModel

    loglik: float = _figure("loglik")
    deviance: float = _figure("deviance")
    null_deviance: float = _figure("null_deviance")
    aic: float = _figure("aic")
    bic: float = _figure("bic")
    dispersion: float = _figure("dispersion")
    df_resid: float = _figure("df_resid")
    df_null: float = _figure("df_null")
    n_parameters: int = _figure("n_parameters")

    @property
    def coef(self) -> Any:
        return self._model.by_coefficient(self._model.estimates.coefficients)

    @property
    def se(self) -> Any:
        return self._model.by_coefficient(self._model.estimates.coefficient_errors())

    @property
    def z(self) -> Any:
        estimates = self._model.estimates
        return self._model.by_coefficient(ratio(estimates.coefficients, estimates.coefficient_errors()))

    t = z

    @property
    def p(self) -> Any:
        return self._model.by_coefficient(intervals.infer_coefficients(self._model, None)["p"])

    @property
    def vcov(self) -> pd.DataFrame:
        return intervals.vcov(self._model)

    @property
    def fitted(self) -> Any:
        return fitted_means(self._model)

    @property
    def history(self) -> pd.Series:
        return pd.Series(np.array(self._model.estimates.figures["history"]), name="deviance").rename_axis("iteration")

    @property
    def separated(self) -> pd.Index:
        reported = self._model.reported
        return self._model.design.layout.index[reported][self._model.estimates.separated[reported]]

    @property
    def steps(self) -> pd.DataFrame | None:
        choice = self._model.choice
        return None if choice is None or choice.steps is None else pd.DataFrame(choice.steps).rename_axis("step")

    # Coefficients.

    def tidy(self, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """A row for each coefficient, as R's broom gives.

        The columns are ``term``, ``estimate``, ``std_error``, ``statistic``, ``p_value``, ``conf_low`` and
        ``conf_high``, after ``class`` for a multinomial. The parameters are those of ``confint``.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).tidy()["term"].tolist()
        ['(Intercept)', 'age']
        """
        return intervals.tidy(self._model, level, method)

    def glance(self) -> pd.DataFrame:
        """The fit in one row, as R's broom gives it.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).glance()[["deviance", "nobs"]].round(1)
           deviance  nobs
        0     525.6   462
        """
        names = ["null_deviance", "df_null", "loglik", "aic", "bic", "deviance", "df_resid", "nobs", "n_dropped"]
        return pd.DataFrame([{name: getattr(self, name) for name in names} | self._model.estimates.figures["measures"]])

    def confint(self, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """Confidence intervals for the coefficients: ``lower`` and ``upper``.

        Parameters
        ----------
        level : float
        method : {"wald", "profile"}
            Wald's by default, and the penalised profile for a Firth fit. Under separation a profile interval
            is open on one side.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).confint(method="profile").loc["age"].round(3).tolist()
        [0.048, 0.081]
        """
        return intervals.confint(self._model, level, method)

    # Effects.

    def odds_ratios(
        self, per: Mapping[str, Any] | None = None, level: float = 0.95, method: str | None = None
    ) -> pd.DataFrame:
        """Odds ratios by variable: ``odds_ratio``, ``lower``, ``upper`` and ``p``.

        A number that enters as itself gets one unit, and a factor a row for each level against its reference.
        A number inside a transform gets its upper against its lower quartile. A variable in an interaction gets a
        row for each level of its partner, or at the partner's median.

        Parameters
        ----------
        per : mapping, optional
            For a variable, another number of units (from its median), or a pair of values (from, to).
        level : float
        method : {"wald", "profile"}

        Examples
        --------
        >>> sl.logit("chd ~ age + famhist", heart).odds_ratios(per={"age": 10}).round(2)
                          odds_ratio  lower  upper    p
        age                     1.82   1.53   2.16  0.0
        famhist[Present]        2.54   1.67   3.89  0.0
        """
        name = self._model.estimates.outcome.ratio_name
        if name != "odds ratio":
            instead = f"ratios() for its {name}s" if name else "contrast or marginal_effects"
            raise StatlinError(
                f"Only the logit link gives odds ratios. For this model ({self._model.name}), use {instead}."
            )
        return self.ratios(per, level, method)

    def ratios(
        self, per: Mapping[str, Any] | None = None, level: float = 0.95, method: str | None = None
    ) -> pd.DataFrame:
        """Exponentiated effects by variable. The parameters are those of ``odds_ratios``.

        The first column is ``odds_ratio`` for the logit link and ``hazard_ratio`` for the cloglog. For the log link
        it is ``rate_ratio``, ``risk_ratio`` or ``mean_ratio``, as the response is a count, an event or a measurement.

        Examples
        --------
        >>> list(sl.glm("ldl ~ age", heart, family="gamma", link="log").ratios())
        ['mean_ratio', 'lower', 'upper', 'p']
        """
        return contrasts.ratios(self._model, per, level, method)

    def interpret(
        self,
        per: Mapping[str, Any] | None = None,
        level: float = 0.95,
        method: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
    ) -> Sentences:
        """The odds ratios, or whichever effects the link gives, as sentences. They claim no cause.

        ``labels`` has other words for variables and levels, as in ``sl.odds_table``. The other parameters are those
        of ``odds_ratios``.

        Examples
        --------
        >>> print(sl.logit("chd ~ age", heart).interpret(per={"age": 10}))
        These are associations, not causes.
        For each 10 units more of age, the odds of chd = 1 are 89.9% higher (odds ratio 1.899, 95% CI 1.606 to 2.244).
        """
        return interpret(self._model, per, level, method, labels)

    def contrast(
        self, first: Mapping[str, Any], second: Mapping[str, Any], level: float = 0.95, method: str | None = None
    ) -> Any:
        """The linear predictor at one set of values, less that at another.

        Parameters
        ----------
        first, second : mapping
            From variables to values. Any other variable is at its median or reference level.
        level : float
        method : {"wald", "profile"}

        Returns
        -------
        Series, or for a multinomial a frame with a row for each class
            ``estimate``, ``se``, ``z``, ``p``, ``odds_ratio`` (or whichever ratio the link gives), and ``lower``
            and ``upper`` for that ratio. If the link gives none, they are for the estimate.

        Examples
        --------
        >>> round(float(sl.logit("chd ~ ns(age, 3)", heart).contrast({"age": 60}, {"age": 40})["odds_ratio"]), 1)
        2.5
        """
        return contrasts.contrast(self._model, first, second, level, method)

    def pairwise(self, factor: str, adjust: str = "holm", level: float = 0.95) -> pd.DataFrame:
        """Each later level of a factor against each earlier one, with the columns of ``contrast``.

        In an interaction, the differences are averaged over the partner's levels, or taken at its median.

        Parameters
        ----------
        factor : str
        adjust : {"holm", "bonferroni", "fdr", "none"}
            How ``p`` allows for the number of pairs. The intervals are for one pair each.
        level : float

        Examples
        --------
        >>> sl.logit("chd ~ cut(age, c(0, 30, 50, 70))", heart).pairwise("age")["odds_ratio"].round(1).tolist()
        [5.6, 15.8, 2.8]
        """
        return contrasts.pairwise(self._model, factor, adjust, level)

    def marginal_effects(
        self, level: float = 0.95, *, by: str | None = None, scale: str = "difference"
    ) -> pd.DataFrame:
        """The average change in the mean, by variable, through every term that the variable enters.

        A number gets its average slope, and a factor the average difference of each level from the reference.
        Standard errors are by the delta method. With more than two classes there are rows for every class.

        Parameters
        ----------
        level : float
        by : str, optional
            A column, in each of whose groups the average is taken.
        scale : {"difference", "ratio"}
            A ratio is that of the mean predictions, such as a risk ratio; for a number, one unit apart.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``z``, ``p``, ``lower`` and ``upper``.

        Examples
        --------
        >>> sl.logit("chd ~ age * famhist", heart).marginal_effects()["estimate"].round(3).to_dict()
        {'age': 0.011, 'famhist[Present]': 0.18}
        """
        return marginal_effects.marginal_effects(self._model, level, by, scale)

    def marginal_means(
        self,
        variable: str | None = None,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Adjusted means or risks: the mean prediction with every row set to each level of a variable.

        Parameters
        ----------
        variable : str, optional
            Without one, the rows stay as they are.
        by : str, optional
            A column, in each of whose groups the average is taken.
        at : mapping, optional
            A value for every row, for some other variables; and for ``variable``, the values to try.
        level : float

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper``.

        Examples
        --------
        >>> sl.logit("chd ~ age + famhist", heart).marginal_means("famhist")["estimate"].round(2).to_dict()
        {'Absent': 0.26, 'Present': 0.45}
        """
        return marginal_effects.marginal_means(self._model, variable, by, at, level)

    def augment(
        self, new: Any = None, level: float = 0.95, *, interval: str = "confidence", unseen: str = "raise"
    ) -> pd.DataFrame:
        """The data with the ``fitted`` mean and the ``lower`` and ``upper`` ends of an interval.

        New rows also get ``outside``, which is True if a predictor is beyond its training range or has a new level.
        With more than two classes each has those three, as in ``fitted[a]``. A column of the data that has one of
        these names is kept, with "_data" added to its name.

        Parameters
        ----------
        new : frame, optional
            By default the training rows.
        level : float
        interval : {"confidence", "prediction"}
            For the mean, or with least squares for a new response.
        unseen : {"raise", "nan"}
            As in ``predict``.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).augment({"age": [50]})[["fitted", "lower", "upper"]].round(2)
           fitted  lower  upper
        0    0.42   0.37   0.47
        """
        return predictions.augment(self._model, new, level, interval, unseen)

    # Tests.

    def drop1(self, test: str | None = None) -> pd.DataFrame:
        """Test each term that can be dropped without breaking marginality.

        Parameters
        ----------
        test : {"lr", "wald"}
            The likelihood ratio (F, for least squares), or Wald's test, which holds with robust errors too.
            The default is the first, and for a survey or a pooled fit the second.

        Returns
        -------
        DataFrame
            ``df``, the ``deviance`` and ``aic`` without the term, ``statistic`` and ``p``. Least squares adds
            ``sum_sq`` and ``mean_sq``. Wald's test has only ``df``, ``statistic`` and ``p``.

        Examples
        --------
        >>> sl.logit("chd ~ ldl + age * famhist", heart).drop1().index.tolist()
        ['ldl', 'age:famhist']
        """
        return term_tests.drop1(self._model, test)

    def add1(self, scope: str, test: str | None = None) -> pd.DataFrame:
        """Test each term of a scope that can be added without breaking marginality.

        Parameters
        ----------
        scope : str
            A formula with the terms to try. Only rows that are complete for them all are used.
        test : {"lr", "wald"}
            As in ``drop1``, whose columns the table has, with the ``deviance`` and ``aic`` once the term is in.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).add1(". ~ . + ldl * famhist")["statistic"].round(1).to_dict()
        {'ldl': 13.1, 'famhist': 18.9}
        """
        return term_tests.add1(self._model, scope, test)

    def anova(self) -> pd.DataFrame:
        """Test each term given those before it, as R's ``anova`` does.

        Returns
        -------
        DataFrame
            The columns of ``drop1``, with the ``deviance`` and ``aic`` once the term is in.

        Examples
        --------
        >>> sl.logit("chd ~ age + ldl", heart).anova()["statistic"].round(1).tolist()
        [70.5, 13.1]
        """
        return term_tests.anova(self._model)

    def trend_test(self, factor: str, scores: Mapping[Any, float] | None = None) -> TestResult:
        """Wald's test for a linear trend in the effects of an ordered factor's levels.

        With equal steps it is the test of the ``.L`` coefficient that R gives an ordered factor.

        Parameters
        ----------
        factor : str
        scores : mapping, optional
            A number for each level. By default levels that are numbers score themselves, and those of an ordered
            categorical or a ``cut`` score 1, 2, 3 and so on.

        Examples
        --------
        >>> sl.logit("chd ~ cut(age, c(0, 30, 50, 70))", heart).trend_test("age").p < 0.001
        True
        """
        return trend_test(self._model, factor, scores)

    def wald_test(self, hypothesis: str | Sequence[str]) -> TestResult:
        """Wald's test of linear hypotheses on the coefficients: chi-squared, or F where intervals use Student's t.

        Parameters
        ----------
        hypothesis : str or list of str
            Equations such as ``"tobacco = ldl"`` or ``"2 * age - sbp = 0.1"``, tested together; commas may
            separate them. The name of a term sets all its coefficients to zero. For a multinomial, an equation
            holds for every class, and ``"class:name"`` picks one class's coefficient.

        Examples
        --------
        >>> sl.logit("chd ~ ns(age, 3) + ldl", heart).wald_test("ns(age, 3)").df
        3
        """
        return wald.wald_test(self._model, hypothesis)

    # Diagnostics.

    def check(self) -> Check:
        """Look for what needs attention: separation, too few events, collinearity, curvature, influence and more.

        Examples
        --------
        >>> "Collinearity" in sl.logit("chd ~ sbp + I(sbp + ldl / 9)", heart).check().table.query("attention").index
        True
        """
        return check(self._model)

    def residuals(self, kind: str = "deviance", seed: int = 0) -> Any:
        """A residual for each row; with counts, that of one copy of it.

        Parameters
        ----------
        kind : {"deviance", "pearson", "response", "studentized", "quantile"}
            Randomised quantile residuals are standard normal if the model is right. With more than two classes
            there is a column for each of Pearson and response residuals, and neither of the last two kinds.
        seed : int
            For the quantile residuals of a discrete response.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).residuals("pearson").head(2).round(2).tolist()
        [1.1, 0.77]
        """
        return diagnostics.residuals(self._model, kind, seed)

    def influence(self, dfbetas: bool = True) -> pd.DataFrame:
        """How much each row sways the fit: ``leverage``, ``cooks_distance``, ``std_residual`` and DFBETAs.

        Parameters
        ----------
        dfbetas : bool
            Whether to add a column such as ``dfbetas[age]`` for each coefficient.

        Examples
        --------
        >>> list(sl.logit("chd ~ age", heart).influence())
        ['leverage', 'cooks_distance', 'std_residual', 'dfbetas[(Intercept)]', 'dfbetas[age]']
        """
        return diagnostics.influence(self._model, dfbetas)

    def vif(self) -> pd.DataFrame:
        """Generalised variance inflation factors by term, as ``car::vif`` gives them.

        Returns
        -------
        DataFrame
            ``gvif``, ``df``, and ``adjusted``: gvif to the power 1 / (2 df), by which a standard error grows.

        Examples
        --------
        >>> sl.logit("chd ~ adiposity + obesity", heart).vif()["gvif"].round(1).tolist()
        [2.3, 2.3]
        """
        return diagnostics.vif(self._model)

    def _new_report(self) -> Report:
        return regression_report(self._model, self._closing())

    def _closing(self) -> list[Part]:
        """What the report shows under the coefficients."""
        return deviance_lines(self._model)


def pseudo_r2(model: RegressionModel) -> pd.Series:
    """The measures of fit of a model of classes."""
    figures = model.estimates.figures
    measures = {name: figures["measures"].get(name, np.nan) for name in ("mcfadden", "cox_snell", "nagelkerke")}
    return pd.Series({**measures, "tjur": figures["tjur"]})
