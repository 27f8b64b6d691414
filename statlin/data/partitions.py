"""A Dask frame: the same reduction, with a task for each partition."""

import copy
import functools
import io
import pickle
import uuid
from collections.abc import Callable, Collection
from typing import Any, Self

import numpy as np
import pandas as pd

from statlin.data.fingerprints import Fingerprint
from statlin.data.frames import Frame, Source, clean_names
from statlin.errors import MissingExtraError, StatlinError
from statlin.numerics.blocks.reduction import add

try:
    import cloudpickle
    import dask
    import dask.dataframe as dd
    import pyarrow as pa
    from dask.delayed import Delayed

    from statlin.data import tasks
except ImportError as error:
    raise MissingExtraError("A Dask frame", "dask", "dask") from error

FAN_IN = 8


class Partitions(Source):
    """Rows that are never all in one place. Every pass checks that they are the rows of the passes before."""

    remote = True

    def __init__(self, data: Any) -> None:
        self.whole = self.data = data.copy()
        self.names = clean_names(data.columns)
        self.fingerprints: list[Fingerprint] = []  # one for each set of columns that was read; copies share them

    def reading(self, names: Collection[str]) -> Self:
        own_names = clean_names(self.whole.columns)
        in_other_case = {name.casefold() for name in set(names).difference(own_names)}
        is_read = [name in names or name.casefold() in in_other_case for name in own_names]
        other = copy.copy(self)
        other.data = self.whole[list(self.whole.columns[is_read])]
        other.__dict__.pop("parts", None)
        return other

    def only(self, names: Collection[str], mentioned: Collection[str]) -> Self:
        used = self.reading(names)
        query = used.data
        held = _rows_held(query)
        if held >= self.fingerprints[0].rows:  # the rows are on this machine, so those in use can replace the query
            used.check()
            parts = [dask.delayed(part) for part in dask.compute(*query.to_delayed())]
            query = dd.from_delayed(parts, meta=query._meta, verify_meta=False)
        elif held:
            raise _unpicklable("holds rows, with columns that the model may not use")
        other = type(self)(query)
        other.names = tuple(name for name in self.names if name in names or name in mentioned)
        other.required = self.required
        other.fingerprints = self.fingerprints
        other.pickled = True
        return other

    def __getstate__(self) -> dict[str, Any]:
        """Dask's own pickler is used for the query, which may hold a lambda."""
        state = {name: value for name, value in vars(self).items() if name not in ("whole", "data", "parts")}
        return state | {"queries": cloudpickle.dumps((self.whole, self.data))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.whole, self.data = cloudpickle.loads(state.pop("queries"))
        vars(self).update(state)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def in_memory(self, job: str) -> Frame:
        raise StatlinError(
            f"{job} would collect the Dask frame on one machine. "
            "Call .compute() on the frame, or on a sample of it, and work with that."
        )

    @functools.cached_property
    def parts(self) -> tuple[dict[Any, Any], list[Any]]:
        """The query's tasks, and for each partition its key; or the task itself, if it only reads.

        Such a task runs inside ours, so its rows are never stored, spilled or sent to another worker.
        """
        parts = self.data.to_delayed()  # this optimises the query, which takes longer than many a pass
        graph = dict(parts[0].dask)
        needed = {key for task in graph.values() for key in getattr(task, "dependencies", ())}

        def only_reads(key: Any) -> bool:
            return key not in needed and hasattr(graph[key], "func") and not graph[key].dependencies

        return graph, [graph.pop(part.key) if only_reads(part.key) else part.key for part in parts]

    def reduce[T](self, work: Callable[[Frame], T], merge: Callable[[T, T], T] = add) -> T:
        graph, parts = self.parts
        graph, name = dict(graph), uuid.uuid4().hex
        graph[f"work-{name}"], graph[f"merge-{name}"] = tasks.packed(work), tasks.packed(merge)
        level: dict[Any, Any] = {
            (f"summarise-{name}", i): (tasks.summarise, part, f"work-{name}") for i, part in enumerate(parts)
        }
        while len(level) > 1:
            graph |= level
            keys = list(level)
            level = {
                (f"combine-{name}", len(graph) + start // FAN_IN): (
                    tasks.combine,
                    f"merge-{name}",
                    *keys[start : start + FAN_IN],
                )
                for start in range(0, len(keys), FAN_IN)
            }
        outcome = Delayed(*level, graph | level).compute(optimize_graph=False)
        self._compare(outcome.fingerprint or Fingerprint(0, {}))
        if outcome.error is not None:
            raise outcome.error
        return outcome.value

    def _compare(self, fingerprint: Fingerprint) -> None:
        if not all(map(fingerprint.agrees_with, self.fingerprints)):
            raise StatlinError(
                "The Dask frame has changed since the fit first read it. If its files were rewritten, fit again. "
                "If its query gives other rows each time, call .persist() on it or write it to Parquet first."
            )
        if fingerprint not in self.fingerprints:
            self.fingerprints.append(fingerprint)

    def check(self) -> None:
        """Read the columns, if they were ever read, to see that they have not changed."""
        if self.fingerprints:
            self.reduce(len)

    def per_row(self, work: Callable[[Frame], Any]) -> Any:
        self.check()  # Dask may cut the lazy result into other partitions, so no task can check its own
        job = tasks.packed(work)
        meta = tasks.per_row(self.data._meta, job)
        return self.data.map_partitions(tasks.per_row, job, meta=meta, enforce_metadata=False)


class _RowCounter(cloudpickle.Pickler):
    """Goes through all that a pickle would hold, and counts the rows of the tables and arrays on the way."""

    rows = 0

    def reducer_override(self, thing: Any) -> Any:
        is_table = isinstance(thing, pd.DataFrame | pd.Series | pa.Table)
        if is_table or (isinstance(thing, np.ndarray) and thing.ndim > 1):
            self.rows += len(thing)
            return tuple, ()
        return super().reducer_override(thing)


def _rows_held(query: Any) -> int:
    """How many rows a query carries in itself, as one from ``from_pandas`` does and one that reads files does not."""
    counter = _RowCounter(io.BytesIO())
    try:
        counter.dump(query)
    except (TypeError, pickle.PicklingError) as error:
        raise _unpicklable("holds an open resource") from error
    return counter.rows


def _unpicklable(reason: str) -> StatlinError:
    return StatlinError(
        f"This fit cannot be pickled, as its Dask query {reason}. Store it with fit.save(path), which holds no rows."
    )
