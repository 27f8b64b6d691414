"""The range of each numeric column in the training rows, and the new rows that lie beyond it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from statlin.data.frames import Frame
from statlin.formula.values import Factor
from statlin.numerics.blocks.block import Array


@dataclass(frozen=True)
class Ranges:
    """The least and the greatest value of some columns. Those of two sets of rows add up to those of both."""

    ends: Mapping[str, tuple[float, float]]

    @classmethod
    def of(cls, frame: Frame, names: Iterable[str], used: Array | None) -> Ranges:
        """Look at some rows (None for all) of those columns that hold numbers."""
        ends = {}
        for name in names:
            column = frame.column(name)
            if not isinstance(column, Factor) and len(values := column if used is None else column[used]):
                ends[name] = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        return cls(ends)

    def __add__(self, other: Ranges) -> Ranges:
        ends = dict(self.ends)
        for name, (low, high) in other.ends.items():
            own_low, own_high = ends.get(name, (low, high))
            ends[name] = float(np.fmin(low, own_low)), float(np.fmax(high, own_high))
        return Ranges(ends)

    def beyond(self, frame: Frame) -> dict[str, Array]:
        """For each column that has any, the rows beyond its range."""
        rows = {}
        for name, (low, high) in self.ends.items():
            column = frame.column(name)
            if not isinstance(column, Factor) and (is_beyond := np.asarray((column < low) | (column > high))).any():
                rows[name] = is_beyond
        return rows
