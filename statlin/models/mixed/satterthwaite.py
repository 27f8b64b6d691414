"""Satterthwaite's degrees of freedom for the coefficients of a linear mixed model."""

from dataclasses import dataclass, field, replace

import numpy as np

from statlin.inference.covariance import EVERYWHERE, Covariance
from statlin.numerics.blocks.block import Array
from statlin.records import record
from statlin.significance import TestResult, ratio


@record("satterthwaite_covariance")
@dataclass(frozen=True, eq=False)
class Satterthwaite(Covariance):
    """An estimated variance v is taken for a multiple of χ² on 2v²/Var(v) degrees of freedom.

    ``errors`` has the change in the coefficients' covariance along each of some independent directions, per standard
    error of the variance parameters. Var(v) is the sum of the squared changes in v.
    """

    errors: Array = field(default_factory=lambda: np.empty((0, 0, 0)))

    def df_of(self, rows: Array, place: slice = EVERYWHERE) -> Array:
        width = self.errors.shape[1]
        rows = rows[:, :width]
        variances = (rows @ self.matrix[:width, :width] * rows).sum(axis=1)
        changes = (rows @ self.errors * rows).sum(axis=2)
        return ratio(2, (ratio(changes, variances) ** 2).sum(axis=0))

    def tidy_columns(self, rows: Array, place: slice) -> dict[str, Array]:
        return {"df": self.df_of(rows, place)}

    def test(self, name: str, rows: Array, gaps: Array) -> TestResult:
        """Fai and Cornelius's F, which has the mean of the sum of squares of uncorrelated t statistics."""
        test = super().test(name, rows, gaps)
        if np.isnan(test.statistic):
            return test
        df = self.df_of(np.linalg.eigh(rows @ self.matrix @ rows.T)[1].T @ rows)
        if len(df) == 1 or (df <= 2).any():
            denominator = float(df[0]) if np.ptp(df) < 1e-8 else 2.0
        else:
            mean = (df / (df - 2)).sum()
            denominator = float(2 * mean / (mean - len(df)))
        return TestResult.f(name, test.statistic, test.df, denominator)

    def with_typical_df(self, row: Array) -> Satterthwaite:
        """With the degrees of freedom of one sum as those of predictions."""
        return replace(self, df=float(self.df_of(row[None])[0]))
