"""One column, in whatever dtype it came, as numbers or as a factor."""

import datetime
import decimal
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa

from statlin.errors import StatlinError
from statlin.formula.values import (
    LOGICAL,
    LONGEST_EXACT,
    Column,
    Dates,
    Days,
    Factor,
    LongIntegers,
    in_order,
    plain,
)
from statlin.formula.values import date_words as date_words
from statlin.numerics.blocks.block import Array

MOST_TIDIED = 100_000  # more distinct values than this are identifiers: only a cluster or a group can use them

# pandas reads these as missing, but not when a stray space comes with them.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"}


def read_column(values: Any, name: str) -> Column:
    """Read a NumPy or pandas array. Numbers that are already in NumPy are not copied."""
    dtype = values.dtype
    if isinstance(values, np.ndarray):
        if not dtype.isnative:  # as FITS and some SAS readers give it
            return read_column(values.astype(dtype.newbyteorder("=")), name)
        if dtype.kind in "fiu":
            return values if dtype.itemsize in (4, 8) or dtype.kind != "f" else values.astype(float)
        if dtype.kind == "b":
            return Factor(values.view(np.int8), LOGICAL)
    if isinstance(dtype, pd.CategoricalDtype):
        return factor_from(values.codes, dtype.categories.tolist(), own_order=True, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return from_arrow_dictionary(values.__arrow_array__())
    if dtype.kind in "fiu":
        return _from_nullable(values)
    if dtype.kind in "mM":
        return _days(pd.Series(values), dtype.kind == "m")
    try:
        codes, distinct = pd.factorize(values)
    except TypeError, NotImplementedError:
        raise StatlinError(f"The column {name!r} holds lists or other containers, not single values.") from None
    return _by_content(codes, distinct, name)


def _from_nullable(values: Any) -> Array:
    """Numbers in one of pandas' dtypes that have missing values of their own."""
    dtype = values.dtype
    if dtype.kind == "f":
        return values.to_numpy(dtype=np.float32 if getattr(dtype, "itemsize", 8) == 4 else float, na_value=np.nan)
    if not values.isna().any():
        return values.to_numpy(dtype=np.uint64 if dtype.kind == "u" else np.int64)
    return keeping_digits(values.to_numpy(dtype=float, na_value=np.nan), values.tolist)


def keeping_digits(rounded: Array, exact: Callable[[], Sequence[Any]]) -> Array:
    """A column of floats. If it held whole numbers too long for them, it keeps their ``exact`` values as levels."""
    if not (np.abs(rounded) >= LONGEST_EXACT).any() or (rounded % 1 > 0).any() or np.isinf(rounded).any():
        return rounded
    values = exact()
    if all(isinstance(value, float | None) for value in values):  # their digits were lost before
        return rounded
    whole = [None if is_missing else int(value) for value, is_missing in zip(values, np.isnan(rounded))]
    codes, distinct = pd.factorize(np.array(whole, dtype=object), sort=True)
    return LongIntegers.of(Factor(codes, tuple(distinct)))


def from_arrow_dictionary(values: Any) -> Factor:
    """A chunked Arrow array of dictionary type, in which an entry of the dictionary may itself be null."""
    chunks = [
        factor_from(chunk.indices.cast(pa.int32()).fill_null(-1).to_numpy(), chunk.dictionary.to_pylist(), True)
        for chunk in values.chunks
    ]
    levels = tuple(dict.fromkeys(level for chunk in chunks for level in chunk.levels))
    codes = np.concatenate([np.empty(0, np.int32), *(chunk.recoded(levels) for chunk in chunks)])
    return Factor(codes, levels, ordered=values.type.ordered, is_categorical=True)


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
            rounded = present.to_numpy(dtype=float, na_value=np.nan)
            return (rounded if all_are(float) else keeping_digits(rounded, present.tolist))[codes]
        if all_are(datetime.date) or all_are(datetime.timedelta):
            return _days(present, all_are(datetime.timedelta))[codes]
    if any(issubclass(kind, complex) for kind in kinds):
        raise StatlinError(f"The column {name!r} holds complex numbers. Use its real part or its modulus.")
    words = [level.decode(errors="replace") if isinstance(level, bytes) else level for level in levels]
    return factor_from(codes, [word if isinstance(word, str) else str(plain(word)) for word in words], is_text=True)


def factor_from(
    codes: Array, raw: Sequence[Any], own_order: bool = False, *, ordered: bool = False, is_text: bool = False
) -> Factor:
    """A factor from codes into raw levels: spaces go, blanks are missing, and levels that now agree merge."""
    given = set(raw)
    cleaned = [plain(level if isinstance(level, str | numbers.Real | np.bool_) else _words(level)) for level in raw]
    present = dict.fromkeys(v for v in cleaned if v != "" and (v in given or v not in _MISSING))
    levels = tuple(present) if own_order else in_order(present)
    codes = Factor(codes, tuple(cleaned)).recoded(levels)
    return Factor(codes, levels, is_text=is_text, ordered=ordered, is_categorical=not is_text)


def _words(level: Any) -> str:
    if level is None:
        return ""
    return str(level).removesuffix(" 00:00:00") if isinstance(level, datetime.date) else str(level)


def _days(values: pd.Series, is_duration: bool) -> Array:
    if is_duration:
        since = pd.to_timedelta(values)
    else:
        since = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return (since / np.timedelta64(1, "D")).to_numpy(dtype=float, na_value=np.nan).view(Days if is_duration else Dates)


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
    if isinstance(values, Days | LongIntegers):
        return values
    given = values
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray | list | tuple):
        values = np.asarray(values)
        if values.ndim != 1:
            raise StatlinError(f"{name} needs one value for each row; got an array of shape {values.shape}.")
    if not len(values):
        return np.empty(0)
    series = pd.Series(values, copy=False)
    if series.dtype == float and not isinstance(given, np.ndarray | pd.Series):  # a gap makes floats of integers
        return keeping_digits(series.to_numpy(), getattr(given, "to_pylist", lambda: list(given)))
    return read_column(series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array, name)
