"""The completed frames, and the report on how they were made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals.stable.v2 as nw
lazy from scipy import special

from statlin.core.recipe import Recipe
from statlin.data.arrow import ArrowFrame, PolarsFrame
from statlin.data.frames import Frame, PandasFrame, clean_names
from statlin.errors import agreeing, counted, listing
from statlin.formula.values import date_words
from statlin.imputation.pooling import fit_and_pool
from statlin.imputation.variables import Variable
from statlin.numerics.blocks.block import Array
from statlin.reports import Part, Percent, Report, Reportable, Table, Text

HIGH_R_HAT = 1.2


@dataclass(frozen=True)
class ImputedColumn:
    """What the chains drew for one column."""

    missing: Array  # positions of rows
    donors: Array  # for each imputation, the rows whose values fill the gaps
    means: Array  # of the imputed values, by imputation and iteration
    observed_mean: float
    method: str
    level: Any  # for a factor, the level whose share stands for the mean
    is_date: bool

    @classmethod
    def of(cls, variable: Variable, donors: Array, means: Array) -> ImputedColumn:
        """Keep what the report needs of a variable."""
        method, level = "matching", None
        if variable.levels is not None:
            method = {1: "constant", 2: "logistic"}.get(len(variable.levels), "multinomial")
            level = variable.levels[variable.traced_level]
        return cls(variable.missing, donors, means, variable.mean(variable.observed), method, level, variable.is_date)

    def mixing(self) -> tuple[float, bool]:
        """Gelman and Rubin's R-hat on the second half of the chains, and whether it is too high to be chance.

        With F the ratio of the mean squares between and within chains of n draws, R-hat = √((n − 1 + F) / n).
        """
        late = self.means[:, self.means.shape[1] // 2 :]
        chains, n = late.shape
        if min(chains, n) < 2 or not np.ptp(late, axis=1).any():
            return np.nan, False
        late = late / np.abs(late).max()
        ratio = n * late.mean(axis=1).var(ddof=1) / late.var(axis=1, ddof=1).mean()
        r_hat = float(np.sqrt((n - 1 + ratio) / n))
        return r_hat, r_hat > HIGH_R_HAT and special.fdtrc(chains - 1, chains * (n - 1), ratio) < 0.001

    def shown(self, mean: float) -> Any:
        """A mean as a cell of the report."""
        if self.level is not None:
            return Percent(mean)
        return date_words(round(mean)) if self.is_date else mean


def snapshot(frame: Frame) -> Any:
    """The data as they are now: a polars frame or an Arrow table if they came as one, and else a pandas frame."""
    return frame.data if isinstance(frame, ArrowFrame | PolarsFrame) else frame.to_pandas()


class Imputations(Reportable, Sequence[Any]):
    """The completed frames from `impute`, as a sequence. They share the columns that had no gaps.

    Attributes
    ----------
    table : DataFrame
        For each imputed column: ``missing``, ``method``, ``observed_mean``, ``imputed_mean`` and ``r_hat``. The
        means of a factor are the shares of its ``level``.
    chains : DataFrame
        The mean of each column's imputed values, by imputation and iteration.
    imputed : DataFrame
        For each row and imputed column, whether the value was filled in.
    dates : list of str
        The imputed columns that hold dates. Their means are in days since 1970.
    left_out : Series
        For each column that took no part, the reason.

    Examples
    --------
    >>> completed = sl.impute(heart.assign(ldl=heart["ldl"].where(heart.index % 5 > 0)), m=5)
    >>> completed.table["missing"].to_dict()
    {'ldl': 93}
    """

    def __init__(
        self,
        original: Any,
        names: Sequence[str],
        columns: Mapping[str, ImputedColumn],
        left_out: Mapping[str, str],
        m: int,
        iterations: int,
    ) -> None:
        self._original = original
        self._names = names
        self._columns = columns
        self._left_out = left_out
        self._m = m
        self._iterations = iterations

    def __len__(self) -> int:
        return self._m

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, slice):
            return [self[k] for k in range(self._m)[which]]
        if not -self._m <= which < self._m:
            raise IndexError(f"The imputations are numbered from 0 to {self._m - 1}.")
        sources = {}
        for name, column in self._columns.items():
            rows = np.arange(len(self._original))
            rows[column.missing] = column.donors[which]
            sources[name] = rows
        if isinstance(self._original, pd.DataFrame):
            completed = PandasFrame(self._original).data
            for name, rows in sources.items():
                at = self._names.index(name)
                completed.isetitem(at, completed.iloc[:, at].take(rows).set_axis(completed.index))
            return completed
        table = nw.from_native(self._original, eager_only=True)
        spelling = dict(zip(clean_names(table.columns), table.columns))
        return table.with_columns(table[spelling[name]][rows] for name, rows in sources.items()).to_native()

    def __pooled_fit__(self, recipe: Recipe) -> Any:
        return fit_and_pool(recipe, self)

    @property
    def table(self) -> pd.DataFrame:
        rows = [
            (len(c.missing), c.method, c.level, c.observed_mean, c.means[:, -1].mean(), c.mixing()[0])
            for c in self._columns.values()
        ]
        header = ["missing", "method", "level", "observed_mean", "imputed_mean", "r_hat"]
        table = pd.DataFrame(rows, pd.Index(self._columns, name="column"), header, dtype=object)
        return table.astype({"missing": int, "observed_mean": float, "imputed_mean": float, "r_hat": float})

    @property
    def chains(self) -> pd.DataFrame:
        steps = [range(self._m), range(1, self._iterations + 1)]
        index = pd.MultiIndex.from_product(steps, names=["imputation", "iteration"])
        return pd.DataFrame({name: column.means.ravel() for name, column in self._columns.items()}, index)

    @property
    def imputed(self) -> pd.DataFrame:
        flags = np.zeros((len(self._columns), len(self._original)), dtype=bool)
        for flag, column in zip(flags, self._columns.values()):
            flag[column.missing] = True
        index = self._original.index.view() if isinstance(self._original, pd.DataFrame) else None
        return pd.DataFrame(flags.T, index, list(self._columns))

    @property
    def dates(self) -> list[str]:
        return [name for name, column in self._columns.items() if column.is_date]

    @property
    def left_out(self) -> pd.Series:
        return pd.Series(self._left_out, name="reason", dtype=object)

    def _report(self) -> Report:
        size = len(self._original)
        incomplete = int(self.imputed.any(axis=1).sum())
        iterations = counted(self._iterations, "iteration")
        parts: list[Part] = [
            f"{counted(self._m, 'imputation')} of {counted(size, 'row')}, after {iterations}.",
            Text("Values were filled in for {} ({}).", counted(incomplete, "row"), Percent(incomplete / size)),
        ]
        if self._left_out:
            reasons = [f"{name} ({reason})" for name, reason in self._left_out.items()]
            parts.append(f"Left as they are, and not used to predict: {listing(reasons, 12)}.")
        if self._columns:
            header = ["Column", "Method", "Missing", "Share", "Observed mean", "Imputed mean", "R-hat"]
            rows = [_row(name, column, size) for name, column in self._columns.items()]
            parts.append(Table(header, rows, labels=2))
        if unsettled := [name for name, column in self._columns.items() if column.mixing()[1]]:
            parts.append(
                f"{agreeing(unsettled, 'has', 'have')} chains that move slowly. Look at sl.plot.chains, "
                f"and if they drift, impute again with iterations={min(5 * self._iterations, 10_000)}."
            )
        return Report("Multiple imputation by chained equations", parts)


def _row(name: str, column: ImputedColumn, size: int) -> list[Any]:
    r_hat = column.mixing()[0]
    return [
        name if column.level is None else f"{name} = {column.level}",
        column.method,
        len(column.missing),
        Percent(len(column.missing) / size),
        column.shown(column.observed_mean),
        column.shown(float(column.means[:, -1].mean())),
        None if np.isnan(r_hat) else r_hat,
    ]
