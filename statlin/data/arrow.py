"""polars frames, Arrow tables and lazy queries. Columns are read one by one, most without a copy.

Each library's own calls read its columns: a common wrapper around them doubles the time of a small fit.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
lazy import polars as pl
lazy import pyarrow as pa

from statlin.data.columns import factor_from, from_arrow_dictionary, keeping_digits, read_column, read_vector
from statlin.data.frames import Frame, clean_names
from statlin.errors import StatlinError
from statlin.formula.values import LOGICAL, Column, Factor
from statlin.numerics.blocks.block import Array

_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def _variables(names: Sequence[str]) -> list[int]:
    """The positions of all columns but a stored pandas index, which `.` must not take for a predictor."""
    return [i for i, name in enumerate(names) if not (name.startswith("__") and _STORED_INDEX.fullmatch(name))]


class _Table(Frame):
    """Columns in memory, with no row labels."""

    def __init__(self, data: Any, names: Sequence[str]) -> None:
        self.data, self.places = data, _variables(names)
        super().__init__({}, pd.RangeIndex.from_range(range(len(data))), clean_names([names[i] for i in self.places]))

    def _read(self, name: str) -> Column:
        place = self.places[self.position(name)]
        return self._convert(place, name) if len(self) else np.empty(0)

    def _convert(self, place: int, name: str) -> Column:
        raise NotImplementedError


def _spread(codes: Array, distinct: list[Any], name: str) -> Column:
    """A column from its distinct values, which are read as they would be from pandas. A code of −1 is missing."""
    return read_column(np.array([*distinct, None], dtype=object), name)[codes]


class ArrowFrame(_Table):
    """An Arrow table."""

    def __init__(self, data: Any) -> None:
        super().__init__(data, data.schema.names)

    def _convert(self, place: int, name: str) -> Column:
        values = self.data.column(place)
        kind = values.type
        if pa.types.is_integer(kind) and values.null_count:
            return keeping_digits(values.cast(pa.float64(), safe=False).to_numpy(), values.to_pylist)
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            return read_column(values.to_numpy(), name)
        if pa.types.is_boolean(kind):
            return Factor(values.cast(pa.int8()).fill_null(-1).to_numpy(), LOGICAL)
        if pa.types.is_decimal(kind):  # by way of text, since the direct cast can miss the nearest float
            return keeping_digits(values.cast(pa.string()).cast(pa.float64()).to_numpy(), values.to_pylist)
        if pa.types.is_dictionary(kind):
            return from_arrow_dictionary(values)
        if not pa.types.is_string(kind) and not pa.types.is_large_string(kind):
            return read_vector(values.to_pandas(date_as_object=False), name)
        coded = values.dictionary_encode().combine_chunks()
        codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return _spread(codes.to_numpy(), coded.dictionary.to_pylist(), name)

    def to_pandas(self) -> pd.DataFrame:
        return self.data.select(self.places).to_pandas(ignore_metadata=True, date_as_object=False)


class PolarsFrame(_Table):
    """A polars frame as it was when it was given. Nothing here needs pyarrow."""

    def __init__(self, data: Any) -> None:
        super().__init__(data.clone(), data.columns)

    def _convert(self, place: int, name: str) -> Column:
        return _from_polars(self.data.to_series(place), name)

    def to_pandas(self) -> pd.DataFrame:
        columns = map(self.data.to_series, self.places)
        return pd.DataFrame({series.name: _for_pandas(series) for series in columns}, self.index)


def _from_polars(series: Any, name: str) -> Column:
    dtype = series.dtype
    if dtype.is_numeric():
        if dtype.is_float() or (dtype.is_integer() and not series.null_count() and "128" not in str(dtype)):
            return read_column(series.to_numpy(), name)
        return keeping_digits(series.cast(pl.Float64).to_numpy(), series.to_list)
    if dtype == pl.String:
        return _spread(*_text_codes(series), name)
    if dtype == pl.Boolean:
        return Factor(_codes(series, pl.Int8), LOGICAL)
    if dtype == pl.Enum:
        return factor_from(_codes(series, pl.Int32), dtype.categories.to_list(), own_order=True, ordered=True)
    if dtype == pl.Categorical:  # its codes are an accident of arrival, shared with other columns
        codes = _codes(series, pl.Int64)
        example = np.full(codes.max(initial=-1) + 2, -1)
        example[codes] = np.arange(len(codes))
        present = example[:-1] >= 0
        levels = series.gather(example[:-1][present]).to_list()
        return factor_from(np.append(np.cumsum(present) - 1, -1), levels)[codes]
    return read_vector(_for_pandas(series), name)


def _codes(series: Any, dtype: Any) -> Array:
    """The integers behind a Boolean, Enum or Categorical, with −1 for a missing value."""
    codes = series.to_physical().cast(dtype)
    return (codes.fill_null(-1) if codes.null_count() else codes).to_numpy()


def _text_codes(series: Any) -> tuple[Array, list[Any]]:
    if len(series) < 1000:
        codes, distinct = pd.factorize(series.to_numpy())
        return codes, distinct.tolist()
    # A few rows usually hold every level, which saves a pass to find them.
    levels = series.gather_every(len(series) // 1000).unique().drop_nulls()
    coded = series.cast(pl.Enum(levels), strict=False)
    if coded.null_count() > series.null_count():
        levels = pl.concat([levels, series.filter(coded.is_null()).unique().drop_nulls()])
        coded = series.cast(pl.Enum(levels))
    return _codes(coded, pl.Int32), levels.to_list()


def _for_pandas(series: Any) -> Any:
    dtype = series.dtype
    if dtype in (pl.Enum, pl.Categorical):
        is_enum = dtype == pl.Enum
        return pd.Categorical(series.to_numpy(), dtype.categories.to_list() if is_enum else None, ordered=is_enum)
    if dtype.is_nested() or "Int128" in str(dtype):
        return pd.Series(series.to_list(), dtype=object)
    zone = getattr(dtype, "time_zone", None)
    return pd.to_datetime(series.to_numpy(), utc=True).tz_convert(zone) if zone else series.to_numpy()


class LazyFrame(Frame):
    """A query, which is run for the columns in use and no others. ``collect`` takes their positions."""

    def __init__(self, names: Sequence[str], collect: Callable[[list[int]], Frame]) -> None:
        self.collect, self.places = collect, _variables(names)
        self.names = clean_names([names[i] for i in self.places])
        self.columns, self.dates = {}, set()
        self.held: dict[str, tuple[Frame, Array | None]] = {}  # the run that gave a column, and its order of rows

    @property
    def index(self) -> pd.Index:  # type: ignore[override]
        return (next(iter(self.held.values()))[0] if self.held else self.collect(self.places[:1])).index

    def reading(self, names: Collection[str]) -> Self:
        wanted = [name for name in dict.fromkeys(names) if self.has(name) and name not in self.held]
        if wanted:
            run = self._run([self.places[i] for i in sorted(set(map(self.position, [*self.held, *wanted])))])
            self.held.update(dict.fromkeys(wanted, run))
        return self

    def _run(self, places: list[int]) -> tuple[Frame, Array | None]:
        """Run the query, and find the order in which its rows match those that are held already.

        A join or a grouping need not give its rows in one order twice. Rows that agree in every column
        that is held are interchangeable, so sorting both runs by those columns matches them.
        """
        run = self.collect(places)
        if not self.held:
            return run, None
        before, now = [], []
        for name in self.held:
            old, new = self._held(name), run.column(name)
            before.append(old.codes if isinstance(old, Factor) else old)
            now.append(new.recoded(getattr(old, "levels", ()), unseen=-2) if isinstance(new, Factor) else new)
        if len(run) == len(self):
            if _same(before, now):
                return run, None
            order = np.empty(len(run), dtype=np.intp)
            order[np.lexsort(before)] = np.lexsort(now)
            if _same(before, [column[order] for column in now]):
                return run, order
        raise StatlinError("The lazy frame gives other rows than when it was fitted. Collect it, and fit to that.")

    def _held(self, name: str) -> Column:
        run, order = self.held[name]
        return run.column(name) if order is None else run.column(name)[order]

    def _read(self, name: str) -> Column:
        self.position(name)
        column = self.reading([name])._held(name)
        self.dates.update(self.held[name][0].dates)
        return column

    def to_pandas(self) -> pd.DataFrame:
        run, order = [*self.reading(self.names).held.values()][-1]  # the last run has every column
        return run.to_pandas() if order is None else run.to_pandas().iloc[order].reset_index(drop=True)


def _same(these: list[Array], those: list[Array]) -> bool:
    return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(these, those))
