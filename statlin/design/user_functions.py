"""Functions that the user gives in ``env=``, and the check that they work row by row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.columns import read_vector
from statlin.errors import StatlinError
from statlin.formula.values import Basis, Factor, as_array
from statlin.numerics.blocks.block import Array

PROBED_ROWS = 64


def as_constant(value: Any) -> Any:
    """A value from ``env`` as a Python value, or as a tuple of them."""
    if pd.api.types.is_list_like(value):
        return tuple(np.ravel(np.array(list(value), dtype=object)).tolist())
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


@dataclass(frozen=True)
class UserFunction:
    """A function from ``env``. It gets NumPy arrays, and must work row by row, or new rows would be wrong."""

    name: str
    function: Callable[..., Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        arguments = tuple(map(_for_user, arguments))
        keywords = {keyword: _for_user(value) for keyword, value in keywords.items()}
        columns = [value for value in (*arguments, *keywords.values()) if isinstance(value, np.ndarray)]

        def on_rows(rows: Array | slice) -> Any:
            def part(value: Any) -> Any:
                return value[rows].copy() if isinstance(value, np.ndarray) else value

            return self.function(*map(part, arguments), **{key: part(value) for key, value in keywords.items()})

        result = on_rows(slice(None))
        if not columns:
            return as_constant(result)
        if not pd.api.types.is_list_like(result) or len(result) != len(columns[0]):
            raise StatlinError(f"{self.name} must give a value for each row")
        self._check_row_by_row(on_rows, columns, np.asarray(result))
        if np.ndim(result) == 2:
            return Basis(np.ascontiguousarray(np.asarray(result, dtype=float).T))
        return read_vector(result, self.name)

    def _check_row_by_row(self, on_rows: Callable[[Array], Any], columns: list[Array], result: Array) -> None:
        """A row must get the same value alone, and among other rows in another order."""
        refusal = StatlinError(
            f"{self.name} gives a row different values among different rows, so it cannot be replayed on "
            "new data. Use scale, mean or quantile in the formula, or add the column to the data"
        )
        for rows in _probes([*columns, result]):
            try:
                again = np.asarray(on_rows(rows))
            except Exception as error:  # whatever it is, the function needs the other rows
                raise refusal from error
            if not _agree(again, result[rows]):
                raise refusal


def _for_user(value: Any) -> Any:
    if isinstance(value, Factor):
        return np.asarray(as_array(value))
    if isinstance(value, Basis):
        return value.columns.T
    return np.asarray(value, dtype=float) if isinstance(value, np.ndarray) else value


def _probes(columns: list[Array]) -> Iterator[Array]:
    """Sets of rows on which a function of other rows gives itself away.

    A row alone is its own minimum, median and maximum, and has no row before it. So scaling, splitting, ranking,
    capping and filling in all change the value of the least row, the greatest or a missing one.
    Each is given twice, since many functions mishandle a single value.
    """
    size = len(columns[0])
    if size < 2:
        return
    for row in sorted({0, size - 1, *(row for column in columns for row in _telling_rows(column))}):
        yield np.array([row, row])
    yield np.linspace(size - 1, 0, min(size, PROBED_ROWS)).astype(int)


def _telling_rows(column: Array) -> list[int]:
    """The rows of a column's extremes and of its first missing value; for text, one that differs from the first."""
    column = column[:, -1] if column.ndim == 2 else column
    missing = pd.isna(column)
    rows = [int(missing.argmax())]
    if missing.all():
        return rows
    present = np.flatnonzero(~missing) if missing[rows[0]] else None
    values = column if present is None else column[present]
    ends = [values.argmin(), values.argmax()] if values.dtype.kind in "biuf" else [0, (values != values[0]).argmax()]
    return rows + [int(end if present is None else present[end]) for end in ends]


def _agree(a: Array, b: Array) -> bool:
    if a.shape != b.shape or not np.array_equal(pd.isna(a), pd.isna(b)):
        return False
    present = ~pd.isna(a)
    if "f" in (a.dtype.kind, b.dtype.kind) and {a.dtype.kind, b.dtype.kind} <= set("biuf"):
        tolerance = 1e-5 if b.dtype == np.float32 else 1e-9
        return np.allclose(a[present], b[present], rtol=tolerance, atol=0)
    return a[present].tolist() == b[present].tolist()
