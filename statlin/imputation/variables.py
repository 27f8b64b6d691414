"""The columns that take part in an imputation, and why the others do not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.errors import StatlinError, counted
from statlin.formula.values import Column, Dates, Factor, as_factor, is_missing
from statlin.numerics.blocks.block import Array

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
MOST_LEVELS = 250
FEWEST_IDENTIFIERS = 20  # a column with no more distinct values than this is never taken for an identifier


@dataclass(frozen=True, eq=False)
class Variable:
    """A column of numbers, or of codes into ``levels``. A column with one or two values counts as a factor."""

    name: str
    values: Array
    levels: tuple[Any, ...] | None
    observed: Array  # positions of rows
    missing: Array
    is_date: bool = False

    @classmethod
    def of(cls, name: str, column: Column) -> Variable:
        """Read a column that has at least one value."""
        absent = is_missing(column)
        observed = np.flatnonzero(~absent)
        missing = np.flatnonzero(absent)
        if not isinstance(column, Factor):
            numbers = column[observed]
            if np.isinf(numbers).any():
                raise StatlinError(f"{name!r} has infinite values. Replace them by NaN to have them imputed.")
            if ((numbers > numbers.min()) & (numbers < numbers.max())).any():
                return cls(name, np.asarray(column, dtype=float), None, observed, missing, isinstance(column, Dates))
        factor = as_factor(column)
        present = tuple(factor.levels[code] for code in np.unique(factor.codes[observed]))
        return cls(name, factor.recoded(present).astype(np.intp), present, observed, missing)

    @property
    def width(self) -> int:
        """How many columns it has as a predictor: one for a number or for two levels, else one for each level."""
        return 1 if self.levels is None or len(self.levels) == 2 else len(self.levels)

    def as_predictor(self, rows: Array) -> Array:
        """The values in some rows, as z-scores or as indicators of the levels, with one column in each row."""
        if self.levels is None:
            return self._z_scores[None, rows]
        return (self.values[rows] == np.arange(len(self.levels))[-self.width :, None]).astype(float)

    @cached_property
    def _z_scores(self) -> Array:
        scaled = self.values / np.abs(self.values[self.observed]).max()  # so that no square overflows
        return (scaled - scaled[self.observed].mean()) / scaled[self.observed].std()

    @cached_property
    def row_of_level(self) -> Array:
        """For each level, a row that holds it."""
        return self.observed[np.unique(self.values[self.observed], return_index=True)[1]]

    @cached_property
    def traced_level(self) -> int:
        """The level whose share is reported: the second of two, and else the commonest."""
        counts = np.bincount(self.values[self.observed])
        return 1 if len(counts) == 2 else int(counts.argmax())

    def mean(self, rows: Array) -> float:
        """The mean of some rows; for a factor, the share of the traced level."""
        values = self.values[rows]
        return float(np.mean(values if self.levels is None else values == self.traced_level))


def choose_variables(
    frame: Frame, names: Sequence[str], were_named: bool
) -> tuple[list[Variable], dict[str, str], list[str]]:
    """The variables that take part, the reason for each column that does not, and those of them that have gaps.

    A running number may be a year, so it takes part if the user named it.
    """
    variables = []
    reasons = {}
    unfilled = []
    for name in names:
        frame.position(name)
        try:
            column = _with_dates_read(frame.column(name))
        except StatlinError:
            reasons[name] = "neither numbers nor levels"
            continue
        absent = is_missing(column)
        if absent.all():
            reasons[name] = "no values"
        else:
            variable = Variable.of(name, column)
            reason = _why_unusable(variable, were_named)
            if reason is None:
                variables.append(variable)
                continue
            reasons[name] = reason
        if absent.any():
            unfilled.append(name)
    return variables, reasons, unfilled


def _with_dates_read(column: Column) -> Column:
    """Text that is all ISO dates, as ``read_csv`` leaves them, is imputed as dates and not as so many levels."""
    if not isinstance(column, Factor) or len(column.levels) <= 2:
        return column
    if not all(isinstance(level, str) and ISO_DATE.match(level) for level in column.levels):
        return column
    dates = pd.to_datetime(list(column.levels), format="ISO8601", errors="coerce", utc=True).tz_localize(None)
    if dates.hasnans:
        return column
    days = (dates - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return column.mapped(days.tolist(), np.nan).view(Dates)


def _why_unusable(variable: Variable, was_named: bool) -> str | None:
    rows = len(variable.observed)
    if variable.levels is None:
        is_row_number = not (was_named or variable.is_date) and _is_running_number(variable)
        return "a running number" if is_row_number else None
    levels = len(variable.levels)
    if levels > max(0.9 * rows, FEWEST_IDENTIFIERS):
        return "an identifier"
    if levels > MOST_LEVELS:
        return counted(levels, "level")
    if levels == 1 and not len(variable.missing):
        return "constant"
    return None


def _is_running_number(variable: Variable) -> bool:
    """Whether the values are distinct whole numbers, with no more gaps between them than there are missing rows."""
    numbers = variable.values[variable.observed]
    if len(numbers) <= FEWEST_IDENTIFIERS or np.ptp(numbers) >= len(variable.values) or (numbers % 1).any():
        return False
    return len(np.unique(numbers)) == len(numbers)
