"""What all fits by likelihood share: the methods of inference, and the report."""

from typing import Any

import numpy as np
import pandas as pd

from statlin.design.training import Training
from statlin.errors import StatlinError, check_choice, counted
from statlin.inference import (
    calibration,
    check,
    contrasts,
    diagnostics,
    interpretation,
    intervals,
    marginal_effects,
    term_tests,
    wald,
)
from statlin.inference.likelihood import Likelihood
from statlin.inference.scenarios import Scenarios
from statlin.models.separation import describe_separation
from statlin.numerics.blocks.block import Array, Block
from statlin.reports import Figure, Interval, P, Part, Report, Table, Text, count
from statlin.significance import ratio


def covariance_kind(sample: Training, cov: str | None, least_squares: bool = False) -> str:
    """The kind of standard error: the one asked for, or the default for these data."""
    check_choice("cov", cov, (None, "classical", "HC0", "HC1", "HC2", "HC3"))
    if sample.design.roles.cluster:
        if cov not in (None, "HC0", "HC1"):
            raise StatlinError(f'cluster= goes with cov="HC0" or "HC1", or with none; got cov={cov!r}.')
        return cov or ("HC1" if least_squares else "HC0")
    response = sample.design.response
    # Fractional weights on single outcomes are not counts of trials, so the likelihood is not a true one.
    sampled = sample.summary.fractional_weights and bool(response.classes) and not response.grouped
    return cov or ("HC0" if sampled else "classical")


class Regression(Likelihood):
    """A regression fitted by likelihood.

    Attributes
    ----------
    coef, se, z, p : Series
        For a multinomial, frames with a column for each class but the base.
    vcov : DataFrame
    fitted : Series
        The mean: for two classes the event's probability, and for a multinomial a column for each class.
    loglik, deviance, null_deviance, aic, bic, dispersion : float
    nobs, df_resid, n_parameters, n_dropped : int
        ``n_parameters`` counts an estimated dispersion, as the AIC does.
    history : Series
        The deviance at each iteration.
    aliased, separated : Index
        The redundant columns, and those with no finite estimate.
    steps : DataFrame
        The path that `step` took to this fit; None for any other fit.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).coef.round(3).to_dict()
    {'(Intercept)': -3.522, 'age': 0.064}
    """

    name = ""
    remedies = "sl.ridge"

    confint = intervals.confint
    tidy = intervals.tidy
    contrast = contrasts.contrast
    odds_ratios = contrasts.odds_ratios
    ratios = contrasts.ratios
    interpret = interpretation.interpret
    augment = marginal_effects.augment
    marginal_effects = marginal_effects.marginal_effects
    drop1 = term_tests.drop1
    anova = term_tests.anova
    wald_test = wald.wald_test
    residuals = diagnostics.residuals
    influence = diagnostics.influence
    vif = diagnostics.vif
    calibration: Any = calibration.calibration
    check = check.check

    @property
    def p(self) -> Any:
        return self.by_coefficient(intervals.infer_coefficients(self, None)["p"])

    @property
    def fitted(self) -> Any:
        return self._per_row(None, self._mean, self._label_means)

    @property
    def steps(self) -> pd.DataFrame | None:
        return None if self.choice is None or self.choice.steps is None else self.choice.steps.copy()

    def _mean(self, block: Block) -> Array:
        return self.family.mean(self.estimate.predictor(block))

    def _label_means(self, means: Array, index: pd.Index) -> Any:
        return pd.Series(means[0], index, name="fitted")

    def separation_note(self) -> str:
        """What the report says of separation."""
        return describe_separation(self.estimate, self.sample, self.remedies)

    def glance(self) -> pd.DataFrame:
        """The fit in one row, as R's broom gives it.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).glance()[["deviance", "nobs"]].round(1)
           deviance  nobs
        0     525.6   462
        """
        names = ["null_deviance", "df_null", "loglik", "aic", "bic", "deviance", "df_resid", "nobs", "n_dropped"]
        return pd.DataFrame([{name: getattr(self, name) for name in names} | self._fit_measures()])

    def _fit_measures(self) -> dict[str, float]:
        return {}

    def _opening(self) -> str:
        raise NotImplementedError

    def _error_facts(self) -> list[str]:
        clusters = self.sample.summary.clusters
        if clusters is not None:
            name, groups = self.sample.design.roles.cluster, int(np.count_nonzero(clusters.weights))
            few = " With so few, the intervals are too narrow." * (groups < 30)
            return [f"Standard errors: clustered by {name} ({counted(groups, 'cluster')}, {self.cov}).{few}"]
        if self.is_robust:
            return [f"Standard errors: robust ({self.cov})."]
        if self.firth:
            return ["Firth's method: intervals and p-values are from the penalised profile likelihood."]
        return ["Standard errors: classical."] * bool(self.sample.design.roles.weights)

    def _caption(self, k: int) -> str:
        response = self.sample.design.response
        return (
            f"{response.name} = {self.outcomes[k]} against {response.coded_classes[0]}" if self.is_multinomial else ""
        )

    def _coefficient_tables(self) -> list[Part]:
        found, names = intervals.infer_coefficients(self, 0.95), self.sample.design.layout.names
        scenarios = Scenarios(self.sample)
        plain = {c for focus in (scenarios.foci if self.ratio_name else ()) for c in scenarios.own_columns(focus) or ()}
        header = ["", "Coefficient", "Std. Error", "Z Score" if self.reference_df is None else "t Value", "p-value"]
        header += [self.ratio_name.capitalize()] * bool(plain) if self.ratio_name else []
        tables: list[Part] = []
        for k in range(len(self.coef_array)):
            rows = []
            for j, (estimate, se, z, p, *ends) in enumerate(zip(*(values[k] for values in found.values()))):
                cells = [names[j], estimate, *([None] * 3 if np.isnan(se) else [se, z, P(p)])]
                if not self.ratio_name:
                    cells.append(Interval(*ends))
                elif plain:
                    size, *ends = contrasts.exponentiated([estimate, *ends])
                    cells += [size, Interval(*ends)] if j in plain and not np.isnan(size) else [None, None]
                rows.append(cells)
            tables.append(Table(header + ["95% CI"] * bool(plain or not self.ratio_name), rows, self._caption(k)))
        if self.ratio_name and len(plain) < len(names) - self.sample.design.layout.intercept:
            method = "odds_ratios" if self.ratio_name == "odds ratio" else "ratios"
            tables += [f"For variables in transforms or interactions, {method}() gives the {self.ratio_name}s.", ""]
        return tables

    def _closing(self) -> list[Part]:
        test = term_tests.overall_test(self)
        deviances = (Figure(self.deviance), count(self.df_resid), Figure(self.null_deviance), count(self.df_null))
        measures = self._fit_measures()
        return [
            Text(
                "Deviance {} on {} df; null deviance {} on {} df{}",
                *deviances,
                test and Text("; {} {}", test.name, test.words()),
            ),
            Text(
                "Log-likelihood {}   AIC {}   BIC {}{}{}",
                *map(Figure, (self.loglik, self.aic, self.bic)),
                Text("   McFadden R² {}", measures["mcfadden"]) if "mcfadden" in measures else None,
                Text("   Dispersion {}", self.dispersion) if self.family.has_dispersion else None,
            ),
        ]

    def _report(self) -> Report:
        facts = [*self._facts(self._opening()), *self._error_facts()]
        parts = [*facts, *self._coefficient_tables(), *self._closing(), "", self.separation_note()]
        if self.choice:
            parts += ["", *self.choice.story, self.choice.caution]
        return Report(self._title(self.name), parts)


