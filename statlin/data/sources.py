"""Recognise what the user passed as data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
lazy import narwhals.stable.v2 as nw
lazy import polars as pl

from statlin.data.arrow import ArrowFrame, LazyFrame, PolarsFrame
from statlin.data.columns import refuse_dask_column
from statlin.data.frames import PandasFrame, Source
from statlin.errors import StatlinError
lazy from statlin.data.partitions import Partitions


def as_source(data: Any) -> Source:
    """Wrap a pandas, polars, Arrow or Dask frame, a mapping of columns, or rows."""
    if isinstance(data, pd.DataFrame):
        return PandasFrame(data)
    if isinstance(data, Source):
        return data
    if isinstance(data, pd.Series):  # one row, as from frame.iloc[0]
        return PandasFrame(pd.DataFrame([data]))
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return PandasFrame(pd.DataFrame(data))
    if isinstance(data, Mapping):
        for name, values in data.items():
            refuse_dask_column(values, name)
        try:
            scalars = not any(map(pd.api.types.is_list_like, data.values()))
            return PandasFrame(pd.DataFrame([data] if scalars else data))
        except ValueError as error:
            raise StatlinError(f"The data are not a table of columns: {error}.") from None
    return _other_source(data)


def _other_source(data: Any) -> Source:
    if hasattr(type(data), "__pooled_fit__"):
        raise StatlinError(
            "Only a regression takes all the imputations at once. Here, give one frame, such as completed[0]."
        )
    if nw.dependencies.is_polars_dataframe(data):
        return PolarsFrame(data)
    if nw.dependencies.is_pyarrow_table(data):
        return ArrowFrame(data)
    if nw.dependencies.is_polars_lazyframe(data):
        return LazyFrame(data.collect_schema().names(), lambda at: PolarsFrame(data.select(pl.nth(at)).collect()))
    if nw.dependencies.is_dask_dataframe(data):
        return Partitions(data)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        names, query = frame.collect_schema().names(), frame.lazy()
        return LazyFrame(names, lambda at: ArrowFrame(query.select([names[i] for i in at]).collect().to_arrow()))
    raise StatlinError(
        f"The data must be a pandas, polars, Arrow or Dask frame with named columns; got a {type(data).__name__}."
    )
