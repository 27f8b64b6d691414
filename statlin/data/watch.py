"""Notice edits to the arrays that a fit shares with its caller.

pandas copies a frame that is edited through pandas. Nothing guards a NumPy or Arrow buffer under it.
"""

from collections.abc import Mapping

import numpy as np

from statlin.errors import StatlinError, agreeing
from statlin.formula.values import Column, Factor
from statlin.numerics.blocks.block import Array
from statlin.numerics.threads import map_reduce

COPIED_ROWS = 2_000  # up to here a copy is quicker than a checksum
LANES = 251  # a prime, so that values which trade places seldom fall in one lane
ROWS_AT_ONCE = 128 * LANES
_FLOAT = np.dtype(np.float64)


class Watch:
    """Some columns, and checksums of what they held at first."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.arrays = {name: each.codes if isinstance(each, Factor) else each for name, each in columns.items()}
        self.checksums, self.squares = _look_at(list(self.arrays.values()))
        self.is_due = False  # whether the caller has had a chance to edit them since the last check

    def columns_below(self, limit: float) -> list[Array]:
        """Those known to have a sum of squares below a limit, and so no missing or infinite value."""
        return [array for array, squares in zip(self.arrays.values(), self.squares.tolist()) if squares < limit]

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


def _look_at(arrays: list[Array]) -> tuple[list[bytes], Array]:
    """Each array's checksum and a bound on its sum of squares, in one pass. A short array's checksum is a copy."""
    size = len(arrays[0]) if arrays else 0
    if size <= COPIED_ROWS:
        copies = [array.tobytes() for array in arrays]
        squares = np.full(len(arrays), np.nan)
        floats = [j for j, array in enumerate(arrays) if array.dtype is _FLOAT] if size else []
        for start in range(0, len(floats), 64):
            some = floats[start : start + 64]
            joined = np.frombuffer(b"".join([copies[j] for j in some]))
            with np.errstate(all="ignore"):
                squares[some] = joined.dot(joined)
        return copies, squares

    def of_rows(start: int) -> tuple[Array, Array]:
        lanes = np.empty((len(arrays), LANES), dtype=np.uint64)
        squares = np.zeros(len(arrays))
        with np.errstate(all="ignore"):
            for j, array in enumerate(arrays):
                part = np.ascontiguousarray(array[start : start + ROWS_AT_ONCE])
                if part.dtype.kind == "f":
                    squares[j] = part.dot(part)
                lanes[j] = _lane_sums(part.view(f"u{part.itemsize}"))
        return lanes, squares

    lanes, squares = map_reduce(of_rows, range(0, size, ROWS_AT_ONCE), _merged)
    return [each.tobytes() for each in lanes], squares


def _lane_sums(integers: Array) -> Array:
    """The sum of every `LANES`-th value, from each start. It wraps round."""
    whole = len(integers) - len(integers) % LANES
    sums = np.add.reduce(integers[:whole].reshape(-1, LANES), axis=0, dtype=integers.dtype)
    sums[: len(integers) - whole] += integers[whole:]
    return sums


def _merged(before: tuple[Array, Array], after: tuple[Array, Array]) -> tuple[Array, Array]:
    with np.errstate(all="ignore"):
        return before[0] * np.uint64(3) + after[0], before[1] + after[1]
