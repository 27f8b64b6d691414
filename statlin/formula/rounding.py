"""Decimal digits: rounding as R does it, and single-precision numbers as they were typed."""

from typing import Any

import numpy as np

from statlin.numerics.blocks.block import Array


def round_to(x: Any, digits: Any) -> Any:
    """R's ``round``: the nearer of the two numbers about x with so many decimals, and the even one at a tie."""
    if np.ndim(digits) == 0 and digits == 0:
        return np.rint(x)
    size, power = np.abs(x), 10.0**digits
    steps = np.floor(size * power)
    below, above = steps / power, np.ceil(size * power) / power
    is_down = (size - below < above - size) | ((size - below == above - size) & (steps % 2 == 0))
    return np.where(size * power < 1e15, np.copysign(np.where(is_down, below, above), x), x)[()]


def significant(x: Any, digits: int) -> Any:
    """R's ``signif``: x to a number of significant digits."""
    decimals = digits - 1 - np.floor(np.log10(np.where(x == 0, 1, np.abs(x))))
    power = 10.0 ** np.abs(decimals)
    rounded = np.where(decimals >= 0, np.rint(x * power) / power, np.rint(x / power) * power)
    return np.where(np.isfinite(rounded), rounded, x)[()]


def as_typed(single: Array) -> Array:
    """Single-precision numbers as the shortest decimals that give them, so that 0.1 equals a formula's 0.1."""
    exact = single.astype(float)
    with np.errstate(all="ignore"):
        power = 10.0 ** (5 - np.floor(np.log10(np.abs(exact))))  # for six significant digits
        typed, is_open = exact.copy(), exact != np.rint(exact)
        for _ in range(3):
            decimal = np.rint(exact * power) / power
            fits = is_open & (decimal.astype(np.float32) == single)
            np.copyto(typed, decimal, where=fits)
            is_open &= ~fits
            power *= 10
    return typed
