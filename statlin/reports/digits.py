"""How many digits a number needs, and how it is written with them."""

import math
from itertools import combinations

MOST_DECIMALS = 6  # a small number that needs more is written in scientific notation
ROUNDING_ERROR = 1e-11  # a difference smaller than this share of a number is not worth showing


def write_number(value: float, decimals: int, large: float = 1e7) -> str:
    """Fixed notation, unless the number is ``large`` or would read as zero."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    fixed = f"{value + 0.0:.{decimals}f}"
    if abs(value) >= large or (value != 0 and float(fixed) == 0):
        return f"{value:.{max(decimals - 1, 1)}e}"
    return fixed


def write_percent(proportion: float, decimals: int) -> str:
    """A percentage in fixed notation, which reads 0% or 100% only if it is that."""
    if not math.isfinite(proportion):
        return write_number(proportion, decimals)
    percent = round(100 * proportion, 10) + 0.0
    nearest = round(percent, decimals)
    if nearest in (0, 100) and percent != nearest:
        decimals = _two_significant(abs(percent - nearest))
    return f"{percent:.{decimals}f}%"


def write_measurement(value: float, spread: float, decimals: int) -> str:
    """A value in the units of the data, with enough decimals for two significant digits of their spread."""
    if ROUNDING_ERROR * abs(value) < spread < 1:
        decimals = max(decimals, _two_significant(spread))
    if decimals > MOST_DECIMALS or abs(value) >= 1e12:
        return _write_precisely(value, decimals, 2)
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def write_with_error(value: float, se: float, digits: int) -> tuple[str, str]:
    """An estimate and its standard error, with enough decimals to show the latter."""
    decimals = _decimals_to_show(se, value, digits)
    return _write_precisely(value, decimals, digits), _write_precisely(se, decimals, digits)


def write_with_limits(value: float, lower: float, upper: float, null: float, digits: int) -> list[str]:
    """An estimate and its limits, with enough decimals to tell them from each other, and the limits from ``null``."""
    numbers = [value, lower, upper]
    finite = [number for number in numbers if math.isfinite(number)]
    gaps = [abs(a - b) for a, b in combinations(finite, 2) if a != b]
    if null != 0 and max(finite, default=0) < 0.01:  # scientific notation tells such small ratios apart
        gaps = []
    fewest = _decimals_to_show(min(gaps), max(map(abs, finite)), digits) if gaps else digits

    marks = [*finite, null]
    different = [(a, b) for a, b in combinations(marks, 2) if not math.isclose(a, b, rel_tol=ROUNDING_ERROR)]
    if lower < null < upper:  # an estimate that the data cannot tell from no effect may read as it
        different = [pair for pair in different if pair != (value, null)]
    for decimals in range(fewest, fewest + 12):
        shown = {mark: float(_write_precisely(mark, decimals, digits)) for mark in marks}
        if all(shown[a] != shown[b] for a, b in different):
            break
    return [_write_precisely(number, decimals, digits) for number in numbers]


def _two_significant(size: float) -> int:
    """The decimals that give a positive number two significant digits."""
    return 1 - math.floor(math.log10(size))


def _decimals_to_show(spread: float, value: float, digits: int) -> int:
    """``digits``, or if that would hide the spread around a value, enough for two of its significant digits."""
    if ROUNDING_ERROR * abs(value) < spread < 10.0**-digits:
        return _two_significant(spread)
    return digits


def _write_precisely(value: float, decimals: int, digits: int) -> str:
    """Write a number to ``decimals`` places, where the user asked for ``digits``."""
    if decimals > max(digits, MOST_DECIMALS) and 0 < abs(value) < 1e-3:
        mantissa = max(decimals + math.floor(math.log10(abs(value))), 1)
        return f"{value:.{mantissa}e}"
    if decimals > digits and value != 0 and round(value, decimals) == 0:
        return f"{value:.1e}"
    return write_number(value, decimals)
