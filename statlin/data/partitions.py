"""A Dask frame: the same fold, with a task for each partition."""

import copy
import io
import itertools
import pickle
from collections.abc import Callable, Collection, Sequence
from typing import Any, Self, TypeVar

import pandas as pd

from statlin.data.frames import Frame, PandasFrame, Source, clean_names
from statlin.errors import MissingExtraError, StatlinError
from statlin.numerics.blocks.reduction import add
from statlin.numerics.threads import on_this_thread

try:
    import cloudpickle
    import dask
except ImportError as error:
    raise MissingExtraError("A Dask frame", "dask", "dask") from error

T = TypeVar("T")
FAN_IN = 8


class Partitions(Source):
    """Rows that are never all in one place."""

    remote = True
    starts: Sequence[int] = ()

    def __init__(self, data: Any) -> None:
        self.whole = self.data = data.copy()
        self.names = clean_names(data.columns)

    def reading(self, names: Collection[str]) -> Self:
        other = copy.copy(self)
        other.data = self.whole[
            [c for c, name in zip(self.whole.columns, clean_names(self.whole.columns)) if name in names]
        ]
        other.__dict__.pop("tasks", None)
        return other

    def numbered(self) -> Self:
        other = copy.copy(self)
        other.starts = [0, *itertools.accumulate(self.data.map_partitions(len).compute().tolist())]
        return other

    def only(self, names: Collection[str], mentioned: Collection[str]) -> Self:
        other = type(self)(self.reading([*names, *mentioned]).data).reading(names)
        other.required, other.pickled = self.required, True
        return other

    def in_memory(self, job: str) -> Frame:
        raise StatlinError(
            f"{job} would collect the Dask frame on one machine. "
            "Call .compute() on the frame, or on a sample of it, and work with that."
        )

    def reduce(self, work: Callable[[Frame], T], merge: Callable[[T, T], T] = add) -> T:
        if "tasks" not in self.__dict__:  # optimising the query takes longer than many a pass
            self.tasks = self.data.to_delayed()
        job = dask.delayed(_packed((work, merge)), traverse=False)
        results = [dask.delayed(_run)(part, job) for part in self.tasks]
        while len(results) > 1:
            groups = [results[start : start + FAN_IN] for start in range(0, len(results), FAN_IN)]
            results = [dask.delayed(_merge)(job, *group) for group in groups]
        (result,) = dask.compute(results[0], optimize_graph=False)
        if isinstance(result, StatlinError):
            raise result
        return result

    def per_row(self, work: Callable[[Frame], Any]) -> Any:
        job = _packed((work, self.starts))
        meta = _rows(self.data._meta, job)
        return self.data.map_partitions(
            _numbered_rows if self.starts else _rows, job, meta=meta, enforce_metadata=False
        )


class _Packer(cloudpickle.Pickler):
    """Work often refers to a fit, and the fit to its data. Those stay behind."""

    def reducer_override(self, thing: Any) -> Any:
        if hasattr(type(thing), "without_rows"):
            return thing.without_rows()
        return super().reducer_override(thing)


def _packed(job: Any) -> bytes:
    buffer = io.BytesIO()
    _Packer(buffer).dump(job)
    return buffer.getvalue()


def _rows(part: pd.DataFrame, job: bytes) -> Any:
    return on_this_thread(pickle.loads(job)[0], PandasFrame(part))


def _numbered_rows(part: pd.DataFrame, job: bytes, partition_info: Any = None) -> Any:
    (work, starts), frame = pickle.loads(job), PandasFrame(part)
    frame.start = starts[partition_info["number"]]
    return on_this_thread(work, frame)


def _run(part: pd.DataFrame, job: bytes) -> Any:
    """Bad data come back as a value, so that the user gets one error and the workers log none."""
    try:
        return _rows(part, job) if len(part) else None
    except StatlinError as error:
        return error


def _merge(job: bytes, *results: Any) -> Any:
    merge, merged = pickle.loads(job)[1], None
    for result in results:
        if isinstance(result, StatlinError):
            return result
        if result is not None:
            try:
                merged = result if merged is None else merge(merged, result)
            except StatlinError as error:
                return error
    return merged
