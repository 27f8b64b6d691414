"""Notice edits to the arrays that a fit shares with its caller.

pandas copies a frame that is edited through pandas. Nothing guards a NumPy or Arrow buffer under it.
"""

import functools
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from statlin.errors import StatlinError, agreeing
from statlin.formula.values import Column, Factor
from statlin.numerics.blocks.block import Array
from statlin.numerics.threads import map_reduce, one_blas_thread

COPIED_ROWS = 2_000  # up to here a copy is quicker than a checksum
LANES = 251  # a prime, so that values which trade places seldom fall in one lane
ROWS_AT_ONCE = 256 * LANES
LARGEST_SUM = 1e12  # beyond it, rounding could hide a small edit
_FLOAT = np.dtype(np.float64)


class Watch:
    """Some columns, and checksums of what they held at first."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.arrays = {name: each.codes if isinstance(each, Factor) else each for name, each in columns.items()}
        self.checksums, self.is_finite = _look_at(list(self.arrays.values()))
        self.is_due = False  # whether the caller has had a chance to edit them since the last check

    @property
    def finite(self) -> list[Array]:
        """The columns that are known to have no missing, infinite or huge value."""
        return list(compress(self.arrays.values(), self.is_finite))

    def check(self) -> None:
        """Raise if a column has changed."""
        if not self.is_due:
            return
        now, _ = _look_at(list(self.arrays.values()))
        if changed := [name for name, old, new in zip(self.arrays, self.checksums, now) if old != new]:
            raise StatlinError(
                f"{agreeing(changed, 'has', 'have', quote=True)} changed since the fit, which shares the memory of "
                "an array that was edited in place. Fit again, and give the fitter a copy if you will edit the array."
            )
        self.is_due = False


def _look_at(arrays: list[Array]) -> tuple[list[Any], list[bool]]:
    """Each array's checksum, and whether it is known to be finite. A short array's checksum is a copy."""
    size = len(arrays[0]) if arrays else 0
    if size <= COPIED_ROWS:
        copies = [array.tobytes() for array in arrays]
        is_finite = np.zeros(len(arrays), dtype=bool)
        floats = [j for j, array in enumerate(arrays) if array.dtype is _FLOAT] if size else []
        for start in range(0, len(floats), 64):
            some = floats[start : start + 64]
            joined = np.frombuffer(b"".join([copies[j] for j in some]))
            with np.errstate(all="ignore"):
                is_finite[some] = joined.dot(joined) < LARGEST_SUM**2
        return copies, is_finite.tolist()

    def of_rows(start: int) -> list[list[float | bytes]]:
        with np.errstate(all="ignore"):
            return [[_checksum(array[start : start + ROWS_AT_ONCE]) for array in arrays]]

    with one_blas_thread:  # so that the sums are always taken in one order
        checksums = list(zip(*map_reduce(of_rows, range(0, size, ROWS_AT_ONCE), list.__add__)))
    return checksums, [all(isinstance(each, float) for each in runs) for runs in checksums]


def _checksum(values: Array) -> float | bytes:
    """A weighted sum, which is as quick as reading the values. For integers, gaps and huge values, sums of the bits."""
    if values.dtype.kind == "f":
        total = float(values.dot(_multipliers()[: len(values)]))
        if abs(total) < LARGEST_SUM:
            return total
    return _lane_sums(np.ascontiguousarray(values).view(f"u{values.itemsize}")).tobytes()


@functools.cache
def _multipliers() -> Array:
    """Numbers between -1 and 1, of which no two are alike."""
    return np.cos(np.arange(ROWS_AT_ONCE))


def _lane_sums(integers: Array) -> Array:
    """The sum of every `LANES`-th value, from each start. It wraps round."""
    whole = len(integers) - len(integers) % LANES
    sums = np.add.reduce(integers[:whole].reshape(-1, LANES), axis=0, dtype=integers.dtype)
    sums[: len(integers) - whole] += integers[whole:]
    return sums
