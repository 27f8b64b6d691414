"""One column, in whatever dtype it came, as numbers or as a factor."""

import datetime
import decimal
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError
from statlin.formula.values import LOGICAL, Column, Factor, in_order, plain
from statlin.numerics.blocks.block import Array

MOST_TIDIED = 100_000  # more distinct values than this are identifiers: only a cluster or a group can use them

# pandas reads these as missing, but not when a stray space comes with them.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"}


class Days(np.ndarray):
    """Marks numbers that were dates (days since 1970, as in R) or durations."""


def read_column(values: Any, name: str) -> Column:
    """Read a NumPy or pandas array. Numbers that are already in NumPy are not copied."""
    dtype = values.dtype
    if isinstance(values, np.ndarray):
        if dtype.kind in "fiu":
            return values if dtype.itemsize in (4, 8) or dtype.kind != "f" else values.astype(float)
        if dtype.kind == "b":
            return Factor(values.view(np.int8), LOGICAL)
    if isinstance(dtype, pd.CategoricalDtype):
        return factor_from(values.codes, dtype.categories.tolist(), own_order=True, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return read_column(values.__arrow_array__().to_pandas().array, name)
    if dtype.kind in "fiu":
        whole = dtype.kind != "f" and not values.isna().any()
        return values.to_numpy(dtype=np.int64) if whole else values.to_numpy(dtype=float, na_value=np.nan)
    if dtype.kind in "mM":
        return _days(pd.Series(values), dtype.kind == "m")
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        raise StatlinError(f"The column {name!r} holds lists or other containers, not single values.") from None
    return _by_content(codes, distinct, name)


def _by_content(codes: Array, distinct: Any, name: str) -> Column:
    if len(distinct) > MOST_TIDIED and isinstance(distinct[0], str):
        return Factor(codes, tuple(distinct.to_numpy() if hasattr(distinct, "to_numpy") else distinct), is_text=True)
    levels = distinct.tolist()
    kinds = {type(level) for level in levels if not (isinstance(level, str) and not level.strip())}

    def all_are(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    if kinds and all_are(bool, np.bool_):
        return Factor(factor_from(codes, levels).recoded(LOGICAL), LOGICAL)
    if all_are(numbers.Real, decimal.Decimal, datetime.date, datetime.timedelta):
        present = pd.Series([None if isinstance(level, str) else level for level in levels] + [None], dtype=object)
        if all_are(numbers.Real, decimal.Decimal):
            return present.to_numpy(dtype=float, na_value=np.nan).take(codes)
        if all_are(datetime.date) or all_are(datetime.timedelta):
            return _days(present, all_are(datetime.timedelta)).take(codes)
    if any(issubclass(kind, complex) for kind in kinds):
        raise StatlinError(f"The column {name!r} holds complex numbers. Use its real part or its modulus.")
    words = [level.decode(errors="replace") if isinstance(level, bytes) else level for level in levels]
    return factor_from(codes, [word if isinstance(word, str) else str(plain(word)) for word in words], is_text=True)


def factor_from(codes: Array, raw: Sequence[Any], own_order: bool = False, **traits: bool) -> Factor:
    """A factor from codes into raw levels: spaces go, blanks are missing, and levels that now agree merge."""
    given = set(raw)
    cleaned = [plain(level if isinstance(level, str | numbers.Real | np.bool_) else str(level)) for level in raw]
    present = dict.fromkeys(v for v in cleaned if v != "" and (v in given or v not in _MISSING))
    levels = tuple(present) if own_order else in_order(present)
    return Factor(Factor(codes, tuple(cleaned)).recoded(levels), levels, **traits)  # type: ignore[arg-type]


def _days(values: pd.Series, duration: bool) -> Array:
    since = (
        pd.to_timedelta(values)
        if duration
        else pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    )
    return (since / np.timedelta64(1, "D")).to_numpy(dtype=float, na_value=np.nan).view(Days)


def date_words(days: float) -> str:
    """A number of days since 1970 as the date that it was."""
    return str(pd.Timestamp(days, unit="D").round("s")).removesuffix(" 00:00:00")


def refuse_dask_column(values: Any, name: str) -> Any:
    """Refuse a Dask column where only values in memory will do."""
    if hasattr(values, "__dask_graph__"):
        raise StatlinError(
            f"This would collect the Dask column {name!r} on one machine. "
            "Make it a column of a Dask frame, or call .compute() on it first."
        )
    return values


def read_vector(values: Any, name: str) -> Column:
    """Read a Series, an array or a list that the user gave apart from a frame."""
    refuse_dask_column(values, name)
    if isinstance(values, pd.DataFrame) or not pd.api.types.is_list_like(values, allow_sets=False):
        raise StatlinError(f"{name} needs one value for each row; got a {type(values).__name__}.")
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray | list | tuple):
        values = np.asarray(values)
        if values.ndim != 1:
            raise StatlinError(f"{name} needs one value for each row; got an array of shape {values.shape}.")
    if not len(values):
        return np.empty(0)
    series = pd.Series(values, copy=False)
    return read_column(series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array, name)
