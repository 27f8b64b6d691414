"""The result of a test, and the reference distributions that tests and intervals share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import special

from statlin.errors import check_level
from statlin.records import record
from statlin.reports import Figure, P, Report, Reportable, Text, count


@record("test")
@dataclass(frozen=True, repr=False)
class TestResult(Reportable):
    """A test of a hypothesis.

    Attributes
    ----------
    name : str
    statistic, df, p : float
        ``df`` is NaN for a Z statistic.
    df_denominator : float or None
        The second degrees of freedom of an F statistic.
    notes : tuple of str
        What the report says under the numbers.

    Examples
    --------
    >>> test = sl.logit("chd ~ tobacco + ldl", heart).wald_test("tobacco = ldl")
    >>> test.df, round(test.p, 2)
    (1, 0.06)
    """

    __test__ = False  # for pytest, which goes by the name
    _internal = frozenset({"chi_squared", "f", "words"})

    name: str
    statistic: float
    df: float
    p: float
    df_denominator: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def chi_squared(cls, name: str, statistic: float, df: float) -> TestResult:
        """A statistic referred to χ²."""
        statistic = float(np.maximum(statistic, 0.0))
        return cls(name, statistic, df, float(special.chdtrc(df, statistic)) if df > 0 else np.nan)

    @classmethod
    def f(cls, name: str, statistic: float, df: float, df_denominator: float) -> TestResult:
        """A statistic referred to F."""
        statistic = float(np.maximum(statistic, 0.0))
        return cls(name, statistic, df, float(special.fdtrc(df, df_denominator, statistic)), df_denominator)

    def words(self) -> Text:
        """The numbers as part of a sentence."""
        statistic, p = Figure(self.statistic), P(self.p, in_sentence=True)
        if np.isnan(self.df):
            return Text("Z = {}, p {}", statistic, p)
        if self.df_denominator is None:
            return Text("{} on {} df, p {}", statistic, count(self.df), p)
        return Text(
            "F = {} on {} and {} df, p {}", statistic, count(self.df), count(np.round(self.df_denominator, 1)), p
        )

    def _report(self) -> Report:
        return Report(self.name, [self.words(), *self.notes])


def as_f_test(name: str, test: TestResult, df_denominator: float) -> TestResult:
    """A χ² test whose statistic was scaled by an estimated dispersion, as an F test."""
    return TestResult.f(name, ratio(test.statistic, test.df), test.df, df_denominator)


def critical_value(level: float, df: Any = None) -> Any:
    """The multiple of a standard error for a two-sided interval: normal, or t if there are ``df``."""
    check_level(level)
    return float(special.ndtri(0.5 + level / 2)) if df is None else special.stdtrit(df, 0.5 + level / 2)


def two_sided_p(statistic: Any, df: Any = None) -> Any:
    """The p-value of a Z statistic, or of a t statistic if there are ``df``."""
    return 2 * (special.ndtr(-np.abs(statistic)) if df is None else special.stdtr(df, -np.abs(statistic)))


ADJUSTMENTS = ("holm", "bonferroni", "fdr", "none")


def adjusted_p(p: Any, method: str) -> Any:
    """p-values adjusted for their number, by Holm, Bonferroni, or Benjamini and Hochberg ("fdr"). NaN is no test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    ascending, tests = p[order], len(order)
    if method == "holm":
        ascending = np.maximum.accumulate(ascending * np.arange(tests, 0, -1))
    elif method == "fdr":
        ascending = np.minimum.accumulate((ascending * tests / np.arange(1, tests + 1))[::-1])[::-1]
    elif method == "bonferroni":
        ascending = ascending * tests
    adjusted = p.copy()
    adjusted[order] = np.minimum(ascending, 1)
    return adjusted


def rubin_variance(estimates: Any, errors: Any) -> Any:
    """The variance of the mean of m estimates from imputed data: that within them, plus (1 + 1/m) of that between."""
    with np.errstate(invalid="ignore"):
        return (errors**2).mean(axis=0) + (1 + 1 / len(estimates)) * estimates.var(axis=0, ddof=1)


def ratio(top: Any, bottom: Any) -> Any:
    """A quotient that is NaN for 0/0 and infinite for x/0, without a warning."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(top, bottom)
