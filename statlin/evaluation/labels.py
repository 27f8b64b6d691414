"""Read actual classes beside predictions or scores, as the user gave them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.columns import read_vector
from statlin.data.frames import Frame
from statlin.data.levels import Levels
from statlin.data.response import MOST_CLASSES, check_amounts
from statlin.errors import StatlinError, listing
from statlin.formula.values import Column, Factor, as_factor, as_numbers, find_level, is_missing
from statlin.numerics.block import Array


@dataclass(frozen=True)
class Paired:
    """Actual classes with other values, on the rows where none is missing."""

    actual: Factor
    others: list[Column]
    weights: Array | None
    index: pd.Index
    dropped: int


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
        check_amounts(columns[-1], "freq", frame, whole=False)  # type: ignore[arg-type]
    absent = np.any([is_missing(column) for column in columns], axis=0)
    unused = absent if freq is None else absent | (columns[-1] == 0)
    if unused.any():
        columns, index = [column[~unused] for column in columns], index[~unused]
    if not len(index):
        raise StatlinError("No row has both an actual class and a prediction.")
    weights = None if freq is None else as_numbers(columns.pop())
    return Paired(classes_of(columns[0], "actual"), columns[1:], weights, index, int(absent.sum()))


def classes_of(column: Column, name: str) -> Factor:
    """A column of class labels."""
    factor = as_factor(column)
    if len(factor.levels) > MOST_CLASSES or any(isinstance(level, float) for level in factor.levels[:3]):
        raise StatlinError(
            f"{name} must hold class labels, and holds {listing(factor.levels, 3, quote=True)}. "
            "The actual classes come first; scores and probabilities need a threshold, or sl.roc."
        )
    Levels(factor.levels, np.empty(0), factor.is_text).check_typing(name, numbers_are_labels=True)
    return factor


def numbers(column: Column, name: str) -> Array:
    """A column of scores."""
    if isinstance(column, Factor) and not column.is_logical:
        raise StatlinError(f"{name} must hold numbers, and holds {listing(column.levels, quote=True)}.")
    return as_numbers(column)


def event_of(values: Any, event: Any) -> Any:
    """The event that the user named, or else the one that a fit attached to its predictions."""
    return getattr(values, "attrs", {}).get("event") if event is None else event


def events_and_scores(actual: Any, score: Any, event: Any, freq: Any) -> tuple[Paired, Array, Array, Any]:
    """The pairs, which of them are events, their scores, and the event."""
    if event is None and isinstance(score, pd.Series) and score.attrs.get("columns_are_classes"):
        event = score.name  # one column of predict_proba
    event = event_of(score, event)
    paired = pair(actual, {"score": score}, freq)
    factor, levels = paired.actual, paired.actual.levels
    present = levels if len(levels) <= 2 else Levels.of(factor, None).present().values
    if event is None and len(present) > 2:
        raise StatlinError(
            f"actual has {len(present)} classes ({listing(present, quote=True)}). Name one with event=, "
            "or give a frame with a column of scores for each."
        )
    position = levels.index(present[-1]) if event is None else find_level(event, levels, "actual")
    is_event = factor.codes == position
    if is_event.all() or not is_event.any():
        raise StatlinError(f"A curve needs events and other rows, and {'all' if is_event.any() else 'none'} "
                           f"of these are {levels[position]!r}.")  # fmt: skip
    return paired, is_event, numbers(paired.others[0], "score"), levels[position]