class ClassRegression(Regression):
    """A regression of classes.

    Attributes
    ----------
    pseudo_r2 : Series
        ``mcfadden``, ``cox_snell``, ``nagelkerke`` and ``tjur``. A grouped response counts as its single cases.
        Beyond two classes, Tjur's is the mean of each class's against the rest.
    """

    @property
    def class_weights(self) -> Array:
        """The cases of each class, in the solver's order."""
        response, summary = self.sample.design.response, self.sample.summary
        if response.grouped:
            events = self.sample.blocks().reduce(lambda block: block.weighted(block.y).sum())
            return np.array([summary.total_weight - events, events])
        return summary.response.levels.present().weights[list(response.order)]  # type: ignore[union-attr]

    def _fit_measures(self) -> dict[str, float]:
        n = self.sample.summary.total_weight
        cox_snell = -np.expm1(2 * (self.value - self.null_value) / n)
        nagelkerke = ratio(cox_snell, -np.expm1(-2 * self.null_value / n))
        return {"mcfadden": 1 - ratio(self.value, self.null_value), "cox_snell": cox_snell, "nagelkerke": nagelkerke}

    @property
    def pseudo_r2(self) -> pd.Series:
        def sums(block: Block) -> Array:
            mean = block.weighted(self._mean(block))
            y = np.arange(len(mean))[:, None] == block.y if self.is_multinomial else block.y
            return np.array([(mean * y).sum(axis=1), (mean * (1 - y)).sum(axis=1)])

        own, others = self.coordinates.blocks(self.sample.blocks()).reduce(sums)
        weights = self.class_weights
        sizes = weights[-len(own) :]
        return pd.Series(
            self._fit_measures() | {"tjur": np.mean(ratio(own, sizes) - ratio(others, weights.sum() - sizes))}
        )
