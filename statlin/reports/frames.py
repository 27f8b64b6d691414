"""A report from a table of numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError
from statlin.reports.cells import Coefficient, Estimate, OneLimit, P, StandardError
from statlin.reports.document import Report, Reportable, report_of
from statlin.reports.table import Table

NO_ESTIMATES = ("se", "z", "t", "p", "df", "fmi", "statistic", "n", "events")


def report(table: Any, title: str | None = None, *, digits: int = 3) -> Report:
    """A report from any table that statlin returns, ready to print or export.

    Columns named ``p``, ``p_...`` or ``..._p`` are written as p-values, and whole numbers without decimals. An estimate
    shares its digits with its ``lower`` and ``upper`` limits. Missing values are blank.

    Parameters
    ----------
    table : DataFrame, Series or result
        A result gives its own report.
    title : str, optional
    digits : int
        The decimals of an estimate.

    Examples
    --------
    >>> sl.report(sl.logit("chd ~ age", heart).odds_ratios(), "Age and heart disease", digits=2)
    Age and heart disease
    <BLANKLINE>
         odds_ratio  lower  upper       p
    age        1.07   1.05   1.08  <0.001
    """
    if isinstance(table, pd.Series):
        table = table.to_frame("value" if table.name is None else table.name)
    if isinstance(table, pd.DataFrame):
        whole = Report("", [_tabulate(table)])
    elif isinstance(table, Reportable):
        whole = report_of(table)
    else:
        raise StatlinError(f"report takes a pandas DataFrame or Series, or a result; got a {type(table).__name__}.")
    if title is not None:
        whole = replace(whole, title=str(title))
    return whole.summary(digits)


def _tabulate(frame: pd.DataFrame) -> Table:
    if frame.columns.empty:
        raise StatlinError("The table has no columns, so there is nothing to report.")
    keys = [tuple(map(str, key)) if isinstance(key, tuple) else (str(key),) for key in frame.columns]
    columns = [frame.iloc[:, j] for j in range(len(keys))]
    cells = [_cells(key[-1], column) for key, column in zip(keys, columns)]
    numbers = {j: column.to_numpy(float, na_value=np.nan) for j, column in enumerate(columns) if _is_numeric(column)}
    for j, joint_cells in _estimates(keys, numbers).items():
        cells[j] = joint_cells
    cells = [
        [None if absent else cell for cell, absent in zip(of_column, column.isna())]
        for of_column, column in zip(cells, columns)
    ]

    index = frame.index
    is_row_number = index.name is None and index.equals(pd.RangeIndex(len(frame)))
    levels = [] if is_row_number else [index.get_level_values(i) for i in range(index.nlevels)]
    header = [*(level.name for level in levels), *(" ".join(key).strip() for key in keys)]
    rows = list(zip(*(map(str, level) for level in levels), *cells))
    leading_text = min(numbers, default=len(keys))
    return Table(header, rows, labels=len(levels) + leading_text)


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def _cells(name: str, column: pd.Series) -> list[Any]:
    """The cells of a column that is read by itself."""
    if not _is_numeric(column):
        return column.tolist()
    values = column.to_numpy(float, na_value=np.nan)
    present = values[~np.isnan(values)]
    if (name == "p" or name.startswith("p_") or name.endswith("_p")) and np.all((present >= 0) & (present <= 1)):
        return list(map(P, values))
    if column.dtype.kind == "f" and np.all((np.abs(present) < 1e12) & (present == np.rint(present))):
        return np.nan_to_num(values).astype(np.int64).tolist()
    return column.tolist()


def _estimates(keys: list[tuple[str, ...]], numbers: dict[int, np.ndarray]) -> dict[int, list[Any]]:
    """The cells of each estimate and of its limits or standard error, by the column's position."""
    position = {keys[j]: j for j in numbers}
    cells: dict[int, list[Any]] = {}
    for (*group, name), j in position.items():
        if name == "se" and j - 1 in numbers:
            cells[j - 1] = list(map(Coefficient, numbers[j - 1], numbers[j]))
            cells[j] = list(map(StandardError, numbers[j - 1], numbers[j]))
        upper = position.get((*group, name.removesuffix("lower") + "upper"))
        if not name.endswith("lower") or upper is None:
            continue
        # The estimate is the nearest earlier column that lies between the limits.
        earlier = [k for k in reversed(numbers) if k < j and keys[k][-1] not in NO_ESTIMATES]
        between = (k for k in earlier if not np.any((numbers[k] < numbers[j]) | (numbers[k] > numbers[upper])))
        estimate = next(between, None)
        if estimate is not None:
            rows = [(*row, _no_effect(*row[1:])) for row in zip(numbers[estimate], numbers[j], numbers[upper])]
            cells[estimate] = [Estimate(*row) for row in rows]
            cells[j] = [OneLimit(*row) for row in rows]
            cells[upper] = [OneLimit(*row, is_upper=True) for row in rows]
    return cells


def _no_effect(lower: float, upper: float) -> float:
    """1 if these may be the limits of a ratio, else 0. A frame does not say which it holds."""
    return 1.0 if lower > 0 and upper > 0.5 else 0.0
