"""Whether predicted probabilities agree with observed rates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, check_level, check_number, counted
from statlin.evaluation.curves import Curves, Roc, ranking_of
from statlin.evaluation.ranking import Ranking
from statlin.evaluation.recalibration import Coefficients, Recalibration
from statlin.evaluation.roc import roc
from statlin.evaluation.tally import wilson
from statlin.numerics.blocks.block import Array
from statlin.reports import Interval, Part, Report, Reportable, Table, Text, count
from statlin.significance import TestResult, critical_value, ratio


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Reportable):
    """Observed against expected events.

    Attributes
    ----------
    table : DataFrame
        ``n``, ``observed``, ``expected``, ``observed_rate`` and ``predicted_rate`` for each group of probabilities.
        Sampling weights are scaled to add up to the number of cases, and ``cases`` then has the unweighted counts.
    hosmer_lemeshow : TestResult
        On groups - 2 df for the training rows, and on as many df as groups for other rows.
    slope, intercept : float or None
        The slope of the outcome on the predicted log-odds, and the intercept when that slope is held at 1.
        They are None for the training rows, where maximum likelihood makes them 1 and 0.
    curve : DataFrame
        The ``observed`` rate as a smooth function of the ``predicted`` one, with its 95% band, ``lower`` to ``upper``.

    Examples
    --------
    >>> sl.logit("chd ~ age + ldl", heart).calibration().hosmer_lemeshow.df
    8
    """

    _rows: Ranking  # whose scores are probabilities
    _groups: int
    _title: str = "Calibration"
    _kind: str = "test"  # as for an evaluation
    _n_dropped: float = 0

    @cached_property
    def _group(self) -> Array:
        return self._rows.quantile_groups(self._groups)

    def _sums(self, values: Any) -> Array:
        return np.bincount(self._group, self._rows.sampling.scaled_weights * values)

    @property
    def table(self) -> pd.DataFrame:
        n = self._sums(1)
        observed = self._sums(self._rows.is_event)
        expected = self._sums(self._rows.scores)
        columns = {
            "n": n,
            "observed": observed,
            "expected": expected,
            "observed_rate": observed / n,
            "predicted_rate": expected / n,
        }
        cases = np.bincount(self._group, self._rows.sampling.cases)
        if not np.allclose(cases, n):
            columns["cases"] = cases
        return pd.DataFrame(columns, pd.RangeIndex(1, len(n) + 1, name="group"))

    @cached_property
    def _effective_sizes(self) -> Array:
        """Kish's effective number of cases in each group: (sum of w)^2 / sum of w^2."""
        sampling = self._rows.sampling
        return self._sums(1) ** 2 / self._sums(sampling.scaled_weights / sampling.cases)

    @cached_property
    def _design_effects(self) -> Array:
        """The covariance of the groups' residual totals, in units of their variances without the clusters."""
        rows, sampling = self._rows, self._rows.sampling
        size = self._group.max() + 1
        if sampling.clusters is None or sampling.units < 2:
            return np.eye(size)
        residuals = sampling.scaled_weights * (rows.is_event - rows.scores)
        residuals -= sampling.scaled_weights * (np.bincount(self._group, residuals) / self._sums(1))[self._group]
        by_cluster = np.zeros((sampling.clusters.max() + 1, size))
        np.add.at(by_cluster, (sampling.clusters, self._group), residuals)
        spread = np.sqrt(np.bincount(self._group, residuals**2 / sampling.cases))
        by_cluster = np.nan_to_num(ratio(by_cluster, spread))
        effects = by_cluster.T @ by_cluster * (sampling.units / (sampling.units - 1))
        np.fill_diagonal(effects, np.maximum(effects.diagonal(), 1))
        return effects

    @property
    def hosmer_lemeshow(self) -> TestResult:
        table = self.table
        observed = table["observed_rate"].to_numpy()
        predicted = table["predicted_rate"].to_numpy()
        variances = predicted * (1 - predicted) / self._effective_sizes
        statistic = np.where(observed == predicted, 0, ratio((observed - predicted) ** 2, variances)).sum()
        df = max(len(table) - 2, 0) if self._kind == "training" else len(table)
        if self._rows.clusters is None:
            return TestResult.chi_squared("Hosmer-Lemeshow test", statistic, df)
        # Rao and Scott's correction matches the statistic's mean and variance to those of a chi-squared.
        effects = self._design_effects
        mean = effects.trace() / len(effects)
        mean_square = np.sum(effects**2) / len(effects)
        name = "Hosmer-Lemeshow test, corrected for clusters"
        return TestResult.chi_squared(name, statistic * mean / mean_square, df * mean**2 / mean_square)

    @cached_property
    def _recalibration(self) -> Recalibration:
        return Recalibration.of(self._rows.is_event, self._rows.scores, self._rows.sampling)

    @cached_property
    def _fits(self) -> dict[str, Coefficients]:
        """The regression whose last coefficient is the slope, and the one whose last is the intercept."""
        return {"slope": self._recalibration.line(), "intercept": self._recalibration.shift()}

    @property
    def slope(self) -> float | None:
        return None if self._kind == "training" else float(self._fits["slope"].values[-1])

    @property
    def intercept(self) -> float | None:
        return None if self._kind == "training" else float(self._fits["intercept"].values[-1])

    @property
    def curve(self) -> pd.DataFrame:
        return self._recalibration.curve(0.95)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald intervals for the slope and the intercept: ``estimate``, ``lower`` and ``upper``.

        Examples
        --------
        >>> sl.calibration(heart.chd, heart.age / 120).confint().loc["slope"].round(1).tolist()
        [1.7, 1.2, 2.1]
        """
        check_level(level)
        if self._kind == "training":
            raise StatlinError(
                "The training rows cannot judge the slope and intercept. Use calibration(new), "
                "sl.cross_validate(fit).calibration() or sl.validate(fit)."
            )
        estimates = np.array([fit.values[-1] for fit in self._fits.values()])
        errors = np.sqrt([fit.covariance[-1, -1] for fit in self._fits.values()])
        half = critical_value(level, self._rows.sampling.df) * errors
        columns = {"estimate": estimates, "lower": estimates - half, "upper": estimates + half}
        return pd.DataFrame(columns, list(self._fits))

    def _report(self) -> Report:
        rows, table = self._rows, self.table
        which = {"training": "the training rows", "test": "the new rows"}.get(self._kind, self._kind)
        parts: list[Part] = [f"{counted(rows.sampling.cases.sum(), 'case')}: {which}."]
        if self._n_dropped:
            parts.append(f"{counted(self._n_dropped, 'row')} dropped for missing values.")
        if rows.clusters is not None:
            parts.append(f"Tests and intervals allow for {counted(rows.sampling.units, 'cluster')}.")
        headings = ["n", "Observed", "Expected", "Observed rate", "Predicted rate", "Unweighted n"]
        table.columns = headings[: table.shape[1]]
        parts.append(Table.of(table, kinds={"n": count, "Observed": count, "Unweighted n": count}))
        parts.append(Text("Hosmer-Lemeshow test {}", self.hosmer_lemeshow.words()))
        if self._kind == "training":
            return Report(self._title, parts)
        for (name, row), ideal in zip(self.confint().iterrows(), (1, 0)):
            interval = None if row.hasnans else Text(" (95% CI {})", Interval(row["lower"], row["upper"]))
            parts.append(Text("Calibration {} {}{}, ideally {}", name, row["estimate"], interval, ideal))
        if certain := rows.sampling.cases[(rows.scores == 0) | (rows.scores == 1)].sum():
            parts.append(f"These leave out {counted(certain, 'case')} with a probability of exactly 0 or 1.")
        return Report(self._title, parts)


class Calibrations(Reportable, frozendict[Any, Calibration]):
    """The calibration of each class against the rest, by class label.

    Attributes
    ----------
    slope, intercept : Series
        By class.

    Examples
    --------
    >>> len(sl.calibration(test.y, sl.lda("y ~ .", train).predict_proba(test)).slope)
    11
    """

    @property
    def slope(self) -> pd.Series:
        return pd.Series({label: each.slope for label, each in self.items()}, name="slope", dtype=float)

    @property
    def intercept(self) -> pd.Series:
        return pd.Series({label: each.intercept for label, each in self.items()}, name="intercept", dtype=float)

    def _report(self) -> Report:
        totals = {label: each.table[["observed", "expected"]].sum() for label, each in self.items()}
        table = pd.DataFrame(totals).T.set_axis(["Observed", "Expected"], axis=1)
        table = table.assign(Slope=self.slope, Intercept=self.intercept).dropna(axis=1, how="all")
        parts = [Table.of(table, kinds={"Observed": count}, most=(50, 4))]
        return Report("Calibration of each class against the rest", parts)


def calibration(actual: Any, probability: Any, *, event: Any = None, freq: Any = None, groups: int = 10) -> Any:
    """Compare predicted probabilities with the observed rates of events.

    Parameters
    ----------
    actual : array-like
        Class labels.
    probability : array-like or DataFrame
        The event's probability. Two Series are matched by label. A frame has a column for each class.
    event, freq
        As in `roc`.
    groups : int
        The table's groups, cut at quantiles of the probabilities. Fewer result where many are tied.

    Returns
    -------
    Calibration, or Calibrations for a frame of more than two classes.

    Examples
    --------
    >>> fit = sl.logit("chd ~ age + ldl", heart.iloc[::2])
    >>> round(sl.calibration(heart.chd[1::2], fit.predict_proba(heart[1::2])).slope, 1)
    1.0
    """
    return calibration_of(roc(actual, probability, event=event, freq=freq), groups)


def calibration_of(curves: Roc | Curves, groups: int, title: str = "Calibration", kind: str = "test") -> Any:
    """The calibration of the probabilities that a ROC curve ranks, or that of each of several curves."""
    if isinstance(curves, Mapping):
        return Calibrations({label: calibration_of(curve, groups, title, kind) for label, curve in curves.items()})
    check_number("groups", groups, 2, 1000, whole=True)
    rows = ranking_of(curves)
    check_probabilities(rows.scores)
    return Calibration(rows, int(groups), title, kind, curves.n_dropped)


def check_probabilities(values: Array) -> None:
    """Refuse scores that are not probabilities."""
    if values.min() < 0 or values.max() > 1:
        raise StatlinError(f"probability must lie from 0 to 1, and runs from {values.min():g} to {values.max():g}.")


def rate_intervals(result: Calibration) -> Array:
    """The ends of Wilson's 95% interval for each group's observed rate, at its effective number of cases."""
    sizes = result._effective_sizes / result._design_effects.diagonal()
    multiple = critical_value(0.95, result._rows.sampling.df)
    return wilson(result.table["observed_rate"].to_numpy() * sizes, sizes, multiple)


def predictions_of(result: Calibration) -> Ranking:
    """The outcomes and probabilities behind a calibration."""
    return result._rows
