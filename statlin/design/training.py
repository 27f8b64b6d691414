"""A formula that has met its data: the design, the summary, and the way back to the rows."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from statlin.data.frames import Frame, Source
from statlin.data.watch import Watch
from statlin.design.design import Design
from statlin.design.response import OneClassError
from statlin.design.rows import Rows, spread_evenly
from statlin.design.summary import DataSummary
from statlin.errors import StatlinError, listing
from statlin.formula.syntax import names_in
from statlin.numerics.blocks.block import Block
from statlin.numerics.blocks.reduction import Blocks, add


@dataclass(frozen=True, eq=False)
class Training:
    """The training data of a fit."""

    source: Source
    design: Design
    summary: DataSummary
    request: Mapping[str, Any]  # the formula and the options that it was prepared with
    pilot: Frame | None = None  # some rows from each partition of a remote source
    memo: dict[Any, Any] = field(default_factory=dict)  # what refits may share; a pickle leaves it out
    watch: Watch | None = None  # over the columns in memory

    def check(self) -> None:
        """Raise if the caller has edited an array that these rows share."""
        if self.watch is not None:
            self.watch.check()

    def __deepcopy__(self, memo: dict[int, Any]) -> Training:
        return self  # nothing here changes, and a copy by way of `__getstate__` would lose columns

    def __getstate__(self) -> dict[str, Any]:
        self.check()
        columns = {*self.design.reader.columns, *self.design.roles.columns}
        removed = {name for node in self.design.terms.removed for name in names_in(node)}
        source = self.source.only(columns, removed)
        return self.__dict__ | {"source": source, "request": {}, "pilot": None, "memo": {}, "watch": None}

    def without_rows(self) -> tuple[Any, ...]:
        """How to rebuild this on a Dask worker, which has its own partition and must not be sent the others."""
        return Training, (None, self.design, self.summary, {})

    def rows(self, frame: Frame) -> Rows:
        """The rows of the source, or of one of its partitions, that the fit uses."""
        if frame is not self.source:
            return self.design.labelled(frame, self.design.cases(frame))
        self.check()
        if "rows" not in self.memo:
            self.memo["rows"] = self.design.labelled(frame, self.design.cases(frame))
        return self.memo["rows"]

    def reduce[T](self, work: Callable[[Frame, Rows], T], merge: Callable[[T, T], T] = add) -> T:
        """Merge ``work(frame, rows)`` over the frames that have usable rows."""

        def on_frame(frame: Frame) -> Any:
            rows = self.rows(frame)
            return work(frame, rows) if len(rows) else None

        return self.source.reduce(on_frame, merge)

    def blocks(self) -> Blocks:
        """The rows as centred blocks. Small designs are kept for as long as the result is."""
        summary = self.summary
        if not self.source.remote:
            rows = self.rows(self.source.in_memory("A fit"))
            return blocks_of(rows, summary.total_weight, summary.least_weight)

        def run(work: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
            return self.reduce(lambda _, rows: rows.reduce(work, merge), merge)

        def thin(_: int) -> Blocks | None:
            rows = None if self.pilot is None else self.rows(self.pilot)
            return blocks_of(rows) if rows else None

        layout = self.design.layout
        totals = (summary.total_weight, summary.least_weight)
        return Blocks(
            run,
            summary.rows,
            self.design.centre,
            layout.intercept,
            *totals,
            len(layout.dense_at),
            thin,
            True,
            layout.large_factor,
        )


def blocks_of(rows: Rows, total_weight: float | None = None, least_weight: float = 1.0) -> Blocks:
    """Rows in memory as blocks."""
    if total_weight is None:
        weights = rows.row_weights
        total_weight = float(weights.sum())
        least_weight = float(weights.min())
    return Blocks(
        functools.partial(rows.reduce, cache={}),
        len(rows),
        rows.centre,
        rows.layout.intercept,
        total_weight,
        least_weight,
        len(rows.layout.dense_at),
        lambda wanted: blocks_of(rows.chosen(spread_evenly(len(rows), wanted))),
        large_factor=rows.layout.large_factor,
    )


def centred(design: Design, rows: Rows) -> Design:
    """The design with each dense column centred on the median of a few rows, which no outlier can move."""
    if not design.layout.intercept or not design.layout.dense_terms or not len(rows):
        return design
    stride = max(len(rows) // 15, 1)
    few = slice(0, len(rows), stride) if rows.used is None else rows.used[::stride]
    dense = np.concatenate(rows.layout.dense(rows.values, few), dtype=float)
    dense.sort(axis=1)
    centre = np.zeros(len(design.centre))
    centre[design.layout.dense_at[1:]] = dense[:, dense.shape[1] // 2]
    return replace(design, centre=centre)


def no_rows(summary: DataSummary | None, subset: str | None = None) -> StatlinError:
    """The error for data in which nothing is left to fit."""
    if summary is None or not summary.size:
        return StatlinError("The data have no rows: the frame is empty.")
    if not summary.missing and subset:
        return StatlinError(f"No row with a weight above zero meets subset= ({subset.strip('`()')}).")
    if not summary.missing:
        return StatlinError("Every row has a weight or a count of zero, so nothing is left to fit.")
    causes = listing([f"{name} ({n:,})" for name, n in summary.missing.items()])
    rows = summary.dropped if subset else summary.size
    return StatlinError(
        f"No row is complete: all {rows:,} lack a value of {causes}. Take empty columns out of the formula."
    )


def check_varies(training: Training, family: str | None) -> None:
    """Refuse to guess the family of a constant. It is far more often a class that was filtered out than a number."""
    observed = training.summary.response
    if family is None and observed is not None and observed.form == "numbers" and observed.low == observed.high:
        raise OneClassError(
            f"{training.design.response.name!r} has only one class or value, {observed.low:g}, in the rows that are "
            "used, so there is nothing to predict."
        )
