"""Recognise what the user passed as data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from statlin.data.frames import PandasFrame, Source
from statlin.errors import StatlinError


def as_source(data: Any) -> Source:
    """Wrap a pandas, polars, Arrow or Dask frame, or a mapping of columns."""
    if isinstance(data, pd.DataFrame):
        return PandasFrame(data)
    if isinstance(data, Source):
        return data
    if isinstance(data, Mapping):
        try:
            scalars = not any(map(pd.api.types.is_list_like, data.values()))
            return PandasFrame(pd.DataFrame([data] if scalars else data))
        except ValueError as error:
            raise StatlinError(f"The data are not a table of columns: {error}.") from None
    import narwhals.stable.v2 as nw

    if nw.dependencies.is_dask_dataframe(data):
        from statlin.data.partitions import Partitions

        return Partitions(data)
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.NarwhalsError as error:
        raise StatlinError(f"Cannot read the data: {error}") from None
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        from statlin.data.arrow import ArrowFrame

        return ArrowFrame(frame)
    raise StatlinError(
        f"The data must be a pandas, polars, Arrow or Dask frame with named columns; got a {type(data).__name__}."
    )
