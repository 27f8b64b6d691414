"""Read actual classes beside predictions or scores, and pass a fit's event along with its predictions."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.columns import read_vector
from statlin.data.frames import Frame
from statlin.design.levels import Levels
from statlin.design.response import MOST_CLASSES, Response, check_amounts
from statlin.errors import StatlinError, listing
from statlin.formula.values import Column, Factor, as_factor, as_numbers, find_level, is_missing, plain
from statlin.numerics.blocks.block import Array


@dataclass(frozen=True)
class Paired:
    """Actual classes with other values, on the rows where none is missing."""

    actual: Factor
    others: list[Column]
    weights: Array | None
    index: pd.Index
    dropped: float

    @property
    def cases(self) -> Array | None:
        """One for each row if the weights are fractions, which cannot be counts; otherwise None."""
        return np.ones(len(self.index)) if self.weights is not None and (self.weights % 1).any() else None


def pair(actual: Any, others: dict[str, Any], freq: Any) -> Paired:
    """Match values to the actual classes: two Series by label, anything else by position."""
    given = [actual, *others.values(), freq]
    if any(hasattr(values, "npartitions") for values in given):
        raise StatlinError("This would collect a Dask column on one machine. Call .compute() on it first.")
    labels = read_vector(actual, "actual")
    index = next((v.index for v in given if isinstance(v, pd.Series)), pd.RangeIndex(len(labels)))
    frame = Frame({}, index)
    frame.align(np.empty(len(labels), dtype=bool), "actual")
    for name, values in others.items():
        if isinstance(values, pd.Series) and len(values) > len(index):
            raise StatlinError(f"{name} has {len(values):,} values, and actual has {len(index):,}.")
    columns = [labels, *(frame.align(values, name) for name, values in others.items())]
    if freq is not None:
        columns.append(numbers(frame.align(freq, "freq"), "freq"))
        check_amounts(as_numbers(columns[-1]), "freq", frame, whole=False)
        if np.isinf(as_numbers(columns[-1])).any():
            raise StatlinError("freq has infinite values. Correct or drop those rows.")
    absent = functools.reduce(np.logical_or, map(is_missing, columns))
    dropped = absent.sum() if freq is None else cases_of_rows(as_numbers(columns[-1]), absent)
    unused = absent if freq is None else absent | (columns[-1] == 0)
    if unused.any():
        columns = [column[~unused] for column in columns]
        index = index[~unused]
    if not len(index):
        raise StatlinError("No row has both an actual class and a prediction.")
    weights = None if freq is None else as_numbers(columns.pop())
    return Paired(as_classes(columns[0], "actual"), columns[1:], weights, index, int(dropped))


def cases_of_rows(freq: Array, rows: Array) -> float:
    """How many cases some rows stand for. A row whose count is missing, or is no count, is one."""
    return float(np.where(freq[rows] % 1 == 0, freq[rows], 1).sum())


def as_classes(column: Column, name: str) -> Factor:
    """A column of class labels."""
    if isinstance(column, np.ndarray):  # the first rows are enough to refuse millions of scores
        distinct = np.unique(column[:5000])
        fractions = np.isfinite(distinct).all() and (distinct % 1).any()
        if len(distinct) > MOST_CLASSES or (
            fractions and (len(distinct) > 20 or 0 <= distinct[0] <= distinct[-1] <= 1)
        ):
            more = ", ..." if len(distinct) > 4 else ""
            raise StatlinError(
                f"{name} must hold class labels, and holds {listing(distinct[:4].tolist(), 4)}{more}. "
                "The actual classes come first; scores and probabilities need a threshold, or sl.roc."
            )
    factor = as_factor(column)
    if len(factor.levels) > MOST_CLASSES:
        raise StatlinError(f"{name} has {len(factor.levels):,} distinct values; the limit is {MOST_CLASSES} classes.")
    Levels(factor.levels, np.empty(0), factor.is_text).check_typing(name, numbers_are_labels=True)
    return factor


def numbers(column: Column, name: str) -> Array:
    """A column of numbers."""
    if isinstance(column, Factor) and not column.is_logical:
        raise StatlinError(f"{name} must hold numbers, and holds {listing(column.levels, quote=True)}.")
    return as_numbers(column)


def marked(result: Any, response: Response, **marks: Any) -> Any:
    """Predictions with the event attached, for curves and confusion tables to inherit."""
    result.attrs.update(marks, **({"event": response.event} if len(response.classes) == 2 else {}))
    return result


def by_class(values: Array, index: pd.Index, response: Response) -> pd.DataFrame:
    """Values with a row for each class in the solver's order, as a column for each in the data's."""
    in_order = values[response.data_order] if response.order[0] else values
    frame = pd.DataFrame(in_order.T, index, response.class_index.view(), copy=False)
    return marked(frame, response, columns_are_classes=response.classes)


def event_of(values: Any, event: Any) -> Any:
    """The event that the user named, or else the one that a fit attached to its predictions."""
    return getattr(values, "attrs", {}).get("event") if event is None else event


def inherited_by(actual: Factor, event: Any) -> Any:
    """A fit's event among the actual classes, which may have been recoded, as in ``y == "yes"``."""
    event = plain(event)
    if event is None or (actual.is_logical and not isinstance(event, bool)):
        return None
    if event in actual.levels or str(event) in actual.levels or len(actual.levels) < 2:
        return event
    if set(actual.levels) == {0, 1}:
        return None
    raise StatlinError(
        f"The scores are for {event!r}, and actual holds {listing(actual.levels, quote=True)}. Give event=."
    )


def events_and_scores(actual: Any, score: Any, event: Any, freq: Any) -> tuple[Paired, Array, Array, Any]:
    """The pairs, which of them are events, their scores, and the event."""
    paired = pair(actual, {"score": score}, freq)
    factor, levels = paired.actual, paired.actual.levels
    if event is None:
        classes = score.attrs.get("columns_are_classes") if isinstance(score, pd.Series) else None
        if classes and score.name not in classes and not factor.is_logical:
            raise StatlinError("These scores come from a column for one class, but have lost its name. Give event=.")
        event = inherited_by(factor, score.name if classes and score.name in classes else event_of(score, None))
    present = levels if len(levels) <= 2 else Levels.of(factor, None).present().values
    if event is None and len(present) > 2:
        raise StatlinError(
            f"actual has {len(present)} classes ({listing(present, quote=True)}). Name one with event=, "
            "or give a frame with a column of scores for each."
        )
    if len(present) < 2:
        raise StatlinError(f"A curve needs events and other rows, and all of these are {present[0]!r}.")
    position = levels.index(present[-1]) if event is None else find_level(event, levels, "actual")
    is_event = factor.codes == position
    if is_event.all() or not is_event.any():
        raise StatlinError(f"A curve needs events and other rows, and {'all' if is_event.any() else 'none'} "
                           f"of these are {levels[position]!r}.")  # fmt: skip
    (column,) = paired.others
    ranks = column.codes.astype(float) if isinstance(column, Factor) and column.ordered else numbers(column, "score")
    return paired, is_event, ranks, levels[position]
