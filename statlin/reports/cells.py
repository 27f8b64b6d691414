"""What a report can hold in a cell or a sentence. A cell keeps its numbers until the digits are known."""

import math
import numbers
import re
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from statlin.records import record
from statlin.reports.digits import write_measurement, write_number, write_percent, write_with_error, write_with_limits

JOINERS = "\u200c\u200d"  # invisible, but part of the spelling of Persian and Indic words


class Cell:
    """Numbers that know how they are written."""

    def write(self, digits: int) -> str:
        raise NotImplementedError


@record("p_value")
@dataclass(frozen=True)
class P(Cell):
    """A p-value, always to three decimals. In a sentence it takes its sign along: "= 0.031" or "< 0.001"."""

    value: float
    in_sentence: bool = False

    def write(self, digits: int) -> str:
        if self.value < 0.001:
            return "< 0.001" if self.in_sentence else "<0.001"
        written = write_number(self.value, 3)
        return f"= {written}" if self.in_sentence else written


@record("figure")
@dataclass(frozen=True)
class Figure(Cell):
    """A deviance or a test statistic, which needs one decimal fewer than an estimate."""

    value: float

    def write(self, digits: int) -> str:
        return write_number(self.value, max(digits - 1, 0), large=1e12)


@record("percent")
@dataclass(frozen=True)
class Percent(Cell):
    """A proportion, written as a percentage."""

    value: float

    def write(self, digits: int) -> str:
        return write_percent(self.value, max(digits - 2, 0))


@record("interval")
@dataclass(frozen=True)
class Interval(Cell):
    """The two ends of a range. For the limits of an effect, use ``Limits``."""

    lower: float
    upper: float

    def write(self, digits: int) -> str:
        return Limits(math.nan, self.lower, self.upper).write(digits)


@record("estimate")
@dataclass(frozen=True)
class Estimate(Cell):
    """An estimate, with enough digits to tell it from its limits and from ``null``, which is no effect."""

    value: float
    lower: float
    upper: float
    null: float = 0.0

    def write(self, digits: int) -> str:
        return write_with_limits(self.value, self.lower, self.upper, self.null, digits)[0]


@record("limits")
@dataclass(frozen=True)
class Limits(Estimate):
    """The limits of an estimate, as "lower to upper", with the digits of the same ``Estimate``."""

    def write(self, digits: int) -> str:
        if math.isnan(self.lower) and math.isnan(self.upper):
            return ""
        _, lower, upper = write_with_limits(self.value, self.lower, self.upper, self.null, digits)
        return f"{lower} to {upper}"


@record("limit")
@dataclass(frozen=True)
class OneLimit(Estimate):
    """One limit of an estimate, with the digits of the same ``Estimate``."""

    is_upper: bool = False

    def write(self, digits: int) -> str:
        _, lower, upper = write_with_limits(self.value, self.lower, self.upper, self.null, digits)
        return upper if self.is_upper else lower


@record("coefficient")
@dataclass(frozen=True)
class Coefficient(Cell):
    """A coefficient, with enough digits to show its standard error."""

    value: float
    se: float

    def write(self, digits: int) -> str:
        return write_with_error(self.value, self.se, digits)[0]


@record("standard_error")
@dataclass(frozen=True)
class StandardError(Coefficient):
    """The standard error of a coefficient, with the digits of the same ``Coefficient``."""

    def write(self, digits: int) -> str:
        return write_with_error(self.value, self.se, digits)[1]


@record("measurement")
@dataclass(frozen=True)
class Measurement(Cell):
    """A mean or a quantile, to two decimals fewer than an estimate, or enough to show its variable's spread."""

    value: float
    spread: float

    def write(self, digits: int) -> str:
        return write_measurement(self.value, self.spread, max(digits - 2, 0))


@record("text")
@dataclass(frozen=True, init=False)
class Text(Cell):
    """A template whose ``{}`` are filled with cells: ``Text("AUC {}", 0.8)``. Users' text goes in the values only."""

    template: str
    values: tuple[Any, ...]

    def __init__(self, template: str, *cells: Any, values: tuple[Any, ...] = ()) -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "values", tuple(map(plain_cell, (*cells, *values))))
        if template.count("{}") != len(self.values):
            raise ValueError(f"{template!r} has no place for each of {len(self.values)} values.")

    def write(self, digits: int) -> str:
        # A template may come from a model file, and str.format would follow any attribute or width that it named.
        opening, *pieces = self.template.split("{}")
        return opening + "".join(format_cell(value, digits) + piece for value, piece in zip(self.values, pieces))


def estimate_with_limits(value: float, lower: float, upper: float, null: float = 0.0) -> Text:
    """An estimate and its limits in one cell: "1.32 (1.19 to 1.46)"."""
    return Text("{} ({})", Estimate(value, lower, upper, null), Limits(value, lower, upper, null))


def floor_p(p: Any) -> Any:
    """p-values (a number, an array, a Series or a frame of them) with no zero among them.

    A p-value that underflowed becomes the smallest normal float, 2.2e-308. pandas prints a column that holds a tiny
    positive number in scientific notation, so a table of these never reads 0.000000.
    """
    return np.maximum(p, sys.float_info.min)


def count(value: float) -> float:
    """A sum of weights as an integer where it is one, so that it prints without decimals."""
    return round(value) if math.isfinite(value) and abs(value - round(value)) < 1e-9 * max(1, value) else value


def plain_cell(cell: Any) -> Cell | str | float | None:
    """A cell as a value that a model file can hold. Whatever is no number becomes its text."""
    if cell is None or isinstance(cell, Cell):
        return cell
    if isinstance(cell, bool | np.timedelta64) or not isinstance(cell, numbers.Real):
        return str(cell)
    return int(cell) if isinstance(cell, numbers.Integral) else float(cell)


def format_cell(cell: Any, digits: int = 3) -> str:
    """Write a cell on one line. None is blank."""
    match plain_cell(cell):
        case Cell() as kind:
            return kind.write(digits)
        case int(whole):
            return f"{whole:,}"
        case float(number):
            return write_number(number, digits)
        case str(words):
            if words.isprintable():
                return words
            return "".join(char if char.isprintable() or char in JOINERS else " " for char in words)
    return ""


def spaced(words: str, wide: str) -> str:
    """A line whose indent and wide gaps, which markup would collapse, are made of the ``wide`` space."""
    return re.sub(r"^ +| {3,}", lambda gap: wide * max(len(gap[0]) // 2, 1), words.rstrip())
