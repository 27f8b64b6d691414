"""polars frames and Arrow tables, through narwhals. Columns are read one by one, most without a copy."""

from collections.abc import Collection
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from statlin.data.columns import factor_from, read_vector
from statlin.data.frames import Frame, tidy_names
from statlin.formula.values import Column


class ArrowFrame(Frame):
    """An eager or lazy frame. A lazy one is collected for the columns in use, and no others."""

    def __init__(self, data: Any) -> None:
        self.data = data if isinstance(data, nw.LazyFrame) else data.clone()
        self.given = list(self.data.collect_schema())
        self.series: dict[str, Any] = {}
        self.columns, self.dates, self.names = {}, set(), tidy_names(self.given)

    @property
    def index(self) -> pd.Index:
        if not self.series and self.names:
            self.reading(self.names[:1])
        return pd.RangeIndex(len(next(iter(self.series.values()), ())))

    def reading(self, names: Collection[str]) -> Self:
        names = [name for name in names if name not in self.columns and name in self._positions]
        if set(names) <= self.series.keys():
            return self
        # One query for old and new columns alike: a lazy frame need not give its rows in one order twice.
        wanted = {name: self.given[self.position(name)] for name in [*self.series, *names] if name in self.names}
        eager = self.data.select(list(wanted.values())).collect() if isinstance(self.data, nw.LazyFrame) else self.data
        if isinstance(self.data, nw.LazyFrame):
            self.columns = {name: column for name, column in self.columns.items() if name not in wanted}
        self.series = {name: eager.get_column(given) for name, given in wanted.items()}
        return self

    def _read(self, name: str) -> Column:
        self.position(name)
        series = self.reading([name]).series[name]
        dtype = series.dtype
        if dtype.is_float() or dtype.is_integer():
            return series.to_numpy()
        if not series.implementation.is_polars():
            return read_vector(series.to_pandas(), name)
        if dtype not in (nw.String, nw.Categorical, nw.Enum):
            zoned = dtype == nw.Datetime and dtype.time_zone
            return read_vector((series.dt.convert_time_zone("UTC") if zoned else series).to_numpy(), name)
        # Only an Enum declares an order; the codes of a polars Categorical are an accident of arrival.
        levels = list(dtype.categories) if dtype == nw.Enum else series.drop_nulls().unique().to_list()
        coded = series.cast(nw.Enum(levels)).to_native().to_physical().cast(int).fill_null(-1)
        own = dtype == nw.Enum
        return factor_from(np.asarray(coded), levels, own_order=own, ordered=own, is_text=dtype == nw.String)

    def to_pandas(self) -> pd.DataFrame:
        for name in self.reading(self.names).names:
            self.column(name)
        return super().to_pandas()
