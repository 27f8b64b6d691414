"""Rubin's rules: the covariance of the mean of m estimates, with its degrees of freedom."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from statlin.inference.covariance import EVERYWHERE, Covariance
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import solve
from statlin.records import record
from statlin.significance import TestResult, ratio, rubin_variance


@record("pooled_covariance")
@dataclass(frozen=True, eq=False)
class PooledCovariance(Covariance):
    """``matrix`` is T = W + (1 + 1/m)B: W is the mean of the fits' covariances, and B that of their estimates."""

    deviations: Array = field(default_factory=lambda: np.empty((0, 0)))  # each fit's parameters, less their mean
    complete_df: float = np.inf  # what one fit would have if nothing were missing

    @classmethod
    def of(cls, parameters: Array, within: Covariance, complete_df: float) -> PooledCovariance:
        """Pool a row of parameters for each fit, given the mean of the fits' covariances."""
        m = len(parameters)
        deviations = parameters - parameters.mean(axis=0)
        total = within.matrix + _added_covariance(deviations)
        is_estimated = total.diagonal() > 0
        shares = (_added_variances(deviations)[is_estimated] / total.diagonal()[is_estimated]) if total.any() else 0.0
        return cls(
            matrix=total,
            df=float(barnard_rubin(np.mean(shares), m, complete_df)),
            name=f"{within.name}, pooled over {m:,} imputations",
            note=within.note,
            trusts_likelihood=False,
            term_test="wald",
            model_based=within.model_based,
            unmeasured=within.unmeasured,
            deviations=deviations,
            complete_df=complete_df,
        )

    def missing_shares(self, rows: Array, place: slice = EVERYWHERE) -> Array:
        """λ: the share of each sum's variance that is due to the missing values."""
        return ratio(_added_variances(self.deviations[:, place] @ rows.T), self.variances(rows, place))

    def df_of(self, rows: Array, place: slice = EVERYWHERE) -> Array:
        return barnard_rubin(self.missing_shares(rows, place), len(self.deviations), self.complete_df)

    def tidy_columns(self, rows: Array, place: slice) -> dict[str, Array]:
        shares, df = self.missing_shares(rows, place), self.df_of(rows, place)
        return {"df": df, "fmi": shares + (1 - shares) * 2 / (df + 3)}

    def combined(self, estimates: Array, errors: Array) -> tuple[Array, Array, Array]:
        """Pool quantities that are not linear in the parameters: their estimates, standard errors and df."""
        total = rubin_variance(estimates, errors)
        shares = 1 - ratio((errors**2).mean(axis=0), total)
        return estimates.mean(axis=0), np.sqrt(total), barnard_rubin(shares, len(estimates), self.complete_df)

    def test(self, name: str, rows: Array, differences: Array) -> TestResult:
        """Li, Raghunathan and Rubin's D1, which takes the missing share to be the same for all the sums."""
        on_total = super().test(name, rows, differences)
        k = len(differences)
        m = len(self.deviations)
        if np.isnan(on_total.statistic):
            return on_total
        if k == 1:
            return TestResult.f(name, on_total.statistic, 1, float(self.df_of(rows)[0]))
        added = _added_covariance(self.deviations @ rows.T)
        solved = solve(rows @ self.matrix @ rows.T - added, np.column_stack([differences, added]))
        if solved is None:
            return replace(on_total, statistic=np.nan, p=np.nan)
        increase = float(solved[:, 1:].trace()) / k
        statistic = differences @ solved[:, 0] / (k * (1 + increase))
        return TestResult.f(name, statistic, k, _denominator_df(increase, k, m, self.complete_df))


def _added_covariance(deviations: Array) -> Array:
    """(1 + 1/m)B."""
    m = len(deviations)
    return (1 + 1 / m) / (m - 1) * (deviations.T @ deviations)


def _added_variances(deviations: Array) -> Array:
    """The diagonal of (1 + 1/m)B."""
    m = len(deviations)
    return (1 + 1 / m) / (m - 1) * (deviations**2).sum(axis=0)


def _observed_df(missing_share: Array | float, complete_df: float) -> Array | float:
    return (complete_df + 1) / (complete_df + 3) * complete_df * (1 - missing_share)


def barnard_rubin(missing_share: Array | float, m: int, complete_df: float) -> Array:
    """Barnard and Rubin's (1999) degrees of freedom, which never exceed those of complete data."""
    return ratio(1, missing_share**2 / (m - 1) + ratio(1, _observed_df(missing_share, complete_df)))


def _denominator_df(increase: float, k: int, m: int, complete_df: float) -> float:
    """Reiter's (2007) degrees of freedom for D1, given the mean relative increase in variance.

    His expansion needs more than four degrees of freedom between the imputations, and as many within. Otherwise
    those of Li, Raghunathan and Rubin are combined with the observed ones, as Barnard and Rubin do.
    """
    t, share = k * (m - 1), increase / (1 + increase)
    a = increase * t / max(t - 2, 1)
    c1, c2 = (float(_observed_df(0.0, complete_df)) - times * (1 + a) for times in (2, 4))
    if t <= 4 or c2 <= 0:
        return float(ratio(1, 2 * share**2 / (t * (1 + 1 / k)) + ratio(1, _observed_df(share, complete_df))))
    terms: Sequence[float] = (
        c1 / ((1 + a) ** 2 * c2),
        8 * c1 / ((1 + a) * c2**2),
        4 / ((1 + a) * c2),
        4 / (c1 * c2),
        16 * c1 / c2**3,
        8 / c2**2,
    )
    return 4 + 1 / (1 / c2 + a**2 / (t - 4) * sum(terms))
