"""What a report can hold in a cell or a sentence, and how each kind of number is written."""

import math
import numbers
import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class P:
    """A p-value. In a sentence it takes its sign along: "= 0.031" or "< 0.001"."""

    value: float
    in_sentence: bool = False


@dataclass(frozen=True)
class Figure:
    """A deviance or a test statistic, which needs one decimal fewer than an estimate."""

    value: float


@dataclass(frozen=True)
class Percent:
    """A proportion, written as a percentage."""

    value: float


@dataclass(frozen=True)
class Interval:
    """The two ends of an interval."""

    lower: float
    upper: float


class Text:
    """A template whose ``{}`` are filled when the digits are known. Users' text goes in ``values`` only."""

    def __init__(self, template: str, *values: Any) -> None:
        self.template, self.values = template, values


def count(value: float) -> float:
    """A sum of weights as an integer where it is one, so that it prints without decimals."""
    return round(value) if math.isfinite(value) and abs(value - round(value)) < 1e-9 * max(1, value) else value


def format_cell(cell: Any, digits: int = 3) -> str:
    """Write a cell on one line. None is blank."""
    match cell:
        case None:
            return ""
        case Text():
            return cell.template.format(*(format_cell(value, digits) for value in cell.values))
        case P(value, in_sentence):
            floor = 10.0 ** -max(digits, 2)
            sign, shown = ("<", floor) if value < floor else ("=", value)
            written = _number(shown, max(digits, 2))
            return f"{sign} {written}" if in_sentence else sign.strip("=") + written
        case Figure(value):
            return _number(value, max(digits - 1, 0), large=1e12)
        case Percent(value):
            return "NaN" if math.isnan(value) else _number(100 * value, max(digits - 2, 0)) + "%"
        case Interval(lower, upper):
            if math.isnan(lower) and math.isnan(upper):
                return ""
            return f"{_number(lower, digits)} to {_number(upper, digits)}"
        case numbers.Integral() if not isinstance(cell, bool):
            return f"{int(cell):,}"
        case numbers.Real() if not isinstance(cell, bool):
            return _number(float(cell), digits)
    return "".join(char if char.isprintable() else " " for char in str(cell))


def spaced(words: str, wide: str) -> str:
    """A line whose indent and wide gaps, which markup would collapse, are made of the ``wide`` space."""
    return re.sub(r"^ +| {3,}", lambda gap: wide * max(len(gap[0]) // 2, 1), words.rstrip())


def _number(value: float, digits: int, large: float = 1e7) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    fixed = f"{value + 0.0:.{digits}f}"
    if abs(value) >= large or (value != 0 and float(fixed) == 0):
        return f"{value:.{max(digits - 1, 1)}e}"
    return fixed
